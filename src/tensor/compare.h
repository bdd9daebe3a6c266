/* Telling a wrong result from rounding. gnaw.h has the comparison itself. */
#pragma once

#include "tensor/tensor.h"

#define GNAW_OWN_TOLERANCE ((GnawTolerance){-1, -1})

/* The relative tolerance for a dtype (`t` in docs/judging.md), before measured rounding noise is added. */
double gnaw_dtype_tolerance(const GnawDtype *dtype);
