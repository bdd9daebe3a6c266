/* A verdict is a JSON object:
 *
 *   kind        "ok", "invalid", "compile-error", "runtime-error", "wrong-result", "crash" or "hang"
 *   signature   for a failure, what tells it from other bugs
 *   message     for people
 *   seconds     how long the query took
 *   suspects    names of the ops that the evidence points to
 *   early       the failure comes before any kernel is built
 *   overrun     a kernel wrote past the end of its buffer
 *   gpu_fault   a kernel failed an assert or made an illegal access on a GPU
 *   difference  for a wrong result, as in docs/commands.md
 *   unjudged    "ok" only says that it ran, since it draws other random numbers than eager mode
 *   memory      "invalid" because it ran out of memory
 *   eager       "invalid" because eager mode raised
 */
#pragma once

#include "graph/case.h"

json_t *gnaw_verdict_new(const char *kind, const char *signature, const char *message);

json_t *gnaw_verdict_invalid(const char *message);

/* Whether an exception's type and message say that memory ran out, on the host or on a GPU. */
bool gnaw_verdict_is_out_of_memory(const char *message);

bool gnaw_verdict_is(const json_t *verdict, const char *kind);
bool gnaw_verdict_is_failure(const json_t *verdict);
bool gnaw_verdict_same_bug(const json_t *a, const json_t *b);

/* A memory fault shows as a crash in one run, and as a wrong result in another. */
bool gnaw_verdict_may_be_same_bug(const json_t *a, const json_t *b);

/* The verdict for what python/gnaw/judge/trial.py found. Fails only if the user's command cannot be run. */
json_t *gnaw_verdict_from_finding(const json_t *finding, GError **error);

/* Whether a stack, innermost frame first, is clear of building kernels. */
bool gnaw_verdict_stack_is_early(const json_t *frames);

/* Steals a verdict. A failure whose message holds `text` gets that as its signature, and any other is "ok".
 * With NULL for either, it is given back as it is. */
json_t *gnaw_verdict_require(json_t *verdict, const char *text);

/* Whether this exit status of a user's command says that it ran, and that the bug is not there. */
bool gnaw_verdict_command_passes(int64_t status);
