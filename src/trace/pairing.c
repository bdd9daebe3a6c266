#include "trace/pairing.h"

#include "trace/print.h"

static const json_t *site_part(const json_t *launch, const char *key) {
    return json_object_get(json_object_get(launch, "site"), key);
}

static GString *work_of(const json_t *launch) {
    const json_t *ops = site_part(launch, "ops"), *tensors = site_part(launch, "tensors");
    GString *key = g_string_new(json_array_size(ops) ? "" : gnaw_trace_kernel(launch));
    for (size_t i = 0; i < json_array_size(ops); i++)
        g_string_append_printf(key, "%s ", gnaw_trace_text(json_array_get(ops, i), "target"));
    for (size_t i = 0; i < json_array_size(tensors); i++)
        g_string_append_c(key, gnaw_trace_is_written(json_array_get(tensors, i)) ? 'w' : 'r');
    return key;
}

static GString *typed_work_of(const json_t *launch) {
    GString *key = work_of(launch);
    const json_t *tensors = json_object_get(launch, "before");
    for (size_t i = 0; i < json_array_size(tensors); i++) {
        g_string_append(key, gnaw_trace_text(json_array_get(tensors, i), "dtype"));
        gnaw_trace_append_plain(key, json_object_get(json_array_get(tensors, i), "shape"));
    }
    return key;
}

static GString *number_of(const json_t *launch) {
    GString *key = g_string_new(NULL);
    gnaw_trace_append_plain(key, json_object_get(launch, "launch"));
    return key;
}

static GArray *pair_by(const GnawTrace *a, const GnawTrace *b, GString *(*key_of)(const json_t *launch)) {
    g_autoptr(json_t) waiting = json_object(); /* by key, the indices in b from the last to the first */
    for (size_t i = json_array_size(b->launches); i-- > 0;) {
        g_autoptr(GString) key = key_of(json_array_get(b->launches, i));
        if (!json_object_get(waiting, key->str))
            json_object_set_new(waiting, key->str, json_array());
        json_array_append_new(json_object_get(waiting, key->str), json_integer((json_int_t)i));
    }
    GArray *partners = g_array_new(FALSE, FALSE, sizeof(int64_t));
    for (size_t i = 0; i < json_array_size(a->launches); i++) {
        g_autoptr(GString) key = key_of(json_array_get(a->launches, i));
        json_t *indices = json_object_get(waiting, key->str);
        size_t left = json_array_size(indices);
        int64_t partner = left ? gnaw_json_int_at(indices, left - 1) : -1;
        json_array_remove(indices, left - 1);
        g_array_append_val(partners, partner);
    }
    return partners;
}

static bool pairs_same_work(const GnawTrace *a, const GnawTrace *b, const GArray *partners) {
    for (guint i = 0; i < partners->len; i++) {
        int64_t partner = g_array_index(partners, int64_t, i);
        if (partner < 0)
            continue;
        g_autoptr(GString) first = work_of(json_array_get(a->launches, i));
        g_autoptr(GString) second = work_of(json_array_get(b->launches, partner));
        if (!g_string_equal(first, second))
            return false;
    }
    return true;
}

GArray *gnaw_trace_pair(const GnawTrace *a, const GnawTrace *b) {
    g_autoptr(GArray) by_number = pair_by(a, b, number_of);
    return pairs_same_work(a, b, by_number) ? g_steal_pointer(&by_number) : pair_by(a, b, typed_work_of);
}
