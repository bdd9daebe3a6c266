#include "base/error.h"

G_DEFINE_QUARK(gnaw, gnaw_error)

bool gnaw_error_is_bad_input(const GError *error) {
    return g_error_matches(error, GNAW_ERROR, GNAW_ERROR_INPUT);
}

char *gnaw_error_take_message(GError *error) {
    g_autoptr(GError) taken = error;
    return g_utf8_make_valid(taken->message, -1);
}
