/* Complex numbers and Fourier transforms. */
#include "hlo/call.h"

#include <math.h>

static Hlo lower_complex(const HloCall *c) {
    Hlo real = hlo_arg_tensor(c, "real");
    return hlo_complex(real, hlo_arg_tensor(c, "imag"));
}

static Hlo lower_polar(const HloCall *c) {
    Hlo length = hlo_arg_tensor(c, "abs"), angle = hlo_arg_tensor(c, "angle");
    Hlo real = hlo_multiply(length, hlo_unary("cosine", angle));
    return hlo_complex(real, hlo_multiply(length, hlo_unary("sine", angle)));
}

static Hlo lower_angle(const HloCall *c) {
    Hlo x = hlo_arg_tensor(c, "self");
    if (x->dtype->kind == GNAW_DTYPE_COMPLEX) {
        Hlo imaginary = hlo_part("imag", x);
        return hlo_binary("atan2", imaginary, hlo_part("real", x));
    }
    x = hlo_arg_wide(c, "self");
    Hlo otherwise = hlo_select(hlo_is_nan(x), x, hlo_like(x, 0));
    return hlo_select(hlo_is(x, "LT", 0), hlo_like(x, M_PI), otherwise);
}

static Hlo conjugate(Hlo x) {
    if (x->dtype->kind != GNAW_DTYPE_COMPLEX)
        return x;
    Hlo real = hlo_part("real", x);
    return hlo_complex(real, hlo_unary("negate", hlo_part("imag", x)));
}

static Hlo lower_conjugate(const HloCall *c) {
    return conjugate(hlo_arg_tensor(c, "self"));
}

static Hlo lower_view_as_real(const HloCall *c) {
    Hlo x = hlo_arg_tensor(c, "self");
    Hlo column = hlo_reshape(x, hlo_list_join(x->shape, HLO_LIST(1)));
    return hlo_concatenate((Hlo[]){hlo_part("real", column), hlo_part("imag", column)}, 2, hlo_rank(x));
}

static Hlo lower_view_as_complex(const HloCall *c) {
    Hlo x = hlo_arg_tensor(c, "self");
    int last = hlo_rank(x) - 1;
    Hlo real = hlo_slice(x, last, 0, 1, 1);
    return hlo_reshape(hlo_complex(real, hlo_slice(x, last, 1, 1, 1)), hlo_list_part(x->shape, 0, last));
}

/* StableHLO's fft needs a static length. This is the same transform of the last axis, in quadratic time. */
static Hlo multiply_by_roots(Hlo x, const char *type, HloSize length, HloSize size) {
    HloBuilder *b = x->builder;
    int last = hlo_rank(x) - 1;
    HloList shape = HLO_LIST(x->shape.at[last], size);
    Hlo from = hlo_iota(b, shape, 0), points = hlo_size_tensor(b, length);
    Hlo steps = hlo_binary("remainder", hlo_multiply(from, hlo_iota(b, shape, 1)), points);
    Hlo count = hlo_convert(points, gnaw_dtype_part(x->dtype)), angle = hlo_convert(steps, count->dtype);
    angle = hlo_multiply(angle, hlo_divide(hlo_like(count, *type == 'I' ? 2 * M_PI : -2 * M_PI), count));
    Hlo weight = *type == 'I' ? hlo_divide(hlo_like(count, 1), count) : hlo_like(count, 1);
    /* In half a spectrum, most frequencies stand for their mirror images too. */
    if (g_str_equal(type, "IRFFT"))
        weight = hlo_select(hlo_is(hlo_binary("remainder", hlo_add(from, from), points), "EQ", 0), weight,
                            hlo_add(weight, weight));
    Hlo real = hlo_multiply(hlo_unary("cosine", angle), weight);
    Hlo roots = hlo_complex(real, hlo_multiply(hlo_unary("sine", angle), weight));
    return hlo_dot(hlo_convert(x, roots->dtype), roots, 0, HLO_LIST(last), HLO_LIST(0));
}

/* An FFT of `length` points along one axis, which then has `size` elements. An inverse divides by
 * `length`. */
static Hlo transform(Hlo x, const char *type, const GnawDtype *dtype, int axis, HloSize length,
                     HloSize size) {
    int last = hlo_rank(x) - 1;
    x = hlo_move_axis(x, axis, last);
    x = hlo_is_static(length) ? hlo_op(x->builder, dtype, hlo_list_with(x->shape, last, size),
                                       "fft %v, type = %s, length = [%d]", x, type, length)
                              : hlo_convert(multiply_by_roots(x, type, length, size), dtype);
    return hlo_move_axis(x, last, axis);
}

static HloSize half_spectrum(HloBuilder *b, HloSize length) {
    return hlo_size_add(b, hlo_size_divide(b, length, 2), 1);
}

static Hlo transform_complex(Hlo x, const char *type, HloList axes) {
    for (int i = 0; i < axes.n; i++) {
        HloSize length = x->shape.at[axes.at[i]];
        x = transform(x, type, x->dtype, (int)axes.at[i], length, length);
    }
    return x;
}

/* torch divides by the number of points to the power of 0, 1/2 or 1. */
static Hlo normalise(const HloCall *c, Hlo x, HloList lengths, bool inverse) {
    double power = inverse - (double)hlo_arg_int(c, "normalization") / 2;
    if (power == 0)
        return x;
    Hlo points = hlo_convert(hlo_size_tensor(c->b, hlo_size_product(c->b, lengths)), c->b->f64);
    return hlo_multiply(x, hlo_convert(hlo_binary("power", points, hlo_like(points, power)), x->dtype));
}

static Hlo lower_complex_to_complex(const HloCall *c) {
    Hlo x = hlo_arg_tensor(c, "self");
    HloList axes = hlo_arg_axes(c, "dim", hlo_rank(x));
    bool inverse = !hlo_arg_flag(c, "forward");
    return normalise(c, transform_complex(x, inverse ? "IFFT" : "FFT", axes), hlo_list_pick(x->shape, axes),
                     inverse);
}

static Hlo lower_real_to_complex(const HloCall *c) {
    Hlo x = hlo_arg_tensor(c, "self");
    HloList axes = hlo_arg_axes(c, "dim", hlo_rank(x)), lengths = hlo_list_pick(x->shape, axes);
    if (hlo_arg_flag(c, "onesided")) {
        HloSize length = lengths.at[--axes.n];
        x = transform(x, "RFFT", c->dtype, (int)axes.at[axes.n], length, half_spectrum(c->b, length));
    }
    return normalise(c, transform_complex(hlo_convert(x, c->dtype), "FFT", axes), lengths, false);
}

static Hlo lower_complex_to_real(const HloCall *c) {
    Hlo x = hlo_arg_tensor(c, "self");
    HloList axes = hlo_arg_axes(c, "dim", hlo_rank(x));
    int last = (int)axes.at[axes.n - 1];
    HloSize length = hlo_arg_size(c, "last_dim_size", 0), half = half_spectrum(c->b, length);
    /* torch.fft trims the spectrum first. The result for a longer one depends on the FFT library. */
    hlo_size_assert(c->b, hlo_size_less(c->b, x->shape.at[last], hlo_size_add(c->b, half, 1)),
                    "an axis is too long for its transform");
    x = transform_complex(hlo_slice(x, last, 0, half, 1), "IFFT", hlo_list_part(axes, 0, axes.n - 1));
    x = transform(x, "IRFFT", c->dtype, last, length, length);
    return normalise(c, x, hlo_list_pick(x->shape, axes), true);
}

const HloOp hlo_complex_ops[] = {
    {"complex", lower_complex, .flags = HLO_COMPLEX},
    {"polar", lower_polar, .flags = HLO_COMPLEX},
    {"angle", lower_angle, .flags = HLO_COMPLEX},
    {"_conj _conj_physical", lower_conjugate, .flags = HLO_COMPLEX},
    {"view_as_real", lower_view_as_real, .flags = HLO_COMPLEX},
    {"view_as_complex", lower_view_as_complex, .flags = HLO_COMPLEX},
    {"_fft_c2c", lower_complex_to_complex, .flags = HLO_COMPLEX},
    {"_fft_r2c", lower_real_to_complex, .flags = HLO_COMPLEX},
    {"_fft_c2r", lower_complex_to_real, .flags = HLO_COMPLEX},
    {0},
};
