/* The outcomes of a triage's inputs, and the groups that they make. */
#pragma once

#include "base/json.h"

#define GNAW_TRIAGE_REDUCTIONS "reductions"

enum { GNAW_TRIAGE_FORMAT = 1 };

/* An outcome, as the journal stores it, has "input" and "path" as in GnawInput, a "key" for all that it
 * depends on, "seconds", and a "status":
 *
 *   reduced    in the folder "reduction" of reductions/
 *   duplicate  of that folder's bug
 *   passed     with "skipped" of its coverage, if there is any
 *   error      with a "message", the "exit" status, the "limits" that it had, and its "log" */
typedef struct GnawGroups GnawGroups;

/* `folder` is the triage's output folder. */
GnawGroups *gnaw_groups_new(const char *folder);
void gnaw_groups_free(GnawGroups *groups);

/* It takes the place of an earlier outcome of the same path. It fails if its reduction cannot be read. */
bool gnaw_groups_add(GnawGroups *groups, json_t *outcome, GError **error);

/* The last outcome of that path, or NULL. */
const json_t *gnaw_groups_outcome(const GnawGroups *groups, const char *path);

/* Paths of a few reductions of each group, the largest group's first. */
GStrv gnaw_groups_list_known(const GnawGroups *groups);

/* The contents of triage.json. */
json_t *gnaw_groups_json(const GnawGroups *groups);

/* page.c: triage.html for those contents. */
char *gnaw_triage_page(const json_t *triage, const char *folder);
/* "12 inputs: wrong-result in mul, sum" for one of their "groups". */
char *gnaw_triage_title(const json_t *group);
