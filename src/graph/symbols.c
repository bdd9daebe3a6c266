#include "graph/symbols.h"

bool gnaw_case_is_dynamic(const GnawCase *kase) {
    for (guint i = 0; i < kase->graph->n_inputs; i++)
        if (json_object_get(kase->graph->nodes[i].value, "sym"))
            return true;
    return false;
}

json_t *gnaw_case_marks(const GnawCase *kase) {
    json_t *marks = json_array();
    g_autoptr(GHashTable) first_symbols = g_hash_table_new(NULL, NULL); /* by size */
    for (guint i = 0, end = gnaw_case_is_dynamic(kase) ? kase->graph->n_inputs : 0; i < end; i++) {
        const json_t *value = kase->graph->nodes[i].value, *shape = json_object_get(value, "shape");
        json_t *static_axes = json_array(), *own_axes = json_array();
        for (size_t axis = 0; gnaw_value_is_tensor(value) && axis < json_array_size(shape); axis++) {
            const char *symbol = gnaw_value_symbol(value, axis);
            gsize size = gnaw_json_int_at(shape, axis);
            const char *first = g_hash_table_lookup(first_symbols, GSIZE_TO_POINTER(size));
            if (size < 2) /* always static */
                continue;
            if (!symbol)
                json_array_append_new(static_axes, json_integer((json_int_t)axis));
            else if (!first)
                g_hash_table_insert(first_symbols, GSIZE_TO_POINTER(size), (char *)symbol);
            else if (!g_str_equal(first, symbol))
                json_array_append_new(own_axes, json_integer((json_int_t)axis));
        }
        json_array_append_new(marks, json_pack("{soso}", "static", static_axes, "own", own_axes));
    }
    return marks;
}
