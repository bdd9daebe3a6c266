#include "base/error.h"

G_DEFINE_QUARK(gnaw, gnaw_error)
