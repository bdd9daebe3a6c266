#include "trace/diff.h"

#include "base/process.h"
#include "tensor/saved.h"
#include "trace/diff_files.h"
#include "trace/difference.h"
#include "trace/measure.h"
#include "trace/pairing.h"
#include "trace/printer.h"

static const char *const side_names[] = {"a", "b"};

typedef struct {
    GnawTrace *traces[2];
    GnawTolerance tolerance;
    const char *const *paths;
    json_int_t compared, by_statistics;
    json_int_t unread; /* pairs of which a trace has no values */
    json_t *left_out;
    GError *error;
} Diff;

static GPtrArray *read_tensor(Diff *diff, int side, const json_t *record) {
    if (diff->error || !json_object_get(record, "file"))
        return NULL;
    g_autofree char *path =
        g_build_filename(diff->traces[side]->folder, gnaw_trace_text(record, "file"), NULL);
    g_autoptr(GPtrArray) saved = gnaw_saved_read(path, NULL, &diff->error);
    if (saved && saved->len != 1)
        (void)gnaw_bad_input(&diff->error, "%s holds %u tensors, not one", path, saved->len);
    return diff->error ? NULL : g_steal_pointer(&saved);
}

static const GnawTensor *tensor_at(const GPtrArray *saved, guint index) {
    return &((const GnawSavedTensor *)saved->pdata[index])->tensor;
}

static bool is_known(const json_t *record) {
    return json_object_get(record, "file") || json_object_get(record, "dtype");
}

static json_t *compare_records(Diff *diff, json_t *a, json_t *b) {
    if (!is_known(a) || !is_known(b)) {
        diff->unread++;
        return NULL;
    }
    diff->compared++;
    if (json_equal(json_object_get(a, "hash"), json_object_get(b, "hash")))
        return NULL;
    g_autoptr(GPtrArray) first = read_tensor(diff, 0, a);
    g_autoptr(GPtrArray) second = read_tensor(diff, 1, b);
    if (first && second)
        return gnaw_difference_find(tensor_at(first, 0), tensor_at(second, 0), diff->tolerance);
    diff->by_statistics++;
    g_autoptr(json_t) first_record = first ? gnaw_trace_measure(tensor_at(first, 0)) : json_incref(a);
    g_autoptr(json_t) second_record = second ? gnaw_trace_measure(tensor_at(second, 0)) : json_incref(b);
    return gnaw_difference_of_records(first_record, second_record, diff->tolerance);
}

static json_t *name_pair(const char *outcome, const json_t *a, const json_t *b) {
    return json_pack("{ss so so}", "outcome", outcome, "a", gnaw_trace_name_launch(a), "b",
                     gnaw_trace_name_launch(b));
}

/* Before a launch, compare only its inputs. After it, compare all tensors: it may have written to any. */
static json_t *compare_phase(Diff *diff, const json_t *a, const json_t *b, bool before) {
    const char *phase = before ? "before" : "after";
    for (size_t i = 0; i < json_array_size(json_object_get(a, phase)); i++) {
        json_t *first = json_array_get(json_object_get(a, phase), i);
        json_t *second = json_array_get(json_object_get(b, phase), i);
        if (before && !(gnaw_trace_is_read(first) && gnaw_trace_is_read(second)))
            continue;
        json_t *difference = compare_records(diff, first, second);
        if (difference) {
            json_t *found = name_pair(before ? "inputs" : "outputs", a, b);
            json_object_set_new(found, "tensor", json_string(gnaw_trace_text(first, "name")));
            json_object_set_new(found, "difference", difference);
            return found;
        }
    }
    return NULL;
}

static json_t *compare_ends(Diff *diff, const json_t *a, const json_t *b) {
    if (!json_object_get(a, "after") == !json_object_get(b, "after"))
        return compare_phase(diff, a, b, false);
    json_t *found = name_pair("unfinished", a, b);
    json_object_set_new(found, "side", json_string(side_names[json_object_get(a, "after") != NULL]));
    return found;
}

/* Finds a launch without a match in the other trace, unless that trace was recorded with filters. */
static json_t *find_unpaired(Diff *diff, const GArray *partners) {
    g_autofree bool *taken = g_new0(bool, json_array_size(diff->traces[1]->launches) + 1);
    for (guint i = 0; i < partners->len; i++)
        taken[g_array_index(partners, int64_t, i) + 1] = true;
    json_t *found = NULL;
    for (int side = 0; side < 2; side++) {
        const json_t *launches = diff->traces[side]->launches, *first = NULL;
        size_t count = 0;
        for (size_t i = json_array_size(launches); i-- > 0;)
            if (side ? !taken[i + 1] : g_array_index(partners, int64_t, i) < 0) {
                first = json_array_get(launches, i);
                count++;
            }
        if (count && gnaw_json_get_bool(diff->traces[!side]->header, "filtered"))
            gnaw_diff_leave_out(diff->left_out, "%zu launch%s that only %s has, from launch %jd, %s on",
                                count, count == 1 ? "" : "es", diff->paths[side],
                                (intmax_t)gnaw_json_get_int(first, "launch"), gnaw_trace_kernel(first));
        else if (count && !found)
            found = json_pack("{ss ss so}", "outcome", "unpaired", "side", side_names[side], side_names[side],
                              gnaw_trace_name_launch(first));
    }
    return found;
}

static void note_gaps(Diff *diff) {
    for (int side = 0; side < 2; side++) {
        const json_t *header = diff->traces[side]->header;
        const char *kernels = gnaw_trace_text(header, "kernels"),
                   *launches = gnaw_trace_text(header, "launches");
        g_autofree char *second = gnaw_trace_process_folder(diff->paths[side], 2);
        if (gnaw_json_get_bool(header, "filtered"))
            gnaw_diff_leave_out(diff->left_out, "the launches that were filtered out of %s%s%s%s%s",
                                diff->paths[side], *kernels ? " by --kernels " : "", kernels,
                                *launches ? " by --launches " : "", launches);
        if (gnaw_trace_recognises(second))
            gnaw_diff_leave_out(diff->left_out, "the traces of other processes, such as %s", second);
    }
    if (diff->unread)
        gnaw_diff_leave_out(diff->left_out,
                            "%jd tensor%s of which one trace has neither values nor statistics",
                            (intmax_t)diff->unread, diff->unread == 1 ? "" : "s");
}

static json_t *compare_traces(Diff *diff) {
    g_autoptr(GArray) partners = gnaw_trace_pair(diff->traces[0], diff->traces[1]);
    g_autoptr(json_t) unpaired = find_unpaired(diff, partners);
    g_autoptr(json_t) first_input = NULL;
    for (guint i = 0; i < partners->len && !diff->error && gnaw_process_go_on(&diff->error); i++) {
        int64_t partner = g_array_index(partners, int64_t, i);
        if (partner < 0)
            continue;
        const json_t *a = json_array_get(diff->traces[0]->launches, i);
        const json_t *b = json_array_get(diff->traces[1]->launches, partner);
        g_autoptr(json_t) input = compare_phase(diff, a, b, true);
        json_t *at_fault = input ? NULL : compare_ends(diff, a, b);
        if (at_fault)
            return at_fault;
        if (!first_input)
            first_input = g_steal_pointer(&input);
    }
    return first_input ? g_steal_pointer(&first_input) : g_steal_pointer(&unpaired);
}

static json_t *diff_folders(Diff *diff, const char *const paths[2]) {
    /* A folder from PyTorch's debug printer takes its launches from the other trace, so read that first. */
    int leader = !gnaw_trace_recognises(paths[0]) && gnaw_trace_recognises(paths[1]);
    for (int turn = 0; turn < 2 && !diff->error; turn++) {
        int side = turn ^ leader;
        diff->traces[side] = gnaw_trace_recognises(paths[side])
                                 ? gnaw_trace_read(paths[side], true, &diff->error)
                                 : gnaw_printer_read(paths[side], diff->traces[!side], &diff->error);
    }
    json_t *found = diff->error ? NULL : compare_traces(diff);
    if (!diff->error && !found && !diff->compared)
        (void)gnaw_bad_input(&diff->error, "%s and %s have no tensor of the same launch to compare", paths[0],
                             paths[1]);
    if (!diff->error)
        note_gaps(diff);
    g_clear_pointer(&diff->traces[0], gnaw_trace_free);
    g_clear_pointer(&diff->traces[1], gnaw_trace_free);
    return found;
}

json_t *gnaw_diff(const char *a, const char *b, GnawTolerance tolerance, GError **error) {
    const char *const paths[] = {a, b};
    g_autoptr(json_t) left_out = json_array();
    Diff diff = {.tolerance = tolerance, .paths = paths, .left_out = left_out};
    g_autoptr(json_t) found = NULL;
    for (int side = 0; side < 2 && !diff.error; side++)
        if (!g_file_test(paths[side], G_FILE_TEST_EXISTS))
            (void)gnaw_bad_input(&diff.error, "cannot read %s: No such file or directory", paths[side]);
    bool folders = g_file_test(a, G_FILE_TEST_IS_DIR);
    if (!diff.error && folders != g_file_test(b, G_FILE_TEST_IS_DIR))
        (void)gnaw_bad_input(&diff.error, "%s is a folder and %s is not: name two traces or two tensor files",
                             paths[!folders], paths[folders]);
    if (!diff.error)
        found =
            folders ? diff_folders(&diff, paths) : gnaw_diff_files(paths, tolerance, left_out, &diff.error);
    if (diff.error) {
        g_propagate_error(error, diff.error);
        return NULL;
    }
    json_t *result = json_pack("{ss sI sI sO}", "outcome", "same", "compared", diff.compared, "by_statistics",
                               diff.by_statistics, "not_compared", left_out);
    json_object_update(result, found);
    return result;
}
