#include "tensor/pt.h"

#include <zip.h>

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

/* A name of this length puts the first entry's bytes at offset 64, aligned for torch.load(mmap=True). */
#define FOLDER "one-tensor-written-by-gnaw_/"
G_STATIC_ASSERT(30 + sizeof FOLDER "data/0" - 1 == 64);

static bool add_entry(zip_t *zip, const char *name, const void *data, size_t size) {
    enum { NEW_YEAR_1980 = 1 << 5 | 1 };
    zip_source_t *source = zip_source_buffer(zip, data, size, 0);
    zip_int64_t index = source ? zip_file_add(zip, name, source, 0) : -1;
    if (index < 0)
        zip_source_free(source);
    return index >= 0 && zip_set_file_compression(zip, index, ZIP_CM_STORE, 0) == 0 &&
           zip_file_set_dostime(zip, index, 0, NEW_YEAR_1980, 0) == 0;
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
    int code;
    zip_t *zip = zip_open(path, ZIP_CREATE | ZIP_TRUNCATE, &code);
    if (!zip)
        return gnaw_cannot(error, "cannot write %s", path);
    if (add_entry(zip, FOLDER "data/0", view.data, gnaw_tensor_span(&view)) &&
        add_entry(zip, FOLDER "data.pkl", pickle->str, pickle->len) &&
        add_entry(zip, FOLDER "byteorder", "little", 6) && add_entry(zip, FOLDER "version", "3\n", 2) &&
        zip_close(zip) == 0)
        return true;
    (void)gnaw_cannot(error, "cannot write %s: %s", path, zip_strerror(zip));
    zip_discard(zip);
    return false;
}
