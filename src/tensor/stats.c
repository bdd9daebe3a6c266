#include "tensor/stats.h"

#include "tensor/floats.h"

#include <inttypes.h>
#include <math.h>

typedef struct {
    double min, max;
    long double sum; /* does not overflow, even on a sum of the largest doubles */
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

enum { LANES = 16 };

/* Adds a multiple of LANES numbers, unless their sum is not finite. Independent lanes let the compiler use
 * vectors without reordering any arithmetic. The slower loop, `sifting`, leaves out NaN and inf with masks.
 */
#define ADDER(name, dtype, Real, Bits, sifting)                                                              \
    GNAW_VECTORISED static bool name(Totals *totals, GnawRun run, size_t count) {                            \
        typedef union {                                                                                      \
            Real real;                                                                                       \
            Bits bits;                                                                                       \
        } Number;                                                                                            \
        const Bits infinity = (Number){INFINITY}.bits, unsigned_part = ~(Number){-0.0F}.bits;                \
        Real low[LANES], high[LANES];                                                                        \
        Bits nans[LANES] = {0}, others[LANES] = {0};                                                         \
        double sums[LANES] = {0}, sum = 0;                                                                   \
        for (int lane = 0; lane < LANES; lane++) {                                                           \
            low[lane] = INFINITY;                                                                            \
            high[lane] = -INFINITY;                                                                          \
        }                                                                                                    \
        for (size_t i = 0; i < count; i += LANES) {                                                          \
            gnaw_prefetch(run.source, i *run.size);                                                          \
            _Pragma("GCC unroll 1") for (size_t lane = 0; lane < LANES; lane++) {                            \
                Number x = {gnaw_load_##dtype(run.numbers, i + lane)};                                       \
                Bits other = -(Bits)(sifting && (x.bits & unsigned_part) >= infinity);                       \
                Number or_nan = {.bits = x.bits | other}, or_zero = {.bits = x.bits & ~other};               \
                low[lane] = or_nan.real < low[lane] ? or_nan.real : low[lane];                               \
                high[lane] = or_nan.real > high[lane] ? or_nan.real : high[lane];                            \
                sums[lane] += or_zero.real;                                                                  \
                nans[lane] += sifting && (x.bits & unsigned_part) > infinity;                                \
                others[lane] -= other;                                                                       \
            }                                                                                                \
        }                                                                                                    \
        for (int lane = 0; lane < LANES; lane++)                                                             \
            sum += sums[lane];                                                                               \
        if (!isfinite(sum))                                                                                  \
            return false;                                                                                    \
        for (int lane = 0; lane < LANES; lane++) {                                                           \
            totals->min = MIN(totals->min, low[lane]);                                                       \
            totals->max = MAX(totals->max, high[lane]);                                                      \
            totals->nans += nans[lane];                                                                      \
            totals->infs += others[lane] - nans[lane];                                                       \
        }                                                                                                    \
        totals->sum += sum;                                                                                  \
        return true;                                                                                         \
    }
#define ADDERS(dtype, Real, Bits)                                                                            \
    ADDER(add_##dtype, dtype, Real, Bits, false) ADDER(sift_##dtype, dtype, Real, Bits, true)
GNAW_EACH_FLOAT(ADDERS)

typedef struct {
    const char *dtype;
    bool (*add)(Totals *totals, GnawRun run, size_t count);
    bool (*sift)(Totals *totals, GnawRun run, size_t count);
} Adder;

#define ROW(dtype, Real, Bits) {#dtype, add_##dtype, sift_##dtype},
static const Adder adders[] = {GNAW_EACH_FLOAT(ROW)};

/* Gives how many numbers it has added. */
static int64_t add_packed(Totals *totals, const GnawTensor *tensor, const Adder *adder) {
    _Alignas(64) float widened[GNAW_RUN];
    int64_t start = 0, count = gnaw_tensor_count(tensor);
    for (; start + GNAW_RUN <= count; start += GNAW_RUN) {
        GnawRun run = gnaw_floats_run(tensor, start, widened);
        bool all_finite = totals->nans + totals->infs == 0;
        if (!(all_finite && adder->add(totals, run, GNAW_RUN)) && !adder->sift(totals, run, GNAW_RUN))
            break;
    }
    return start;
}

static void add_converted(Totals *totals, const GnawTensor *tensor, int64_t start, int64_t end) {
    double numbers[GNAW_BLOCK];
    for (; start < end; start += GNAW_BLOCK) {
        int64_t count = MIN(GNAW_BLOCK, end - start);
        gnaw_tensor_read(tensor, start, count, numbers);
        if (count % LANES || !add_float64(totals, (GnawRun){numbers, (char *)numbers, 0}, count))
            add_each(totals, numbers, count);
    }
}

/* The order of the numbers does not matter: walk them as they lie in memory, and each repeated one once. */
static GnawTensor in_memory_order(const GnawTensor *tensor, int64_t *repeats) {
    GnawTensor sorted = gnaw_tensor_in_order_of(tensor, tensor);
    *repeats = 1;
    for (int axis = 0; axis < sorted.rank; axis++)
        if (sorted.stride[axis] == 0 && sorted.shape[axis] > 0) {
            *repeats *= sorted.shape[axis];
            sorted.shape[axis] = 1;
        }
    return sorted;
}

GnawStats gnaw_tensor_stats(const GnawTensor *tensor) {
    int64_t repeats, start = 0;
    GnawTensor real = gnaw_tensor_as_real(tensor), sorted = in_memory_order(&real, &repeats);
    int64_t count = gnaw_tensor_count(&sorted);
    Totals totals = {.min = INFINITY, .max = -INFINITY};
    for (size_t i = 0; i < G_N_ELEMENTS(adders); i++)
        if (g_strcmp0(adders[i].dtype, gnaw_floats_type(&sorted)) == 0)
            start = add_packed(&totals, &sorted, &adders[i]);
    add_converted(&totals, &sorted, start, count);
    int64_t finite = count - totals.nans - totals.infs;
    return (GnawStats){
        .min = finite ? totals.min : NAN,
        .max = finite ? totals.max : NAN,
        .mean = finite ? (double)(totals.sum / finite) : NAN,
        .nans = totals.nans * repeats,
        .infs = totals.infs * repeats,
        .finite = finite * repeats,
    };
}

void gnaw_stats_merge(GnawStats *whole, const GnawStats *part) {
    if (part->finite) {
        long double sum = whole->finite ? (long double)whole->mean * whole->finite : 0;
        whole->finite += part->finite;
        whole->mean = (double)((sum + (long double)part->mean * part->finite) / whole->finite);
        whole->min = fmin(whole->min, part->min);
        whole->max = fmax(whole->max, part->max);
    }
    whole->nans += part->nans;
    whole->infs += part->infs;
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
