#include "reduce/passes/pass.h"
#include "source/edit.h"

static const GnawPass *const cutting[] = {
    &gnaw_pass_unused,   &gnaw_pass_tensors,     &gnaw_pass_returns, &gnaw_pass_statements,
    &gnaw_pass_blocks,   &gnaw_pass_expressions, &gnaw_pass_items,   &gnaw_pass_parameters,
    &gnaw_pass_settings, &gnaw_pass_variables,   &gnaw_pass_numbers, NULL};
static const GnawPass *const shrinking[] = {NULL};

static guint size(const void *kase) {
    return gnaw_source_count_tokens(((const GnawCase *)kase)->source);
}

static GnawParts split(G_GNUC_UNUSED GnawSearch *search, G_GNUC_UNUSED const void *kase) {
    return (GnawParts){0};
}

static void *make_judgeable(GnawSearch *search) {
    return gnaw_case_with_config(search->best.subject, GNAW_EAGER_RANDOMNESS, GNAW_ARG_OF_BOOL(true));
}

/* The same code, without what the edits have left in its text, and with all imports that a script needs. */
static void *refresh(GnawSearch *search) {
    const GnawSourceTable *table = gnaw_search_table(search);
    g_autofree char *text =
        table ? g_strconcat(table->imports ? table->imports : "", table->text, NULL) : NULL;
    return text ? gnaw_case_with_source(search->best.subject, text) : NULL;
}

const GnawSubjectType gnaw_source_subject = {
    .ref = (void *(*)(const void *))gnaw_case_ref,
    .unref = (GDestroyNotify)gnaw_case_unref,
    .key = (void (*)(const void *, char *))gnaw_case_key,
    .size = size,
    .split = split,
    .free_parts = (GDestroyNotify)gnaw_source_table_free,
    .cutting = cutting,
    .shrinking = shrinking,
    .begin = gnaw_source_begin,
    .make_judgeable = make_judgeable,
    .refresh = refresh,
};
