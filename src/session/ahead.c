/* Searching while the program still compiles a graph, on the chance that it will fail. Only the verdicts are
 * kept, for the real search to find, so this changes the time and not the result. */
#include "base/file.h"
#include "graph/draft.h"
#include "session/state.h"

/* The queries and their values have to fit beside the program. */
enum { MOST_INPUT_BYTES = 256 << 20 };

/* True if no cut has failed, and the program is still compiling. */
static bool search_in(GnawSession *session, const GnawCase *kase) {
    GnawSearchOptions options = {.type = &gnaw_graph_subject,
                                 .oracle = session->workers,
                                 .journal = session->ahead,
                                 .limit = gnaw_session_query_limit(session, kase, 0),
                                 .disk_limit = MIN(session->setup.disk_limit / 4, 4L * MOST_INPUT_BYTES)};
    g_autoptr(GnawSearch) search = gnaw_search_new(&options, kase, NULL);
    if (!gnaw_search_predict_failure(search))
        return gnaw_search_is_sound(search, NULL);
    gnaw_session_prepare_confirmation(session, &search->best);
    if (gnaw_search_run(search, NULL))
        gnaw_search_find_first_backend(search);
    return false;
}

static void search_forward_then_backward(GnawSession *session, const GnawCase *kase) {
    GnawSettings settings = kase->settings;
    settings.backward = true;
    g_autoptr(GnawCase) with_backward = gnaw_case_with_settings(kase, &settings);
    if (search_in(session, kase) && gnaw_checks_want_gradients(kase))
        search_in(session, with_backward);
}

void gnaw_session_search_ahead(void *data, const GnawCase *kase, GnawWatcher *watcher) {
    GnawSession *session = data;
    if (session->options->test || gnaw_workers_may_use_gpu(kase) ||
        gnaw_case_input_bytes(kase) > MOST_INPUT_BYTES || !gnaw_case_repeats_a_layer(kase))
        return;
    g_autofree char *store = g_build_filename(session->output->work, "ahead", NULL);
    g_autoptr(GnawCase) own = gnaw_case_move(kase, store, NULL);
    session->ahead = session->ahead ? session->ahead : gnaw_journal_open(NULL, NULL);
    session->watcher = watcher;
    session->workers->width--; /* the program needs a core */
    if (own && session->ahead)
        search_forward_then_backward(session, own);
    session->workers->width++;
    session->watcher = NULL;
    gnaw_workers_drop_jobs(session->workers);
    gnaw_file_remove_tree(store);
}
