/* Cutting an input down to a smaller shape. */
#pragma once

#include "reduce/passes/pass.h"

/* The value of `input` with `shape`. It keeps the part that is likeliest to matter, or with `from_end` the
 * last. Integers that look like indices into an axis of `old_bound` are wrapped into `new_bound`; 0 stands
 * for any bound. NULL after an error. */
json_t *gnaw_pass_crop(GnawSearch *search, const GnawNode *input, const int64_t *shape, bool from_end,
                       int64_t old_bound, int64_t new_bound);
