/* Parses a case with yajl, straight into an arena. jansson, which gnaw uses for all other JSON, takes five
 * times as long on a large graph. */
#include "graph/arg.h"

#include <errno.h>
#include <math.h>
#include <yajl/yajl_parse.h>

typedef struct {
    GnawArena *arena;
    GArray *pending; /* the lists and dicts that are open, each followed by its items so far */
    guint open[GNAW_JSON_MAX_DEPTH]; /* their places in `pending` */
    int depth;
    const char *key;
    GString *number;
    const char *problem;
} Parser;

static int add(Parser *parser, GnawArg arg) {
    arg.key = g_steal_pointer(&parser->key);
    g_array_append_val(parser->pending, arg);
    return !parser->problem;
}

static int add_null(void *parser) {
    return add(parser, (GnawArg){0});
}

static int add_boolean(void *parser, int flag) {
    return add(parser, GNAW_ARG_OF_BOOL(flag != 0));
}

/* yajl's own conversion refuses the smallest int64, and depends on the locale. */
static int add_number(void *data, const char *text, size_t length) {
    Parser *parser = data;
    const char *digits = g_string_append_len(g_string_truncate(parser->number, 0), text, (gssize)length)->str;
    errno = 0;
    GnawArg number = strpbrk(digits, ".eE")
                         ? (GnawArg){.kind = GNAW_ARG_FLOAT, .real = g_ascii_strtod(digits, NULL)}
                         : GNAW_ARG_OF_INT(strtoll(digits, NULL, 10));
    if (number.kind == GNAW_ARG_FLOAT ? isinf(number.real) : errno)
        parser->problem = "a number is out of range";
    return add(parser, number);
}

static const char *keep_text(Parser *parser, const unsigned char *text, size_t length) {
    if (!g_utf8_validate_len((const char *)text, length, NULL))
        parser->problem = "a string is not UTF-8, or holds a NUL";
    return memcpy(gnaw_arena_alloc(parser->arena, length + 1), text, length);
}

static int add_string(void *parser, const unsigned char *text, size_t length) {
    return add(parser, GNAW_ARG_OF_TEXT(GNAW_ARG_STRING, keep_text(parser, text, length)));
}

static int set_key(void *data, const unsigned char *text, size_t length) {
    Parser *parser = data;
    parser->key = keep_text(parser, text, length);
    return !parser->problem;
}

static int enter(Parser *parser, GnawArgKind kind) {
    if (parser->depth == GNAW_JSON_MAX_DEPTH)
        parser->problem = GNAW_JSON_TOO_DEEP;
    else
        parser->open[parser->depth++] = parser->pending->len;
    return add(parser, (GnawArg){.kind = kind});
}

static int enter_dict(void *parser) {
    return enter(parser, GNAW_ARG_DICT);
}

static int enter_list(void *parser) {
    return enter(parser, GNAW_ARG_LIST);
}

static int leave(void *data) {
    Parser *parser = data;
    guint place = parser->open[--parser->depth];
    GnawArg *holder = &g_array_index(parser->pending, GnawArg, place);
    holder->count = parser->pending->len - place - 1;
    holder->items = gnaw_arena_copy(parser->arena, holder + 1, holder->count * sizeof *holder);
    g_array_set_size(parser->pending, place + 1);
    return true;
}

static const yajl_callbacks callbacks = {
    add_null, add_boolean, NULL, NULL, add_number, add_string, enter_dict, set_key, leave, enter_list, leave,
};

static void explain(const char *text, size_t place, const char *problem, GError **error) {
    size_t line = 1, column = 0;
    for (size_t i = 0; i < place; i++) {
        line += text[i] == '\n';
        column = text[i] == '\n' ? 0 : column + 1;
    }
    (void)gnaw_bad_input(error, "not valid JSON at line %zu, column %zu: %.*s", line, column,
                         (int)strcspn(problem, "\n"), problem);
}

const GnawArg *gnaw_arg_parse(GnawArena *arena, const char *text, size_t size, GError **error) {
    if (!gnaw_json_prepare_text(&text, &size, error))
        return NULL;
    g_autoptr(GArray) pending = g_array_new(FALSE, FALSE, sizeof(GnawArg));
    g_autoptr(GString) number = g_string_new(NULL);
    Parser parser = {.arena = arena, .pending = pending, .number = number};
    yajl_handle yajl = yajl_alloc(&callbacks, NULL, &parser);
    yajl_config(yajl, yajl_dont_validate_strings, true); /* yajl's UTF-8 check is too lax */
    bool read = yajl_parse(yajl, (const unsigned char *)text, size) == yajl_status_ok;
    size_t place = read ? size : MIN(yajl_get_bytes_consumed(yajl), size);
    read = read && yajl_complete_parse(yajl) == yajl_status_ok;
    if (!read) {
        unsigned char *problem = yajl_get_error(yajl, false, NULL, 0);
        explain(text, place, parser.problem ? parser.problem : (char *)problem, error);
        yajl_free_error(yajl, problem);
    }
    yajl_free(yajl);
    return read ? gnaw_arena_copy(arena, pending->data, sizeof(GnawArg)) : NULL;
}
