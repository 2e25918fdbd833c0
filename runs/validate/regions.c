/* Region by region. A second program also copies each region's results out, and the interpreter
 * computes each region from the simulator's own earlier results, so that no rounding carries over.
 */
#include <string.h>

#include "compiler/backend/backend.h"
#include "compiler/backend/memo.h"
#include "compiler/backend/plan.h"
#include "compiler/ir/access.h"
#include "compiler/ir/body.h"
#include "compiler/ir/call.h"
#include "compiler/ir/interpret.h"
#include "compiler/ir/verify.h"
#include "runs/validate/validation.h"
#include "runtime/execute/ports.h"

/* A buffer that a region writes and that is used after it. */
typedef struct {
    int32_t region, buffer;
} probe;

typedef NPU_VEC(probe) probe_list;

static npu_ir_access whole_of(int32_t buffer, int64_t count)
{
    npu_ir_access access = {.buffer = buffer, .rank = 1, .axes = {{count, 1, 0}}, .step = {1}};
    memset(access.axis + 1, NPU_IR_NONE, sizeof access.axis - 1);
    return access;
}

static void add_copy(npu_scope *scope, npu_ir_graph *graph, probe p)
{
    static const npu_ir_term loads[] = {{.kind = NPU_IR_LOAD}, {.kind = NPU_IR_FLOAD}};
    const npu_ir_buffer *source = &graph->buffers.items[p.buffer];
    npu_ir_buffer copy = {source->name, NPU_IR_OUTPUT, source->type, .count = source->count};
    int32_t index = (int32_t)graph->buffers.count;
    npu_ir_access from = whole_of(p.buffer, copy.count);
    NPU_PUSH(scope, &graph->buffers, copy);
    NPU_PUSH(scope, &graph->outputs,
             (npu_ir_port){copy.name, copy.type, {1, {copy.count}}, .buffer = index});
    NPU_PUSH(scope, &graph->ops,
             (npu_ir_op){.kind = NPU_IR_MAP,
                         .region = p.region,
                         .rank = 1,
                         .extent = {copy.count},
                         .output = whole_of(index, copy.count),
                         .inputs = npu_copy(scope, &from, 1, sizeof from),
                         .input_count = 1,
                         .result = {(npu_ir_term *)&loads[npu_dtype_is_float(copy.type)], 1}});
}

/* A loop, or a branch with its alternative, is compared as one region. */
static const npu_ir_graph *with_bodies_whole(npu_scope *scope, const npu_ir_graph *graph)
{
    npu_ir_graph *whole = npu_copy(scope, graph, 1, sizeof *graph);
    const npu_ir_op *old = graph->ops.items;
    npu_ir_op *ops = whole->ops.items = npu_copy(scope, old, graph->ops.count, sizeof *old);
    int depth = 0;
    for (size_t o = 1; o < graph->ops.count; o++) {
        depth += (old[o - 1].kind == NPU_IR_BEGIN) - (old[o - 1].kind == NPU_IR_END);
        if (depth || old[o].region == old[o - 1].region ||
            (old[o].kind == NPU_IR_BEGIN && old[o - 1].kind == NPU_IR_END))
            ops[o].region = ops[o - 1].region;
    }
    return whole;
}

static npu_ir_graph add_probes(npu_scope *scope, const npu_ir_graph *graph, probe_list *probes)
{
    npu_ir_graph probed = *graph;
    /* Full, so that a push copies them first. */
    probed.buffers.capacity = probed.buffers.count;
    probed.outputs.capacity = probed.outputs.count;
    memset(&probed.ops, 0, sizeof probed.ops);
    const int32_t *last_reader = npu_ir_last_readers(scope, graph);
    int32_t *probed_in = NPU_NEW(scope, int32_t, graph->buffers.count);
    size_t copied = 0;
    const npu_ir_op *end = NPU_END(graph->ops);
    for (const npu_ir_op *op = graph->ops.items; op < end; op++) {
        int32_t buffer = op->output.buffer;
        NPU_PUSH(scope, &probed.ops, *op);
        if (last_reader[buffer] > op->region && probed_in[buffer] != op->region)
            NPU_PUSH(scope, probes, (probe){op->region, buffer});
        probed_in[buffer] = op->region;
        while (copied < probes->count && (op + 1 == end || op[1].region != op->region))
            add_copy(scope, &probed, probes->items[copied++]);
    }
    npu_ir_verify(scope, &probed);
    return probed;
}

static const npu_tensor *run_probed(npu_scope *scope, const npu_validator *v,
                                    const gpnpu_program *program, npu_ir_graph *graph)
{
    npu_backend_options options = {!program->timed.prefetch, program->timed.info.steady_state};
    /* As near as can be to the plan whose outputs are compared. An executable keeps no recipe. */
    npu_plan_recipe recipe = program->recipe ? *program->recipe : npu_full_recipe(&program->hw);
    npu_program *whole = npu_backend_emit(
        scope, npu_plan_make(scope, graph, &recipe, &options, npu_memo_new(scope)), &program->hw);
    npu_backend_attach_weights(scope, whole, graph);
    gpnpu_program probed = {.model = program->model,
                            .hw = program->hw,
                            .graph = graph,
                            .timed = *whole,
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .whole = whole};
    return npu_validator_run(scope, v, &probed)->outputs;
}

/* Sets a byte for each element that the op writes. A scatter or a kernel may write any. */
static void mark_written(npu_scope *scope, uint8_t *mask, const npu_ir_op *op, int64_t count)
{
    static const npu_ir_term one = {.kind = NPU_IR_CONST, .value = 1};
    if (op->kind == NPU_IR_SCATTER || op->kind == NPU_IR_CALL) {
        memset(mask, 1, (size_t)count);
        return;
    }
    npu_ir_buffer bytes = {.type = NPU_U8, .count = count};
    npu_ir_op marker = {.kind = NPU_IR_MAP,
                        .rank = op->rank,
                        .output = op->output,
                        .result = {(npu_ir_term *)&one, 1}};
    marker.output.buffer = 0;
    for (int d = 0; d < op->rank; d++)
        marker.extent[d] = op->role[d] == NPU_IR_REDUCED_DIM ? 1 : op->extent[d];
    npu_ir_interpret_op(scope, &(npu_ir_graph){.buffers = {&bytes, 1, 1}}, &marker,
                        (void *[]){mask});
}

typedef struct {
    const npu_validator *v;
    const npu_ir_graph *graph;
    void **data;
    const npu_ir_op *first, *end; /* the current region's ops */
} walker;

static void compare_result(npu_scope *scope, const walker *w, probe p, const npu_tensor *actual)
{
    const npu_ir_buffer *buffer = &w->graph->buffers.items[p.buffer];
    size_t count = (size_t)buffer->count;
    uint8_t *mask = NPU_NEW(scope, uint8_t, count);
    for (const npu_ir_op *op = w->first; op < w->end; op++)
        if (op->output.buffer == p.buffer)
            mark_written(scope, mask, op, buffer->count);
    npu_comparison row = {&w->graph->regions.items[p.region], .type = buffer->type,
                          .rule = npu_region_rule(buffer->type, w->v->options)};
    /* How attention rounds its weights depends on its tiles, which the interpreter lacks. */
    for (npu_ir_op *op = (npu_ir_op *)w->first; op < w->end; op++)
        if (op->kind == NPU_IR_ATTEND && !buffer->is_state)
            row.rule = npu_graph_rule(
                npu_roundings_of(&(npu_ir_graph){.buffers = w->graph->buffers, .ops = {op, 1, 1}}),
                buffer->type, w->v->options);
    npu_tensor expected = *actual;
    expected.data = w->data[p.buffer];
    npu_difference_add(&row.sums, actual, &expected, mask);
    npu_validator_add(scope, w->v, row);
    memcpy(w->data[p.buffer], actual->data, count * (size_t)npu_dtype_bytes(buffer->type));
}

/* Later regions go on from the simulator's result. */
static void take_unchecked(npu_scope *scope, const walker *w, probe p, const npu_tensor *actual)
{
    const npu_ir_buffer *buffer = &w->graph->buffers.items[p.buffer];
    npu_validator_add(scope, w->v,
                      (npu_comparison){&w->graph->regions.items[p.region], .type = buffer->type,
                                       .is_unchecked = true});
    w->data[p.buffer] =
        npu_copy(scope, actual->data, (size_t)buffer->count, (size_t)npu_dtype_bytes(buffer->type));
}

void npu_validate_regions(npu_scope *scope, const npu_validator *v, const gpnpu_program *program,
                          const npu_ir_graph *graph)
{
    probe_list probes = {0};
    graph = with_bodies_whole(scope, graph);
    npu_ir_graph probed = add_probes(scope, graph, &probes);
    const npu_tensor *copies = run_probed(scope, v, program, &probed) + graph->outputs.count;
    const npu_binding *bindings = npu_bind_program_inputs(scope, program, v->inputs);
    walker w = {v, graph, npu_interpreter_data(scope, graph, bindings, v->options->seed),
                .end = graph->ops.items};
    for (size_t next = 0; next < probes.count;) {
        int32_t region = w.end->region;
        w.first = w.end;
        while (w.end < NPU_END(graph->ops) && w.end->region == region)
            w.end++;
        bool checked = npu_ir_can_interpret(w.first, (size_t)(w.end - w.first));
        for (const npu_ir_op *op = w.first; checked && op < w.end;)
            op = npu_ir_interpret_op(scope, graph, op, w.data);
        for (; next < probes.count && probes.items[next].region == region; next++)
            (checked ? compare_result : take_unchecked)(scope, &w, probes.items[next],
                                                        &copies[next]);
    }
}
