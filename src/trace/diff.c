#include "trace/diff.h"

#include "base/process.h"
#include "tensor/saved.h"
#include "trace/difference.h"
#include "trace/measure.h"
#include "trace/pairing.h"
#include "trace/printer.h"

static const char *const side_names[] = {"a", "b"};

typedef struct {
    GnawTrace *traces[2];
    GnawTolerance tolerance;
    json_int_t compared, by_statistics;
    GError *error;
} Diff;

static GPtrArray *read_tensor(Diff *diff, int side, const json_t *record) {
    if (diff->error || !json_object_get(record, "file"))
        return NULL;
    g_autofree char *path =
        g_build_filename(diff->traces[side]->folder, gnaw_trace_text(record, "file"), NULL);
    g_autoptr(GPtrArray) saved = gnaw_saved_read(path, &diff->error);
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
    if (!is_known(a) || !is_known(b))
        return NULL;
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
static json_t *find_unpaired(const Diff *diff, const GArray *partners) {
    g_autofree bool *taken = g_new0(bool, json_array_size(diff->traces[1]->launches) + 1);
    for (guint i = 0; i < partners->len; i++)
        taken[g_array_index(partners, int64_t, i) + 1] = true;
    for (int side = 0; side < 2; side++) {
        const json_t *launches = diff->traces[side]->launches;
        if (gnaw_json_get_bool(diff->traces[!side]->header, "filtered"))
            continue;
        for (size_t i = 0; i < json_array_size(launches); i++)
            if (side ? !taken[i + 1] : g_array_index(partners, int64_t, i) < 0)
                return json_pack("{ss ss so}", "outcome", "unpaired", "side", side_names[side],
                                 side_names[side], gnaw_trace_name_launch(json_array_get(launches, i)));
    }
    return NULL;
}

static json_t *compare_traces(Diff *diff) {
    g_autoptr(GArray) partners = gnaw_trace_pair(diff->traces[0], diff->traces[1]);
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
    return first_input ? g_steal_pointer(&first_input) : find_unpaired(diff, partners);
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
    g_clear_pointer(&diff->traces[0], gnaw_trace_free);
    g_clear_pointer(&diff->traces[1], gnaw_trace_free);
    return found;
}

static const char *name_at(const GPtrArray *saved, guint index) {
    return ((const GnawSavedTensor *)saved->pdata[index])->name;
}

static json_t *name_tensor(const char *outcome, const char *name, const char *key, json_t *value) {
    return json_pack("{ss so so}", "outcome", outcome, "tensor", gnaw_json_string(name), key, value);
}

/* Tensors are paired by name, but two files of one tensor each always make a pair. */
static json_t *compare_saved(Diff *diff, const GPtrArray *a, const GPtrArray *b) {
    g_autoptr(GHashTable) waiting = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = b->len; i-- > 0;)
        g_hash_table_insert(waiting, (char *)name_at(a->len == 1 && b->len == 1 ? a : b, i), b->pdata[i]);
    g_autoptr(GHashTable) paired = g_hash_table_new(NULL, NULL);
    g_autoptr(json_t) unpaired = NULL;
    for (guint i = 0; i < a->len; i++) {
        GnawSavedTensor *partner = i < b->len && g_str_equal(name_at(a, i), name_at(b, i))
                                       ? b->pdata[i]
                                       : g_hash_table_lookup(waiting, name_at(a, i));
        if (!partner) {
            unpaired = unpaired ? unpaired : name_tensor("unpaired", name_at(a, i), "side", json_string("a"));
            continue;
        }
        diff->compared++;
        g_hash_table_add(paired, partner);
        json_t *difference = gnaw_difference_find(tensor_at(a, i), &partner->tensor, diff->tolerance);
        if (difference)
            return name_tensor("tensors", name_at(a, i), "difference", difference);
    }
    for (guint i = 0; !unpaired && i < b->len; i++)
        if (!g_hash_table_contains(paired, b->pdata[i]))
            return name_tensor("unpaired", name_at(b, i), "side", json_string("b"));
    return g_steal_pointer(&unpaired);
}

static json_t *diff_files(Diff *diff, const char *const paths[2]) {
    g_autoptr(GPtrArray) a = gnaw_saved_read(paths[0], &diff->error);
    g_autoptr(GPtrArray) b = a ? gnaw_saved_read(paths[1], &diff->error) : NULL;
    if (b && a->len + b->len == 0)
        (void)gnaw_bad_input(&diff->error, "neither %s nor %s holds a tensor", paths[0], paths[1]);
    return !b || diff->error ? NULL : compare_saved(diff, a, b);
}

json_t *gnaw_diff(const char *a, const char *b, GnawTolerance tolerance, GError **error) {
    const char *const paths[] = {a, b};
    Diff diff = {.tolerance = tolerance};
    g_autoptr(json_t) found = NULL;
    for (int side = 0; side < 2 && !diff.error; side++)
        if (!g_file_test(paths[side], G_FILE_TEST_EXISTS))
            (void)gnaw_bad_input(&diff.error, "cannot read %s: No such file or directory", paths[side]);
    bool folders = g_file_test(a, G_FILE_TEST_IS_DIR);
    if (!diff.error && folders != g_file_test(b, G_FILE_TEST_IS_DIR))
        (void)gnaw_bad_input(&diff.error, "%s is a folder and %s is not: name two traces or two tensor files",
                             paths[!folders], paths[folders]);
    if (!diff.error)
        found = folders ? diff_folders(&diff, paths) : diff_files(&diff, paths);
    if (diff.error) {
        g_propagate_error(error, diff.error);
        return NULL;
    }
    json_t *result = json_pack("{ss sI sI}", "outcome", "same", "compared", diff.compared, "by_statistics",
                               diff.by_statistics);
    json_object_update(result, found);
    return result;
}
