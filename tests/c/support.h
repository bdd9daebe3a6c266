/* What the C tests share. */
#pragma once

#include "graph/case.h"

/* A new empty folder, removed when the running test ends. */
const char *test_folder(void);

/* Parses JSON that is written with ' for ". */
json_t *test_json(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Asserts that `error` is bad input and that its message holds `part`, then clears it. */
void test_expect_bad_input(GError **error, const char *part);
