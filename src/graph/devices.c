#include "graph/devices.h"

#include "base/text.h"

#include "graph/draft.h"

static const char *const accelerators[] = {"cuda", "xpu", "mps", "mtia", NULL};

static bool is_on(const char *text, const char *type) {
    const char *rest = text && g_str_has_prefix(text, type) ? text + strlen(type) : "?";
    return !*rest || (*rest == ':' && g_ascii_string_to_unsigned(rest + 1, 10, 0, 63, NULL, NULL));
}

static bool is_accelerator(const char *text) {
    for (const char *const *type = accelerators; *type; type++)
        if (is_on(text, *type))
            return true;
    return false;
}

bool gnaw_device_is_name(const char *text) {
    return is_on(text, "cpu") || is_accelerator(text);
}

/* Programs name a device by a torch.device or by a string. */
static const char *device_in(const GnawArg *arg) {
    return arg->kind == GNAW_ARG_STRING || arg->kind == GNAW_ARG_DEVICE ? arg->text : NULL;
}

static bool any_op(const GnawGraph *graph, bool (*holds)(const GnawNode *op, void *data), void *data) {
    for (guint i = graph->n_inputs; i < graph->n_nodes; i++)
        if (holds(&graph->nodes[i], data))
            return true;
    for (guint i = 0; i < graph->n_subgraphs; i++)
        if (any_op(graph->subgraphs[i], holds, data))
            return true;
    return false;
}

typedef struct {
    const char *current; /* the device that a bare "cuda" means */
    uint64_t gpus;
    bool accelerated;
} Uses;

static void note_device(Uses *uses, const char *device) {
    uses->accelerated |= is_accelerator(device);
    if (!is_on(device, "cuda"))
        return;
    const char *index = strchr(strchr(device, ':') || !uses->current ? device : uses->current, ':');
    uses->gpus |= UINT64_C(1) << (index ? g_ascii_strtoull(index + 1, NULL, 10) : 0);
}

static bool note_argument(const GnawArg *arg, void *uses) {
    note_device(uses, device_in(arg));
    return true;
}

/* These ops take a device type as an argument, but create no tensor on it. */
static bool takes_device_type(const char *target) {
    return strstr(target, "autocast");
}

static bool note_op(const GnawNode *op, void *uses) {
    const GnawArg *index = gnaw_arg_at(&op->args, 1);
    g_autofree char *named =
        gnaw_arg_is(index, GNAW_ARG_INT) ? g_strdup_printf("cuda:%jd", (intmax_t)index->integer) : NULL;
    if (g_str_equal(op->target, ".cuda"))
        note_device(uses, named ? named : "cuda");
    if (!takes_device_type(op->target))
        gnaw_node_walk(op, note_argument, uses);
    return false;
}

static Uses find_uses(const GnawCase *kase) {
    Uses uses = {.current = kase->settings.device};
    for (guint i = 0; i < kase->graph->n_inputs; i++)
        note_device(&uses, kase->graph->nodes[i].value->device);
    any_op(kase->graph, note_op, &uses);
    if (uses.gpus || kase->source)
        note_device(&uses, uses.current);
    return uses;
}

uint64_t gnaw_case_gpus(const GnawCase *kase) {
    return find_uses(kase).gpus;
}

static bool is_launch(const GnawNode *op, G_GNUC_UNUSED void *data) {
    return gnaw_arg_is(gnaw_arg_at(&op->args, 0), GNAW_ARG_TRITON);
}

bool gnaw_case_launches_triton(const GnawCase *kase) {
    return any_op(kase->graph, is_launch, NULL);
}

typedef struct {
    const char *device, *type;
    bool from_cpu;    /* the case is all on the CPU, so its CPU tensors move */
    const char *name; /* for the op at hand: `device` or `type` */
} Move;

static bool moves(const Move *move, const char *device) {
    return move->from_cpu ? is_on(device, "cpu") : is_accelerator(device);
}

static bool move_argument(GnawArg *part, void *data) {
    const Move *move = data;
    if (moves(move, device_in(part)))
        part->text = move->name;
    return false;
}

/* Whether it is a factory op, such as torch.zeros, whose result is on the CPU unless a device is given. */
static bool is_factory(const GnawGraph *graph, const GnawNode *op) {
    for (guint k = 0; k < op->n_operands; k++)
        if (!graph->nodes[op->operands[k]].value->scalar)
            return false;
    return op->value->dtype && g_str_has_prefix(op->target, "torch.");
}

static void move_op(Move *move, GnawDraft *draft, GnawNode *op) {
    GnawArena *arena = draft->kase.arena;
    GnawArg device = GNAW_ARG_OF_TEXT(GNAW_ARG_DEVICE, move->device);
    move->name = takes_device_type(op->target) ? move->type : move->device;
    gnaw_node_map(arena, op, move_argument, move);
    if (g_str_equal(op->target, ".cuda")) {
        op->target = ".to";
        op->args = gnaw_arg_of_items(arena, GNAW_ARG_LIST, (GnawArg[]){op->args.items[0], device}, 2);
        op->kwargs = (GnawArg){0};
    } else if (g_str_has_prefix(op->target, "torch._C._cuda_") && strstr(op->target, "xchangeDevice")) {
        op->target = "int";
        op->args = gnaw_arg_of_items(arena, GNAW_ARG_LIST, &GNAW_ARG_OF_INT(0), 1);
    } else if (gnaw_arg_is(gnaw_arg_get(&op->kwargs, "device"), GNAW_ARG_INT) ||
               (move->from_cpu && is_factory(&draft->graph, op))) {
        op->kwargs = gnaw_arg_with(arena, &op->kwargs, "device", &device);
    }
}

static void move_graph(Move *move, GnawDraft *draft) {
    for (GnawNode *node = draft->graph.nodes; node < draft->graph.nodes + draft->graph.n_nodes; node++) {
        if (node->target)
            move_op(move, draft, node);
        if (node->value->dtype && moves(move, node->value->device ? node->value->device : "cpu"))
            gnaw_draft_value(draft, node)->device = is_on(move->device, "cpu") ? NULL : move->device;
    }
    for (guint i = 0; i < draft->graph.n_subgraphs; i++) {
        GnawDraft inner = gnaw_draft_begin_subgraph(draft, i);
        move_graph(move, &inner);
        gnaw_draft_finish_subgraph(&inner, draft, i);
    }
}

GnawCase *gnaw_case_to_device(const GnawCase *kase, const char *device, GError **error) {
    if (is_on(device, "cpu") && gnaw_case_launches_triton(kase)) {
        (void)gnaw_bad_input(error, "the case launches a Triton kernel, which cannot run on the CPU");
        return NULL;
    }
    if (kase->source && !kase->settings.device && !is_on(device, "cpu")) {
        (void)gnaw_bad_input(error, "the case is source for the CPU, which --device cannot move");
        return NULL;
    }
    GnawDraft draft = gnaw_draft_begin(kase);
    GnawArena *arena = draft.kase.arena;
    GnawSettings *settings = &draft.kase.settings;
    Move move = {.device = gnaw_arena_printf(arena, "%s", device),
                 .type = gnaw_arena_printf(arena, "%.*s", (int)strcspn(device, ":"), device),
                 .from_cpu = !find_uses(kase).accelerated};
    move_graph(&move, &draft);
    settings->device = kase->source && is_on(device, "cuda") ? move.device : NULL;
    if (kase->source) {
        g_autofree char *quoted = g_strdup_printf("'%s'", device);
        g_autofree char *moved =
            gnaw_text_replace(g_strdup(kase->source), "(?<!autocast\\()'cuda(:\\d+)?'", quoted);
        draft.kase.source = gnaw_arena_printf(arena, "%s", moved);
    }
    gnaw_arg_foreach (dtype, &kase->settings.autocast)
        if (moves(&move, dtype->key)) {
            settings->autocast = gnaw_arg_with(arena, &settings->autocast, dtype->key, NULL);
            settings->autocast = gnaw_arg_with(arena, &settings->autocast, move.type, dtype);
        }
    return gnaw_draft_finish(&draft);
}

int gnaw_case_count_calls(const GnawCase *kase) {
    const GnawSettings *settings = &kase->settings;
    bool asked =
        g_strcmp0(settings->mode, "reduce-overhead") == 0 || g_strcmp0(settings->mode, "max-autotune") == 0 ||
        g_strcmp0(settings->backend, "cudagraphs") == 0 ||
        gnaw_arg_is_true(gnaw_arg_get(&settings->options, "triton.cudagraphs")) ||
        gnaw_arg_is_true(gnaw_arg_get(&settings->config, "torch._inductor.config.triton.cudagraphs"));
    return asked && gnaw_case_gpus(kase) ? 3 : 1;
}
