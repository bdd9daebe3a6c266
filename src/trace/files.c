#include "trace/files.h"

#include "base/file.h"
#include "tensor/pt.h"
#include "trace/measure.h"

#include <unistd.h>

struct GnawTraceFiles {
    char *folder;
    uint64_t room;
    json_t *saved; /* by hash: the record of the latest file that was written out */
};

GnawTraceFiles *gnaw_trace_files_new(const char *folder, uint64_t byte_limit) {
    return g_memdup2(&(GnawTraceFiles){g_strdup(folder), byte_limit, json_object()}, sizeof(GnawTraceFiles));
}

void gnaw_trace_files_free(GnawTraceFiles *files) {
    g_free(files->folder);
    json_decref(files->saved);
    g_free(files);
}

char *gnaw_trace_file_name(const char *phase, const char *kernel, const char *tensor, const char *device) {
    enum { LONGEST = 240, LONGEST_TENSOR = 160 }; /* a name, with its temporary suffix, must fit 255 bytes */
    g_autofree char *end = g_strdup_printf("_%.*s_%s.pt", LONGEST_TENSOR, tensor, device);
    int room = LONGEST - (int)(strlen(phase) + strlen("_launch_") + strlen(end));
    char *name = g_strdup_printf("%s_launch_%.*s%s", phase, room, kernel, end);
    return g_strcanon(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_.:", '_');
}

static bool link_to(const GnawTraceFiles *files, const json_t *earlier, const char *to) {
    g_autofree char *from = g_build_filename(files->folder, gnaw_json_get_string(earlier, "file"), NULL);
    return link(from, to) == 0;
}

typedef struct {
    const char *path;
    const GnawTensor *tensor;
    GError **error;
    bool is_done;
} Write;

static void write_file(void *data) {
    Write *write = data;
    write->is_done = gnaw_pt_write(write->path, write->tensor, write->error);
}

static json_t *save_dense(GnawTraceFiles *files, const char *path, const GnawTensor *tensor, GError **error) {
    enum { WRAPPING = 1024 }; /* an upper bound on the overhead of a .pt file */
    char hash[GNAW_HASH_SIZE];
    gnaw_trace_hash(tensor, hash);
    const json_t *earlier = json_object_get(files->saved, hash);
    uint64_t size = gnaw_tensor_span(tensor) + WRAPPING + 20 * tensor->rank;
    g_autofree char *to = g_build_filename(files->folder, path, NULL);
    g_autofree char *parent = g_path_get_dirname(to);
    /* Once a tensor exceeds the limit, save no more, so that the files cover the start of the run. */
    if (!earlier && size > files->room)
        files->room = 0;
    if (files->room && !gnaw_file_make_folder(parent, error))
        return NULL;
    if (files->room && earlier && link_to(files, earlier, to))
        return gnaw_json_with(earlier, "file", json_string(path));

    Write write = {to, tensor, error, false};
    GnawTraceTask task = {write_file, &write};
    g_autoptr(json_t) record = gnaw_trace_measure_beside(tensor, size <= files->room ? &task : NULL);
    json_object_set_new(record, "hash", json_string(hash));
    if (size <= files->room) {
        if (!write.is_done)
            return NULL;
        files->room -= size;
        json_object_set_new(record, "file", json_string(path));
        json_object_set(files->saved, hash, record);
    }
    return json_copy(record);
}

json_t *gnaw_trace_files_save(GnawTraceFiles *files, const char *path, const GnawTensor *tensor,
                              GError **error) {
    if (gnaw_tensor_span(tensor) <= gnaw_tensor_count(tensor) * tensor->dtype->size)
        return save_dense(files, path, tensor, error);
    /* Copy a tensor that is not dense, so that the bytes between its elements do not affect the hash. */
    g_autoptr(GBytes) bytes = gnaw_tensor_gather(tensor);
    GnawTensor packed = *tensor;
    packed.data = g_bytes_get_data(bytes, NULL);
    gnaw_tensor_pack(&packed);
    return save_dense(files, path, &packed, error);
}
