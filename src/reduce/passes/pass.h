/* A pass only says what could be simpler; table.c does the asking. */
#pragma once

#include "graph/edit.h"
#include "reduce/steps.h"

typedef struct {
    const char *phase;
    /* Appends the moves that might simplify the best case, the boldest first. A move is any JSON object. It
     * is tried once, and known again by its "id" if it has one, or else by all of it. */
    void (*list)(GnawSearch *search, json_t *moves);
    /* The best case after a move, or NULL. A pass need not know what the ops mean: while eager mode refuses a
     * variant, it is asked for the next, up to `n_variants`. */
    GnawCase *(*apply)(GnawSearch *search, const json_t *move, int variant);
    int n_variants;
    /* It changes what an op may read or write, and relies on eager mode to refuse what is out of bounds. */
    bool needs_bounds_checks;
} GnawPass;

extern const GnawPass gnaw_pass_outputs, gnaw_pass_kinds, gnaw_pass_ops, gnaw_pass_bypass, gnaw_pass_inline,
    gnaw_pass_bodies, gnaw_pass_settings, gnaw_pass_flags, gnaw_pass_symbols, gnaw_pass_layout,
    gnaw_pass_sizes, gnaw_pass_axes, gnaw_pass_values, gnaw_pass_arguments;

/* The node of the best case that a move names under `key`, or NULL. */
const GnawNode *gnaw_pass_node(const GnawSearch *search, const json_t *move, const char *key);

/* The best case with another graph (stolen) of the same nodes, less those that nothing depends on any more.
 */
GnawCase *gnaw_pass_keep_live(GnawSearch *search, json_t *graph);

/* The best case with each input's value changed: `change` gives a new one, or NULL to keep it. If the move
 * names an "input", only that one is changed. */
typedef json_t *(*GnawInputChange)(GnawSearch *search, const GnawNode *input, const json_t *move);
GnawCase *gnaw_pass_change_inputs(GnawSearch *search, const json_t *move, GnawInputChange change);

/* Steals a case, and gives it back after gnaw_arg_map over the arguments of its ops. */
GnawCase *gnaw_pass_change_arguments(GnawCase *kase, json_t *(*replace)(const json_t *arg, void *data),
                                     void *data);

/* Appends a move (stolen) for all inputs together if `applies` to several, and then one for each. */
void gnaw_pass_list_inputs(GnawSearch *search, json_t *moves, json_t *move,
                           bool (*applies)(const json_t *value, const json_t *move));

/* Whether a tensor value has its storage to itself, and fills it. */
bool gnaw_pass_is_dense(const json_t *value);

/* A copy of a value with another layout. */
json_t *gnaw_pass_with_layout(const json_t *value, const GnawTensor *layout);

/* Packs `tensor`, so that its axes lie in memory in the order that they did, and gives its bytes if it has
 * data. */
GBytes *gnaw_pass_pack_in_order(GnawTensor *tensor);

/* A copy of a value that holds `bytes` in this layout. NULL after an error. */
json_t *gnaw_pass_with_data(GnawSearch *search, const json_t *value, const GnawTensor *layout, GBytes *bytes);
