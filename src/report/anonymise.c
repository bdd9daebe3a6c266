#include "base/text.h"
#include "report/facts.h"

/* `form` is a pattern in which %s stands for the literal text `name`. */
static char *replace_name(char *text, const char *form, const char *name, const char *with) {
    if (!name || !*name || g_str_equal(name, "/") || !g_utf8_validate(name, -1, NULL))
        return text;
    g_autofree char *literal = g_regex_escape_string(name, -1);
    g_autoptr(GString) pattern = g_string_new(form);
    g_string_replace(pattern, "%s", literal, 0);
    return gnaw_text_replace(text, pattern->str, with);
}

char *gnaw_report_anonymise(const char *text) {
    if (!strpbrk(text, "/@"))
        return g_utf8_make_valid(text, -1);
    g_autofree char *home = g_canonicalize_filename(g_get_home_dir(), "/");
    g_autofree char *real_home = realpath(home, NULL);
    char *hidden = g_utf8_make_valid(text, -1);
    /* Matches inside a word too, since compiler options such as -I are joined to their paths. */
    hidden = replace_name(hidden, "%s(?![\\w-])", real_home, "~");
    hidden = replace_name(hidden, "%s(?![\\w-])", home, "~");
    /* A case may have been captured by someone else. */
    hidden = gnaw_text_replace(hidden, "/(home|Users)/[^/\\s\"':]+", "~");
    hidden = gnaw_text_replace(hidden, "(?<=/torchinductor_|/pytest-of-)[^/\\s\"':]+", "user");
    /* Replace the user name only in paths and before an @: elsewhere, "max" is probably code. */
    const char *names[] = {g_get_user_name(), g_getenv("USER"), g_getenv("LOGNAME")};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        hidden = replace_name(hidden, "(?<=/)%s(?![[:alnum:]])|(?<![[:alnum:]])%s(?=[/@])", names[i], "user");
    return hidden;
}
