/* The values that cuts are fed with: saved when a cut needs them, and removed when the disk is short. */
#include "reduce/subject.h"

/* `versions` are the GnawVersion to save, or NULL. If eager mode `must` run the case and cannot, that is the
 * search's error. */
static GnawRecording *record(GnawSearch *search, const GnawCase *kase, const GArray *versions, bool must) {
    GnawCaseOracle *oracle = (GnawCaseOracle *)search->options.oracle;
    g_autoptr(json_t) wanted = versions ? json_array() : NULL;
    for (guint i = 0; versions && i < versions->len; i++) {
        const GnawVersion *version = &g_array_index(versions, GnawVersion, i);
        json_array_append_new(wanted,
                              json_pack("{sisi}", "storage", version->storage, "node", version->node));
    }
    g_autoptr(json_t) json =
        search->error ? NULL : oracle->record(&oracle->oracle, kase, wanted, &search->error);
    const char *why = gnaw_json_get_string(json, "invalid");
    if (must && why && gnaw_json_get_bool(json, "memory"))
        (void)gnaw_cannot(&search->error, "the graph cannot be run: %s", why);
    else if (must && why)
        (void)gnaw_bad_input(&search->error, "the graph fails without the compiler too: %s", why);
    return json && !why ? gnaw_recording_from_json(kase, json) : NULL;
}

GnawRecording *gnaw_search_recording(GnawSearch *search) {
    if (!search->best_parts)
        search->best_parts = record(search, search->best.subject, NULL, false);
    return search->best_parts;
}

GnawParts gnaw_search_split_case(GnawSearch *search, const void *kase) {
    const GnawGraph *graph = ((const GnawCase *)kase)->graph;
    search->phase = "recording";
    return (GnawParts){record(search, kase, NULL, true), graph->n_inputs, graph->n_nodes};
}

static void prune(GnawSearch *search, const GnawRecording *recording) {
    g_autoptr(GHashTable) hashes = g_hash_table_new(g_str_hash, g_str_equal);
    const GnawCase *cases[] = {search->original.subject, search->best.subject, search->fallback.subject,
                               recording->kase};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        if (cases[i])
            gnaw_case_add_hashes(cases[i], hashes);
    g_autoptr(GList) others = g_hash_table_get_values(search->others);
    for (const GList *other = others; other; other = other->next)
        gnaw_case_add_hashes(((GnawFinding *)other->data)->subject, hashes);
    gnaw_store_prune(recording->kase->store, hashes);
}

static bool fits(const GnawSearch *search, const GArray *versions) {
    uint64_t bytes = search->options.disk_limit ? gnaw_store_size(gnaw_best_case(search)->store) : 0;
    for (guint i = 0; i < versions->len; i++)
        bytes += g_array_index(versions, GnawVersion, i).bytes;
    return !search->options.disk_limit || bytes <= search->options.disk_limit;
}

GnawCase *gnaw_search_cut(GnawSearch *search, GnawRecording *recording, const bool *keep, GnawCutFlags flags,
                          bool fetch) {
    g_autoptr(GArray) missing = g_array_new(FALSE, FALSE, sizeof(GnawVersion));
    GnawCase *cut = gnaw_cut(recording, keep, flags, missing);
    if (cut || !fetch || missing->len == 0)
        return cut;
    if (!fits(search, missing)) {
        prune(search, recording);
        gnaw_cut(recording, keep, flags, g_array_set_size(missing, 0));
    }
    if (!fits(search, missing)) {
        search->cuts_skipped_for_disk = true;
        return NULL;
    }
    g_autoptr(GnawRecording) later = record(search, recording->kase, missing, false);
    if (later)
        gnaw_recording_merge(recording, later);
    return gnaw_cut(recording, keep, flags, NULL);
}
