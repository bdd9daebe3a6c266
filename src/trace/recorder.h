/* The recorder of a traced program. gnaw.h has its functions. */
#pragma once

#include "base/process.h"
#include "tensor/tensor.h"

enum { GNAW_RECORDER_STOPPED = 112 }; /* the exit status of a process that --stop-at-nan ended */
