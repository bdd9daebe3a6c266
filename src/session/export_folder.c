/* Replacing an earlier export of StableHLO. */
#include "session/ledger.h"

#define MARKER "functions/forward.meta"

bool gnaw_export_publish(const char *staged, const char *folder, GError **error) {
    /* Readers take a folder that has the marker for whole, so that is removed first and added last. */
    static const char *const names[] = {"data",
                                        "constants",
                                        "inputs",
                                        "expected",
                                        "functions/forward.mlir",
                                        "functions/forward.bytecode",
                                        "functions/forward.state",
                                        MARKER,
                                        NULL};
    /* In any other of the subfolders, torch_xla would take the list for a tensor. */
    g_autoptr(GnawLedger) ledger =
        gnaw_ledger_open(folder, (GnawLedgerOptions){.file = "functions/" GNAW_LEDGER_FILE});
    /* Earlier releases kept no list, so their files are moved aside. */
    g_autofree char *obstacle =
        gnaw_ledger_is_empty(ledger) ? NULL : gnaw_ledger_find_obstacle(ledger, staged, names);
    if (obstacle)
        return gnaw_bad_input(
            error, "%s/%s is in the way, and is not as gnaw wrote it: move it, or name another folder",
            folder, obstacle);
    gnaw_ledger_remove(ledger, MARKER);
    return gnaw_ledger_publish(ledger, staged, names, error);
}
