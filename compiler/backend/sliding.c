#include "compiler/backend/sliding.h"

#include <math.h>

#include "base/math.h"
#include "compiler/backend/lane_memory.h"
#include "isa/work.h"

/* Lane registers hold the slices of a window and the next, and the other taps of one slice. */
enum { MOST_TAPS = 15, MOST_ACROSS = 5, FIRST_SLICE = 1, FIRST_ACROSS = MOST_TAPS + 2 };
enum { RESULT = FIRST_ACROSS + MOST_ACROSS, MOST_RESULTS = 16, LOOP_CYCLES = 5 };
/* Straight code of more would wait for the instruction cache. */
enum { MOST_INSTRUCTIONS = 160 };

static bool takes_extremes(const npu_kernel *kernel)
{
    const npu_ir_op *op = kernel->op;
    return op->kind == NPU_IR_REDUCE && (op->combine == NPU_IR_MAX || op->combine == NPU_IR_MIN) &&
           op->element.count == 1 && op->element.terms->kind == NPU_IR_LOAD &&
           op->element.terms->value == 0 && op->result.count == 1 &&
           op->result.terms->kind == NPU_IR_REDUCED && kernel->rank < NPU_IR_MAX_DIMS &&
           kernel->operands[0].type == kernel->operands[NPU_OUTPUT].type &&
           npu_dtype_bytes(kernel->operands[0].type) == 1 &&
           kernel->operands[0].guard_count < NPU_PATTERN_GUARDS && !npu_kernel_is_partial(kernel);
}

/* The taps from one window to the next along `d`; 0 unless they overlap. */
static int64_t step_between(const npu_kernel *kernel, int d, int tap)
{
    const npu_pattern_dim *dims = kernel->operands[0].dims;
    int64_t step = dims[tap].stride > 0 ? dims[d].stride / dims[tap].stride : 0;
    bool overlap = step >= 1 && step < kernel->extent[tap] &&
                   dims[d].stride == step * dims[tap].stride && dims[d].guard == dims[tap].guard &&
                   dims[d].step == step * dims[tap].step;
    return overlap ? step : 0;
}

static int64_t slices_of(const npu_sliding *plan)
{
    return (plan->results - 1) * plan->step + plan->taps;
}

/* The last strip may reach past the end of both operands. */
static void bound_strips(npu_kernel *kernel, const npu_sliding *plan, int d, int tap)
{
    npu_operand *input = kernel->operands;
    npu_operand_bound(&kernel->operands[NPU_OUTPUT], d, kernel->extent[d]);
    if (input->dims[tap].guard)
        return;
    npu_operand_bound(input, tap, (kernel->extent[d] - 1) * plan->step + plan->taps);
    input->dims[d].guard = input->dims[tap].guard;
    input->dims[d].step = (int32_t)plan->step;
}

static void cut_strips(npu_sliding *plan, const npu_kernel *given, int d, int tap)
{
    npu_kernel *kernel = &plan->kernel;
    *kernel = *given;
    if (kernel->extent[d] % plan->results)
        bound_strips(kernel, plan, d, tap);
    kernel->extent[d] = npu_round_up(kernel->extent[d], plan->results);
    kernel->extent[tap] = slices_of(plan);
    npu_kernel_cut_strips(kernel, d, plan->results);
    kernel->operands[0].dims[kernel->rank - 1] = (npu_pattern_dim){0};
    unsigned across = 0;
    for (int other = 0; other < kernel->rank; other++)
        across |= (unsigned)(kernel->role[other] == NPU_IR_REDUCED_DIM && other != tap) << other;
    npu_kernel_put_last(kernel, across, kernel->rank - 1);

    int64_t elements = slices_of(plan) * plan->across;
    plan->record = (npu_item_record){1u | 1u << NPU_OUTPUT, 1, .bytes = elements + plan->results};
    plan->record.offsets[NPU_OUTPUT] = (int32_t)elements;
    plan->length = slices_of(plan) * (2 * plan->across - 1) + plan->results * plan->taps;
}

static double cycles_of(const npu_sliding *plan, const npu_structure *structure)
{
    const npu_kernel *kernel = &plan->kernel;
    npu_dims window = npu_kernel_dims(kernel, NPU_IR_REDUCED_DIM);
    npu_flow fill, drain;
    npu_flow_of_points(&fill, kernel, kernel->operands, structure, 1, plan->record.bytes);
    npu_space_add_all(&fill.pattern.inner, kernel->operands, kernel, &window);
    npu_flow_of_points(&drain, kernel, &kernel->operands[NPU_OUTPUT], structure, 1,
                       plan->record.bytes);
    double flows = npu_estimate_flow(&fill.pattern, structure, NULL) +
                   npu_estimate_flow(&drain.pattern, structure, NULL);
    double work = (double)(plan->length + LOOP_CYCLES);
    int64_t items =
        npu_ceil_div(npu_kernel_dims(kernel, NPU_IR_PARALLEL).points, npu_pe_count(structure));
    return (double)items * fmax(work, flows) + fmin(work, flows);
}

/* Keeps the best plan along `d`, and its cycles, if those are fewer. */
static void try_strips(npu_sliding *best, double *cycles, const npu_kernel *kernel,
                       const npu_structure *structure, int d, int tap)
{
    npu_sliding plan = {.taps = kernel->extent[tap],
                        .step = step_between(kernel, d, tap),
                        .across = npu_kernel_dims(kernel, NPU_IR_REDUCED_DIM).points /
                                  kernel->extent[tap]};
    if (!plan.step || plan.taps > MOST_TAPS || plan.across > MOST_ACROSS)
        return;
    for (plan.results = 2; plan.results <= npu_min(MOST_RESULTS, kernel->extent[d]);
         plan.results++) {
        int64_t strips = npu_ceil_div(kernel->extent[d], plan.results);
        if (npu_ceil_div(kernel->extent[d], strips) < plan.results)
            continue;
        cut_strips(&plan, kernel, d, tap);
        if (plan.length > MOST_INSTRUCTIONS)
            return;
        double own = cycles_of(&plan, structure);
        if (own < *cycles) {
            *best = plan;
            *cycles = own;
        }
    }
}

bool npu_sliding_plan(npu_sliding *plan, const npu_kernel *kernel, const npu_structure *structure,
                      double cycles)
{
    if (!takes_extremes(kernel))
        return false;
    npu_dims points = npu_kernel_dims(kernel, NPU_IR_PARALLEL);
    npu_dims window = npu_kernel_dims(kernel, NPU_IR_REDUCED_DIM);
    double least = cycles;
    for (int i = 0; i < points.count; i++)
        for (int k = 0; k < window.count; k++)
            try_strips(plan, &least, kernel, structure, points.at[i], window.at[k]);
    return least < cycles;
}

static void combine(npu_emitter *emitter, const npu_sliding *plan, int rd, int a, int b)
{
    npu_op op = plan->kernel.op->combine == NPU_IR_MAX ? NPU_OP_MAX : NPU_OP_MIN;
    npu_emit_on_lanes(emitter, (npu_insn){.op = op, .rd = rd}, 2,
                      (npu_register_source[]){{(uint8_t)a, false}, {(uint8_t)b, false}});
}

static int register_of(const npu_sliding *plan, int64_t slice)
{
    return FIRST_SLICE + (int)(slice % (plan->taps + 1));
}

static void store_window(npu_emitter *emitter, const npu_sliding *plan, int64_t result,
                         int64_t bytes)
{
    int64_t first = result * plan->step;
    for (int64_t t = 1; t < plan->taps; t++)
        combine(emitter, plan, RESULT, t == 1 ? register_of(plan, first) : RESULT,
                register_of(plan, first + t));
    npu_lane_store(emitter, plan->kernel.operands[0].type, false,
                   (npu_register_source){RESULT, false}, 0,
                   (int32_t)(bytes + plan->record.offsets[NPU_OUTPUT] + result));
}

/* A window is finished after the loads of the next slice, which are then not waited for. */
void npu_sliding_emit(npu_emitter *emitter, const npu_sliding *plan, int64_t bytes)
{
    for (int64_t slice = 0, result = 0; slice <= slices_of(plan); slice++) {
        int own = register_of(plan, slice),
            across = slice < slices_of(plan) ? (int)plan->across : 0;
        for (int i = 0; i < across; i++)
            npu_lane_load(emitter, plan->kernel.operands[0].type, false, i ? FIRST_ACROSS + i : own,
                          (int32_t)(bytes + slice * across + i));
        if (slice == result * plan->step + plan->taps)
            store_window(emitter, plan, result++, bytes);
        for (int i = 1; i < across; i++)
            combine(emitter, plan, own, own, FIRST_ACROSS + i);
    }
}
