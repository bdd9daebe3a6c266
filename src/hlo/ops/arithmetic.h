/* Python's arithmetic, which tensors and numbers share. */
#pragma once

#include "hlo/compute.h"

Hlo hlo_floor_divide(Hlo x, Hlo y);
Hlo hlo_modulo(Hlo x, Hlo y);
Hlo hlo_power(Hlo base, Hlo exponent);
/* Rounds towards zero. */
Hlo hlo_truncate(Hlo x);
