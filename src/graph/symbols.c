#include "graph/symbols.h"

bool gnaw_case_is_dynamic(const GnawCase *kase) {
    gnaw_foreach_input (input, kase->graph)
        if (input->value->symbols || input->value->symbol)
            return true;
    return false;
}

GnawMarks *gnaw_case_marks(const GnawCase *kase) {
    GnawMarks *marks = g_new0(GnawMarks, kase->graph->n_inputs + 1);
    g_autoptr(GHashTable) first_symbols = g_hash_table_new(NULL, NULL); /* by size */
    for (guint i = 0, end = gnaw_case_is_dynamic(kase) ? kase->graph->n_inputs : 0; i < end; i++) {
        const GnawValue *value = kase->graph->nodes[i].value;
        for (int axis = 0; axis < value->rank; axis++) {
            const char *symbol = gnaw_value_symbol(value, axis);
            const char *first = g_hash_table_lookup(first_symbols, GSIZE_TO_POINTER(value->shape[axis]));
            if (value->shape[axis] < 2) /* always static */
                continue;
            if (!symbol)
                marks[i].static_axes |= UINT64_C(1) << axis;
            else if (!first)
                g_hash_table_insert(first_symbols, GSIZE_TO_POINTER(value->shape[axis]), (char *)symbol);
            else if (!g_str_equal(first, symbol))
                marks[i].dynamic_axes |= UINT64_C(1) << axis;
        }
    }
    return marks;
}
