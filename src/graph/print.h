/* A case as ordinary PyTorch source. Workers compile the same text that a repro holds. */
#pragma once

#include "graph/case.h"

typedef enum {
    GNAW_PRINT_NAMES = 1 << 0,   /* end each op's line with "# " and its name in the case */
    GNAW_PRINT_ORIGINS = 1 << 1, /* end it with the line of the model that it came from */
    GNAW_PRINT_TYPES = 1 << 2,   /* annotate the inputs with their dtypes and shapes */
    GNAW_PRINT_OFFLOAD =
        1 << 3, /* fetch the inputs that may wait with a load op, just before their first use */
} GnawPrintFlags;

typedef struct {
    char *source;     /* `def model(...)`, after the functions for its subgraphs */
    char **variables; /* for each node, its name in the source */
    GArray
        *parameters; /* guint: the inputs that `model` takes; the others are sizes of these, or are loaded */
    GPtrArray *modules; /* what the source needs imported besides torch, sorted */
    guint n_loads;      /* calls of `load_input(hash, shape, stride, offset, dtype, device)` */
} GnawPrinted;

GnawPrinted *gnaw_case_print(const GnawCase *kase, GnawPrintFlags flags);
void gnaw_printed_free(GnawPrinted *printed);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GnawPrinted, gnaw_printed_free)

/* For Python: the JSON text of {"source", "parameters", "modules", "marks"}. */
char *gnaw_case_print_json(const GnawCase *kase, GnawPrintFlags flags);

/* "source" defines `export`, which takes what `model` does. "weights" are the inputs that the exported module
 * holds; "all" and "inputs" are the arguments of `export` and of that module. The second is for Python. */
json_t *gnaw_print_export(const GnawCase *kase, const GnawPrinted *printed);
char *gnaw_print_export_json(const GnawCase *kase, GnawPrintFlags flags);

/* Statements for the settings that hold in the whole process, and for the compiler's "config". */
char *gnaw_print_settings(const json_t *settings);
void gnaw_print_config(GString *text, const json_t *settings);

/* Whether a script defines something of this name. Such a module is imported as _name. */
bool gnaw_print_is_hidden(const char *name);

/* Appends an argument that names no node. */
void gnaw_print_constant(GString *text, const json_t *arg);

/* Appends a Python string literal. */
void gnaw_print_string(GString *text, const char *string);

/* Appends text that is safe within one line, such as a comment. */
void gnaw_print_one_line(GString *text, const char *string);
