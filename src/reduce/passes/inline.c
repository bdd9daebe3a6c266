/* Replaces a higher-order op by one of its subgraphs, which takes the last of the op's operands. */
#include "reduce/passes/pass.h"

typedef struct {
    const GnawNode *op;
    const GnawGraph *body;
} Move;

/* In a module, the types tell the body of a call, a loop or a branch from a comparator or a condition. */
static bool has_types_of(const GnawGraph *graph, Move move) {
    const GnawGraph *body = move.body;
    const GnawValue *value = move.op->value;
    const guint *operands = move.op->operands + move.op->n_operands - body->n_inputs;
    bool fits = body->outputs.count == (value->kind == GNAW_VALUE_ITEMS ? value->n_items : 1);
    for (guint i = 0; fits && i < body->n_inputs; i++)
        fits = gnaw_value_same_type(body->nodes[i].value, graph->nodes[operands[i]].value);
    for (guint i = 0; fits && i < body->outputs.count; i++) {
        const GnawNode *returned = gnaw_graph_node_of(body, &body->outputs.items[i]);
        fits = returned && gnaw_value_same_type(returned->value, value->n_items ? &value->items[i] : value);
    }
    return fits;
}

static void list(GnawSearch *search, GnawMoves *moves) {
    const GnawGraph *graph = gnaw_best_case(search)->graph;
    gnaw_foreach_op (op, graph)
        gnaw_arg_foreach (arg, &op->args) {
            Move move = {op, gnaw_graph_subgraph_of(graph, arg)};
            if (move.body && move.body->n_inputs <= op->n_operands &&
                (!gnaw_best_case(search)->module || has_types_of(graph, move)))
                gnaw_add_move(moves, move, "%s %s", op->name, move.body->name);
        }
}

/* `stand_ins` has the argument for each name that has gone. */
static bool substitute(GnawArg *part, void *stand_ins) {
    const GnawArg *stand_in = gnaw_arg_node(part) ? g_hash_table_lookup(stand_ins, part->text) : NULL;
    if (stand_in)
        *part = *stand_in;
    return stand_in;
}

static void set_stand_in(GnawArena *arena, GHashTable *stand_ins, const char *name, GnawArg stand_in) {
    g_hash_table_insert(stand_ins, (char *)name, gnaw_arena_copy(arena, &stand_in, sizeof stand_in));
}

/* What the body returns, in the names that its ops have once they are appended to `nodes`. */
static GnawArg append_body(const Move *move, const GnawGraph *outer, GnawArena *arena, GArray *nodes) {
    const GnawGraph *body = move->body;
    const guint *operands = move->op->operands + move->op->n_operands - body->n_inputs;
    g_autoptr(GHashTable) stand_ins = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < body->n_nodes; i++) {
        GnawNode node = body->nodes[i];
        node.name = node.target ? gnaw_arena_printf(arena, "%s_%u_%u", node.name,
                                                    (guint)(move->op - outer->nodes), body->n_nodes)
                                : outer->nodes[operands[i]].name;
        gnaw_node_map(arena, &node, substitute, stand_ins);
        set_stand_in(arena, stand_ins, body->nodes[i].name, GNAW_ARG_OF_TEXT(GNAW_ARG_NODE, node.name));
        if (node.target)
            g_array_append_val(nodes, node);
    }
    GnawArg returned = gnaw_arg_map(arena, &body->outputs, substitute, stand_ins);
    returned.kind = GNAW_ARG_TUPLE;
    returned = body->bare_output ? returned.items[0] : returned;
    /* The forward half of an autograd.Function also returns what it saves. */
    return gnaw_arg_sequence(gnaw_arg_at(&returned, 0)) ? returned.items[0] : returned;
}

/* The item that an op picks from a tuple that is written out, or NULL. */
static const GnawArg *picked_item(const GnawNode *op) {
    const GnawArg *index = gnaw_arg_at(&op->args, 1);
    return g_strcmp0(op->target, "operator.getitem") == 0 && gnaw_arg_is(index, GNAW_ARG_INT)
               ? gnaw_arg_at(gnaw_arg_sequence(op->args.items), index->integer)
               : NULL;
}

static void *apply(GnawSearch *search, const void *data, G_GNUC_UNUSED int variant) {
    const Move *move = data;
    const GnawGraph *graph = gnaw_best_case(search)->graph;
    GnawDraft draft = gnaw_draft_begin(search->best.subject);
    GnawArena *arena = draft.kase.arena;
    g_autoptr(GHashTable) stand_ins = g_hash_table_new(g_str_hash, g_str_equal);
    GArray *nodes = g_array_new(FALSE, FALSE, sizeof(GnawNode));
    for (guint i = 0; i < graph->n_nodes; i++) {
        GnawNode *node = &draft.graph.nodes[i];
        gnaw_node_map(arena, node, substitute, stand_ins);
        if (&graph->nodes[i] == move->op)
            set_stand_in(arena, stand_ins, node->name, append_body(move, graph, arena, nodes));
        else if (!picked_item(&graph->nodes[i]) && picked_item(node))
            set_stand_in(arena, stand_ins, node->name, *picked_item(node));
        else
            g_array_append_val(nodes, *node);
    }
    g_free(draft.graph.nodes);
    draft.graph.n_nodes = nodes->len;
    draft.graph.nodes = (GnawNode *)g_array_free(nodes, FALSE);
    draft.graph.outputs = gnaw_arg_map(arena, &graph->outputs, substitute, stand_ins);
    /* Of two subgraphs with one name, the later is kept: the outer graph's. */
    draft.graph.n_subgraphs += move->body->n_subgraphs;
    draft.graph.subgraphs = gnaw_arena_array(arena, const GnawGraph *, draft.graph.n_subgraphs);
    for (guint i = 0, n_inner = move->body->n_subgraphs; i < draft.graph.n_subgraphs; i++)
        draft.graph.subgraphs[i] = i < n_inner ? move->body->subgraphs[i] : graph->subgraphs[i - n_inner];
    gnaw_draft_drop_unused_inputs(&draft);
    return gnaw_draft_finish(&draft);
}

const GnawPass gnaw_pass_inline = {
    .phase = "inlining subgraphs", .list = list, .apply = apply, .adds_parts = true};
