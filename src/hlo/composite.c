/* Ops that a compiler may replace by a kernel of its own: composites, which name a function that does the
 * same, and custom calls, which do not. */
#include "hlo/lowering.h"

#include <math.h>

static bool append_value(GString *text, HloBuilder *b, const GnawArg *arg) {
    char number[G_ASCII_DTOSTR_BUF_SIZE];
    if (arg->kind == GNAW_ARG_BOOL) {
        g_string_append(text, arg->integer ? "true" : "false");
    } else if (arg->kind == GNAW_ARG_INT) {
        g_string_append_printf(text, "%jd : i64", (intmax_t)arg->integer);
    } else if (arg->kind == GNAW_ARG_FLOAT && isfinite(arg->real)) {
        g_string_append_printf(text, "%s : f64", g_ascii_formatd(number, sizeof number, "%.16e", arg->real));
    } else if (arg->kind == GNAW_ARG_FLOAT) {
        g_string_append_printf(text, "0x%cFF%c000000000000 : f64", arg->real < 0 ? 'F' : '7',
                               isnan(arg->real) ? '8' : '0');
    } else if (arg->kind == GNAW_ARG_STRING || arg->kind == GNAW_ARG_DTYPE) {
        g_string_append(text, hlo_quote(b, arg->text));
    } else if (gnaw_arg_sequence(arg)) {
        g_string_append_c(text, '[');
        gnaw_arg_foreach (item, arg)
            if (!append_value(g_string_append(text, item == arg->items ? "" : ", "), b, item))
                return false;
        g_string_append_c(text, ']');
    } else {
        return false;
    }
    return true;
}

/* The tensors among an op's keywords, and the others as the entries of an MLIR dictionary. */
typedef struct {
    GArray *nodes; /* guint */
    GString *names, *attributes;
} Keywords;

static void clear_keywords(Keywords *keywords) {
    g_array_unref(keywords->nodes);
    g_string_free(keywords->names, TRUE);
    g_string_free(keywords->attributes, TRUE);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Keywords, clear_keywords)

static bool add_tensor(const HloCall *c, Keywords *keywords, const char *name, const GnawArg *arg) {
    Hlo x = hlo_result_of(c, arg);
    if (!x || x->denominator || !gnaw_graph_node_of(c->graph, arg)->value->dtype)
        return false;
    g_array_append_val(keywords->nodes, (guint){gnaw_graph_find(c->graph, arg->text)});
    g_string_append_printf(keywords->names, "%s%s", keywords->names->len ? ", " : "", hlo_quote(c->b, name));
    return true;
}

/* False if an argument is neither a tensor nor a constant. */
static bool read_keywords(const HloCall *c, const GnawArg *dict, Keywords *keywords) {
    *keywords = (Keywords){g_array_new(FALSE, FALSE, sizeof(guint)), g_string_new(NULL), g_string_new(NULL)};
    GString *text = keywords->attributes;
    gnaw_arg_foreach (arg, dict) {
        if (gnaw_arg_node(gnaw_arg_at(arg, 0))) {
            gnaw_arg_foreach (item, arg)
                if (!add_tensor(c, keywords, arg->key, item))
                    return false;
        } else if (arg->kind != GNAW_ARG_NONE && !add_tensor(c, keywords, arg->key, arg)) {
            g_string_append_printf(text, "%s%s = ", text->len ? ", " : "", hlo_quote(c->b, arg->key));
            if (!append_value(text, c->b, arg))
                return false;
        }
    }
    return true;
}

static Hlo operands_of(const HloCall *c, const Keywords *keywords) {
    Hlo operands = hlo_tuple(c->b, NULL, (int)keywords->nodes->len);
    for (int i = 0; i < operands->n_items; i++)
        operands->items[i] = c->results[g_array_index(keywords->nodes, guint, i)];
    return operands;
}

/* An optional operand may be absent, so the attributes say which are there. */
static const char *attributes_with_names(const HloCall *c, const Keywords *keywords) {
    return hlo_format(c->b, "%s%soperand_names = [%s]", keywords->attributes->str,
                      keywords->attributes->len ? ", " : "", keywords->names->str);
}

/* Values like the operands, for another function. Sizes that are the same outside it are so inside. */
static Hlo arguments_like(HloBuilder *b, Hlo operands) {
    g_autoptr(GHashTable) sizes = g_hash_table_new(g_int64_hash, g_int64_equal);
    Hlo arguments = hlo_tuple(b, NULL, operands->n_items);
    for (int i = 0; i < operands->n_items; i++) {
        Hlo operand = operands->items[i], argument = hlo_value(b, operand->dtype, operand->shape);
        HloList *shape = hlo_alloc(b, sizeof *shape);
        *shape = operand->shape;
        for (int axis = 0; axis < shape->n; axis++) {
            const HloSize *outer = &operand->shape.at[axis], *known = g_hash_table_lookup(sizes, outer);
            shape->at[axis] = known ? *known : hlo_is_static(*outer) ? *outer : hlo_size_of(argument, axis);
            g_hash_table_insert(sizes, (void *)outer, &shape->at[axis]);
        }
        arguments->items[i] = hlo_rename_sizes(argument, *shape);
    }
    return arguments;
}

/* Gives a tuple of results for the operands, or for arguments that are like them. */
typedef Hlo (*Body)(const HloCall *c, HloLowering *lowering, Hlo operands, const void *data);

static const char *define_function(const HloCall *c, const char *name, Hlo operands, Body body,
                                   const void *data) {
    HloModule *module = c->lowering->module;
    g_autoptr(HloBuilder) b = hlo_builder_new();
    g_autoptr(GHashTable) symbols = g_hash_table_new(g_str_hash, g_str_equal);
    b->location = c->b->location;
    b->for_iree = c->b->for_iree;
    Hlo arguments = arguments_like(b, operands);
    Hlo results = body(c, &(HloLowering){b, module, .symbols = symbols}, arguments, data);
    if (!results)
        return NULL;
    g_autofree char *text = hlo_function(b, arguments, results);
    char *symbol = g_hash_table_lookup(module->function_names, text);
    if (!symbol) {
        symbol = g_strdup(
            hlo_quote(b, hlo_format(b, "%s.impl_%u", name, g_hash_table_size(module->function_names))));
        g_string_append_printf(module->functions, "  func.func private @%s%s", symbol, text);
        g_hash_table_insert(module->function_names, g_steal_pointer(&text), symbol);
    }
    return symbol;
}

static Hlo composite(const HloCall *c, const char *name, const char *attributes, Hlo operands, Body body,
                     const void *data) {
    /* A lowering in place, whose text is dropped, gives the results' sizes as this function knows them. */
    HloRegion region = hlo_region_open(c->b, NULL, 0);
    Hlo like = body(c, c->lowering, operands, data);
    hlo_region_close(region, NULL, 0);
    const char *function = like ? define_function(c, name, operands, body, data) : NULL;
    return function
               ? hlo_op_like(c->b, like->items, like->n_items,
                             "composite %s %V {composite_attributes = {%s}, decomposition = @%s}",
                             hlo_quote(c->b, name), operands->items, operands->n_items, attributes, function)
               : NULL;
}

static Hlo apply_row(const HloCall *c, HloLowering *lowering, Hlo operands, const void *data) {
    const Keywords *keywords = data;
    Hlo outer = operands_of(c, keywords);
    HloCall own = *c;
    own.b = lowering->b;
    own.lowering = lowering;
    for (int i = 0; i < operands->n_items; i++)
        c->results[g_array_index(keywords->nodes, guint, i)] = operands->items[i];
    Hlo result = hlo_lowering_apply_row(&own);
    for (int i = 0; i < operands->n_items; i++)
        c->results[g_array_index(keywords->nodes, guint, i)] = outer->items[i];
    return result ? HLO_TUPLE(own.b, result->items ? result->items[0] : result) : NULL;
}

Hlo hlo_lower_as_composite(const HloCall *c) {
    /* The other results of a norm serve only its gradient. */
    if (!c->row->composite || !c->lowering->module->options->composites || c->used_items > 1)
        return hlo_lowering_apply_row(c);
    g_auto(Keywords) keywords;
    if (!read_keywords(c, &c->node->kwargs, &keywords))
        return hlo_lowering_apply_row(c);
    Hlo results = composite(c, c->row->composite, attributes_with_names(c, &keywords),
                            operands_of(c, &keywords), apply_row, &keywords);
    return !results || c->node->value->n_items ? results : results->items[0];
}

static Hlo inline_subgraph(G_GNUC_UNUSED const HloCall *c, HloLowering *lowering, Hlo operands,
                           const void *data) {
    const GnawGraph *graph = data;
    for (int i = 0; i < operands->n_items; i++)
        for (int axis = 0; axis < hlo_rank(operands->items[i]); axis++)
            hlo_lowering_size(lowering, graph->nodes[i].value, axis, operands->items[i]->shape.at[axis]);
    return hlo_lowering_graph(lowering, graph, operands->items);
}

/* Its arguments are a name, a subgraph, and a dict of attributes; its keyword has the operands. */
static Hlo lower_marked(const HloCall *c) {
    const GnawArg *args = &c->node->args;
    const GnawGraph *graph = gnaw_graph_subgraph_of(c->graph, gnaw_arg_at(args, 1));
    g_auto(Keywords) given, tensors;
    bool are_constants = read_keywords(c, gnaw_arg_at(args, 2), &given);
    if (!read_keywords(c, &c->node->kwargs, &tensors) || !are_constants)
        return hlo_refuse(c->b, "its attributes have to be numbers, strings or lists of them");
    Hlo operands = operands_of(c, &tensors);
    return c->lowering->module->options->composites
               ? composite(c, gnaw_arg_string(gnaw_arg_at(args, 0)), given.attributes->str, operands,
                           inline_subgraph, graph)
               : inline_subgraph(c, c->lowering, operands, graph);
}

/* Its argument is the name of the custom op, and its keywords are the op's. */
static Hlo lower_custom_call(const HloCall *c) {
    HloBuilder *b = c->b;
    const GnawValue *value = c->node->value;
    g_auto(Keywords) keywords;
    if (!read_keywords(c, &c->node->kwargs, &keywords))
        return hlo_refuse(b, "it has an argument that is neither a tensor nor a constant");
    Hlo operands = operands_of(c, &keywords),
        like = hlo_tuple(b, NULL, value->dtype ? 1 : (int)value->n_items);
    Hlo all = hlo_tuple(b, NULL, operands->n_items + like->n_items);
    memcpy(all->items, operands->items, operands->n_items * sizeof(Hlo));
    bool is_static = true;
    for (int i = 0; i < like->n_items; i++) {
        const GnawValue *result = value->dtype ? value : &value->items[i];
        HloList shape;
        if (!result->dtype || !hlo_recorded_shape(c, result, &shape))
            return hlo_refuse(b, "its results have to be tensors, whose sizes are those of earlier tensors");
        like->items[i] = hlo_value(b, result->dtype, shape);
        all->items[operands->n_items + i] = hlo_shape_tensor(b, shape);
        is_static &= hlo_is_static_list(shape);
    }
    /* Shape refinement takes the sizes of the results from these operands, and then removes them. */
    g_autoptr(GString) shapes = g_string_new(NULL);
    for (int i = operands->n_items; !is_static && i < all->n_items; i++)
        g_string_append_printf(shapes, "%s%d", shapes->len ? ", " : ", indices_of_shape_operands = dense<[",
                               i);
    if (!is_static)
        g_string_append_printf(shapes, "]> : tensor<%dxi64>", like->n_items);
    Hlo results = hlo_op_like(
        b, like->items, like->n_items, "custom_call @%s(%V) {api_version = 4 : i32, backend_config = {%s}%s}",
        hlo_quote(b, gnaw_arg_string(gnaw_arg_at(&c->node->args, 0))), all->items,
        is_static ? operands->n_items : all->n_items, attributes_with_names(c, &keywords), shapes->str);
    return value->dtype ? results->items[0] : results;
}

const HloOp hlo_composite_ops[] = {
    {"stablehlo.composite", lower_marked, .flags = HLO_COMPLEX},
    {"stablehlo.custom_call", lower_custom_call, .flags = HLO_COMPLEX},
    {0},
};
