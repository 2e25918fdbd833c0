#include "compiler/backend/schedule.h"

#include "base/math.h"
#include "compiler/backend/blocking.h"
#include "compiler/backend/skyline.h"

enum { MAX_TASKS = 4 << 20 };

/* The copy of one operand that the current op holds. */
typedef struct {
    bool held;
    int64_t address;
    npu_footprint footprint;
} copy;

typedef struct {
    npu_scope *scope;
    npu_placed_op placed;
    const npu_structure *structure;
    bool prefetch;
    npu_schedule schedule;
    npu_skyline skyline;
    copy copies[NPU_OPERANDS];
    int64_t *written_before; /* by buffer: the task after the last that wrote it */
    int64_t region_start;
    int64_t queue[NPU_DMA_QUEUE]; /* for the latest loads, the task after their first use */
    int64_t transfers;
} scheduler;

static int64_t current(const scheduler *state)
{
    return (int64_t)state->schedule.tasks.count - 1;
}

/* Until all is scheduled, a task's `ocm_bytes` is the change from the task before. */
static void occupy(scheduler *state, int64_t from_task, int64_t bytes)
{
    state->schedule.tasks.items[from_task].ocm_bytes += bytes;
}

/* The current task no longer needs the copy. */
static void release(scheduler *state, int operand)
{
    copy *old = &state->copies[operand];
    if (!old->held)
        return;
    old->held = false;
    /* A result is still being stored during the next task. */
    npu_skyline_set(&state->skyline, old->address, old->footprint.ocm_bytes,
                    current(state) + (operand == NPU_OUTPUT));
    occupy(state, current(state), -old->footprint.ocm_bytes);
}

static int64_t schedule_load(scheduler *state, int operand, int64_t place_free_from)
{
    const npu_ir_op *op = state->placed.op;
    int32_t buffer = npu_op_access(op, operand)->buffer;
    int64_t task = current(state);
    int64_t at =
        npu_max(npu_max(place_free_from, state->skyline.horizon), state->written_before[buffer]);
    if (!state->prefetch)
        at = npu_max(at, state->region_start);
    /* A load that found the queue full would stop the control core. */
    for (int64_t i = npu_footprint_transfers(&state->copies[operand].footprint); i > 0; i--) {
        int64_t *slot = &state->queue[state->transfers++ % NPU_DMA_QUEUE];
        at = npu_max(at, *slot);
        *slot = task + 1;
    }
    at = npu_min(at, task);
    state->skyline.horizon = at;
    NPU_PUSH(state->scope, &state->schedule.loads, (npu_load){task, operand, at});
    return at;
}

static bool is_weight(const scheduler *state, int operand)
{
    int32_t buffer = npu_op_access(state->placed.op, operand)->buffer;
    return state->placed.graph->buffers.items[buffer].kind == NPU_IR_CONSTANT;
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
        places[largest] = npu_skyline_find(&state->skyline, bytes);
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
    int64_t address = state->placed.placement->resident_end[op];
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
    fresh->address = place.begin;
    state->schedule.ocm_end =
        npu_max(state->schedule.ocm_end, place.begin + fresh->footprint.ocm_bytes);
    /* A scatter changes only some of the elements. */
    bool loads = operand != NPU_OUTPUT || state->placed.op->kind == NPU_IR_SCATTER;
    int64_t from = loads ? schedule_load(state, operand, place.free_from) : current(state);
    occupy(state, from, fresh->footprint.ocm_bytes);
}

static void stage_operands(scheduler *state, npu_task *task)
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
    if (!find_places(state, wanted, places)) {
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
    if (op->kind == NPU_IR_SCATTER)
        state->written_before[op->output.buffer] = current(state) + 1;
}

static void set_resident(scheduler *state, int32_t buffer, bool arrives)
{
    const npu_home *home = &state->placed.placement->homes[buffer];
    if (!home->in_ocm)
        return;
    npu_skyline_set(&state->skyline, (int64_t)home->address, home->bytes,
                    arrives ? NPU_HELD : current(state));
    occupy(state, current(state), arrives ? home->bytes : -home->bytes);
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
        const npu_ir_access *access = npu_op_access(op, i);
        if (!access || homes[access->buffer].last_op != index || access->buffer == overwritten)
            continue;
        bool repeated = false;
        for (int j = 0; j < i; j++)
            repeated |= npu_op_access(op, j) && npu_op_access(op, j)->buffer == access->buffer;
        if (!repeated)
            set_resident(state, access->buffer, false);
    }
    state->written_before[op->output.buffer] = current(state);
}

static void enter_op(scheduler *state, int32_t index)
{
    const npu_ir_op *op = state->placed.op;
    const npu_home *homes = state->placed.placement->homes;
    const npu_home *home = &homes[op->output.buffer];
    if (index == 0 || op[-1].region != op->region)
        state->region_start = current(state);
    if (index > 0)
        leave_op(state, index - 1);
    if (home->first_op == index && (home->replaces == NPU_IR_NONE || !homes[home->replaces].in_ocm))
        set_resident(state, op->output.buffer, true);
}

static void schedule_op(scheduler *state, int32_t index)
{
    const npu_ir_op *op = &state->placed.graph->ops.items[index];
    state->placed.op = op;
    int64_t resident_end = state->placed.placement->resident_end[index];
    int64_t room = state->structure->ocm_bytes - resident_end;
    state->schedule.ocm_end = npu_max(state->schedule.ocm_end, resident_end);
    npu_blocking blocking =
        npu_choose_blocking(state->scope, &state->placed, state->structure, room);
    npu_block block = npu_first_block(&blocking);
    size_t first = state->schedule.tasks.count;
    do {
        if (state->schedule.tasks.count == MAX_TASKS)
            npu_throw(state->scope, NPU_ERR_UNSUPPORTED,
                      "the model needs more than %d blocks; a larger OCM needs fewer", MAX_TASKS);
        NPU_PUSH(state->scope, &state->schedule.tasks, (npu_task){.op = index, .block = block});
        if (state->schedule.tasks.count == first + 1)
            enter_op(state, index);
        stage_operands(state, &state->schedule.tasks.items[current(state)]);
    } while (npu_next_block(&block, &blocking, op));
}

npu_schedule npu_make_schedule(npu_scope *scope, const npu_ir_graph *graph,
                               const npu_placement *placement, const npu_structure *structure,
                               bool prefetch)
{
    scheduler state = {.scope = scope,
                       .placed = {graph, placement, NULL},
                       .structure = structure,
                       .prefetch = prefetch,
                       .skyline = npu_skyline_start(scope, structure->ocm_bytes),
                       .written_before = NPU_NEW(scope, int64_t, graph->buffers.count)};
    for (int32_t o = 0; o < (int32_t)graph->ops.count; o++)
        schedule_op(&state, o);
    for (size_t t = 1; t < state.schedule.tasks.count; t++)
        state.schedule.tasks.items[t].ocm_bytes += state.schedule.tasks.items[t - 1].ocm_bytes;
    return state.schedule;
}
