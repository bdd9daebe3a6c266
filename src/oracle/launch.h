/* The command that starts the user's program. */
#pragma once

#include "base/python.h"

/* `words` are Python's arguments, or a command such as torchrun or ./train.sh. NULL if the first is neither a
 * file nor a command, which is GNAW_ERROR_INPUT. */
GStrv gnaw_launch_command(const GnawPython *python, char **words, GError **error);

/* Whether the first word is a Python itself, as in `python -u train.py`. */
bool gnaw_launch_names_python(char **words);
