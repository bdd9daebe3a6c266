/* String helpers that GLib lacks. */
#pragma once

#include "base/error.h"

/* The compiled pattern, which is kept for the next call with the same one. Any thread may call. */
const GRegex *gnaw_text_pattern(const char *pattern);

/* Returns a new string in which `with` replaces each match of `pattern`. Frees `text`. */
char *gnaw_text_replace(char *text, const char *pattern, const char *with);

/* Reads a size such as "4096", "512M" or "1.5 GiB", which was given for `option`. */
bool gnaw_text_size(const char *option, const char *text, uint64_t *bytes, GError **error);
