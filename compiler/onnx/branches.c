#include "compiler/onnx/branches.h"

#include <string.h>

#include "compiler/onnx/inline.h"
#include "compiler/onnx/lower.h"
#include "compiler/onnx/operator.h"
#include "compiler/onnx/ports.h"
#include "compiler/onnx/value.h"

/* Each lowers all that its condition depends on. */
enum { MAX_TRIALS = 1024 };

typedef struct {
    npu_lowering l;
    char *condition;
    bool holds;
} trial;

/* Lowers the graph with the condition for its only output. */
static void evaluate(npu_scope *scope, void *user)
{
    trial *t = user;
    npu_lowering *l = &t->l;
    npu_onnx_model model = *l->model;
    Onnx__ModelProto proto = *model.proto;
    Onnx__GraphProto graph = *proto.graph;
    Onnx__ValueInfoProto output = ONNX__VALUE_INFO_PROTO__INIT, *outputs = &output;
    output.name = t->condition;
    graph.output = &outputs;
    graph.n_output = 1;
    proto.graph = &graph;
    model.proto = &proto;
    l->model = &model;
    l->is_partial = true;
    l->scope = scope;
    l->graph = NPU_NEW(scope, npu_ir_graph, 1);
    npu_graph_resolve(l);
    npu_operator_resolve_all(l);
    npu_ports_open(l);
    for (l->node = 0; (size_t)l->node < l->nodes.count; l->node++)
        npu_lower_node(l, &l->nodes.items[l->node]);
    l->node = NPU_IR_NONE;
    npu_value *value = npu_lower_binding(l, npu_names_find(&l->tensors, t->condition), NPU_IR_NONE);
    t->holds = npu_value_count(value) && *npu_value_ints(l, value, "a condition");
}

/* If it fails, the node stays as it is, and is refused for the same reason if an output needs it.
 */
static bool decide(bool *holds, const npu_lowering *l, char *condition)
{
    trial t = {*l, condition, false};
    npu_arena scratch = {0};
    npu_status status = npu_scope_run(&scratch, l->scope->err, evaluate, &t);
    npu_arena_free(&scratch);
    if (status == NPU_ERR_HOST)
        npu_check(l->scope, status);
    *holds = t.holds;
    return status == NPU_OK;
}

static bool has_branches(const Onnx__NodeProto *node)
{
    return strcmp(npu_or_empty(node->op_type), "If") == 0 && node->n_input == 1 &&
           node->n_attribute;
}

static void set_graph(npu_lowering *l, Onnx__GraphProto *graph)
{
    npu_onnx_model *model = npu_copy(l->scope, l->model, 1, sizeof *model);
    Onnx__ModelProto *proto = npu_copy(l->scope, model->proto, 1, sizeof *proto);
    proto->graph = graph;
    model->proto = proto;
    l->model = model;
}

void npu_choose_branches(npu_lowering *l)
{
    size_t trials = 0;
    /* Again after a success, since a file's nodes may be in any order. */
    for (bool changed = true; changed;) {
        changed = false;
        for (size_t n = 0; n < l->model->proto->graph->n_node; n++) {
            const Onnx__GraphProto *graph = l->model->proto->graph;
            bool holds;
            if (!has_branches(graph->node[n]))
                continue;
            if (++trials > MAX_TRIALS)
                NPU_UNSUPPORTED(l, "the graph has too many If nodes; the limit is %d", MAX_TRIALS);
            if (!decide(&holds, l, graph->node[n]->input[0]))
                continue;
            set_graph(l, npu_inline_branch(l->scope, graph, n, holds, trials));
            changed = true;
        }
    }
}
