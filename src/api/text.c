/* The functions of gnaw.h that only carry text and bytes to and from the library's own. */
#include "graph/cut.h"

void gnaw_free(void *memory) {
    g_free(memory);
}

bool gnaw_same_bytes(const void *a, const void *b, size_t size) {
    return !size || memcmp(a, b, size) == 0;
}

void *gnaw_copy_text(const char *text) {
    return g_strdup(text);
}

char *gnaw_settings_merge(const char *settings, const char *overrides, GError **error) {
    g_autoptr(GnawArena) arena = gnaw_arena_new(NULL);
    GnawSettings own, given;
    if (!gnaw_settings_read(gnaw_arg_parse(arena, settings, strlen(settings), NULL), &own, error) ||
        !gnaw_settings_read(gnaw_arg_parse(arena, overrides, strlen(overrides), NULL), &given, error))
        return NULL;
    gnaw_settings_override(arena, &own, &given);
    g_autoptr(json_t) json = gnaw_settings_json(&own);
    return gnaw_json_text(json);
}

static json_t *list_versions(const GArray *versions) {
    json_t *list = json_array();
    for (const GnawVersion *version = (GnawVersion *)versions->data;
         version < (GnawVersion *)versions->data + versions->len; version++)
        json_array_append_new(list, json_pack("{sisi}", "storage", version->storage, "node", version->node));
    return list;
}

char *gnaw_case_cut_away(const GnawCase *kase, const char *recording, const char *later, const char *names,
                         GError **error) {
    g_autoptr(json_t) json = gnaw_json_parse(recording, strlen(recording), error);
    g_autoptr(json_t) list = json ? gnaw_json_parse(names, strlen(names), error) : NULL;
    if (!list)
        return NULL;
    g_autoptr(GnawRecording) values = gnaw_recording_from_json(kase, json);
    g_autoptr(json_t) later_json = later ? gnaw_json_parse(later, strlen(later), NULL) : NULL;
    g_autoptr(GnawRecording) more = later ? gnaw_recording_from_json(kase, later_json) : NULL;
    if (more)
        gnaw_recording_merge(values, more);
    g_autofree bool *keep = memset(g_new(bool, kase->graph->n_nodes + 1), true, kase->graph->n_nodes);
    for (size_t i = 0; i < json_array_size(list); i++)
        keep[MAX(gnaw_graph_find(kase->graph, json_string_value(json_array_get(list, i))), 0)] = false;
    gnaw_cut_drop_dependents(values, keep);
    g_autoptr(GArray) missing = g_array_new(FALSE, FALSE, sizeof(GnawVersion));
    g_autoptr(GnawCase) rest = gnaw_cut(values, keep, 0, missing);
    if (!rest && missing->len && !later) {
        g_autoptr(json_t) wanted = list_versions(missing);
        return gnaw_json_text(wanted);
    }
    if (!rest)
        (void)gnaw_cannot(error, "an op that cannot be saved could not be replaced by its value");
    return rest ? gnaw_case_text(rest) : NULL;
}
