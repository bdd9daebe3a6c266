#include "base/text.h"

#include <math.h>

const GRegex *gnaw_text_pattern(const char *pattern) {
    static GHashTable *compiled;
    G_LOCK_DEFINE_STATIC(compiled);
    G_LOCK(compiled);
    compiled = compiled ? compiled : g_hash_table_new(g_str_hash, g_str_equal);
    GRegex *regex = g_hash_table_lookup(compiled, pattern);
    if (!regex)
        g_hash_table_insert(compiled, g_strdup(pattern), regex = g_regex_new(pattern, 0, 0, NULL));
    G_UNLOCK(compiled);
    return regex;
}

char *gnaw_text_replace(char *text, const char *pattern, const char *with) {
    g_autofree char *old = text;
    return g_regex_replace_literal(gnaw_text_pattern(pattern), old, -1, 0, with, 0, NULL);
}

bool gnaw_text_size(const char *option, const char *text, uint64_t *bytes, GError **error) {
    g_autoptr(GRegex) form = g_regex_new("^\\s*(?:\\d+\\.?\\d*|\\.\\d+)(?:e\\d+)?\\s*([kmgt]?)(?:i?b)?\\s*$",
                                         G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(form, text, 0, &match))
        return gnaw_bad_input(error, "%s takes a size such as 512M or 8G, not '%s'", option, text);
    g_autofree char *unit = g_match_info_fetch(match, 1);
    int power = *unit ? (int)strcspn("kmgt", (char[]){g_ascii_tolower(*unit), 0}) + 1 : 0;
    double size = ldexp(g_ascii_strtod(text, NULL), 10 * power);
    if (size > 0x1p62)
        return gnaw_bad_input(error, "%s takes a size of at most 2^62 bytes, not '%s'", option, text);
    *bytes = (uint64_t)size;
    return true;
}
