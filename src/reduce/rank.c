/* Guesses at which ops a bug needs. */
#include "reduce/subject.h"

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

/* Flags the ops that update the node's storage. Those after a read count too, since a compiler may move them.
 */
static void add_writers(const GnawRecording *recording, guint node, bool *flags) {
    const GnawStorage *storage = gnaw_recording_storage(recording, node);
    for (guint i = 1; storage && i < storage->n_versions; i++)
        flags[storage->versions[i].node] = true;
}

bool *gnaw_rank_slice(const GnawRecording *recording, const GnawCase *failing, const GnawVerdict *verdict) {
    const GnawGraph *graph = recording->kase->graph;
    size_t index = verdict->wrong.path[0];
    const char *name =
        verdict->wrong.what == GNAW_OUTPUT ? gnaw_arg_node(gnaw_arg_at(&failing->graph->outputs, index))
        : verdict->wrong.what && index < failing->graph->n_inputs ? failing->graph->nodes[index].name
                                                                  : NULL;
    int wrong = gnaw_graph_find(graph, name);
    if (wrong < 0)
        return NULL;
    bool *flags = g_new0(bool, graph->n_nodes + 1);
    flags[wrong] = true;
    if (verdict->wrong.what == GNAW_GRADIENT) {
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

char *gnaw_rank_kind(const GnawNode *op) {
    const GnawFrame *frame = &op->origin->user_frame;
    GString *kind = g_string_new(op->target);
    g_string_append_printf(kind, " %s:%jd %s", frame->file ? frame->file : "", (intmax_t)frame->line,
                           op->value->dtype ? op->value->dtype->name : "");
    for (int axis = 0; axis < op->value->rank; axis++)
        g_string_append_printf(kind, " %jd", (intmax_t)op->value->shape[axis]);
    return g_string_free(kind, FALSE);
}

static int compare_ranks(gconstpointer a, gconstpointer b) {
    const GnawRank *x = a, *y = b;
    if (x->tier != y->tier)
        return x->tier < y->tier ? -1 : 1;
    if (x->distance != y->distance)
        return x->distance < y->distance ? -1 : 1;
    return x->part < y->part ? -1 : x->part > y->part;
}

static guint flag_suspects(const GnawGraph *graph, const GnawVerdict *verdict, bool *sources) {
    guint count = 0;
    for (char **name = verdict->suspects; name && *name; name++) {
        int node = gnaw_graph_find(graph, *name);
        if (node >= (int)graph->n_inputs && !sources[node]) {
            sources[node] = true;
            count++;
        }
    }
    return count;
}

bool gnaw_rank_is_users_own(const GnawNode *op) {
    const char *file = op->origin->user_frame.file;
    return file && !strstr(file, "-packages/");
}

static void assign_tiers(GArray *ranks, const GnawRecording *recording, guint n_near, const bool *related,
                         bool repeats_last, bool hangs) {
    g_autoptr(GHashTable) kinds = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < ranks->len; i++) {
        GnawRank *rank = &g_array_index(ranks, GnawRank, i);
        const GnawNode *op = &recording->kase->graph->nodes[rank->part];
        if (related && !related[rank->part]) {
            rank->tier = UNRELATED;
            continue;
        }
        bool is_new = !repeats_last || g_hash_table_add(kinds, gnaw_rank_kind(op));
        /* What is slow is most often a repetition. */
        bool is_own = repeats_last && (is_new || hangs) && gnaw_rank_is_users_own(op);
        rank->tier = i < n_near ? NEAR : is_own ? OWN : is_new ? NEW : REPEATED;
    }
}

double gnaw_rank(const GnawSearch *search, const GnawParts *parts, GArray *ranks, const bool *known) {
    const GnawRecording *recording = parts->data;
    const GnawVerdict *verdict = search->best.verdict;
    /* To a compiler, an op that is the same as an earlier one but for its values is an unlikely culprit. */
    bool repeats_last = search->options.oracle->part_cost > 0;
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
        *rank = (GnawRank){.part = rank->part, .distance = distances[rank->part]};
    }
    g_array_sort(ranks, compare_ranks);
    assign_tiers(ranks, recording, has_lead ? NEIGHBOURS + n_suspects : 0, related, repeats_last,
                 gnaw_verdict_is(verdict, GNAW_HANG));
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
