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

const HloOp hlo_control_ops[] = {
    {"operator.getitem", lower_getitem, .flags = HLO_COMPLEX},
    {"torch._check", lower_assertion, .flags = HLO_EXACT},
    /* StableHLO cannot assert on tensor data, so only assertions about sizes are checked. */
    {"_assert_scalar", .lower = lower_assertion},
    {"_assert_async _assert_async.msg _assert_tensor_metadata sym_constrain_range "
     "sym_constrain_range_for_size",
     lower_nothing, .flags = HLO_COMPLEX},
    {"higher_order.cond", lower_cond, .flags = HLO_COMPLEX},
    {"higher_order.while_loop", lower_while, .flags = HLO_COMPLEX},
    {0},
};
