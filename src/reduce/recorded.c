/* The values that cuts are fed with: saved when a cut needs them, and removed when the disk is short. */
#include "reduce/steps.h"

static json_t *record(GnawSearch *search, const GnawCase *kase, const json_t *wanted) {
    GnawOracle *oracle = search->options.oracle;
    return search->error ? NULL : oracle->record(oracle, kase, wanted, &search->error);
}

GnawRecording *gnaw_search_recording(GnawSearch *search) {
    g_autoptr(json_t) json = search->recording ? NULL : record(search, search->best.kase, NULL);
    if (json && !json_object_get(json, "invalid"))
        search->recording = gnaw_recording_new(search->best.kase, json);
    return search->recording;
}

GnawRecording *gnaw_search_record(GnawSearch *search, const GnawCase *kase) {
    g_autoptr(json_t) json = record(search, kase, NULL);
    const char *why = gnaw_json_get_string(json, "invalid");
    if (why && gnaw_json_get_bool(json, "memory"))
        (void)gnaw_cannot(&search->error, "the graph cannot be run: %s", why);
    else if (why)
        (void)gnaw_bad_input(&search->error, "the graph fails without the compiler too: %s", why);
    return json && !why ? gnaw_recording_new(kase, json) : NULL;
}

static void prune(GnawSearch *search, const GnawRecording *recording) {
    g_autoptr(GHashTable) hashes = g_hash_table_new(g_str_hash, g_str_equal);
    const GnawCase *cases[] = {search->original, search->best.kase, search->fallback.kase, recording->kase};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        if (cases[i])
            gnaw_case_add_hashes(cases[i], hashes);
    GHashTableIter each;
    g_hash_table_iter_init(&each, search->others);
    for (gpointer other; g_hash_table_iter_next(&each, NULL, &other);)
        gnaw_case_add_hashes(((GnawFinding *)other)->kase, hashes);
    gnaw_store_prune(recording->kase->store, hashes);
}

static bool fits(const GnawSearch *search, const json_t *versions) {
    uint64_t bytes = search->options.disk_limit ? gnaw_store_size(search->original->store) : 0;
    size_t index;
    json_t *version;
    json_array_foreach (versions, index, version)
        bytes += gnaw_json_get_int(version, "bytes");
    return !search->options.disk_limit || bytes <= search->options.disk_limit;
}

GnawCase *gnaw_search_cut(GnawSearch *search, GnawRecording *recording, const bool *keep, GnawCutFlags flags,
                          bool fetch) {
    g_autoptr(json_t) missing = json_array();
    GnawCase *cut = gnaw_cut(recording, keep, flags, missing);
    if (cut || !fetch || json_array_size(missing) == 0)
        return cut;
    if (!fits(search, missing)) {
        prune(search, recording);
        json_array_clear(missing);
        gnaw_cut(recording, keep, flags, missing);
    }
    if (!fits(search, missing)) {
        search->cramped = true;
        return NULL;
    }
    g_autoptr(json_t) later = record(search, recording->kase, missing);
    gnaw_recording_merge(recording, later);
    return gnaw_cut(recording, keep, flags, NULL);
}
