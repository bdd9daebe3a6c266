/* Lowers a graph node by node, and makes each result match the dtype and shape that torch recorded. */

#include "hlo/lowering.h"

static const GnawValue *item_of(const GnawValue *value, guint index) {
    static const GnawValue unknown;
    return index < value->n_items ? &value->items[index] : &unknown;
}

HloSize hlo_lowering_size(HloLowering *lowering, const GnawValue *value, int axis, HloSize computed) {
    const char *symbol = gnaw_value_symbol(value, axis);
    if (!symbol)
        return axis < value->rank ? value->shape[axis] : 0;
    HloSize *size = g_hash_table_lookup(lowering->symbols, symbol);
    if (!size) {
        size = hlo_alloc(lowering->b, sizeof *size);
        *size = computed;
        g_hash_table_insert(lowering->symbols, (char *)symbol, size);
    }
    return *size;
}

HloSize hlo_result_size(const HloCall *c, int axis, HloSize computed) {
    return hlo_lowering_size(c->lowering, c->node->value, axis, computed);
}

bool hlo_recorded_shape(const HloCall *c, const GnawValue *value, HloList *shape) {
    *shape = HLO_NONE;
    for (int axis = 0; axis < value->rank; axis++) {
        const char *symbol = gnaw_value_symbol(value, axis);
        if (symbol && !g_hash_table_contains(c->lowering->symbols, symbol))
            return false;
        hlo_list_add(shape, hlo_lowering_size(c->lowering, value, axis, 0));
    }
    return true;
}

/* Why this value cannot be an operand or a result in StableHLO, or NULL if it can. */
static const char *why_unsupported(HloBuilder *b, const GnawValue *value, int flags) {
    for (int i = 0; i < (int)value->n_items; i++) {
        const char *unsupported = why_unsupported(b, item_of(value, i), flags);
        if (unsupported)
            return unsupported;
    }
    const GnawDtype *dtype = hlo_dtype_of(b, value);
    if (dtype &&
        (!gnaw_dtype_in_mlir(dtype) || (dtype->kind == GNAW_DTYPE_COMPLEX && !(flags & HLO_COMPLEX))))
        return hlo_format(b, "its dtype is %s", dtype->name);
    if (value->rank > HLO_MAX_RANK)
        return hlo_format(b, "it has more than %d axes", HLO_MAX_RANK);
    return value->kind == GNAW_VALUE_OTHER && !value->symbol ? "it is not about plain tensors" : NULL;
}

/* A placeholder for the result of an op that cannot be lowered, so that later ops are still tried. NULL if
 * StableHLO has no type for it. */
static Hlo stand_in(HloLowering *lowering, const GnawValue *value) {
    HloBuilder *b = lowering->b;
    if (why_unsupported(b, value, HLO_COMPLEX))
        return NULL;
    const GnawDtype *dtype = hlo_dtype_of(b, value);
    if (!dtype) {
        Hlo tuple = hlo_tuple(b, NULL, (int)value->n_items);
        for (int i = 0; i < tuple->n_items; i++)
            tuple->items[i] = stand_in(lowering, item_of(value, i));
        return tuple;
    }
    HloList shape = HLO_NONE;
    while (shape.n < value->rank)
        hlo_list_add(&shape, hlo_lowering_size(lowering, value, shape.n, hlo_size_unknown(b)));
    return hlo_value(b, dtype, shape);
}

static Hlo conform(HloLowering *lowering, Hlo x, const GnawValue *value) {
    HloBuilder *b = lowering->b;
    if (x && x->items) {
        Hlo tuple = hlo_tuple(b, NULL, x->n_items);
        for (int i = 0; i < x->n_items; i++)
            tuple->items[i] = conform(lowering, x->items[i], item_of(value, i));
        return tuple;
    }
    if (!x || x->denominator || !hlo_dtype_of(b, value))
        return x;
    x = hlo_convert(x, hlo_dtype_of(b, value));
    HloList shape = x->shape;
    bool fits = shape.n == value->rank, retyped = false;
    for (int axis = 0; fits && axis < shape.n; axis++) {
        HloSize computed = x->shape.at[axis], known = hlo_lowering_size(lowering, value, axis, computed);
        fits = known == computed || !hlo_is_static(known) || !hlo_is_static(computed);
        if (fits)
            hlo_size_assert_equal(b, known, computed, HLO_TOO_SHORT);
        retyped |= hlo_is_static(known) != hlo_is_static(computed);
        shape.at[axis] = known;
    }
    if (!fits)
        return hlo_refuse(b, "gnaw gives it another shape than PyTorch does");
    if (retyped)
        return hlo_op(b, x->dtype, shape, "convert %v", x);
    return hlo_list_equal(shape, x->shape) ? x : hlo_rename_sizes(x, shape);
}

/* A result with no elements needs no lowering, and StableHLO forbids many ops on such operands. */
static Hlo empty_result(const HloCall *c) {
    HloList shape;
    return hlo_recorded_shape(c, c->node->value, &shape) && hlo_list_has(shape, 0)
               ? hlo_zeros(c->b, c->dtype, shape)
               : NULL;
}

static void add_gap(HloLowering *lowering, const char *line) {
    if (g_hash_table_add(lowering->module->listed, g_strdup(line)))
        g_string_append_printf(lowering->module->gaps, "\n  %s", line);
}

static void add_op_gap(HloLowering *lowering, const GnawNode *node, const char *reason) {
    g_autofree char *origin = gnaw_origin_describe(node->origin);
    const char *name =
        node->target + (g_str_has_prefix(node->target, "torch.ops.") ? strlen("torch.ops.") : 0);
    const char *place = origin ? hlo_format(lowering->b, " (at %s)", origin) : "";
    add_gap(lowering, hlo_format(lowering->b, "%s%s%s%s", name, place, *reason ? ": " : "", reason));
}

Hlo hlo_lowering_apply_row(const HloCall *c) {
    Hlo result = c->row->lower(c);
    return c->b->refusal ? NULL : conform(c->lowering, result, c->node->value);
}

/* Returns NULL without calling hlo_refuse if an operand could not be lowered and has no placeholder. */
static Hlo try_lowering(const HloCall *c) {
    if (!c->row)
        return hlo_refuse(c->b, "");
    const char *unsupported = why_unsupported(c->b, c->node->value, c->row->flags);
    for (guint i = 0; i < c->node->n_operands; i++) {
        guint operand = c->node->operands[i];
        if (!c->results[operand])
            return NULL;
        if (!unsupported && !c->results[operand]->items)
            unsupported = why_unsupported(c->b, c->graph->nodes[operand].value, c->row->flags);
    }
    if (unsupported)
        return hlo_refuse(c->b, unsupported);
    Hlo result = empty_result(c);
    return result ? result : hlo_lower_as_composite(c);
}

static Hlo lower_node(HloCall *c) {
    HloLowering *lowering = c->lowering;
    const GnawValue *value = c->node->value;
    c->row = hlo_find_op(c->node->target);
    c->dtype = hlo_dtype_of(c->b, value->n_items ? item_of(value, 0) : value);
    c->b->location = lowering->module->locations ? hlo_location_of(lowering->module->locations, c->node) : "";
    Hlo result = try_lowering(c);
    if (c->b->refusal)
        add_op_gap(lowering, c->node, c->b->refusal);
    else if (!result && lowering->module->gaps->len == 0)
        add_op_gap(lowering, c->node, "gnaw gives it no result");
    c->b->refusal = NULL;
    return result ? result : stand_in(lowering, value);
}

static uint64_t *find_used_items(HloBuilder *b, const GnawGraph *graph) {
    uint64_t *used = hlo_alloc(b, graph->n_nodes * sizeof *used);
    for (const GnawNode *node = graph->nodes + graph->n_inputs; node < graph->nodes + graph->n_nodes; node++)
        if (g_str_equal(node->target, "operator.getitem") && node->n_operands == 1)
            used[node->operands[0]] |= UINT64_C(1)
                                       << MIN((uint64_t)gnaw_arg_int(gnaw_arg_at(&node->args, 1)), 63);
    return used;
}

Hlo hlo_lowering_graph(HloLowering *lowering, const GnawGraph *graph, const Hlo *inputs) {
    HloBuilder *b = lowering->b;
    const char *outer_location = b->location;
    const uint64_t *used = find_used_items(b, graph);
    Hlo *results = hlo_tuple(b, NULL, (int)graph->n_nodes)->items;
    HloCall c = {.b = b,
                 .lowering = lowering,
                 .graph = graph,
                 .results = results,
                 .default_dtype = lowering->module->default_dtype};
    for (guint i = 0; i < graph->n_nodes; i++) {
        c.node = &graph->nodes[i];
        c.used_items = used[i];
        results[i] = i < graph->n_inputs ? inputs[i] : lower_node(&c);
    }
    b->location = outer_location;
    if (lowering->module->gaps->len)
        return NULL;
    Hlo outputs = hlo_tuple(b, NULL, (int)graph->outputs.count);
    for (int i = 0; i < outputs->n_items; i++) {
        outputs->items[i] = hlo_operand(&c, gnaw_arg_at(&graph->outputs, i), NULL);
        if (!outputs->items[i] || b->refusal) {
            add_gap(lowering, hlo_format(b, "output %d: it is neither a tensor nor a number", i));
            return NULL;
        }
    }
    return outputs;
}

Hlo hlo_inline(const HloCall *c, const GnawArg *arg, const Hlo *inputs) {
    const GnawGraph *subgraph = gnaw_graph_subgraph_of(c->graph, arg);
    if (!subgraph)
        return hlo_refuse(c->b, "one of its functions makes a tensor from literal data");
    return hlo_lowering_graph(c->lowering, subgraph, inputs);
}

Hlo hlo_lowering_input(HloLowering *lowering, const GnawNode *node) {
    HloBuilder *b = lowering->b;
    const char *unsupported =
        node->value->dtype ? why_unsupported(b, node->value, HLO_COMPLEX) : "it is not a tensor";
    if (unsupported) {
        add_gap(lowering, hlo_format(b, "input %s: %s", node->name, unsupported));
        return NULL;
    }
    HloList shape = HLO_NONE;
    for (int axis = 0; axis < node->value->rank; axis++)
        hlo_list_add(&shape,
                     gnaw_value_symbol(node->value, axis) ? hlo_size_unknown(b) : node->value->shape[axis]);
    Hlo argument = hlo_value(b, node->value->dtype, shape);
    for (int axis = 0; axis < shape.n; axis++) {
        if (hlo_is_static(shape.at[axis]))
            continue;
        HloSize own = hlo_size_of(argument, axis);
        shape.at[axis] = hlo_lowering_size(lowering, node->value, axis, own);
        hlo_size_assert_equal(b, own, shape.at[axis],
                              hlo_format(b, "axis %d of %s must be as long as the other axes of size %s",
                                         axis, node->name, gnaw_value_symbol(node->value, axis)));
    }
    return hlo_rename_sizes(argument, shape);
}
