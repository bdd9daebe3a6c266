#include "report/facts.h"

#include <sys/utsname.h>

/* The value of the first of these keys that /proc/cpuinfo has, or "". */
static char *describe_processor(const char *keys) {
    g_autofree char *text = NULL;
    g_autofree char *pattern = g_strdup_printf("^(?:%s)\\s*: *(.*)$", keys);
    g_autoptr(GRegex) line = g_regex_new(pattern, G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    return g_file_get_contents("/proc/cpuinfo", &text, NULL, NULL) && g_regex_match(line, text, 0, &match)
               ? g_match_info_fetch(match, 1)
               : g_strdup("");
}

static void append_vector_isa(GString *text) {
    g_autofree char *flags = describe_processor("flags|Features|features");
    g_auto(GStrv) words = g_strsplit(flags, " ", -1);
    g_string_append(text, "Vector ISA:");
    for (char **word = words; *word; word++)
        if (g_regex_match_simple("^(sse4_2|avx.*|amx.*|f16c|fma|asimd|sve2?|bf16|i8mm|vxe?2?)$", *word, 0, 0))
            g_string_append_printf(text, " %s", *word);
    const char *limit = g_getenv("ATEN_CPU_CAPABILITY");
    g_string_append_printf(text, limit ? " (ATEN_CPU_CAPABILITY=%s)\n" : "%s\n", limit ? limit : "");
}

/* The C++ compiler that Inductor builds its kernels with. */
static void append_compiler(GString *text) {
    const char *compiler = g_getenv("CXX");
    g_autofree char *output = NULL;
    char *argv[] = {(char *)(compiler && *compiler ? compiler : "g++"), "--version", NULL};
    if (g_spawn_sync(NULL, argv, NULL, GNAW_SPAWN_TOOL, NULL, NULL, &output, NULL, NULL, NULL))
        g_string_append_printf(text, "C++ compiler: %.*s\n", (int)strcspn(output, "\n"), output);
}

char *gnaw_report_platform(const json_t *versions) {
    static const char *const software[][2] = {
        {"torch", "PyTorch"}, {"git", "PyTorch commit"}, {"jaxlib", "jaxlib"}, {"python", "Python"},
        {"gpu", "GPU"},       {"driver", "Driver"},      {"cuda", "CUDA"},     {"cudnn", "cuDNN"},
        {"triton", "Triton"}};
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(software); i++)
        if (gnaw_json_get_string(versions, software[i][0]))
            g_string_append_printf(text, "%s: %s\n", software[i][1],
                                   gnaw_json_get_string(versions, software[i][0]));
    struct utsname kernel = {0};
    uname(&kernel);
    g_autofree char *system = g_get_os_info(G_OS_INFO_KEY_PRETTY_NAME);
    g_autofree char *processor = describe_processor("model name|CPU part|cpu");
    g_string_append_printf(text, "OS: %s, kernel %s\nProcessor: %s (%s)\n", system ? system : kernel.sysname,
                           kernel.release, processor, kernel.machine);
    append_vector_isa(text);
    append_compiler(text);
    g_string_append(text, "gnaw: " GNAW_VERSION "\n");
    return g_string_free(text, FALSE);
}
