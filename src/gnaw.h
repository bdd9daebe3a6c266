/* All that libgnaw.so offers: to gnaw's Python package, and to the hooks in generated C++. The rest is
 * hidden.
 *
 * python/gnaw/native makes its binding from this file, and the list of exported symbols is made from it too.
 * So it keeps to plain declarations. A returned `char *` is the caller's, to be freed with gnaw_free. A
 * function that takes a GError ** sets it when it fails. JSON is passed as text. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct _GError GError; // NOLINT: this is GLib's name
typedef struct GnawCase GnawCase;
typedef struct GnawDtype GnawDtype;
typedef struct GnawLaunch GnawLaunch;

void gnaw_free(void *memory);
void *gnaw_copy_text(const char *text);

/* Whether the user's input is at fault, rather than gnaw or the machine. */
bool gnaw_error_is_bad_input(const GError *error);
/* Frees the error, and gives its message. */
char *gnaw_error_take_message(GError *error);

/* Tensors */

enum {
    GNAW_MAX_RANK = 64,
    GNAW_HASH_SIZE = 33, /* 32 hex digits of XXH3-128, and a NUL */
    GNAW_PROBES = 4,     /* how many nudged float64 runs must fail to explain a difference before it counts */
};

/* A strided view of memory that someone else owns. */
typedef struct {
    const void *data; /* the first element */
    const GnawDtype *dtype;
    int rank;
    int64_t shape[GNAW_MAX_RANK + 1];  /* the spare axis is for the parts of complex numbers */
    int64_t stride[GNAW_MAX_RANK + 1]; /* in elements */
} GnawTensor;

/* By its name in torch. NULL for an unknown name, or for NULL. */
const GnawDtype *gnaw_dtype_find(const char *name);

void gnaw_store_hash(const void *data, size_t size, char hash[GNAW_HASH_SIZE]);
/* Writes the bytes unless they are there already. The store's folder must exist. */
bool gnaw_store_put(const char *store, const void *data, size_t size, char hash[GNAW_HASH_SIZE],
                    GError **error);

/* Writes in row-major order, whole or not at all. A dtype that NumPy lacks, such as bfloat16, is written as
 * numpy.save writes those of ml_dtypes: as raw items of its size ("<V2"). */
bool gnaw_npy_write(const char *path, const GnawTensor *tensor, GError **error);

/* Telling a wrong result from rounding; docs/judging.md gives the rule. */

/* With either part at 0 or above, |actual - expected| <= atol + rtol |expected| replaces gnaw's own rule. */
typedef struct {
    double rtol, atol;
} GnawTolerance;

typedef enum { GNAW_SAME, GNAW_OTHER_DTYPE, GNAW_OTHER_SHAPE, GNAW_OTHER_VALUES } GnawOutcome;

typedef struct {
    GnawOutcome outcome;
    bool final;              /* more float64 runs could not explain the difference */
    int64_t wrong;           /* how many numbers are; a complex element is two */
    int64_t worst;           /* the row-major position of the element that is furthest off */
    double actual, expected; /* the numbers there */
    GnawTolerance allowed;   /* a plain tolerance against `expected` that a healthy result stays within */
    bool is_gross;           /* only a jump in some op's result could let more float64 runs explain it */
} GnawDifference;

/* Compares `actual` with `expected`. `witnesses` are other runs of the same graph that show how far rounding
 * can move it: none, or a float64 run followed by up to GNAW_PROBES nudged ones. A witness of another shape
 * is ignored. More witnesses never turn GNAW_SAME into a difference. */
GnawDifference gnaw_tensor_compare(const GnawTensor *actual, const GnawTensor *expected,
                                   const GnawTensor *witnesses, int n_witnesses, GnawTolerance tolerance);

/* The same as the JSON of a trace's difference, which has "open" if one more witness could still explain it.
 * Without a `tolerance` it takes gnaw's own. */
char *gnaw_difference_text(const GnawTensor *a, const GnawTensor *b, const GnawTensor *witnesses,
                           int n_witnesses, const GnawTolerance *tolerance);

/* Whether an op of this target is known to change its result little if its operands change little. */
bool gnaw_is_continuous(const char *target);

/* Moves each number of a float64 result that `rounded_to` cannot hold exactly by about `times` its rounding
 * error, in a direction that depends on the number and on `probe` (from 0). Equal numbers stay equal. */
void gnaw_tensor_nudge(double *numbers, int64_t count, const GnawDtype *rounded_to, double times, int probe);

/* What torch's flags allow on a GPU. */
typedef struct {
    bool matmul_tf32, convolution_tf32, rnn_tf32;
    bool float16_reduction, bfloat16_reduction; /* partial sums in 16 bits */
    bool float16_accumulation;                  /* all sums in 16 bits */
} GnawGpuFlags;

typedef struct {
    const GnawDtype *operands; /* has the precision that the op's operands are cut to; NULL if they are not */
    double times;              /* the error of its result, in roundings of that type or else of its own */
} GnawRounding;

/* The rounding that a GPU's libraries may add, to an op of this target whose result has this dtype. */
GnawRounding gnaw_gpu_rounding(const char *target, const GnawDtype *dtype, const GnawGpuFlags *flags);

/* Cases */

/* From the text of a case.json. It does not look at the store. */
GnawCase *gnaw_case_parse(const char *text, size_t size, const char *store, GError **error);
char *gnaw_case_text(const GnawCase *kase);
void gnaw_case_unref(GnawCase *kase);

/* Reads a case folder, and checks that each of its tensors is there and whole. */
GnawCase *gnaw_case_load(const char *folder, GError **error);

/* Writes a case folder, or replaces the case in one. At every moment the folder is absent or holds a whole
 * case. With `durable`, that is so after a power cut too. */
bool gnaw_case_save(const GnawCase *kase, const char *folder, bool durable, GError **error);

/* A bit for the index of each CUDA device that the case uses; 0 if it uses none. */
uint64_t gnaw_case_gpus(const GnawCase *kase);

/* The text of the case without the ops that the array `names` lists, and without what is tied to them. Their
 * values come from `recording`, and from `later` unless that is NULL. Without `later`, if data is missing, it
 * gives an array instead: the `wanted` of the recording that is needed. */
char *gnaw_case_cut_away(const GnawCase *kase, const char *recording, const char *later, const char *names,
                         GError **error);

/* Whether an op's target is a custom op, rather than one of PyTorch's own. */
bool gnaw_is_custom_op(const char *target);

/* The settings of the first object, with those of the second on top. */
char *gnaw_settings_merge(const char *settings, const char *overrides, GError **error);

/* The Python statements that put its settings in force for a whole process, except the compiler's "config".
 */
char *gnaw_case_print_settings(const GnawCase *kase);

/* The seed for this output's grad_output. It depends only on the name, so it is the same in every cut. */
int gnaw_node_seed(const char *name);

/* Whether a printed script defines something of this name. */
bool gnaw_print_is_hidden(const char *name);

typedef enum { GNAW_WITH_RUN = 1, GNAW_WITH_OFFLOAD = 2, GNAW_WITH_COMMAND = 4 } GnawHarnessFlags;

/* The parts of harness/harness.h for a query, as an object; python/gnaw/run/harness.py runs them.
 * `flags` are GnawHarnessFlags. `lowered` is NULL, or what the backend's `lower` has given. */
char *gnaw_harness_text(const GnawCase *kase, int flags, const char *lowered, GError **error);

/* The same for a case that is source; python/gnaw/worker/source.py runs them. */
char *gnaw_source_harness_text(const GnawCase *kase, GError **error);

typedef struct {
    bool metadata; /* each op has its origin as a location */
    bool
        composites; /* ops such as gelu, and the parts that the user has marked, become stablehlo.composite */
    bool may_draw;  /* random ops are lowered */
    bool for_iree;  /* symbolic sizes get only the ops that IREE compiles, which are slower on XLA */
    bool has_drawn; /* is set if there are any: `main` then takes and returns an int64 state, as the last */
} GnawHloOptions;

/* The text of a StableHLO module whose function `main` takes the case's inputs and returns its outputs. An
 * input that has data becomes a constant instead. The graph must be one that gnaw.export.decompose traced: no
 * op mutates, each has its value, and all arguments are keywords. One error lists all ops that have no
 * lowering. */
char *gnaw_hlo_lower(const GnawCase *kase, GnawHloOptions *options, GError **error);
bool gnaw_hlo_has_lowering(const char *target);

/* Cases whose ops are StableHLO's */

/* The name in torch of the dtype that MLIR writes in this way, or NULL. */
char *gnaw_dtype_of_mlir(const char *text);
/* The module in MLIR's generic form, with the origins of its ops as locations. */
char *gnaw_module_text(const GnawCase *kase);
/* Python that defines `inputs`, `build`, `call` and `UNOPTIMISED`, given the folder `INPUTS`. */
char *gnaw_module_harness_text(const GnawCase *kase, GError **error);

/* Moves an export of StableHLO from `staged` into `folder`, on the same file system, in place of an earlier
 * one. The user's files stay. If one is in the way, nothing is changed. */
bool gnaw_export_publish(const char *staged, const char *folder, GError **error);

/* A search whose oracle is a predicate in the caller's own process. It gets a request, and gives an answer
 * from gnaw_copy_text, or NULL to end the search. A request has a "graph", which names the original's nodes,
 * and one of:
 *
 *   "ask"     the answer is true if the graph fails
 *   "record"  {"wanted", "budget"}; the answer is a recording, or {"invalid": why}
 *   "best"    it is the smallest that fails so far; the answer is ignored
 */
typedef char *(*GnawPredicate)(const char *request);

/* The smallest graph that the predicate holds for. The case is taken to fail; if neither it nor a part of it
 * does, that is "null". */
char *gnaw_predicate_reduce(const GnawCase *kase, GnawPredicate predicate, GError **error);

/* Inside the user's program, and inside a worker */

/* Whether an exception's type and message say that memory ran out, on the host or on a GPU. */
bool gnaw_is_out_of_memory(const char *message);

/* A kernel faults in several threads at once, and the second would end the process while the first is still
 * writing its stack. This makes each wait a moment. */
void gnaw_delay_fatal_signals(void);

typedef enum {
    GNAW_NOT_YET_CHECKED,
    GNAW_CHECKED,
    GNAW_SKIPPED,
    GNAW_POSTPONED, /* until the program ends, since there is too little memory while it runs */
    GNAW_DROPPED,   /* Dynamo has traced it again */
} GnawCheckStatus;

/* The bytes that each thread has in the file `state` of oracle/job_dir.h. */
enum { GNAW_STATE_LINE = 48 };

/* Which calls of one graph of the program are checked, and what came of that. */
typedef struct {
    int64_t count;    /* of its calls */
    int calls_left;   /* of the first ones; negative for all */
    bool is_extra;    /* only --every-call asks for the last call's check, so a quick look may stand for it */
    int quick_misses; /* how often a quick look has seen a difference that a check then explained */
    bool is_closed;   /* no more are checked */
    GnawCheckStatus status;
    int whole_call; /* the last checked call of a compiled function within which it was checked */
    bool stops;     /* the last finding is to be reported */
    char note[400]; /* what to tell the user about the last finding, or "" */
} GnawChecks;

GnawChecks gnaw_checks_new(bool every_call);
/* Counts the call that is starting, and says whether to check it. `whole_call` is 0, or numbers the checked
 * call that it is part of. */
bool gnaw_checks_take_call(GnawChecks *checks, int whole_call, bool is_wanted);
/* Takes a finding of python/gnaw/run/trial.py. `compiled_ran` is whether the program's own call has
 * succeeded. */
void gnaw_checks_conclude(GnawChecks *checks, const char *finding, bool compiled_ran);
/* Whether a call with this case has gradients to check, if the program runs a backward pass. */
bool gnaw_checks_want_gradients(const GnawCase *kase);

/* Whether the first check of a graph of this size gets kernels that are built together, where Inductor runs
 * `threads` C++ compilers at once. */
bool gnaw_checks_may_batch(int64_t ops, int threads);
/* The settings under which the case's values can be judged although it draws random numbers. */
char *gnaw_checks_judgeable(const GnawCase *kase);

/* Which calls of one compiled function are compared, as a whole, with eager mode. It starts as all zeros. */
typedef struct {
    int64_t count;
    bool has_compiled; /* in its last call */
    bool is_extra;     /* only --every-call asks for its last check, so gradients are left to the graphs */
} GnawCalls;

/* Counts a call, and says whether to check it. `wanted` is the number that --call gives, or 0. */
bool gnaw_calls_take(GnawCalls *calls, bool every_call, int64_t wanted);
void gnaw_calls_note_compile(GnawCalls *calls);

/* Watching each call of a graph for a NaN or an infinity. */

typedef enum { GNAW_NAN = 1, GNAW_PLUS_INFINITY = 2, GNAW_MINUS_INFINITY = 4 } GnawNonFinite;
typedef enum { GNAW_IN_INPUTS, GNAW_IN_RESULTS, GNAW_IN_GRADIENTS } GnawWatched;

/* It starts as all zeros. */
typedef struct {
    uint64_t seen[9]; /* for each GnawWatched and GnawNonFinite, a bit for each position */
} GnawWatch;

bool gnaw_same_bytes(const void *a, const void *b, size_t size);

/* The GnawNonFinite flags for adjacent numbers of float16, bfloat16, float32 or float64. */
int gnaw_find_non_finite(const void *numbers, int64_t count, const GnawDtype *dtype);
/* Notes the flags of a call's tensor, and says whether they call for a check. */
bool gnaw_watch_see(GnawWatch *watch, GnawWatched what, int position, int kinds, bool is_first_call);

/* Limits of those checks, and of the source that is written for a call. */
enum {
    GNAW_STATE_OBJECTS = 200000, /* a call that can reach more is not checked */
    GNAW_STATE_BYTES =
        67108864, /* of tensors are copied before a call, and others when they are written to */
    GNAW_OLDER_BYTES =
        33554432,            /* of inputs are kept on disk, beside those of the last graph that was checked */
    GNAW_LOOKS_WAITING = 12, /* for a GPU's sums, with the inputs of their calls kept */
    GNAW_SMALL_STORAGE = 65536, /* one of no more bytes is always copied */
    GNAW_CALLS_WAITING = 4,     /* for a backward pass, to have their gradients checked */
    GNAW_TIMED_STEPS = 7,       /* for the median time of a step; the first of them compiles */
    GNAW_CALLS_BEFORE_END = 3,  /* of one function, after which a program that is being timed is ended */
    GNAW_CALLS_KEPT = 12,       /* of those that have compiled, to be repeated before a failing one */
    GNAW_INNER_CALLS = 48,      /* are tried in place of the whole call */
    GNAW_FORMS_OF_A_CALL = 3,   /* of those, for one function with arguments of different types or shapes */
};

/* Writing a trace from inside the traced program; docs/tracing.md describes the index.
 *
 * A process has one recorder, which reads its options from GNAW_TRACE at the first launch. Any thread may
 * call, and launches may nest. The callers are generated code that cannot handle an error, so a recorder that
 * cannot go on says why on stderr and ends the process. */

/* Counts a launch, and returns NULL if the options leave it out. `site` is the base64 of the JSON that
 * describes this place in the generated code. */
GnawLaunch *gnaw_launch_begin(const char *site);

int64_t gnaw_launch_number(const GnawLaunch *launch);

/* If false, the caller can skip gnaw_launch_add. */
bool gnaw_launch_wants_tensors(const GnawLaunch *launch);

/* Gives the site's next tensor, in host memory of which `room` bytes belong to its storage. */
void gnaw_launch_add(GnawLaunch *launch, const GnawTensor *tensor, int64_t room, const char *device);

/* Gives the last tensor the strides that it has on its device, where those of its copy differ. */
void gnaw_launch_note_strides(GnawLaunch *launch, const GnawTensor *layout);

/* Call this in place of gnaw_launch_add if a tensor cannot be read. With `warn`, the user is told once on
 * stderr.
 */
void gnaw_launch_add_unread(GnawLaunch *launch, const char *reason, bool warn);

/* Call this right before the kernel, then add the tensors again. */
void gnaw_launch_start(GnawLaunch *launch);

/* Frees the launch. `checks` is NULL, or the JSON of blame's checks of its outputs. */
void gnaw_launch_end(GnawLaunch *launch, const char *checks);

/* How many launches this process has counted. */
int64_t gnaw_launch_count(void);

/* The tap: where the hooks in C++ that Inductor generated reach the recorder. They load the library that
 * GNAW_TAP names, and packages keep calling these functions, so their types must never change. Tensors are
 * handles of AOTInductor's C interface, which the tap finds in the libtorch that the program has loaded. */

/* Gives a scalar argument of this thread's next launch. */
void gnaw_tap_scalar(const char *name, double value);

/* Returns what gnaw_tap_after takes. */
GnawLaunch *gnaw_tap_before(const char *site, void *const *tensors, int count);

/* `key` is "", or names the site to blame. With a NULL `launch`, the tensors go only to blame. */
void gnaw_tap_after(GnawLaunch *launch, const char *key, void *const *tensors, int count);

/* Blame lives in Python. It is given the tensors, as new handles that it owns, and ends the launch. */
typedef void (*GnawTapObserver)(GnawLaunch *launch, const char *key, void **tensors, int count);
void gnaw_tap_observe(GnawTapObserver observer);
