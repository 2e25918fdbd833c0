#include "compiler/backend/exchange.h"

#include "base/math.h"
#include "compiler/ir/access.h"

/* Indices of a part that go to one core. */
typedef struct {
    npu_part *part;
    int to;
    npu_range indices;
    int32_t through; /* the buffer in external memory */
    npu_range sent;  /* the indices that it holds */
} delivery;

typedef NPU_VEC(delivery) deliveries;

static npu_range share_of(npu_split split, int core, int cores)
{
    return npu_share(split.dim < 0 ? 1 : split.op->extent[split.dim], core, cores);
}

bool npu_split_slice(npu_slice *slice, npu_split split, int core, int cores)
{
    npu_range share = share_of(split, core, cores);
    if (npu_range_is_empty(share))
        return false;
    npu_slice_op(slice, split.op, split.dim, share);
    return true;
}

void npu_note_parts(npu_ownership *owners, npu_split split)
{
    npu_slice slice;
    for (int core = 0; core < owners->cores; core++)
        if (npu_split_slice(&slice, split, core, owners->cores))
            NPU_PUSH(owners->scope, &owners->parts[split.op->output.buffer],
                     (npu_part){split, core, share_of(split, core, owners->cores),
                                .span = npu_access_span(&slice.op.output, 0)});
}

static npu_range overlap(npu_range a, npu_range b)
{
    return (npu_range){npu_max(a.begin, b.begin), npu_min(a.end, b.end)};
}

/* The indices of the part whose elements the access may touch. Addresses are compared modulo the
 * length of the split axis, in which the indices lie apart. */
static npu_range indices_touched(const npu_part *part, const npu_ir_access *access)
{
    const npu_ir_access *output = &part->split.op->output;
    int d = part->split.dim;
    if (!npu_ranges_meet(part->span, npu_access_span(access, 0)))
        return (npu_range){0, 0};
    int64_t stride = d < 0 ? 0 : npu_ir_stride(output, d);
    if (stride <= 0)
        return part->share;
    const npu_ir_axis *axis = &output->axes[output->axis[d]];
    int64_t period = axis->size * axis->stride;
    npu_slice first;
    npu_slice_op(&first, part->split.op, d, (npu_range){0, 1});
    npu_range written = npu_access_span(&first.op.output, period);
    npu_range read = npu_access_span(access, period);
    if (written.end + (part->split.op->extent[d] - 1) * stride > period)
        return part->share;
    return overlap(part->share,
                   (npu_range){npu_ceil_div(npu_max(0, read.begin - written.end + 1), stride),
                               npu_ceil_div(npu_max(0, read.end - written.begin), stride)});
}

/* What `wanted` adds to the indices that were sent, which stay one range. */
static npu_range unsent(npu_range wanted, npu_range sent)
{
    if (npu_range_is_empty(wanted) || npu_range_is_empty(sent))
        return wanted;
    return (npu_range){wanted.begin < sent.begin ? wanted.begin : sent.end,
                       wanted.end > sent.end ? wanted.end : sent.begin};
}

typedef void visitor(void *user, npu_part *part, int core, npu_range indices);

static void visit_touched(const npu_ownership *owners, npu_split split, int operand, visitor *visit,
                          void *user)
{
    const npu_parts *parts = &owners->parts[npu_op_access(split.op, operand)->buffer];
    npu_slice slice;
    for (int core = 0; parts->count && core < owners->cores; core++) {
        if (!npu_split_slice(&slice, split, core, owners->cores))
            continue;
        for (npu_part *part = parts->items; part < parts->items + parts->count; part++) {
            if (part->core == core)
                continue;
            npu_range indices =
                unsent(indices_touched(part, npu_slice_access(&slice, operand)), part->sent[core]);
            if (!npu_range_is_empty(indices))
                visit(user, part, core, indices);
        }
    }
}

static void count_elements(void *user, npu_part *part, int core, npu_range indices)
{
    (void)core;
    const npu_ir_op *op = part->split.op;
    double elements = (double)(indices.end - indices.begin);
    for (int d = 0; d < op->rank; d++)
        if (d != part->split.dim && npu_ir_stride(&op->output, d))
            elements *= (double)op->extent[d];
    *(double *)user += elements;
}

/* As the parts of a concatenation along an inner axis are. */
static bool are_interleaved(const npu_ir_access *a, const npu_ir_access *b)
{
    for (int axis = 0; axis < a->rank; axis++) {
        int64_t period = a->axes[axis].stride;
        if (period && !npu_ranges_meet(npu_access_span(a, period), npu_access_span(b, period)))
            return true;
    }
    return false;
}

bool npu_overwrites_others(const npu_ownership *owners, npu_split split)
{
    const npu_parts *parts = &owners->parts[split.op->output.buffer];
    npu_slice slice;
    for (int core = 0; parts->count && core < owners->cores; core++) {
        if (!npu_split_slice(&slice, split, core, owners->cores))
            continue;
        for (const npu_part *part = parts->items; part < parts->items + parts->count; part++)
            if (part->core != core &&
                !npu_range_is_empty(indices_touched(part, &slice.op.output)) &&
                !are_interleaved(&part->split.op->output, &split.op->output))
                return true;
    }
    return false;
}

double npu_exchange_bytes(const npu_ownership *owners, npu_split split, int input)
{
    const npu_ir_buffer *buffer = &owners->graph->buffers.items[split.op->inputs[input].buffer];
    double read = 0;
    visit_touched(owners, split, input, count_elements, &read);
    double written = read < (double)buffer->count ? read : (double)buffer->count;
    return (read + written) * npu_dtype_bytes(buffer->type);
}

typedef struct {
    npu_ownership *owners;
    npu_workload *cores;
    deliveries list;
} handover;

static void add_delivery(void *user, npu_part *part, int core, npu_range indices)
{
    handover *state = user;
    part->sent[core] = npu_range_hull(part->sent[core], indices);
    NPU_PUSH(state->owners->scope, &state->list,
             (delivery){part, core, indices, .through = NPU_IR_NONE});
}

static void slice_of_part(npu_slice *copy, const handover *state, const npu_part *part,
                          npu_range indices)
{
    npu_slice_copy(copy, state->owners->graph, part->split.op, NPU_OUTPUT, part->split.dim,
                   indices);
}

/* A part goes out once, however many cores want it, into a buffer that is never written again. */
static void send_part(handover *state, const npu_part *part, int32_t region, int32_t epoch)
{
    npu_scope *scope = state->owners->scope;
    delivery *end = state->list.items + state->list.count;
    npu_range indices = {0, 0};
    for (delivery *item = state->list.items; item < end; item++)
        if (item->part == part)
            indices = npu_range_hull(indices, item->indices);
    npu_slice copy;
    slice_of_part(&copy, state, part, indices);
    npu_ir_buffer buffer = state->owners->graph->buffers.items[copy.op.output.buffer];
    buffer.kind = NPU_IR_OUTPUT;
    buffer.count = npu_access_compact(&copy.op.output);
    copy.op.output.buffer = (int32_t)state->cores[0].graph.buffers.count;
    copy.op.region = region;
    for (int core = 0; core < state->owners->cores; core++)
        NPU_PUSH(scope, &state->cores[core].graph.buffers, buffer);
    npu_workload_add(scope, &state->cores[part->core], &copy.op, epoch);
    for (delivery *item = state->list.items; item < end; item++) {
        if (item->part == part) {
            item->through = copy.op.output.buffer;
            item->sent = indices;
        }
    }
}

static void receive(const handover *state, const delivery *item, int32_t region, int32_t epoch)
{
    npu_slice whole;
    slice_of_part(&whole, state, item->part, item->sent);
    npu_access_compact(&whole.inputs[0]);
    whole.inputs[0].buffer = item->through;
    whole.op.region = region;
    npu_slice wanted;
    npu_slice_op(
        &wanted, &whole.op, item->part->split.dim,
        (npu_range){item->indices.begin - item->sent.begin, item->indices.end - item->sent.begin});
    npu_workload_add(state->owners->scope, &state->cores[item->to], &wanted.op, epoch);
}

bool npu_exchange(npu_ownership *owners, npu_workload *cores, npu_split split, unsigned inputs,
                  int32_t epoch)
{
    handover state = {owners, cores, {0}};
    for (int i = 0; i < split.op->input_count; i++)
        if (inputs >> i & 1)
            visit_touched(owners, split, i, add_delivery, &state);
    for (size_t i = 0; i < state.list.count; i++)
        if (state.list.items[i].through == NPU_IR_NONE)
            send_part(&state, state.list.items[i].part, split.op->region, epoch);
    for (size_t i = 0; i < state.list.count; i++)
        receive(&state, &state.list.items[i], split.op->region, epoch + 1);
    return state.list.count != 0;
}
