#include "tensor/tensor.h"

#include <inttypes.h>
#include <math.h>

int64_t gnaw_tensor_count(const GnawTensor *tensor) {
    uint64_t count = 1;
    for (int axis = 0; axis < tensor->rank; axis++)
        count *= (uint64_t)tensor->shape[axis];
    return (int64_t)count;
}

void gnaw_tensor_pack(GnawTensor *tensor) {
    uint64_t stride = 1;
    for (int axis = tensor->rank - 1; axis >= 0; axis--) {
        tensor->stride[axis] = (int64_t)stride;
        stride *= (uint64_t)MAX(tensor->shape[axis], 1);
    }
}

/* How many of the last axes form one evenly spaced run; gives the run's length and step. */
static int trailing_run(const GnawTensor *tensor, int64_t *length, int64_t *step) {
    int axis = tensor->rank;
    *length = *step = 1;
    for (; axis > 0; axis--) {
        if (tensor->shape[axis - 1] == 1)
            continue;
        if (*length == 1)
            *step = tensor->stride[axis - 1];
        else if ((uint64_t)tensor->stride[axis - 1] != (uint64_t)*length * (uint64_t)*step)
            break;
        *length *= tensor->shape[axis - 1];
    }
    return tensor->rank - axis;
}

bool gnaw_tensor_is_packed(const GnawTensor *tensor) {
    int64_t length, step;
    return gnaw_tensor_count(tensor) == 0 ||
           (trailing_run(tensor, &length, &step) == tensor->rank && step == 1);
}

int64_t gnaw_tensor_span(const GnawTensor *tensor) {
    int64_t dense = tensor->dtype->size, span = 1;
    for (int axis = 0; axis < tensor->rank; axis++)
        if (tensor->shape[axis] < 0 || __builtin_mul_overflow(dense, MAX(tensor->shape[axis], 1), &dense))
            return -1;
    if (gnaw_tensor_count(tensor) == 0)
        return 0;
    for (int axis = 0; axis < tensor->rank; axis++) {
        int64_t reach;
        if (__builtin_mul_overflow(tensor->shape[axis] - 1, tensor->stride[axis], &reach) || reach < 0 ||
            __builtin_add_overflow(span, reach, &span))
            return -1;
    }
    return __builtin_mul_overflow(span, tensor->dtype->size, &span) ? -1 : span;
}

GnawTensor gnaw_tensor_as_real(const GnawTensor *tensor) {
    GnawTensor real = *tensor;
    if (tensor->dtype->kind != GNAW_DTYPE_COMPLEX)
        return real;
    real.dtype = gnaw_dtype_part(tensor->dtype);
    for (int axis = 0; axis < real.rank; axis++)
        real.stride[axis] = (int64_t)(2 * (uint64_t)real.stride[axis]);
    real.shape[real.rank] = 2;
    real.stride[real.rank++] = 1;
    return real;
}

GnawTensor gnaw_tensor_in_order_of(const GnawTensor *tensor, const GnawTensor *guide) {
    GnawTensor sorted = *tensor;
    for (int axis = 0; axis < tensor->rank; axis++) {
        int place = 0;
        for (int other = 0; other < tensor->rank; other++)
            place += guide->stride[other] > guide->stride[axis] ||
                     (guide->stride[other] == guide->stride[axis] && other < axis);
        sorted.shape[place] = tensor->shape[axis];
        sorted.stride[place] = tensor->stride[axis];
    }
    return sorted;
}

const void *gnaw_tensor_at(const GnawTensor *tensor, int64_t position) {
    int64_t offset = 0;
    for (int axis = tensor->rank - 1; axis >= 0 && position > 0; axis--) {
        offset += position % tensor->shape[axis] * tensor->stride[axis];
        position /= tensor->shape[axis];
    }
    return (const char *)tensor->data + offset * tensor->dtype->size;
}

void gnaw_tensor_read(const GnawTensor *tensor, int64_t start, int64_t count, double *to) {
    int64_t length, step;
    trailing_run(tensor, &length, &step);
    while (count > 0) {
        int64_t run = MIN(count, length - start % length);
        tensor->dtype->read(gnaw_tensor_at(tensor, start), step, run, to);
        start += run;
        count -= run;
        to += run;
    }
}

GBytes *gnaw_tensor_gather(const GnawTensor *tensor) {
    int64_t count = gnaw_tensor_count(tensor), size = tensor->dtype->size, length, step;
    char *bytes = g_malloc(count * size);
    trailing_run(tensor, &length, &step);
    length = step == 1 ? length : 1;
    for (int64_t position = 0; position < count; position += length)
        memcpy(bytes + position * size, gnaw_tensor_at(tensor, position), length * size);
    return g_bytes_new_take(bytes, count * size);
}

void gnaw_tensor_append_type(GString *text, const GnawTensor *tensor) {
    g_string_append_printf(text, "%s[", tensor->dtype->name);
    for (int axis = 0; axis < tensor->rank; axis++)
        g_string_append_printf(text, "%s%" PRId64, axis ? ", " : "", tensor->shape[axis]);
    g_string_append_c(text, ']');
}

/* Whether the value, written into `digits` with this precision, is off by no more than `slack`. */
static bool write_digits(char digits[G_ASCII_DTOSTR_BUF_SIZE], double value, int precision, double slack) {
    char format[] = {'%', '.', (char)('0' + precision / 10), (char)('0' + precision % 10), 'g', 0};
    g_ascii_formatd(digits, G_ASCII_DTOSTR_BUF_SIZE, format, value);
    return fabs(g_ascii_strtod(digits, NULL) - value) <= slack;
}

void gnaw_tensor_append_float(GString *text, double value, double epsilon) {
    if (!isfinite(value)) {
        g_string_append(text, isnan(value) ? "torch.nan" : value > 0 ? "torch.inf" : "-torch.inf");
        return;
    }
    char digits[G_ASCII_DTOSTR_BUF_SIZE];
    /* The error allowed: under half the gap to the next float, which is halved below a power of two. */
    int exponent;
    bool is_power_of_two = fabs(frexp(value, &exponent)) == 0.5;
    double slack =
        epsilon > 0x1p-52 && value ? ldexp(epsilon, exponent - 1) / (is_power_of_two ? 4.01 : 2.01) : 0;
    int precision = fabs(value) >= 1 && fabs(value) < 1e6 ? (int)log10(fabs(value)) + 1 : 1;
    /* Most numbers need nearly all the digits of their type. */
    int nearly_all = epsilon > 0x1p-52 ? 6 : 15;
    if (!write_digits(digits, value, nearly_all, slack))
        precision = nearly_all + 1;
    while (!write_digits(digits, value, precision, slack) && precision < 17)
        precision++;
    g_string_append(text, digits);
    if (!strpbrk(digits, ".e"))
        g_string_append(text, ".0");
}

void gnaw_tensor_append_element(GString *text, const GnawDtype *dtype, const void *element) {
    double parts[2];
    dtype->read(element, 1, dtype->kind == GNAW_DTYPE_COMPLEX ? 2 : 1, parts);
    if (dtype->kind == GNAW_DTYPE_BOOL) {
        g_string_append(text, parts[0] != 0 ? "True" : "False");
    } else if (dtype->kind == GNAW_DTYPE_FLOAT) {
        gnaw_tensor_append_float(text, parts[0], dtype->epsilon);
    } else if (dtype->kind == GNAW_DTYPE_COMPLEX) {
        g_string_append(text, "complex(");
        gnaw_tensor_append_float(text, parts[0], dtype->epsilon);
        g_string_append(text, ", ");
        gnaw_tensor_append_float(text, parts[1], dtype->epsilon);
        g_string_append_c(text, ')');
    } else if (dtype->size < 8) {
        g_string_append_printf(text, "%" PRId64, (int64_t)parts[0]);
    } else {
        uint64_t bits;
        memcpy(&bits, element, sizeof bits);
        if (dtype->kind == GNAW_DTYPE_SIGNED)
            g_string_append_printf(text, "%" PRId64, (int64_t)bits);
        else
            g_string_append_printf(text, "%" PRIu64, bits);
    }
}
