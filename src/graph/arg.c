#include "graph/arg.h"

static bool is_name(const char *text, bool dotted) {
    bool at_start = true;
    for (; text && *text; text = g_utf8_next_char(text)) {
        gunichar letter = g_utf8_get_char(text);
        if (dotted && letter == '.' && !at_start)
            at_start = true;
        else if (letter == '_' || g_ascii_isalpha(*text) || g_unichar_isalpha(letter) ||
                 (!at_start && g_unichar_isdigit(letter)))
            at_start = false;
        else
            return false;
    }
    return !at_start;
}

bool gnaw_is_identifier(const char *text) {
    return is_name(text, false);
}

bool gnaw_is_dotted_name(const char *text) {
    return is_name(text, true);
}

const GnawArg *gnaw_arg_get(const GnawArg *dict, const char *key) {
    for (guint i = gnaw_arg_is(dict, GNAW_ARG_DICT) ? dict->count : 0; i-- > 0;)
        if (dict->items[i].key[0] == key[0] && g_str_equal(dict->items[i].key, key))
            return &dict->items[i];
    return NULL;
}

bool gnaw_arg_equal(const GnawArg *a, const GnawArg *b) {
    if (!a || !b || a->kind != b->kind || a->count != b->count)
        return a == b;
    for (guint i = 0; i < a->count; i++)
        if (!gnaw_arg_equal(&a->items[i], &b->items[i]) ||
            (a->kind == GNAW_ARG_DICT && !g_str_equal(a->items[i].key, b->items[i].key)))
            return false;
    return a->kind < GNAW_ARG_BOOL || a->kind >= GNAW_ARG_LIST ||
           (a->kind >= GNAW_ARG_STRING ? g_str_equal(a->text, b->text) : a->integer == b->integer);
}

bool gnaw_arg_walk(const GnawArg *arg, GnawArgVisit visit, void *data) {
    if (!visit(arg, data))
        return false;
    gnaw_arg_foreach (item, arg)
        if (!gnaw_arg_walk(item, visit, data))
            return false;
    return true;
}

GnawArg gnaw_arg_map(GnawArena *arena, const GnawArg *arg, GnawArgReplace replace, void *data) {
    GnawArg mapped = *arg, *copies = NULL;
    for (guint i = 0, count = replace(&mapped, data) ? 0 : arg->count; i < count; i++) {
        GnawArg item = gnaw_arg_map(arena, &arg->items[i], replace, data);
        const GnawArg *old = &arg->items[i];
        if (!copies && (item.kind != old->kind || item.count != old->count || item.integer != old->integer))
            mapped.items = copies = gnaw_arena_copy(arena, arg->items, count * sizeof item);
        if (copies)
            copies[i] = item;
    }
    mapped.key = arg->key;
    return mapped;
}

GnawArg gnaw_arg_of_items(GnawArena *arena, GnawArgKind kind, const GnawArg *items, guint count) {
    return (GnawArg){
        .kind = kind, .count = count, .items = gnaw_arena_copy(arena, items, count * sizeof *items)};
}

/* A copy without `left_out`, and with room for one more item. */
static GnawArg *copy_items(GnawArena *arena, const GnawArg *holder, const GnawArg *left_out, GnawArg *copy) {
    GnawArg *items = gnaw_arena_array(arena, GnawArg, holder->count + 1);
    *copy = (GnawArg){.kind = holder->kind, .items = items};
    gnaw_arg_foreach (item, holder)
        if (item != left_out)
            items[copy->count++] = *item;
    return items;
}

GnawArg gnaw_arg_without(GnawArena *arena, const GnawArg *holder, const GnawArg *item) {
    GnawArg copy;
    copy_items(arena, holder, item, &copy);
    return copy;
}

GnawArg gnaw_arg_with(GnawArena *arena, const GnawArg *dict, const char *key, const GnawArg *item) {
    GnawArg copy, *items = copy_items(arena, dict, gnaw_arg_get(dict, key), &copy);
    if (item) {
        items[copy.count] = *item;
        items[copy.count++].key = key;
    }
    copy.kind = copy.count ? GNAW_ARG_DICT : GNAW_ARG_NONE;
    return copy;
}
