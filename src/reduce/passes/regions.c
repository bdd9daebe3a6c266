/* In a module, drops a run of ops from a region or a function that has to stay one. Their users get an
 * earlier value of the same type, or else zeros. */
#include "reduce/passes/pass.h"

enum { MAX_DEPTH = 16 };

typedef struct {
    guint path[MAX_DEPTH]; /* the index of a subgraph at each level */
    guint depth;
    guint first, end; /* nodes */
    bool is_loop;     /* the subgraph is the body of a while */
    guint condition;  /* the index of that one's other subgraph */
} Move;

static void flag_operands(const GnawGraph *graph, bool *flags) {
    for (guint i = graph->n_nodes; i-- > 0;)
        for (guint k = 0; flags[i] && k < graph->nodes[i].n_operands; k++)
            flags[graph->nodes[i].operands[k]] = true;
}

/* Flags the nodes of a loop's body that decide when it ends. */
static void flag_counters(const GnawGraph *condition, const GnawGraph *body, bool *flags) {
    g_autofree bool *read = g_new0(bool, condition->n_nodes + 1);
    gnaw_graph_flag_named(condition, &condition->outputs, read);
    flag_operands(condition, read);
    guint n_carried = MIN(body->outputs.count, MIN(body->n_inputs, condition->n_inputs));
    g_autofree bool *done = g_new0(bool, n_carried + 1);
    for (bool grew = true; grew; flag_operands(body, flags)) {
        grew = false;
        for (guint i = 0; i < n_carried; i++)
            if (!done[i] && (read[i] || flags[i])) {
                done[i] = grew = true;
                gnaw_graph_flag_named(body, &body->outputs.items[i], flags);
            }
    }
}

static guint index_of(const GnawGraph *graph, const GnawArg *arg) {
    guint index = 0;
    while (index < graph->n_subgraphs && graph->subgraphs[index] != gnaw_graph_subgraph_of(graph, arg))
        index++;
    return index;
}

static void list_within(const GnawGraph *graph, Move outer, GnawMoves *moves) {
    gnaw_foreach_op (op, graph)
        gnaw_arg_foreach (arg, &op->args) {
            const GnawGraph *body = gnaw_graph_subgraph_of(graph, arg);
            Move move = outer;
            move.is_loop = g_str_has_suffix(op->target, ".while");
            if (!body || move.depth == MAX_DEPTH || (move.is_loop && arg == op->args.items))
                continue;
            move.path[move.depth++] = index_of(graph, arg);
            move.condition = index_of(graph, op->args.items);
            for (guint length = gnaw_graph_count_ops(body); length;
                 length = length == 1 ? 0 : (length + 1) / 2)
                for (move.first = body->n_inputs; move.first < body->n_nodes; move.first = move.end) {
                    move.end = MIN(move.first + length, body->n_nodes);
                    gnaw_add_move(moves, move, "%s %s %s", body->name, body->nodes[move.first].name,
                                  body->nodes[move.end - 1].name);
                }
            list_within(body, move, moves);
        }
}

static void list(GnawSearch *search, GnawMoves *moves) {
    list_within(gnaw_best_case(search)->graph, (Move){0}, moves);
}

static void make_zeros(GnawArena *arena, GnawNode *node) {
    const GnawValue *value = node->value;
    g_autoptr(GString) text = g_string_new("value = dense<");
    GnawDtypeKind kind = value->dtype->kind;
    g_string_append(text, kind == GNAW_DTYPE_BOOL      ? "false"
                          : kind == GNAW_DTYPE_FLOAT   ? "0.0"
                          : kind == GNAW_DTYPE_COMPLEX ? "(0.0, 0.0)"
                                                       : "0");
    g_string_append(text, "> : tensor<");
    for (int axis = 0; axis < value->rank; axis++)
        g_string_append_printf(text, "%jdx", (intmax_t)value->shape[axis]);
    GnawArg attributes = GNAW_ARG_OF_TEXT(
        GNAW_ARG_STRING, gnaw_arena_printf(arena, "%s%s>", text->str, gnaw_dtype_in_mlir(value->dtype)));
    *node = (GnawNode){node->name, "stablehlo.constant",
                       .kwargs = gnaw_arg_with(arena, &(GnawArg){0}, "attributes", &attributes),
                       .value = value, .origin = &gnaw_no_origin};
}

/* `stand_ins` has the new name for each that has gone. */
static bool rename_use(GnawArg *part, void *stand_ins) {
    const char *name = gnaw_arg_node(part) ? g_hash_table_lookup(stand_ins, part->text) : NULL;
    if (name)
        part->text = name;
    return name;
}

static void drop_run(GnawDraft *draft, const GnawGraph *body, const Move *move, const bool *stays) {
    g_autoptr(GHashTable) stand_ins = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GArray) earlier = g_array_new(FALSE, FALSE, sizeof(guint));
    for (guint i = 0; i < move->end; i++) {
        const GnawValue *value = body->nodes[i].value;
        if (value->kind == GNAW_VALUE_ITEMS)
            continue;
        guint at = i >= move->first && !stays[i] ? earlier->len : 0;
        while (at && !gnaw_value_same_type(body->nodes[g_array_index(earlier, guint, at - 1)].value, value))
            at--;
        if (at) {
            g_hash_table_insert(stand_ins, (char *)body->nodes[i].name,
                                (char *)body->nodes[g_array_index(earlier, guint, at - 1)].name);
            continue;
        }
        if (i >= move->first && !stays[i] && value->dtype && !value->symbols)
            make_zeros(draft->kase.arena, &draft->graph.nodes[i]);
        g_array_append_val(earlier, i);
    }
    gnaw_draft_map(draft, rename_use, stand_ins);
}

static bool note_use(const GnawArg *arg, void *used) {
    if (arg->kind == GNAW_ARG_NODE)
        g_hash_table_add(used, (char *)arg->text);
    return true;
}

/* An op without results is there for its effect, unless it is in the run. */
static void drop_unused(GnawDraft *draft, const Move *move) {
    g_autoptr(GHashTable) used = g_hash_table_new(g_str_hash, g_str_equal);
    gnaw_arg_walk(&draft->graph.outputs, note_use, used);
    for (guint i = draft->graph.n_nodes; i-- > draft->graph.n_inputs;) {
        GnawNode *op = &draft->graph.nodes[i];
        bool has_effect = op->value->kind == GNAW_VALUE_ITEMS && !op->value->n_items;
        if (g_hash_table_contains(used, op->name) || (has_effect && (i < move->first || i >= move->end)))
            gnaw_node_walk(op, note_use, used);
        else
            op->name = NULL;
    }
}

static void change(GnawDraft *outer, const Move *move, guint depth) {
    const GnawGraph *body = outer->graph.subgraphs[move->path[depth]];
    GnawDraft draft = gnaw_draft_begin_subgraph(outer, move->path[depth]);
    if (depth + 1 < move->depth) {
        change(&draft, move, depth + 1);
    } else {
        g_autofree bool *stays = g_new0(bool, body->n_nodes + 1);
        if (move->is_loop && move->condition < outer->graph.n_subgraphs)
            flag_counters(outer->graph.subgraphs[move->condition], body, stays);
        drop_run(&draft, body, move, stays);
        drop_unused(&draft, move);
    }
    gnaw_draft_finish_subgraph(&draft, outer, move->path[depth]);
}

static void *apply(GnawSearch *search, const void *move, G_GNUC_UNUSED int variant) {
    GnawDraft draft = gnaw_draft_begin(search->best.subject);
    change(&draft, move, 0);
    g_autoptr(GnawCase) changed = gnaw_draft_finish(&draft);
    return changed && gnaw_case_size(changed) < gnaw_search_size(search) ? g_steal_pointer(&changed) : NULL;
}

const GnawPass gnaw_pass_regions = {.phase = "reducing regions", .list = list, .apply = apply};
