#include "reduce/rank.h"

#include "oracle/verdict.h"

enum { NEAR, OWN, NEW, REPEATED, UNRELATED, N_TIERS };
enum { NEIGHBOURS = 24 };

/* For each node, the steps along uses and operands from the nearest flagged one. Free it with g_free. */
static guint *find_distances(const GnawGraph *graph, const bool *sources) {
    /* A bug needs what an op consumes more often than what consumes it. */
    enum { TO_OPERAND = 2, TO_USER = 3, SWEEPS = 4 };
    guint *distances = g_new(guint, graph->n_nodes + 1);
    for (guint i = 0; i < graph->n_nodes; i++)
        distances[i] = sources[i] ? 0 : G_MAXUINT / 2;
    for (int sweep = 0; sweep < SWEEPS; sweep++) {
        for (guint i = graph->n_nodes; i-- > 0;)
            for (guint k = 0; k < graph->nodes[i].n_operands; k++) {
                guint *operand = &distances[graph->nodes[i].operands[k]];
                *operand = MIN(*operand, distances[i] + TO_OPERAND);
            }
        for (guint i = 0; i < graph->n_nodes; i++)
            for (guint k = 0; k < graph->nodes[i].n_operands; k++)
                distances[i] = MIN(distances[i], distances[graph->nodes[i].operands[k]] + TO_USER);
    }
    return distances;
}

static bool is_in(const GnawCase *failing, const GnawGraph *graph, guint node) {
    return gnaw_graph_find(failing->graph, graph->nodes[node].name) >= (int)failing->graph->n_inputs;
}

/* Those after a read too, since a compiler may move an update ahead of it. */
static void add_writers(const GnawRecording *recording, guint node, bool *flags) {
    int storage = gnaw_recording_storage(recording, node);
    const json_t *versions = storage < 0 ? NULL : gnaw_recording_versions(recording, storage);
    for (size_t i = 1; i < json_array_size(versions); i++)
        flags[gnaw_json_get_int(json_array_get(versions, i), "node")] = true;
}

bool *gnaw_rank_slice(const GnawRecording *recording, const GnawCase *failing, const json_t *verdict) {
    const GnawGraph *graph = recording->kase->graph;
    const json_t *difference = json_object_get(verdict, "difference");
    const char *what = gnaw_json_get_string(difference, "what");
    size_t index = gnaw_json_int_at(json_object_get(difference, "path"), 0);
    const char *name = !what ? NULL
                       : g_str_equal(what, "output")
                           ? gnaw_arg_node(json_array_get(failing->graph->outputs, index))
                       : index < failing->graph->n_inputs ? failing->graph->nodes[index].name
                                                          : NULL;
    int wrong = gnaw_graph_find(graph, name);
    if (wrong < 0)
        return NULL;
    bool *flags = g_new0(bool, graph->n_nodes + 1);
    flags[wrong] = true;
    if (g_strcmp0(what, "gradient") == 0) {
        for (guint i = wrong + 1; i < graph->n_nodes; i++)
            for (guint k = 0; k < graph->nodes[i].n_operands && is_in(failing, graph, i); k++)
                flags[i] |= flags[graph->nodes[i].operands[k]];
        return flags;
    }
    add_writers(recording, wrong, flags);
    for (guint i = graph->n_nodes; i-- > 0;)
        for (guint k = 0; flags[i] && k < graph->nodes[i].n_operands && is_in(failing, graph, i); k++) {
            flags[graph->nodes[i].operands[k]] = true;
            add_writers(recording, graph->nodes[i].operands[k], flags);
        }
    return flags;
}

char *gnaw_rank_kind(const GnawCase *kase, const GnawNode *op) {
    const json_t *frame = gnaw_case_user_frame(kase, op);
    const char *file = gnaw_json_get_string(frame, "file");
    g_autoptr(json_t) type =
        json_pack("[O?O?]", json_object_get(op->value, "dtype"), json_object_get(op->value, "shape"));
    g_autofree char *type_text = gnaw_json_text(type);
    return g_strdup_printf("%s %s:%jd %s", op->target, file ? file : "",
                           (intmax_t)gnaw_json_get_int(frame, "line"), type_text);
}

static int compare_ranks(gconstpointer a, gconstpointer b) {
    const GnawRank *x = a, *y = b;
    if (x->tier != y->tier)
        return x->tier < y->tier ? -1 : 1;
    if (x->distance != y->distance)
        return x->distance < y->distance ? -1 : 1;
    return x->node < y->node ? -1 : x->node > y->node;
}

static guint flag_suspects(const GnawGraph *graph, const json_t *verdict, bool *sources) {
    guint count = 0;
    size_t index;
    json_t *name;
    json_array_foreach (json_object_get(verdict, "suspects"), index, name) {
        int node = gnaw_graph_find(graph, json_string_value(name));
        if (node >= (int)graph->n_inputs && !sources[node]) {
            sources[node] = true;
            count++;
        }
    }
    return count;
}

/* An installed library has been through the compiler in many programs; the user's own lines only in this one.
 */
static bool is_users_own(const GnawCase *kase, const GnawNode *op) {
    const char *file = gnaw_json_get_string(gnaw_case_user_frame(kase, op), "file");
    return file && !strstr(file, "-packages/");
}

static void assign_tiers(GArray *ranks, const GnawRecording *recording, guint n_near, const bool *related,
                         bool repeats_last, bool hangs) {
    g_autoptr(GHashTable) kinds = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < ranks->len; i++) {
        GnawRank *rank = &g_array_index(ranks, GnawRank, i);
        const GnawNode *op = &recording->kase->graph->nodes[rank->node];
        if (related && !related[rank->node]) {
            rank->tier = UNRELATED;
            continue;
        }
        bool is_new = !repeats_last || g_hash_table_add(kinds, gnaw_rank_kind(recording->kase, op));
        /* What is slow is most often a repetition. */
        bool is_own = repeats_last && (is_new || hangs) && is_users_own(recording->kase, op);
        rank->tier = i < n_near ? NEAR : is_own ? OWN : is_new ? NEW : REPEATED;
    }
}

double gnaw_rank(GArray *ranks, const GnawRecording *recording, const bool *known, const json_t *verdict,
                 bool repeats_last) {
    const GnawGraph *graph = recording->kase->graph;
    g_autofree bool *sources = g_memdup2(known, graph->n_nodes + 1);
    bool any_known = memchr(known, true, graph->n_nodes);
    guint n_suspects = flag_suspects(graph, verdict, sources);
    bool has_lead = any_known || n_suspects;
    g_autofree guint *distances = find_distances(graph, sources);
    g_autofree bool *related = has_lead || ranks->len < gnaw_graph_count_ops(graph)
                                   ? NULL
                                   : gnaw_rank_slice(recording, recording->kase, verdict);
    for (guint i = 0; i < ranks->len; i++) {
        GnawRank *rank = &g_array_index(ranks, GnawRank, i);
        *rank = (GnawRank){.node = rank->node, .distance = distances[rank->node]};
    }
    g_array_sort(ranks, compare_ranks);
    assign_tiers(ranks, recording, has_lead ? NEIGHBOURS + n_suspects : 0, related, repeats_last,
                 gnaw_verdict_is(verdict, "hang"));
    g_array_sort(ranks, compare_ranks);

    static const double shares[N_TIERS] = {4, 1, 1, 0.15, 0.02};
    double totals[N_TIERS] = {0};
    for (guint i = 0; i < ranks->len; i++) {
        GnawRank *rank = &g_array_index(ranks, GnawRank, i);
        totals[rank->tier] += rank->chance = rank->tier == NEAR ? 1 / (i + 2.0 + n_suspects) : 1;
    }
    for (guint i = 0; i < ranks->len; i++) {
        GnawRank *rank = &g_array_index(ranks, GnawRank, i);
        rank->chance *= shares[rank->tier] / totals[rank->tier];
    }
    /* Many bugs need just one op. With each that is found, it is less likely to be the last. */
    guint n_known = 0;
    for (guint i = 0; i < graph->n_nodes; i++)
        n_known += known[i];
    return n_known == 1 ? 5 : n_known ? 1.5 : 0;
}
