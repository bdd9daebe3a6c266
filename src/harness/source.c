/* The harness of a case that is source. The source defines `run(compile)`, which is called once with eager
 * mode for `compile` and once with the backend; or else it is a whole program, which has to pass without the
 * compiler. */
#include "base/text.h"
#include "harness/harness.h"

static const char load[] = "def load(name, shape, dtype):\n"
                           "    return torch.frombuffer(bytearray((INPUTS / name).read_bytes()), "
                           "dtype=dtype).view(shape).clone()\n\n";

static const char without_compiler[] =
    "import contextlib, types, unittest.mock, torch._inductor\n"
    "def export(model, *_, **__):\n"
    "    program = types.SimpleNamespace(module=lambda **_: model, run_decompositions=lambda *_, **__: "
    "program)\n"
    "    return program\n"
    "def package(program, *_, package_path='model.pt2', **__):\n"
    "    packages[str(package_path)] = program.module()\n"
    "    return package_path\n"
    "packages, without_compiler = {}, contextlib.ExitStack()\n"
    "for name, stand_in in {\n"
    "    'torch.compile': lambda model=None, **_: (lambda model: model) if model is None else model,\n"
    "    'torch.export.export': export,\n"
    "    'torch._inductor.aoti_compile_and_package': package,\n"
    "    'torch._inductor.aoti_load_package': lambda path, *_, **__: packages[str(path)],\n"
    "}.items():\n"
    "    without_compiler.enter_context(unittest.mock.patch(name, stand_in))\n";

static const GnawBackend *backend_of(const GnawCase *kase) {
    return gnaw_backend_for(&kase->settings, false);
}

static const char *eager_function(const GnawCase *kase) {
    return backend_of(kase)->exports ? "lambda model, *args, **options: model"
                                     : "lambda function, **options: function";
}

static void print_backend(GString *text, const char *name) {
    if (strchr(name, ':'))
        g_string_append_printf(text, "backend%s", strchrnul(strchr(name, ':'), '.'));
    else
        gnaw_print_string(text, name);
}

static char *compiled_function(const GnawCase *kase, const char *name) {
    const GnawBackend *backend = gnaw_backend_for(&(GnawSettings){.backend = name}, false);
    GString *text = g_string_new(backend->exports);
    if (backend->exports) {
        g_autoptr(GString) options = g_string_new(NULL);
        if (kase->settings.options.count)
            gnaw_print_constant(g_string_append(options, ", inductor_configs="), &kase->settings.options);
        g_string_replace(text, "%s", options->str, 1);
    } else if (g_str_equal(name, "inductor")) {
        g_string_append(text, "torch.compile");
    } else {
        g_string_append(text, "lambda function, **options: torch.compile(function, backend=");
        print_backend(text, name);
        g_string_append(text, ", **options)");
    }
    return g_string_free(text, FALSE);
}

static void print_imports(GString *text, const GnawCase *kase, bool is_query) {
    const GnawSettings *settings = &kase->settings;
    const char *name = gnaw_settings_backend(settings), *colon = strchr(name, ':');
    bool has_inputs = kase->graph->n_inputs && !is_query;
    g_string_append_printf(text, "%s%s%s%simport torch\n",
                           strstr(kase->source, "from __future__ import annotations")
                               ? "from __future__ import annotations\n"
                               : "",
                           has_inputs ? "import pathlib\n" : "", settings->path.count ? "import sys\n" : "",
                           has_inputs || settings->path.count ? "\n" : "");
    g_autoptr(GHashTable) folders = g_hash_table_new(g_str_hash, g_str_equal);
    gnaw_arg_foreach (folder, &settings->path)
        if (g_hash_table_add(folders, (char *)folder->text))
            gnaw_print_string(
                g_string_append(text, folder == settings->path.items ? "\nsys.path[:0] = [" : ", "),
                folder->text);
    g_string_append(text, settings->path.count ? "]\n" : "");
    gnaw_arg_foreach (module, &settings->imports)
        g_string_append_printf(text, "import %s\n", module->text);
    gnaw_arg_foreach (entry, &settings->config)
        if (g_str_has_prefix(entry->key, "torch.fx.") || g_str_has_prefix(entry->key, "torch._functorch."))
            g_string_append_printf(text, "import %.*sconfig\n",
                                   (int)(strstr(entry->key, "config.") - entry->key), entry->key);
        else if (g_str_has_prefix(entry->key, "torch._inductor.") &&
                 !strstr(text->str, "import torch._inductor"))
            g_string_append(text, "import torch._inductor.config\n");
    gnaw_print_definitions(text, settings);
    if (colon)
        g_string_append_printf(text, "from %.*s import %.*s as backend\n", (int)(colon - name), name,
                               (int)strcspn(colon + 1, "."), colon + 1);
}

/* All that comes before the two runs. */
static void print_text(GString *text, const GnawCase *kase, bool is_query) {
    const char *name = gnaw_settings_backend(&kase->settings);
    g_autofree char *source = gnaw_text_replace(
        g_strdup(kase->source), "(?m)^(from __future__ import annotations|import torch)\\n\\n*", "");
    g_autofree char *statements = gnaw_case_print_settings(kase);
    g_autoptr(GString) setup = g_string_new(statements);
    gnaw_print_config(setup, &kase->settings);
    if (kase->graph->n_inputs && !is_query)
        g_string_append(setup, "INPUTS = pathlib.Path(__file__).resolve().parent / \"inputs\"\n");
    if (kase->check == GNAW_CHECK_PROGRAM && !g_str_equal(name, "inductor")) {
        print_backend(g_string_append(setup, "torch.compile = functools.partial(torch.compile, backend="),
                      name);
        g_string_append(g_string_prepend(setup, "import functools\n"), ")\n");
    }
    print_imports(text, kase, is_query);
    const char *rest = source;
    while (g_str_has_prefix(rest, "import ") && !setup->len)
        rest = strchr(rest, '\n') + 1;
    g_string_append_len(text, source, rest - source);
    rest += strspn(rest, "\n");
    g_string_append_printf(text, "%s%s\n%s%s", setup->len ? "\n" : "", setup->str,
                           kase->graph->n_inputs ? load : "", rest);
}

static bool verify(const GnawCase *kase, GError **error) {
    const GnawBackend *backend = backend_of(kase);
    bool has_examples = g_regex_match_simple("\\bcompile\\([^\\n]*?, \\(", kase->source, 0, 0);
    if (backend->lower)
        return gnaw_bad_input(error, "the case is Python source, which the backend %s cannot run",
                              backend->name);
    return kase->check == GNAW_CHECK_PROGRAM || !backend->exports || has_examples ||
           gnaw_bad_input(error, "the source is for torch.compile, so the backend %s cannot run it",
                          backend->name);
}

char *gnaw_source_harness_text(const GnawCase *kase, GError **error) {
    static const char *const checks[] = {"results", "strides", "raises", "program"};
    if (!verify(kase, error))
        return NULL;
    const GnawBackend *backend = backend_of(kase);
    const char *name = gnaw_settings_backend(&kase->settings), *before = NULL;
    for (const char *const *earlier = backend->earlier; earlier && *earlier && !g_str_equal(*earlier, name);
         earlier++)
        before = *earlier;
    g_autoptr(GString) text = g_string_new(NULL);
    print_text(text, kase, true);
    g_autofree char *compiled = compiled_function(kase, name);
    g_autofree char *earlier = before ? compiled_function(kase, before) : NULL;
    /* A package gives plain new tensors. */
    bool is_package = backend->exports && backend->has_kernels;
    g_autoptr(json_t) json =
        json_pack("{ss ss ss ss ss? ss sb sb ss}", "check", checks[kase->check], "text", text->str, "eager",
                  eager_function(kase), "compiled", compiled, "earlier", earlier, "without_compiler",
                  without_compiler, "draws_as_eager", g_str_equal(name, "eager"), "keeps_aliasing",
                  !backend->exports, "judged", is_package ? "^(?!type)(?!.*(requires_grad|\\.grad)$)" : "");
    return gnaw_json_text(json);
}

/* The expression of a difference has a $ for what `run` returns. */
static void print_part(GString *text, const char *expression, const char *run) {
    g_autofree char *part = gnaw_text_replace(g_strdup(expression), "\\$(?=[.\\[), ]|$)", run);
    bool needs_brackets = strstr(part, " is ") || strstr(part, " == ");
    g_string_append_printf(text, needs_brackets ? "(%s)" : "%s", part);
}

static void print_assertion(GString *text, const GnawVerdict *verdict) {
    const char *expression = gnaw_json_get_string(verdict->difference, "expression");
    bool is_tensor = json_object_get(json_object_get(verdict->difference, "actual"), "dtype");
    print_part(g_string_append(text, is_tensor ? "torch.testing.assert_close(" : "assert "), expression,
               "actual");
    print_part(g_string_append(text, is_tensor ? ", " : " == "), expression, "expected");
    if (is_tensor && verdict->wrong.tolerance.rtol >= 0)
        g_string_append_printf(text, ", rtol=%.3g, atol=%.3g", verdict->wrong.tolerance.rtol,
                               verdict->wrong.tolerance.atol);
    g_string_append(text, is_tensor ? ", equal_nan=True)\n" : "\n");
}

static void print_runs(GString *text, const GnawRepro *repro) {
    const GnawCase *kase = repro->kase;
    bool compares = gnaw_json_get_string(repro->verdict->difference, "expression");
    g_autofree char *compiled = repro->without_compiler
                                    ? g_strdup(eager_function(kase))
                                    : compiled_function(kase, gnaw_settings_backend(&kase->settings));
    g_autoptr(GString) check = g_string_new(NULL);
    if (kase->check == GNAW_CHECK_RAISES && !compares && repro->verdict->kind == GNAW_WRONG_RESULT) {
        g_string_printf(check,
                        "try:\n    run(%s)\nexcept Exception:\n    pass  # as in eager mode\nelse:\n    "
                        "raise AssertionError(",
                        compiled);
        gnaw_print_string(check, repro->verdict->signature);
        g_string_append(check, ")\n");
    } else {
        g_string_append_printf(text, "%srun(%s)\n", compares ? "expected = " : "", eager_function(kase));
        g_string_printf(check, "%srun(%s)\n", compares ? "actual = " : "", compiled);
    }
    if (compares)
        print_assertion(check, repro->verdict);
    if (repro->runs > 1) {
        g_string_prepend(g_string_truncate(check, check->len - 1), "\ntorch.compiler.reset()\n");
        g_string_replace(check, "\n", "\n    ", 0);
        g_string_append_printf(text, "for _ in range(%u):  # it does not fail every time", repro->runs);
    }
    g_string_append_printf(text, "%s%s", check->str, repro->runs > 1 ? "\n" : "");
}

bool gnaw_repro_write_source(const GnawRepro *repro, GError **error) {
    const GnawCase *kase = repro->kase;
    bool is_program = kase->check == GNAW_CHECK_PROGRAM;
    g_autoptr(GString) text = g_string_new(NULL);
    gnaw_repro_print_title(text, repro);
    if (repro->hang_limit)
        g_string_append_printf(text,
                               "import faulthandler\n\nfaulthandler.dump_traceback_later(%.0f, exit=True)\n",
                               10 + repro->hang_limit);
    if (is_program && repro->without_compiler)
        g_string_append(text, without_compiler);
    gsize start = text->len;
    print_text(text, kase, false);
    /* Only a docstring may come before that import. */
    if ((repro->hang_limit || (is_program && repro->without_compiler)) &&
        g_str_has_prefix(text->str + start, "from __future__")) {
        g_string_erase(text, start, strcspn(text->str + start, "\n") + 1);
        g_string_prepend(text, "from __future__ import annotations\n");
    }
    if (!is_program)
        print_runs(g_string_append_c(text, '\n'), repro);
    g_autoptr(GHashTable) files = g_hash_table_new(g_str_hash, g_str_equal);
    gnaw_case_add_hashes(kase, files);
    return verify(kase, error) && gnaw_repro_save(repro, text->str, files, error);
}
