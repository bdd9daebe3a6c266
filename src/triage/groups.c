#include "triage/groups.h"

#include "reduce/cause.h"

/* One bug may reduce to several cases, and each explains other inputs. */
enum { KNOWN_OF_A_GROUP = 4 };

typedef struct {
    char *name; /* of its folder */
    GnawCause *cause;
} Reduction;

typedef struct {
    GPtrArray *reductions;
    guint n_inputs;
    json_t *json; /* its entry, while triage.json is being made */
} Group;

struct GnawGroups {
    char *folder;
    GPtrArray *groups;
    GHashTable *by_reduction; /* name -> Group */
    json_t *outcomes;         /* path -> outcome */
};

static void free_reduction(gpointer data) {
    Reduction *reduction = data;
    gnaw_cause_free(reduction->cause);
    g_free(reduction->name);
    g_free(reduction);
}

static void free_group(gpointer group) {
    g_ptr_array_unref(((Group *)group)->reductions);
    g_free(group);
}

GnawGroups *gnaw_groups_new(const char *folder) {
    GnawGroups groups = {g_strdup(folder), g_ptr_array_new_with_free_func(free_group),
                         g_hash_table_new(g_str_hash, g_str_equal), json_object()};
    return g_memdup2(&groups, sizeof groups);
}

void gnaw_groups_free(GnawGroups *groups) {
    g_hash_table_unref(groups->by_reduction);
    g_ptr_array_unref(groups->groups);
    json_decref(groups->outcomes);
    g_free(groups->folder);
    g_free(groups);
}

static const Reduction *reduction_at(const Group *group, guint index) {
    return group->reductions->pdata[index];
}

/* It has to be like all of a group, or else a chain of likenesses could join two bugs. */
static bool fits(const Group *group, const GnawCause *cause) {
    for (guint i = 0; i < group->reductions->len; i++)
        if (!gnaw_cause_is_same(reduction_at(group, i)->cause, cause))
            return false;
    return true;
}

static bool add_reduction(GnawGroups *groups, const char *name, GError **error) {
    g_autofree char *folder = g_build_filename(groups->folder, GNAW_TRIAGE_REDUCTIONS, name, NULL);
    GnawCause *cause = gnaw_cause_load(folder, error);
    if (!cause)
        return false;
    Group *group = NULL;
    for (guint i = 0; !group && i < groups->groups->len; i++)
        group = fits(groups->groups->pdata[i], cause) ? groups->groups->pdata[i] : NULL;
    if (!group) {
        g_ptr_array_add(groups->groups, group = g_new0(Group, 1));
        group->reductions = g_ptr_array_new_with_free_func(free_reduction);
    }
    Reduction reduction = {g_strdup(name), cause};
    g_ptr_array_add(group->reductions, g_memdup2(&reduction, sizeof reduction));
    g_hash_table_insert(groups->by_reduction, reduction.name, group);
    return true;
}

static Group *group_of(const GnawGroups *groups, const json_t *outcome) {
    const char *name = gnaw_json_get_string(outcome, "reduction");
    return name ? g_hash_table_lookup(groups->by_reduction, name) : NULL;
}

static bool has_status(const json_t *outcome, const char *status) {
    return g_strcmp0(gnaw_json_get_string(outcome, "status"), status) == 0;
}

bool gnaw_groups_add(GnawGroups *groups, json_t *outcome, GError **error) {
    const char *name = gnaw_json_get_string(outcome, "reduction"),
               *path = gnaw_json_get_string(outcome, "path");
    if (name && has_status(outcome, "reduced") && !add_reduction(groups, name, error))
        return false;
    Group *group = group_of(groups, outcome), *former = group_of(groups, gnaw_groups_outcome(groups, path));
    if (name && !group)
        return gnaw_bad_input(error, GNAW_TRIAGE_REDUCTIONS "/%s is gone", name);
    if (former)
        former->n_inputs--;
    if (group)
        group->n_inputs++;
    return json_object_set(groups->outcomes, path, outcome) == 0;
}

const json_t *gnaw_groups_outcome(const GnawGroups *groups, const char *path) {
    return json_object_get(groups->outcomes, path);
}

static int compare_sizes(gconstpointer a, gconstpointer b) {
    guint x = (*(Group *const *)a)->n_inputs, y = (*(Group *const *)b)->n_inputs;
    return (x < y) - (x > y);
}

static GPtrArray *sort_by_size(const GnawGroups *groups) {
    GPtrArray *sorted = g_ptr_array_new();
    g_ptr_array_extend(sorted, groups->groups, NULL, NULL);
    g_ptr_array_sort(sorted, compare_sizes);
    return sorted;
}

GStrv gnaw_groups_list_known(const GnawGroups *groups) {
    g_autoptr(GPtrArray) sorted = sort_by_size(groups);
    g_autoptr(GStrvBuilder) known = g_strv_builder_new();
    for (guint i = 0; i < sorted->len; i++) {
        const Group *group = sorted->pdata[i];
        for (guint k = 0; k < MIN(group->reductions->len, KNOWN_OF_A_GROUP); k++) {
            g_autofree char *path =
                g_build_filename(groups->folder, GNAW_TRIAGE_REDUCTIONS, reduction_at(group, k)->name, NULL);
            g_strv_builder_add(known, path);
        }
    }
    return g_strv_builder_end(known);
}

static bool is_smaller(const json_t *result, const json_t *other) {
    int64_t ops = gnaw_json_get_int(result, "ops_after"), others = gnaw_json_get_int(other, "ops_after");
    return ops != others ? ops < others
                         : gnaw_json_get_int(result, "input_bytes_after") <
                               gnaw_json_get_int(other, "input_bytes_after");
}

static json_t *describe_group(const Group *group) {
    const Reduction *best = reduction_at(group, 0);
    for (guint i = 1; i < group->reductions->len; i++)
        if (is_smaller(reduction_at(group, i)->cause->result, best->cause->result))
            best = reduction_at(group, i);
    const json_t *result = best->cause->result;
    json_t *ops = json_array(), *value;
    const char *name;
    json_object_foreach (best->cause->names, name, value)
        json_array_append_new(ops, json_string(name));
    g_autofree char *folder = g_build_filename(GNAW_TRIAGE_REDUCTIONS, best->name, NULL);
    return json_pack("{sOsO*sosO*sO*ss+ss+ss+s[]}", "failure", json_object_get(result, "failure"), "stage",
                     json_object_get(result, "stage"), "ops", ops, "workarounds", best->cause->cures, "limit",
                     json_object_get(result, "limit"), "repro", folder, "/repro.py", "issue", folder,
                     "/issue.md", "report", folder, "/report.html", "inputs");
}

json_t *gnaw_groups_json(const GnawGroups *groups) {
    g_autoptr(GPtrArray) sorted = sort_by_size(groups);
    json_t *listed = json_array(), *passed = json_array(), *errors = json_array(), *partly = json_array(),
           *outcome;
    for (guint i = 0; i < sorted->len && ((Group *)sorted->pdata[i])->n_inputs; i++)
        json_array_append_new(listed, ((Group *)sorted->pdata[i])->json = describe_group(sorted->pdata[i]));
    json_t *costs = json_object();
    const char *path;
    json_object_foreach (groups->outcomes, path, outcome) {
        json_t *input = json_object_get(outcome, "input"), *skipped = json_object_get(outcome, "skipped");
        const Group *group = group_of(groups, outcome);
        if (has_status(outcome, "error"))
            json_array_append_new(errors, json_pack("{sOsOsOsO*}", "input", input, "message",
                                                    json_object_get(outcome, "message"), "exit",
                                                    json_object_get(outcome, "exit"), "log",
                                                    json_object_get(outcome, "log")));
        else
            json_array_append(group ? json_object_get(group->json, "inputs") : passed, input);
        if (skipped)
            json_array_append_new(partly, json_pack("{sOsO}", "input", input, "skipped", skipped));
        const char *status = gnaw_json_get_string(outcome, "status");
        const json_t *cost = json_object_get(costs, status);
        json_object_set_new(
            costs, status,
            json_pack("{sIsf}", "inputs", (json_int_t)gnaw_json_get_int(cost, "inputs") + 1, "seconds",
                      gnaw_json_get_number(cost, "seconds") + gnaw_json_get_number(outcome, "seconds")));
    }
    return json_pack("{sisososososo}", "format", GNAW_TRIAGE_FORMAT, "groups", listed, "passed", passed,
                     "partly_checked", partly, "errors", errors, "costs", costs);
}
