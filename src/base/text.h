/* What GLib's strings lack. */
#pragma once

#include "base/error.h"

/* Frees `text`, and gives it with `with` in place of each match of the pattern. */
char *gnaw_text_replace(char *text, const char *pattern, const char *with);

/* Reads a size such as "4096", "512M" or "1.5 GiB", which was given for `option`. */
bool gnaw_text_size(const char *option, const char *text, uint64_t *bytes, GError **error);
