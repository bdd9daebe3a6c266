/* The inputs of a triage. */
#pragma once

#include "graph/case.h"

typedef struct {
    char *name; /* as the user has given it, or its folder */
    char *path; /* absolute */
    char hash[GNAW_HASH_SIZE];
    bool is_program; /* for gnaw run; the others are for gnaw reduce */
    guint n_gpus;    /* that it uses, or for a script, may use */
} GnawInput;

/* An array of GnawInput, each once, in the order of `paths`. A folder that is no case stands for the inputs
 * in it. One that cannot be read is listed too: its own reduction will say what is wrong. */
GPtrArray *gnaw_triage_list_inputs(char **paths, GError **error);

/* A folder with this file is the output of a triage. */
#define GNAW_TRIAGE_JOURNAL "triage.sqlite"
