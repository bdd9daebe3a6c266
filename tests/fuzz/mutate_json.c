/* Random bytes seldom get past the JSON parser, so most mutations move whole values. */
#include "base/json.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);

typedef struct {
    json_t *holder, *value;
    const char *key; /* NULL in an array */
    size_t index;
} Place;

static void list_places(json_t *holder, GArray *places) {
    Place place = {.holder = holder};
    json_array_foreach (holder, place.index, place.value) {
        g_array_append_val(places, place);
        list_places(place.value, places);
    }
    json_object_foreach (holder, place.key, place.value) {
        g_array_append_val(places, place);
        list_places(place.value, places);
    }
}

static json_t *mutate_text(const char *text) {
    char bytes[256] = {0};
    size_t size = MIN(strlen(text), sizeof bytes / 2);
    memcpy(bytes, text, size);
    bytes[LLVMFuzzerMutate((uint8_t *)bytes, size, sizeof bytes - 1)] = 0;
    return gnaw_json_string(bytes);
}

static json_t *mutate_value(const json_t *value, GRand *random) {
    static const json_int_t numbers[] = {0, 1, 2, 3, 7, -1, 65, INT32_MAX, 1LL << 32, INT64_MAX, INT64_MIN};
    if (json_is_string(value))
        return mutate_text(json_string_value(value));
    if (json_is_boolean(value))
        return json_boolean(json_is_false(value));
    return json_integer(numbers[g_rand_int(random) % G_N_ELEMENTS(numbers)]);
}

static void put(json_t *holder, const Place *place, json_t *value) {
    if (json_is_object(holder))
        json_object_set_new(holder, place->key ? place->key : "", value);
    else if (holder == place->holder)
        json_array_set_new(holder, place->index, value);
    else
        json_array_append_new(holder, value);
}

static void mutate_once(json_t *json, GRand *random) {
    g_autoptr(GArray) places = g_array_new(FALSE, FALSE, sizeof(Place));
    list_places(json, places);
    if (places->len == 0)
        return;
    const Place *place = &g_array_index(places, Place, g_rand_int(random) % places->len);
    const Place *other = &g_array_index(places, Place, g_rand_int(random) % places->len);
    switch (g_rand_int_range(random, 0, 4)) {
    case 0:
        (void)(place->key ? json_object_del(place->holder, place->key)
                          : json_array_remove(place->holder, place->index));
        break;
    case 1:
        put(place->holder, place, json_deep_copy(other->value));
        break;
    case 2:
        put(other->holder, place, json_deep_copy(place->value));
        break;
    default:
        put(place->holder, place, mutate_value(place->value, random));
    }
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed) {
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autoptr(json_t) json = seed % 8 ? json_loadb((const char *)data, size, 0, NULL) : NULL;
    if (!json)
        return LLVMFuzzerMutate(data, size, max_size);
    for (int left = g_rand_int_range(random, 1, 4); left > 0; left--)
        mutate_once(json, random);
    return MIN(json_dumpb(json, (char *)data, max_size, JSON_COMPACT), max_size);
}
