/* How two tensors differ, as JSON: "dtypes" or "shapes" (a pair each), or else "wrong" of "count" numbers,
 * with the "index" of the worst element and its two "values" as text. Between files it may also be "forms"
 * (see GnawSavedTensor), or only the "values" of something that is no tensor. */
#pragma once

#include "base/json.h"
#include "tensor/compare.h"

/* NULL if gnaw_tensor_compare finds them the same. */
json_t *gnaw_difference_find(const GnawTensor *a, const GnawTensor *b, GnawTolerance tolerance);

/* Compares two tensors by their records in the index, when their files were not saved. The result may also
 * have the name of a "statistic" that differs, and its two "values". */
json_t *gnaw_difference_of_records(const json_t *a, const json_t *b, GnawTolerance tolerance);

/* Appends a clause such as "2 of 36 numbers differ, most at [2, 5]: 1.5 against nan". */
void gnaw_difference_append(GString *text, const json_t *difference);
