#include "graph/switches.h"

typedef struct {
    const char *opens, *closes; /* the last part of each target */
    const char *context;
} Switch;

static const Switch switches[] = {
    {"._enter_autocast", "._exit_autocast", "torch.autocast"},
    {"._set_grad_enabled", "._set_grad_enabled", "torch.set_grad_enabled"},
    {"._enter_inference_mode", "._exit_inference_mode", "torch.inference_mode"},
    {"._cuda_exchangeDevice", "._cuda_maybeExchangeDevice", "torch.cuda.device"},
    {"._sdpa_kernel", "._sdpa_kernel", "torch.nn.attention.sdpa_kernel"},
    {"._vmap_increment_nesting", "._vmap_decrement_nesting", NULL},
    {"._grad_increment_nesting", "._grad_decrement_nesting", NULL},
    {"._jvp_increment_nesting", "._jvp_decrement_nesting", NULL},
    {"._enter_dual_level", "._exit_dual_level", NULL},
    {"._saved_tensors_hooks_disable", "._saved_tensors_hooks_enable", NULL},
};

static const Switch *opened_by(const GnawNode *node) {
    const char *last = node->target ? strrchr(node->target, '.') : NULL;
    for (size_t i = 0; last && last[1] == '_' && i < G_N_ELEMENTS(switches); i++)
        if (g_str_equal(last, switches[i].opens))
            return &switches[i];
    return NULL;
}

static bool closes(const GnawNode *node, const GnawNode *opener) {
    const Switch *kind = opened_by(opener);
    /* When one op does both, like _set_grad_enabled, a call with other arguments is the closing one. */
    return g_str_has_suffix(node->target, kind->closes) &&
           (!g_str_equal(kind->opens, kind->closes) || !gnaw_arg_equal(&node->args, &opener->args));
}

GnawScope *gnaw_graph_scopes(const GnawGraph *graph) {
    GnawScope *scopes = g_new(GnawScope, graph->n_nodes + 1);
    int open = -1;
    for (int i = 0; i < (int)graph->n_nodes; i++) {
        scopes[i] = (GnawScope){-1, open};
        if (open >= 0 && closes(&graph->nodes[i], &graph->nodes[open])) {
            scopes[i].partner = open;
            scopes[open].partner = i;
            open = scopes[open].opener;
        } else if (opened_by(&graph->nodes[i])) {
            open = i;
        }
    }
    return scopes;
}

const char *gnaw_switch_context(const GnawNode *opener) {
    const Switch *kind = opened_by(opener);
    return kind ? kind->context : NULL;
}
