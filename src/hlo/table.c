/* The table of ops. Each file in ops/ holds the rows of one family, beside their functions. */
#include "hlo/call.h"

extern const HloOp hlo_arithmetic_ops[], hlo_attention_ops[], hlo_bag_ops[], hlo_complex_ops[],
    hlo_composite_ops[], hlo_control_ops[], hlo_convolution_ops[], hlo_create_ops[], hlo_index_ops[],
    hlo_linalg_ops[], hlo_logic_ops[], hlo_math_ops[], hlo_matmul_ops[], hlo_norm_ops[], hlo_number_ops[],
    hlo_pool_ops[], hlo_quantised_ops[], hlo_random_ops[], hlo_reduce_ops[], hlo_resize_ops[],
    hlo_search_ops[], hlo_shape_ops[], hlo_sort_ops[];

static const HloOp *const families[] = {
    hlo_arithmetic_ops, hlo_attention_ops,   hlo_bag_ops,    hlo_complex_ops, hlo_composite_ops,
    hlo_control_ops,    hlo_convolution_ops, hlo_create_ops, hlo_index_ops,   hlo_linalg_ops,
    hlo_logic_ops,      hlo_math_ops,        hlo_matmul_ops, hlo_norm_ops,    hlo_number_ops,
    hlo_pool_ops,       hlo_quantised_ops,   hlo_random_ops, hlo_reduce_ops,  hlo_resize_ops,
    hlo_search_ops,     hlo_shape_ops,       hlo_sort_ops};

static GHashTable *rows_by_name;

static void *index_rows(G_GNUC_UNUSED void *unused) {
    rows_by_name = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < G_N_ELEMENTS(families); i++)
        for (const HloOp *row = families[i]; row->names; row++) {
            g_autofree char **names = g_strsplit(row->names, " ", -1);
            for (char **name = names; *name; name++)
                g_hash_table_insert(rows_by_name, *name, (HloOp *)row);
        }
    return NULL;
}

static const char *skip(const char *text, const char *prefix) {
    return g_str_has_prefix(text, prefix) ? text + strlen(prefix) : text;
}

const HloOp *hlo_find_op(const char *target) {
    static GOnce once = G_ONCE_INIT;
    g_once(&once, index_rows, NULL);
    const char *start = skip(skip(target, "torch.ops."), "aten.");
    g_autofree char *name =
        g_strndup(start, strlen(start) - (g_str_has_suffix(start, ".default") ? strlen(".default") : 0));
    return g_hash_table_lookup(rows_by_name, name);
}

bool gnaw_hlo_has_lowering(const char *target) {
    return hlo_find_op(target);
}
