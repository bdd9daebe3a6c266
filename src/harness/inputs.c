/* The inputs of a harness, as Python. */
#include "base/text.h"
#include "harness/harness.h"

enum {
    MAX_INLINE_BYTES = 1024,
    MAX_INLINE_ELEMENTS = 256,
    MAX_NESTED = 12,
    MAX_SPARSE = 4,
    LINE_WIDTH = 150,
    MAX_READ_BYTES = 1 << 20
};

typedef struct {
    GnawHarness *harness;
    GString *text;
    const GnawValue *value;
    const char *name;
    GnawTensor tensor;
    bool resizes; /* an op of the graph may resize a storage */
    GHashTable *storage_dtypes;
} Input;

static void print_tuple(GString *text, const int64_t *numbers, int count) {
    gnaw_print_numbers(g_string_append_c(text, '('), numbers, count);
    g_string_append(text, count == 1 ? ",)" : ")");
}

/* Closes the call of a factory. */
static void print_dtype(const Input *input, bool is_implied) {
    const GnawDtype *dtype = input->tensor.dtype;
    if (is_implied && g_str_equal(dtype->name, "float32") && !input->harness->kase->settings.default_dtype)
        g_string_append_c(input->text, ')');
    else
        g_string_append_printf(input->text, ", dtype=torch.%s)", dtype->name);
}

static void print_factory(const Input *input, const char *factory, const GnawTensor *tensor) {
    GString *text = input->text;
    g_string_append_printf(text, "torch.%s(%s", factory, tensor->rank ? "" : "()");
    gnaw_print_numbers(text, tensor->shape, tensor->rank);
    print_dtype(input, true);
}

static void print_fill(const Input *input) {
    GString *text = input->text;
    const GnawTensor *tensor = &input->tensor;
    const GnawArg *fill = input->value->fill;
    const char *word = gnaw_arg_string(fill);
    if (g_strcmp0(word, "arange") == 0) {
        g_string_append_printf(text, "torch.arange(%jd)", (intmax_t)gnaw_tensor_count(tensor));
        if (tensor->rank != 1)
            print_tuple(g_string_append(text, tensor->rank ? ".view" : ".squeeze"), tensor->shape,
                        tensor->rank);
        if (!g_str_equal(tensor->dtype->name, "int64"))
            g_string_append_printf(text, ".to(torch.%s)", tensor->dtype->name);
    } else if (g_strcmp0(word, "zerotensor") == 0) {
        print_tuple(g_string_append(text, "torch._efficientzerotensor("), tensor->shape, tensor->rank);
        print_dtype(input, true);
    } else if (word || (fill->kind == GNAW_ARG_INT && (uint64_t)fill->integer <= 1)) {
        print_factory(input, word ? "randn" : fill->integer ? "ones" : "zeros", tensor);
    } else {
        print_tuple(g_string_append(text, "torch.full("), tensor->shape, tensor->rank);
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
        const char *line = memrchr(text->str, '\n', text->len);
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
    for (int64_t i = 0; tensor->data && i < count && nonzero <= MAX_SPARSE; i++)
        nonzero += !is_zero(tensor, i);
    return count == 0 || (tensor->data && count > MAX_NESTED && nonzero <= MAX_SPARSE);
}

/* A file's mapping cannot grow. */
static bool may_resize(const GnawGraph *graph) {
    gnaw_foreach_op (op, graph)
        if (strstr(op->target, "resize") || gnaw_arg_get(&op->kwargs, "out"))
            return true;
    return false;
}

/* Statements that give `name` the values of a packed tensor, whose `data` is NULL if it is large. */
static void print_values(const Input *input, const char *name, const GnawTensor *tensor) {
    GString *text = input->text;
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
    bool is_inline =
        tensor->data && count <= MAX_INLINE_ELEMENTS && count * tensor->dtype->size <= MAX_INLINE_BYTES;
    if (is_inline) {
        print_nested(g_string_append(text, "torch.tensor("), count <= MAX_NESTED ? tensor : &flat, 0,
                     &position);
    } else {
        g_hash_table_add(input->harness->files, (char *)input->value->data);
        g_string_append_printf(text, "torch.from_file(str(INPUTS / \"%s\"), size=%jd", input->value->data,
                               (intmax_t)count);
    }
    print_dtype(input, true);
    if ((!is_inline || count > MAX_NESTED) && tensor->rank != 1)
        print_tuple(g_string_append(text, ".view"), tensor->shape, tensor->rank);
    g_string_append(text, is_inline ? "\n" : input->resizes ? ".clone()\n" : ".detach()\n");
}

/* Goes on with the last line if that assigns `name`, or else starts `name = name`. */
static GString *go_on(const Input *input, const char *name) {
    GString *text = input->text;
    g_autofree char *start = g_strdup_printf("\n    %s = ", name);
    if (g_str_has_prefix(memrchr(text->str, '\n', text->len - 1), start))
        return g_string_truncate(text, text->len - 1);
    g_string_append_printf(text, "    %s = %s", name, name);
    return text;
}

static void print_move(const Input *input, const char *name) {
    const char *device = input->value->device;
    if (!device)
        return;
    gnaw_print_string(g_string_append(go_on(input, name), ".to("), device);
    g_string_append(input->text, ")\n");
}

static void print_strides(GString *text, const Input *input) {
    print_tuple(g_string_append(text, ".as_strided("), input->tensor.shape, input->tensor.rank);
    print_tuple(g_string_append(text, ", "), input->tensor.stride, input->tensor.rank);
    g_string_append_printf(text, ", %jd)", (intmax_t)input->value->offset);
}

/* By the number of each shared storage, the dtype in which it is made: its views' own, or bytes if they
 * differ. */
static GHashTable *find_storage_dtypes(const GnawGraph *graph) {
    GHashTable *dtypes = g_hash_table_new(g_int64_hash, g_int64_equal);
    gnaw_foreach_input (input, graph) {
        const GnawValue *value = input->value;
        const GnawDtype *other = g_hash_table_lookup(dtypes, &value->storage);
        if (value->has_storage)
            g_hash_table_insert(
                dtypes, (gpointer)&value->storage,
                (gpointer)(other && other != value->dtype ? gnaw_dtype_find("uint8") : value->dtype));
    }
    return dtypes;
}

/* `made` is the set of the storages that earlier inputs have made. */
static bool print_stored(Input *input, const GnawNode *node, GHashTable *made, GError **error) {
    const GnawValue *value = input->value;
    const GnawTensor *tensor = &input->tensor;
    g_autoptr(GBytes) bytes = NULL;
    /* torch does not turn Python's numbers into all values of these types. */
    bool has_literals =
        !g_regex_match(gnaw_text_pattern("^(bits|float4|float8_e8m0|uint64|u?int[1-7]$|qu?int)"),
                       tensor->dtype->name, 0, NULL);
    if (has_literals && gnaw_value_bytes(value) <= MAX_READ_BYTES &&
        !(bytes = gnaw_case_map_input(input->harness->kase, node, &input->tensor, error)))
        return false;
    int64_t length = gnaw_value_bytes(value) / tensor->dtype->size;
    if (!value->has_storage && !value->stride && !value->offset && length == gnaw_tensor_count(tensor)) {
        print_values(input, input->name, tensor);
        print_move(input, input->name);
        return true;
    }
    const char *base = value->has_storage
                           ? gnaw_arena_printf(input->harness->arena, "_storage%jd", (intmax_t)value->storage)
                           : input->name;
    const GnawDtype *dtype =
        value->has_storage ? g_hash_table_lookup(input->storage_dtypes, &value->storage) : value->dtype;
    bool computed = value->has_storage && value->non_leaf;
    if (g_hash_table_add(made, (char *)base)) {
        Input whole = *input;
        whole.tensor = (GnawTensor){bytes ? g_bytes_get_data(bytes, NULL) : NULL,
                                    dtype,
                                    1,
                                    {gnaw_value_bytes(value) / dtype->size},
                                    {1}};
        print_values(&whole, base, &whole.tensor);
        print_move(input, base);
    }
    const char *leaf = gnaw_arena_printf(input->harness->arena, "%s as a leaf", base);
    if (computed && g_hash_table_add(made, (char *)leaf))
        g_string_append_printf(input->text, "    _%s = %s.requires_grad_()\n    %s = %s.clone()\n",
                               input->name, base, base, base);
    g_string_append_printf(input->text, "    %s = %s", input->name, base);
    if (dtype != tensor->dtype)
        g_string_append_printf(input->text, "[:%jd].view(torch.%s)", (intmax_t)length * tensor->dtype->size,
                               tensor->dtype->name);
    print_strides(input->text, input);
    g_string_append(input->text, computed ? "\n" : ".detach()\n");
    return true;
}

static void print_filled(const Input *input) {
    GString *text = input->text;
    bool strided = input->value->stride;
    g_string_append_printf(text, "    %s = ", input->name);
    if (strided) {
        print_tuple(g_string_append(text, "torch.empty_strided("), input->tensor.shape, input->tensor.rank);
        print_tuple(g_string_append(text, ", "), input->tensor.stride, input->tensor.rank);
        print_dtype(input, true);
        g_string_append(text, ".copy_(");
    }
    print_fill(input);
    g_string_append(text, strided ? ")\n" : "\n");
    print_move(input, input->name);
}

/* A plain clone would close the gaps between its elements, and part those that overlap. */
static void print_non_leaf(const Input *input) {
    const char *name = input->name;
    bool repeats = false;
    for (int axis = 0; axis < input->tensor.rank; axis++)
        repeats |= input->tensor.stride[axis] == 0 && input->tensor.shape[axis] > 1;
    g_string_append_printf(input->text, "    _%s = %s.requires_grad_()\n    %s = %s", name, name, name, name);
    if (gnaw_value_is_dense(input->value)) {
        g_string_append(input->text, ".clone()\n");
    } else if (repeats) {
        g_string_append_printf(input->text, ".view_as(%s)\n", name);
    } else {
        g_string_append_printf(input->text, ".new_zeros(%jd)",
                               (intmax_t)gnaw_value_bytes(input->value) / input->tensor.dtype->size);
        print_strides(input->text, input);
        g_string_append_printf(input->text, ".detach().copy_(%s)\n", name);
    }
}

static void print_flags(const Input *input) {
    const GnawValue *value = input->value;
    const char *name = input->name;
    if (value->conj)
        g_string_append(go_on(input, name), ".conj().detach()\n");
    if (value->neg)
        g_string_append(go_on(input, name), "._neg_view().detach()\n");
    if (value->non_leaf && !value->has_storage)
        print_non_leaf(input);
    else if (value->parameter && !value->non_leaf)
        g_string_append_printf(input->text, "    %s = torch.nn.Parameter(%s%s)\n", name, name,
                               value->requires_grad ? "" : ", requires_grad=False");
    else if (value->requires_grad && !value->non_leaf)
        g_string_append(go_on(input, name), ".requires_grad_()\n");
}

bool gnaw_harness_print_inputs(GnawHarness *harness, GError **error) {
    g_autoptr(GHashTable) made = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) storage_dtypes = find_storage_dtypes(harness->kase->graph);
    bool seeded = false, resizes = may_resize(harness->kase->graph);
    gnaw_foreach_parameter (index, harness) {
        const GnawNode *node = &harness->kase->graph->nodes[index];
        Input input = {.harness = harness,
                       .text = harness->run,
                       .value = node->value,
                       .name = harness->printed->variables[index],
                       .resizes = resizes,
                       .storage_dtypes = storage_dtypes};
        if (!node->value->dtype) {
            g_string_append_printf(input.text, "    %s = ", input.name);
            gnaw_print_constant(input.text, node->value->scalar);
            g_string_append_c(input.text, '\n');
            continue;
        }
        if (!seeded && (seeded = g_strcmp0(gnaw_arg_string(node->value->fill), "randn") == 0))
            g_string_append(input.text, "    torch.manual_seed(0)\n");
        input.tensor = gnaw_value_layout(node->value);
        if (node->value->fill)
            print_filled(&input);
        else if (!print_stored(&input, node, made, error))
            return false;
        print_flags(&input);
    }
    return true;
}
