#include "trace/difference.h"

#include "trace/measure.h"
#include "trace/print.h"

#include <inttypes.h>
#include <math.h>

static json_t *index_of(const GnawTensor *tensor, int64_t position) {
    json_t *index = json_array();
    for (int axis = tensor->rank - 1; axis >= 0; axis--) {
        json_array_insert_new(index, 0, json_integer(position % tensor->shape[axis]));
        position /= tensor->shape[axis];
    }
    return index;
}

static json_t *element_of(const GnawTensor *tensor, int64_t position) {
    g_autoptr(GString) text = g_string_new(NULL);
    gnaw_trace_append_element(text, tensor, position);
    return json_string(text->str);
}

static json_t *describe(GnawDifference found, const GnawTensor *a, const GnawTensor *b) {
    if (found.outcome == GNAW_SAME)
        return NULL;
    if (found.outcome == GNAW_OTHER_DTYPE)
        return json_pack("{s[ss]}", "dtypes", a->dtype->name, b->dtype->name);
    if (found.outcome == GNAW_OTHER_SHAPE)
        return json_pack("{s[oo]}", "shapes", gnaw_trace_shape(a), gnaw_trace_shape(b));
    GnawTensor real = gnaw_tensor_as_real(a);
    return json_pack("{sI sI so s[oo]}", "wrong", (json_int_t)found.wrong, "count",
                     (json_int_t)gnaw_tensor_count(&real), "index", index_of(a, found.worst), "values",
                     element_of(a, found.worst), element_of(b, found.worst));
}

json_t *gnaw_difference_find(const GnawTensor *a, const GnawTensor *b, GnawTolerance tolerance) {
    return describe(gnaw_tensor_compare(a, b, NULL, 0, tolerance), a, b);
}

char *gnaw_difference_text(const GnawTensor *a, const GnawTensor *b, const GnawTensor *witnesses,
                           int n_witnesses, const GnawTolerance *tolerance) {
    GnawTolerance rule = tolerance ? *tolerance : GNAW_OWN_TOLERANCE;
    GnawDifference found = gnaw_tensor_compare(a, b, witnesses, n_witnesses, rule);
    g_autoptr(json_t) difference = describe(found, a, b);
    if (!found.final)
        json_object_set_new(difference, "open", json_true());
    return difference ? gnaw_json_text(difference) : NULL;
}

static json_t *pair(const char *name, const json_t *a, const json_t *b, const char *key) {
    return json_pack("{s[O?O?]}", name, json_object_get(a, key), json_object_get(b, key));
}

static bool same_at(const json_t *a, const json_t *b, const char *key) {
    return json_equal(json_object_get(a, key), json_object_get(b, key));
}

json_t *gnaw_difference_of_records(const json_t *a, const json_t *b, GnawTolerance tolerance) {
    static const char *const statistics[] = {"nans", "infs", "min", "max", "mean"};
    if (!same_at(a, b, "dtype"))
        return pair("dtypes", a, b, "dtype");
    if (!same_at(a, b, "shape"))
        return pair("shapes", a, b, "shape");
    const GnawDtype *dtype = gnaw_dtype_find(gnaw_json_get_string(a, "dtype"));
    double largest = MAX(fabs(gnaw_json_get_number(b, "min")), fabs(gnaw_json_get_number(b, "max")));
    double allowed = tolerance.rtol >= 0 || tolerance.atol >= 0
                         ? MAX(tolerance.atol, 0) + MAX(tolerance.rtol, 0) * largest
                         : (dtype ? gnaw_dtype_tolerance(dtype) * largest : 0);
    for (size_t i = 0; i < G_N_ELEMENTS(statistics); i++) {
        bool is_count = json_is_integer(json_object_get(a, statistics[i]));
        double gap = fabs(gnaw_json_get_number(a, statistics[i]) - gnaw_json_get_number(b, statistics[i]));
        /* Always allow a tiny gap, since a mean depends on the order of summation. */
        if (gap > (is_count ? 0 : MAX(allowed, 0x1p-40 * largest))) {
            json_t *difference = pair("values", a, b, statistics[i]);
            json_object_set_new(difference, "statistic", json_string(statistics[i]));
            return difference;
        }
    }
    return NULL;
}

static void append_pair(GString *text, const json_t *values) {
    gnaw_trace_append_plain(text, json_array_get(values, 0));
    g_string_append(text, " against ");
    gnaw_trace_append_plain(text, json_array_get(values, 1));
}

void gnaw_difference_append(GString *text, const json_t *difference) {
    const json_t *values = json_object_get(difference, "values");
    if (json_object_get(difference, "dtypes")) {
        g_string_append(text, "the dtypes differ: ");
        values = json_object_get(difference, "dtypes");
    } else if (json_object_get(difference, "shapes")) {
        g_string_append(text, "the shapes differ: ");
        values = json_object_get(difference, "shapes");
    } else if (json_object_get(difference, "forms")) {
        g_string_append(text, "the forms differ: ");
        values = json_object_get(difference, "forms");
    } else if (json_object_get(difference, "statistic")) {
        g_string_append_printf(text,
                               "the statistic '%s' differs: ", gnaw_trace_text(difference, "statistic"));
    } else if (!json_object_get(difference, "wrong")) {
        g_string_append(text, "the values differ: ");
    } else {
        g_string_append_printf(text, "%" PRId64 " of %" PRId64 " numbers differ, most at ",
                               gnaw_json_get_int(difference, "wrong"),
                               gnaw_json_get_int(difference, "count"));
        gnaw_trace_append_plain(text, json_object_get(difference, "index"));
        g_string_append(text, ": ");
    }
    append_pair(text, values);
}
