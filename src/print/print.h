/* A case's graph as ordinary PyTorch source. */
#pragma once

#include "graph/case.h"

typedef enum {
    GNAW_PRINT_NAMES = 1 << 0,   /* end each op's line with "# " and its name in the case */
    GNAW_PRINT_ORIGINS = 1 << 1, /* end it with the line of the model that it came from */
    GNAW_PRINT_TYPES = 1 << 2,   /* annotate the inputs with their dtypes and shapes */
    GNAW_PRINT_OFFLOAD =
        1 << 3, /* fetch inputs with a load op, just before their first use, where that is sound */
    GNAW_PRINT_MODULE = 1 << 4, /* as the `forward` of a class `Model`, not as a function `model` */
    GNAW_PRINT_DEL = 1 << 5,    /* delete each large value after its last use, so that eager mode frees it */
} GnawPrintFlags;

typedef struct {
    char *source;     /* the model, after the functions for its subgraphs */
    char **variables; /* for each node, its name in the source */
    GArray *
        parameters; /* guint: the inputs that the model takes; the others are sizes of these, or are loaded */
    GArray
        *loaded; /* guint: those that it gets from `load_input(hash, shape, stride, offset, dtype, device)` */
    GPtrArray *modules; /* what the source needs after `import`, besides torch; sorted */
} GnawPrinted;

GnawPrinted *gnaw_case_print(const GnawCase *kase, GnawPrintFlags flags);
void gnaw_printed_free(GnawPrinted *printed);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GnawPrinted, gnaw_printed_free)

/* The setting "definitions". A worker runs it before any job, so only a repro holds it. */
void gnaw_print_definitions(GString *text, const GnawSettings *settings);

/* Appends the statements for the compiler's `config`. gnaw.h has those for the other settings. */
void gnaw_print_config(GString *text, const GnawSettings *settings);

/* Each appends an argument that names no node. */
void gnaw_print_constant(GString *text, const GnawArg *arg);
void gnaw_print_json_constant(GString *text, const json_t *json);
/* Appends "1, 2, 3". */
void gnaw_print_numbers(GString *text, const int64_t *numbers, int count);
/* Appends a Python string literal. */
void gnaw_print_string(GString *text, const char *string);
/* Appends text that is safe within one line, such as a comment. */
void gnaw_print_one_line(GString *text, const char *string);
