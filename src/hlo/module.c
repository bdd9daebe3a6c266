/* A case as a whole module: the arguments, constants and results of `main`. */
#include "hlo/lowering.h"

/* MLIR reads the bytes of a large constant as hex. Its form for bool has changed between versions. */
static Hlo constant_of(Hlo like, const GnawCase *kase, const GnawNode *input, GError **error) {
    HloBuilder *b = like->builder;
    GnawTensor tensor;
    g_autoptr(GBytes) stored = gnaw_case_map_input(kase, input, &tensor, error);
    if (!stored || hlo_list_has(like->shape, 0))
        return stored ? hlo_zeros(b, like->dtype, like->shape) : NULL;
    g_autoptr(GBytes) packed = gnaw_tensor_gather(&tensor);
    size_t size;
    const guint8 *bytes = g_bytes_get_data(packed, &size);
    g_autofree char *digits = g_malloc0(2 * size + 1);
    for (size_t i = 0; i < 2 * size; i++)
        digits[i] = "0123456789ABCDEF"[i % 2 ? bytes[i / 2] & 15 : bytes[i / 2] >> 4];
    const GnawDtype *dtype = like->dtype == b->i1 ? gnaw_dtype_find("int8") : like->dtype;
    return hlo_convert(hlo_op(b, dtype, like->shape, "constant dense<\"0x%s\">", digits), like->dtype);
}

static Hlo with_last(Hlo tuple, Hlo last) {
    Hlo longer = hlo_tuple(tuple->builder, NULL, tuple->n_items + !!last);
    for (int i = 0; i < longer->n_items; i++)
        longer->items[i] = i < tuple->n_items ? tuple->items[i] : last;
    return longer;
}

/* The text of `main`, from the bracket after its name on. */
static char *lower_main(HloLowering *lowering, const GnawCase *kase, GError **error) {
    HloBuilder *b = lowering->b;
    Hlo *inputs = hlo_tuple(b, NULL, (int)kase->graph->n_inputs)->items;
    Hlo *arguments = hlo_tuple(b, NULL, (int)kase->graph->n_inputs)->items;
    int n_arguments = 0;
    for (guint i = 0; i < kase->graph->n_inputs; i++) {
        const GnawNode *input = &kase->graph->nodes[i];
        inputs[i] = hlo_lowering_input(lowering, input);
        if (!inputs[i] || !input->value->data)
            arguments[n_arguments++] = inputs[i];
        else if (!(inputs[i] = constant_of(inputs[i], kase, input, error)))
            return NULL;
    }
    Hlo outputs = hlo_lowering_graph(lowering, kase->graph, inputs);
    if (!outputs) {
        (void)gnaw_bad_input(error, "gnaw has no StableHLO lowering for:%s", lowering->module->gaps->str);
        return NULL;
    }
    return hlo_function(b, with_last(hlo_tuple(b, arguments, n_arguments), lowering->first_state),
                        with_last(outputs, lowering->random_state));
}

char *gnaw_hlo_lower(const GnawCase *kase, GnawHloOptions *options, GError **error) {
    g_autoptr(HloBuilder) b = hlo_builder_new();
    g_autoptr(HloLocations) locations = options->metadata ? hlo_locations_new(b) : NULL;
    g_autoptr(GHashTable) symbols = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) listed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GString) gaps = g_string_new(NULL);
    g_autoptr(GString) functions = g_string_new(NULL);
    const GnawDtype *default_dtype = gnaw_dtype_find(kase->settings.default_dtype);
    HloModule module = {
        default_dtype ? default_dtype : b->f32, options, locations, listed, gaps, names, functions};
    b->for_iree = options->for_iree;
    HloLowering lowering = {b, &module, .symbols = symbols};
    g_autofree char *text = lower_main(&lowering, kase, error);
    options->has_drawn = lowering.first_state;
    return text ? g_strconcat(locations ? hlo_locations_text(locations) : "",
                              "module @forward {\n  func.func @main", text, functions->str, "}\n", NULL)
                : NULL;
}
