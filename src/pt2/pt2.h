/* The files of torch.export.save. */
#pragma once

#include "graph/case.h"

bool gnaw_pt2_recognises(GBytes *bytes);

/* The program as a case, with its weights and example inputs put in `store`, an existing folder; with NULL
 * they are only hashed. Updates of buffers and inputs happen in place, as in ExportedProgram.module().
 * A program without an example gets inputs that have a `fill`. Nothing in the file is executed. A fault of
 * the file is GNAW_ERROR_INPUT. */
GnawCase *gnaw_pt2_parse(GBytes *bytes, const char *store, GError **error);
