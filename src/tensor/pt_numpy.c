/* The calls by which NumPy rebuilds its arrays and scalars of numbers. */
#include "tensor/npy.h"
#include "tensor/pt_walk.h"

typedef GnawPickleValue Value;

typedef struct {
    const Value *shape, *dtype, *data;
    bool fortran_order;
    const Value *axes; /* the transposition of `shape` that gives the array, or NULL */
} Array;

static Array find_parts(const Value *call) {
    const Value *none = gnaw_pickle_item(NULL, 0);
    const char *function = gnaw_pickle_text(call->of);
    const Value *args = call->args, *state = call->state;
    if (!call->of || !g_str_has_prefix(gnaw_pickle_text(call->of->of), "numpy"))
        return (Array){.dtype = none, .data = none};
    if (g_str_equal(function, "_reconstruct")) /* its state is (version, shape, dtype, fortran_order, data) */
        return (Array){gnaw_pickle_item(state, 1), gnaw_pickle_item(state, 2), gnaw_pickle_item(state, 4),
                       gnaw_pickle_item(state, 3)->number, NULL};
    if (g_str_equal(function, "_frombuffer")) /* (data, dtype, shape, order, [axes]) */
        return (Array){gnaw_pickle_item(args, 2), gnaw_pickle_item(args, 1), gnaw_pickle_item(args, 0),
                       *gnaw_pickle_text(gnaw_pickle_item(args, 3)) == 'F', gnaw_pickle_item(args, 4)};
    if (g_str_equal(function, "scalar"))
        return (Array){.dtype = gnaw_pickle_item(args, 0), .data = gnaw_pickle_item(args, 1)};
    return (Array){.dtype = none, .data = none};
}

/* A dtype is a call with its code, and has its byte order in its state. Raw items may be records. */
static const GnawDtype *dtype_of(const Array *array) {
    const char *code = gnaw_pickle_text(gnaw_pickle_item(array->dtype->args, 0));
    return *code == 'V' ? NULL : gnaw_npy_dtype(code);
}

/* Protocol 2 has no bytes. It calls encode(text, "latin1"), or bytes() for none. */
static GBytes *decode(const Value *data) {
    char *bytes = g_malloc(data->size);
    size_t size = 0;
    for (size_t i = 0; i < data->size; i++) {
        uint8_t byte = data->bytes[i];
        bool is_pair = data->kind == GNAW_PICKLE_TEXT && byte >= 0xc0 && i + 1 < data->size;
        bytes[size++] = (char)(is_pair ? byte << 6 | (data->bytes[++i] & 0x3f) : byte);
    }
    return g_bytes_new_take(bytes, size);
}

static bool transpose(GnawTensor *tensor, const Value *axes) {
    GnawTensor old = *tensor;
    uint64_t seen = 0;
    for (int axis = 0; gnaw_pickle_length(axes) && axis < old.rank; axis++) {
        int64_t from = gnaw_pickle_item(axes, axis)->number;
        if (from < 0 || from >= old.rank || seen >> from & 1)
            return false;
        seen |= UINT64_C(1) << from;
        tensor->shape[axis] = old.shape[from];
        tensor->stride[axis] = old.stride[from];
    }
    return true;
}

static bool build(GnawPtWalk *walk, const Value *call, GError **error) {
    Array array = find_parts(call);
    const Value *data =
        array.data->kind == GNAW_PICKLE_CALL ? gnaw_pickle_item(array.data->args, 0) : array.data;
    if (!g_hash_table_contains(walk->copies, data))
        g_hash_table_insert(walk->copies, (gpointer)data, decode(data));
    bool big_endian = *gnaw_pickle_text(gnaw_pickle_item(array.dtype->state, 1)) == '>';
    GnawSavedTensor *saved = gnaw_pt_add_tensor(walk, error);
    if (!saved)
        return false;
    saved->tensor.dtype = dtype_of(&array);
    if (gnaw_pt_read_shape(array.shape, &saved->tensor, error) &&
        gnaw_npy_take_data(saved, g_hash_table_lookup(walk->copies, data), big_endian, array.fortran_order,
                           error) &&
        (transpose(&saved->tensor, array.axes) ||
         gnaw_bad_input(error, "the order of its axes is not valid")))
        return true;
    g_prefix_error(error, "array %s: ", walk->name->str);
    return false;
}

GnawPtBuilder gnaw_pt_numpy_builder(const Value *call) {
    Array array = find_parts(call);
    return dtype_of(&array) ? build : NULL;
}
