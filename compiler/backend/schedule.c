#include "compiler/backend/schedule.h"

#include <assert.h>

#include "base/math.h"
#include "base/scratch.h"
#include "compiler/backend/call.h"
#include "compiler/backend/early_end.h"
#include "compiler/backend/ring.h"
#include "compiler/backend/store_clock.h"
#include "compiler/ir/body.h"

/* No load goes ahead of more than this many others. */
enum { LOOKAHEAD = 2 * NPU_DMA_QUEUE };

/* The copy of one operand that the current op holds. */
typedef struct {
    bool held, is_stored;
    bool is_left_behind; /* stored to a graph output */
    int64_t address;
    npu_footprint footprint;
} copy;

typedef struct {
    npu_scope *scope;
    const npu_workload *work;
    npu_placed_op placed;
    const npu_structure *structure;
    bool prefetch;
    npu_schedule schedule;
    npu_skyline skyline;
    copy copies[NPU_OPERANDS];
    npu_ring rings[NPU_OPERANDS];
    bool has_rings;
    int64_t *written_before; /* by buffer: the task after the last that wrote it */
    int64_t region_start, epoch_start;
    int64_t straight_start; /* the task after the last that may jump */
    int32_t early_end;      /* the op before which a call may end */
    npu_store_clock clock;
} scheduler;

static int64_t current(const scheduler *state)
{
    return (int64_t)state->schedule.tasks.count - 1;
}

/* Until all is scheduled, a task's `ocm_bytes` is the change from the task before. */
static void occupy(scheduler *state, int64_t bytes)
{
    state->schedule.tasks.items[current(state)].ocm_bytes += bytes;
}

/* The current task no longer needs the copy. */
static void release(scheduler *state, int operand)
{
    copy *old = &state->copies[operand];
    if (!old->held)
        return;
    old->held = false;
    /* A result is still being stored during the next task. */
    int64_t free_from = current(state) + old->is_stored;
    if (old->is_left_behind)
        free_from =
            npu_store_begin(&state->clock, current(state), npu_footprint_traffic(&old->footprint));
    npu_ring *ring = &state->rings[operand];
    if (state->has_rings)
        ring->free_from[ring->turn] = free_from;
    else
        npu_skyline_set(&state->skyline, old->address, old->footprint.ocm_bytes, free_from);
    occupy(state, -old->footprint.ocm_bytes);
}

/* The first task before which the operand's copy could be made, given a place. */
static int64_t available_from(const scheduler *state, int operand)
{
    int32_t buffer = npu_op_access(state->placed.op, operand)->buffer;
    if (!npu_operand_is_loaded(&state->placed, operand))
        return current(state);
    int64_t from =
        npu_max(state->written_before[buffer], state->prefetch ? 0 : state->region_start);
    from = npu_max(from, state->straight_start);
    /* Other cores may have written it too. */
    if (state->placed.graph->buffers.items[buffer].kind == NPU_IR_OUTPUT)
        from = npu_max(from, state->epoch_start);
    return from;
}

static void add_load(scheduler *state, int operand, int64_t place_free_from)
{
    const npu_footprint *footprint = &state->copies[operand].footprint;
    int64_t ready = npu_max(place_free_from, available_from(state, operand));
    NPU_PUSH(
        state->scope, &state->schedule.loads,
        (npu_load){
            current(state), operand, npu_min(ready, current(state)), footprint->ocm_bytes,
            npu_footprint_slices(footprint), npu_footprint_transfers(footprint),
            npu_footprint_traffic(footprint),
            .follows_store =
                ready &&
                ready == state->written_before[npu_op_access(state->placed.op, operand)->buffer]});
    size_t count = state->schedule.loads.count;
    if (count > LOOKAHEAD)
        state->skyline.horizon = state->schedule.loads.items[count - LOOKAHEAD].task;
}

static bool is_weight(const scheduler *state, int operand)
{
    int32_t buffer = npu_op_access(state->placed.op, operand)->buffer;
    return state->placed.graph->buffers.items[buffer].kind == NPU_IR_CONSTANT;
}

static bool is_left_behind(const scheduler *state, int operand)
{
    int32_t buffer = npu_op_access(state->placed.op, operand)->buffer;
    return !npu_operand_is_loaded(&state->placed, operand) &&
           state->placed.graph->buffers.items[buffer].kind == NPU_IR_OUTPUT;
}

/* An output goes above the tensors that will arrive while it is being stored, if there is room. */
static npu_roof find_place(const scheduler *state, int operand)
{
    const npu_footprint *footprint = &state->copies[operand].footprint;
    int64_t now = current(state);
    if (is_left_behind(state, operand)) {
        int64_t done = npu_task_after_store(&state->clock, now, npu_footprint_traffic(footprint));
        int64_t last = npu_min(done, state->clock.task_count - 1), floor = 0;
        for (int32_t o = state->clock.ops[now]; o <= state->clock.ops[last]; o++)
            floor = npu_max(floor, state->placed.placement->resident_end[o]);
        npu_roof place = npu_skyline_find_above(&state->skyline, floor, footprint->ocm_bytes, now);
        if (place.free_from <= now)
            return place;
    }
    return npu_skyline_find(&state->skyline, footprint->ocm_bytes, available_from(state, operand));
}

/* Finds places for the operands in `wanted`, or else changes nothing and returns false. */
static bool find_places(scheduler *state, unsigned wanted, npu_roof *places)
{
    unsigned found = 0;
    for (unsigned left = wanted; left;) {
        int largest = __builtin_ctz(left);
        for (int i = largest; i < NPU_OPERANDS; i++)
            if (left >> i & 1 &&
                state->copies[i].footprint.ocm_bytes > state->copies[largest].footprint.ocm_bytes)
                largest = i;
        int64_t bytes = state->copies[largest].footprint.ocm_bytes;
        places[largest] = find_place(state, largest);
        if (places[largest].free_from == NPU_HELD)
            break;
        npu_skyline_set(&state->skyline, places[largest].begin, bytes, NPU_HELD);
        found |= 1u << largest;
        left &= ~found;
    }
    for (int i = 0; found != wanted && i < NPU_OPERANDS; i++)
        if (found >> i & 1)
            npu_skyline_set(&state->skyline, places[i].begin, state->copies[i].footprint.ocm_bytes,
                            current(state));
    return found == wanted;
}

/* For when the free OCM is too fragmented: all of the task's copies anew, side by side. */
static void pack_places(scheduler *state, unsigned needed, npu_roof *places, int32_t op)
{
    for (int i = 0; i < NPU_OPERANDS; i++)
        release(state, i);
    int64_t address = state->placed.placement->resident_end[op] +
                      state->schedule.tasks.items[current(state)].local_bytes;
    for (int i = 0; i < NPU_OPERANDS; i++) {
        if (!(needed >> i & 1))
            continue;
        places[i] = (npu_roof){address, current(state)};
        npu_skyline_set(&state->skyline, address, state->copies[i].footprint.ocm_bytes, NPU_HELD);
        address += state->copies[i].footprint.ocm_bytes;
    }
}

static void take_place(scheduler *state, int operand, npu_roof place)
{
    copy *fresh = &state->copies[operand];
    fresh->held = true;
    fresh->is_left_behind = is_left_behind(state, operand);
    fresh->is_stored = npu_is_output(state->placed.op, operand);
    fresh->address = place.begin;
    state->schedule.ocm_end =
        npu_max(state->schedule.ocm_end, place.begin + fresh->footprint.ocm_bytes);
    occupy(state, fresh->footprint.ocm_bytes);
    if (fresh->is_stored)
        state->schedule.tasks.items[current(state)].stored +=
            npu_footprint_traffic(&fresh->footprint);
    if (npu_operand_is_loaded(&state->placed, operand))
        add_load(state, operand, place.free_from);
}

static void stage_operands(scheduler *state, npu_block_task *task)
{
    const npu_ir_op *op = state->placed.op;
    unsigned needed = 0;
    unsigned wanted = 0;
    for (int i = 0; i < NPU_OPERANDS; i++) {
        if (!npu_operand_is_staged(&state->placed, i))
            continue;
        npu_operand operand;
        npu_footprint footprint;
        npu_block_operand(&operand, &footprint, &state->placed, i, &task->block, false);
        needed |= 1u << i;
        if (state->copies[i].held && npu_footprints_equal(&state->copies[i].footprint, &footprint))
            continue;
        release(state, i);
        state->copies[i].footprint = footprint;
        wanted |= 1u << i;
    }
    npu_roof places[NPU_OPERANDS];
    if (state->has_rings) {
        for (int i = 0; i < NPU_OPERANDS; i++)
            if (wanted >> i & 1)
                places[i] = npu_ring_take(&state->rings[i]);
    } else if (!find_places(state, wanted, places)) {
        pack_places(state, needed, places, task->op);
        wanted = needed;
    }
    /* Weights go first, since what was spilled may not be written yet. */
    for (int weights = 1; weights >= 0; weights--)
        for (int i = 0; i < NPU_OPERANDS; i++)
            if (wanted >> i & 1 && is_weight(state, i) == weights)
                take_place(state, i, places[i]);
    for (int i = 0; i < NPU_OPERANDS; i++)
        task->copies[i] = needed >> i & 1 ? (int32_t)state->copies[i].address : 0;
    /* The next block may load the same elements. */
    if (needed >> NPU_OUTPUT & 1 && npu_operand_is_loaded(&state->placed, NPU_OUTPUT))
        state->written_before[op->output.buffer] = current(state) + 1;
}

static void set_resident(scheduler *state, int32_t buffer, bool arrives)
{
    const npu_home *home = &state->placed.placement->homes[buffer];
    if (!home->in_ocm || state->placed.graph->buffers.items[buffer].kind != NPU_IR_TEMPORARY)
        return;
    npu_skyline_set(&state->skyline, home->ocm_address, home->bytes,
                    arrives ? NPU_HELD : current(state));
    occupy(state, arrives ? home->bytes : -home->bytes);
}

/* The buffers whose lives may start or end at an op: its own, or at a loop any. */
static int32_t candidate_count(const scheduler *state, const npu_ir_op *op)
{
    return npu_ir_is_loop(op) ? (int32_t)state->placed.graph->buffers.count : NPU_OPERANDS;
}

/* NPU_IR_NONE if the op has no such operand, or if an earlier one has its buffer too. */
static int32_t candidate(const npu_ir_op *op, int32_t index)
{
    if (npu_ir_is_loop(op))
        return index;
    const npu_ir_access *access = npu_op_access(op, index);
    for (int i = 0; access && i < index; i++)
        if (npu_op_access(op, i) && op->inputs[i].buffer == access->buffer)
            return NPU_IR_NONE;
    return access ? access->buffer : NPU_IR_NONE;
}

/* Frees what the op before the current task was the last to use. */
static void leave_op(scheduler *state, int32_t index)
{
    const npu_ir_op *op = &state->placed.graph->ops.items[index];
    const npu_home *homes = state->placed.placement->homes;
    int32_t overwritten = homes[op->output.buffer].first_op == index
                              ? homes[op->output.buffer].replaces
                              : NPU_IR_NONE;
    for (int i = 0; i < NPU_OPERANDS; i++) {
        release(state, i);
        npu_close_ring(&state->rings[i], &state->skyline);
    }
    for (int32_t i = 0; i < candidate_count(state, op); i++) {
        int32_t buffer = candidate(op, i);
        if (buffer != NPU_IR_NONE && homes[buffer].last_op == index && buffer != overwritten)
            set_resident(state, buffer, false);
    }
    if (npu_ir_is_control(op))
        state->straight_start = current(state);
    for (int i = NPU_SECOND_OUTPUT; i <= NPU_OUTPUT; i++)
        if (npu_op_access(op, i) && npu_is_output(op, i))
            state->written_before[npu_op_access(op, i)->buffer] = current(state);
}

static void enter_op(scheduler *state, int32_t index)
{
    const npu_ir_op *op = state->placed.op;
    const npu_home *homes = state->placed.placement->homes;
    if (index == 0 || op[-1].region != op->region)
        state->region_start = current(state);
    if (index > 0 && state->work->epochs.items[index - 1] != state->work->epochs.items[index])
        state->epoch_start = current(state);
    if (index > 0)
        leave_op(state, index - 1);
    if (index == state->early_end)
        state->straight_start = current(state);
    /* A first use need not be a write: a core's share of an op may read nothing but padding. */
    for (int32_t i = 0; i < candidate_count(state, op); i++) {
        int32_t buffer = candidate(op, i);
        if (buffer != NPU_IR_NONE && homes[buffer].first_op == index &&
            homes[buffer].replaces == NPU_IR_NONE)
            set_resident(state, buffer, true);
    }
}

/* No load may land in the kernel's local memory before it has run. */
static void schedule_call(scheduler *state, int32_t index)
{
    npu_range local = npu_call_ocm(state->scope, &state->placed, index, state->structure);
    NPU_PUSH(
        state->scope, &state->schedule.tasks,
        (npu_block_task){.op = index, .route = NPU_CALLED, .local_bytes = local.end - local.begin});
    enter_op(state, index);
    npu_skyline_set(&state->skyline, local.begin, local.end - local.begin, current(state) + 1);
    state->schedule.ocm_end = npu_max(state->schedule.ocm_end, local.end);
}

static bool spares_ocm(const npu_ir_op *op)
{
    enum { LEAST_DEPTH = 32, LEAST_COLUMNS = 32 };
    int64_t points[] = {1, 1, 1, 1}; /* by role */
    for (int d = 0; op->kind == NPU_IR_CONTRACT && d < op->rank; d++)
        points[op->role[d]] *= op->extent[d];
    return points[NPU_IR_REDUCED_DIM] >= LEAST_DEPTH && points[NPU_IR_COLUMN] >= LEAST_COLUMNS &&
           points[NPU_IR_ROW] > 1;
}

static void schedule_op(scheduler *state, int32_t index, const npu_op_plan *plan)
{
    const npu_ir_op *op = &state->placed.graph->ops.items[index];
    state->placed.op = op;
    state->placed.route = plan->route;
    if (plan->route == NPU_CALLED) {
        schedule_call(state, index);
        return;
    }
    state->schedule.ocm_end =
        npu_max(state->schedule.ocm_end, state->placed.placement->resident_end[index]);
    npu_block_task task = {.op = index,
                           .route = plan->route,
                           .loads_itself = plan->loads_itself,
                           .spares_ocm = spares_ocm(op),
                           .block = npu_first_block(&plan->blocking),
                           .local_bytes = plan->attention ? plan->attention->ocm_bytes : 0,
                           .cycles = plan->cycles / (double)plan->blocks};
    int64_t local = state->placed.placement->resident_end[index];
    state->schedule.ocm_end = npu_max(state->schedule.ocm_end, local + task.local_bytes);
    for (int64_t i = 0; i < plan->blocks; i++) {
        NPU_PUSH(state->scope, &state->schedule.tasks, task);
        if (i == 0) {
            enter_op(state, index);
            if (task.local_bytes)
                npu_skyline_set(&state->skyline, local, task.local_bytes, NPU_HELD);
            state->has_rings = npu_open_rings(state->rings, &state->skyline, &state->placed, plan);
        }
        stage_operands(state, &state->schedule.tasks.items[current(state)]);
        npu_next_block(&task.block, &plan->blocking, op);
    }
    if (task.local_bytes)
        npu_skyline_set(&state->skyline, local, task.local_bytes, current(state) + 1);
}

/* With room for all that it may get, since a list that grows leaves its old copies behind. */
static npu_schedule empty_schedule(npu_scope *scope, const npu_ir_graph *graph,
                                   const npu_placement *placement, const npu_op_plan *plans)
{
    npu_schedule schedule = {0};
    for (size_t o = 0; o < graph->ops.count; o++) {
        npu_placed_op placed = {graph, placement, &graph->ops.items[o], plans[o].route};
        schedule.tasks.capacity += (size_t)plans[o].blocks;
        for (int i = 0; i < NPU_OPERANDS; i++)
            if (npu_operand_is_staged(&placed, i) && npu_operand_is_loaded(&placed, i))
                schedule.loads.capacity += (size_t)plans[o].blocks;
    }
    schedule.tasks.items = NPU_NEW(scope, npu_block_task, schedule.tasks.capacity);
    schedule.loads.items = NPU_NEW(scope, npu_load, schedule.loads.capacity);
    return schedule;
}

npu_schedule npu_make_schedule(npu_scope *scope, const npu_workload *work,
                               const npu_placement *placement, const npu_op_plan *plans,
                               const npu_costs *costs, bool prefetch)
{
    const npu_structure *structure = costs->structure;
    npu_schedule empty = empty_schedule(scope, &work->graph, placement, plans);
    npu_scratch scratch = npu_scratch_begin(scope);
    scheduler state = {.scope = scope,
                       .schedule = empty,
                       .work = work,
                       .placed = {&work->graph, placement, NULL, NPU_STAGED},
                       .structure = structure,
                       .clock = npu_store_clock_start(scope, plans, work->graph.ops.count, costs),
                       .prefetch = prefetch,
                       .early_end = npu_ops_before_early_end(&work->graph),
                       .skyline = npu_skyline_start(scope, placement->staging_end),
                       .written_before = NPU_NEW(scope, int64_t, work->graph.buffers.count)};
    for (int32_t o = 0; o < (int32_t)work->graph.ops.count; o++)
        schedule_op(&state, o, &plans[o]);
    assert(state.schedule.tasks.items == empty.tasks.items &&
           state.schedule.loads.items == empty.loads.items);
    npu_scratch_end(scratch);
    int64_t in_use = structure->ocm_bytes - placement->staging_end;
    state.schedule.ocm_end += in_use;
    for (size_t t = 0; t < state.schedule.tasks.count; t++) {
        in_use += state.schedule.tasks.items[t].ocm_bytes;
        state.schedule.tasks.items[t].ocm_bytes =
            in_use + state.schedule.tasks.items[t].local_bytes;
    }
    return state.schedule;
}
