#include "search/verdict.h"

static const char *const kinds[] = {"ok",           "invalid", "compile-error", "runtime-error",
                                    "wrong-result", "crash",   "hang",          NULL};

#define FLAG(field)                                                                                          \
    { #field, offsetof(GnawVerdict, field) }
static const struct {
    const char *key;
    size_t offset;
} flags[] = {FLAG(early),    FLAG(overrun), FLAG(gpu_fault), FLAG(draws),
             FLAG(unjudged), FLAG(memory),  FLAG(eager)};

GnawVerdict *gnaw_verdict_new(GnawVerdictKind kind, const char *signature, const char *message) {
    GnawVerdict verdict = {.kind = kind,
                           .signature = signature ? g_utf8_make_valid(signature, -1) : NULL,
                           .message = message ? g_utf8_make_valid(message, -1) : NULL};
    return g_memdup2(&verdict, sizeof verdict);
}

GnawVerdict *gnaw_verdict_copy(const GnawVerdict *verdict) {
    g_autoptr(json_t) json = verdict ? gnaw_verdict_json(verdict) : NULL;
    return gnaw_verdict_from_json(json);
}

void gnaw_verdict_free(GnawVerdict *verdict) {
    if (!verdict)
        return;
    g_free(verdict->signature);
    g_free(verdict->message);
    g_strfreev(verdict->suspects);
    json_decref(verdict->difference);
    json_decref(verdict->lowered);
    g_free(verdict);
}

/* 0 if it is none of them. */
static int find_word(const char *const *words, const char *word) {
    for (int i = 0; word && words[i]; i++)
        if (g_str_equal(words[i], word))
            return i;
    return 0;
}

static int read_numbers(const json_t *array, int64_t numbers[GNAW_MAX_RANK]) {
    int count = MIN(json_array_size(array), GNAW_MAX_RANK);
    for (int i = 0; i < count; i++)
        numbers[i] = gnaw_json_int_at(array, i);
    return count;
}

void gnaw_verdict_set_difference(GnawVerdict *verdict, const json_t *difference) {
    GnawWrongValue *wrong = &verdict->wrong;
    verdict->difference = json_incref((json_t *)difference);
    wrong->what = find_word((const char *[]){"", "output", "input", "gradient", NULL},
                            gnaw_json_get_string(difference, "what"));
    wrong->depth = read_numbers(json_object_get(difference, "path"), wrong->path);
    wrong->rank =
        read_numbers(json_object_get(json_object_get(difference, "expected"), "shape"), wrong->shape);
    wrong->worst = gnaw_json_get_int(difference, "worst");
    wrong->tolerance = (GnawTolerance){-1, -1};
    json_unpack(verdict->difference, "{sFsF}", "rtol", &wrong->tolerance.rtol, "atol",
                &wrong->tolerance.atol);
}

bool gnaw_verdict_same_bug(const GnawVerdict *a, const GnawVerdict *b) {
    return b && gnaw_verdict_is(a, b->kind) && g_strcmp0(a->signature, b->signature) == 0;
}

static bool may_be_memory_fault(const GnawVerdict *verdict) {
    return gnaw_verdict_is(verdict, GNAW_CRASH) || gnaw_verdict_is(verdict, GNAW_WRONG_RESULT);
}

bool gnaw_verdict_may_be_same_bug(const GnawVerdict *a, const GnawVerdict *b) {
    return gnaw_verdict_same_bug(a, b) || (may_be_memory_fault(a) && may_be_memory_fault(b));
}

void gnaw_verdict_require(GnawVerdict *verdict, const char *text) {
    if (!text || !gnaw_verdict_is_failure(verdict))
        return;
    g_free(verdict->signature);
    verdict->signature = strstr(verdict->message, text) ? g_utf8_make_valid(text, -1) : NULL;
    if (verdict->signature)
        return;
    verdict->kind = GNAW_OK;
    g_clear_pointer(&verdict->difference, json_decref);
}

const char *gnaw_verdict_name(const GnawVerdict *verdict) {
    return kinds[verdict->kind];
}

json_t *gnaw_verdict_json(const GnawVerdict *verdict) {
    json_t *json = json_pack("{ssss*ss*sfso*sO*sO*}", "kind", kinds[verdict->kind], "signature",
                             verdict->signature, "message", verdict->message, "seconds", verdict->seconds,
                             "suspects", verdict->suspects ? gnaw_json_words(verdict->suspects) : NULL,
                             "difference", verdict->difference, "stablehlo", verdict->lowered);
    for (size_t i = 0; i < G_N_ELEMENTS(flags); i++)
        if (G_STRUCT_MEMBER(const bool, verdict, flags[i].offset))
            json_object_set_new(json, flags[i].key, json_true());
    return json;
}

GnawVerdict *gnaw_verdict_from_json(const json_t *json) {
    if (!json)
        return NULL;
    GnawVerdict *verdict =
        gnaw_verdict_new(find_word(kinds, gnaw_json_get_string(json, "kind")),
                         gnaw_json_get_string(json, "signature"), gnaw_json_get_string(json, "message"));
    verdict->seconds = gnaw_json_get_number(json, "seconds");
    verdict->suspects = gnaw_json_to_words(json_object_get(json, "suspects"));
    verdict->lowered = json_incref(json_object_get(json, "stablehlo"));
    gnaw_verdict_set_difference(verdict, json_object_get(json, "difference"));
    for (size_t i = 0; i < G_N_ELEMENTS(flags); i++)
        G_STRUCT_MEMBER(bool, verdict, flags[i].offset) = gnaw_json_get_bool(json, flags[i].key);
    return verdict;
}
