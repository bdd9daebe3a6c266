/* Where in a program's run its failure came. */
#include "print/print.h"
#include "report/report.h"

char *gnaw_report_call(const json_t *call) {
    static const struct {
        const char *key, *words;
    } parts[] = {{"number", "call"}, {"rank", "rank"}, {"thread", "thread"}, {"test", "test"}};
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        const json_t *part = json_object_get(call, parts[i].key);
        if (part)
            g_string_append_printf(text, "%s%s ", text->len ? ", " : "", parts[i].words);
        if (json_is_string(part))
            gnaw_print_one_line(text, json_string_value(part));
        else if (part)
            g_string_append_printf(text, "%jd", (intmax_t)json_integer_value(part));
    }
    return g_string_free(text, text->len == 0);
}
