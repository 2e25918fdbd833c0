#include "compiler/backend/core.h"

#include "compiler/backend/attention.h"
#include "compiler/backend/call.h"
#include "compiler/backend/column_bands.h"
#include "compiler/backend/direct.h"
#include "compiler/backend/displaced.h"
#include "compiler/backend/early_end.h"
#include "compiler/backend/epilogues.h"
#include "compiler/backend/fitting.h"
#include "compiler/backend/flow.h"
#include "compiler/backend/generate.h"
#include "compiler/backend/hoist.h"
#include "compiler/backend/indirect.h"
#include "compiler/backend/row_chains.h"
#include "compiler/backend/sweep.h"
#include "compiler/ir/body.h"

void npu_plan_core(npu_scope *scope, npu_core_plan *plan, const npu_workload *work,
                   const npu_costs *costs, const npu_backend_options *options,
                   uint64_t spill_offset, npu_overlaps *overlaps)
{
    const npu_structure *structure = costs->structure;
    int64_t room = costs->tensor_bytes;
    work = npu_sweep_tables(scope, work, costs);
    work = npu_fuse_epilogues(scope, work, costs);
    work = npu_band_columns(scope, work, room);
    work = npu_hoist_masks(scope, work, room / 4);
    /* A quarter is left for what the loop itself computes. */
    plan->work = npu_hoist_loads(scope, work, room * 3 / 4);
    plan->placement = npu_place_buffers(scope, &plan->work.graph, structure, room, spill_offset);
    plan->min_ocm_bytes = plan->placement.min_ocm_bytes;
    npu_fit_by_bands(scope, &plan->work, &plan->placement, costs, spill_offset,
                     options->disable_prefetch ? NULL : overlaps);
    const npu_ir_graph *graph = &plan->work.graph;
    if (npu_chain_rows(scope, &plan->work, &plan->placement, costs))
        plan->placement = npu_place_buffers(scope, graph, structure, room, spill_offset);
    if (options->steady_state && !npu_ir_has_control_call(graph))
        npu_keep_weights(scope, &plan->placement, &plan->work.graph, structure);
    plan->ops = npu_plan_ops(scope, graph, &plan->placement, costs);
}

void npu_schedule_core(npu_scope *scope, npu_core_plan *plan, const npu_costs *costs,
                       const npu_backend_options *options)
{
    plan->schedule = npu_make_schedule(scope, &plan->work, &plan->placement, plan->ops, costs,
                                       !options->disable_prefetch);
    plan->issues = npu_order_loads(scope, &plan->schedule, costs);
}

static void load_kept_weight(npu_emitter *emitter, const npu_ir_buffer *buffer,
                             const npu_home *home)
{
    int64_t element = npu_dtype_bytes(buffer->type);
    int64_t row = home->row ? home->row : buffer->count;
    int64_t whole = buffer->count / row * row;
    npu_footprint rows = {.address = home->ext_address, .run_bytes = row * element, .rank = 1};
    rows.dims[0].count = whole / row;
    rows.dims[0].ext_stride = row * element;
    rows.dims[0].ocm_stride = npu_home_offset(home, buffer->type, row);
    npu_footprint rest = {.address = home->ext_address + (uint64_t)(whole * element),
                          .run_bytes = (buffer->count - whole) * element};
    if (whole)
        npu_emit_transfers(emitter, NPU_OP_DMA_LOAD, &rows, home->ocm_address, 0);
    npu_emit_transfers(emitter, NPU_OP_DMA_LOAD, &rest,
                       home->ocm_address + npu_home_offset(home, buffer->type, whole), 0);
}

void npu_emit_warm_up(npu_emitter *emitter, const npu_core_plan *plan)
{
    const npu_ir_graph *graph = &plan->work.graph;
    for (size_t b = 0; b < graph->buffers.count; b++)
        if (graph->buffers.items[b].kind == NPU_IR_CONSTANT && plan->placement.homes[b].in_ocm)
            load_kept_weight(emitter, &graph->buffers.items[b], &plan->placement.homes[b]);
    npu_emit_settle(emitter);
}

static npu_placed_op op_of(const npu_core_plan *plan, const npu_block_task *task)
{
    return (npu_placed_op){&plan->work.graph, &plan->placement,
                           &plan->work.graph.ops.items[task->op], task->route};
}

static void emit_load(npu_emitter *emitter, const npu_core_plan *plan, const npu_load_issue *issue)
{
    const npu_block_task *task = &plan->schedule.tasks.items[issue->load->task];
    npu_placed_op placed = op_of(plan, task);
    npu_operand unused;
    npu_footprint footprint;
    npu_block_operand(&unused, &footprint, &placed, issue->load->operand, &task->block, false);
    int64_t skipped = npu_footprint_narrow(&footprint, issue->slices);
    npu_emit_transfers(emitter, NPU_OP_DMA_LOAD, &footprint,
                       task->copies[issue->load->operand] + skipped, (uint32_t)placed.op->region);
}

/* What passes from one task's code to the next. */
typedef struct {
    size_t next_issue;
    npu_carry carry;
    npu_open_bodies open;
    npu_attention_code attention;
    int32_t barriers;
    bool must_load;               /* before the next barrier */
    int32_t end_op, end_barriers; /* that come before an early end; none once it has been passed */
} progress;

/* Those that go before the task: all, or only its own. */
static void emit_loads(npu_emitter *emitter, const npu_core_plan *plan, const npu_block_task *task,
                       progress *done, bool only_own)
{
    int64_t t = task - plan->schedule.tasks.items;
    for (const npu_load_issue *issue; done->next_issue < plan->issues.count; done->next_issue++) {
        issue = &plan->issues.items[done->next_issue];
        if (issue->before_task != t || (only_own && issue->load->task != t))
            return;
        emit_load(emitter, plan, issue);
    }
}

static void emit_attention(npu_emitter *emitter, const npu_core_plan *plan,
                           const npu_block_task *task, const npu_kernel *kernel, progress *done)
{
    npu_placed_op placed = op_of(plan, task);
    npu_attention_job job = {&placed, plan->ops[task->op].attention, &task->block, kernel,
                             plan->placement.resident_end[task->op]};
    npu_begin_attention(emitter, &done->attention, &job);
    emit_loads(emitter, plan, task, done, false);
    npu_end_attention(emitter, &done->attention, &job);
}

static void emit_task(npu_emitter *emitter, const npu_core_plan *plan, const npu_block_task *task,
                      progress *done)
{
    npu_placed_op placed = op_of(plan, task);
    npu_open_bodies *open = &done->open;
    emit_loads(emitter, plan, task, done, task->route == NPU_ATTENDED);
    if (task->route == NPU_CALLED) {
        npu_generate_call(emitter, &placed, task->op);
        return;
    }
    npu_direct_copy copy;
    if (task->route == NPU_DIRECT && npu_find_direct_copy(&copy, &placed)) {
        npu_emit_transfers(emitter, copy.op, &copy.footprint, copy.ocm_address,
                           (uint32_t)placed.op->region);
        return;
    }
    npu_kernel kernel;
    npu_footprint footprints[NPU_OPERANDS];
    npu_block_kernel(&kernel, footprints, &placed, &task->block, false);
    for (int i = 0; i < NPU_OPERANDS; i++)
        kernel.operands[i].address += task->copies[i];
    bool is_control = npu_ir_is_control(placed.op);
    if (is_control)
        npu_emit_pass_count(emitter, open, &kernel);
    else if (task->route == NPU_INDIRECT)
        npu_generate_indirect(emitter, &kernel, &placed, &task->block);
    else if (task->route == NPU_DISPLACED)
        npu_generate_displaced(emitter, &kernel, &placed, &task->block);
    else if (task->route == NPU_ATTENDED)
        emit_attention(emitter, plan, task, &kernel, done);
    else
        npu_generate(emitter, &kernel, &done->carry);
    for (int i = NPU_SECOND_OUTPUT; i <= NPU_OUTPUT; i++)
        if (npu_is_output(placed.op, i) && !kernel.is_continued &&
            npu_operand_is_staged(&placed, i) && is_control == npu_ir_is_loop(placed.op))
            npu_emit_transfers(emitter, NPU_OP_DMA_STORE, &footprints[i], task->copies[i],
                               (uint32_t)placed.op->region);
    if (is_control)
        npu_emit_jumps(emitter, open, &kernel);
}

/* Nothing waits for a plain copy's load until its result is used, and no barrier does. */
static bool may_outlast_its_source(const npu_core_plan *plan, const npu_block_task *task)
{
    const npu_ir_graph *graph = &plan->work.graph;
    return task->route == NPU_DIRECT &&
           graph->buffers.items[graph->ops.items[task->op].inputs[0].buffer].is_rewritten;
}

/* All cores must have passed as many barriers when they end. */
static int32_t barriers_before_early_end(const npu_core_plan *plans, int64_t cores)
{
    int32_t barriers = 0;
    for (const npu_core_plan *plan = plans; plan < plans + cores; plan++) {
        int32_t ops = npu_ops_before_early_end(&plan->work.graph);
        if (ops && plan->work.epochs.items[ops - 1] > barriers)
            barriers = plan->work.epochs.items[ops - 1];
    }
    return barriers;
}

/* Before op `next`, or at the end: passes barriers up to `epoch`, and the place of an early end. */
static void emit_barriers(npu_emitter *emitter, const npu_core_plan *plan, progress *done,
                          int32_t next, int32_t epoch)
{
    for (;; done->barriers++, done->must_load = false) {
        if (next >= done->end_op && done->barriers == done->end_barriers) {
            npu_emit_early_end(emitter, &plan->work.graph, &plan->placement);
            done->end_barriers = NPU_IR_NONE;
        }
        if (done->barriers >= epoch)
            return;
        npu_emit_barrier(emitter, done->must_load);
    }
}

void npu_emit_frame(npu_emitter *emitter, const npu_core_plan *plans, size_t core)
{
    const npu_core_plan *plan = &plans[core];
    int32_t region = 0;
    progress done = {.end_op = npu_ops_before_early_end(&plan->work.graph),
                     .end_barriers = NPU_IR_NONE};
    if (plan->work.graph.early_end.region)
        done.end_barriers = barriers_before_early_end(plans, emitter->structure->num_cores);
    for (size_t t = 0; t < plan->schedule.tasks.count; t++) {
        const npu_block_task *task = &plan->schedule.tasks.items[t];
        const npu_ir_op *op = &plan->work.graph.ops.items[task->op];
        emit_barriers(emitter, plan, &done, task->op, plan->work.epochs.items[task->op]);
        done.must_load |= may_outlast_its_source(plan, task);
        if (op->region != region) {
            region = op->region;
            npu_emit_region(emitter, (uint32_t)region);
        }
        emit_task(emitter, plan, task, &done);
        /* A jump to here may come from another region. */
        if (npu_ir_is_control(op) && npu_ir_partner(op)->region != region)
            region = NPU_IR_NONE;
    }
    emit_barriers(emitter, plan, &done, INT32_MAX, plan->work.barriers);
    npu_emit_exit(emitter);
}
