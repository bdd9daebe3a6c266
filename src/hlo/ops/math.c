/* Functions of one operand. Those that StableHLO lacks are spelled out, since a portable artifact cannot hold
 * the CHLO dialect. */
#include "hlo/call.h"
#include "hlo/ops/arithmetic.h"

#include <math.h>

static Hlo plus(Hlo x, double number) {
    return hlo_add(x, hlo_like(x, number));
}

static Hlo times(Hlo x, double number) {
    return hlo_multiply(x, hlo_like(x, number));
}

static Hlo over(double number, Hlo x) {
    return hlo_divide(hlo_like(x, number), x);
}

static Hlo reciprocal(Hlo x) {
    return over(1, x);
}

static Hlo negate(Hlo x) {
    return hlo_unary("negate", x);
}

static Hlo absolute(Hlo x) {
    if (x->dtype->kind == GNAW_DTYPE_COMPLEX)
        return hlo_part("abs", x);
    return x->dtype->kind == GNAW_DTYPE_UNSIGNED ? x : hlo_unary("abs", x);
}

/* Unlike StableHLO's, it is 0 for NaN. */
static Hlo sign(Hlo x) {
    Hlo positive = hlo_convert(hlo_is(x, "GT", 0), x->dtype);
    return x->dtype == x->builder->i1 ? x : hlo_select(hlo_is(x, "LT", 0), hlo_like(x, -1), positive);
}

static Hlo with_sign_of(Hlo x, Hlo magnitude) {
    return hlo_multiply(hlo_unary("sign", x), magnitude);
}

static Hlo log_2(Hlo x) {
    return times(hlo_unary("log", x), M_LOG2E);
}

static Hlo log_10(Hlo x) {
    return times(hlo_unary("log", x), M_LOG10E);
}

static Hlo exp_2(Hlo x) {
    return hlo_power(hlo_like(x, 2), x);
}

/* sqrt(1 - x^2), without cancellation near 1. */
static Hlo sqrt_one_minus_square(Hlo x) {
    return hlo_unary("sqrt", hlo_multiply(plus(negate(x), 1), plus(x, 1)));
}

static Hlo arc_sine(Hlo x) {
    return hlo_binary("atan2", x, sqrt_one_minus_square(x));
}

static Hlo arc_cosine(Hlo x) {
    return hlo_binary("atan2", sqrt_one_minus_square(x), x);
}

static Hlo arc_tangent(Hlo x) {
    return hlo_binary("atan2", x, hlo_like(x, 1));
}

/* exp(|x|) / 2, computed so that it does not overflow where only exp(|x|) would. */
static Hlo half_exp(Hlo x) {
    Hlo root = hlo_unary("exponential", times(absolute(x), 0.5));
    return hlo_multiply(times(root, 0.5), root);
}

static Hlo hyperbolic_cosine(Hlo x) {
    Hlo half = half_exp(x);
    return hlo_add(half, over(0.25, half));
}

static Hlo hyperbolic_sine(Hlo x) {
    return hlo_multiply(hlo_unary("tanh", x), hyperbolic_cosine(x));
}

/* asinh and acosh are log(2 x) for an x so large that its square might overflow. */
static Hlo unless_huge(Hlo x, Hlo less_one) {
    return hlo_select(hlo_is(x, "GT", 1e9), plus(hlo_unary("log", x), M_LN2),
                      hlo_unary("log_plus_one", less_one));
}

static Hlo inverse_sinh(Hlo x) {
    Hlo a = absolute(x), square = hlo_multiply(x, x);
    return with_sign_of(
        x, unless_huge(a, hlo_add(a, hlo_divide(square, plus(hlo_unary("sqrt", plus(square, 1)), 1)))));
}

static Hlo inverse_cosh(Hlo x) {
    Hlo above = plus(x, -1);
    return unless_huge(x,
                       hlo_add(above, hlo_multiply(hlo_unary("sqrt", above), hlo_unary("sqrt", plus(x, 1)))));
}

static Hlo inverse_tanh(Hlo x) {
    return times(hlo_subtract(hlo_unary("log_plus_one", x), hlo_unary("log_plus_one", negate(x))), 0.5);
}

/* Chebyshev fits for float32 and for float64, with the highest power first and 0 at the end. */
typedef const double Fit[2][23];

/* erf(x) / x as a function of x^2, for |x| <= 1. */
static Fit erf_near_zero = {
    {7.875875063e-05, -8.016864287e-04, 5.189087423e-03, -2.685421201e-02, 1.128359472e-01, -3.761262667e-01,
     1.128379166e+00},
    {5.95717614774891131e-11, -1.13728488567916737e-09, 1.46597752740474363e-08, -1.63503127010546952e-07,
     1.64610004841213676e-06, -1.49255952668311818e-05, 1.20553311116427105e-04, -8.54832698083379003e-04,
     5.22397762481801448e-03, -2.68661706450767923e-02, 1.12837916709548791e-01, -3.76126389031837483e-01,
     1.12837916709551256e+00},
};

/* erfc(x) exp(x^2) / t as a function of 2 t - 1, where t = 3 / (2 + x), for x >= 1. */
static Fit erf_far_out = {
    {1.867015465e-06, 2.793785715e-05, -1.206117324e-05, -4.140264787e-04, -4.713022170e-04, 5.543031216e-03,
     3.430596698e-02, 1.146032581e-01, 2.739989153e-01},
    {1.71754159232264682e-11,  -5.86453647940306111e-11, -9.65009892347952801e-11, 6.42795720995601155e-10,
     -1.91763323728133752e-10, -3.83762241173506139e-09, 6.19382309231008956e-09,  1.60905013406182836e-08,
     -5.96528553333716026e-08, -4.22842163473562930e-08, 4.67648646719519913e-07,  -7.00980650223616642e-08,
     -3.72773298538567656e-06, 2.11457302888236527e-06,  3.49723924906450567e-05,  -1.22630876498547095e-05,
     -4.19006058469789265e-04, -4.71244462235081052e-04, 5.54438041024839668e-03,  3.43059626078482324e-02,
     1.14603157890134671e-01,  2.73998915250122765e-01},
};

static Hlo polynomial(Fit fit, Hlo x) {
    const double *coefficient = fit[x->dtype == x->builder->f64];
    Hlo sum = hlo_like(x, *coefficient);
    while (*++coefficient != 0)
        sum = plus(hlo_multiply(sum, x), *coefficient);
    return sum;
}

static Hlo erf_or_complement(Hlo x, bool complement) {
    Hlo a = absolute(x), square = hlo_multiply(x, x), t = over(3, plus(a, 2));
    Hlo near = hlo_multiply(x, polynomial(erf_near_zero, square));
    Hlo tail = hlo_multiply(t, polynomial(erf_far_out, plus(times(t, 2), -1)));
    tail = hlo_multiply(tail, hlo_unary("exponential", negate(square)));
    if (!complement)
        return hlo_select(hlo_is(a, "LT", 1), near, with_sign_of(x, plus(negate(tail), 1)));
    Hlo far = hlo_select(hlo_is(x, "LT", 0), plus(negate(tail), 2), tail);
    return hlo_select(hlo_is(a, "LT", 1), plus(negate(near), 1), far);
}

static Hlo error_function(Hlo x) {
    return erf_or_complement(x, false);
}

static Hlo error_complement(Hlo x) {
    return erf_or_complement(x, true);
}

static Hlo rectify(Hlo x) {
    return hlo_binary("maximum", x, hlo_like(x, 0));
}

static Hlo lower_unary(const HloCall *c) {
    Hlo x = c->row->flags & HLO_EXACT ? hlo_arg_tensor(c, "self") : hlo_arg_wide(c, "self");
    return c->row->unary ? c->row->unary(x) : hlo_unary(c->row->op, x);
}

static Hlo lower_rounding(const HloCall *c) {
    Hlo x = hlo_arg_tensor(c, "self");
    return hlo_is_float(x) ? hlo_unary(c->row->op, x) : x;
}

static Hlo lower_gelu(const HloCall *c) {
    Hlo x = hlo_arg_wide(c, "self"), step;
    if (hlo_arg_says(c, "approximate", "tanh")) {
        Hlo cube = hlo_multiply(hlo_multiply(x, x), x);
        step = hlo_unary("tanh", times(hlo_add(x, times(cube, 0.044715)), M_2_SQRTPI * M_SQRT1_2));
    } else {
        step = error_function(times(x, M_SQRT1_2));
    }
    return hlo_multiply(times(x, 0.5), plus(step, 1));
}

static Hlo lower_elu(const HloCall *c) {
    Hlo x = hlo_arg_wide(c, "self");
    Hlo below =
        hlo_arg_scale(c, "alpha", hlo_unary("exponential_minus_one", hlo_arg_scale(c, "input_scale", x)));
    return hlo_arg_scale(c, "scale", hlo_select(hlo_is(x, "GT", 0), x, below));
}

static Hlo lower_leaky_relu(const HloCall *c) {
    Hlo x = hlo_arg_wide(c, "self");
    return hlo_select(hlo_is(x, "GT", 0), x, hlo_arg_scale(c, "negative_slope", x));
}

const HloOp hlo_math_ops[] = {
    {"abs", lower_unary, .flags = HLO_EXACT | HLO_COMPLEX, .unary = absolute},
    {"neg _neg_view", lower_unary, .flags = HLO_EXACT | HLO_COMPLEX, .op = "negate"},
    {"sign", lower_unary, .flags = HLO_EXACT, .unary = sign},
    {"relu", lower_unary, .flags = HLO_EXACT, .unary = rectify},
    {"trunc", lower_unary, .flags = HLO_EXACT, .unary = hlo_truncate},
    {"ceil", lower_rounding, .op = "ceil"},
    {"floor", lower_rounding, .op = "floor"},
    {"round", lower_rounding, .op = "round_nearest_even"},
    {"reciprocal", lower_unary, .unary = reciprocal},
    {"sqrt", lower_unary, .op = "sqrt"},
    {"rsqrt", lower_unary, .op = "rsqrt"},
    {"exp", lower_unary, .flags = HLO_COMPLEX, .op = "exponential"},
    {"exp2", lower_unary, .unary = exp_2},
    {"expm1", lower_unary, .op = "exponential_minus_one"},
    {"log", lower_unary, .op = "log"},
    {"log1p", lower_unary, .op = "log_plus_one"},
    {"log2", lower_unary, .unary = log_2},
    {"log10", lower_unary, .unary = log_10},
    {"sin", lower_unary, .op = "sine"},
    {"cos", lower_unary, .op = "cosine"},
    {"tan", lower_unary, .op = "tan"},
    {"asin", lower_unary, .unary = arc_sine},
    {"acos", lower_unary, .unary = arc_cosine},
    {"atan", lower_unary, .unary = arc_tangent},
    {"sinh", lower_unary, .unary = hyperbolic_sine},
    {"cosh", lower_unary, .unary = hyperbolic_cosine},
    {"tanh", lower_unary, .op = "tanh"},
    {"asinh", lower_unary, .unary = inverse_sinh},
    {"acosh", lower_unary, .unary = inverse_cosh},
    {"atanh", lower_unary, .unary = inverse_tanh},
    {"erf", lower_unary, .unary = error_function},
    {"erfc", lower_unary, .unary = error_complement},
    {"sigmoid", lower_unary, .op = "logistic"},
    {"gelu", lower_gelu, .composite = "aten.gelu"},
    {"elu", .lower = lower_elu},
    {"leaky_relu", .lower = lower_leaky_relu},
    {0},
};
