/* Arguments to and from the JSON of docs/case-format.md. */
#include "graph/arg.h"

#include <math.h>

static bool holds_identifier(const GnawArg *inside) {
    return gnaw_is_identifier(gnaw_arg_string(inside));
}

static bool holds_dotted_name(const GnawArg *inside) {
    return gnaw_is_dotted_name(gnaw_arg_string(inside));
}

static bool holds_special_float(const GnawArg *inside) {
    return g_strv_contains((const char *[]){"inf", "-inf", "nan", NULL}, inside->text);
}

static bool holds_digits(const GnawArg *inside) {
    return g_regex_match_simple("\\A-?[1-9][0-9]*\\z", inside->text, 0, 0);
}

static bool holds_pair(const GnawArg *inside) {
    return inside->kind == GNAW_ARG_LIST && inside->count == 2;
}

static bool holds_triple(const GnawArg *inside) {
    return inside->count == 3;
}

static bool holds_kernel(const GnawArg *inside) {
    gnaw_arg_foreach (part, inside)
        if (part->kind != GNAW_ARG_STRING)
            return false;
    return holds_identifier(gnaw_arg_at(inside, 0));
}

static bool holds_pairs(const GnawArg *inside) {
    gnaw_arg_foreach (pair, inside)
        if (!holds_pair(pair))
            return false;
    return inside->count > 0;
}

/* The kinds that JSON lacks are written as {tag: inside}. */
static const struct {
    const char *tag;
    GnawArgKind kind, inside;
    bool (*holds)(const GnawArg *inside);
} tags[] = {
    {"node", GNAW_ARG_NODE, GNAW_ARG_STRING, holds_identifier},
    {"tuple", GNAW_ARG_TUPLE, GNAW_ARG_LIST, NULL},
    {"slice", GNAW_ARG_SLICE, GNAW_ARG_LIST, holds_triple},
    {"dict", GNAW_ARG_DICT, GNAW_ARG_DICT, NULL},
    {"ellipsis", GNAW_ARG_ELLIPSIS, GNAW_ARG_NONE, NULL},
    {"float", GNAW_ARG_FLOAT, GNAW_ARG_STRING, holds_special_float},
    {"complex", GNAW_ARG_COMPLEX, GNAW_ARG_LIST, holds_pair},
    {"int", GNAW_ARG_BIG_INT, GNAW_ARG_STRING, holds_digits},
    {"dtype", GNAW_ARG_DTYPE, GNAW_ARG_STRING, holds_identifier},
    {"device", GNAW_ARG_DEVICE, GNAW_ARG_STRING, NULL},
    {"graph", GNAW_ARG_GRAPH, GNAW_ARG_STRING, holds_identifier},
    {"object", GNAW_ARG_OBJECT, GNAW_ARG_STRING, holds_dotted_name},
    {"opaque", GNAW_ARG_OPAQUE, GNAW_ARG_STRING, NULL},
    {"triton", GNAW_ARG_TRITON, GNAW_ARG_LIST, holds_kernel},
    {"grids", GNAW_ARG_GRIDS, GNAW_ARG_LIST, holds_pairs},
};

static bool decode(GnawArg *arg, GError **error) {
    if (arg->kind != GNAW_ARG_DICT)
        return gnaw_arg_decode_items(arg, error);
    for (size_t i = 0; arg->count == 1 && i < G_N_ELEMENTS(tags); i++) {
        GnawArg inside = arg->items[0];
        if (!g_str_equal(inside.key, tags[i].tag) || inside.kind != tags[i].inside ||
            (tags[i].holds && !tags[i].holds(&inside)))
            continue;
        inside.key = arg->key;
        inside.kind = tags[i].kind;
        if (inside.kind == GNAW_ARG_FLOAT)
            inside.real = g_ascii_strtod(inside.text, NULL);
        *arg = inside;
        return gnaw_arg_decode_items(arg, error);
    }
    g_autoptr(json_t) json = gnaw_arg_plain_json(arg);
    g_autofree char *text = gnaw_json_text(json);
    return gnaw_bad_input(error, "%.80s is not an argument", text);
}

bool gnaw_arg_decode_items(const GnawArg *plain, GError **error) {
    gnaw_arg_foreach (item, plain)
        if (!decode((GnawArg *)item, error))
            return false;
    return true;
}

static bool is_constant(const GnawArg *arg, G_GNUC_UNUSED void *data) {
    return arg->kind != GNAW_ARG_NODE && arg->kind != GNAW_ARG_GRAPH;
}

bool gnaw_arg_decode_constant(const GnawArg *plain, GError **error) {
    return decode((GnawArg *)plain, error) && (gnaw_arg_walk(plain, is_constant, NULL) ||
                                               gnaw_bad_input(error, "its value names a part of the graph"));
}

GnawArg gnaw_arg_from_json(GnawArena *arena, const json_t *json) {
    if (json_is_string(json))
        return GNAW_ARG_OF_TEXT(
            GNAW_ARG_STRING, gnaw_arena_copy(arena, json_string_value(json), json_string_length(json) + 1));
    if (json_is_real(json))
        return (GnawArg){.kind = GNAW_ARG_FLOAT, .real = json_real_value(json)};
    if (json_is_integer(json))
        return GNAW_ARG_OF_INT(json_integer_value(json));
    if (!json_is_array(json) && !json_is_object(json))
        return json_is_boolean(json) ? GNAW_ARG_OF_BOOL(json_is_true(json)) : (GnawArg){0};
    GnawArg *items = gnaw_arena_array(arena, GnawArg, json_array_size(json) + json_object_size(json));
    const char *key;
    json_t *item;
    size_t count;
    json_array_foreach (json, count, item)
        items[count] = gnaw_arg_from_json(arena, item);
    json_object_foreach ((json_t *)json, key, item) {
        items[count] = gnaw_arg_from_json(arena, item);
        items[count++].key = gnaw_arena_copy(arena, key, strlen(key) + 1);
    }
    return (GnawArg){
        .kind = json_is_array(json) ? GNAW_ARG_LIST : GNAW_ARG_DICT, .count = count, .items = items};
}

static json_t *untagged(const GnawArg *arg, json_t *(*item_json)(const GnawArg *item)) {
    if (arg->kind >= GNAW_ARG_LIST) {
        json_t *holder = arg->kind == GNAW_ARG_DICT ? json_object() : json_array();
        gnaw_arg_foreach (item, arg)
            (void)(arg->kind == GNAW_ARG_DICT ? json_object_set_new(holder, item->key, item_json(item))
                                              : json_array_append_new(holder, item_json(item)));
        return holder;
    }
    if (arg->kind == GNAW_ARG_FLOAT && !isfinite(arg->real))
        return json_string(isnan(arg->real) ? "nan" : arg->real > 0 ? "inf" : "-inf");
    return arg->kind >= GNAW_ARG_STRING  ? json_string(arg->text)
           : arg->kind == GNAW_ARG_FLOAT ? json_real(arg->real)
           : arg->kind == GNAW_ARG_INT   ? json_integer(arg->integer)
           : arg->kind == GNAW_ARG_BOOL  ? json_boolean(arg->integer)
                                         : json_null();
}

json_t *gnaw_arg_json(const GnawArg *arg) {
    json_t *inside = untagged(arg, gnaw_arg_json);
    for (size_t i = 0; !json_is_real(inside) && i < G_N_ELEMENTS(tags); i++)
        if (tags[i].kind == arg->kind)
            return json_pack("{so}", tags[i].tag, inside);
    return inside;
}

json_t *gnaw_arg_items_json(const GnawArg *holder) {
    return untagged(holder, gnaw_arg_json);
}

json_t *gnaw_arg_plain_json(const GnawArg *plain) {
    return untagged(plain, gnaw_arg_plain_json);
}
