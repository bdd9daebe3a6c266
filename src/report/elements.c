#include "report/facts.h"

#include <math.h>

static bool is_beyond_tolerance(const json_t *actual, const json_t *expected, const json_t *difference) {
    const json_t *parts = json_object_get(actual, "complex"), *wanted = json_object_get(expected, "complex");
    if (parts && wanted)
        return is_beyond_tolerance(json_array_get(parts, 0), json_array_get(wanted, 0), difference) ||
               is_beyond_tolerance(json_array_get(parts, 1), json_array_get(wanted, 1), difference);
    if (!json_is_real(actual) || !json_is_real(expected))
        return !json_equal(actual, expected);
    return fabs(json_real_value(actual) - json_real_value(expected)) >
           gnaw_json_get_number(difference, "atol") +
               gnaw_json_get_number(difference, "rtol") * fabs(json_real_value(expected));
}

static void append_number(GString *text, const json_t *number, int digits) {
    const json_t *parts = json_object_get(number, "complex");
    const char *special = gnaw_json_get_string(number, "float");
    char buffer[G_ASCII_DTOSTR_BUF_SIZE], format[8];
    g_snprintf(format, sizeof format, "%%.%dg", digits);
    if (parts) {
        append_number(text, json_array_get(parts, 0), digits);
        append_number(g_string_append(text, " + "), json_array_get(parts, 1), digits);
        g_string_append_c(text, 'j');
    } else if (special) {
        g_string_append(text, special);
    } else if (json_is_real(number)) {
        g_string_append(text, g_ascii_formatd(buffer, sizeof buffer, format, json_real_value(number)));
    } else {
        gnaw_print_json_constant(text, number);
    }
}

static char *describe_number(const json_t *tensor, size_t index) {
    const char *dtype = gnaw_json_get_string(tensor, "dtype");
    bool is_wide = g_strcmp0(dtype, "float64") == 0 || g_strcmp0(dtype, "complex128") == 0;
    GString *text = g_string_new(NULL);
    append_number(text, json_array_get(json_object_get(tensor, "sample"), index), is_wide ? 16 : 7);
    return g_string_free(text, FALSE);
}

static char *describe_index(const json_t *shape, int64_t position) {
    GString *text = g_string_new("]");
    for (size_t axis = json_array_size(shape); axis-- > 0;) {
        int64_t size = MAX(gnaw_json_int_at(shape, axis), 1);
        g_autofree char *part = g_strdup_printf("%s%jd", axis ? ", " : "", (intmax_t)(position % size));
        g_string_prepend(text, part);
        position /= size;
    }
    return g_string_free(g_string_prepend_c(text, '['), FALSE);
}

static void clear_element(gpointer data) {
    GnawElement *element = data;
    g_free(element->index);
    g_free(element->expected);
    g_free(element->actual);
}

GArray *gnaw_report_elements(const json_t *difference) {
    const json_t *actual = json_object_get(difference, "actual");
    const json_t *expected = json_object_get(difference, "expected");
    GArray *elements = g_array_new(FALSE, FALSE, sizeof(GnawElement));
    g_array_set_clear_func(elements, clear_element);
    size_t index;
    json_t *wanted;
    json_array_foreach (json_object_get(expected, "sample"), index, wanted) {
        int64_t position = gnaw_json_get_int(difference, "sample_start") + (int64_t)index;
        const json_t *got = json_array_get(json_object_get(actual, "sample"), index);
        bool worst = position == gnaw_json_get_int(difference, "worst");
        GnawElement element = {describe_index(json_object_get(expected, "shape"), position),
                               describe_number(expected, index), describe_number(actual, index),
                               worst || is_beyond_tolerance(got, wanted, difference), worst};
        g_array_append_val(elements, element);
    }
    return elements;
}
