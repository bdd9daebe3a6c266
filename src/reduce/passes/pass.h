/* What the passes over graphs share. A pass need not know what the ops mean: it guesses, and eager mode
 * refuses a wrong guess. Nothing refuses one for a user's Triton kernel, so the passes that change what an op
 * may read or write leave a case that has such a kernel alone. */
#pragma once

#include "graph/devices.h"
#include "graph/draft.h"
#include "reduce/subject.h"
#include "search/steps.h"

extern const GnawPass gnaw_pass_outputs, gnaw_pass_kinds, gnaw_pass_ops, gnaw_pass_bypass, gnaw_pass_inline,
    gnaw_pass_bodies, gnaw_pass_regions, gnaw_pass_settings, gnaw_pass_flags, gnaw_pass_symbols,
    gnaw_pass_layout, gnaw_pass_sizes, gnaw_pass_axes, gnaw_pass_values, gnaw_pass_keywords,
    gnaw_pass_arguments;

/* Finishes a draft of the best case in which only the uses of nodes have changed, and drops what nothing
 * depends on any more. */
GnawCase *gnaw_pass_keep_live(GnawSearch *search, GnawDraft *draft);

/* A change to the inputs. The pass says what each `way` means. */
typedef struct {
    const GnawNode *input; /* NULL for all */
    int way;
} GnawInputMove;

/* Adds one move for all inputs together, if `applies` to several; or else, with `each`, one for each. */
void gnaw_pass_list_inputs(GnawSearch *search, GnawMoves *moves, int way, bool each,
                           bool (*applies)(const GnawValue *value, int way));

/* An input of the best case, while it is being changed. */
typedef struct {
    GnawSearch *search;
    GnawArena *arena;
    const GnawNode *input;
    GnawValue *value; /* a copy of the input's, to change */
} GnawInputEdit;

/* A draft of the best case in which `change` has been called for the input `only`, or for all if that is
 * NULL. */
GnawDraft gnaw_pass_change_inputs(GnawSearch *search, const GnawNode *only,
                                  void (*change)(const GnawInputEdit *edit, const void *move),
                                  const void *move);

/* gnaw_case_map_input, whose error becomes the search's. */
GBytes *gnaw_pass_map(const GnawInputEdit *edit, GnawTensor *tensor);
/* Gives the input a storage of its own that holds `bytes`, in this layout. */
void gnaw_pass_set_data(const GnawInputEdit *edit, const GnawTensor *layout, GBytes *bytes);

/* The number with two significant digits. */
double gnaw_pass_shorten(double number);

/* crop.c: cuts the input down to `shape`. It keeps the part that is likeliest to matter, or with `from_end`
 * another. Integers that look like indices into an axis of `old_bound` are wrapped into `new_bound`; 0 stands
 * for any bound. */
void gnaw_pass_crop(const GnawInputEdit *edit, const int64_t *shape, bool from_end, int64_t old_bound,
                    int64_t new_bound);
