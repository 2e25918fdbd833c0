#include "compiler/backend/operands.h"

#include <stdlib.h>

#include "base/math.h"
#include "compiler/ir/access.h"
#include "compiler/ir/attention.h"
#include "compiler/ir/body.h"

/* In a copy, rows of a multiple of this many bytes get a gap, to spread them over the banks. */
enum { CROWDING_ROW_BYTES = 64, MAX_SPACE_POINTS = 1 << 30 };
/* Results that are further apart are stored sooner one by one than loaded and stored together. */
enum { MOST_MERGED_PITCH = 16 };

/* An axis of the access, as one block sees it. */
typedef struct {
    int64_t size, at;               /* `at` is the index at the block's first point */
    int64_t low, high;              /* the indices that the block reaches */
    int64_t unit;                   /* all of them are this far apart */
    int64_t ext_stride, ocm_stride; /* bytes for each unit */
    bool padded;                    /* somewhere in the op */
    bool spread;                    /* over PEs, by a contraction */
} axis_view;

typedef struct {
    int rank;
    axis_view axes[NPU_IR_MAX_DIMS + 1];
    int8_t axis[NPU_IR_MAX_DIMS];
    int64_t step[NPU_IR_MAX_DIMS];
    int64_t offset; /* bytes */
    int indexed;    /* an axis, or -1 */
} access_view;

/* Whether the op's own code reaches it. */
static bool is_indirect(const npu_placed_op *placed, int operand)
{
    if (placed->route == NPU_DISPLACED)
        return operand != 0;
    if (placed->route == NPU_ATTENDED)
        return operand != NPU_IR_QUERY && operand != NPU_IR_QUERY_SCALE && operand != NPU_OUTPUT;
    return placed->route == NPU_INDIRECT &&
           operand == (placed->op->kind == NPU_IR_GATHER ? 0 : NPU_OUTPUT);
}

bool npu_operand_is_staged(const npu_placed_op *placed, int operand)
{
    const npu_ir_access *access = npu_op_access(placed->op, operand);
    return access && !placed->placement->homes[access->buffer].in_ocm &&
           !is_indirect(placed, operand) && placed->route != NPU_DIRECT &&
           placed->route != NPU_CALLED;
}

/* Whether its results lie apart, but so near that a request would hold several. */
static bool leaves_small_gaps(const npu_placed_op *placed)
{
    const npu_ir_op *op = placed->op;
    const npu_ir_buffer *buffer = &placed->graph->buffers.items[op->output.buffer];
    /* Other cores may write the gaps of any other kind. */
    return buffer->kind == NPU_IR_TEMPORARY &&
           npu_output_runs(op).pitch <= MOST_MERGED_PITCH / npu_dtype_bytes(buffer->type);
}

bool npu_operand_is_loaded(const npu_placed_op *placed, int operand)
{
    const npu_ir_op *op = placed->op;
    if (operand != NPU_OUTPUT)
        return !npu_is_output(op, operand);
    return op->kind == NPU_IR_SCATTER ||
           (placed->route == NPU_STAGED && !npu_ir_is_control(op) && leaves_small_gaps(placed));
}

static void view_input(access_view *view, const npu_ir_op *op, const npu_ir_access *access,
                       const int64_t *strides)
{
    view->rank = access->rank;
    for (int a = 0; a < access->rank; a++)
        view->axes[a] = (axis_view){
            .size = access->axes[a].size, .at = access->axes[a].origin, .ext_stride = strides[a]};
    for (int d = 0; d < op->rank; d++) {
        view->axis[d] = access->axis[d];
        view->step[d] = access->step[d];
    }
}

/* A store must not touch what lies between the block's elements, so each dimension is its own axis.
 */
static void view_output(access_view *view, const npu_ir_op *op, const npu_ir_access *access,
                        const int64_t *strides)
{
    view->rank = op->rank;
    for (int a = 0; a < access->rank; a++)
        if (a != view->indexed)
            view->offset += access->axes[a].origin * strides[a];
    for (int d = 0; d < op->rank; d++) {
        int64_t stride = access->axis[d] == NPU_IR_NONE || op->extent[d] == 1
                             ? 0
                             : access->step[d] * strides[access->axis[d]];
        int64_t last = op->extent[d] - 1;
        view->axis[d] = (int8_t)d;
        view->step[d] = stride < 0 ? -1 : 1;
        view->offset += stride < 0 ? last * stride : 0;
        view->axes[d] = (axis_view){
            .size = op->extent[d], .at = stride < 0 ? last : 0, .ext_stride = llabs(stride)};
    }
    if (view->indexed >= 0) {
        view->axes[view->rank] = (axis_view){.size = access->axes[view->indexed].size,
                                             .ext_stride = strides[view->indexed]};
        view->indexed = view->rank++;
    }
}

static void find_reach(access_view *view, int a, const npu_ir_op *op, const npu_block *block)
{
    axis_view *axis = &view->axes[a];
    int64_t op_low = axis->at;
    int64_t op_high = axis->at;
    for (int d = 0; d < op->rank; d++) {
        if (view->axis[d] != a || op->extent[d] == 1)
            continue;
        int64_t step = view->step[d];
        *(step < 0 ? &op_low : &op_high) += step * (op->extent[d] - 1);
        *(step < 0 ? &axis->low : &axis->high) += step * (block->extent[d] - 1);
        axis->at += step * block->start[d];
        axis->unit = axis->unit ? npu_gcd(axis->unit, llabs(step)) : llabs(step);
        axis->spread |= (op->kind == NPU_IR_CONTRACT || op->kind == NPU_IR_ATTEND || op->stages) &&
                        op->role[d] != NPU_IR_REDUCED_DIM &&
                        !(op->kind == NPU_IR_ATTEND && op->role[d] == NPU_IR_COLUMN);
    }
    axis->padded = op_low < 0 || op_high >= axis->size;
    axis->low += axis->at;
    axis->high += axis->at;
    if (a == view->indexed) {
        axis->low = 0;
        axis->high = axis->size - 1;
    }
    /* Skipping indices pays only where it skips whole requests. */
    if (axis->padded || !axis->unit || axis->ext_stride < NPU_EXT_REQUEST_BYTES)
        axis->unit = 1;
    axis->ext_stride *= axis->unit;
    axis->ocm_stride = axis->ext_stride;
}

/* The unit is nearly always 1, and a division is slow. */
static int64_t in_units(const axis_view *axis, int64_t indices)
{
    return axis->unit > 1 ? indices / axis->unit : indices;
}

static int64_t first_index(const axis_view *axis)
{
    return npu_max(axis->low, 0);
}

static int64_t index_count(const axis_view *axis, bool at_most)
{
    if (at_most)
        return npu_min(axis->size, in_units(axis, axis->high - axis->low) + 1);
    int64_t last = npu_min(axis->high, axis->size - 1);
    return last < first_index(axis) ? 0 : in_units(axis, last - first_index(axis)) + 1;
}

static int sort_by_stride(int *order, const access_view *view)
{
    int count = 0;
    for (int a = 0; a < view->rank; a++) {
        int at = count++;
        for (; at > 0 && view->axes[order[at - 1]].ext_stride > view->axes[a].ext_stride; at--)
            order[at] = order[at - 1];
        order[at] = a;
    }
    return count;
}

/* Gives the axes their strides in the copy, in their order in external memory. */
static void lay_out_copy(npu_footprint *footprint, access_view *view, int64_t element_bytes,
                         bool takes_gaps, bool at_most)
{
    int order[NPU_IR_MAX_DIMS + 1];
    int rank = sort_by_stride(order, view);
    int64_t bytes = element_bytes;
    bool spread = false;
    bool empty = false;
    footprint->run_bytes = element_bytes;
    for (int i = 0; i < rank; i++) {
        axis_view *axis = &view->axes[order[i]];
        int64_t count = index_count(axis, at_most);
        empty |= count == 0;
        if (count <= 1 || !axis->ext_stride) {
            axis->ocm_stride = axis->ext_stride ? bytes : 0;
            continue;
        }
        /* Small gaps are loaded too: every request would fetch them anyway. */
        if (takes_gaps && !footprint->rank && bytes < axis->ext_stride &&
            axis->ext_stride < NPU_EXT_REQUEST_BYTES) {
            footprint->run_bytes += (count - 1) * axis->ext_stride;
            bytes = count * axis->ext_stride;
            continue;
        }
        if (axis->spread && !spread && bytes >= CROWDING_ROW_BYTES) {
            spread = true;
            bytes += at_most || bytes % CROWDING_ROW_BYTES == 0 ? NPU_OCM_BANK_BYTES : 0;
        }
        axis->ocm_stride = bytes;
        npu_footprint_add(footprint, count, axis->ext_stride, axis->ocm_stride);
        bytes *= count;
    }
    footprint->ocm_bytes = npu_round_up(bytes, NPU_OCM_BANK_BYTES);
    if (empty)
        footprint->run_bytes = 0;
}

static void describe(npu_operand *out, const access_view *view, int rank)
{
    int guards[NPU_IR_MAX_DIMS + 1] = {0};
    for (int a = 0; a < view->rank; a++) {
        const axis_view *axis = &view->axes[a];
        int64_t at = in_units(axis, axis->at - first_index(axis));
        out->address += at * axis->ocm_stride;
        if (axis->low < 0 || axis->high >= axis->size) {
            out->guards[out->guard_count] =
                (npu_guard){(int32_t)at, (uint32_t)index_count(axis, false)};
            guards[a] = (int)++out->guard_count;
        }
    }
    for (int d = 0; d < rank; d++) {
        if (view->axis[d] == NPU_IR_NONE)
            continue;
        const axis_view *axis = &view->axes[view->axis[d]];
        int guard = guards[view->axis[d]];
        int64_t step = in_units(axis, view->step[d]);
        out->dims[d] = (npu_pattern_dim){0, (int32_t)(step * axis->ocm_stride), guard,
                                         guard ? (int32_t)step : 0};
    }
    if (view->indexed >= 0) {
        out->index_limit = (uint32_t)view->axes[view->indexed].size;
        out->index_stride = (int32_t)view->axes[view->indexed].ocm_stride;
    }
}

void npu_block_operand(npu_operand *out, npu_footprint *footprint, const npu_placed_op *placed,
                       int operand, const npu_block *block, bool at_most)
{
    const npu_ir_op *op = placed->op;
    const npu_ir_access *access = npu_op_access(op, operand);
    npu_home home =
        placed->placement ? placed->placement->homes[access->buffer] : (npu_home){.in_ocm = true};
    home.row = home.in_ocm ? home.row : 0;
    npu_dtype type = placed->graph->buffers.items[access->buffer].type;
    int64_t strides[NPU_MAX_RANK];
    for (int a = 0; a < access->rank; a++)
        strides[a] = npu_home_offset(&home, type, access->axes[a].stride);

    access_view view;
    view.offset = npu_home_offset(&home, type, access->offset);
    view.indexed = npu_ir_indexed_axis(op, access);
    if (npu_is_output(op, operand))
        view_output(&view, op, access, strides);
    else
        view_input(&view, op, access, strides);
    int64_t first = (home.in_ocm ? home.ocm_address : (int64_t)home.ext_address) + view.offset;
    for (int a = 0; a < view.rank; a++) {
        int64_t stride = view.axes[a].ext_stride;
        find_reach(&view, a, op, block);
        first += first_index(&view.axes[a]) * stride;
    }

    *out = (npu_operand){.type = type, .pad = access->pad, .address = home.in_ocm ? first : 0};
    *footprint =
        (npu_footprint){.address = (uint64_t)first,
                        .choice_bytes = (uint32_t)(access->choice_stride * npu_dtype_bytes(type))};
    if (!home.in_ocm)
        lay_out_copy(footprint, &view, npu_dtype_bytes(type),
                     op->kind == NPU_IR_SCATTER ? operand != NPU_OUTPUT
                                                : npu_operand_is_loaded(placed, operand),
                     at_most);
    describe(out, &view, op->rank);
}

void npu_block_kernel(npu_kernel *kernel, npu_footprint footprints[NPU_OPERANDS],
                      const npu_placed_op *placed, const npu_block *block, bool at_most)
{
    const npu_ir_op *op = placed->op;
    for (int i = 0; i < NPU_OPERANDS; i++) {
        if (npu_op_access(op, i) && !is_indirect(placed, i))
            npu_block_operand(&kernel->operands[i], &footprints[i], placed, i, block, at_most);
        else
            kernel->operands[i] = (npu_operand){0};
    }
    kernel->op = op;
    kernel->rank = op->rank;
    kernel->continues = kernel->is_continued = false;
    for (int d = 0; d < op->rank; d++) {
        kernel->extent[d] = block->extent[d];
        kernel->role[d] = npu_ir_is_in_atom(op, d) ? NPU_IN_ATOM : op->role[d];
        if (op->role[d] == NPU_IR_REDUCED_DIM) {
            kernel->continues |= block->start[d] > 0;
            kernel->is_continued |= block->start[d] + block->extent[d] < op->extent[d];
        }
    }
    if (placed->route == NPU_STAGED)
        npu_kernel_simplify(kernel);
}

double npu_block_limit_points(npu_block *block, const npu_ir_op *op)
{
    int64_t points[] = {1, 1, 1, 1}; /* by role */
    double shrinkage = 1;
    for (int d = op->rank; d-- > 0;) {
        int64_t *space = &points[op->role[d] == NPU_IR_COLUMN ? NPU_IR_PARALLEL : op->role[d]];
        int64_t extent = npu_min(block->extent[d], MAX_SPACE_POINTS / *space);
        shrinkage *= (double)block->extent[d] / (double)extent;
        block->extent[d] = extent;
        *space *= extent;
    }
    return shrinkage;
}
