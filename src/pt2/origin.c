/* A node's metadata as an origin. python/gnaw/case/origins.py does the same for fx nodes. */
#include "pt2/reader.h"

static const char name_key[] = "gnaw.op_name ";

/* Python's traceback: `File "model.py", line 7, in forward`, and on the next line the code. */
static json_t *read_stack(const char *trace) {
    g_autoptr(GRegex) pattern =
        g_regex_new("^ *File \"(.{0,4096})\", line (\\d{1,9}), in (.*)(?:\n +(?! |File \")(.*))?",
                    G_REGEX_MULTILINE, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    json_t *stack = json_array();
    for (g_regex_match(pattern, trace, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_auto(GStrv) parts = g_match_info_fetch_all(match);
        json_array_append_new(stack, json_pack("{sssissss}", "file", parts[1], "line",
                                               (int)g_ascii_strtoll(parts[2], NULL, 10), "function", parts[3],
                                               "code", parts[4] ? g_strchomp(parts[4]) : ""));
    }
    return stack;
}

/* Parses nn_module_stack: "key,path,class;...". A key and its path may hold commas, equally many each. */
static json_t *read_modules(const char *text) {
    g_auto(GStrv) levels = g_strsplit(text, ";", -1);
    json_t *modules = json_array();
    for (char **level = levels; *level; level++) {
        g_auto(GStrv) fields = g_strsplit(*level, ",", -1);
        guint count = g_strv_length(fields);
        if (count < 3)
            continue;
        g_autofree char *class_name = g_steal_pointer(&fields[count - 1]);
        g_autofree char *path = g_strjoinv(",", fields + (count - 1) / 2);
        const char *dot = strrchr(class_name, '.');
        json_array_append_new(modules,
                              json_pack("{ssss}", "path", path, "class", dot ? dot + 1 : class_name));
    }
    return modules;
}

static json_t *read_name(const char *custom) {
    g_autoptr(json_t) notes = gnaw_json_parse(custom, strlen(custom), NULL);
    g_autoptr(GString) name = g_string_new(NULL);
    const char *key;
    json_t *part;
    json_object_foreach (notes, key, part)
        if (g_str_has_prefix(key, name_key) && json_is_string(part))
            g_string_append_printf(name, "%s%s", name->len ? "/" : "", json_string_value(part));
    return name->len ? json_string(name->str) : NULL;
}

json_t *gnaw_pt2_origin(GnawPt2Reader *reader, const json_t *metadata) {
    const char *trace = gnaw_json_get_string(metadata, "stack_trace");
    const char *modules = gnaw_json_get_string(metadata, "nn_module_stack");
    const char *custom = gnaw_json_get_string(metadata, "custom");
    if (!trace && !modules && !custom)
        return NULL;
    char *key = g_strjoin("\f", trace ? trace : "", modules ? modules : "", custom, NULL);
    gpointer number;
    if (!g_hash_table_lookup_extended(reader->origin_numbers, key, NULL, &number)) {
        number = GSIZE_TO_POINTER(json_array_size(reader->origins));
        json_array_append_new(reader->origins,
                              json_pack("{so*so*so*}", "stack", trace ? read_stack(trace) : NULL, "modules",
                                        modules ? read_modules(modules) : NULL, "name",
                                        custom ? read_name(custom) : NULL));
    }
    g_hash_table_insert(reader->origin_numbers, key, number);
    return json_integer((json_int_t)GPOINTER_TO_SIZE(number));
}
