#include <math.h>

#include "base/elements.h"
#include "compiler/ir/term.h"
#include "runs/validate/validation.h"

#define FLOAT_TOLERANCE 1e-3
#define HALF_TOLERANCE 1e-2
#define LEAST_COSINE 0.99

static void add_pair(npu_difference *sums, double a, double e)
{
    sums->count++;
    if (!isfinite(a) || !isfinite(e)) {
        sums->unlike += a != e && !(isnan(a) && isnan(e));
        return;
    }
    sums->squared_error += (a - e) * (a - e);
    sums->largest_error = fabs(a - e) > sums->largest_error ? fabs(a - e) : sums->largest_error;
    sums->largest_expected = fabs(e) > sums->largest_expected ? fabs(e) : sums->largest_expected;
    sums->product += a * e;
    sums->actual_squares += a * a;
    sums->expected_squares += e * e;
}

void npu_difference_add(npu_difference *sums, const npu_tensor *actual, const npu_tensor *expected,
                        const uint8_t *mask)
{
    npu_difference own = *sums; /* which can stay in registers */
    npu_value_batch a, e;
    for (int64_t first = 0, end = npu_shape_count(&actual->shape); first < end;
         first += NPU_VALUE_BATCH) {
        int64_t count = npu_element_values(a, actual->data, actual->type, first, end);
        npu_element_values(e, expected->data, expected->type, first, end);
        for (int64_t i = 0; i < count; i++)
            if (!mask || mask[first + i])
                add_pair(&own, a[i], e[i]);
    }
    *sums = own;
}

double npu_difference_cosine(const npu_difference *sums)
{
    double lengths = sqrt(sums->actual_squares) * sqrt(sums->expected_squares);
    return sums->squared_error == 0 ? 1 : lengths > 0 ? fmin(sums->product / lengths, 1) : 0;
}

static bool is_code(npu_dtype type)
{
    return !npu_dtype_is_float(type) && type != NPU_BOOL && npu_dtype_bytes(type) <= 2;
}

static bool is_half(npu_dtype type)
{
    return type == NPU_F16 || type == NPU_BF16;
}

npu_rule npu_region_rule(npu_dtype type, const gpnpu_options *options)
{
    if (options->has_tolerance)
        return (npu_rule){NPU_RULE_RELATIVE, options->tolerance};
    if (!npu_dtype_is_float(type))
        return (npu_rule){NPU_RULE_STEPS, is_code(type)};
    /* One rounding of a bfloat16 is above the tolerance of the others. */
    return (npu_rule){NPU_RULE_RELATIVE, type == NPU_BF16 ? HALF_TOLERANCE : FLOAT_TOLERANCE};
}

static bool rounds_to_codes(const npu_ir_graph *graph, const npu_ir_op *op)
{
    const npu_ir_buffer *result = &graph->buffers.items[op->output.buffer];
    if (result->kind != NPU_IR_TEMPORARY || !is_code(result->type))
        return false;
    return op->kind == NPU_IR_CONTRACT ||
           (op->result.count &&
            npu_ir_term_info(op->result.terms[op->result.count - 1].kind)->gives_float);
}

npu_roundings npu_roundings_of(const npu_ir_graph *graph)
{
    npu_roundings found = {0};
    for (const npu_ir_op *op = graph->ops.items; op < NPU_END(graph->ops); op++) {
        found.to_codes |= rounds_to_codes(graph, op);
        found.to_codes |= op->kind == NPU_IR_ATTEND && op->attention.weight_type == NPU_U8;
        found.to_halves |= op->kind == NPU_IR_ATTEND && op->attention.weight_type == NPU_F16;
        found.to_halves |= is_half(graph->buffers.items[op->output.buffer].type);
    }
    return found;
}

npu_rule npu_graph_rule(npu_roundings roundings, npu_dtype type, const gpnpu_options *options)
{
    if (options->has_tolerance || (!npu_dtype_is_float(type) && !is_code(type)))
        return npu_region_rule(type, options);
    if (roundings.to_codes)
        return (npu_rule){NPU_RULE_COSINE, LEAST_COSINE};
    return npu_region_rule(roundings.to_halves && npu_dtype_is_float(type) ? NPU_BF16 : type,
                           options);
}

bool npu_rule_holds(npu_rule rule, const npu_difference *sums)
{
    if (sums->unlike)
        return false;
    if (rule.kind == NPU_RULE_STEPS)
        return sums->largest_error <= rule.limit;
    if (rule.kind == NPU_RULE_RELATIVE)
        return sums->largest_error <= rule.limit * sums->largest_expected;
    /* The cosine of equal lengths that are this far apart, so that a wrong scale fails too. */
    return npu_difference_cosine(sums) >= rule.limit &&
           sums->squared_error <= 2 * (1 - rule.limit) * sums->expected_squares;
}

npu_phrase npu_rule_text(npu_rule rule)
{
    if (rule.kind == NPU_RULE_STEPS)
        return npu_phrase_of("%s", rule.limit > 0 ? "1 step" : "exact");
    return npu_phrase_of(rule.kind == NPU_RULE_COSINE ? "cosine %g" : "%g of largest", rule.limit);
}
