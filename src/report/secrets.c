/* Errors and logs may repeat a credential that they were given. */
#include "report/report.h"

#define HIDDEN "<hidden>"
#define SECRET_NAME "token|secret|passw(?:or)?d|credential|api[-_]?key|access[-_]?key|private[-_]?key"

enum { SHORTEST = 6 }; /* anything shorter is too likely to be an ordinary word or number */

static void add_matches(GPtrArray *secrets, const char *pattern, const char *text) {
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match(regex, text, 0, &match); g_match_info_matches(match); g_match_info_next(match, NULL))
        g_ptr_array_add(secrets, g_match_info_fetch(match, 1));
}

static int longest_first(const void *a, const void *b) {
    return (int)strlen(*(char *const *)b) - (int)strlen(*(char *const *)a);
}

static GPtrArray *list_secrets(const char *command) {
    GPtrArray *secrets = g_ptr_array_new_with_free_func(g_free);
    if (command && strchr(command, ' '))
        g_ptr_array_add(secrets, g_strdup(command));
    if (command) {
        add_matches(secrets, "(?:(?:" SECRET_NAME "|bearer)\\w*[=: ]+[\"']?)([^\\s\"']+)", command);
        add_matches(secrets, "://[^\\s/:]*:([^\\s/@]+)@", command);
        add_matches(secrets, "((?=[\\w-]*\\d)(?=[\\w-]*[a-z])[\\w-]{16,})", command);
    }
    g_auto(GStrv) environment = g_get_environ();
    for (char **entry = environment; *entry; entry++)
        add_matches(secrets, "^\\w*(?:" SECRET_NAME ")S?(?:_\\w*)?=([^/].{7,})", *entry);
    g_ptr_array_sort(secrets, longest_first);
    return secrets;
}

static void hide_in(json_t *json, const GPtrArray *secrets) {
    const char *key;
    size_t index;
    json_t *part;
    json_array_foreach (json, index, part)
        hide_in(part, secrets);
    json_object_foreach (json, key, part) {
        hide_in(part, secrets);
        if (!json_is_string(part) || !(g_str_equal(key, "message") || g_str_equal(key, "signature")))
            continue;
        g_autoptr(GString) text = g_string_new(json_string_value(part));
        for (guint i = 0; i < secrets->len; i++)
            if (strlen(secrets->pdata[i]) >= SHORTEST)
                g_string_replace(text, secrets->pdata[i], HIDDEN, 0);
        json_object_set_new(json, key, gnaw_json_string(text->str));
    }
}

void gnaw_report_hide_secrets(json_t *result, const char *command) {
    g_autoptr(GPtrArray) secrets = list_secrets(command);
    hide_in(result, secrets);
}
