#include "toy.h"

enum { N_INPUTS = 3, REACH = 12 };

static json_t *tensor_value(void) {
    return json_pack("{sss[i]}", "dtype", "int64", "shape", 1);
}

static json_t *stored(const char *store, int64_t number) {
    char hash[GNAW_HASH_SIZE];
    return gnaw_store_put(store, &number, sizeof number, hash, NULL) ? json_string(hash) : NULL;
}

static json_t *name_of(int op) {
    return op < 0 ? json_sprintf("x%d", -op % N_INPUTS) : json_sprintf("op%d", op);
}

GnawCase *toy_case(guint32 seed, guint n_ops, bool in_place, const char *store) {
    static const char *const targets[] = {"toy.add", "toy.mul", "toy.max", "toy.update", "toy.view"};
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    json_t *inputs = json_array(), *ops = json_array();
    for (int i = 1; i <= N_INPUTS; i++) {
        json_t *value = tensor_value();
        json_object_set_new(value, "data", stored(store, 1000 + g_rand_int(random)));
        json_array_append_new(inputs, json_pack("{soso}", "name", name_of(-i), "value", value));
    }
    for (int i = 0; i < (int)n_ops; i++) {
        const char *target = targets[g_rand_int_range(random, 0, in_place ? 5 : 3)];
        json_t *args = json_pack("[{so}{so}]", "node", name_of(i - g_rand_int_range(random, 2, REACH)),
                                 "node", name_of(i - 1));
        json_array_append_new(ops, json_pack("{sosssoso}", "name", name_of(i), "target", target, "args", args,
                                             "value", tensor_value()));
    }
    g_autoptr(json_t) json =
        json_pack("{sis{}s{sosos[{so}]}}", "format", GNAW_CASE_FORMAT, "settings", "graph", "inputs", inputs,
                  "ops", ops, "outputs", "node", name_of((int)n_ops - 1));
    g_autoptr(GError) error = NULL;
    GnawCase *kase = gnaw_case_from_json(json, store, &error);
    g_assert_no_error(error);
    return kase;
}

/* A node that neither is a view nor updates has a storage of its own, which has the node's number. */
typedef struct {
    guint storage;
    int64_t result;
    int64_t content; /* of the storage with this node's number */
    bool writes;
} Step;

static int64_t read_input(const GnawCase *kase, const GnawNode *input) {
    if (!input->value->data)
        return gnaw_arg_int(input->value->fill);
    GnawTensor tensor;
    g_autoptr(GError) error = NULL;
    g_autoptr(GBytes) bytes = gnaw_case_map_input(kase, input, &tensor, &error);
    g_assert_no_error(error);
    return *(const int64_t *)tensor.data;
}

static guint first_view(const GnawGraph *graph, guint input) {
    const GnawValue *value = graph->nodes[input].value;
    guint first = 0;
    while (first < input && !(value->has_storage && graph->nodes[first].value->has_storage &&
                              value->storage == graph->nodes[first].value->storage))
        first++;
    return first;
}

static int64_t compute(const GnawNode *op, const Step *steps) {
    uint64_t hash = g_str_hash(op->name);
    for (guint k = 0; k < op->n_operands; k++)
        hash = (hash * 1000003) ^ (uint64_t)steps[steps[op->operands[k]].storage].content;
    return (int64_t)(hash >> 1);
}

static Step *run(const GnawCase *kase) {
    const GnawGraph *graph = kase->graph;
    Step *steps = g_new0(Step, graph->n_nodes + 1);
    for (guint i = 0; i < graph->n_nodes; i++) {
        const GnawNode *node = &graph->nodes[i];
        bool is_view = g_strcmp0(node->target, "toy.view") == 0;
        bool is_update = g_strcmp0(node->target, "toy.update") == 0;
        Step *step = &steps[i];
        step->storage = !node->target          ? first_view(graph, i)
                        : is_view || is_update ? steps[node->operands[0]].storage
                                               : i;
        step->writes = is_update || step->storage == i;
        if (step->writes)
            steps[step->storage].content = node->target ? compute(node, steps) : read_input(kase, node);
        step->result = steps[step->storage].content;
    }
    return steps;
}

int64_t toy_result(const GnawCase *kase, const char *name) {
    g_autofree Step *steps = run(kase);
    return steps[gnaw_graph_find(kase->graph, name)].result;
}

static bool is_wanted(const json_t *wanted, guint node) {
    for (size_t i = 0; i < json_array_size(wanted); i++)
        if (gnaw_json_get_int(json_array_get(wanted, i), "node") == node)
            return true;
    return false;
}

/* It saves only what it is asked for, as a worker does with large tensors. */
static json_t *record(G_GNUC_UNUSED GnawOracle *oracle, const GnawCase *kase, const json_t *wanted,
                      GError **error) {
    g_autofree Step *steps = run(kase);
    g_autofree size_t *numbers = g_new0(size_t, kase->graph->n_nodes + 1);
    g_autoptr(json_t) values = json_array();
    g_autoptr(json_t) storages = json_array();
    for (guint i = 0; i < kase->graph->n_nodes; i++) {
        if (steps[i].storage == i) {
            numbers[i] = json_array_size(storages);
            json_array_append_new(storages, json_array());
        }
        json_t *value = tensor_value();
        json_object_set_new(value, "storage", json_integer((json_int_t)numbers[steps[i].storage]));
        json_array_append_new(values, value);
        if (!steps[i].writes)
            continue;
        json_t *data = is_wanted(wanted, i) ? stored(kase->store, steps[i].result) : NULL;
        if (is_wanted(wanted, i) && !data) {
            (void)gnaw_cannot(error, "cannot write to %s", kase->store);
            return NULL;
        }
        json_array_append_new(json_array_get(storages, numbers[steps[i].storage]),
                              json_pack("{sisiso*}", "node", i, "bytes", 8, "data", data));
    }
    return json_pack("{sOsO}", "values", values, "storages", storages);
}

static bool takes(const GnawNode *op, int operand) {
    for (guint k = 0; k < op->n_operands; k++)
        if ((int)op->operands[k] == operand)
            return true;
    return false;
}

static bool has_op(const GnawCase *kase, const char *name) {
    return gnaw_graph_find(kase->graph, name) >= (int)kase->graph->n_inputs;
}

bool toy_has_bug(const Toy *toy, const GnawCase *kase) {
    const char *last = NULL;
    for (guint i = 0; i < toy->culprits->len; last = toy->culprits->pdata[i++]) {
        const char *name = toy->culprits->pdata[i];
        if (!has_op(kase, name) || (toy->connected && last &&
                                    !takes(&kase->graph->nodes[gnaw_graph_find(kase->graph, name)],
                                           gnaw_graph_find(kase->graph, last))))
            return false;
    }
    return last && (!toy->result || toy_result(kase, last) == toy->result);
}

void toy_expect_minimal(const Toy *toy, const GnawCase *kase) {
    g_assert_true(toy_has_bug(toy, kase));
    g_assert_cmpuint(gnaw_graph_count_ops(kase->graph), ==, toy->culprits->len);
}

static GnawVerdict *answer(Toy *toy, const GnawQuery *query) {
    g_assert_true(g_hash_table_add(toy->answered, g_strdup(query->key)));
    if (toy->answering)
        toy->answering(query);
    g_autoptr(GRand) luck = g_rand_new_with_seed(g_str_hash(query->key) ^ toy->seed);
    if (toy_has_bug(toy, query->subject) && g_rand_int(luck) % MAX(toy->one_time_in, 1) == 0)
        return gnaw_verdict_new(GNAW_COMPILE_ERROR, "planted", "RuntimeError: planted");
    if (has_op(query->subject, toy->other_bug))
        return gnaw_verdict_new(GNAW_COMPILE_ERROR, "another", "KeyError: another");
    return gnaw_verdict_new(GNAW_OK, NULL, NULL);
}

static bool ask(GnawOracle *oracle, GnawQuery *queries, guint count, G_GNUC_UNUSED GError **error) {
    Toy *toy = (Toy *)oracle;
    queries[0].verdict = answer(toy, &queries[0]);
    /* Two moves may lead to one case. */
    for (guint i = 1; toy->finishing && i < count; i++)
        if (g_rand_boolean(toy->finishing) && !g_hash_table_contains(toy->answered, queries[i].key))
            queries[i].verdict = answer(toy, &queries[i]);
    return true;
}

Toy *toy_new(void) {
    Toy *toy = g_new(Toy, 1);
    *toy = (Toy){.base = {.oracle = {.ask = ask, .width = 1}, .record = record},
                 .culprits = g_ptr_array_new_with_free_func(g_free),
                 .answered = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    return toy;
}

void toy_free(Toy *toy) {
    g_ptr_array_unref(toy->culprits);
    g_hash_table_unref(toy->answered);
    g_clear_pointer(&toy->finishing, g_rand_free);
    g_free(toy);
}

void toy_plant(Toy *toy, guint op) {
    g_ptr_array_add(toy->culprits, g_strdup_printf("op%u", op));
}
