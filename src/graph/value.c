#include "graph/value.h"

#include "tensor/store.h"

GnawTensor gnaw_value_layout(const GnawValue *value) {
    GnawTensor layout;
    layout.data = NULL;
    layout.dtype = value->dtype;
    layout.rank = value->rank;
    for (int axis = 0; axis < layout.rank; axis++) {
        layout.shape[axis] = value->shape[axis];
        layout.stride[axis] = value->stride ? value->stride[axis] : 0;
    }
    if (!value->stride)
        gnaw_tensor_pack(&layout);
    return layout;
}

void gnaw_value_set_layout(GnawArena *arena, GnawValue *value, const GnawTensor *layout) {
    size_t size = layout->rank * sizeof *layout->shape;
    value->rank = layout->rank;
    value->shape = gnaw_arena_copy(arena, layout->shape, size);
    value->stride = gnaw_tensor_is_packed(layout) ? NULL : gnaw_arena_copy(arena, layout->stride, size);
}

/* The bytes that a storage needs for this view, or -1. */
static int64_t bytes_needed(const GnawValue *value) {
    GnawTensor layout = gnaw_value_layout(value);
    int64_t span = gnaw_tensor_span(&layout), end = value->offset;
    if (span < 0 || end < 0 || __builtin_mul_overflow(end, layout.dtype->size, &end) ||
        __builtin_add_overflow(end, span, &end))
        return -1;
    return span ? end : 0;
}

bool gnaw_value_same_type(const GnawValue *a, const GnawValue *b) {
    bool same = a->dtype == b->dtype && a->rank == b->rank && a->n_items == b->n_items &&
                g_strcmp0(a->type, b->type) == 0;
    for (int axis = 0; same && axis < a->rank; axis++)
        same = gnaw_value_symbol(a, axis) ? gnaw_value_symbol(b, axis) != NULL
                                          : !gnaw_value_symbol(b, axis) && a->shape[axis] == b->shape[axis];
    for (guint i = 0; same && i < a->n_items; i++)
        same = gnaw_value_same_type(&a->items[i], &b->items[i]);
    return same;
}

bool gnaw_value_fits(const GnawValue *value) {
    int64_t needed = bytes_needed(value);
    return needed >= 0 && (!value->has_bytes || needed <= value->bytes);
}

int64_t gnaw_value_bytes(const GnawValue *value) {
    return value->has_bytes ? value->bytes : bytes_needed(value);
}

GBytes *gnaw_pack_in_order(GnawTensor *tensor) {
    int order[GNAW_MAX_RANK];
    for (int axis = 0; axis < tensor->rank; axis++) {
        int place = axis;
        for (; place > 0 && tensor->stride[order[place - 1]] < tensor->stride[axis]; place--)
            order[place] = order[place - 1];
        order[place] = axis;
    }
    GnawTensor sorted = *tensor;
    for (int place = 0; place < tensor->rank; place++) {
        sorted.shape[place] = tensor->shape[order[place]];
        sorted.stride[place] = tensor->stride[order[place]];
    }
    GBytes *bytes = tensor->data ? gnaw_tensor_gather(&sorted) : NULL;
    gnaw_tensor_pack(&sorted);
    for (int place = 0; place < tensor->rank; place++)
        tensor->stride[order[place]] = sorted.stride[place];
    return bytes;
}

bool gnaw_value_is_dense(const GnawValue *value) {
    if (!value->dtype || value->has_storage || value->offset)
        return false;
    GnawTensor layout = gnaw_value_layout(value), packed = layout;
    gnaw_pack_in_order(&packed);
    for (int axis = 0; axis < layout.rank; axis++)
        if (layout.shape[axis] > 1 && layout.stride[axis] != packed.stride[axis])
            return false;
    return gnaw_value_bytes(value) == gnaw_tensor_count(&layout) * layout.dtype->size;
}

static bool is_axes(const GnawArg *list, guint rank, GnawArgKind kind, GnawArgKind other_kind) {
    gnaw_arg_foreach (item, list)
        if (item->kind != kind && item->kind != other_kind)
            return false;
    return gnaw_arg_is(list, GNAW_ARG_LIST) && list->count == rank;
}

static const int64_t *read_numbers(GnawArena *arena, const GnawArg *list) {
    int64_t *numbers = list ? gnaw_arena_array(arena, int64_t, list->count) : NULL;
    gnaw_arg_foreach (item, list)
        numbers[item - list->items] = item->integer;
    return numbers;
}

static bool read_axes(GnawArena *arena, const GnawArg *plain, GnawValue *value, GError **error) {
    const GnawArg *shape = gnaw_arg_get(plain, "shape"), *stride = gnaw_arg_get(plain, "stride");
    const GnawArg *symbols = gnaw_arg_get(plain, "sym");
    guint rank = gnaw_arg_count(shape);
    if (rank > GNAW_MAX_RANK)
        return gnaw_bad_input(error, "%u axes are over the limit of %d", rank, GNAW_MAX_RANK);
    if (!is_axes(shape, rank, GNAW_ARG_INT, GNAW_ARG_INT) ||
        (stride && !is_axes(stride, rank, GNAW_ARG_INT, GNAW_ARG_INT)) ||
        (symbols && !is_axes(symbols, rank, GNAW_ARG_STRING, GNAW_ARG_NONE)))
        return gnaw_bad_input(error, "\"shape\", \"stride\" and \"sym\" need one entry for each axis");
    const char **expressions = symbols ? gnaw_arena_array(arena, const char *, rank) : NULL;
    gnaw_arg_foreach (symbol, symbols)
        expressions[symbol - symbols->items] = gnaw_arg_string(symbol);
    value->rank = (int)rank;
    value->shape = read_numbers(arena, shape);
    value->stride = read_numbers(arena, stride);
    value->symbols = expressions;
    return true;
}

static bool read_tensor(GnawArena *arena, const GnawArg *plain, GnawValue *value, GError **error) {
    const GnawArg *data = gnaw_arg_get(plain, "data"), *device = gnaw_arg_get(plain, "device");
    const GnawArg *bytes = gnaw_arg_get(plain, "bytes"), *storage = gnaw_arg_get(plain, "storage");
    const char *dtype = gnaw_arg_string(gnaw_arg_get(plain, "dtype"));
    *value = (GnawValue){.kind = GNAW_VALUE_TENSOR,
                         .dtype = gnaw_dtype_find(dtype),
                         .offset = gnaw_arg_int(gnaw_arg_get(plain, "offset")),
                         .device = gnaw_arg_string(device),
                         .requires_grad = gnaw_arg_is_true(gnaw_arg_get(plain, "requires_grad")),
                         .non_leaf = gnaw_arg_is_true(gnaw_arg_get(plain, "non_leaf")),
                         .parameter = gnaw_arg_is_true(gnaw_arg_get(plain, "parameter")),
                         .conj = gnaw_arg_is_true(gnaw_arg_get(plain, "conj")),
                         .neg = gnaw_arg_is_true(gnaw_arg_get(plain, "neg")),
                         .weight = gnaw_arg_string(gnaw_arg_get(plain, "weight")),
                         .data = gnaw_arg_string(data),
                         .fill = gnaw_arg_get(plain, "fill"),
                         .has_bytes = bytes,
                         .bytes = gnaw_arg_int(bytes),
                         .has_storage = storage,
                         .storage = gnaw_arg_int(storage)};
    const char *fill = gnaw_arg_string(value->fill);
    if (!value->dtype)
        return gnaw_bad_input(error, "unknown dtype \"%.40s\"", dtype ? dtype : "");
    if (!read_axes(arena, plain, value, error))
        return false;
    if (!gnaw_value_fits(value))
        return gnaw_bad_input(error, "its shape, strides and offset do not fit its storage");
    if (data && !gnaw_store_is_hash(value->data))
        return gnaw_bad_input(error, "\"data\" is not a hash");
    if (device && !value->device)
        return gnaw_bad_input(error, "\"device\" is not a string");
    if (fill && !g_strv_contains((const char *[]){"randn", "arange", "zerotensor", NULL}, fill))
        return gnaw_bad_input(error, "unknown fill \"%.40s\"", fill);
    return !value->fill || gnaw_arg_decode_constant(value->fill, error);
}

bool gnaw_value_read(GnawArena *arena, const GnawArg *plain, GnawValue *value, GError **error) {
    if (gnaw_arg_get(plain, "dtype"))
        return read_tensor(arena, plain, value, error);
    if (plain && plain->kind != GNAW_ARG_DICT)
        return gnaw_bad_input(error, "its value is not an object");
    const GnawArg *list = gnaw_arg_get(plain, "items"), *scalar = gnaw_arg_get(plain, "scalar");
    GnawValue *items = list ? gnaw_arena_array(arena, GnawValue, list->count) : NULL;
    *value = (GnawValue){.kind = scalar  ? GNAW_VALUE_SCALAR
                                 : list  ? GNAW_VALUE_ITEMS
                                 : plain ? GNAW_VALUE_OTHER
                                         : GNAW_VALUE_UNKNOWN,
                         .scalar = scalar,
                         .symbol = gnaw_arg_string(gnaw_arg_get(plain, "sym")),
                         .type = gnaw_arg_string(gnaw_arg_get(plain, "type")),
                         .items = items,
                         .n_items = gnaw_arg_count(list)};
    gnaw_arg_foreach (item, list)
        if (!gnaw_value_read(arena, item, &items[item - list->items], error))
            return false;
    return !scalar || gnaw_arg_decode_constant(scalar, error);
}

static json_t *numbers_json(const int64_t *numbers, int count) {
    json_t *list = numbers ? json_array() : NULL;
    for (int i = 0; numbers && i < count; i++)
        json_array_append_new(list, json_integer(numbers[i]));
    return list;
}

static json_t *true_or_absent(bool flag) {
    return flag ? json_true() : NULL;
}

json_t *gnaw_value_json(const GnawValue *value) {
    json_t *list = value->kind == GNAW_VALUE_ITEMS || value->symbols ? json_array() : NULL;
    for (guint i = 0; i < value->n_items; i++)
        json_array_append_new(list, gnaw_value_json(&value->items[i]));
    if (!value->dtype)
        return value->kind == GNAW_VALUE_UNKNOWN
                   ? NULL
                   : json_pack("{so*ss*ss*so*}", "scalar",
                               value->scalar ? gnaw_arg_json(value->scalar) : NULL, "sym", value->symbol,
                               "type", value->type, "items", list);
    for (int axis = 0; value->symbols && axis < value->rank; axis++)
        json_array_append_new(list, json_pack("s?", value->symbols[axis]));
    return json_pack("{sssoso*so*so*ss*so*so*so*so*so*ss*ss*so*so*so*}", "dtype", value->dtype->name, "shape",
                     numbers_json(value->shape, value->rank), "sym", list, "stride",
                     numbers_json(value->stride, value->rank), "offset",
                     value->offset ? json_integer(value->offset) : NULL, "device", value->device,
                     "requires_grad", true_or_absent(value->requires_grad), "non_leaf",
                     true_or_absent(value->non_leaf), "parameter", true_or_absent(value->parameter), "conj",
                     true_or_absent(value->conj), "neg", true_or_absent(value->neg), "weight", value->weight,
                     "data", value->data, "bytes", value->has_bytes ? json_integer(value->bytes) : NULL,
                     "storage", value->has_storage ? json_integer(value->storage) : NULL, "fill",
                     value->fill ? gnaw_arg_json(value->fill) : NULL);
}
