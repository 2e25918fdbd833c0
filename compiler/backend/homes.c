#include "compiler/backend/homes.h"

#include "base/math.h"
#include "compiler/ir/access.h"
#include "compiler/ir/attention.h"
#include "compiler/ir/body.h"

/* A gap is worth its room after rows that would all start in an eighth of the banks, or after
 * longer ones that crowd less. */
enum { CROWDING = 8, CROWDING_ROW_BYTES = CROWDING * NPU_OCM_BANK_BYTES };
/* Any crowding rows get gaps in a tensor of which the OCM would hold this many. */
enum { SMALL_TENSORS = 4 };
/* Lane kernels gain less from gaps than products do. */
enum { LEAST_LANE_ROW_BYTES = 256 };

typedef struct {
    const npu_ir_graph *graph;
    npu_home *homes;
    int64_t ocm_bytes;
} planner;

/* That makes a row an odd number of lines. */
static int64_t gap_after(int64_t bytes)
{
    return (npu_ceil_div(bytes, NPU_OCM_BANK_BYTES) | 1) * NPU_OCM_BANK_BYTES - bytes;
}

int64_t npu_home_offset(const npu_home *home, npu_dtype type, int64_t element)
{
    int64_t bytes = npu_dtype_bytes(type);
    return element * bytes + (home->row ? element / home->row * gap_after(home->row * bytes) : 0);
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
            home->traffic += npu_needed_bytes(plan->graph, &plan->graph->ops.items[o], i);
        }
    }
}

/* What enters or leaves a loop is needed again in its next pass. Inner loops end first. */
static void extend_over_loops(const planner *plan)
{
    const npu_ir_op *ops = plan->graph->ops.items;
    for (int32_t end = 0; end < (int32_t)plan->graph->ops.count; end++) {
        if (ops[end].kind != NPU_IR_END || !npu_ir_is_loop(&ops[end]))
            continue;
        int32_t begin = (int32_t)(npu_ir_partner(&ops[end]) - ops);
        for (int32_t o = begin + 1; o <= end; o++) {
            for (int i = 0; i < NPU_OPERANDS; i++) {
                const npu_ir_access *access = npu_op_access(&ops[o], i);
                npu_home *home = access ? &plan->homes[access->buffer] : NULL;
                if (!home || plan->graph->buffers.items[access->buffer].kind != NPU_IR_TEMPORARY ||
                    (home->first_op > begin && home->last_op <= end))
                    continue;
                home->first_op = (int32_t)npu_min(home->first_op, begin);
                home->last_op = (int32_t)npu_max(home->last_op, end);
            }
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

static bool crowds(int64_t bytes)
{
    int64_t crowding = npu_gcd(bytes, CROWDING_ROW_BYTES) / NPU_OCM_BANK_BYTES;
    return crowding > 1 && bytes * crowding >= CROWDING * (int64_t)CROWDING_ROW_BYTES;
}

static int64_t element_bytes(const planner *plan, const npu_ir_access *access)
{
    return npu_dtype_bytes(plan->graph->buffers.items[access->buffer].type);
}

static bool is_small(const planner *plan, const npu_ir_access *access)
{
    return plan->graph->buffers.items[access->buffer].count * element_bytes(plan, access) <=
           plan->ocm_bytes / SMALL_TENSORS;
}

static void choose_row(const planner *plan, const npu_ir_access *access, int64_t row)
{
    int64_t bytes = row * element_bytes(plan, access);
    if (crowds(bytes) || (is_small(plan, access) && bytes && bytes % (2 * NPU_OCM_BANK_BYTES) == 0))
        plan->homes[access->buffer].row = row;
}

/* Where each PE has a channel of its own, a beat takes a few lines from each of several pixels, and
 * the bus limits the op. So a gap is worth more room, and so is a pixel that starts a line. */
static void choose_pixels(const planner *plan, const npu_ir_op *op)
{
    static const int MOVED[] = {NPU_IR_A, NPU_OUTPUT};
    int64_t channels = 1, columns = 1;
    for (int d = 0; d < op->rank; d++) {
        channels *= op->role[d] == NPU_IR_PARALLEL ? op->extent[d] : 1;
        columns *= op->role[d] == NPU_IR_COLUMN ? op->extent[d] : 1;
    }
    for (size_t i = 0; channels > columns && i < NPU_COUNT(MOVED); i++) {
        const npu_ir_access *access = npu_op_access(op, MOVED[i]);
        int64_t row = row_of(op, access, NPU_IR_ROW), bytes = row * element_bytes(plan, access);
        if (gap_after(bytes) && gap_after(bytes) <= bytes / (is_small(plan, access) ? 2 : 4))
            plan->homes[access->buffer].row = row;
    }
}

static void choose_attention_rows(const planner *plan, const npu_ir_op *op)
{
    static const struct {
        int operand;
        npu_ir_attention_dim across;
    } SPREAD[] = {{NPU_IR_QUERY, NPU_IR_QUERIES},
                  {NPU_IR_KEY, NPU_IR_KEYS},
                  {NPU_IR_VALUE, NPU_IR_WIDTH},
                  {NPU_IR_MASK, NPU_IR_QUERIES},
                  {NPU_OUTPUT, NPU_IR_QUERIES}};
    for (size_t i = 0; i < NPU_COUNT(SPREAD); i++) {
        const npu_ir_access *access = npu_op_access(op, SPREAD[i].operand);
        if (access)
            choose_row(plan, access, npu_ir_stride(access, npu_ir_dim_of(op, SPREAD[i].across)));
    }
}

static void drop_broken_rows(const planner *plan)
{
    for (const npu_ir_op *op = plan->graph->ops.items; op < NPU_END(plan->graph->ops); op++) {
        for (int i = 0; i < NPU_OPERANDS; i++) {
            const npu_ir_access *access = npu_op_access(op, i);
            npu_home *home = access ? &plan->homes[access->buffer] : NULL;
            if (home && home->row && !keeps_rows_whole(access, home->row))
                home->row = 0;
        }
    }
}

/* The shortest that is worth a gap to a lane kernel, or 0. */
static int64_t lane_row_of(const planner *plan, const npu_ir_access *access)
{
    int64_t row = 0;
    for (const npu_ir_axis *axis = access->axes; axis < access->axes + access->rank; axis++) {
        int64_t bytes = axis->stride * element_bytes(plan, access);
        if (axis->size > 1 && bytes >= LEAST_LANE_ROW_BYTES && crowds(bytes) &&
            (!row || axis->stride < row))
            row = axis->stride;
    }
    return row;
}

/* For the temporaries that have none yet, so that PEs can take a row each. A product's codes are
 * left as they are. */
static void choose_lane_rows(npu_scope *scope, const planner *plan)
{
    const npu_ir_graph *graph = plan->graph;
    int64_t *rows = NPU_NEW(scope, int64_t, graph->buffers.count);
    for (const npu_ir_op *op = graph->ops.items; op < NPU_END(graph->ops); op++) {
        for (int i = 0; i < NPU_OPERANDS; i++) {
            const npu_ir_access *access = npu_op_access(op, i);
            if (!access || rows[access->buffer] < 0)
                continue;
            bool are_codes = op->kind == NPU_IR_CONTRACT && element_bytes(plan, access) == 1;
            rows[access->buffer] =
                are_codes ? -1 : npu_max(rows[access->buffer], lane_row_of(plan, access));
        }
    }
    for (size_t b = 0; b < graph->buffers.count; b++)
        if (!plan->homes[b].row && graph->buffers.items[b].kind == NPU_IR_TEMPORARY)
            plan->homes[b].row = npu_max(rows[b], 0);
}

static void choose_rows(npu_scope *scope, const planner *plan)
{
    const npu_ir_graph *graph = plan->graph;
    static const int SPREAD[] = {NPU_OUTPUT, NPU_IR_A, NPU_IR_B};
    for (size_t o = 0; o < graph->ops.count; o++) {
        const npu_ir_op *op = &graph->ops.items[o];
        for (size_t i = 0; op->kind == NPU_IR_CONTRACT && i < NPU_COUNT(SPREAD); i++) {
            const npu_ir_access *access = npu_op_access(op, SPREAD[i]);
            choose_row(plan, access,
                       row_of(op, access, SPREAD[i] == NPU_IR_B ? NPU_IR_COLUMN : NPU_IR_ROW));
        }
        for (int i = NPU_IR_CONTRACT_INPUTS; npu_has_epilogue(op) && i < op->input_count; i++)
            choose_row(plan, &op->inputs[i], row_of(op, &op->inputs[i], NPU_IR_ROW));
        if (op->kind == NPU_IR_CONTRACT)
            choose_pixels(plan, op);
        if (op->kind == NPU_IR_ATTEND)
            choose_attention_rows(plan, op);
    }
    drop_broken_rows(plan);
    choose_lane_rows(scope, plan);
    drop_broken_rows(plan);
}

/* Whether a map or an epilogue may write each result over the element of `buffer` that it came
 * from. */
static bool may_overwrite(const planner *plan, int32_t o, int32_t buffer)
{
    const npu_ir_op *op = &plan->graph->ops.items[o];
    const npu_ir_buffer *from = &plan->graph->buffers.items[buffer];
    const npu_ir_buffer *to = &plan->graph->buffers.items[op->output.buffer];
    if (from->kind != NPU_IR_TEMPORARY || to->kind != NPU_IR_TEMPORARY ||
        from->placement != to->placement || plan->homes[buffer].last_op != o ||
        plan->homes[buffer].first_op == o || from->count != to->count ||
        npu_dtype_bytes(from->type) != npu_dtype_bytes(to->type) ||
        plan->homes[buffer].row != plan->homes[op->output.buffer].row)
        return false;
    for (int i = 0; i < op->input_count; i++)
        if (op->inputs[i].buffer == buffer &&
            ((npu_has_epilogue(op) && i < NPU_IR_CONTRACT_INPUTS) ||
             !npu_same_elements(op, &op->inputs[i], &op->output)))
            return false;
    return true;
}

static void find_overwrites(const planner *plan)
{
    for (int32_t o = 0; o < (int32_t)plan->graph->ops.count; o++) {
        const npu_ir_op *op = &plan->graph->ops.items[o];
        npu_home *home = &plan->homes[op->output.buffer];
        for (int i = 0;
             npu_works_by_element(plan->graph, op) && home->first_op == o && i < op->input_count;
             i++)
            if (npu_op_access(op, i) && may_overwrite(plan, o, op->inputs[i].buffer))
                home->replaces = op->inputs[i].buffer;
    }
}

static void count_later_weights(npu_scope *scope, const planner *plan)
{
    const npu_ir_graph *graph = plan->graph;
    int64_t *from_op = NPU_NEW(scope, int64_t, graph->ops.count + 1);
    for (size_t b = 0; b < graph->buffers.count; b++)
        if (graph->buffers.items[b].kind == NPU_IR_CONSTANT && plan->homes[b].traffic)
            from_op[plan->homes[b].last_op] +=
                npu_min(plan->homes[b].traffic, plan->homes[b].bytes);
    for (size_t o = graph->ops.count; o-- > 0;)
        from_op[o] += from_op[o + 1];
    for (size_t b = 0; b < graph->buffers.count; b++)
        plan->homes[b].weights_after = from_op[plan->homes[b].last_op + 1];
}

npu_home *npu_survey_lives(npu_scope *scope, const npu_ir_graph *graph)
{
    planner plan = {graph, .homes = NPU_NEW(scope, npu_home, graph->buffers.count)};
    find_lifetimes(&plan);
    extend_over_loops(&plan);
    return plan.homes;
}

npu_home *npu_survey_homes(npu_scope *scope, const npu_ir_graph *graph, int64_t ocm_bytes)
{
    planner plan = {graph, npu_survey_lives(scope, graph), ocm_bytes};
    choose_rows(scope, &plan);
    find_overwrites(&plan);
    for (size_t b = 0; b < graph->buffers.count; b++) {
        const npu_ir_buffer *buffer = &graph->buffers.items[b];
        plan.homes[b].bytes = npu_round_up(
            npu_home_offset(&plan.homes[b], buffer->type, buffer->count), NPU_OCM_BANK_BYTES);
    }
    count_later_weights(scope, &plan);
    return plan.homes;
}
