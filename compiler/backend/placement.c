#include "compiler/backend/placement.h"

#include "base/math.h"
#include "compiler/backend/packing.h"
#include "compiler/ir/call.h"
#include "object/program.h"

/* Where near buffers lie, up to the stacks. Gaps make a stray pointer fault. */
#define NEAR_BASE 0x80000000u
enum { NEAR_GAP = 4096 };

/* Three eighths of a small OCM, up to this; and a sixteenth of a large one, whose layers are too.
 */
enum { USUAL_RESERVE = 96 * 1024, LEAST_PART = 16 };

int64_t npu_block_reserve(const npu_structure *structure)
{
    return npu_max(npu_min(USUAL_RESERVE, structure->ocm_bytes / 8 * 3),
                   structure->ocm_bytes / LEAST_PART);
}

static int64_t least_ocm_for(int64_t tensor_bytes)
{
    int64_t bytes =
        tensor_bytes + npu_max(npu_min(USUAL_RESERVE, npu_ceil_div(tensor_bytes * 3, 5)),
                               npu_ceil_div(tensor_bytes, LEAST_PART - 1));
    return npu_round_up(npu_max(bytes, (int64_t)npu_hw_find("ocm_size")->min), 1024);
}

typedef struct {
    npu_scope *scope;
    const npu_ir_graph *graph;
    npu_placement *placement;
    int32_t *root; /* by buffer: the first of those that overwrite one another in place */
    npu_tenant *tenants;
    size_t tenant_count;
    int64_t *traffic;       /* by root */
    int32_t *control_calls; /* by op: how many of those before it call the control core */
} planner;

static bool is_used_temporary(const planner *plan, int32_t buffer)
{
    return plan->graph->buffers.items[buffer].kind == NPU_IR_TEMPORARY &&
           plan->placement->homes[buffer].first_op != NPU_IR_NONE;
}

static int64_t aligned_bytes(const npu_ir_buffer *buffer)
{
    return npu_round_up(buffer->count * npu_dtype_bytes(buffer->type), NPU_EXT_REQUEST_BYTES);
}

static void place_ports_and_weights(const planner *plan)
{
    uint64_t weights_end = NPU_WEIGHT_BASE, near_end = NEAR_BASE;
    plan->placement->common_end = NPU_TENSOR_BASE;
    plan->placement->state_end = NPU_STATE_BASE;
    for (size_t b = 0; b < plan->graph->buffers.count; b++) {
        const npu_ir_buffer *buffer = &plan->graph->buffers.items[b];
        if (buffer->kind == NPU_IR_TEMPORARY)
            continue;
        uint64_t *end = buffer->is_near                   ? &near_end
                        : buffer->is_state                ? &plan->placement->state_end
                        : buffer->kind == NPU_IR_CONSTANT ? &weights_end
                                                          : &plan->placement->common_end;
        plan->placement->homes[b].ext_address = *end;
        *end += (uint64_t)aligned_bytes(buffer) + (buffer->is_near ? NEAR_GAP : 0);
    }
    if (near_end > NPU_STACK_BOTTOM)
        npu_throw(plan->scope, NPU_ERR_UNSUPPORTED,
                  "the tensors of control-core kernels, and the model's weights up to theirs, pass "
                  "the %uMB that their pointers reach",
                  (NPU_STACK_BOTTOM - NEAR_BASE) >> 20);
}

/* A control-core kernel may overwrite all of the OCM. */
static bool may_stay_in_ocm(const planner *plan, int32_t buffer, int32_t last_op)
{
    const npu_ir_buffer *held = &plan->graph->buffers.items[buffer];
    int32_t first_op = plan->placement->homes[buffer].first_op;
    if (plan->control_calls[first_op] == plan->control_calls[last_op])
        return held->placement != NPU_IR_EXTERNAL;
    if (held->placement == NPU_IR_IN_OCM)
        npu_throw(plan->scope, NPU_ERR_UNSUPPORTED,
                  "a directive places the result of '%s' in the OCM, but a control-core kernel "
                  "takes all of that before its last use",
                  held->name);
    return false;
}

/* Buffers that overwrite one another are one tenant. */
static void gather_tenants(planner *plan)
{
    const npu_home *homes = plan->placement->homes;
    int32_t count = (int32_t)plan->graph->buffers.count;
    int32_t *last_op = NPU_NEW(plan->scope, int32_t, (size_t)count);
    for (int32_t b = 0; b < count; b++)
        plan->root[b] = b;
    for (int32_t o = 0; o < (int32_t)plan->graph->ops.count; o++) {
        int32_t b = plan->graph->ops.items[o].output.buffer;
        if (homes[b].first_op == o && homes[b].replaces != NPU_IR_NONE)
            plan->root[b] = plan->root[homes[b].replaces];
        plan->control_calls[o + 1] =
            plan->control_calls[o] + npu_ir_calls_control_core(&plan->graph->ops.items[o]);
    }
    for (int32_t b = 0; b < count; b++) {
        last_op[plan->root[b]] = (int32_t)npu_max(last_op[plan->root[b]], homes[b].last_op);
        plan->traffic[plan->root[b]] += homes[b].traffic;
    }
    for (int32_t b = 0; b < count; b++)
        if (plan->root[b] == b && is_used_temporary(plan, b) &&
            may_stay_in_ocm(plan, b, last_op[b]))
            plan->tenants[plan->tenant_count++] =
                (npu_tenant){homes[b].bytes, homes[b].first_op, last_op[b], 0, b, 0};
}

/* Largest first packs best; the most traffic for the space and time it takes spills least. */
typedef enum { BY_SIZE, BY_REUSE, BY_SMALLNESS, ORDERS } order;

/* Returns the traffic of what does not fit. */
static int64_t pack_ocm(const planner *plan, order first, int64_t limit)
{
    for (npu_tenant *t = plan->tenants; t < plan->tenants + plan->tenant_count; t++) {
        double bytes = (double)t->bytes;
        double reuse =
            (double)plan->traffic[t->buffer] / (bytes + 1) / (t->last_op - t->first_op + 1);
        t->priority = first == BY_SIZE ? bytes : first == BY_REUSE ? reuse : -bytes;
        if (plan->graph->buffers.items[t->buffer].placement == NPU_IR_IN_OCM && limit < INT64_MAX)
            t->priority = bytes * 0x1p100;
    }
    plan->placement->peak_bytes =
        npu_pack(plan->scope, plan->tenants, plan->tenant_count, plan->graph->ops.count, limit);
    int64_t traffic = 0;
    for (size_t t = 0; t < plan->tenant_count; t++)
        traffic += plan->tenants[t].address < 0 ? plan->traffic[plan->tenants[t].buffer] + 1 : 0;
    return traffic;
}

static void choose_residents(const planner *plan, int64_t limit)
{
    npu_placement *placement = plan->placement;
    pack_ocm(plan, BY_SIZE, INT64_MAX);
    placement->min_ocm_bytes = least_ocm_for(placement->peak_bytes);
    if (placement->peak_bytes <= limit)
        return;
    order best = BY_SIZE;
    placement->spill_traffic = INT64_MAX;
    for (order first = 0; first < ORDERS; first++) {
        int64_t traffic = pack_ocm(plan, first, limit);
        if (traffic < placement->spill_traffic) {
            best = first;
            placement->spill_traffic = traffic;
        }
    }
    pack_ocm(plan, best, limit);
}

static void settle_residents(const planner *plan)
{
    npu_placement *placement = plan->placement;
    npu_home *homes = placement->homes;
    for (const npu_tenant *t = plan->tenants; t < plan->tenants + plan->tenant_count; t++) {
        const npu_ir_buffer *buffer = &plan->graph->buffers.items[t->buffer];
        if (t->address < 0 && buffer->placement == NPU_IR_IN_OCM)
            npu_throw(plan->scope, NPU_ERR_UNSUPPORTED,
                      "a directive places the result of '%s' in the OCM, where its %lld kB do not "
                      "fit; a larger OCM would work",
                      plan->graph->regions.items[plan->graph->ops.items[t->first_op].region].name,
                      (long long)npu_ceil_div(t->bytes, 1024));
        homes[t->buffer].in_ocm = t->address >= 0;
        homes[t->buffer].ocm_address = t->address;
    }
    placement->resident_end =
        npu_tenant_ceilings(plan->scope, plan->tenants, plan->tenant_count, plan->graph->ops.count);
    for (size_t b = 0; b < plan->graph->buffers.count; b++) {
        homes[b].in_ocm = homes[plan->root[b]].in_ocm;
        homes[b].ocm_address = homes[plan->root[b]].ocm_address;
    }
}

/* Blocks are loaded ahead and stored behind, so nothing works in place out there. */
static void place_spills(planner *plan, uint64_t offset)
{
    npu_placement *placement = plan->placement;
    plan->tenant_count = 0;
    for (int32_t b = 0; b < (int32_t)plan->graph->buffers.count; b++) {
        const npu_home *home = &placement->homes[b];
        int64_t bytes = aligned_bytes(&plan->graph->buffers.items[b]);
        if (is_used_temporary(plan, b) && !home->in_ocm)
            plan->tenants[plan->tenant_count++] =
                (npu_tenant){bytes, home->first_op, home->last_op, (double)bytes, b, 0};
    }
    placement->spill_bytes = (uint64_t)npu_pack(plan->scope, plan->tenants, plan->tenant_count,
                                                plan->graph->ops.count, INT64_MAX);
    for (const npu_tenant *t = plan->tenants; t < plan->tenants + plan->tenant_count; t++)
        placement->homes[t->buffer].ext_address =
            placement->common_end + offset + (uint64_t)t->address;
    if (placement->common_end + offset + placement->spill_bytes > NPU_WEIGHT_BASE)
        npu_throw(plan->scope, NPU_ERR_UNSUPPORTED,
                  "the model's tensors need more than 1 TB at once");
}

npu_placement npu_place_buffers(npu_scope *scope, const npu_ir_graph *graph,
                                const npu_structure *structure, int64_t room, uint64_t spill_offset)
{
    size_t count = graph->buffers.count;
    npu_placement placement = {.homes = npu_survey_homes(scope, graph, structure->ocm_bytes),
                               .staging_end = structure->ocm_bytes};
    planner plan = {.scope = scope,
                    .graph = graph,
                    .placement = &placement,
                    .root = NPU_NEW(scope, int32_t, count),
                    .tenants = NPU_NEW(scope, npu_tenant, count),
                    .traffic = NPU_NEW(scope, int64_t, count),
                    .control_calls = NPU_NEW(scope, int32_t, graph->ops.count + 1)};
    place_ports_and_weights(&plan);
    gather_tenants(&plan);
    choose_residents(&plan, room);
    settle_residents(&plan);
    place_spills(&plan, spill_offset);
    return placement;
}

/* By buffer: whether a routed loop chooses among its parts, which only a load can do. */
static const bool *find_chosen(npu_scope *scope, const npu_ir_graph *graph)
{
    bool *is_chosen = NPU_NEW(scope, bool, graph->buffers.count);
    for (const npu_ir_op *op = graph->ops.items; op < NPU_END(graph->ops); op++)
        for (int i = 0; i < op->input_count; i++)
            if (op->inputs[i].choice_stride)
                is_chosen[op->inputs[i].buffer] = true;
    return is_chosen;
}

/* A weight's worth is the bytes that it saves for each point of work that could hide their load. */
static size_t list_weights(npu_tenant *weights, const npu_placement *placement,
                           const npu_ir_graph *graph, const bool *is_chosen)
{
    size_t count = 0;
    for (int32_t b = 0; b < (int32_t)graph->buffers.count; b++) {
        const npu_home *home = &placement->homes[b];
        /* One that is mostly unread, such as an embedding table, is not worth its space. */
        if (graph->buffers.items[b].kind != NPU_IR_CONSTANT || home->traffic * 16 <= home->bytes)
            continue;
        const npu_ir_op *op = &graph->ops.items[home->first_op];
        if (op->kind == NPU_IR_CALL || is_chosen[b])
            continue;
        double worth = (double)home->traffic;
        for (int d = 0; d < op->rank; d++)
            worth /= (double)op->extent[d];
        weights[count++] = (npu_tenant){.bytes = home->bytes, .priority = worth, .buffer = b};
    }
    npu_sort_tenants(weights, count);
    return count;
}

void npu_keep_weights(npu_scope *scope, npu_placement *placement, const npu_ir_graph *graph,
                      const npu_structure *structure)
{
    npu_tenant *weights = NPU_NEW(scope, npu_tenant, graph->buffers.count);
    size_t count = list_weights(weights, placement, graph, find_chosen(scope, graph));
    int64_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += weights[i].bytes;
    int64_t floor = placement->peak_bytes + npu_block_reserve(structure);
    placement->staging_end -= placement->staging_end % NPU_OCM_BANK_BYTES;
    /* Weights that stream need room to be loaded ahead. */
    if (floor + bytes > placement->staging_end)
        floor +=
            npu_min((placement->staging_end - floor) / 4, floor + bytes - placement->staging_end);
    for (size_t i = 0; i < count; i++) {
        npu_home *home = &placement->homes[weights[i].buffer];
        if (placement->staging_end - home->bytes < floor)
            continue;
        placement->staging_end -= home->bytes;
        home->in_ocm = true;
        home->ocm_address = placement->staging_end;
    }
}
