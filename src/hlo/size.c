#include "hlo/size.h"

typedef enum {
    ADD,
    SUBTRACT,
    MULTIPLY,
    DIVIDE,
    REMAINDER,
    MINIMUM,
    MAXIMUM,
    LESS,
    AXIS,
    CONSTANT,
    SHAPE
} Kind;

static const char *const op_names[] = {"add",       "subtract", "multiply", "divide",
                                       "remainder", "minimum",  "maximum"};

typedef struct {
    Kind kind;
    HloList operands;
    HloSize size;      /* the number that stands for it */
    bool non_negative; /* as far as is known */
    Hlo argument;      /* of an AXIS */
    Hlo tensor;        /* once it is written */
} Formula;

static Formula *formula_of(HloBuilder *b, HloSize size) {
    return g_ptr_array_index(b->formulas, size - INT64_MIN);
}

static bool is_non_negative(HloBuilder *b, HloSize size) {
    return hlo_is_static(size) ? size >= 0 : formula_of(b, size)->non_negative;
}

static Formula *new_formula(HloBuilder *b, Kind kind, HloList operands, bool non_negative) {
    Formula *formula = hlo_alloc(b, sizeof *formula);
    *formula = (Formula){kind, operands, INT64_MIN + b->formulas->len, non_negative, NULL, NULL};
    g_ptr_array_add(b->formulas, formula);
    return formula;
}

static Formula *intern(HloBuilder *b, Kind kind, HloList operands, bool non_negative) {
    HloList parts = hlo_list_join(HLO_LIST(kind), operands);
    g_autoptr(GBytes) key = g_bytes_new(parts.at, parts.n * sizeof *parts.at);
    Formula *formula = g_hash_table_lookup(b->sizes, key);
    if (!formula) {
        formula = new_formula(b, kind, operands, non_negative);
        g_hash_table_insert(b->sizes, g_steal_pointer(&key), formula);
    }
    return formula;
}

HloSize hlo_size_of(Hlo argument, int axis) {
    Formula *formula = new_formula(argument->builder, AXIS, HLO_LIST(axis), true);
    formula->argument = argument;
    return formula->size;
}

HloSize hlo_size_unknown(HloBuilder *b) {
    return new_formula(b, CONSTANT, HLO_LIST(0), true)->size;
}

static HloSize fold(HloBuilder *b, Kind kind, int64_t x, int64_t y) {
    __int128 exact = kind == ADD        ? (__int128)x + y
                     : kind == SUBTRACT ? (__int128)x - y
                     : kind == MULTIPLY ? (__int128)x * y
                     : kind == MINIMUM  ? MIN(x, y)
                     : kind == MAXIMUM  ? MAX(x, y)
                     : kind == LESS     ? x < y
                     : y == 0           ? 0
                     : kind == DIVIDE   ? x / y
                                        : x % y;
    if (exact >= -HLO_SIZE_LIMIT && exact <= INT64_MAX)
        return (HloSize)exact;
    hlo_refuse(b, "one of its sizes overflows");
    return 0;
}

static HloSize combine(HloBuilder *b, Kind kind, HloSize x, HloSize y) {
    if (hlo_is_static(x) && hlo_is_static(y))
        return fold(b, kind, x, y);
    /* Shape refinement dies of a division by zero, before it gets to the assertion against that. */
    if ((kind == DIVIDE || kind == REMAINDER) && !hlo_is_static(y))
        y = is_non_negative(b, y)
                ? hlo_size_max(b, y, 1)
                : hlo_size_add(b, y,
                               hlo_size_subtract(b, 1, hlo_size_less(b, 0, hlo_size_multiply(b, y, y))));
    bool x_sure = is_non_negative(b, x), y_sure = is_non_negative(b, y);
    bool non_negative =
        kind == LESS || (kind == MAXIMUM ? x_sure || y_sure : kind != SUBTRACT && x_sure && y_sure);
    return intern(b, kind, HLO_LIST(x, y), non_negative)->size;
}

/* The operands of ops that commute are sorted, which puts a static one last. */
HloSize hlo_size_add(HloBuilder *b, HloSize x, HloSize y) {
    return x == 0 ? y : y == 0 ? x : combine(b, ADD, MIN(x, y), MAX(x, y));
}

HloSize hlo_size_subtract(HloBuilder *b, HloSize x, HloSize y) {
    return x == y ? 0 : y == 0 ? x : combine(b, SUBTRACT, x, y);
}

HloSize hlo_size_multiply(HloBuilder *b, HloSize x, HloSize y) {
    return x == 0 || y == 0 ? 0 : x == 1 ? y : y == 1 ? x : combine(b, MULTIPLY, MIN(x, y), MAX(x, y));
}

HloSize hlo_size_min(HloBuilder *b, HloSize x, HloSize y) {
    HloSize low = MIN(x, y), high = MAX(x, y);
    if (high == 0 && is_non_negative(b, low))
        return 0;
    return low == high || high >= HLO_SIZE_LIMIT ? low : combine(b, MINIMUM, low, high);
}

HloSize hlo_size_max(HloBuilder *b, HloSize x, HloSize y) {
    HloSize low = MIN(x, y), high = MAX(x, y);
    return low == high || (high == 0 && is_non_negative(b, low)) ? low : combine(b, MAXIMUM, low, high);
}

HloSize hlo_size_modulo(HloBuilder *b, HloSize x, HloSize y) {
    HloSize remainder = y == 1 ? 0 : combine(b, REMAINDER, x, y);
    if (is_non_negative(b, remainder) && is_non_negative(b, y))
        return remainder;
    return combine(b, REMAINDER, hlo_size_add(b, remainder, y), y);
}

HloSize hlo_size_divide(HloBuilder *b, HloSize x, HloSize y) {
    if (y == 1)
        return x;
    if (!is_non_negative(b, x) || !is_non_negative(b, y))
        x = hlo_size_subtract(b, x, hlo_size_modulo(b, x, y));
    return combine(b, DIVIDE, x, y);
}

HloSize hlo_size_divide_up(HloBuilder *b, HloSize x, HloSize y) {
    if (hlo_is_static(y) && y > 0)
        return hlo_size_divide(b, hlo_size_add(b, x, y - 1), y);
    return hlo_size_subtract(b, 0, hlo_size_divide(b, hlo_size_subtract(b, 0, x), y));
}

HloSize hlo_size_less(HloBuilder *b, HloSize x, HloSize y) {
    return x == y || (y == 0 && is_non_negative(b, x)) ? 0 : combine(b, LESS, x, y);
}

HloSize hlo_size_product(HloBuilder *b, HloList sizes) {
    HloSize factors[2] = {1, 1};
    for (int i = 0; i < sizes.n; i++) {
        HloSize *factor = &factors[hlo_is_static(sizes.at[i])];
        *factor = hlo_size_multiply(b, *factor, sizes.at[i]);
    }
    return hlo_size_multiply(b, factors[0], factors[1]);
}

HloSize hlo_size_wrap(HloBuilder *b, HloSize position, HloSize length) {
    return hlo_size_add(b, position, hlo_size_multiply(b, hlo_size_less(b, position, 0), length));
}

static Hlo write_less(HloBuilder *b, HloSize x, HloSize y) {
    Hlo left = hlo_size_tensor(b, x), right = hlo_size_tensor(b, y);
    return hlo_op(b, b->i1, HLO_NONE, "compare LT, %v, %v", left, right);
}

static Hlo write_shape(HloBuilder *b, HloList sizes) {
    if (hlo_is_static_list(sizes))
        return hlo_op(b, b->i64, HLO_LIST(sizes.n), "constant dense<[%l]>", sizes);
    if (sizes.n == 1)
        return hlo_op(b, b->i64, HLO_LIST(1), "reshape %v", hlo_size_tensor(b, sizes.at[0]));
    Hlo parts[HLO_LIST_SIZE];
    for (int i = 0; i < sizes.n; i++)
        parts[i] = hlo_shape_tensor(b, HLO_LIST(sizes.at[i]));
    return hlo_op(b, b->i64, HLO_LIST(sizes.n), "concatenate %V, dim = 0", parts, sizes.n);
}

static Hlo write_formula(HloBuilder *b, const Formula *formula) {
    int64_t x = formula->operands.at[0], y = formula->operands.at[1];
    if (formula->kind == SHAPE)
        return write_shape(b, formula->operands);
    if (formula->kind == CONSTANT)
        return hlo_op(b, b->i64, HLO_NONE, "constant dense<%d>", x);
    if (formula->kind == AXIS) {
        Hlo narrow = hlo_op(b, b->i32, HLO_NONE, "get_dimension_size %v, dim = %d", formula->argument, x);
        return hlo_op(b, b->i64, HLO_NONE, "convert %v", narrow);
    }
    if (formula->kind == LESS) {
        Hlo operands[] = {write_less(b, x, y), hlo_size_tensor(b, 1), hlo_size_tensor(b, 0)};
        return hlo_op(b, b->i64, HLO_NONE, "select %V", operands, 3);
    }
    Hlo left = hlo_size_tensor(b, x), right = hlo_size_tensor(b, y);
    return hlo_op(b, b->i64, HLO_NONE, "%s %v, %v", op_names[formula->kind], left, right);
}

static Hlo tensor_of(HloBuilder *b, Formula *formula) {
    if (!formula->tensor) {
        GString *text = b->text;
        int depth = b->depth;
        b->text = b->prologue;
        b->depth = 0;
        formula->tensor = write_formula(b, formula);
        b->text = text;
        b->depth = depth;
    }
    return formula->tensor;
}

Hlo hlo_size_tensor(HloBuilder *b, HloSize size) {
    return tensor_of(b,
                     hlo_is_static(size) ? intern(b, CONSTANT, HLO_LIST(size), false) : formula_of(b, size));
}

Hlo hlo_shape_tensor(HloBuilder *b, HloList sizes) {
    return tensor_of(b, intern(b, SHAPE, sizes, false));
}

void hlo_size_assert(HloBuilder *b, HloSize condition, const char *message) {
    /* The text of a region may be dropped. */
    if (condition != 1 && (b->depth || g_hash_table_add(b->asserted, GSIZE_TO_POINTER(condition))))
        hlo_op_like(b, NULL, 0,
                    "custom_call @shape_assertion(%v) {error_message = %s, has_side_effect = true}",
                    write_less(b, 0, condition), hlo_quote(b, message));
}

void hlo_size_assert_equal(HloBuilder *b, HloSize x, HloSize y, const char *message) {
    HloSize differ = hlo_size_less(b, hlo_size_min(b, x, y), hlo_size_max(b, x, y));
    hlo_size_assert(b, hlo_size_subtract(b, 1, differ), message);
}
