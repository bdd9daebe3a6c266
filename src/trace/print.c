#include "trace/print.h"

#include "tensor/stats.h"
#include "trace/difference.h"

#include <inttypes.h>
#include <math.h>

void gnaw_trace_append_plain(GString *text, const json_t *value) {
    char digits[G_ASCII_DTOSTR_BUF_SIZE];
    if (json_is_array(value)) {
        g_string_append_c(text, '[');
        for (size_t i = 0; i < json_array_size(value); i++) {
            g_string_append(text, i ? ", " : "");
            gnaw_trace_append_plain(text, json_array_get(value, i));
        }
        g_string_append_c(text, ']');
    } else if (json_is_integer(value)) {
        g_string_append_printf(text, "%" PRId64, (int64_t)json_integer_value(value));
    } else if (json_is_real(value)) {
        g_string_append(text, g_ascii_formatd(digits, sizeof digits, "%.9g", json_real_value(value)));
    } else {
        g_string_append(text, json_is_string(value) ? json_string_value(value) : "-");
    }
}

void gnaw_trace_append_element(GString *text, const GnawTensor *tensor, int64_t position) {
    g_autoptr(GString) element = g_string_new(NULL);
    gnaw_tensor_append_element(element, tensor->dtype, gnaw_tensor_at(tensor, position));
    g_string_replace(element, "torch.", "", 0);
    g_string_append(text, element->str);
}

static double statistic(const json_t *tensor, const char *key) {
    return json_is_number(json_object_get(tensor, key)) ? gnaw_json_get_number(tensor, key) : NAN;
}

static void append_tensor(GString *text, const json_t *tensor, const char *label) {
    g_autoptr(GString) type = g_string_new(gnaw_trace_text(tensor, "dtype"));
    gnaw_trace_append_plain(type, json_object_get(tensor, "shape"));
    g_string_append_printf(text, "    %-5s %-16s %-24s ", label, gnaw_trace_text(tensor, "name"), type->str);
    GnawStats stats = {statistic(tensor, "min"), statistic(tensor, "max"), statistic(tensor, "mean"),
                       .nans = gnaw_json_get_int(tensor, "nans"), .infs = gnaw_json_get_int(tensor, "infs")};
    if (json_object_get(tensor, "unread"))
        g_string_append(text, gnaw_trace_text(tensor, "unread"));
    else if (json_object_get(tensor, "nans"))
        gnaw_stats_append(text, &stats);
    g_string_append_c(text, '\n');
}

void gnaw_trace_append_tensors(GString *text, const json_t *tensors, const char *phase) {
    for (size_t i = 0; i < json_array_size(tensors); i++) {
        const json_t *tensor = json_array_get(tensors, i);
        bool unset = g_str_equal(phase, "before") && !gnaw_trace_is_read(tensor);
        append_tensor(text, tensor, unset ? "unset" : gnaw_trace_text(tensor, "role"));
        if (!unset && json_object_get(tensor, "elements"))
            g_string_append_printf(text, "%10s%s\n", "", gnaw_trace_text(tensor, "elements"));
    }
}

static char *line_of(const json_t *op) {
    if (!json_object_get(op, "file"))
        return NULL;
    const char *module = gnaw_trace_text(op, "module");
    return g_strdup_printf("%s:%" PRId64 "%s%s: %s", gnaw_trace_text(op, "file"),
                           gnaw_json_get_int(op, "line"), *module ? ", in " : "", module,
                           gnaw_trace_text(op, "code"));
}

static char *target_of(const json_t *op) {
    return g_strdup(gnaw_trace_text(op, "target"));
}

/* The distinct strings that `describe` returns for the ops. */
static GStrv distinct(const json_t *ops, char *(*describe)(const json_t *op)) {
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (size_t i = 0; i < json_array_size(ops); i++) {
        char *said = describe(json_array_get(ops, i));
        if (said && g_hash_table_add(seen, said))
            g_strv_builder_add(builder, said);
    }
    return g_strv_builder_end(builder);
}

void gnaw_trace_append_ops(GString *text, const json_t *ops) {
    g_auto(GStrv) targets = distinct(ops, target_of);
    g_auto(GStrv) lines = distinct(ops, line_of);
    g_autofree char *joined = g_strjoinv(", ", targets);
    if (*joined)
        g_string_append_printf(text, "    ops   %s\n", joined);
    for (char **line = lines; *line; line++)
        g_string_append_printf(text, "    from  %s\n", *line);
}

void gnaw_trace_append_launch(GString *text, const json_t *named) {
    g_string_append_printf(text, "launch %" PRId64 ", %s", gnaw_json_get_int(named, "launch"),
                           gnaw_trace_text(named, "kernel"));
}

static void append_check(GString *text, const json_t *check) {
    const json_t *difference = json_object_get(check, "difference");
    g_string_append_printf(text, "    blame %-16s ", gnaw_trace_text(check, "tensor"));
    if (json_object_get(check, "unknown"))
        g_string_append_printf(text, "unknown: %s", gnaw_trace_text(check, "unknown"));
    else
        g_string_append(text, difference ? "WRONG: " : "agrees with eager mode");
    if (difference)
        gnaw_difference_append(text, difference);
    g_string_append_c(text, '\n');
}

static void append_those(GString *text, const json_t *tensors, bool (*counts)(const json_t *),
                         const char *label) {
    for (size_t i = 0; i < json_array_size(tensors); i++)
        if (counts(json_array_get(tensors, i)))
            append_tensor(text, json_array_get(tensors, i), label);
}

void gnaw_trace_append_table(GString *text, const GnawTrace *trace) {
    for (size_t i = 0; i < json_array_size(trace->launches); i++) {
        const json_t *launch = json_array_get(trace->launches, i), *site = json_object_get(launch, "site");
        const json_t *after = json_object_get(launch, "after"), *checks = json_object_get(launch, "checks");
        g_string_append_printf(text, "[%" PRId64 "] %s (%s, %s)%s\n", gnaw_json_get_int(launch, "launch"),
                               gnaw_trace_kernel(launch), gnaw_trace_text(site, "kind"),
                               gnaw_trace_text(site, "graph"), after ? "" : " never returned");
        gnaw_trace_append_ops(text, json_object_get(site, "ops"));
        append_those(text, json_object_get(launch, "before"), gnaw_trace_is_read, "in");
        append_those(text, after, gnaw_trace_is_written, "out");
        for (size_t c = 0; c < json_array_size(checks); c++)
            append_check(text, json_array_get(checks, c));
    }
}

void gnaw_trace_append_verdict(GString *text, const json_t *blame) {
    g_string_append(text, gnaw_json_get_bool(blame, "unfinished") ? "The kernel that never returned is "
                                                                  : "The first wrong kernel is ");
    gnaw_trace_append_launch(text, blame);
    g_string_append(text, ".\n");
}

static void append_wrong_kernel(GString *text, const json_t *blame) {
    const json_t *output = json_object_get(blame, "output"), *ops = json_object_get(output, "ops");
    const json_t *suspects = json_object_get(output, "suspects");
    gnaw_trace_append_verdict(text, blame);
    g_string_append_printf(text, "Its output %s is not eager mode's: ", gnaw_trace_text(output, "tensor"));
    gnaw_difference_append(text, json_object_get(output, "difference"));
    g_string_append(text, ".\n");
    gnaw_trace_append_ops(text, ops);
    if (json_array_size(suspects)) {
        g_string_append(text, "The fault may also lie in a launch that feeds it and could not be checked: ");
        gnaw_trace_append_plain(text, suspects);
        g_string_append(text, ".\n");
    }
}

static void append_blame(GString *text, const json_t *blame) {
    int64_t checked = gnaw_json_get_int(blame, "checked"), unchecked = gnaw_json_get_int(blame, "unchecked");
    if (json_object_get(blame, "kernel"))
        append_wrong_kernel(text, blame);
    else
        g_string_append(text, checked
                                  ? "No kernel's output that could be checked differs from eager mode's.\n"
                                  : "No kernel's output could be checked against eager mode.\n");
    g_string_append_printf(text, "Outputs checked: %" PRId64 ". Not matched to an op's value: %" PRId64 ".\n",
                           checked, unchecked);
}

static void append_finding(GString *text, const char *lead, const json_t *named) {
    if (!named)
        return;
    g_string_append(text, lead);
    gnaw_trace_append_launch(text, named);
    g_string_append(text, ".\n");
    gnaw_trace_append_ops(text, json_object_get(named, "ops"));
}

void gnaw_trace_append_findings(GString *text, const json_t *summary) {
    if (json_object_get(summary, "unsaved"))
        g_string_append_printf(text,
                               "From launch %" PRId64 " on, tensors are past --max-bytes and not saved.\n",
                               gnaw_json_get_int(summary, "unsaved"));
    append_finding(text, "The first kernel that makes a NaN is ", json_object_get(summary, "first_nan"));
    append_finding(text, "The kernel that never returned is ", json_object_get(summary, "unfinished"));
    if (json_object_get(summary, "blame"))
        append_blame(text, json_object_get(summary, "blame"));
}
