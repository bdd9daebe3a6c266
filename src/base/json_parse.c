/* yajl reads the text and jansson holds the values: jansson's own parser is much slower on a large case. */
#include "base/json.h"

#include <errno.h>
#include <xxhash.h>
#include <yajl/yajl_parse.h>

enum { N_RECENT = 251 };

typedef struct {
    json_t *open[GNAW_JSON_MAX_DEPTH + 1]; /* the first is an array for the whole value */
    int depth;
    GString *key, *number;
    /* A graph repeats its names and sizes, and allocating takes most of the time. */
    json_t *strings[N_RECENT], *integers[N_RECENT];
    const char *problem;
} Tree;

static int add(Tree *tree, json_t *value) {
    json_t *holder = tree->open[tree->depth];
    return 0 == (json_is_array(holder)
                     ? json_array_append_new(holder, value)
                     : json_object_setn_new_nocheck(holder, tree->key->str, tree->key->len, value));
}

static int add_null(void *tree) {
    return add(tree, json_null());
}

static int add_boolean(void *tree, int value) {
    return add(tree, json_boolean(value));
}

static json_t *share_integer(Tree *tree, json_int_t value) {
    json_t **recent = &tree->integers[(uint64_t)value % N_RECENT];
    if (!*recent || json_integer_value(*recent) != value) {
        json_decref(*recent);
        *recent = json_integer(value);
    }
    return json_incref(*recent);
}

/* yajl's own conversion refuses the smallest int64, and depends on the locale. */
static int add_number(void *data, const char *text, size_t length) {
    Tree *tree = data;
    const char *digits = g_string_append_len(g_string_truncate(tree->number, 0), text, (gssize)length)->str;
    errno = 0;
    json_t *number = strpbrk(digits, ".eE") ? json_real(g_ascii_strtod(digits, NULL))
                                            : share_integer(tree, strtoll(digits, NULL, 10));
    if (!number || (json_is_integer(number) && errno))
        tree->problem = "a number is out of range";
    return add(tree, number) && !tree->problem;
}

static bool is_text(Tree *tree, const unsigned char *text, size_t length) {
    if (!g_utf8_validate_len((const char *)text, length, NULL))
        tree->problem = "a string is not UTF-8, or holds a NUL";
    return !tree->problem;
}

static int add_string(void *data, const unsigned char *text, size_t length) {
    Tree *tree = data;
    json_t **recent = &tree->strings[XXH3_64bits(text, length) % N_RECENT];
    if (!*recent || json_string_length(*recent) != length ||
        memcmp(json_string_value(*recent), text, length) != 0) {
        if (!is_text(tree, text, length))
            return false;
        json_decref(*recent);
        *recent = json_stringn_nocheck((const char *)text, length);
    }
    return add(tree, json_incref(*recent));
}

static int set_key(void *data, const unsigned char *text, size_t length) {
    Tree *tree = data;
    g_string_append_len(g_string_truncate(tree->key, 0), (const char *)text, (gssize)length);
    return is_text(tree, text, length);
}

static int enter(Tree *tree, json_t *holder) {
    if (!add(tree, holder))
        return false;
    if (tree->depth == GNAW_JSON_MAX_DEPTH)
        tree->problem = "nested deeper than the limit of " G_STRINGIFY(GNAW_JSON_MAX_DEPTH) " levels";
    else
        tree->open[++tree->depth] = holder;
    return !tree->problem;
}

static int enter_object(void *tree) {
    return enter(tree, json_object());
}

static int enter_array(void *tree) {
    return enter(tree, json_array());
}

static int leave(void *tree) {
    ((Tree *)tree)->depth--;
    return true;
}

static const yajl_callbacks callbacks = {
    add_null,     add_boolean, NULL,  NULL,        add_number, add_string,
    enter_object, set_key,     leave, enter_array, leave,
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

json_t *gnaw_json_parse(const char *text, size_t size, GError **error) {
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    if (size > GNAW_JSON_MAX_BYTES) {
        (void)gnaw_bad_input(error, "%zu bytes of JSON are over the limit of %d", size, GNAW_JSON_MAX_BYTES);
        return NULL;
    }
    if (size >= 3 && memcmp(text, byte_order_mark, 3) == 0) {
        text += 3;
        size -= 3;
    }
    g_autoptr(json_t) whole = json_array();
    g_autoptr(GString) key = g_string_new(NULL);
    g_autoptr(GString) number = g_string_new(NULL);
    Tree tree = {.open = {whole}, .key = key, .number = number};
    yajl_handle parser = yajl_alloc(&callbacks, NULL, &tree);
    yajl_config(parser, yajl_dont_validate_strings, true); /* its check lets overlong forms through */
    bool read = yajl_parse(parser, (const unsigned char *)text, size) == yajl_status_ok;
    size_t place = read ? size : MIN(yajl_get_bytes_consumed(parser), size);
    read = read && yajl_complete_parse(parser) == yajl_status_ok;
    if (!read) {
        unsigned char *problem = yajl_get_error(parser, false, NULL, 0);
        explain(text, place, tree.problem ? tree.problem : (char *)problem, error);
        yajl_free_error(parser, problem);
    }
    yajl_free(parser);
    for (int i = 0; i < N_RECENT; i++) {
        json_decref(tree.strings[i]);
        json_decref(tree.integers[i]);
    }
    return read ? json_incref(json_array_get(whole, 0)) : NULL;
}
