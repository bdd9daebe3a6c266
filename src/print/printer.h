/* What the files that print a case share. */
#pragma once

#include "print/print.h"

/* Prints one function. */
typedef struct {
    GString *text;
    const GnawGraph *graph;
    const char *function; /* its name, which also starts the names of its subgraphs' functions */
    char **variables;
    GHashTable *modules; /* a set that owns its keys */
    int depth;
} GnawPrinter;

/* Short variable names for a graph's nodes, which shadow no name that the printed source uses. */
char **gnaw_print_name_variables(const GnawGraph *graph);

void gnaw_print_argument(GnawPrinter *printer, const GnawArg *arg);

/* Appends the arguments from `first` up to `end`, with commas between them. */
void gnaw_print_arguments(GnawPrinter *printer, const GnawArg *args, size_t first, size_t end);

/* Appends "(arguments from `first` on, keywords)". */
void gnaw_print_call(GnawPrinter *printer, const GnawNode *node, size_t first);

void gnaw_print_subgraph_name(GnawPrinter *printer, const char *subgraph);

/* Appends the expression for an op. */
void gnaw_print_expression(GnawPrinter *printer, const GnawNode *node);

/* Appends a statement if the op reads better as one, such as `a[i] = b`. */
bool gnaw_print_statement(GnawPrinter *printer, const GnawNode *node);

/* Dynamo cannot trace some of the higher-order ops that it makes, so they are printed as users write them.
 * The first appends such an expression; the second, any definition that it needs. */
bool gnaw_print_higher_order(GnawPrinter *printer, const GnawNode *node);
void gnaw_print_higher_order_definition(GnawPrinter *printer, const GnawNode *node);

/* Appends the source of the Triton kernels that a graph and its subgraphs launch. */
void gnaw_print_triton_sources(GString *text, const GnawGraph *graph);

/* Appends `kernel[grid](...)` if the op launches a Triton kernel. */
bool gnaw_print_triton_launch(GnawPrinter *printer, const GnawNode *node);

/* Appends the function that picks the grid for each configuration of an autotuned kernel. */
void gnaw_print_triton_grids(GnawPrinter *printer, const GnawArg *grids);
