#include "compiler/backend/placement.h"

#include <string.h>

#include "base/math.h"
#include "compiler/backend/operands.h"
#include "isa/program.h"

enum {
    /* Rows whose size is a multiple of this would crowd into a few banks. */
    CROWDING_ROW_BYTES = 128,
    /* Of the OCM, an eighth is kept for blocks, within these bounds. */
    MIN_RESERVE = 96 * 1024,
    MAX_RESERVE = 512 * 1024,
};

typedef struct {
    int64_t begin, end;
    int32_t buffer;
} tenant;

/* One address space, with its tenants in order of address. */
typedef NPU_VEC(tenant) tenancy;

typedef struct {
    npu_scope *scope;
    const npu_ir_graph *graph;
    npu_home *homes;
} planner;

int64_t npu_home_offset(const npu_home *home, npu_dtype type, int64_t element)
{
    int64_t gaps = home->row ? element / home->row : 0;
    return element * npu_dtype_bytes(type) + gaps * NPU_OCM_BANK_BYTES;
}

static void find_lifetimes(const planner *plan)
{
    for (size_t b = 0; b < plan->graph->buffers.count; b++)
        plan->homes[b] =
            (npu_home){.first_op = NPU_IR_NONE, .last_op = NPU_IR_NONE, .replaces = NPU_IR_NONE};
    for (int32_t o = 0; o < (int32_t)plan->graph->ops.count; o++) {
        for (int i = 0; i < NPU_OPERANDS; i++) {
            const npu_ir_access *access = npu_op_access(&plan->graph->ops.items[o], i);
            if (!access)
                continue;
            npu_home *home = &plan->homes[access->buffer];
            home->first_op = home->first_op == NPU_IR_NONE ? o : home->first_op;
            home->last_op = o;
        }
    }
}

/* The distance between the rows that a contraction's lanes take. */
static int64_t row_of(const npu_ir_op *op, const npu_ir_access *access, npu_ir_role role)
{
    int64_t row = 0;
    for (int d = 0; d < op->rank; d++) {
        if (op->role[d] != role || op->extent[d] == 1 || access->axis[d] == NPU_IR_NONE)
            continue;
        int64_t stride = access->axes[access->axis[d]].stride;
        row = row && row < stride ? row : stride;
    }
    return row;
}

static bool keeps_rows_whole(const npu_ir_access *access, int64_t row)
{
    int64_t reach = access->offset % row;
    for (int a = 0; a < access->rank; a++)
        if (access->axes[a].stride % row)
            reach += (access->axes[a].size - 1) * access->axes[a].stride;
    return reach < row;
}

static void choose_rows(const planner *plan)
{
    const npu_ir_graph *graph = plan->graph;
    static const int SPREAD[] = {NPU_OUTPUT, NPU_IR_A, NPU_IR_B};
    for (size_t o = 0; o < graph->ops.count; o++) {
        const npu_ir_op *op = &graph->ops.items[o];
        for (size_t i = 0; op->kind == NPU_IR_CONTRACT && i < NPU_COUNT(SPREAD); i++) {
            const npu_ir_access *access = npu_op_access(op, SPREAD[i]);
            int64_t row = row_of(op, access, SPREAD[i] == NPU_IR_B ? NPU_IR_COLUMN : NPU_IR_ROW);
            int64_t bytes = row * npu_dtype_bytes(graph->buffers.items[access->buffer].type);
            if (row && bytes % CROWDING_ROW_BYTES == 0)
                plan->homes[access->buffer].row = row;
        }
    }
    for (size_t o = 0; o < graph->ops.count; o++) {
        for (int i = 0; i < NPU_OPERANDS; i++) {
            const npu_ir_access *access = npu_op_access(&graph->ops.items[o], i);
            npu_home *home = access ? &plan->homes[access->buffer] : NULL;
            if (home && home->row && !keeps_rows_whole(access, home->row))
                home->row = 0;
        }
    }
}

static bool same_elements(const npu_ir_op *op, const npu_ir_access *a, const npu_ir_access *b)
{
    return a->offset == b->offset && a->rank == b->rank &&
           memcmp(a->axes, b->axes, (size_t)a->rank * sizeof *a->axes) == 0 &&
           memcmp(a->axis, b->axis, (size_t)op->rank * sizeof *a->axis) == 0 &&
           memcmp(a->step, b->step, (size_t)op->rank * sizeof *a->step) == 0;
}

/* Whether a map may write each result over the element of `buffer` that it came from. */
static bool may_overwrite(const planner *plan, int32_t o, int32_t buffer)
{
    const npu_ir_op *op = &plan->graph->ops.items[o];
    const npu_ir_buffer *from = &plan->graph->buffers.items[buffer];
    const npu_ir_buffer *to = &plan->graph->buffers.items[op->output.buffer];
    if (from->kind != NPU_IR_TEMPORARY || to->kind != NPU_IR_TEMPORARY ||
        plan->homes[buffer].last_op != o || plan->homes[buffer].first_op == o ||
        from->count != to->count || npu_dtype_bytes(from->type) != npu_dtype_bytes(to->type) ||
        plan->homes[buffer].row != plan->homes[op->output.buffer].row)
        return false;
    for (int i = 0; i < op->input_count; i++)
        if (op->inputs[i].buffer == buffer && !same_elements(op, &op->inputs[i], &op->output))
            return false;
    return true;
}

static void find_overwrites(const planner *plan)
{
    for (int32_t o = 0; o < (int32_t)plan->graph->ops.count; o++) {
        const npu_ir_op *op = &plan->graph->ops.items[o];
        npu_home *home = &plan->homes[op->output.buffer];
        for (int i = 0; op->kind == NPU_IR_MAP && home->first_op == o && i < op->input_count; i++)
            if (npu_op_access(op, i) && may_overwrite(plan, o, op->inputs[i].buffer))
                home->replaces = op->inputs[i].buffer;
    }
}

/* Takes the lowest gap that is large enough. Returns its address, or -1 if it would pass `limit`.
 */
static int64_t move_in(const planner *plan, tenancy *space, int32_t buffer, int64_t bytes,
                       int64_t limit)
{
    for (size_t i = 0; i < space->count; i++) {
        if (space->items[i].buffer == plan->homes[buffer].replaces) {
            space->items[i].buffer = buffer;
            return space->items[i].begin;
        }
    }
    int64_t begin = 0;
    size_t at = 0;
    while (at < space->count && space->items[at].begin - begin < bytes)
        begin = space->items[at++].end;
    if (begin + bytes > limit)
        return -1;
    NPU_PUSH(plan->scope, space, (tenant){0});
    memmove(&space->items[at + 1], &space->items[at], (space->count - 1 - at) * sizeof(tenant));
    space->items[at] = (tenant){begin, begin + bytes, buffer};
    return begin;
}

static void move_out(const planner *plan, tenancy *space, int32_t op)
{
    size_t kept = 0;
    for (size_t i = 0; i < space->count; i++)
        if (plan->homes[space->items[i].buffer].last_op != op)
            space->items[kept++] = space->items[i];
    space->count = kept;
}

static int64_t end_of(const tenancy *space)
{
    return space->count ? space->items[space->count - 1].end : 0;
}

static int64_t aligned_bytes(const npu_ir_buffer *buffer)
{
    return npu_round_up(buffer->count * npu_dtype_bytes(buffer->type), NPU_EXT_REQUEST_BYTES);
}

static void place_temporary(const planner *plan, int32_t index, tenancy spaces[2], int64_t limit,
                            uint64_t spill_base)
{
    const npu_ir_buffer *buffer = &plan->graph->buffers.items[index];
    npu_home *home = &plan->homes[index];
    home->bytes =
        npu_round_up(npu_home_offset(home, buffer->type, buffer->count), NPU_OCM_BANK_BYTES);
    int64_t address = move_in(plan, &spaces[0], index, home->bytes, limit);
    home->in_ocm = address >= 0;
    home->address = (uint64_t)address;
    if (home->in_ocm)
        return;
    home->bytes = aligned_bytes(buffer);
    /* Blocks of one op are loaded ahead and stored behind, so it cannot work in place out there. */
    int32_t replaces = home->replaces;
    home->replaces = NPU_IR_NONE;
    home->address = spill_base + (uint64_t)move_in(plan, &spaces[1], index, home->bytes, INT64_MAX);
    home->replaces = replaces;
}

/* Returns the most OCM that is in use. */
static int64_t place_temporaries(const planner *plan, npu_placement *placement, int64_t limit)
{
    tenancy spaces[2] = {0};
    int64_t peak = 0;
    placement->tensors_end = placement->ports_end;
    for (int32_t o = 0; o < (int32_t)plan->graph->ops.count; o++) {
        const npu_ir_op *op = &plan->graph->ops.items[o];
        int32_t born = op->output.buffer;
        if (plan->graph->buffers.items[born].kind == NPU_IR_TEMPORARY &&
            plan->homes[born].first_op == o)
            place_temporary(plan, born, spaces, limit, placement->ports_end);
        placement->resident_end[o] = end_of(&spaces[0]);
        peak = npu_max(peak, end_of(&spaces[0]));
        placement->tensors_end = (uint64_t)npu_max(
            (int64_t)placement->tensors_end, (int64_t)placement->ports_end + end_of(&spaces[1]));
        move_out(plan, &spaces[0], o);
        move_out(plan, &spaces[1], o);
    }
    return peak;
}

static void place_ports_and_weights(const planner *plan, npu_placement *placement)
{
    uint64_t weights_end = NPU_WEIGHT_BASE;
    placement->ports_end = NPU_TENSOR_BASE;
    for (size_t b = 0; b < plan->graph->buffers.count; b++) {
        const npu_ir_buffer *buffer = &plan->graph->buffers.items[b];
        if (buffer->kind == NPU_IR_TEMPORARY)
            continue;
        uint64_t *end = buffer->kind == NPU_IR_CONSTANT ? &weights_end : &placement->ports_end;
        plan->homes[b].address = *end;
        plan->homes[b].bytes = buffer->count * npu_dtype_bytes(buffer->type);
        *end += (uint64_t)aligned_bytes(buffer);
        if (buffer->kind == NPU_IR_CONSTANT)
            placement->weight_bytes += (uint64_t)plan->homes[b].bytes;
    }
}

static int64_t within_reserve_bounds(int64_t bytes)
{
    return npu_min(npu_max(bytes, MIN_RESERVE), MAX_RESERVE);
}

npu_placement npu_place_buffers(npu_scope *scope, const npu_ir_graph *graph,
                                const npu_structure *structure)
{
    npu_placement placement = {.homes = NPU_NEW(scope, npu_home, graph->buffers.count),
                               .resident_end = NPU_NEW(scope, int64_t, graph->ops.count)};
    planner plan = {scope, graph, placement.homes};
    find_lifetimes(&plan);
    choose_rows(&plan);
    find_overwrites(&plan);
    place_ports_and_weights(&plan, &placement);

    int64_t peak = place_temporaries(&plan, &placement, INT64_MAX);
    placement.min_ocm_bytes =
        npu_round_up(peak + within_reserve_bounds(npu_ceil_div(peak, 7)), 1024);
    int64_t limit = structure->ocm_bytes - within_reserve_bounds(structure->ocm_bytes / 8);
    if (peak > limit)
        place_temporaries(&plan, &placement, limit);
    if (placement.tensors_end > NPU_WEIGHT_BASE)
        npu_throw(scope, NPU_ERR_UNSUPPORTED, "the model's tensors need more than 1 TB at once");
    for (size_t b = 0; b < graph->buffers.count; b++)
        if (!plan.homes[b].in_ocm)
            plan.homes[b].row = 0;
    return placement;
}
