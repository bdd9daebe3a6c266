#include "graph/devices.h"

#include "graph/settings.h"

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
static const char *device_in(const json_t *arg) {
    return json_is_string(arg) ? json_string_value(arg) : gnaw_json_get_string(arg, "device");
}

static bool any_op(const GnawGraph *graph, bool (*holds)(const GnawNode *op, void *data), void *data) {
    for (guint i = graph->n_inputs; i < graph->n_nodes; i++)
        if (holds(&graph->nodes[i], data))
            return true;
    GHashTableIter each;
    g_hash_table_iter_init(&each, graph->subgraphs);
    for (gpointer subgraph; g_hash_table_iter_next(&each, NULL, &subgraph);)
        if (any_op(subgraph, holds, data))
            return true;
    return false;
}

typedef struct {
    const char *current; /* what "cuda" stands for */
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

static bool note_argument(const json_t *arg, void *uses) {
    note_device(uses, device_in(arg));
    return true;
}

/* These name a type of device, and put nothing on it. */
static bool takes_device_type(const char *target) {
    return strstr(target, "autocast");
}

static bool note_op(const GnawNode *op, void *uses) {
    const json_t *index = json_array_get(op->args, 1);
    g_autofree char *named =
        json_is_integer(index) ? g_strdup_printf("cuda:%jd", (intmax_t)json_integer_value(index)) : NULL;
    if (g_str_equal(op->target, ".cuda"))
        note_device(uses, named ? named : "cuda");
    if (!takes_device_type(op->target))
        gnaw_node_walk(op, note_argument, uses);
    return false;
}

static Uses find_uses(const GnawCase *kase) {
    Uses uses = {.current = gnaw_json_get_string(kase->settings, "device")};
    for (guint i = 0; i < kase->graph->n_inputs; i++)
        note_device(&uses, gnaw_json_get_string(kase->graph->nodes[i].value, "device"));
    any_op(kase->graph, note_op, &uses);
    if (uses.gpus)
        note_device(&uses, uses.current);
    return uses;
}

uint64_t gnaw_case_gpus(const GnawCase *kase) {
    return find_uses(kase).gpus;
}

static bool is_launch(const GnawNode *op, G_GNUC_UNUSED void *data) {
    return json_object_get(json_array_get(op->args, 0), "triton");
}

bool gnaw_case_launches_triton(const GnawCase *kase) {
    return any_op(kase->graph, is_launch, NULL);
}

typedef struct {
    const char *device, *type;
    bool from_cpu;    /* so it is what is on the CPU that moves */
    const char *name; /* for the op at hand: `device` or `type` */
} Move;

static bool moves(const Move *move, const char *device) {
    return move->from_cpu ? is_on(device, "cpu") : is_accelerator(device);
}

static json_t *move_argument(const json_t *arg, void *data) {
    const Move *move = data;
    if (!moves(move, device_in(arg)))
        return NULL;
    return json_is_string(arg) ? json_string(move->name) : json_pack("{ss}", "device", move->name);
}

static json_t *move_value(const Move *move, const json_t *value) {
    const char *device = gnaw_json_get_string(value, "device");
    if (!gnaw_value_is_tensor(value) || !moves(move, device ? device : "cpu"))
        return json_incref((json_t *)value);
    return gnaw_json_with(value, "device", is_on(move->device, "cpu") ? NULL : json_string(move->device));
}

/* Whether it makes a tensor from no other, which is then on the CPU unless a device is named. */
static bool is_factory(const GnawGraph *graph, const GnawNode *op) {
    for (guint k = 0; k < op->n_operands; k++)
        if (!json_object_get(graph->nodes[op->operands[k]].value, "scalar"))
            return false;
    return gnaw_value_is_tensor(op->value) && g_str_has_prefix(op->target, "torch.");
}

static json_t *move_op(Move *move, const GnawGraph *graph, const GnawNode *op) {
    move->name = takes_device_type(op->target) ? move->type : move->device;
    g_autoptr(json_t) mapped = gnaw_node_map(op->json, move_argument, move);
    json_t *moved = gnaw_json_with(mapped, "value", move_value(move, op->value));
    bool switches = g_str_has_prefix(op->target, "torch._C._cuda_") && strstr(op->target, "xchangeDevice");
    if (g_str_equal(op->target, ".cuda")) {
        json_object_update_new(moved, json_pack("{sss[Os]}", "target", ".to", "args",
                                                json_array_get(op->args, 0), move->device));
        json_object_del(moved, "kwargs");
    } else if (switches) {
        json_object_update_new(moved, json_pack("{sss[i]}", "target", "int", "args", 0));
    } else if (json_is_integer(json_object_get(op->kwargs, "device")) ||
               (move->from_cpu && is_factory(graph, op))) {
        json_object_set_new(moved, "kwargs",
                            gnaw_json_with(json_object_get(moved, "kwargs"), "device",
                                           json_pack("{ss}", "device", move->device)));
    }
    return moved;
}

static json_t *move_graph(Move *move, const GnawGraph *graph) {
    json_t *inputs = json_array(), *ops = json_array(), *subgraph;
    for (const GnawNode *node = graph->nodes; node < graph->nodes + graph->n_nodes; node++)
        if (node->target)
            json_array_append_new(ops, move_op(move, graph, node));
        else
            json_array_append_new(inputs, gnaw_json_with(node->json, "value", move_value(move, node->value)));
    json_t *moved = gnaw_json_with(graph->json, "inputs", inputs);
    json_object_set_new(moved, "ops", ops);
    const char *name;
    json_object_foreach (json_object_get(graph->json, "subgraphs"), name, subgraph)
        json_object_set_new(moved, "subgraphs",
                            gnaw_json_with(json_object_get(moved, "subgraphs"), name,
                                           move_graph(move, g_hash_table_lookup(graph->subgraphs, name))));
    return moved;
}

static json_t *move_settings(const Move *move, const json_t *settings) {
    json_t *moved = gnaw_json_with(settings, "device", NULL), *dtype;
    const char *type;
    json_object_foreach (json_object_get(settings, "autocast"), type, dtype)
        if (moves(move, type)) {
            json_t *autocast = gnaw_json_with(json_object_get(moved, "autocast"), type, NULL);
            json_object_set(autocast, move->type, dtype);
            json_object_set_new(moved, "autocast", autocast);
        }
    return moved;
}

GnawCase *gnaw_case_to_device(const GnawCase *kase, const char *device, GError **error) {
    if (is_on(device, "cpu") && gnaw_case_launches_triton(kase)) {
        (void)gnaw_bad_input(error, "the case launches a Triton kernel, which cannot run on the CPU");
        return NULL;
    }
    g_autofree char *type = g_strndup(device, strcspn(device, ":"));
    Move move = {.device = device, .type = type, .from_cpu = !find_uses(kase).accelerated};
    g_autoptr(json_t) json = gnaw_json_with(kase->json, "graph", move_graph(&move, kase->graph));
    json_object_set_new(json, "settings", move_settings(&move, kase->settings));
    return gnaw_case_new(json, kase->store, error);
}

int gnaw_case_count_calls(const GnawCase *kase) {
    const char *mode = gnaw_json_get_string(kase->settings, "mode");
    bool asked = g_strcmp0(mode, "reduce-overhead") == 0 || g_strcmp0(mode, "max-autotune") == 0 ||
                 g_str_equal(gnaw_settings_backend(kase->settings), "cudagraphs") ||
                 gnaw_json_get_bool(json_object_get(kase->settings, "options"), "triton.cudagraphs") ||
                 gnaw_json_get_bool(json_object_get(kase->settings, "config"),
                                    "torch._inductor.config.triton.cudagraphs");
    return asked && gnaw_case_gpus(kase) ? 3 : 1;
}
