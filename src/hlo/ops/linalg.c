/* Factorisations and linear systems. The last two axes are those of a matrix. A matrix that PyTorch would
 * raise on gives NaN or infinities, and an `info` of 0. */
#include "hlo/call.h"

static HloList batch_of(Hlo x) {
    return hlo_list_part(x->shape, 0, hlo_rank(x) - 2);
}

static HloSize count_rows(Hlo x) {
    return x->shape.at[hlo_rank(x) - 2];
}

static HloSize count_columns(Hlo x) {
    return x->shape.at[hlo_rank(x) - 1];
}

/* The number of each row as a column, and of each column as a row. */
static Hlo row_numbers(Hlo x) {
    return hlo_iota(x->builder, HLO_LIST(count_rows(x), 1), 0);
}

static Hlo column_numbers(Hlo x) {
    return hlo_iota(x->builder, HLO_LIST(1, count_columns(x)), 1);
}

static Hlo transposed(Hlo x) {
    return hlo_move_axis(x, hlo_rank(x) - 1, hlo_rank(x) - 2);
}

static Hlo only_where(Hlo condition, Hlo x) {
    return hlo_select(condition, x, hlo_like(x, 0));
}

/* "GE" keeps the lower triangle, "LE" the upper, and "EQ" the diagonal. */
static Hlo triangle(Hlo x, const char *direction) {
    Hlo rows = row_numbers(x);
    return only_where(hlo_compare(rows, direction, column_numbers(x)), x);
}

static Hlo identity(Hlo like, HloSize size) {
    return triangle(hlo_broadcast(hlo_like(like, 1), hlo_list_join(batch_of(like), HLO_LIST(size, size))),
                    "EQ");
}

static Hlo down_columns(const char *op, Hlo x) {
    return hlo_reduce(op, x, HLO_LIST(hlo_rank(x) - 2), true);
}

/* Each keeps the axis, with size 1. */
static Hlo row_at(Hlo x, Hlo number) {
    return down_columns("add", only_where(hlo_compare(row_numbers(x), "EQ", number), x));
}

static Hlo column_at(Hlo x, Hlo number) {
    return hlo_insert_axis(hlo_take(x, hlo_rank(x) - 1, number), hlo_rank(x) - 1);
}

static Hlo no_errors(Hlo x) {
    return hlo_zeros(x->builder, x->builder->i32, batch_of(x));
}

static Hlo with_batch(Hlo x, HloList batch) {
    return hlo_broadcast(x, hlo_list_join(batch, HLO_LIST(count_rows(x), count_columns(x))));
}

typedef enum { LOWER = 1, UNIT = 2, FROM_RIGHT = 4 } Triangular;

static Hlo solve_triangular(Hlo a, Hlo right, int flags) {
    HloList batch = hlo_common_shape(batch_of(a), batch_of(right));
    a = with_batch(a, batch);
    right = with_batch(right, batch);
    return hlo_list_has(right->shape, 0)
               ? right
               : hlo_op(a->builder, a->dtype, right->shape,
                        "\"triangular_solve\"(%v, %v) {left_side = %s, lower = %s, unit_diagonal = %s, "
                        "transpose_a = "
                        "#stablehlo<transpose NO_TRANSPOSE>}",
                        a, right, flags & FROM_RIGHT ? "false" : "true", flags & LOWER ? "true" : "false",
                        flags & UNIT ? "true" : "false");
}

static Hlo lower_solve_triangular(const HloCall *c) {
    Hlo a = hlo_arg_wide(c, "self");
    return solve_triangular(a, hlo_arg_wide(c, "B"),
                            (hlo_arg_flag(c, "upper") ? 0 : LOWER) |
                                (hlo_arg_flag(c, "left") ? 0 : FROM_RIGHT) |
                                (hlo_arg_flag(c, "unitriangular") ? UNIT : 0));
}

static Hlo read_lower(const HloCall *c, const char *name) {
    Hlo x = hlo_arg_wide(c, name);
    return hlo_arg_flag(c, "upper") ? transposed(x) : x;
}

static Hlo lower_cholesky(const HloCall *c) {
    Hlo x = read_lower(c, "self");
    if (!hlo_list_has(x->shape, 0))
        x = triangle(hlo_op(c->b, x->dtype, x->shape, "cholesky %v, lower = true", x), "GE");
    return HLO_TUPLE(c->b, hlo_arg_flag(c, "upper") ? transposed(x) : x, no_errors(x));
}

static Hlo lower_cholesky_solve(const HloCall *c) {
    Hlo factor = read_lower(c, "input2"), halfway = solve_triangular(factor, hlo_arg_wide(c, "self"), LOWER);
    return solve_triangular(transposed(factor), halfway, 0);
}

/* FOLLOWER is a matrix whose rows are swapped as those of the factors are. PIVOTS is a row, counted from 1.
 */
enum { STEP, FACTORS, FOLLOWER, PIVOTS, N_LU_STATE };

static Hlo swap_rows(Hlo x, Hlo first, Hlo second) {
    Hlo rows = row_numbers(x), rest = hlo_select(hlo_compare(rows, "EQ", second), row_at(x, first), x);
    return hlo_select(hlo_compare(rows, "EQ", first), row_at(x, second), rest);
}

/* A step of Gaussian elimination, on the greatest element that is left in its column. */
static void eliminate(Hlo *state, G_GNUC_UNUSED const void *data) {
    Hlo k = state[STEP], a = state[FACTORS], rows = row_numbers(a), columns = column_numbers(a),
        one = hlo_like(k, 1);
    Hlo height = hlo_select(hlo_compare(rows, "GE", k), hlo_unary("abs", column_at(a, k)), hlo_like(a, -1));
    Hlo is_short = hlo_binary("or", hlo_compare(height, "LT", down_columns("maximum", height)),
                              hlo_compare(rows, "LT", k));
    Hlo chosen = down_columns("minimum", hlo_select(is_short, hlo_size_like(k, count_rows(a)), rows));
    a = swap_rows(a, k, chosen);
    Hlo top = row_at(a, k), pivot = column_at(top, k), is_below = hlo_compare(rows, "GT", k);
    Hlo multiples = only_where(hlo_is(pivot, "NE", 0), hlo_divide(column_at(a, k), pivot));
    Hlo changed =
        hlo_select(hlo_compare(columns, "EQ", k), multiples, hlo_subtract(a, hlo_multiply(multiples, top)));
    state[STEP] = hlo_add(k, one);
    state[FACTORS] = hlo_select(hlo_binary("and", is_below, hlo_compare(columns, "GE", k)), changed, a);
    state[FOLLOWER] = swap_rows(state[FOLLOWER], k, chosen);
    state[PIVOTS] =
        hlo_select(hlo_compare(column_numbers(state[PIVOTS]), "EQ", k), hlo_add(chosen, one), state[PIVOTS]);
}

static void factor(Hlo a, Hlo state[N_LU_STATE]) {
    HloBuilder *b = a->builder;
    HloSize n_steps = hlo_size_min(b, count_rows(a), count_columns(a));
    state[STEP] = hlo_integer(b, b->i64, 0);
    state[FACTORS] = a;
    state[FOLLOWER] = identity(a, count_rows(a));
    state[PIVOTS] = hlo_zeros(b, b->i64, hlo_list_join(batch_of(a), HLO_LIST(1, n_steps)));
    if (!hlo_list_has(a->shape, 0))
        hlo_loop(state, N_LU_STATE, hlo_size_tensor(b, n_steps), eliminate, NULL);
    state[PIVOTS] = hlo_reshape(state[PIVOTS], hlo_list_join(batch_of(a), HLO_LIST(n_steps)));
}

static Hlo substitute(const Hlo *lu, Hlo permuted) {
    return solve_triangular(lu[FACTORS], solve_triangular(lu[FACTORS], permuted, LOWER | UNIT), 0);
}

static Hlo lower_lu(const HloCall *c) {
    Hlo lu[N_LU_STATE];
    if (!hlo_arg_flag(c, "pivot"))
        return hlo_refuse(c->b, "it is lowered only with pivoting");
    factor(hlo_arg_wide(c, "A"), lu);
    return HLO_TUPLE(c->b, lu[FACTORS], lu[PIVOTS], no_errors(lu[FACTORS]));
}

static Hlo lower_inverse(const HloCall *c) {
    Hlo lu[N_LU_STATE];
    factor(hlo_arg_wide(c, "A"), lu);
    Hlo inverse = substitute(lu, lu[FOLLOWER]);
    return HLO_TUPLE(c->b, inverse, no_errors(inverse));
}

static Hlo lower_solve(const HloCall *c) {
    Hlo a = hlo_arg_wide(c, "A"), right = hlo_arg_wide(c, "B"), lu[N_LU_STATE];
    bool is_left = hlo_arg_flag(c, "left");
    bool is_vector =
        hlo_rank(right) == 1 || hlo_list_equal(right->shape, hlo_list_part(a->shape, 0, hlo_rank(a) - 1));
    if (!is_left && c->used_items & 6)
        return hlo_refuse(c->b, "its factors are lowered only with left=True");
    right = is_vector ? hlo_insert_axis(right, hlo_rank(right)) : is_left ? right : transposed(right);
    factor(is_left ? a : transposed(a), lu);
    HloList batch = hlo_common_shape(batch_of(a), batch_of(right));
    Hlo permutation = with_batch(lu[FOLLOWER], batch),
        x = substitute(lu, hlo_matmul(permutation, with_batch(right, batch)));
    x = is_vector ? hlo_reshape(x, hlo_list_join(batch, HLO_LIST(count_rows(x))))
        : is_left ? x
                  : transposed(x);
    return HLO_TUPLE(c->b, x, lu[FACTORS], lu[PIVOTS], no_errors(a));
}

/* Numbers along the last axis whose product is the determinant. */
static Hlo signed_diagonal(const Hlo *lu) {
    Hlo a = lu[FACTORS], diagonal = hlo_reduce("add", triangle(a, "EQ"), HLO_LIST(hlo_rank(a) - 1), false);
    Hlo own = hlo_add(hlo_iota(a->builder, HLO_LIST(count_rows(a)), 0), hlo_like(lu[PIVOTS], 1));
    return hlo_select(hlo_compare(lu[PIVOTS], "EQ", own), diagonal, hlo_unary("negate", diagonal));
}

static Hlo lower_determinant(const HloCall *c) {
    Hlo lu[N_LU_STATE];
    factor(hlo_arg_wide(c, "A"), lu);
    Hlo numbers = signed_diagonal(lu);
    return HLO_TUPLE(c->b, hlo_reduce("multiply", numbers, HLO_LIST(hlo_rank(numbers) - 1), false),
                     lu[FACTORS], lu[PIVOTS]);
}

static Hlo lower_log_determinant(const HloCall *c) {
    Hlo lu[N_LU_STATE];
    factor(hlo_arg_wide(c, "A"), lu);
    Hlo numbers = signed_diagonal(lu);
    HloList last = HLO_LIST(hlo_rank(numbers) - 1);
    Hlo sign = hlo_reduce("multiply", hlo_unary("sign", numbers), last, false);
    return HLO_TUPLE(c->b, sign, hlo_reduce("add", hlo_unary("log", hlo_unary("abs", numbers)), last, false),
                     lu[FACTORS], lu[PIVOTS]);
}

enum { UPPER = 1, TRANSPOSED_Q, N_QR_STATE };

/* A Householder reflection, with LAPACK's choice of signs. */
static void reflect(Hlo *state, G_GNUC_UNUSED const void *data) {
    Hlo k = state[STEP], rows = row_numbers(state[UPPER]), column = column_at(state[UPPER], k);
    Hlo first = row_at(column, k), rest = only_where(hlo_compare(rows, "GT", k), column);
    Hlo rest_square = down_columns("add", hlo_multiply(rest, rest)), is_needed = hlo_is(rest_square, "NE", 0);
    Hlo length = hlo_unary("sqrt", hlo_add(hlo_multiply(first, first), rest_square));
    length = hlo_select(hlo_is(first, "LT", 0), hlo_unary("negate", length), length);
    Hlo lead = hlo_add(first, length), weight = only_where(is_needed, hlo_divide(lead, length));
    Hlo normal = hlo_select(hlo_compare(rows, "EQ", k), hlo_like(lead, 1),
                            only_where(is_needed, hlo_divide(rest, lead)));
    state[STEP] = hlo_add(k, hlo_like(k, 1));
    for (int i = UPPER; i < N_QR_STATE; i++) {
        Hlo along = hlo_multiply(down_columns("add", hlo_multiply(normal, state[i])), weight);
        state[i] = hlo_subtract(state[i], hlo_multiply(normal, along));
    }
}

static Hlo lower_qr(const HloCall *c) {
    HloBuilder *b = c->b;
    Hlo a = hlo_arg_wide(c, "A"), state[] = {hlo_integer(b, b->i64, 0), a, identity(a, count_rows(a))};
    HloSize n_steps = hlo_size_min(b, count_rows(a), count_columns(a));
    if (!hlo_list_has(a->shape, 0))
        hlo_loop(state, N_QR_STATE, hlo_size_tensor(b, n_steps), reflect, NULL);
    for (int i = UPPER; i < N_QR_STATE && !hlo_arg_says(c, "mode", "complete"); i++)
        state[i] = hlo_slice(state[i], hlo_rank(a) - 2, 0, n_steps, 1);
    Hlo q =
        hlo_arg_says(c, "mode", "r") ? hlo_zeros(b, a->dtype, HLO_LIST(0)) : transposed(state[TRANSPOSED_Q]);
    return HLO_TUPLE(b, q, triangle(state[UPPER], "LE"));
}

const HloOp hlo_linalg_ops[] = {
    {"linalg_solve_triangular", .lower = lower_solve_triangular},
    {"linalg_cholesky_ex", .lower = lower_cholesky},
    {"cholesky_solve", .lower = lower_cholesky_solve},
    {"linalg_lu_factor_ex", .lower = lower_lu},
    {"linalg_inv_ex", .lower = lower_inverse},
    {"_linalg_solve_ex", .lower = lower_solve},
    {"_linalg_det", .lower = lower_determinant},
    {"_linalg_slogdet", .lower = lower_log_determinant},
    {"linalg_qr", .lower = lower_qr},
    {0},
};
