#include "compiler/backend/exchange.h"

#include "base/math.h"
#include "compiler/ir/access.h"
#include "compiler/ir/body.h"

/* Indices of a part that go to one core. */
typedef struct {
    npu_part *part;
    int to;
    npu_range indices;
} delivery;

typedef NPU_VEC(delivery) deliveries;

static npu_range share_of(npu_split split, int core, int cores)
{
    return npu_share(split.dim < 0 ? 1 : split.op->extent[split.dim], core, cores);
}

bool npu_split_slice(npu_slice *slice, npu_split split, int core, int cores)
{
    npu_range share = share_of(split, core, cores);
    /* All the cores go the same way, and each counts the passes for itself. */
    if (npu_range_is_empty(share) && !npu_ir_is_control(split.op))
        return false;
    npu_slice_op(slice, split.op, split.dim, share);
    return true;
}

void npu_note_parts(npu_ownership *owners, npu_split split)
{
    npu_slice slice;
    for (int core = 0; owners->cores > 1 && !npu_ir_is_control(split.op) && core < owners->cores;
         core++)
        if (npu_split_slice(&slice, split, core, owners->cores))
            npu_parts_add(owners->scope, &owners->parts[split.op->output.buffer],
                          (npu_part){split, core, share_of(split, core, owners->cores),
                                     .span = npu_access_span(&slice.op.output, 0)});
}

static npu_range overlap(npu_range a, npu_range b)
{
    return (npu_range){npu_max(a.begin, b.begin), npu_min(a.end, b.end)};
}

/* The indices of the part whose elements an access that meets it may touch. Addresses are compared
 * modulo the length of the split axis, in which the indices lie apart. */
static npu_range indices_touched(const npu_part *part, const npu_ir_access *access)
{
    const npu_ir_access *output = &part->split.op->output;
    int d = part->split.dim;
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

static void visit_touched(npu_ownership *owners, npu_split split, int operand, visitor *visit,
                          void *user)
{
    const npu_parts *parts = &owners->parts[npu_op_access(split.op, operand)->buffer];
    npu_slice slice;
    for (int core = 0; parts->count && core < owners->cores; core++) {
        if (!npu_split_slice(&slice, split, core, owners->cores))
            continue;
        const npu_ir_access *access = npu_slice_access(&slice, operand);
        npu_range span = npu_access_span(access, 0);
        for (size_t n = parts->count; (n = npu_parts_find(parts, n, span, NULL)); n--)
            if (parts->items[n - 1].core != core)
                NPU_PUSH(owners->scope, &owners->found, &parts->items[n - 1]);
        while (owners->found.count) {
            npu_part *part = owners->found.items[--owners->found.count];
            npu_range indices = unsent(indices_touched(part, access), part->sent[core]);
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

bool npu_overwrites_others(const npu_ownership *owners, npu_split split)
{
    const npu_parts *parts = &owners->parts[split.op->output.buffer];
    npu_slice slice;
    for (int core = 0; parts->count && core < owners->cores; core++) {
        if (!npu_split_slice(&slice, split, core, owners->cores))
            continue;
        npu_range span = npu_access_span(&slice.op.output, 0);
        for (size_t n = parts->count; (n = npu_parts_find(parts, n, span, &split.op->output));
             n--) {
            const npu_part *part = &parts->items[n - 1];
            if (part->core != core &&
                !npu_range_is_empty(indices_touched(part, &slice.op.output)) &&
                !npu_are_interleaved(&part->split.op->output, &split.op->output))
                return true;
        }
    }
    return false;
}

double npu_exchange_bytes(npu_ownership *owners, npu_split split, int input)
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
    part->leaving = npu_range_hull(part->leaving, indices);
    part->through = NPU_IR_NONE;
    NPU_PUSH(state->owners->scope, &state->list, (delivery){part, core, indices});
}

static void slice_of_part(npu_slice *copy, const handover *state, const npu_part *part,
                          npu_range indices)
{
    npu_slice_copy(copy, state->owners->graph, part->split.op, NPU_OUTPUT, part->split.dim,
                   indices);
}

/* A part goes out once, however many cores want it, into a buffer that is never written again. */
static void send_part(const handover *state, npu_part *part, int32_t region, int32_t epoch)
{
    npu_scope *scope = state->owners->scope;
    npu_slice copy;
    slice_of_part(&copy, state, part, part->leaving);
    npu_ir_buffer buffer = state->owners->graph->buffers.items[copy.op.output.buffer];
    buffer.kind = NPU_IR_OUTPUT;
    buffer.count = npu_access_compact(&copy.op.output);
    copy.op.output.buffer = (int32_t)state->cores[0].graph.buffers.count;
    copy.op.region = region;
    for (int core = 0; core < state->owners->cores; core++)
        NPU_PUSH(scope, &state->cores[core].graph.buffers, buffer);
    npu_workload_add(scope, &state->cores[part->core], &copy.op, epoch);
    part->through = copy.op.output.buffer;
}

static void receive(const handover *state, const delivery *item, int32_t region, int32_t epoch)
{
    npu_slice whole;
    npu_range sent = item->part->leaving;
    slice_of_part(&whole, state, item->part, sent);
    npu_access_compact(&whole.inputs[0]);
    whole.inputs[0].buffer = item->part->through;
    whole.op.region = region;
    npu_slice wanted;
    npu_slice_op(&wanted, &whole.op, item->part->split.dim,
                 (npu_range){item->indices.begin - sent.begin, item->indices.end - sent.begin});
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
        if (state.list.items[i].part->through == NPU_IR_NONE)
            send_part(&state, state.list.items[i].part, split.op->region, epoch);
    for (size_t i = 0; i < state.list.count; i++)
        receive(&state, &state.list.items[i], split.op->region, epoch + 1);
    for (size_t i = 0; i < state.list.count; i++)
        state.list.items[i].part->leaving = (npu_range){0, 0};
    return state.list.count != 0;
}
