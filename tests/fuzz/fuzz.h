/* What the fuzz targets share. */
#pragma once

#include "graph/case.h"
#include "tensor/saved.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Does with what a parser accepted what the commands would, and accepts NULL. */
void fuzz_use_case(const GnawCase *kase);

/* Parses a tensor file, and likewise uses what is in it. */
void fuzz_tensor_file(const uint8_t *data, size_t size, bool (*recognises)(GBytes *),
                      GPtrArray *(*parse)(GBytes *, GPtrArray *, GError **));

/* A parser either gives a result or says why not. */
void fuzz_check_outcome(const void *result, const GError *error);
