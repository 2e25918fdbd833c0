#include "compiler/backend/plan_check.h"

#include <inttypes.h>

#include "base/math.h"
#include "compiler/backend/call.h"
#include "compiler/backend/offsets.h"
#include "compiler/ir/body.h"

typedef enum { HOME, COPY, LOCAL_MEMORY } content;

/* Bytes that must stay intact from the loads before task `first` to the end of task `last`. */
typedef struct reservation {
    npu_range bytes;
    int64_t first, last;
    int32_t buffer;
    content holds;
    bool in_ocm;
    struct reservation *next; /* of those with the same first task */
} reservation;

/* The last reservation of each byte, in order of address. */
typedef NPU_VEC(const reservation *) occupants;

/* How far a load has been issued. */
typedef struct {
    int64_t first_task, last_task, slices;
} progress;

typedef struct {
    npu_scope *scope;
    const npu_structure *structure;
    const npu_core_plan *plan;
    const npu_ir_graph *graph;
    int core;
    reservation **starting; /* by task */
    reservation **homes;    /* by buffer; NULL until it is used */
    int64_t *written;       /* by buffer: the task after the last that wrote it */
    progress *loads;
    size_t next_load;
    int64_t epoch_start;
    int64_t straight_start;            /* the task after the last that may jump */
    NPU_VEC(int64_t) loops;            /* the tasks that begin those which have not ended */
    reservation *copies[NPU_OPERANDS]; /* those that the current op holds */
    npu_footprint held[NPU_OPERANDS];
    npu_range spills; /* the hull of the temporaries in external memory */
} checker;

static _Noreturn void reject(const checker *c, int64_t task, const char *why)
{
    const npu_ir_op *op = &c->graph->ops.items[c->plan->schedule.tasks.items[task].op];
    npu_throw(c->scope, NPU_ERR_FAULT,
              "the compiler's plan for core %d is wrong in region '%s': %s; this is a bug in "
              "gpnpu, which another OCM size or number of cores may avoid",
              c->core, c->graph->regions.items[op->region].name, why);
}

static const char *name_of(const checker *c, int32_t buffer, content holds)
{
    if (holds == LOCAL_MEMORY)
        return "a kernel's local memory";
    return npu_format(c->scope, "%s'%s'", holds == COPY ? "a block of " : "",
                      c->graph->buffers.items[buffer].name);
}

static _Noreturn void reject_use(const checker *c, int64_t task, int32_t buffer, content holds,
                                 const char *how)
{
    reject(c, task, npu_format(c->scope, "%s %s", name_of(c, buffer, holds), how));
}

static reservation *reserve(checker *c, reservation wanted)
{
    if (wanted.in_ocm && (wanted.bytes.begin < 0 || wanted.bytes.end > c->structure->ocm_bytes))
        reject_use(c, wanted.first, wanted.buffer, wanted.holds, "lies outside the OCM");
    reservation *made = NPU_NEW(c->scope, reservation, 1);
    *made = wanted;
    made->next = c->starting[wanted.first];
    return c->starting[wanted.first] = made;
}

static npu_range external_bytes(const npu_core_plan *plan, int32_t index)
{
    const npu_ir_buffer *buffer = &plan->work.graph.buffers.items[index];
    int64_t address = (int64_t)plan->placement.homes[index].ext_address;
    return (npu_range){address, address + buffer->count * npu_dtype_bytes(buffer->type)};
}

static reservation *reserve_home(checker *c, int32_t index, int64_t first, int64_t last)
{
    const npu_ir_buffer *buffer = &c->graph->buffers.items[index];
    const npu_home *home = &c->plan->placement.homes[index];
    npu_range bytes = external_bytes(c->plan, index);
    if (home->in_ocm) {
        int64_t end = npu_home_offset(home, buffer->type, buffer->count - 1);
        bytes =
            (npu_range){home->ocm_address, home->ocm_address + end + npu_dtype_bytes(buffer->type)};
    } else {
        c->spills = npu_range_hull(c->spills, bytes);
    }
    return reserve(c, (reservation){bytes, first, last, index, HOME, home->in_ocm, NULL});
}

/* By the tasks [first, last]. A read of nothing but padding is no use. */
static void use_home(checker *c, const npu_ir_access *access, int64_t first, int64_t last)
{
    int32_t index = access->buffer;
    const npu_ir_buffer *buffer = &c->graph->buffers.items[index];
    npu_range span = npu_access_span(access, 0);
    if (npu_range_is_empty(span))
        return;
    if (span.begin < 0 || span.end > buffer->count)
        reject_use(c, first, index, HOME, "is used beyond its ends");
    if (c->homes[index])
        c->homes[index]->last = npu_max(c->homes[index]->last, last);
    else if (buffer->kind == NPU_IR_TEMPORARY)
        c->homes[index] = reserve_home(c, index, first, last);
    else if (c->plan->placement.homes[index].in_ocm) /* it stays from frame to frame */
        c->homes[index] = reserve_home(c, index, 0, INT64_MAX);
}

/* NULL if none is made for that task's operand. */
static const npu_load *load_for(const checker *c, int64_t task, int operand)
{
    const npu_schedule *schedule = &c->plan->schedule;
    for (size_t i = c->next_load;
         i < schedule->loads.count && schedule->loads.items[i].task == task; i++)
        if (schedule->loads.items[i].operand == operand)
            return &schedule->loads.items[i];
    return NULL;
}

/* Returns the task before which the load starts. */
static int64_t check_load(const checker *c, const npu_load *load, int32_t buffer,
                          const npu_footprint *footprint)
{
    const progress *issued = &c->loads[load - c->plan->schedule.loads.items];
    if (issued->slices != npu_footprint_slices(footprint) || issued->last_task > load->task)
        reject_use(c, load->task, buffer, COPY, "is used before all of it is loaded");
    bool is_shared = c->graph->buffers.items[buffer].kind == NPU_IR_OUTPUT;
    if (issued->first_task < npu_max(c->written[buffer], is_shared ? c->epoch_start : 0))
        reject_use(c, load->task, buffer, COPY, "is loaded before it is written");
    if (issued->first_task < c->straight_start)
        reject_use(c, load->task, buffer, COPY, "is loaded on the other side of a jump");
    return issued->first_task;
}

static void use_copy(checker *c, const npu_placed_op *placed, int64_t t, int operand)
{
    const npu_block_task *task = &c->plan->schedule.tasks.items[t];
    int32_t buffer = npu_op_access(placed->op, operand)->buffer;
    npu_operand unused;
    npu_footprint footprint;
    npu_block_operand(&unused, &footprint, placed, operand, &task->block, false);
    if (!footprint.run_bytes)
        return;
    npu_range bytes = {task->copies[operand], task->copies[operand] + footprint.ocm_bytes};
    const npu_load *load = load_for(c, t, operand);
    reservation **copy = &c->copies[operand];
    if (!load && *copy && (*copy)->bytes.begin == bytes.begin &&
        npu_footprints_equal(&c->held[operand], &footprint)) {
        (*copy)->last = t;
        return;
    }
    if (!load && npu_operand_is_loaded(placed, operand))
        reject_use(c, t, buffer, COPY, "is used but not loaded");
    int64_t first = load ? check_load(c, load, buffer, &footprint) : t;
    *copy = reserve(c, (reservation){bytes, first, t, buffer, COPY, true, NULL});
    c->held[operand] = footprint;
}

static void reserve_tiles(checker *c, int64_t first, int64_t last)
{
    int32_t index = c->plan->schedule.tasks.items[first].op;
    const npu_ir_op *op = &c->graph->ops.items[index];
    const npu_attention_plan *plan = c->plan->ops[index].attention;
    int64_t end = 0, start = c->plan->placement.resident_end[index];
    for (int i = 0; i < NPU_IR_ATTENTION_INPUTS; i++) {
        if (!plan->inputs[i].is_loaded)
            continue;
        if (plan->inputs[i].offset < end)
            reject_use(c, first, op->inputs[i].buffer, COPY, "overlaps another of its tile");
        end = plan->inputs[i].offset + npu_dtype_bytes(plan->inputs[i].type);
        for (int d = 0; d < op->rank; d++) {
            int64_t count =
                d == npu_ir_dim_of(op, NPU_IR_KEYS) ? plan->tile_keys : plan->blocking.extent[d];
            end += (count - 1) * plan->inputs[i].strides[d];
        }
    }
    if (end > plan->slot_bytes)
        reject(c, first, "a tile of attention leaves its place");
    reserve(c, (reservation){{start, start + plan->slots * plan->slot_bytes},
                             first,
                             last,
                             NPU_IR_NONE,
                             LOCAL_MEMORY,
                             true,
                             NULL});
}

/* The control core reads it, and it moves accesses within the bounds that were checked. */
static void check_offset(const checker *c, const npu_ir_op *op, int64_t task)
{
    int32_t buffer = npu_offset_input(op)->buffer;
    const npu_home *home = &c->plan->placement.homes[buffer];
    if (home->in_ocm || home->ext_address >= NPU_OCM_WINDOW)
        reject_use(c, task, buffer, HOME, "is out of the control core's reach");
    if (c->structure->num_cores > 1 && c->written[buffer] > c->epoch_start)
        reject_use(c, task, buffer, HOME, "is read before a barrier has followed its write");
}

/* The op's tasks are [first, last]. */
static void follow_op(checker *c, int64_t first, int64_t last)
{
    const npu_schedule *schedule = &c->plan->schedule;
    const npu_block_task *task = &schedule->tasks.items[first];
    npu_placed_op placed = {c->graph, &c->plan->placement, &c->graph->ops.items[task->op],
                            task->route};
    unsigned staged = 0;
    for (int i = 0; i < NPU_OPERANDS; i++) {
        const npu_ir_access *access = npu_op_access(placed.op, i);
        if (!access)
            continue;
        use_home(c, access, first, last);
        staged |= (unsigned)npu_operand_is_staged(&placed, i) << i;
        c->copies[i] = NULL;
    }
    for (int64_t t = first; t <= last; t++) {
        for (unsigned left = staged; left; left &= left - 1)
            use_copy(c, &placed, t, __builtin_ctz(left));
        while (c->next_load < schedule->loads.count &&
               schedule->loads.items[c->next_load].task == t)
            c->next_load++;
        /* The next block may load the same elements. */
        if (t == last || (staged >> NPU_OUTPUT & 1 && npu_operand_is_loaded(&placed, NPU_OUTPUT)))
            c->written[placed.op->output.buffer] = t + 1;
    }
    if (placed.op->stages && npu_op_access(placed.op, NPU_SECOND_OUTPUT))
        c->written[placed.op->inputs[NPU_SECOND_OUTPUT].buffer] = last + 1;
    if (task->route == NPU_CALLED)
        reserve(c, (reservation){npu_call_ocm(c->scope, &placed, task->op, c->structure), first,
                                 last, NPU_IR_NONE, LOCAL_MEMORY, true, NULL});
    if (task->route == NPU_ATTENDED)
        reserve_tiles(c, first, last);
    if (placed.op->trap)
        check_offset(c, placed.op, first);
}

static void follow_issues(checker *c)
{
    const npu_core_plan *plan = c->plan;
    c->loads = NPU_NEW(c->scope, progress, plan->schedule.loads.count);
    for (const npu_load_issue *issue = plan->issues.items; issue < NPU_END(plan->issues); issue++) {
        progress *load = &c->loads[issue->load - plan->schedule.loads.items];
        if (!load->slices)
            load->first_task = issue->before_task;
        load->last_task = issue->before_task;
        if (issue->slices.begin == load->slices)
            load->slices = issue->slices.end;
    }
}

/* What a loop has used, and was there before it, must last until it ends. */
static void follow_jumps(checker *c, int64_t task)
{
    const npu_ir_op *op = &c->graph->ops.items[c->plan->schedule.tasks.items[task].op];
    if (npu_ir_is_control(op))
        c->straight_start = task + 1;
    if (npu_ir_is_loop(op) && op->kind == NPU_IR_BEGIN)
        NPU_PUSH(c->scope, &c->loops, task);
    if (!npu_ir_is_loop(op) || op->kind != NPU_IR_END || !c->loops.count)
        return;
    int64_t begin = c->loops.items[--c->loops.count];
    for (size_t b = 0; b < c->graph->buffers.count; b++)
        if (c->homes[b] && c->homes[b]->first <= begin && c->homes[b]->last > begin)
            c->homes[b]->last = npu_max(c->homes[b]->last, task);
}

static void follow_tasks(checker *c)
{
    const npu_block_task *tasks = c->plan->schedule.tasks.items;
    const int32_t *epochs = c->plan->work.epochs.items;
    int64_t count = (int64_t)c->plan->schedule.tasks.count;
    for (int64_t first = 0, end = 0; first < count; first = end) {
        while (end < count && tasks[end].op == tasks[first].op)
            end++;
        if (first && epochs[tasks[first].op] != epochs[tasks[first - 1].op])
            c->epoch_start = first;
        follow_op(c, first, end - 1);
        follow_jumps(c, first);
    }
}

/* Whether each point of the op reaches the same bytes through both, in homes that start together.
 */
static bool reach_same_bytes(const checker *c, const npu_ir_op *op, const npu_ir_access *a,
                             const npu_ir_access *b)
{
    return npu_same_elements(op, a, b) &&
           c->plan->placement.homes[a->buffer].row == c->plan->placement.homes[b->buffer].row;
}

/* A map or an epilogue may put each result where it has just read the last use of an element. */
static bool takes_over(const checker *c, const reservation *fresh, const reservation *old)
{
    const npu_block_task *tasks = c->plan->schedule.tasks.items;
    const npu_ir_op *op = &c->graph->ops.items[tasks[fresh->first].op];
    const npu_ir_buffer *buffers = c->graph->buffers.items;
    if (fresh->holds != HOME || old->holds != HOME || !fresh->in_ocm ||
        !npu_works_by_element(c->graph, op) || op->output.buffer != fresh->buffer ||
        old->last == INT64_MAX || tasks[old->last].op != tasks[fresh->first].op ||
        fresh->bytes.begin != old->bytes.begin || fresh->bytes.end != old->bytes.end ||
        buffers[fresh->buffer].count != buffers[old->buffer].count)
        return false;
    for (int i = 0; i < op->input_count; i++)
        if (op->inputs[i].buffer == old->buffer &&
            ((npu_has_epilogue(op) && i < NPU_IR_CONTRACT_INPUTS) ||
             !reach_same_bytes(c, op, &op->inputs[i], &op->output)))
            return false;
    return true;
}

static void move_in(const checker *c, occupants *memory, const reservation *fresh)
{
    size_t from = 0;
    for (size_t above = memory->count; from < above;) {
        size_t middle = (from + above) / 2;
        if (memory->items[middle]->bytes.end <= fresh->bytes.begin)
            from = middle + 1;
        else
            above = middle;
    }
    size_t to = from, count = memory->count;
    for (; to < count && memory->items[to]->bytes.begin < fresh->bytes.end; to++) {
        const reservation *old = memory->items[to];
        if (old->last >= fresh->first && !takes_over(c, fresh, old))
            reject_use(c, fresh->first, fresh->buffer, fresh->holds,
                       npu_format(c->scope, "overlaps %s at %s address 0x%" PRIx64,
                                  name_of(c, old->buffer, old->holds),
                                  fresh->in_ocm ? "OCM" : "external",
                                  (uint64_t)npu_max(fresh->bytes.begin, old->bytes.begin)));
    }
    NPU_PUSH(c->scope, memory, fresh);
    memmove(&memory->items[from + 1], &memory->items[to],
            (count - to) * sizeof(const reservation *));
    memory->items[from] = fresh;
    memory->count -= to - from;
}

/* Returns the external memory that the core's temporaries take. */
static npu_range check_core(npu_scope *scope, const npu_core_plan *plan, int core,
                            const npu_structure *structure)
{
    const npu_ir_graph *graph = &plan->work.graph;
    checker c = {.scope = scope,
                 .structure = structure,
                 .plan = plan,
                 .graph = graph,
                 .core = core,
                 .starting = NPU_NEW(scope, reservation *, plan->schedule.tasks.count),
                 .homes = NPU_NEW(scope, reservation *, graph->buffers.count),
                 .written = NPU_NEW(scope, int64_t, graph->buffers.count)};
    follow_issues(&c);
    follow_tasks(&c);
    occupants ocm = {0}, external = {0};
    for (size_t t = 0; t < plan->schedule.tasks.count; t++)
        for (const reservation *fresh = c.starting[t]; fresh; fresh = fresh->next)
            if (!npu_range_is_empty(fresh->bytes))
                move_in(&c, fresh->in_ocm ? &ocm : &external, fresh);
    return c.spills;
}

/* Ports, weights and what cores exchange have one place for the whole run. */
static void check_common(npu_scope *scope, const npu_core_plan *plans, const npu_range *spills,
                         int cores)
{
    const npu_ir_graph *graph = &plans[0].work.graph;
    /* Near buffers, weights, state and the rest each ascend within a hull of their own. */
    enum { NEAR, WEIGHTS, STATE, TENSORS, SPILLS };
    npu_range hulls[SPILLS + NPU_MAX_CORES] = {{0}};
    memcpy(&hulls[SPILLS], spills, (size_t)cores * sizeof *spills);
    bool is_sound = true;
    for (int32_t b = 0; b < (int32_t)graph->buffers.count; b++) {
        const npu_ir_buffer *buffer = &graph->buffers.items[b];
        if (buffer->kind == NPU_IR_TEMPORARY)
            continue;
        npu_range bytes = external_bytes(plans, b);
        npu_range *hull = &hulls[buffer->is_near                   ? NEAR
                                 : buffer->is_state                ? STATE
                                 : buffer->kind == NPU_IR_CONSTANT ? WEIGHTS
                                                                   : TENSORS];
        is_sound &= bytes.begin >= hull->end;
        *hull = npu_range_hull(*hull, bytes);
        for (int core = 1; core < cores; core++)
            is_sound &= plans[core].placement.homes[b].ext_address == (uint64_t)bytes.begin;
    }
    for (int i = 0; i < SPILLS + cores; i++)
        for (int j = 0; j < i; j++)
            is_sound &= !npu_ranges_meet(hulls[i], hulls[j]);
    if (!is_sound)
        npu_throw(scope, NPU_ERR_FAULT,
                  "the compiler's plan is wrong: buffers overlap in external memory, or cores "
                  "disagree on where they are; this is a bug in gpnpu");
}

void npu_check_plans(npu_scope *scope, const npu_core_plan *plans, const npu_structure *structure)
{
    npu_range spills[NPU_MAX_CORES];
    int cores = (int)structure->num_cores;
    for (int core = 0; core < cores; core++)
        spills[core] = check_core(scope, &plans[core], core, structure);
    check_common(scope, plans, spills, cores);
}
