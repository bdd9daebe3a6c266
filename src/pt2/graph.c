/* Reads the nodes. The file names each output of an op, while a case uses getitem ops. The file wraps the ops
 * under autocast in a subgraph, while a case has them inline, between mode switches. */
#include "pt2/reader.h"

#define HIGHER_ORDER "torch.ops.higher_order."

/* One graph of the case. */
typedef struct {
    GnawPt2Reader *reader;
    json_t *inputs, *ops, *subgraphs;
    GHashTable *taken; /* name -> the last number that was put after it */
} Builder;

/* One graph of the file. */
typedef struct {
    Builder *builder;
    const json_t *graph;
    json_t *bound;  /* a name in the file -> an argument of the case */
    json_t *origin; /* of the node being read, or NULL */
} Scope;

static json_t *read_graph(GnawPt2Reader *reader, const json_t *graph, const json_t *input_values,
                          const json_t *signature);
static void read_nodes(Scope *scope);

static const char *fresh_name(Builder *builder, const char *wish) {
    char *name = g_strdup(wish);
    while (g_hash_table_contains(builder->taken, name)) {
        guint number = GPOINTER_TO_UINT(g_hash_table_lookup(builder->taken, wish)) + 1;
        g_hash_table_insert(builder->taken, g_strdup(wish), GUINT_TO_POINTER(number));
        g_free(name);
        name = g_strdup_printf("%s_%u", wish, number);
    }
    g_hash_table_insert(builder->taken, name, NULL);
    return name;
}

/* Steals `args`, `kwargs` and `value`; the last two may be NULL. Gives the argument that names the op. */
static json_t *add_op(Scope *scope, const char *wish, const char *target, json_t *args, json_t *kwargs,
                      json_t *value) {
    const char *name = fresh_name(scope->builder, wish);
    json_array_append_new(scope->builder->ops,
                          json_pack("{sssssoso*so*sO*}", "name", name, "target", target, "args", args,
                                    "kwargs", kwargs, "value", value, "origin", scope->origin));
    return json_pack("{ss}", "node", name);
}

/* The items of a list argument, each wrapped as a separate argument. NULL if `arg` is not a list. */
static json_t *unpack_list(const json_t *arg) {
    static const struct {
        const char *list, *item;
    } kinds[] = {
        {"as_tensors", "as_tensor"},
        {"as_ints", "as_int"},
        {"as_floats", "as_float"},
        {"as_bools", "as_bool"},
        {"as_strings", "as_string"},
        {"as_sym_ints", "as_sym_int"},
        {"as_sym_floats", "as_sym_float"},
        {"as_sym_bools", "as_sym_bool"},
        {"as_optional_tensors", "as_optional_tensor"},
        {"as_nested_tensors", "as_tensors"},
        {"as_int_lists", "as_ints"},
        {"as_float_lists", "as_floats"},
    };
    size_t index;
    json_t *item, *inside = gnaw_pt2_inside(arg);
    for (size_t i = 0; json_is_array(inside) && i < G_N_ELEMENTS(kinds); i++) {
        if (!g_str_equal(gnaw_pt2_tag(arg), kinds[i].list))
            continue;
        json_t *items = json_array();
        json_array_foreach (inside, index, item)
            json_array_append_new(items, json_pack("{sO}", kinds[i].item, item));
        return items;
    }
    return NULL;
}

static json_t *read_argument(Scope *scope, const json_t *arg);

static json_t *read_arguments(Scope *scope, const json_t *args) {
    size_t index;
    json_t *arg, *read = json_array();
    json_array_foreach (args, index, arg)
        json_array_append_new(read, read_argument(scope, arg));
    return read;
}

static json_t *read_dict(Scope *scope, json_t *entries) {
    const char *key;
    json_t *entry, *read = json_object();
    json_object_foreach (entries, key, entry)
        json_object_set_new(read, key, read_argument(scope, entry));
    return json_pack("{so}", "dict", read);
}

static json_t *read_subgraph(Builder *builder, const json_t *arg) {
    const char *wish = gnaw_json_get_string(arg, "name"), *name = fresh_name(builder, wish ? wish : "body");
    json_object_set_new(builder->subgraphs, name,
                        read_graph(builder->reader, json_object_get(arg, "graph"), NULL, NULL));
    return json_pack("{ss}", "graph", name);
}

static json_t *read_argument(Scope *scope, const json_t *arg) {
    const char *tag = gnaw_pt2_tag(arg), *name = gnaw_pt2_name(arg);
    json_t *inside = gnaw_pt2_inside(arg), *bound = name ? json_object_get(scope->bound, name) : NULL;
    if (bound)
        return json_incref(bound);
    if (g_str_equal(tag, "as_custom_obj"))
        return json_pack("{sO?}", "opaque", json_object_get(inside, "class_fqn"));
    if (name) {
        gnaw_pt2_fail(scope->builder->reader, "%.200s is used before any node defines it", name);
        return json_null();
    }
    g_autoptr(json_t) items = unpack_list(arg);
    if (items)
        return read_arguments(scope, items);
    if (g_str_has_prefix(tag, "as_sym_") || g_str_equal(tag, "as_optional_tensor"))
        return read_argument(scope, inside);
    if (g_str_equal(tag, "as_graph"))
        return read_subgraph(scope->builder, inside);
    if (g_str_equal(tag, "as_string_to_argument"))
        return read_dict(scope, inside);
    return gnaw_pt2_constant(scope->builder->reader, tag, inside);
}

/* An output is an argument, or an array of them for a tuple. Gives its items, or NULL if it has none. */
static json_t *unpack_output(const json_t *output) {
    return json_is_array(output) ? json_incref((json_t *)output) : unpack_list(output);
}

static json_t *type_of(Scope *scope, const json_t *output) {
    g_autoptr(json_t) items = unpack_output(output);
    if (!items)
        return gnaw_pt2_name(output)
                   ? gnaw_pt2_type(scope->builder->reader, scope->graph, gnaw_pt2_name(output))
                   : json_pack("{sn}", "scalar");
    size_t index;
    json_t *item, *types = json_array();
    json_array_foreach (items, index, item)
        json_array_append_new(types, type_of(scope, item));
    return json_pack("{so}", "items", types);
}

/* Adds an op, and a getitem for each part of its output. */
static void add_call(Scope *scope, const char *wish, const char *target, json_t *args, json_t *kwargs,
                     const json_t *output) {
    const char *name = gnaw_pt2_name(output);
    g_autoptr(json_t) result =
        add_op(scope, name ? name : wish, target, args, kwargs, type_of(scope, output));
    g_autoptr(json_t) items = unpack_output(output);
    size_t index;
    json_t *item;
    if (name)
        json_object_set(scope->bound, name, result);
    json_array_foreach (items, index, item)
        add_call(scope, "getitem", "operator.getitem", json_pack("[OI]", result, (json_int_t)index), NULL,
                 item);
}

/* Inlines a higher-order op, whose arguments are `n_own` options, the body, and the body's inputs. */
static void read_inline(Scope *scope, const json_t *node, size_t n_own) {
    const json_t *given = json_object_get(node, "inputs");
    const json_t *body =
        json_object_get(gnaw_pt2_inside(json_object_get(json_array_get(given, n_own), "arg")), "graph");
    g_autoptr(json_t) bound = json_object();
    Scope inner = {scope->builder, body, bound, NULL};
    size_t index;
    json_t *arg;
    json_array_foreach (json_object_get(body, "inputs"), index, arg)
        if (gnaw_pt2_name(arg))
            json_object_set_new(
                bound, gnaw_pt2_name(arg),
                read_argument(scope, json_object_get(json_array_get(given, n_own + 1 + index), "arg")));
    read_nodes(&inner);
    json_array_foreach (json_object_get(node, "outputs"), index, arg)
        if (gnaw_pt2_name(arg))
            json_object_set_new(
                scope->bound, gnaw_pt2_name(arg),
                read_argument(&inner, json_array_get(json_object_get(body, "outputs"), index)));
}

static void read_autocast(Scope *scope, const json_t *node) {
    enum { N_OPTIONS = 4 };
    json_t *options = json_array();
    for (size_t i = 0; i < N_OPTIONS; i++)
        json_array_append_new(
            options,
            read_argument(scope, json_object_get(json_array_get(json_object_get(node, "inputs"), i), "arg")));
    json_t *mode =
        add_op(scope, "enter_autocast", "torch.amp.autocast_mode._enter_autocast", options, NULL, NULL);
    read_inline(scope, node, N_OPTIONS);
    json_decref(add_op(scope, "exit_autocast", "torch.amp.autocast_mode._exit_autocast",
                       json_pack("[o]", mode), NULL, NULL));
}

static void read_call(Scope *scope, const json_t *node, const char *target) {
    enum { KEYWORD = 2 };
    size_t index;
    json_t *given, *args = json_array(), *kwargs = NULL;
    json_array_foreach (json_object_get(node, "inputs"), index, given) {
        const char *keyword =
            gnaw_json_get_int(given, "kind") == KEYWORD ? gnaw_json_get_string(given, "name") : NULL;
        json_t *arg = read_argument(scope, json_object_get(given, "arg"));
        if (keyword)
            json_object_set_new(kwargs = kwargs ? kwargs : json_object(), keyword, arg);
        else
            json_array_append_new(args, arg);
    }
    const json_t *outputs = json_object_get(node, "outputs");
    bool is_tuple =
        json_array_size(outputs) > 1 || json_is_false(json_object_get(node, "is_hop_single_tensor_return"));
    const char *name = gnaw_json_get_string(node, "name");
    add_call(scope, name ? name : "op", target + g_str_has_prefix(target, "_operator."), args, kwargs,
             is_tuple ? outputs : json_array_get(outputs, 0));
}

static void read_nodes(Scope *scope) {
    GnawPt2Reader *reader = scope->builder->reader;
    const json_t *nodes = json_object_get(scope->graph, "nodes");
    if (json_array_size(nodes) > GNAW_MAX_NODES)
        gnaw_pt2_fail(reader, "%zu nodes are over the limit of %d", json_array_size(nodes), GNAW_MAX_NODES);
    for (size_t i = 0; !reader->error && i < json_array_size(nodes); i++) {
        const json_t *node = json_array_get(nodes, i);
        const char *target = gnaw_json_get_string(node, "target");
        scope->origin = gnaw_pt2_origin(reader, json_object_get(node, "metadata"));
        if (!target)
            gnaw_pt2_fail(reader, "node %zu has no target", i);
        else if (g_str_equal(target, HIGHER_ORDER "wrap_with_autocast"))
            read_autocast(scope, node);
        else if (g_str_equal(target, HIGHER_ORDER "wrap_with_set_grad_enabled"))
            read_inline(scope, node, 1); /* the case takes no gradients anyway */
        else if (!g_str_equal(target, "torch.ops.aten._assert_tensor_metadata.default"))
            read_call(scope, node, target); /* that assertion would stop the float64 run */
        g_clear_pointer(&scope->origin, json_decref);
    }
}

/* `values` is NULL for a subgraph, which keeps all its inputs, and needs only their types. */
static void read_inputs(Scope *scope, const json_t *values) {
    size_t index;
    json_t *arg;
    json_array_foreach (json_object_get(scope->graph, "inputs"), index, arg) {
        if (json_is_null(json_array_get(values, index)))
            continue;
        const char *wish = gnaw_pt2_name(arg), *name = fresh_name(scope->builder, wish ? wish : "constant");
        json_t *value = values ? json_incref(json_array_get(values, index))
                        : wish ? type_of(scope, arg)
                               : NULL;
        json_array_append_new(scope->builder->inputs, json_pack("{ssso*}", "name", name, "value", value));
        if (wish)
            json_object_set_new(scope->bound, wish, json_pack("{ss}", "node", name));
    }
}

/* The name of a weight -> the name of its input. */
static json_t *list_weights(const json_t *signature) {
    size_t index;
    json_t *spec, *weights = json_object();
    json_array_foreach (json_object_get(signature, "input_specs"), index, spec) {
        g_autofree char *key = g_strconcat(gnaw_pt2_tag(spec), "_name", NULL);
        json_object_set(weights, gnaw_json_get_string(gnaw_pt2_inside(spec), key),
                        json_object_get(json_object_get(gnaw_pt2_inside(spec), "arg"), "name"));
    }
    return weights;
}

/* A functional program returns the new values of what it updates. They are copied back here instead. */
static json_t *read_outputs(Scope *scope, const json_t *signature) {
    g_autoptr(json_t) weights = list_weights(signature);
    size_t index;
    json_t *arg, *outputs = json_array();
    json_array_foreach (json_object_get(scope->graph, "outputs"), index, arg) {
        const json_t *spec = json_array_get(json_object_get(signature, "output_specs"), index);
        const char *kind = gnaw_pt2_tag(spec);
        if (!g_str_has_suffix(kind, "_mutation")) {
            json_array_append_new(outputs, read_argument(scope, arg));
            continue;
        }
        g_autofree char *key = g_strdup_printf("%.*sname", (int)(strlen(kind) - strlen("mutation")), kind);
        const char *updated = gnaw_json_get_string(gnaw_pt2_inside(spec), key);
        if (!g_str_equal(kind, "user_input_mutation"))
            updated = gnaw_json_get_string(weights, updated);
        if (!json_object_get(scope->bound, updated))
            gnaw_pt2_fail(scope->builder->reader, "output %zu updates something that is not an input", index);
        json_t *args = json_pack("[O?o]", json_object_get(scope->bound, updated), read_argument(scope, arg));
        json_decref(add_op(scope, "copy_", "torch.ops.aten.copy_.default", args, NULL, type_of(scope, arg)));
    }
    return outputs;
}

static void note_uses(const json_t *json, GHashTable *used) {
    const char *key;
    size_t index;
    json_t *part;
    if (gnaw_json_get_string(json, "node"))
        g_hash_table_add(used, (char *)gnaw_json_get_string(json, "node"));
    json_array_foreach (json, index, part)
        note_uses(part, used);
    json_object_foreach ((json_t *)json, key, part)
        note_uses(part, used);
}

static json_t *drop_unused_getitems(const json_t *ops, const json_t *outputs) {
    g_autoptr(GHashTable) used = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) backwards = g_ptr_array_new();
    note_uses(outputs, used);
    for (size_t i = json_array_size(ops); i-- > 0;) {
        json_t *op = json_array_get(ops, i);
        if (g_str_equal(gnaw_json_get_string(op, "target"), "operator.getitem") &&
            !g_hash_table_contains(used, gnaw_json_get_string(op, "name")))
            continue;
        g_ptr_array_add(backwards, op);
        note_uses(op, used);
    }
    json_t *kept = json_array();
    for (guint i = backwards->len; i-- > 0;)
        json_array_append(kept, backwards->pdata[i]);
    return kept;
}

static json_t *read_graph(GnawPt2Reader *reader, const json_t *graph, const json_t *input_values,
                          const json_t *signature) {
    g_autoptr(GHashTable) taken = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(json_t) ops = json_array();
    g_autoptr(json_t) subgraphs = json_object();
    g_autoptr(json_t) bound = json_object();
    Builder builder = {reader, json_array(), ops, subgraphs, taken};
    Scope scope = {&builder, graph, bound, NULL};
    read_inputs(&scope, input_values);
    read_nodes(&scope);
    json_t *outputs = read_outputs(&scope, signature);
    return json_pack("{sosososO*so*}", "inputs", builder.inputs, "ops", drop_unused_getitems(ops, outputs),
                     "outputs", outputs, "subgraphs", json_object_size(subgraphs) ? subgraphs : NULL,
                     "bare_output",
                     gnaw_json_get_bool(graph, "is_single_tensor_return") ? json_true() : NULL);
}

json_t *gnaw_pt2_graph(GnawPt2Reader *reader, const json_t *module, const json_t *input_values) {
    if (!json_is_array(json_object_get(json_object_get(module, "graph"), "nodes")))
        gnaw_pt2_fail(reader, "its program has no graph");
    return read_graph(reader, json_object_get(module, "graph"), input_values,
                      json_object_get(module, "signature"));
}
