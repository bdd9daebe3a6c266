#include "base/file.h"
#include "fix/fix.h"

json_t *gnaw_fix_draft(const GnawPython *python, const json_t *draft, const json_t *change,
                       const char *folder, GError **error) {
    g_autoptr(json_t) request =
        json_pack("{sssosO}", "folder", folder, "copies",
                  draft ? json_incref(json_object_get(draft, "copies")) : json_object(), "edits",
                  json_object_get(change, "edits"));
    g_autoptr(json_t) answer = gnaw_file_make_folder(folder, error)
                                   ? gnaw_python_call(python, "gnaw.fix.drafts:edit", request, error)
                                   : NULL;
    json_t *copies = json_object_get(answer, "copies"), *share = json_object_get(change, "share");
    g_autofree char *overlay = g_build_filename(folder, "overlay.json", NULL);
    if (!copies || !gnaw_json_write(overlay, copies, error))
        return NULL;
    if (draft && json_number_value(share) == 1)
        share = json_object_get(draft, "share");
    return json_pack("{ss++sOsssO*}", "what", draft ? gnaw_json_get_string(draft, "what") : "",
                     draft ? "; " : "", gnaw_json_get_string(answer, "what"), "copies", copies, "overlay",
                     overlay, "share", share);
}

GnawPython *gnaw_fix_python(const GnawPython *python, const json_t *draft) {
    GnawPython own = {g_strdup(python->executable), g_strdup(python->package),
                      g_strdupv(python->environment)};
    if (draft)
        own.environment =
            g_environ_setenv(own.environment, "GNAW_OVERLAY", gnaw_json_get_string(draft, "overlay"), TRUE);
    return g_memdup2(&own, sizeof own);
}

char *gnaw_fix_write_patch(const GnawPython *python, const json_t *draft, const char *path, GError **error) {
    g_autoptr(json_t) request = json_pack("{sssO}", "path", path, "copies", json_object_get(draft, "copies"));
    g_autoptr(json_t) answer = gnaw_python_call(python, "gnaw.fix.drafts:write_patch", request, error);
    return g_strdup(gnaw_json_get_string(answer, "folder"));
}
