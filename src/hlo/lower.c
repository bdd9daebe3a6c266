/* Lowers a graph node by node, and makes each result match the dtype and shape that torch recorded. */

#include "hlo/call.h"
#include "hlo/location.h"

struct HloLowering {
    HloBuilder *b;
    const GnawDtype *default_dtype;
    HloLocations *locations; /* NULL without metadata */
    GHashTable *symbols;     /* an expression -> the HloSize that it was first seen as */
    GHashTable *listed;      /* the lines already in `gaps`, which lists the ops that cannot be lowered */
    GString *gaps;
};

static const GnawValue *item_of(const GnawValue *value, guint index) {
    static const GnawValue unknown;
    return index < value->n_items ? &value->items[index] : &unknown;
}

static HloSize size_of(HloLowering *lowering, const GnawValue *value, int axis, HloSize computed) {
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
    return size_of(c->lowering, c->node->value, axis, computed);
}

/* Why this value cannot be an operand or a result in StableHLO, or NULL if it can. */
static const char *why_unsupported(HloBuilder *b, const GnawValue *value, int flags) {
    for (int i = 0; i < (int)value->n_items; i++) {
        const char *unsupported = why_unsupported(b, item_of(value, i), flags);
        if (unsupported)
            return unsupported;
    }
    const GnawDtype *dtype = hlo_dtype_of(b, value);
    if (dtype && (!hlo_element_type(dtype) || (dtype->kind == GNAW_DTYPE_COMPLEX && !(flags & HLO_COMPLEX))))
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
        hlo_list_add(&shape, size_of(lowering, value, shape.n, hlo_size_unknown(b)));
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
        HloSize computed = x->shape.at[axis], known = size_of(lowering, value, axis, computed);
        fits = known == computed || !hlo_is_static(known) || !hlo_is_static(computed);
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
static Hlo empty_result(HloLowering *lowering, const GnawValue *value) {
    HloList shape = HLO_NONE;
    for (int axis = 0; axis < value->rank; axis++) {
        const char *symbol = gnaw_value_symbol(value, axis);
        if (symbol && !g_hash_table_contains(lowering->symbols, symbol))
            return NULL;
        hlo_list_add(&shape, size_of(lowering, value, axis, 0));
    }
    return hlo_list_has(shape, 0) ? hlo_zeros(lowering->b, hlo_dtype_of(lowering->b, value), shape) : NULL;
}

static void add_gap(HloLowering *lowering, const char *line) {
    if (g_hash_table_add(lowering->listed, (char *)line))
        g_string_append_printf(lowering->gaps, "\n  %s", line);
}

static void add_op_gap(HloLowering *lowering, const GnawNode *node, const char *reason) {
    g_autofree char *origin = gnaw_origin_describe(node->origin);
    const char *name =
        node->target + (g_str_has_prefix(node->target, "torch.ops.") ? strlen("torch.ops.") : 0);
    const char *place = origin ? hlo_format(lowering->b, " (at %s)", origin) : "";
    add_gap(lowering, hlo_format(lowering->b, "%s%s%s%s", name, place, *reason ? ": " : "", reason));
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
    Hlo result = empty_result(c->lowering, c->node->value);
    result = result ? result : c->row->lower(c);
    return c->b->refusal ? NULL : conform(c->lowering, result, c->node->value);
}

static Hlo lower_node(HloCall *c) {
    HloLowering *lowering = c->lowering;
    const GnawValue *value = c->node->value;
    c->row = hlo_find_op(c->node->target);
    c->dtype = hlo_dtype_of(c->b, value->n_items ? item_of(value, 0) : value);
    c->b->location = lowering->locations ? hlo_location_of(lowering->locations, c->node) : "";
    Hlo result = try_lowering(c);
    if (c->b->refusal)
        add_op_gap(lowering, c->node, c->b->refusal);
    else if (!result && lowering->gaps->len == 0)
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

/* The tuple of the graph's outputs, or NULL if any op cannot be lowered. */
static Hlo lower_graph(HloLowering *lowering, const GnawGraph *graph, const Hlo *inputs) {
    HloBuilder *b = lowering->b;
    const char *outer_location = b->location;
    const uint64_t *used = find_used_items(b, graph);
    Hlo *results = hlo_tuple(b, NULL, (int)graph->n_nodes)->items;
    HloCall c = {.b = b,
                 .lowering = lowering,
                 .graph = graph,
                 .results = results,
                 .default_dtype = lowering->default_dtype};
    for (guint i = 0; i < graph->n_nodes; i++) {
        c.node = &graph->nodes[i];
        c.used_items = used[i];
        results[i] = i < graph->n_inputs ? inputs[i] : lower_node(&c);
    }
    b->location = outer_location;
    if (lowering->gaps->len)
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
    return lower_graph(c->lowering, subgraph, inputs);
}

static Hlo lower_input(HloLowering *lowering, const GnawNode *node) {
    HloBuilder *b = lowering->b;
    const char *unsupported =
        node->value->dtype ? why_unsupported(b, node->value, HLO_COMPLEX) : "it is not a tensor";
    if (unsupported) {
        add_gap(lowering, hlo_format(b, "input %s: %s", node->name, unsupported));
        return NULL;
    }
    HloList shape = HLO_NONE;
    for (int axis = 0; axis < node->value->rank; axis++)
        hlo_list_add(&shape, gnaw_value_symbol(node->value, axis) ? hlo_size_unknown(b)
                                                                  : size_of(lowering, node->value, axis, 0));
    Hlo argument = hlo_value(b, hlo_dtype_of(b, node->value), shape);
    for (int axis = 0; axis < shape.n; axis++) {
        HloSize own = hlo_is_static(shape.at[axis]) ? shape.at[axis] : hlo_size_of(argument, axis);
        shape.at[axis] = size_of(lowering, node->value, axis, own);
        HloSize differs =
            hlo_size_less(b, hlo_size_min(b, own, shape.at[axis]), hlo_size_max(b, own, shape.at[axis]));
        if (differs)
            hlo_size_assert(b, hlo_size_subtract(b, 1, differs),
                            hlo_format(b, "axis %d of %s must be as long as the other axes of size %s", axis,
                                       node->name, gnaw_value_symbol(node->value, axis)));
    }
    return hlo_rename_sizes(argument, shape);
}

char *gnaw_hlo_lower(const GnawCase *kase, bool metadata, GError **error) {
    g_autoptr(HloBuilder) b = hlo_builder_new();
    g_autoptr(HloLocations) locations = metadata ? hlo_locations_new(b) : NULL;
    g_autoptr(GHashTable) symbols = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) listed = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GString) gaps = g_string_new(NULL);
    const GnawDtype *default_dtype = gnaw_dtype_find(kase->settings.default_dtype);
    HloLowering lowering = {b, default_dtype ? default_dtype : b->f32, locations, symbols, listed, gaps};

    Hlo inputs = hlo_tuple(b, NULL, (int)kase->graph->n_inputs);
    for (int i = 0; i < inputs->n_items; i++)
        inputs->items[i] = lower_input(&lowering, &kase->graph->nodes[i]);
    Hlo outputs = lower_graph(&lowering, kase->graph, inputs->items);
    if (!outputs) {
        (void)gnaw_bad_input(error, "gnaw has no StableHLO lowering for:%s", gaps->str);
        return NULL;
    }
    g_autofree char *module = hlo_module(b, inputs->items, inputs->n_items, outputs->items, outputs->n_items);
    return g_strconcat(locations ? hlo_locations_text(locations) : "", module, NULL);
}
