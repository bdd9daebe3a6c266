/* What issue.md and report.html are made from, and their parts. */
#pragma once

#include "print/print.h"

/* Leaving descriptors open lets GLib use posix_spawn instead of fork. They are all close-on-exec anyway. */
#define GNAW_SPAWN_TOOL (G_SPAWN_SEARCH_PATH | G_SPAWN_STDERR_TO_DEV_NULL | G_SPAWN_LEAVE_DESCRIPTORS_OPEN)

typedef struct {
    const GnawCase *kase;
    const json_t *result, *failure;
    const char *folder;
    const char *title;
    const char *lead;   /* a few sentences on what goes wrong, with no text from the user */
    const char *repro;  /* the text of repro.py */
    const char *module; /* that of repro.mlir, or NULL */
    const char *platform;
} GnawFacts;

/* "name: value" lines about the software and the processor. `versions` is that of result.json. */
char *gnaw_report_platform(const json_t *versions);

/* The text without home folders, and without the user's name in paths. */
char *gnaw_report_anonymise(const char *text);

/* Lines of Python for an object of settings and their values. */
char *gnaw_report_settings(const json_t *settings);
/* Those of which each makes the failure go away. Empty if none is known. */
char *gnaw_report_workarounds(const GnawFacts *facts);

/* The custom op at fault, and what torch.library.opcheck says of it; or NULL. */
char *gnaw_report_opcheck(const GnawFacts *facts);

char *gnaw_report_issue(const GnawFacts *facts);
char *gnaw_report_page(const GnawFacts *facts);

/* The elements around the worst one of a wrong result; see "difference" in docs/commands.md. */
typedef struct {
    char *index, *expected, *actual;
    bool wrong, worst;
} GnawElement;

GArray *gnaw_report_elements(const json_t *difference);

/* Appends text, anonymised, as the content of an HTML element or attribute. NULL is empty. */
void gnaw_page_text(GString *page, const char *text);
void gnaw_page_element(GString *page, const char *tag, const char *text);
/* A page up to its heading. */
GString *gnaw_page_begin(const char *title);

/* Each appends the body of a section of the page. An op is linked to the element "op-" and its node's index.
 */
void gnaw_page_drawing(GString *page, const GnawFacts *facts, const GnawPrinted *printed);
void gnaw_page_history(GString *page, const json_t *history, double seconds);
