#include "tensor/compare.h"

#include "tensor/floats.h"

#include <math.h>

enum {
    LANES = 16,       /* independent sums, so that the compiler may put them in vectors */
    EAGER_MARGIN = 8, /* times eager mode's own worst error */
    PROBE_MARGIN = 2, /* times the furthest that a nudged run is from the float64 run */
    /* A gross difference is this many times the bound. Its tensor has enough numbers for the first nudged run
     * to show the noise. */
    GROSS_MARGIN = 100,
    GROSS_NUMBERS = 64,
};

double gnaw_dtype_tolerance(const GnawDtype *dtype) {
    int size = gnaw_dtype_part(dtype)->size;
    return dtype->epsilon * (size == 8 ? 0x1p22 : size == 4 ? 1000 : size == 2 ? 4 : 1);
}

static bool same_shape(const GnawTensor *a, const GnawTensor *b) {
    return a->rank == b->rank && memcmp(a->shape, b->shape, a->rank * sizeof *a->shape) == 0;
}

static bool same_number(double a, double b) {
    return a == b || (isnan(a) && isnan(b));
}

typedef struct {
    double excess;  /* the largest |a - e| - t |e|, and infinite if that is ever NaN */
    double squares; /* the sum of e * e, where e is finite */
} Survey;

/* Bit masks replace branches, so that the loop vectorises. Read as integers, the bits of positive floats sort
 * in the same order as the floats, with NaN last. */
#define SURVEYOR(dtype, Real, Bits)                                                                          \
    GNAW_VECTORISED static void survey_##dtype(Survey *survey, GnawRun actual, GnawRun expected,             \
                                               size_t count, double t) {                                     \
        typedef union {                                                                                      \
            Real real;                                                                                       \
            Bits bits;                                                                                       \
        } Number;                                                                                            \
        const Bits infinity = (Number){INFINITY}.bits, unsigned_part = ~(Number){-0.0F}.bits;                \
        Real squares[LANES] = {0};                                                                           \
        Bits worst[LANES] = {0};                                                                             \
        for (size_t i = 0; i < count; i += LANES) {                                                          \
            gnaw_prefetch(actual.source, i *actual.size);                                                    \
            gnaw_prefetch(expected.source, i *expected.size);                                                \
            _Pragma("GCC unroll 1") for (size_t lane = 0; lane < LANES; lane++) {                            \
                Number a = {gnaw_load_##dtype(actual.numbers, i + lane)},                                    \
                       e = {gnaw_load_##dtype(expected.numbers, i + lane)};                                  \
                Number size = {.bits = e.bits & unsigned_part}, gap = {a.real - e.real};                     \
                size.bits &= -(Bits)(size.bits < infinity);                                                  \
                gap.bits &= unsigned_part & -(Bits)(a.bits != e.bits);                                       \
                Number excess = {gap.real - (Real)t * size.real};                                            \
                worst[lane] = MAX(worst[lane], excess.bits);                                                 \
                squares[lane] += size.real * size.real;                                                      \
            }                                                                                                \
        }                                                                                                    \
        for (size_t lane = 0; lane < LANES; lane++) {                                                        \
            Number excess = {.bits = MIN(worst[lane], infinity)};                                            \
            survey->excess = MAX(survey->excess, excess.real);                                               \
            survey->squares += squares[lane];                                                                \
        }                                                                                                    \
    }
GNAW_EACH_FLOAT(SURVEYOR)

#define ROW(dtype, Real, Bits) {#dtype, survey_##dtype},
static const struct {
    const char *dtype;
    void (*survey)(Survey *survey, GnawRun actual, GnawRun expected, size_t count, double t);
} surveyors[] = {GNAW_EACH_FLOAT(ROW)};

static Survey survey_tensors(const GnawTensor *actual, const GnawTensor *expected, double t) {
    _Alignas(64) float widened[2][GNAW_RUN];
    int64_t count = gnaw_tensor_count(actual), start = 0;
    Survey survey = {0};
    for (size_t i = 0; gnaw_floats_type(expected) && i < G_N_ELEMENTS(surveyors); i++)
        if (g_strcmp0(surveyors[i].dtype, gnaw_floats_type(actual)) == 0)
            for (; start + GNAW_RUN <= count; start += GNAW_RUN)
                surveyors[i].survey(&survey, gnaw_floats_run(actual, start, widened[0]),
                                    gnaw_floats_run(expected, start, widened[1]), GNAW_RUN, t);
    for (; start < count; start += GNAW_BLOCK) {
        double a[GNAW_BLOCK], e[GNAW_BLOCK];
        int64_t length = MIN(GNAW_BLOCK, count - start);
        gnaw_tensor_read(actual, start, length, a);
        gnaw_tensor_read(expected, start, length, e);
        for (; length % LANES; length++)
            a[length] = e[length] = 0;
        survey_float64(&survey, (GnawRun){a, (char *)a, 0}, (GnawRun){e, (char *)e, 0}, length, t);
    }
    return survey;
}

/* The fast path: one vectorised pass that accepts results close to eager mode's, without a float64 run. Its
 * own rounding errors only make it stricter. */
static bool plainly_close(const GnawTensor *actual, const GnawTensor *expected, GnawTolerance tolerance) {
    const double margin = 1 - 0x1p-12;
    GnawTensor a = gnaw_tensor_in_order_of(actual, expected), e = gnaw_tensor_in_order_of(expected, expected);
    int64_t count = gnaw_tensor_count(actual);
    if (!gnaw_dtype_is_inexact(actual->dtype))
        return gnaw_tensor_is_packed(&a) && gnaw_tensor_is_packed(&e) &&
               memcmp(a.data, e.data, count * a.dtype->size) == 0;
    double t = margin * MIN(tolerance.rtol >= 0 ? tolerance.rtol : gnaw_dtype_tolerance(actual->dtype), 1);
    Survey survey = survey_tensors(&a, &e, t);
    double room = tolerance.atol >= 0 ? margin * tolerance.atol : t * sqrt(survey.squares / (double)count);
    return survey.excess == 0 || (isfinite(room) && survey.excess <= room);
}

enum { ACTUAL, EXPECTED, REFERENCE, FIRST_PROBE, MAX_RUNS = FIRST_PROBE + GNAW_PROBES };

typedef struct {
    GnawTensor tensors[MAX_RUNS];
    double numbers[MAX_RUNS][GNAW_BLOCK];
    int n_runs;
    int64_t count;
} Runs;

static int64_t read_block(Runs *runs, int64_t start) {
    int64_t length = MIN(GNAW_BLOCK, runs->count - start);
    for (int run = 0; run < runs->n_runs; run++)
        gnaw_tensor_read(&runs->tensors[run], start, length, runs->numbers[run]);
    return length;
}

/* The absolute tolerance, which is the same for all elements; see docs/judging.md. */
static double measure_noise(Runs *runs, double t) {
    double noise = 0, largest = 0, squares = 0; /* squares are in units of the largest, so none overflows */
    int64_t finite = 0;
    for (int64_t start = 0; start < runs->count; start += GNAW_BLOCK)
        for (int64_t i = 0, length = read_block(runs, start); i < length; i++) {
            double reference = runs->numbers[REFERENCE][i], size = fabs(reference);
            if (!isfinite(reference) || !isfinite(runs->numbers[EXPECTED][i]))
                continue;
            finite++;
            if (size > largest) {
                squares *= (largest / size) * (largest / size);
                largest = size;
            }
            squares += size > 0 ? (size / largest) * (size / largest) : 0;
            noise = MAX(noise, EAGER_MARGIN * fabs(runs->numbers[EXPECTED][i] - reference));
            for (int run = FIRST_PROBE; run < runs->n_runs; run++)
                if (isfinite(runs->numbers[run][i]))
                    noise = MAX(noise, PROBE_MARGIN * fabs(runs->numbers[run][i] - reference));
        }
    return noise + (finite ? t * largest * sqrt(squares / (double)finite) : 0);
}

/* Whether eager mode and the float64 runs disagree on an element that is an integer, a NaN or infinite. */
static bool references_disagree(const Runs *runs, int64_t i, bool exact) {
    double expected = runs->numbers[EXPECTED][i];
    for (int run = REFERENCE; run < runs->n_runs; run++) {
        double other = runs->numbers[run][i];
        if (!same_number(other, expected) && (exact || !isfinite(other) || !isfinite(expected)))
            return true;
    }
    return false;
}

/* How far past its bound an element is; above 0 it is wrong. */
static double excess_of(const Runs *runs, int64_t start, int64_t i, GnawTolerance bound) {
    const GnawTensor *tensor = &runs->tensors[ACTUAL];
    double actual = runs->numbers[ACTUAL][i], expected = runs->numbers[EXPECTED][i];
    bool exact = !gnaw_dtype_is_inexact(tensor->dtype);
    if (same_number(actual, expected)) {
        /* Doubles cannot tell large integers apart. */
        bool rounded = exact && fabs(actual) >= 0x1p53 && bound.rtol == 0 && bound.atol == 0;
        return rounded &&
               memcmp(gnaw_tensor_at(tensor, start + i), gnaw_tensor_at(&runs->tensors[EXPECTED], start + i),
                      tensor->dtype->size) != 0;
    }
    if (references_disagree(runs, i, exact))
        return 0;
    if (!isfinite(actual) || !isfinite(expected))
        return INFINITY;
    double reference = runs->numbers[REFERENCE][i];
    return MIN(fabs(actual - reference) - bound.rtol * fabs(reference),
               fabs(actual - expected) - bound.rtol * fabs(expected)) -
           bound.atol;
}

GnawDifference gnaw_tensor_compare(const GnawTensor *actual, const GnawTensor *expected,
                                   const GnawTensor *witnesses, int n_witnesses, GnawTolerance tolerance) {
    if (actual->dtype != expected->dtype)
        return (GnawDifference){.outcome = GNAW_OTHER_DTYPE, .final = true};
    if (!same_shape(actual, expected))
        return (GnawDifference){.outcome = GNAW_OTHER_SHAPE, .final = true};
    bool given = tolerance.rtol >= 0 || tolerance.atol >= 0;
    if (given)
        tolerance = (GnawTolerance){MAX(tolerance.rtol, 0), MAX(tolerance.atol, 0)};
    GnawTensor real_actual = gnaw_tensor_as_real(actual), real_expected = gnaw_tensor_as_real(expected);
    if (gnaw_tensor_count(actual) == 0 || plainly_close(&real_actual, &real_expected, tolerance))
        return (GnawDifference){.outcome = GNAW_SAME};

    g_autofree Runs *runs = g_new(Runs, 1);
    runs->count = gnaw_tensor_count(&real_actual);
    runs->tensors[ACTUAL] = real_actual;
    runs->tensors[EXPECTED] = runs->tensors[REFERENCE] = real_expected;
    runs->n_runs = REFERENCE;
    for (int i = 0; !given && i < n_witnesses && runs->n_runs < MAX_RUNS; i++) {
        GnawTensor witness = gnaw_tensor_as_real(&witnesses[i]);
        if (same_shape(&witness, &real_expected))
            runs->tensors[runs->n_runs++] = witness;
    }
    runs->n_runs = MAX(runs->n_runs, FIRST_PROBE);
    if (!given) {
        double t = gnaw_dtype_tolerance(actual->dtype);
        tolerance = (GnawTolerance){t, gnaw_dtype_is_inexact(actual->dtype) ? measure_noise(runs, t) : 0};
    }

    GnawDifference difference = {.allowed = tolerance, .final = given || n_witnesses > GNAW_PROBES};
    double worst = 0;
    for (int64_t start = 0; start < runs->count; start += GNAW_BLOCK)
        for (int64_t i = 0, length = read_block(runs, start); i < length; i++) {
            double excess = excess_of(runs, start, i, tolerance);
            difference.wrong += excess > 0;
            if (excess > worst) {
                worst = excess;
                difference.worst = (start + i) / (actual->dtype->kind == GNAW_DTYPE_COMPLEX ? 2 : 1);
                difference.actual = runs->numbers[ACTUAL][i];
                difference.expected = runs->numbers[EXPECTED][i];
            }
        }
    difference.outcome = difference.wrong ? GNAW_OTHER_VALUES : GNAW_SAME;
    double bound = tolerance.atol + tolerance.rtol * fabs(difference.expected);
    difference.is_gross = runs->n_runs > FIRST_PROBE && runs->count >= GROSS_NUMBERS && isfinite(worst) &&
                          bound > 0 && worst > GROSS_MARGIN * bound;
    return difference;
}

void gnaw_tensor_nudge(double *numbers, int64_t count, const GnawDtype *rounded_to, double times, int probe) {
    /* float32 and float64 accumulate in their own precision, so allow for several rounding errors. */
    double step = times * rounded_to->epsilon * (gnaw_dtype_part(rounded_to)->size >= 4 ? 8 : 1);
    /* A float64 result counts as exact if it needs no more digits than a float32 has. */
    uint64_t spare_bits = (uint64_t)(MAX(rounded_to->epsilon, 0x1p-23) * 0x1p52) - 1;
    double above = 0, below = 0;
    for (int64_t i = 0; i < count; i++)
        if (fabs(numbers[i]) < INFINITY) {
            above += MAX(numbers[i], 0);
            below -= MIN(numbers[i], 0);
        }
    /* With mixed signs, a small number may come from cancellation, and have the error of larger ones. */
    double cancelled = count ? MIN(above, below) / (double)count : 0;
    for (int64_t i = 0; i < count; i++) {
        uint64_t bits;
        memcpy(&bits, &numbers[i], sizeof bits);
        if (!(bits & spare_bits) || !isfinite(numbers[i]))
            continue;
        /* Runs 2k and 2k + 1 nudge in opposite directions, so one of them crosses any nearby threshold. */
        bool up = (((bits >> 8) * UINT64_C(0x9e3779b97f4a7c15)) >> (63 - probe / 2) ^ (uint64_t)probe) & 1;
        numbers[i] += (up ? step : -step) * MAX(fabs(numbers[i]), cancelled);
    }
}
