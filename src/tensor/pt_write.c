#include "tensor/pt.h"

#include "tensor/archive.h"

static void append_int(GString *pickle, int64_t number) {
    g_string_append(pickle, "\x8a\x08"); /* LONG1 of eight bytes */
    g_string_append_len(pickle, (const char *)&number, sizeof number);
}

static void append_text(GString *pickle, const char *text) {
    uint32_t length = strlen(text);
    g_string_append_c(pickle, 'X'); /* BINUNICODE */
    g_string_append_len(pickle, (const char *)&length, sizeof length);
    g_string_append(pickle, text);
}

static void append_axes(GString *pickle, const int64_t *axes, int rank) {
    g_string_append_c(pickle, '(');
    for (int axis = 0; axis < rank; axis++)
        append_int(pickle, MAX(axes[axis], 0));
    g_string_append_c(pickle, 't');
}

/* _rebuild_tensor_v2(storage, 0, shape, stride, False, OrderedDict()); v3 takes the dtype as well. */
static GString *pickle_tensor(const GnawTensor *tensor) {
    const char *class_name = gnaw_pt_storage_class(tensor->dtype);
    GString *pickle = g_string_new("\x80\x02");
    g_string_append_printf(pickle, "ctorch._utils\n_rebuild_tensor_v%d\n((", class_name ? 2 : 3);
    append_text(pickle, "storage");
    if (class_name)
        g_string_append_printf(pickle, "ctorch\n%s\n", class_name);
    else
        g_string_append(pickle, "ctorch.storage\nUntypedStorage\n");
    append_text(pickle, "0");
    append_text(pickle, "cpu");
    append_int(pickle, gnaw_tensor_span(tensor) / (class_name ? tensor->dtype->size : 1));
    g_string_append(pickle, "tQ");
    append_int(pickle, 0);
    append_axes(pickle, tensor->shape, tensor->rank);
    append_axes(pickle, tensor->stride, tensor->rank);
    g_string_append(pickle, "\x89"
                            "ccollections\nOrderedDict\n)R");
    if (!class_name)
        g_string_append_printf(pickle, "ctorch\n%s\n", tensor->dtype->name);
    return g_string_append(pickle, "tR.");
}

bool gnaw_pt_write(const char *path, const GnawTensor *tensor, GError **error) {
    GnawTensor view = *tensor;
    g_autoptr(GBytes) packed = NULL;
    if (gnaw_tensor_span(tensor) > gnaw_tensor_count(tensor) * tensor->dtype->size) {
        packed = gnaw_tensor_gather(tensor);
        view.data = g_bytes_get_data(packed, NULL);
        gnaw_tensor_pack(&view);
    }
    g_autoptr(GString) pickle = pickle_tensor(&view);
    const GnawArchiveEntry entries[] = {
        {"data/0", view.data, gnaw_tensor_span(&view)},
        {"data.pkl", pickle->str, pickle->len},
        {"byteorder", "little", 6},
        {"version", "3\n", 2},
    };
    return gnaw_archive_write(path, entries, G_N_ELEMENTS(entries), error);
}
