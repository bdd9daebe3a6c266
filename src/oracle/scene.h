/* A scene: the folder in which a worker, or a process of the user's program, leaves what gnaw needs to know
 * of it however it ends. python/gnaw/scene.py writes it.
 *
 *   state          the phase, the number of the graph, and when the phase began
 *   answer.json    {"result": ...} or {"error": ...}
 *   stack          Python's stack at a fatal signal, or when asked
 *   suspects.json  the ops that it was working on when asked
 *   names.json     the case's name for each op of Dynamo's graph, where they differ
 *   stablehlo.json what XLA was given, for the repro; a failure's verdict gets it as "stablehlo"
 */
#pragma once

#include "oracle/verdict.h"

typedef struct {
    char phase[16]; /* "" before the first; "compile", "run", "unchecked" and "backward" are the code under
                       test */
    int graph;
    double since; /* on the clock of gnaw_now */
} GnawSceneState;

/* For the process itself to call. A kernel faults in several threads at once, and the second would end the
 * process while the first is still writing the stack. */
void gnaw_scene_delay_death(void);

GnawSceneState gnaw_scene_state(const char *scene);

static inline bool gnaw_scene_in(const GnawSceneState *state, const char *phase) {
    return g_str_equal(state->phase, phase);
}

/* One of the JSON files, or NULL if it is not there. */
json_t *gnaw_scene_read(const char *scene, const char *name);

/* The verdict for a finding, with its suspects. */
json_t *gnaw_scene_verdict(const char *scene, const json_t *finding, GError **error);

/* The verdict for a process that died in the code under test; `how` is as from gnaw_process_describe. */
json_t *gnaw_scene_crash(const char *scene, const char *how);

/* The verdict for a process that is still in the code under test. It is asked where it is, and left running.
 */
json_t *gnaw_scene_hang(const char *scene, GPid pid, double limit);
