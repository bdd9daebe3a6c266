/* The inputs of repro.py, as Python. */
#include "report/script.h"

enum {
    MAX_INLINE_BYTES = 1024,
    MAX_INLINE_ELEMENTS = 256,
    MAX_NESTED = 12,
    MAX_SPARSE = 4,
    LINE_WIDTH = 150
};

typedef struct {
    GnawScript *script;
    const GnawNode *input;
    const char *name;
    GnawTensor tensor;
} Input;

static void print_numbers(GString *text, const int64_t *numbers, int count) {
    g_string_append_c(text, '(');
    for (int i = 0; i < count; i++)
        g_string_append_printf(text, "%s%jd", i ? ", " : "", (intmax_t)numbers[i]);
    g_string_append(text, count == 1 ? ",)" : ")");
}

/* Closes the call of a factory. */
static void print_dtype(const Input *input, bool is_implied) {
    const GnawDtype *dtype = input->tensor.dtype;
    if (is_implied && g_str_equal(dtype->name, "float32") &&
        !json_object_get(input->script->repro->kase->settings, "default_dtype"))
        g_string_append_c(input->script->text, ')');
    else
        g_string_append_printf(input->script->text, ", dtype=torch.%s)", dtype->name);
}

static void print_factory(const Input *input, const char *factory, const GnawTensor *tensor) {
    GString *text = input->script->text;
    g_string_append_printf(text, "torch.%s(%s", factory, tensor->rank ? "" : "()");
    for (int axis = 0; axis < tensor->rank; axis++)
        g_string_append_printf(text, "%s%jd", axis ? ", " : "", (intmax_t)tensor->shape[axis]);
    print_dtype(input, true);
}

static void print_fill(const Input *input) {
    GString *text = input->script->text;
    const GnawTensor *tensor = &input->tensor;
    const json_t *fill = json_object_get(input->input->value, "fill");
    const char *word = json_string_value(fill);
    if (g_strcmp0(word, "arange") == 0) {
        g_string_append_printf(text, "torch.arange(%jd)", (intmax_t)gnaw_tensor_count(tensor));
        if (tensor->rank != 1)
            print_numbers(g_string_append(text, tensor->rank ? ".view" : ".squeeze"), tensor->shape,
                          tensor->rank);
        if (!g_str_equal(tensor->dtype->name, "int64"))
            g_string_append_printf(text, ".to(torch.%s)", tensor->dtype->name);
    } else if (g_strcmp0(word, "zerotensor") == 0) {
        print_numbers(g_string_append(text, "torch._efficientzerotensor("), tensor->shape, tensor->rank);
        print_dtype(input, true);
    } else if (word || (json_is_integer(fill) && (uint64_t)json_integer_value(fill) <= 1)) {
        print_factory(input, word ? "randn" : json_integer_value(fill) ? "ones" : "zeros", tensor);
    } else {
        print_numbers(g_string_append(text, "torch.full("), tensor->shape, tensor->rank);
        gnaw_print_constant(g_string_append(text, ", "), fill);
        print_dtype(input, false);
    }
}

static void print_nested(GString *text, const GnawTensor *tensor, int axis, int64_t *position) {
    if (axis == tensor->rank) {
        gnaw_tensor_append_element(text, tensor->dtype, gnaw_tensor_at(tensor, (*position)++));
        return;
    }
    g_string_append_c(text, '[');
    for (int64_t i = 0; i < tensor->shape[axis]; i++) {
        const char *line = strrchr(text->str, '\n');
        g_string_append(text, !i ? "" : text->str + text->len - line > LINE_WIDTH ? ",\n        " : ", ");
        print_nested(text, tensor, axis + 1, position);
    }
    g_string_append_c(text, ']');
}

static bool is_zero(const GnawTensor *tensor, int64_t position) {
    static const char zero[16];
    return memcmp(gnaw_tensor_at(tensor, position), zero, tensor->dtype->size) == 0;
}

static bool is_sparse(const GnawTensor *tensor) {
    int64_t count = gnaw_tensor_count(tensor), nonzero = 0;
    for (int64_t i = 0; i < count && nonzero <= MAX_SPARSE; i++)
        nonzero += !is_zero(tensor, i);
    return count == 0 || (count > MAX_NESTED && nonzero <= MAX_SPARSE);
}

/* Statements that give `name` the values of a packed tensor. */
static void print_values(const Input *input, const char *name, const GnawTensor *tensor) {
    GString *text = input->script->text;
    int64_t count = gnaw_tensor_count(tensor), position = 0;
    GnawTensor flat = {tensor->data, tensor->dtype, 1, {count}, {1}};
    g_string_append_printf(text, "    %s = ", name);
    if (is_sparse(tensor)) {
        print_factory(input, "zeros", tensor);
        for (int64_t i = 0; i < count; i++)
            if (!is_zero(tensor, i)) {
                g_string_append_printf(text, "\n    %s%s[%jd] = ", name, tensor->rank > 1 ? ".view(-1)" : "",
                                       (intmax_t)i);
                gnaw_tensor_append_element(text, tensor->dtype, gnaw_tensor_at(tensor, i));
            }
        g_string_append_c(text, '\n');
        return;
    }
    if (count <= MAX_INLINE_ELEMENTS && count * tensor->dtype->size <= MAX_INLINE_BYTES) {
        print_nested(g_string_append(text, "torch.tensor("), count <= MAX_NESTED ? tensor : &flat, 0,
                     &position);
    } else {
        const char *hash = gnaw_json_get_string(input->input->value, "data");
        g_hash_table_add(input->script->files, (char *)hash);
        g_string_append_printf(text, "torch.from_file(str(HERE / \"inputs/%s\"), size=%jd", hash,
                               (intmax_t)count);
    }
    print_dtype(input, true);
    if (count > MAX_NESTED && tensor->rank != 1)
        print_numbers(g_string_append(text, ".view"), tensor->shape, tensor->rank);
    g_string_append_c(text, '\n');
}

/* Goes on with the last line if that assigns `name`, or else starts `name = name`. */
static GString *go_on(const Input *input, const char *name) {
    GString *text = input->script->text;
    g_autofree char *start = g_strdup_printf("\n    %s = ", name);
    if (g_str_has_prefix(g_strrstr_len(text->str, (gssize)text->len - 1, "\n"), start))
        return g_string_truncate(text, text->len - 1);
    g_string_append_printf(text, "    %s = %s", name, name);
    return text;
}

static void print_move(const Input *input, const char *name) {
    const char *device = gnaw_json_get_string(input->input->value, "device");
    if (!device)
        return;
    gnaw_print_string(g_string_append(go_on(input, name), ".to("), device);
    g_string_append(input->script->text, ")\n");
}

/* `made` has the storages that earlier inputs share with later ones. */
static bool print_stored(Input *input, GHashTable *made, GError **error) {
    const json_t *value = input->input->value, *shared = json_object_get(value, "storage");
    g_autoptr(GBytes) bytes =
        gnaw_case_map_input(input->script->repro->kase, input->input, &input->tensor, error);
    if (!bytes)
        return false;
    const GnawTensor *tensor = &input->tensor;
    int64_t offset = gnaw_json_get_int(value, "offset"),
            length = gnaw_value_bytes(value) / tensor->dtype->size;
    if (!shared && !json_object_get(value, "stride") && !offset && length == gnaw_tensor_count(tensor)) {
        print_values(input, input->name, tensor);
        print_move(input, input->name);
        return true;
    }
    GString *text = input->script->text;
    g_autofree char *base =
        shared ? g_strdup_printf("_storage%jd", (intmax_t)json_integer_value(shared)) : g_strdup(input->name);
    const GnawDtype *made_as = g_hash_table_lookup(made, base);
    bool computed = shared && json_object_get(value, "non_leaf");
    if (!made_as) {
        print_values(input, base,
                     &(GnawTensor){g_bytes_get_data(bytes, NULL), tensor->dtype, 1, {length}, {1}});
        print_move(input, base);
        if (computed)
            g_string_append_printf(text, "    _%s = %s.requires_grad_()\n    %s = %s.clone()\n", input->name,
                                   base, base, base);
        g_hash_table_insert(made, g_strdup(base), (void *)tensor->dtype);
    }
    g_string_append_printf(text, "    %s = %s", input->name, base);
    if (made_as && made_as != tensor->dtype)
        g_string_append_printf(text, ".view(torch.%s)", tensor->dtype->name);
    print_numbers(g_string_append(text, ".as_strided("), tensor->shape, tensor->rank);
    print_numbers(g_string_append(text, ", "), tensor->stride, tensor->rank);
    g_string_append_printf(text, ", %jd)%s\n", (intmax_t)offset, computed ? "" : ".detach()");
    return true;
}

static void print_filled(const Input *input) {
    GString *text = input->script->text;
    bool strided = json_object_get(input->input->value, "stride");
    g_string_append_printf(text, "    %s = ", input->name);
    if (strided) {
        print_numbers(g_string_append(text, "torch.empty_strided("), input->tensor.shape, input->tensor.rank);
        print_numbers(g_string_append(text, ", "), input->tensor.stride, input->tensor.rank);
        print_dtype(input, true);
        g_string_append(text, ".copy_(");
    }
    print_fill(input);
    g_string_append(text, strided ? ")\n" : "\n");
    print_move(input, input->name);
}

static void print_flags(const Input *input) {
    const json_t *value = input->input->value;
    const char *name = input->name;
    GString *text = input->script->text;
    bool needs_gradient = gnaw_json_get_bool(value, "requires_grad");
    if (gnaw_json_get_bool(value, "conj"))
        g_string_append(go_on(input, name), ".conj().detach()\n");
    if (gnaw_json_get_bool(value, "neg"))
        g_string_append(go_on(input, name), "._neg_view().detach()\n");
    if (gnaw_json_get_bool(value, "non_leaf")) {
        if (!json_object_get(value, "storage"))
            g_string_append_printf(text, "    _%s = %s.requires_grad_()\n    %s = %s.clone()\n", name, name,
                                   name, name);
    } else if (gnaw_json_get_bool(value, "parameter")) {
        g_string_append_printf(text, "    %s = torch.nn.Parameter(%s%s)\n", name, name,
                               needs_gradient ? "" : ", requires_grad=False");
    } else if (needs_gradient) {
        g_string_append(go_on(input, name), ".requires_grad_()\n");
    }
}

bool gnaw_script_inputs(GnawScript *script, GError **error) {
    const GnawGraph *graph = script->repro->kase->graph;
    g_autoptr(GHashTable) made = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    bool seeded = false;
    for (guint i = 0; i < script->printed->parameters->len; i++) {
        guint index = g_array_index(script->printed->parameters, guint, i);
        Input input = {
            .script = script, .input = &graph->nodes[index], .name = script->printed->variables[index]};
        const json_t *value = input.input->value;
        if (!gnaw_value_is_tensor(value)) {
            g_string_append_printf(script->text, "    %s = ", input.name);
            gnaw_print_constant(script->text, json_object_get(value, "scalar"));
            g_string_append_c(script->text, '\n');
            continue;
        }
        if (!seeded && (seeded = g_strcmp0(gnaw_json_get_string(value, "fill"), "randn") == 0))
            g_string_append(script->text, "    torch.manual_seed(0)\n");
        input.tensor = gnaw_value_layout(value);
        if (json_object_get(value, "fill"))
            print_filled(&input);
        else if (!print_stored(&input, made, error))
            return false;
        print_flags(&input);
    }
    return true;
}
