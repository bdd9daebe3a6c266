#include "base/file.h"
#include "base/interrupt.h"
#include "cli/cli.h"
#include "print/print.h"
#include "pt2/pt2.h"
#include "tensor/saved.h"
#include "tensor/stats.h"
#include "trace/measure.h"
#include "trace/print.h"

#include <stdio.h>

enum {
    SHOWN_ELEMENTS = 8,
    /* An expanded view can have so many elements that computing its statistics would never finish. */
    MAX_REPEATED_ELEMENTS = 1 << 28,
};

static void append_case(GString *text, const GnawCase *kase, const GnawPrinted *printed) {
    guint n_ops = gnaw_case_size(kase), n_inputs = kase->graph->n_inputs;
    g_autofree char *size = g_format_size(gnaw_case_input_bytes(kase));
    if (kase->source)
        g_string_append_printf(text, "# %u lines of source, and %s of tensors\n", gnaw_case_size(kase), size);
    else
        g_string_append_printf(text, "# %u op%s on %u input%s (%s)\n", n_ops, n_ops == 1 ? "" : "s", n_inputs,
                               n_inputs == 1 ? "" : "s", size);
    for (const GnawSetting *setting = gnaw_all_settings; setting->key; setting++) {
        GnawArg value = gnaw_settings_get(&kase->settings, setting);
        if (value.kind == GNAW_ARG_NONE)
            continue;
        g_string_append_printf(text, "# %s: ", setting->key);
        gnaw_print_constant(text, &value);
        g_string_append_c(text, '\n');
    }
    for (guint i = 0; i < printed->modules->len; i++)
        g_string_append_printf(text, "import %s\n", (const char *)printed->modules->pdata[i]);
    g_string_append_printf(text, "import torch\n\n\n%s", kase->source ? kase->source : printed->source);
}

static bool show_case(const char *path, GError **error) {
    g_autoptr(GnawCase) kase = gnaw_cli_open_input(path, NULL, error);
    if (!kase)
        return false;
    g_autoptr(GnawPrinted) printed = gnaw_case_print(kase, GNAW_PRINT_ORIGINS | GNAW_PRINT_TYPES);
    g_autofree char *module = kase->module ? gnaw_module_text(kase) : NULL;
    if (gnaw_cli.json) {
        g_autoptr(json_t) json =
            json_pack("{sssIsIssso}", "kind", "case", "ops", (json_int_t)gnaw_case_size(kase), "input_bytes",
                      (json_int_t)gnaw_case_input_bytes(kase), "source",
                      module         ? module
                      : kase->source ? kase->source
                                     : printed->source,
                      "case", gnaw_case_json(kase, GNAW_ALL_ORIGINS));
        gnaw_cli_print_json(json);
    } else if (module) {
        printf("// %u op%s\n%s", gnaw_case_size(kase), gnaw_case_size(kase) == 1 ? "" : "s", module);
    } else {
        g_autoptr(GString) text = g_string_new(NULL);
        append_case(text, kase, printed);
        fputs(text->str, stdout);
    }
    return true;
}

static bool has_stats(const GnawTensor *tensor) {
    return gnaw_tensor_count(tensor) <= MAX(gnaw_tensor_span(tensor), MAX_REPEATED_ELEMENTS);
}

static void print_tensor(const GnawSavedTensor *saved) {
    const GnawTensor *tensor = &saved->tensor;
    int64_t count = gnaw_tensor_count(tensor);
    g_autoptr(GString) text = g_string_new(NULL);
    gnaw_print_one_line(text, saved->name);
    g_string_append(text, text->len ? ": " : "");
    gnaw_tensor_append_type(text, tensor);
    if (saved->form) {
        gnaw_print_one_line(g_string_append(text, " ("), saved->form);
        g_string_append_c(text, ')');
    }
    if (!g_str_equal(saved->device, "cpu"))
        gnaw_print_one_line(g_string_append(text, " on "), saved->device);
    if (count > 0 && has_stats(tensor)) {
        GnawStats stats = gnaw_tensor_stats(tensor);
        gnaw_stats_append(g_string_append(text, "  "), &stats);
    }
    for (int64_t i = 0; i < MIN(count, SHOWN_ELEMENTS); i++)
        gnaw_tensor_append_element(g_string_append(text, i ? ", " : "\n    "), tensor->dtype,
                                   gnaw_tensor_at(tensor, i));
    printf("%s%s\n", text->str, count > SHOWN_ELEMENTS ? ", ..." : "");
}

static json_t *describe_tensor(const GnawSavedTensor *saved) {
    const GnawTensor *tensor = &saved->tensor;
    json_t *json = json_pack("{sssssoso}", "name", saved->name, "dtype", tensor->dtype->name, "shape",
                             gnaw_trace_shape(tensor), "device", gnaw_json_string(saved->device));
    if (saved->form)
        json_object_set_new(json, "form", gnaw_json_string(saved->form));
    if (has_stats(tensor))
        json_object_update_new(json, gnaw_trace_measure(tensor));
    return json;
}

static void show_unread(const GnawSavedValue *value, json_t *list) {
    json_array_append_new(list, json_pack("{ssss}", "name", value->name, "what", value->text));
    g_autofree char *line =
        g_strdup_printf("%s%snot read: %s", value->name, *value->name ? ": " : "", value->text);
    g_autoptr(GString) text = g_string_new(NULL);
    gnaw_print_one_line(text, line);
    if (!gnaw_cli.json)
        puts(text->str);
}

static bool show_tensors(const char *path, GError **error) {
    gnaw_interrupt_exits(GNAW_EXIT_INTERRUPTED);
    g_autoptr(GPtrArray) values = gnaw_saved_values_new();
    g_autoptr(GPtrArray) tensors = gnaw_saved_read(path, values, error);
    if (!tensors)
        return false;
    g_autoptr(json_t) json = json_pack("{sss[]s[]}", "kind", "tensors", "tensors", "unread");
    for (guint i = 0; i < tensors->len; i++)
        if (gnaw_cli.json)
            json_array_append_new(json_object_get(json, "tensors"), describe_tensor(tensors->pdata[i]));
        else
            print_tensor(tensors->pdata[i]);
    for (guint i = 0; i < values->len; i++)
        if (((const GnawSavedValue *)values->pdata[i])->kind == GNAW_SAVED_UNREAD)
            show_unread(values->pdata[i], json_object_get(json, "unread"));
    if (gnaw_cli.json)
        gnaw_cli_print_json(json);
    else if (tensors->len == 0)
        gnaw_cli_note("%s holds no tensors", path);
    return true;
}

static bool show_trace(const char *path, GError **error) {
    gnaw_interrupt_exits(GNAW_EXIT_INTERRUPTED);
    g_autoptr(GnawTrace) trace = gnaw_trace_read(path, true, error);
    if (!trace)
        return false;
    g_autoptr(json_t) summary = gnaw_trace_summarise(trace);
    if (gnaw_cli.json) {
        g_autoptr(json_t) json =
            json_pack("{sssOsO}", "kind", "trace", "summary", summary, "launches", trace->launches);
        gnaw_cli_print_json(json);
    } else {
        g_autoptr(GString) text = g_string_new(NULL);
        gnaw_trace_append_table(text, trace);
        gnaw_trace_append_findings(text, summary);
        fputs(text->str, stdout);
    }
    return true;
}

static bool is_tensor_file(const char *path) {
    g_autoptr(GBytes) bytes = gnaw_file_map(path, UINT64_MAX, NULL);
    return bytes && gnaw_saved_recognises(bytes) && !gnaw_pt2_recognises(bytes);
}

static int show(char **argv, GError **error) {
    g_auto(GStrv) operands = gnaw_cli_parse(&gnaw_command_show, NULL, argv, 1, error);
    if (operands && is_tensor_file(operands[0]))
        show_tensors(operands[0], error);
    else if (operands && gnaw_trace_recognises(operands[0]))
        show_trace(operands[0], error);
    else if (operands)
        show_case(operands[0], error);
    return GNAW_EXIT_YES;
}

const GnawCommand gnaw_command_show = {
    "show",
    "PATH",
    "Print a case, a trace or a tensor file",
    "  gnaw show gnaw-out\n  gnaw show model.pt2\n  gnaw show --json weights.pt\n",
    show,
};
