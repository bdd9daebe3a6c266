/* Telling a wrong result from rounding. gnaw.h has the comparison itself. */
#pragma once

#include "tensor/tensor.h"

#define GNAW_OWN_TOLERANCE ((GnawTolerance){-1, -1})

/* The relative error that gnaw's own rule allows a type, before any witness speaks. */
double gnaw_dtype_tolerance(const GnawDtype *dtype);
