/* A trial lowering goes as far as the conditions need, and takes in each branch as it is chosen. So
 * no node is lowered twice, however many conditions depend on it. */
#include "compiler/onnx/branches.h"

#include <string.h>

#include "compiler/onnx/inline.h"
#include "compiler/onnx/lower.h"
#include "compiler/onnx/operator.h"
#include "compiler/onnx/ports.h"
#include "compiler/onnx/value.h"

typedef struct {
    const Onnx__NodeProto *proto;
    bool is_visited;
    size_t next_input;
    size_t first, count; /* the entries of its chosen branch */
} entry;

typedef struct {
    npu_scope *scope; /* of the import, for what outlives the trial */
    npu_arena scratch;
    npu_lowering trial;
    NPU_VEC(entry) entries; /* a tensor's `defined_by` is a place here */
    NPU_VEC(size_t) stack;
    NPU_VEC(Onnx__TensorProto *) initializers;
    NPU_VEC(Onnx__NodeProto *) flat;
    size_t chosen;

    /* Arguments and results of what runs in the scratch arena. */
    const Onnx__GraphProto *graph;
    const Onnx__NodeProto *node;
    bool holds;
} chooser;

static bool has_branches(const Onnx__NodeProto *node)
{
    return strcmp(npu_or_empty(node->op_type), "If") == 0 && node->n_input == 1 &&
           node->n_attribute;
}

static npu_status run_in_trial(chooser *c, void (*body)(npu_scope *, void *))
{
    return npu_scope_run(&c->scratch, c->scope->err, body, c);
}

/* What fails here is refused by the real lowering, if an output needs it. */
static bool attempt(chooser *c, void (*body)(npu_scope *, void *), const Onnx__NodeProto *node)
{
    for (size_t i = 0; i < node->n_input; i++) {
        const npu_binding *input = npu_names_find(&c->trial.tensors, node->input[i]);
        if (*node->input[i] && !(input && (input->value || input->initializer)))
            return false;
    }
    c->node = node;
    npu_status status = run_in_trial(c, body);
    c->trial.node = NPU_IR_NONE;
    if (status == NPU_ERR_HOST)
        npu_check(c->scope, status);
    return status == NPU_OK;
}

static npu_lowering *enter(npu_scope *scope, chooser *c)
{
    c->trial.scope = scope;
    return &c->trial;
}

static void define_tensors(npu_scope *scope, void *user)
{
    chooser *c = user;
    npu_graph_define(enter(scope, c), c->graph, c->entries.count);
}

static void open_ports(npu_scope *scope, void *user)
{
    npu_lowering *l = enter(scope, user);
    l->graph = NPU_NEW(scope, npu_ir_graph, 1);
    npu_ports_open(l);
}

static void lower_node(npu_scope *scope, void *user)
{
    chooser *c = user;
    npu_lowering *l = enter(scope, c);
    const Onnx__NodeProto *proto = c->node;
    npu_node node = {proto, .label = npu_or_empty(proto->name), .joined = NPU_IR_NONE};
    bool is_used = false;
    for (size_t i = 0; i < proto->n_output; i++) {
        if (!*proto->output[i])
            continue;
        ((npu_binding *)npu_names_find(&l->tensors, proto->output[i]))->users = 1;
        is_used = true;
    }
    if (!is_used || npu_operator_resolve(l, &node))
        return;
    l->node = (int32_t)l->nodes.count;
    NPU_PUSH(scope, &l->nodes, node);
    npu_lower_node(l, &l->nodes.items[l->node]);
}

static void read_condition(npu_scope *scope, void *user)
{
    chooser *c = user;
    npu_lowering *l = enter(scope, c);
    npu_binding *condition = npu_names_find(&l->tensors, c->node->input[0]);
    npu_value *value = npu_lower_binding(l, condition, NPU_IR_NONE);
    c->holds = npu_value_count(value) && *npu_value_ints(l, value, "a condition");
}

static void add_graph(chooser *c, const Onnx__GraphProto *graph)
{
    c->graph = graph;
    npu_check(c->scope, run_in_trial(c, define_tensors));
    for (size_t n = 0; n < graph->n_node; n++)
        NPU_PUSH(c->scope, &c->entries, (entry){.proto = graph->node[n]});
    for (size_t i = 0; i < graph->n_initializer; i++)
        NPU_PUSH(c->scope, &c->initializers, graph->initializer[i]);
}

/* False unless the entry is an If whose condition is known. It then has further inputs. */
static bool choose(chooser *c, size_t index)
{
    entry *e = &c->entries.items[index];
    if (!has_branches(e->proto) || !*e->proto->input[0] || !attempt(c, read_condition, e->proto))
        return false;
    npu_branch branch = npu_inline_branch(c->scope, e->proto, c->holds, ++c->chosen);
    e->proto = branch.node;
    e->first = c->entries.count;
    e->count = branch.graph->n_node;
    add_graph(c, branch.graph);
    return true;
}

static void push(chooser *c, size_t index)
{
    if (!c->entries.items[index].is_visited)
        NPU_PUSH(c->scope, &c->stack, index);
    c->entries.items[index].is_visited = true;
}

/* Lowers an entry, after all that it depends on. */
static void visit(chooser *c, size_t root)
{
    for (push(c, root); c->stack.count;) {
        size_t index = c->stack.items[c->stack.count - 1];
        entry *e = &c->entries.items[index];
        if (e->next_input < e->proto->n_input) {
            const npu_binding *input =
                npu_names_find(&c->trial.tensors, e->proto->input[e->next_input++]);
            if (input && input->defined_by != NPU_IR_NONE)
                push(c, (size_t)input->defined_by);
        } else if (!choose(c, index)) {
            attempt(c, lower_node, e->proto);
            c->stack.count--;
        }
    }
}

static void flatten(chooser *c, size_t first, size_t count)
{
    for (size_t i = first; i < first + count; i++) {
        const entry *e = &c->entries.items[i];
        flatten(c, e->first, e->count);
        NPU_PUSH(c->scope, &c->flat, (Onnx__NodeProto *)e->proto);
    }
}

static const npu_onnx_model *with_branches(chooser *c, const npu_onnx_model *old)
{
    flatten(c, 0, old->proto->graph->n_node);
    npu_onnx_model *model = npu_onnx_copy_model(c->scope, old);
    Onnx__GraphProto *graph = model->proto->graph;
    graph->node = c->flat.items;
    graph->n_node = c->flat.count;
    graph->initializer = c->initializers.items;
    graph->n_initializer = c->initializers.count;
    return model;
}

static void free_scratch(void *arena)
{
    npu_arena_free(arena);
}

void npu_choose_branches(npu_lowering *l)
{
    const Onnx__GraphProto *graph = l->model->proto->graph;
    size_t first = 0;
    while (first < graph->n_node && !has_branches(graph->node[first]))
        first++;
    if (first == graph->n_node)
        return;
    chooser *c = NPU_NEW(l->scope, chooser, 1);
    *c = (chooser){l->scope, .trial = *l};
    c->trial.is_trial = true;
    if (!npu_arena_defer(l->scope->arena, free_scratch, &c->scratch))
        npu_throw_memory(l->scope);
    add_graph(c, graph);
    npu_check(l->scope, run_in_trial(c, open_ports));
    for (size_t i = first; i < c->entries.count; i++)
        if (has_branches(c->entries.items[i].proto))
            visit(c, i);
    npu_arena_free(&c->scratch);
    l->model = with_branches(c, l->model);
}
