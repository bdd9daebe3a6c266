/* Python numbers. One that can be computed exactly from tensor sizes is kept as a fraction of two sizes, so
 * that it can be used as a size again. Any other becomes a 0-d tensor. */
#include "hlo/call.h"
#include "hlo/ops/arithmetic.h"

#include <math.h>

typedef struct {
    HloSize numerator, denominator;
} Fraction;

/* A fraction gives the same results as float arithmetic only if its denominator is a power of two. */
static bool read_exact(const HloCall *c, const char *name, Fraction *x) {
    return hlo_fraction(c, hlo_arg(c, name), &x->numerator, &x->denominator) && x->denominator > 0 &&
           (x->denominator & (x->denominator - 1)) == 0;
}

static Hlo whole(const HloCall *c, HloSize number) {
    return hlo_number(c->b, c->dtype, number, 1);
}

static Hlo lower_size(const HloCall *c) {
    Hlo x = hlo_arg_tensor(c, "self");
    return whole(c, x->shape.at[hlo_arg_axis(c, "dim", hlo_rank(x))]);
}

static Hlo lower_numel(const HloCall *c) {
    return whole(c, hlo_size_product(c->b, hlo_arg_tensor(c, "self")->shape));
}

static Hlo lower_item(const HloCall *c) {
    return hlo_reshape(hlo_arg_tensor(c, "self"), HLO_NONE);
}

static Hlo compute(const HloCall *c) {
    Hlo x = hlo_arg_cast(c, "self"), y = hlo_arg_cast(c, "other");
    return c->row->binary ? c->row->binary(x, y) : hlo_binary(c->row->op, x, y);
}

/* Reads both operands, and brings them to one denominator. */
static bool read_pair(const HloCall *c, HloSize *x, HloSize *y, HloSize *denominator) {
    Fraction left, right;
    if (!read_exact(c, "self", &left) || !read_exact(c, "other", &right))
        return false;
    *denominator = MAX(left.denominator, right.denominator);
    *x = hlo_size_multiply(c->b, left.numerator, *denominator / left.denominator);
    *y = hlo_size_multiply(c->b, right.numerator, *denominator / right.denominator);
    return true;
}

/* For ops such as add and max, where f(x / d, y / d) = f(x, y) / d. */
static Hlo lower_linear(const HloCall *c) {
    HloSize x, y, denominator;
    return read_pair(c, &x, &y, &denominator)
               ? hlo_number(c->b, c->dtype, c->row->fold(c->b, x, y), denominator)
               : compute(c);
}

/* A whole number times a float such as 0.6, as a fraction. That rounds to the same integers as the float
 * product, unless it is a whole number which the floats miss, or the size is huge. An assertion excludes
 * both. */
static Hlo multiply_by_decimal(const HloCall *c, const char *whole_name, const char *float_name) {
    enum { FINEST = 1000, LONGEST = 1 << 20 };
    HloBuilder *b = c->b;
    const GnawArg *factor = hlo_arg(c, float_name);
    Fraction x;
    if (!gnaw_arg_is(factor, GNAW_ARG_FLOAT) || !(factor->real > 0 && factor->real < FINEST) ||
        !read_exact(c, whole_name, &x) || x.denominator != 1)
        return NULL;
    int64_t denominator = 1;
    while (denominator <= FINEST &&
           round(factor->real * (double)denominator) / (double)denominator != factor->real)
        denominator++;
    if (denominator > FINEST || (denominator & (denominator - 1)) == 0)
        return NULL;
    int64_t numerator = llround(factor->real * (double)denominator), times = 1;
    while (times * denominator < LONGEST &&
           factor->real * (double)(times * denominator) == (double)(times * numerator))
        times++;
    HloSize size = hlo_size_max(b, x.numerator, hlo_size_subtract(b, 0, x.numerator));
    HloSize is_safe = hlo_size_max(b, hlo_size_less(b, size, times * denominator),
                                   hlo_size_less(b, 0, hlo_size_modulo(b, size, denominator)));
    hlo_size_assert(
        b, is_safe,
        hlo_format(b, "an axis is too long to be sure how its length times %g is rounded", factor->real));
    return hlo_number(b, c->dtype, hlo_size_multiply(b, x.numerator, numerator), denominator);
}

static Hlo lower_multiply(const HloCall *c) {
    Fraction x, y;
    Hlo product = multiply_by_decimal(c, "self", "other");
    if (product || (product = multiply_by_decimal(c, "other", "self")))
        return product;
    if (!read_exact(c, "self", &x) || !read_exact(c, "other", &y) || x.denominator * y.denominator > 1 << 24)
        return compute(c);
    return hlo_number(c->b, c->dtype, hlo_size_multiply(c->b, x.numerator, y.numerator),
                      x.denominator * y.denominator);
}

static Hlo lower_divide(const HloCall *c) {
    HloSize x, y, denominator;
    return read_pair(c, &x, &y, &denominator) && y != 0 ? hlo_number(c->b, c->dtype, x, y) : compute(c);
}

static Hlo lower_floor_divide(const HloCall *c) {
    HloSize x, y, denominator;
    return read_pair(c, &x, &y, &denominator) ? whole(c, hlo_size_divide(c->b, x, y)) : compute(c);
}

static Hlo lower_power(const HloCall *c) {
    HloSize x, y, denominator;
    if (!read_pair(c, &x, &y, &denominator) || denominator != 1 || y < 0 || y > HLO_MAX_RANK)
        return compute(c);
    return whole(c, hlo_size_product(c->b, hlo_list_repeat(x, (int)y)));
}

/* On truth values `and` is the minimum and `or` the maximum, but not on the bits of integers. */
static Hlo lower_bitwise(const HloCall *c) {
    return c->dtype == c->b->i1 ? lower_linear(c) : compute(c);
}

static Hlo lower_compare(const HloCall *c) {
    HloBuilder *b = c->b;
    const char *direction = c->row->op;
    HloSize x, y, denominator;
    if (!read_pair(c, &x, &y, &denominator)) {
        Hlo left = hlo_arg_tensor(c, "self"), right = hlo_arg_tensor(c, "other");
        const GnawDtype *dtype = hlo_is_float(left) || hlo_is_float(right) ? b->f64 : b->i64;
        return hlo_compare(hlo_convert(left, dtype), direction, hlo_convert(right, dtype));
    }
    /* EQ, GE and LE are the opposites of NE, LT and GT. */
    HloSize less = strstr("NE EQ LT GE", direction) ? hlo_size_less(b, x, y) : 0;
    HloSize greater = strstr("NE EQ GT LE", direction) ? hlo_size_less(b, y, x) : 0;
    HloSize either = hlo_size_add(b, less, greater);
    return whole(c, strstr("EQ GE LE", direction) ? hlo_size_subtract(b, 1, either) : either);
}

static HloSize divide_towards_zero(HloBuilder *b, HloSize x, HloSize y) {
    return hlo_size_add(b, hlo_size_max(b, hlo_size_divide(b, x, y), 0),
                        hlo_size_min(b, hlo_size_divide_up(b, x, y), 0));
}

static Hlo lower_rounding(const HloCall *c) {
    Fraction x;
    if (hlo_fraction(c, hlo_arg(c, "self"), &x.numerator, &x.denominator))
        return whole(c, x.denominator == 1 ? x.numerator : c->row->fold(c->b, x.numerator, x.denominator));
    Hlo number = hlo_arg_tensor(c, "self");
    return !hlo_is_float(number) ? number : c->row->op ? hlo_unary(c->row->op, number) : hlo_truncate(number);
}

static Hlo lower_same(const HloCall *c) {
    Fraction x;
    return hlo_fraction(c, hlo_arg(c, "self"), &x.numerator, &x.denominator)
               ? hlo_number(c->b, c->dtype, x.numerator, x.denominator)
               : hlo_arg_tensor(c, "self");
}

static Hlo lower_function(const HloCall *c) {
    return hlo_unary(c->row->op, hlo_arg_cast(c, "self"));
}

static Hlo lower_negate(const HloCall *c) {
    Fraction x;
    if (!hlo_fraction(c, hlo_arg(c, "self"), &x.numerator, &x.denominator))
        return lower_function(c);
    return hlo_number(c->b, c->dtype, hlo_size_subtract(c->b, c->dtype == c->b->i1, x.numerator),
                      x.denominator);
}

static Hlo lower_absolute(const HloCall *c) {
    Fraction x;
    if (!read_exact(c, "self", &x))
        return lower_function(c);
    HloSize magnitude = hlo_size_max(c->b, x.numerator, hlo_size_subtract(c->b, 0, x.numerator));
    return hlo_number(c->b, c->dtype, magnitude, x.denominator);
}

static Hlo lower_choice(const HloCall *c) {
    HloSize condition, denominator, x, y;
    if (!hlo_fraction(c, hlo_arg(c, "condition"), &condition, &denominator) ||
        !read_pair(c, &x, &y, &denominator)) {
        Hlo truth = hlo_operand(c, hlo_arg(c, "condition"), c->b->i1), then = hlo_arg_cast(c, "self");
        return hlo_select(truth, then, hlo_arg_cast(c, "other"));
    }
    HloSize chosen = hlo_size_add(c->b, y, hlo_size_multiply(c->b, condition, hlo_size_subtract(c->b, x, y)));
    return hlo_number(c->b, c->dtype, chosen, denominator);
}

const HloOp hlo_number_ops[] = {
    {"sym_size.int", lower_size, .flags = HLO_COMPLEX},
    {"sym_numel", lower_numel, .flags = HLO_COMPLEX},
    {"_local_scalar_dense", .lower = lower_item},
    {"operator.add", lower_linear, .op = "add", .fold = hlo_size_add},
    {"operator.sub", lower_linear, .op = "subtract", .fold = hlo_size_subtract},
    {"operator.mod", lower_linear, .binary = hlo_modulo, .fold = hlo_size_modulo},
    {"torch.sym_min", lower_linear, .op = "minimum", .fold = hlo_size_min},
    {"torch.sym_max", lower_linear, .op = "maximum", .fold = hlo_size_max},
    {"operator.mul", lower_multiply, .op = "multiply"},
    {"operator.truediv", lower_divide, .op = "divide"},
    {"operator.floordiv", lower_floor_divide, .binary = hlo_floor_divide},
    {"operator.pow math.pow", lower_power, .binary = hlo_power},
    {"operator.and_", lower_bitwise, .op = "and", .fold = hlo_size_min},
    {"operator.or_", lower_bitwise, .op = "or", .fold = hlo_size_max},
    {"operator.eq", lower_compare, .op = "EQ"},
    {"operator.ne", lower_compare, .op = "NE"},
    {"operator.lt", lower_compare, .op = "LT"},
    {"operator.le", lower_compare, .op = "LE"},
    {"operator.gt", lower_compare, .op = "GT"},
    {"operator.ge", lower_compare, .op = "GE"},
    {"math.floor", lower_rounding, .op = "floor", .fold = hlo_size_divide},
    {"math.ceil", lower_rounding, .op = "ceil", .fold = hlo_size_divide_up},
    {"math.trunc torch.sym_int", lower_rounding, .fold = divide_towards_zero},
    {"torch.sym_float operator.pos", .lower = lower_same},
    {"operator.neg", lower_negate, .op = "negate"},
    {"torch.sym_not", lower_negate, .op = "not"},
    {"operator.abs", lower_absolute, .op = "abs"},
    {"torch.sym_sqrt torch._sym_sqrt math.sqrt", lower_function, .op = "sqrt"},
    {"torch.sym_ite", .lower = lower_choice},
    {0},
};
