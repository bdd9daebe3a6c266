/* Telling the kinds of INPUT apart. */
#include "cli/cli.h"

GnawCase *gnaw_cli_open_input(const char *path, G_GNUC_UNUSED const char *scratch, GError **error) {
    return gnaw_case_load(path, error);
}
