#include "compiler/ir/access.h"

#include <stdlib.h>

#include "base/math.h"

enum { MAX_UNKNOWNS = 2 * (NPU_IR_MAX_DIMS + NPU_MAX_RANK), MAX_TRIALS = 4096 };

/* factor * x, for 0 <= x <= most. */
typedef struct {
    int64_t factor, most;
} unknown;

/* Two accesses meet where the unknowns sum to `target`. */
typedef struct {
    unknown unknowns[MAX_UNKNOWNS];
    int count, trials;
    int64_t target;
} equation;

bool npu_ir_moves(const npu_ir_op *op, const npu_ir_access *access, int dim)
{
    return access->axis[dim] != NPU_IR_NONE && access->step[dim] != 0 && op->extent[dim] > 1;
}

bool npu_ir_index_range(npu_ir_range *range, const npu_ir_op *op, const npu_ir_access *access,
                        int axis)
{
    range->low = range->high = access->axes[axis].origin;
    for (int d = 0; d < op->rank; d++) {
        int64_t span, *side = access->step[d] < 0 ? &range->low : &range->high;
        if (access->axis[d] == axis &&
            (__builtin_mul_overflow(op->extent[d] - 1, access->step[d], &span) ||
             __builtin_add_overflow(*side, span, side)))
            return false;
    }
    return true;
}

bool npu_ir_stays_inside(const npu_ir_op *op, const npu_ir_access *access, int axis)
{
    npu_ir_range range;
    return npu_ir_index_range(&range, op, access, axis) && range.low >= 0 &&
           range.high < access->axes[axis].size;
}

int64_t npu_ir_stride(const npu_ir_access *access, int dim)
{
    int axis = access->axis[dim];
    return axis == NPU_IR_NONE ? 0 : access->step[dim] * access->axes[axis].stride;
}

int64_t npu_ir_take_run(unsigned *dims, const int64_t *extents, const int64_t *strides, int64_t run)
{
    for (int d = 0; *dims >> d; d++) {
        if (*dims >> d & 1 && strides[d] == run) {
            run *= extents[d];
            *dims &= ~(1u << d);
            d = -1;
        }
    }
    return run;
}

int npu_ir_indexed_axis(const npu_ir_op *op, const npu_ir_access *access)
{
    bool indexed =
        (op->kind == NPU_IR_GATHER && access == op->inputs) ||
        (op->kind == NPU_IR_SCATTER && access == &op->output) ||
        (op->kind == NPU_IR_CONTRACT && !op->result.count &&
         op->input_count > NPU_IR_CONTRACT_INPUTS && access == op->inputs + NPU_IR_CONTRACT_INPUTS);
    return indexed ? op->indexed_axis : NPU_IR_NONE;
}

/* A negative factor counts down from its far end instead. */
static void add_unknown(equation *e, int64_t factor, int64_t most)
{
    if (factor < 0)
        e->target -= factor * most;
    if (factor != 0 && most != 0)
        e->unknowns[e->count++] = (unknown){llabs(factor), most};
}

/* Adds `sign` times the address. False if the access reaches no element. */
static bool add_address(equation *e, const npu_ir_op *op, const npu_ir_access *access, int sign)
{
    e->target -= sign * access->offset;
    for (int a = 0; a < access->rank; a++) {
        const npu_ir_axis *axis = &access->axes[a];
        npu_ir_range range = {-1, axis->size};
        if (a != npu_ir_indexed_axis(op, access))
            npu_ir_index_range(&range, op, access, a);
        npu_ir_range inside = {npu_max(range.low, 0), npu_min(range.high, axis->size - 1)};
        int64_t stride = sign * axis->stride;
        if (inside.low > inside.high)
            return false;
        if (inside.low != range.low || inside.high != range.high) {
            e->target -= inside.low * stride;
            add_unknown(e, stride, inside.high - inside.low);
            continue;
        }
        e->target -= axis->origin * stride;
        for (int d = 0; d < op->rank; d++)
            if (access->axis[d] == a && npu_ir_moves(op, access, d))
                add_unknown(e, access->step[d] * stride, op->extent[d] - 1);
    }
    return true;
}

static int largest_first(const void *a, const void *b)
{
    int64_t left = ((const unknown *)a)->factor, right = ((const unknown *)b)->factor;
    return (left < right) - (left > right);
}

/* Tries each value of an unknown that leaves a remainder within reach of the later ones. */
static bool solve(equation *e, int first, int64_t target)
{
    if (first == e->count || target < 0)
        return target == 0;
    int64_t later = 0, factor = e->unknowns[first].factor;
    for (int i = first + 1; i < e->count; i++)
        later += e->unknowns[i].factor * e->unknowns[i].most;
    int64_t least = npu_ceil_div(npu_max(target - later, 0), factor);
    int64_t most = npu_min(target / factor, e->unknowns[first].most);
    for (int64_t x = least; x <= most && e->trials++ < MAX_TRIALS; x++)
        if (solve(e, first + 1, target - x * factor))
            return true;
    return false;
}

bool npu_ir_find_overlap(const npu_ir_op *op, const npu_ir_access *a, const npu_ir_access *b)
{
    if (a->buffer != b->buffer)
        return false;
    equation e = {0};
    if (!add_address(&e, op, a, 1) || !add_address(&e, op, b, -1))
        return false;
    qsort(e.unknowns, (size_t)e.count, sizeof *e.unknowns, largest_first);
    return solve(&e, 0, e.target);
}

const int32_t *npu_ir_last_readers(npu_scope *scope, const npu_ir_graph *graph)
{
    int32_t *last = NPU_NEW(scope, int32_t, graph->buffers.count);
    for (const npu_ir_op *op = graph->ops.items; op < NPU_END(graph->ops); op++)
        for (int i = 0; i < op->input_count; i++)
            if (op->inputs[i].buffer != NPU_IR_NONE)
                last[op->inputs[i].buffer] = op->region;
    for (size_t b = 0; b < graph->buffers.count; b++)
        if (graph->buffers.items[b].kind == NPU_IR_OUTPUT)
            last[b] = (int32_t)graph->regions.count;
    return last;
}

npu_dtype npu_ir_port_type(const npu_ir_graph *graph, const npu_ir_port *port)
{
    if (graph->buffers.items[port->buffer].is_state)
        return graph->buffers.items[port->buffer].type;
    const npu_ir_buffer *buffer = &graph->buffers.items[port->buffer];
    bool has_pairs = npu_dtype_bytes(port->type) == 8 && buffer->type == NPU_I32 &&
                     buffer->count % 2 == 0 && buffer->count / 2 == npu_shape_count(&port->shape);
    return has_pairs ? port->type : port->codes ? port->codes : buffer->type;
}
