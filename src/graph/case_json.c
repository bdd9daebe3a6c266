/* Cases to and from the JSON of docs/case-format.md. A case is verified here, and trusted elsewhere. */
#include "graph/case.h"

static bool read_call(const GnawArg *plain, GnawNode *node, GError **error) {
    const GnawArg *args = gnaw_arg_get(plain, "args"), *kwargs = gnaw_arg_get(plain, "kwargs");
    const char *target = node->target = gnaw_arg_string(gnaw_arg_get(plain, "target"));
    if (!target || !(target[0] == '.' ? gnaw_is_identifier(target + 1) : gnaw_is_dotted_name(target)))
        return gnaw_bad_input(error, "its \"target\" is not the name of a function or a method");
    if ((args && args->kind != GNAW_ARG_LIST) || (kwargs && kwargs->kind != GNAW_ARG_DICT))
        return gnaw_bad_input(error, "\"args\" must be an array, and \"kwargs\" an object");
    if (target[0] == '.' && gnaw_arg_count(args) == 0)
        return gnaw_bad_input(error, "a method needs an argument to be called on");
    gnaw_arg_foreach (keyword, kwargs)
        if (!gnaw_is_identifier(keyword->key))
            return gnaw_bad_input(error, "the keyword \"%.40s\" is not an identifier", keyword->key);
    node->args = args ? *args : (GnawArg){0};
    node->kwargs = kwargs ? *kwargs : (GnawArg){0};
    return gnaw_arg_decode_items(args, error) && gnaw_arg_decode_items(kwargs, error);
}

static bool read_node(const GnawCase *kase, const GnawArg *plain, bool is_op, GnawNode *node,
                      GError **error) {
    const GnawArg *origin = gnaw_arg_get(plain, "origin");
    bool has_origin = gnaw_arg_is(origin, GNAW_ARG_INT) && gnaw_arg_at(kase->plain_origins, origin->integer);
    GnawValue *value = gnaw_arena_array(kase->arena, GnawValue, 1);
    node->value = value;
    node->origin = has_origin ? &kase->origins[origin->integer] : &gnaw_no_origin;
    if (gnaw_value_read(kase->arena, gnaw_arg_get(plain, "value"), value, error) &&
        (!is_op || read_call(plain, node, error)))
        return true;
    g_prefix_error(error, "node %s: ", node->name);
    return false;
}

static GnawGraph *read_graph(const GnawCase *kase, const GnawArg *plain, const char *name, GError **error);

static bool read_subgraphs(const GnawCase *kase, const GnawArg *dict, GnawGraph *parts, GError **error) {
    parts->subgraphs = gnaw_arena_array(kase->arena, const GnawGraph *, gnaw_arg_count(dict));
    gnaw_arg_foreach (plain, gnaw_arg_is(dict, GNAW_ARG_DICT) ? dict : NULL) {
        if (!gnaw_is_identifier(plain->key))
            return gnaw_bad_input(error, "the subgraph name \"%.40s\" is not an identifier", plain->key);
        GnawGraph *subgraph = read_graph(kase, plain, plain->key, error);
        if (!subgraph) {
            g_prefix_error(error, "subgraph %s: ", plain->key);
            return false;
        }
        parts->subgraphs[parts->n_subgraphs++] =
            gnaw_arena_own(kase->arena, subgraph, (GDestroyNotify)gnaw_graph_free);
    }
    return true;
}

static bool read_parts(const GnawCase *kase, const GnawArg *plain, GnawGraph *parts, GError **error) {
    const GnawArg *inputs = gnaw_arg_get(plain, "inputs"), *ops = gnaw_arg_get(plain, "ops");
    const GnawArg *outputs = gnaw_arg_get(plain, "outputs");
    if (!gnaw_arg_is(inputs, GNAW_ARG_LIST) || !gnaw_arg_is(ops, GNAW_ARG_LIST) ||
        !gnaw_arg_is(outputs, GNAW_ARG_LIST))
        return gnaw_bad_input(error, "a graph needs the arrays \"inputs\", \"ops\" and \"outputs\"");
    if ((parts->n_nodes = inputs->count + ops->count) > GNAW_MAX_NODES)
        return gnaw_bad_input(error, "%u nodes are over the limit of %d", parts->n_nodes, GNAW_MAX_NODES);
    if (!read_subgraphs(kase, gnaw_arg_get(plain, "subgraphs"), parts, error))
        return false;
    parts->nodes = g_new0(GnawNode, parts->n_nodes + 1);
    for (guint i = 0; i < parts->n_nodes; i++) {
        const GnawArg *node = i < inputs->count ? &inputs->items[i] : &ops->items[i - inputs->count];
        if (!gnaw_is_identifier(parts->nodes[i].name = gnaw_arg_string(gnaw_arg_get(node, "name"))))
            return gnaw_bad_input(error, "node %u has no name that is an identifier", i);
        if (!read_node(kase, node, i >= inputs->count, &parts->nodes[i], error))
            return false;
    }
    parts->outputs = *outputs;
    parts->bare_output = gnaw_arg_is_true(gnaw_arg_get(plain, "bare_output"));
    return gnaw_arg_decode_items(outputs, error);
}

static GnawGraph *read_graph(const GnawCase *kase, const GnawArg *plain, const char *name, GError **error) {
    GnawGraph parts = {.name = name};
    GnawGraph *graph = read_parts(kase, plain, &parts, error) ? gnaw_graph_new(&parts, false, error) : NULL;
    g_free(parts.nodes);
    return graph;
}

static bool verify_format(int64_t format, GError **error) {
    if (format > GNAW_MODULE_FORMAT)
        return gnaw_bad_input(error, "format %jd is newer than this gnaw: upgrade gnaw", (intmax_t)format);
    return format >= GNAW_CASE_FORMAT ||
           gnaw_bad_input(error, "not a gnaw case: it has no \"format\" that is a whole number");
}

static const char *const checks[] = {"results", "strides", "raises", "program"};

static bool read_source(const GnawArg *plain, GnawCase *kase, GError **error) {
    const GnawArg *lines = gnaw_arg_get(plain, "lines");
    const char *check = gnaw_arg_string(gnaw_arg_get(plain, "check"));
    if (!plain)
        return true;
    while (kase->check < G_N_ELEMENTS(checks) && g_strcmp0(checks[kase->check], check) != 0)
        kase->check++;
    if (kase->check == G_N_ELEMENTS(checks) || !gnaw_arg_is(lines, GNAW_ARG_LIST))
        return gnaw_bad_input(error, "\"source\" needs the array \"lines\", and a \"check\" that gnaw knows");
    g_autoptr(GString) text = g_string_new(NULL);
    gnaw_arg_foreach (line, lines) {
        if (!gnaw_arg_string(line))
            return gnaw_bad_input(error, "a line of the source is not a string");
        g_string_append_c(g_string_append(text, line->text), '\n');
    }
    kase->source = gnaw_arena_printf(kase->arena, "%s", text->str);
    return true;
}

static json_t *write_source(const GnawCase *kase) {
    g_autofree char *text = g_strchomp(g_strdup(kase->source ? kase->source : ""));
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    return kase->source ? json_pack("{ssso}", "check", checks[kase->check], "lines", gnaw_json_words(lines))
                        : NULL;
}

/* Takes ownership of the arena. `plain` is NULL if parsing failed. */
static GnawCase *read_case(GnawArena *arena, const GnawArg *plain, const char *store, GError **error) {
    const GnawArg *ranges = gnaw_arg_get(plain, "ranges"), *list = gnaw_arg_get(plain, "origins");
    GnawOrigin *origins = gnaw_arena_array(arena, GnawOrigin, gnaw_arg_count(list));
    gnaw_arg_foreach (origin, list)
        origins[origin - list->items] = gnaw_origin_read(arena, origin);
    GnawCase kase = {.arena = arena,
                     .ranges = gnaw_arg_is(ranges, GNAW_ARG_DICT) ? ranges : NULL,
                     .module = gnaw_arg_is(gnaw_arg_get(plain, "module"), GNAW_ARG_DICT)
                                   ? gnaw_arg_get(plain, "module")
                                   : NULL,
                     .store = store ? gnaw_arena_printf(arena, "%s", store) : NULL,
                     .origins = origins,
                     .plain_origins = gnaw_arg_sequence(list)};
    if (plain && verify_format(gnaw_arg_int(gnaw_arg_get(plain, "format")), error) &&
        gnaw_settings_read(gnaw_arg_get(plain, "settings"), &kase.settings, error) &&
        read_source(gnaw_arg_get(plain, "source"), &kase, error))
        kase.graph = read_graph(&kase, gnaw_arg_get(plain, "graph"), NULL, error);
    return gnaw_case_new(kase, error);
}

GnawCase *gnaw_case_parse(const char *text, size_t size, const char *store, GError **error) {
    GnawArena *arena = gnaw_arena_new(NULL);
    return read_case(arena, gnaw_arg_parse(arena, text, size, error), store, error);
}

GnawCase *gnaw_case_from_json(const json_t *json, const char *store, GError **error) {
    GnawArena *arena = gnaw_arena_new(NULL);
    GnawArg plain = gnaw_arg_from_json(arena, json);
    return read_case(arena, &plain, store, error);
}

typedef struct {
    const GnawCase *kase;
    json_t *origins; /* those written so far; NULL if none are to be */
    guint *places;   /* for each origin of the case, its place among those, plus one */
} Writer;

static json_t *write_origin(Writer *writer, size_t index) {
    if (!writer->places[index]) {
        json_array_append_new(writer->origins,
                              gnaw_arg_plain_json(&writer->kase->plain_origins->items[index]));
        writer->places[index] = json_array_size(writer->origins);
    }
    return json_integer(writer->places[index] - 1);
}

static json_t *items_or_absent(const GnawArg *holder) {
    return holder->kind == GNAW_ARG_NONE ? NULL : gnaw_arg_items_json(holder);
}

static json_t *write_subgraphs(Writer *writer, const GnawGraph *graph);

static json_t *write_graph(Writer *writer, const GnawGraph *graph) {
    json_t *inputs = json_array(), *ops = json_array();
    for (const GnawNode *node = graph->nodes; node < graph->nodes + graph->n_nodes; node++) {
        bool has_origin = writer->origins && node->origin != &gnaw_no_origin;
        json_array_append_new(
            node->target ? ops : inputs,
            json_pack("{ssss*so*so*so*so*}", "name", node->name, "target", node->target, "args",
                      items_or_absent(&node->args), "kwargs", items_or_absent(&node->kwargs), "value",
                      gnaw_value_json(node->value), "origin",
                      has_origin ? write_origin(writer, node->origin - writer->kase->origins) : NULL));
    }
    return json_pack("{sosososo*so*}", "inputs", inputs, "ops", ops, "outputs",
                     gnaw_arg_json(&graph->outputs), "bare_output", graph->bare_output ? json_true() : NULL,
                     "subgraphs", write_subgraphs(writer, graph));
}

static json_t *write_subgraphs(Writer *writer, const GnawGraph *graph) {
    json_t *subgraphs = graph->n_subgraphs ? json_object() : NULL;
    for (guint i = 0; i < graph->n_subgraphs; i++)
        json_object_set_new(subgraphs, graph->subgraphs[i]->name, write_graph(writer, graph->subgraphs[i]));
    return subgraphs;
}

json_t *gnaw_case_json(const GnawCase *kase, GnawOriginsToWrite origins) {
    g_autofree guint *places = g_new0(guint, gnaw_arg_count(kase->plain_origins) + 1);
    Writer writer = {kase, origins == GNAW_NO_ORIGINS ? NULL : json_array(), places};
    for (guint i = 0; origins == GNAW_ALL_ORIGINS && i < gnaw_arg_count(kase->plain_origins); i++)
        json_decref(write_origin(&writer, i));
    return json_pack("{sisoso*so*so*soso*}", "format",
                     kase->module   ? GNAW_MODULE_FORMAT
                     : kase->source ? GNAW_SOURCE_FORMAT
                                    : GNAW_CASE_FORMAT,
                     "settings", gnaw_settings_json(&kase->settings), "source", write_source(kase), "module",
                     kase->module ? gnaw_arg_plain_json(kase->module) : NULL, "ranges",
                     kase->ranges ? gnaw_arg_plain_json(kase->ranges) : NULL, "graph",
                     write_graph(&writer, kase->graph), "origins", writer.origins);
}

char *gnaw_case_text(const GnawCase *kase) {
    g_autoptr(json_t) json = gnaw_case_json(kase, GNAW_ALL_ORIGINS);
    return gnaw_json_text(json);
}

/* Stored journals are indexed by these keys, so the text that is hashed must stay as it is. */
void gnaw_case_key(const GnawCase *kase, char key[GNAW_HASH_SIZE]) {
    const GnawGraph *graph = kase->graph;
    g_autoptr(json_t) parts =
        json_pack("[ooo?]", gnaw_settings_json(&kase->settings), gnaw_arg_json(&graph->outputs),
                  write_subgraphs(&(Writer){.kase = kase}, graph));
    gnaw_foreach_input (input, graph)
        json_array_append_new(parts, json_pack("[so]", input->name, gnaw_value_json(input->value)));
    gnaw_foreach_op (op, graph)
        json_array_append_new(parts, json_pack("[ssoo]", op->name, op->target, gnaw_arg_items_json(&op->args),
                                               gnaw_arg_items_json(&op->kwargs)));
    if (gnaw_arg_count(kase->ranges))
        json_array_append_new(parts, gnaw_arg_plain_json(kase->ranges));
    json_array_append_new(parts, kase->module ? gnaw_arg_plain_json(kase->module) : write_source(kase));
    g_autofree char *text = json_dumps(parts, JSON_COMPACT | JSON_SORT_KEYS);
    gnaw_store_hash(text, strlen(text), key);
}
