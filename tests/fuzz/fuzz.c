#include "fuzz.h"

#include "graph/draft.h"
#include "print/print.h"

void fuzz_use_case(const GnawCase *kase) {
    static const GnawPrintFlags styles[] = {GNAW_PRINT_ORIGINS | GNAW_PRINT_TYPES,
                                            GNAW_PRINT_NAMES | GNAW_PRINT_OFFLOAD | GNAW_PRINT_DEL};
    if (!kase)
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(styles); i++) {
        g_autoptr(GnawPrinted) printed = gnaw_case_print(kase, styles[i]);
        g_assert_nonnull(printed);
    }
    g_autofree char *module = gnaw_module_text(kase);
    char key[GNAW_HASH_SIZE];
    gnaw_case_key(kase, key);
    g_assert_cmpint(gnaw_case_input_bytes(kase), >=, 0);
    GnawDraft draft = gnaw_draft_begin(kase);
    gnaw_draft_drop_unused_inputs(&draft);
    g_autoptr(GnawCase) trimmed = gnaw_draft_finish(&draft);
    g_assert_cmpuint(gnaw_graph_count_ops(trimmed->graph), ==, gnaw_graph_count_ops(kase->graph));
}

static void use_tensors(const GPtrArray *tensors) {
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; tensors && i < tensors->len; i++) {
        const GnawTensor *tensor = &((const GnawSavedTensor *)tensors->pdata[i])->tensor;
        int64_t count = gnaw_tensor_count(tensor);
        gnaw_tensor_append_type(text, tensor);
        if (count == 0)
            continue;
        gnaw_tensor_append_element(text, tensor->dtype, gnaw_tensor_at(tensor, 0));
        gnaw_tensor_append_element(text, tensor->dtype, gnaw_tensor_at(tensor, count - 1));
    }
}

void fuzz_tensor_file(const uint8_t *data, size_t size, bool (*recognises)(GBytes *),
                      GPtrArray *(*parse)(GBytes *, GPtrArray *, GError **)) {
    g_autoptr(GBytes) bytes = g_bytes_new_static(data, size);
    if (!recognises(bytes))
        return;
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) values = gnaw_saved_values_new();
    g_autoptr(GPtrArray) tensors = parse(bytes, values, &error);
    fuzz_check_outcome(tensors, error);
    use_tensors(tensors);
}

void fuzz_check_outcome(const void *result, const GError *error) {
    g_assert_true(result ? !error : g_error_matches(error, GNAW_ERROR, GNAW_ERROR_INPUT));
}
