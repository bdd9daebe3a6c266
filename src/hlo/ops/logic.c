/* Comparisons, and ops on truth values. */
#include "hlo/call.h"

#include <math.h>

static int kind_order(const GnawDtype *dtype) {
    return dtype->kind == GNAW_DTYPE_UNSIGNED ? GNAW_DTYPE_SIGNED : (int)dtype->kind;
}

static const GnawDtype *promote(HloBuilder *b, const GnawDtype *x, const GnawDtype *y) {
    if (kind_order(x) != kind_order(y))
        return kind_order(x) > kind_order(y) ? x : y;
    if (x == y || x->size != y->size)
        return x->size > y->size ? x : y;
    return x->kind == GNAW_DTYPE_FLOAT ? b->f32 : gnaw_dtype_find("int16");
}

/* Type promotion: if two dtypes are of one kind, the operand with the higher priority decides. */
typedef struct {
    enum { NUMBER, SCALAR_TENSOR, TENSOR } priority;
    const GnawDtype *dtype;
} Operand;

static Operand operand_of(const HloCall *c, const GnawArg *arg) {
    const GnawNode *node = gnaw_graph_node_of(c->graph, arg);
    if (node && node->value->dtype)
        return (Operand){hlo_rank(hlo_result_of(c, arg)) ? TENSOR : SCALAR_TENSOR,
                         hlo_result_of(c, arg)->dtype};
    const GnawDtype *dtype = node ? hlo_result_of(c, arg)->dtype : hlo_dtype_of_literal(c->b, arg);
    return (Operand){NUMBER, dtype == c->b->f64 ? c->default_dtype : dtype};
}

/* torch.result_type */
static const GnawDtype *common_dtype(const HloCall *c) {
    Operand x = operand_of(c, hlo_arg(c, "self")), y = operand_of(c, hlo_arg(c, "other"));
    if (x.priority == y.priority || kind_order(x.dtype) != kind_order(y.dtype))
        return promote(c->b, x.dtype, y.dtype);
    return x.priority > y.priority ? x.dtype : y.dtype;
}

static Hlo lower_compare(const HloCall *c) {
    const GnawDtype *dtype = common_dtype(c);
    Hlo x = hlo_operand(c, hlo_arg(c, "self"), dtype);
    return hlo_compare(x, c->row->op, hlo_operand(c, hlo_arg(c, "other"), dtype));
}

static Hlo lower_logical(const HloCall *c) {
    Hlo x = hlo_arg_cast(c, "self");
    return hlo_binary(c->row->op, x, hlo_arg_cast(c, "other"));
}

static Hlo lower_not(const HloCall *c) {
    return hlo_unary("not", hlo_arg_cast(c, "self"));
}

static Hlo lower_where(const HloCall *c) {
    Hlo condition = hlo_operand(c, hlo_arg(c, "condition"), c->b->i1), then = hlo_arg_cast(c, "self");
    return hlo_select(condition, then, hlo_arg_cast(c, "other"));
}

static Hlo lower_isnan(const HloCall *c) {
    return hlo_is_nan(hlo_arg_tensor(c, "self"));
}

static Hlo lower_isinf(const HloCall *c) {
    Hlo x = hlo_arg_tensor(c, "self");
    return hlo_is_float(x) ? hlo_is(hlo_unary("abs", x), "EQ", INFINITY)
                           : hlo_zeros(c->b, c->dtype, x->shape);
}

static Hlo lower_signbit(const HloCall *c) {
    Hlo x = hlo_arg_tensor(c, "self");
    if (hlo_is_float(x))
        x = hlo_op(c->b, gnaw_dtype_find(hlo_format(c->b, "int%d", 8 * x->dtype->size)), x->shape,
                   "bitcast_convert %v", x);
    return hlo_is(x, "LT", 0);
}

const HloOp hlo_logic_ops[] = {
    {"eq.Tensor eq.Scalar", lower_compare, .op = "EQ"},
    {"ne.Tensor ne.Scalar", lower_compare, .op = "NE"},
    {"lt.Tensor lt.Scalar", lower_compare, .op = "LT"},
    {"le.Tensor le.Scalar", lower_compare, .op = "LE"},
    {"gt.Tensor gt.Scalar", lower_compare, .op = "GT"},
    {"ge.Tensor ge.Scalar", lower_compare, .op = "GE"},
    {"logical_and", lower_logical, .op = "and"},
    {"logical_or", lower_logical, .op = "or"},
    {"logical_xor", lower_logical, .op = "xor"},
    {"logical_not bitwise_not", .lower = lower_not},
    {"where.self", lower_where, .flags = HLO_COMPLEX},
    {"isnan", .lower = lower_isnan},
    {"isinf", .lower = lower_isinf},
    {"signbit", .lower = lower_signbit},
    {0},
};
