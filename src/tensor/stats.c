#include "tensor/stats.h"

#include <inttypes.h>
#include <math.h>

typedef struct {
    double min, max;
    long double sum; /* wide enough for any number of the largest doubles */
    int64_t nans, infs;
} Totals;

static void add_each(Totals *totals, const double *numbers, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        if (isfinite(numbers[i])) {
            totals->min = MIN(totals->min, numbers[i]);
            totals->max = MAX(totals->max, numbers[i]);
            totals->sum += numbers[i];
        } else {
            ++*(isnan(numbers[i]) ? &totals->nans : &totals->infs);
        }
    }
}

enum { LANES = 16, FLOAT_BLOCK = 8 * GNAW_BLOCK };

/* Adds a multiple of LANES numbers, unless their sum is not finite. Independent lanes let the compiler use
 * vectors without reordering any arithmetic. */
#define ADDER(name, type)                                                                                    \
    GNAW_VECTORISED static bool name(Totals *totals, const void *data, int64_t count) {                      \
        type low[LANES], high[LANES];                                                                        \
        double sums[LANES] = {0}, sum = 0;                                                                   \
        for (int lane = 0; lane < LANES; lane++) {                                                           \
            low[lane] = INFINITY;                                                                            \
            high[lane] = -INFINITY;                                                                          \
        }                                                                                                    \
        for (int64_t i = 0; i < count; i += LANES) {                                                         \
            _Pragma("GCC unroll 1") for (int lane = 0; lane < LANES; lane++) {                               \
                type x;                                                                                      \
                memcpy(&x, (const char *)data + (i + lane) * sizeof x, sizeof x);                            \
                low[lane] = low[lane] < x ? low[lane] : x;                                                   \
                high[lane] = high[lane] > x ? high[lane] : x;                                                \
                sums[lane] += x;                                                                             \
            }                                                                                                \
        }                                                                                                    \
        for (int lane = 0; lane < LANES; lane++)                                                             \
            sum += sums[lane];                                                                               \
        if (!isfinite(sum))                                                                                  \
            return false;                                                                                    \
        for (int lane = 0; lane < LANES; lane++) {                                                           \
            totals->min = MIN(totals->min, low[lane]);                                                       \
            totals->max = MAX(totals->max, high[lane]);                                                      \
        }                                                                                                    \
        totals->sum += sum;                                                                                  \
        return true;                                                                                         \
    }

ADDER(add_floats, float)
ADDER(add_doubles, double)

static void add_converted(Totals *totals, const GnawTensor *tensor, int64_t start, int64_t end) {
    double numbers[GNAW_BLOCK];
    for (; start < end; start += GNAW_BLOCK) {
        int64_t count = MIN(GNAW_BLOCK, end - start);
        gnaw_tensor_read(tensor, start, count, numbers);
        if (count % LANES || !add_doubles(totals, numbers, count))
            add_each(totals, numbers, count);
    }
}

/* The order of the numbers does not matter: walk them as they lie in memory, and each repeated one once. */
static GnawTensor in_memory_order(const GnawTensor *tensor, int64_t *repeats) {
    GnawTensor sorted = {.data = tensor->data, .dtype = tensor->dtype};
    *repeats = 1;
    for (int axis = 0; axis < tensor->rank; axis++) {
        if (tensor->stride[axis] == 0 && tensor->shape[axis] > 0) {
            *repeats *= tensor->shape[axis];
            continue;
        }
        int place = sorted.rank++;
        for (; place > 0 && sorted.stride[place - 1] < tensor->stride[axis]; place--) {
            sorted.shape[place] = sorted.shape[place - 1];
            sorted.stride[place] = sorted.stride[place - 1];
        }
        sorted.shape[place] = tensor->shape[axis];
        sorted.stride[place] = tensor->stride[axis];
    }
    return sorted;
}

GnawStats gnaw_tensor_stats(const GnawTensor *tensor) {
    int64_t repeats, start = 0;
    GnawTensor real = gnaw_tensor_as_real(tensor), sorted = in_memory_order(&real, &repeats);
    int64_t count = gnaw_tensor_count(&sorted);
    Totals totals = {.min = INFINITY, .max = -INFINITY};
    if (g_str_equal(sorted.dtype->name, "float32") && gnaw_tensor_is_packed(&sorted))
        for (; start + FLOAT_BLOCK <= count; start += FLOAT_BLOCK)
            if (!add_floats(&totals, (const char *)sorted.data + start * sizeof(float), FLOAT_BLOCK))
                add_converted(&totals, &sorted, start, start + FLOAT_BLOCK);
    add_converted(&totals, &sorted, start, count);
    int64_t finite = count - totals.nans - totals.infs;
    return (GnawStats){
        .min = finite ? totals.min : NAN,
        .max = finite ? totals.max : NAN,
        .mean = finite ? (double)(totals.sum / finite) : NAN,
        .nans = totals.nans * repeats,
        .infs = totals.infs * repeats,
    };
}

static void append_number(GString *text, const char *label, double number) {
    char digits[G_ASCII_DTOSTR_BUF_SIZE];
    g_string_append(text, label);
    g_string_append(text, isnan(number) ? "-" : g_ascii_formatd(digits, sizeof digits, "%.6g", number));
}

void gnaw_stats_append(GString *text, const GnawStats *stats) {
    append_number(text, "min ", stats->min);
    append_number(text, "  max ", stats->max);
    append_number(text, "  mean ", stats->mean);
    if (stats->nans)
        g_string_append_printf(text, "  nan %" PRId64, stats->nans);
    if (stats->infs)
        g_string_append_printf(text, "  inf %" PRId64, stats->infs);
}
