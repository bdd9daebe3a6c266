/* Tuples, checks, and higher-order ops, whose arguments are positional. */
#include "hlo/call.h"

static const GnawArg *positional(const HloCall *c, size_t position) {
    return gnaw_arg_at(&c->node->args, position);
}

static Hlo lower_getitem(const HloCall *c) {
    Hlo tuple = hlo_result_of(c, positional(c, 0));
    int64_t index = gnaw_arg_int(positional(c, 1));
    return index >= 0 && index < tuple->n_items ? tuple->items[index] : NULL;
}

/* A mark of a composite's inputs, whose results are used outside the composite too. */
static Hlo lower_mark(const HloCall *c) {
    const GnawArg *tensors = hlo_arg(c, "tensors");
    Hlo same = hlo_tuple(c->b, NULL, (int)gnaw_arg_count(tensors));
    for (int i = 0; i < same->n_items; i++)
        same->items[i] = hlo_result_of(c, gnaw_arg_at(tensors, i));
    return same;
}

static Hlo lower_nothing(const HloCall *c) {
    return hlo_tuple(c->b, NULL, 0);
}

static Hlo lower_assertion(const HloCall *c) {
    HloSize condition, denominator;
    if (hlo_fraction(c, hlo_arg(c, "self"), &condition, &denominator))
        hlo_size_assert(c->b, condition, gnaw_arg_string(hlo_arg(c, "assert_msg")));
    else if (c->row->flags & HLO_EXACT)
        return hlo_refuse(c->b, hlo_format(c->b, "StableHLO cannot check that %s",
                                           gnaw_arg_string(hlo_arg(c, "assert_msg"))));
    return lower_nothing(c);
}

/* A subgraph's inputs: `first`, then the items of `list`. Symbolic numbers are not turned into tensors. */
static Hlo inputs_of(const HloCall *c, const Hlo *first, int n_first, const GnawArg *list) {
    const GnawArg *items = gnaw_arg_sequence(list);
    Hlo inputs = hlo_tuple(c->b, NULL, n_first + (int)gnaw_arg_count(items));
    for (int i = 0; i < inputs->n_items; i++) {
        const GnawArg *arg = i < n_first ? NULL : gnaw_arg_at(items, i - n_first);
        inputs->items[i] = i < n_first ? first[i] : hlo_result_of(c, arg);
        if (!inputs->items[i])
            inputs->items[i] = gnaw_arg_is(arg, GNAW_ARG_INT)
                                   ? hlo_number(c->b, c->b->i64, hlo_size(c, arg), 1)
                                   : hlo_operand(c, arg, NULL);
    }
    return inputs;
}

/* The text of a region that runs a subgraph on `state` and on the items of a list. Sets `outputs`. */
static const char *region_of(const HloCall *c, const GnawArg *graph, Hlo state, const GnawArg *list,
                             Hlo *outputs) {
    HloRegion region = hlo_region_open(c->b, state->items, state->n_items);
    *outputs = hlo_inline(c, graph, inputs_of(c, region.arguments, state->n_items, list)->items);
    Hlo returned = *outputs ? *outputs : lower_nothing(c);
    return hlo_region_close(region, returned->items, returned->n_items);
}

static bool have_same_shapes(Hlo first, Hlo second) {
    for (int i = 0; i < first->n_items; i++)
        if (!hlo_list_equal(first->items[i]->shape, second->items[i]->shape))
            return false;
    return true;
}

static Hlo lower_cond(const HloCall *c) {
    Hlo predicate = hlo_reshape(hlo_operand(c, positional(c, 0), c->b->i1), HLO_NONE), outputs[2];
    const char *then = region_of(c, positional(c, 1), lower_nothing(c), positional(c, 3), &outputs[0]);
    const char *otherwise = region_of(c, positional(c, 2), lower_nothing(c), positional(c, 3), &outputs[1]);
    if (!outputs[0] || !outputs[1])
        return NULL;
    if (!have_same_shapes(outputs[0], outputs[1]))
        return hlo_refuse(c->b, "its branches give different shapes");
    return hlo_op_like(c->b, outputs[0]->items, outputs[0]->n_items, "\"if\"(%v) (%s, %s)", predicate, then,
                       otherwise);
}

static Hlo lower_while(const HloCall *c) {
    const GnawArg *carried = gnaw_arg_sequence(positional(c, 2));
    Hlo state = hlo_tuple(c->b, NULL, (int)gnaw_arg_count(carried)), verdict, next;
    for (int i = 0; i < state->n_items; i++)
        state->items[i] = hlo_operand(c, gnaw_arg_at(carried, i), NULL);
    const char *condition = region_of(c, positional(c, 0), state, positional(c, 3), &verdict);
    const char *body = region_of(c, positional(c, 1), state, positional(c, 3), &next);
    if (!verdict || !next)
        return NULL;
    return hlo_op_like(c->b, state->items, state->n_items, "\"while\"(%V) (%s, %s)", state->items,
                       state->n_items, condition, body);
}

/* A loop over the first axis of `sequences`. Its state is the step, what is carried, and the results so far.
 */
typedef struct {
    const HloCall *c;
    const GnawArg *sequences, *others;
    int n_carried, n_results;
} Scan;

static Hlo set_row(Hlo rows, Hlo position, Hlo row) {
    Hlo starts[HLO_MAX_RANK];
    for (int axis = 0; axis < hlo_rank(rows); axis++)
        starts[axis] = axis ? hlo_size_tensor(rows->builder, 0) : position;
    return hlo_op(rows->builder, rows->dtype, rows->shape, "dynamic_update_slice %v, %v, %V", rows,
                  hlo_insert_axis(row, 0), starts, hlo_rank(rows));
}

static void scan_step(Hlo *state, const void *data) {
    const Scan *scan = data;
    const HloCall *c = scan->c;
    Hlo position = state[0], first = inputs_of(c, state + 1, scan->n_carried, scan->sequences);
    for (int i = scan->n_carried; i < first->n_items; i++)
        first->items[i] = hlo_take(first->items[i], 0, position);
    Hlo results =
        hlo_inline(c, positional(c, 0), inputs_of(c, first->items, first->n_items, scan->others)->items);
    state[0] = hlo_add(position, hlo_like(position, 1));
    for (int i = 0; results && i < scan->n_results; i++)
        state[1 + i] =
            i < scan->n_carried ? results->items[i] : set_row(state[1 + i], position, results->items[i]);
}

static Hlo run_scan(const HloCall *c, const GnawArg *carried, const GnawArg *sequences,
                    const GnawArg *others) {
    Scan scan = {c, sequences, others, (int)gnaw_arg_count(carried), (int)c->node->value->n_items};
    Hlo *state = hlo_tuple(c->b, NULL, 1 + scan.n_results)->items;
    state[0] = hlo_integer(c->b, c->b->i64, 0);
    for (int i = 0; i < scan.n_results; i++) {
        const GnawValue *value = &c->node->value->items[i];
        HloList shape;
        if (!value->dtype || !hlo_recorded_shape(c, value, &shape))
            return hlo_refuse(c->b,
                              "its results have to be tensors, whose sizes are those of earlier tensors");
        state[1 + i] = i < scan.n_carried ? hlo_result_of(c, gnaw_arg_at(carried, i))
                                          : hlo_zeros(c->b, value->dtype, shape);
    }
    HloSize length = hlo_result_of(c, gnaw_arg_at(sequences, 0))->shape.at[0];
    hlo_loop(state, 1 + scan.n_results, hlo_size_tensor(c->b, length), scan_step, &scan);
    return hlo_tuple(c->b, state + 1, scan.n_results);
}

static Hlo lower_scan(const HloCall *c) {
    return run_scan(c, positional(c, 1), positional(c, 2), positional(c, 3));
}

static Hlo lower_map(const HloCall *c) {
    return run_scan(c, NULL, positional(c, 1), positional(c, 2));
}

const HloOp hlo_control_ops[] = {
    {"operator.getitem", lower_getitem, .flags = HLO_COMPLEX},
    {"gnaw.mark", lower_mark, .flags = HLO_COMPLEX},
    {"torch._check", lower_assertion, .flags = HLO_EXACT},
    /* StableHLO cannot assert on tensor data, so only assertions about sizes are checked. */
    {"_assert_scalar", .lower = lower_assertion},
    {"_assert_async _assert_async.msg _assert_tensor_metadata sym_constrain_range "
     "sym_constrain_range_for_size",
     lower_nothing, .flags = HLO_COMPLEX},
    {"higher_order.cond", lower_cond, .flags = HLO_COMPLEX},
    {"higher_order.while_loop", lower_while, .flags = HLO_COMPLEX},
    {"higher_order.scan", lower_scan, .flags = HLO_COMPLEX},
    {"higher_order.map_impl", lower_map, .flags = HLO_COMPLEX},
    {0},
};
