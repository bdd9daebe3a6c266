/* --known: bugs that have been reduced before. */
#include "reduce/cause.h"
#include "session/state.h"

const char *gnaw_session_find_known(GnawSession *session, GError **error) {
    for (char **folder = session->options->known; folder && *folder; folder++) {
        g_autoptr(GnawCause) cause = gnaw_cause_load(*folder, error);
        session->phase = "comparing it with known bugs";
        bool explains = cause && gnaw_cause_explains(cause, session->search);
        if (!cause || !gnaw_search_is_sound(session->search, error))
            return NULL;
        if (explains)
            return *folder;
    }
    return NULL;
}
