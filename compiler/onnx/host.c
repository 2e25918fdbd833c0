#include "compiler/onnx/host.h"

#include "base/elements.h"
#include "base/math.h"
#include "compiler/ir/term.h"
#include "compiler/onnx/access.h"

static uint64_t bits_at(npu_dtype type, const void *bytes, int64_t index)
{
    uint64_t bits = 0;
    int width = npu_dtype_bytes(type);
    memcpy(&bits, (const uint8_t *)bytes + index * width, (size_t)width);
    return bits;
}

static int64_t truncate_real(double value)
{
    return !(value < 0x1p63) ? INT64_MAX : value < -0x1p63 ? INT64_MIN : (int64_t)value;
}

int64_t npu_host_int(npu_dtype type, const void *bytes, int64_t index)
{
    if (npu_dtype_is_float(type))
        return truncate_real(npu_element_value(bytes, type, index));
    uint64_t sign = 0 - (uint64_t)npu_dtype_min(type);
    return (int64_t)((bits_at(type, bytes, index) ^ sign) - sign);
}

void npu_host_set_int(npu_dtype type, void *bytes, int64_t index, int64_t value)
{
    int width = npu_dtype_bytes(type);
    memcpy((uint8_t *)bytes + index * width, &value, (size_t)width);
}

static int64_t float_term(double value)
{
    return npu_float_bits((float)value);
}

/* A float is held as its bits. False for a kind that only the interpreter has. */
static bool compute(int64_t *result, int kind, int64_t a, int64_t b, int64_t c)
{
    uint64_t ua = (uint64_t)a, ub = (uint64_t)b;
    switch (kind) {
    case NPU_IR_ADD: *result = (int64_t)(ua + ub); break;
    case NPU_IR_SUB: *result = (int64_t)(ua - ub); break;
    case NPU_IR_MUL: *result = (int64_t)(ua * ub); break;
    case NPU_IR_DIV: *result = b == 0 ? -1 : b == -1 ? (int64_t)(0 - ua) : a / b; break;
    case NPU_IR_REM: *result = b == 0 ? a : b == -1 ? 0 : a % b; break;
    case NPU_IR_DIVU: *result = b == 0 ? -1 : (int64_t)(ua / ub); break;
    case NPU_IR_REMU: *result = b == 0 ? a : (int64_t)(ua % ub); break;
    case NPU_IR_MIN: *result = npu_min(a, b); break;
    case NPU_IR_MAX: *result = npu_max(a, b); break;
    case NPU_IR_MINU: *result = ua < ub ? a : b; break;
    case NPU_IR_MAXU: *result = ua > ub ? a : b; break;
    case NPU_IR_AND: *result = a & b; break;
    case NPU_IR_OR: *result = a | b; break;
    case NPU_IR_XOR: *result = a ^ b; break;
    case NPU_IR_LT: *result = a < b; break;
    case NPU_IR_LTU: *result = ua < ub; break;
    case NPU_IR_EQ: *result = a == b; break;
    case NPU_IR_SELECT:
    case NPU_IR_FSELECT: *result = c ? a : b; break;
    case NPU_IR_TO_INT: *result = truncate_real(npu_bits_float((uint32_t)a)); break;
    case NPU_IR_FROM_INT: *result = float_term((double)a); break;
    case NPU_IR_FROM_UINT: *result = float_term((double)ua); break;
    default: return false;
    }
    return true;
}

static bool is_integral(const npu_ir_expr *expr)
{
    int64_t ignored;
    for (int i = 0; i < expr->count; i++) {
        int kind = expr->terms[i].kind;
        if (npu_ir_term_info(kind)->operands && !compute(&ignored, kind, 0, 0, 0))
            return false;
    }
    return true;
}

static bool is_computable(const npu_ir_op *op, npu_dtype output)
{
    bool accumulates = op->kind == NPU_IR_REDUCE && is_integral(&op->element) &&
                       (op->combine == NPU_IR_ADD || op->combine == NPU_IR_MUL);
    if ((op->kind != NPU_IR_MAP && !accumulates) || !is_integral(&op->result))
        return false;
    bool is_float = npu_ir_term_info(op->result.terms[op->result.count - 1].kind)->gives_float;
    return is_float ? output == NPU_F32 : !npu_dtype_is_float(output);
}

static int64_t evaluate(const npu_ir_expr *expr, const npu_affine *inputs, int64_t point,
                        int64_t reduced, const npu_ir_buffer *buffers, void *const *data,
                        bool *trapped)
{
    int64_t values[NPU_IR_MAX_TERMS];
    values[0] = 0;
    for (int i = 0; i < expr->count; i++) {
        const npu_ir_term *term = &expr->terms[i];
        if (term->kind == NPU_IR_LOAD || term->kind == NPU_IR_FLOAD) {
            const npu_affine *input = &inputs[term->value];
            npu_dtype type = buffers[input->buffer].type;
            int64_t at = npu_affine_element(input, point);
            values[i] = term->kind == NPU_IR_LOAD
                            ? npu_host_int(type, data[input->buffer], at)
                            : float_term(npu_element_value(data[input->buffer], type, at));
        } else if (!compute(&values[i], term->kind, values[term->operands[0]],
                            values[term->operands[1]], values[term->operands[2]])) {
            values[i] = term->kind == NPU_IR_REDUCED ? reduced : (int32_t)term->value;
        }
        *trapped |= npu_ir_trap_of(term) && !values[term->operands[1]];
    }
    return values[expr->count - 1];
}

/* Of the reduced dimensions, in row-major order of all: the point after `point`, or -1. */
static int64_t next_reduced(const npu_ir_op *op, int64_t point)
{
    int64_t span = 1;
    for (int d = op->rank - 1; d >= 0; span *= op->extent[d--]) {
        if (op->role[d] != NPU_IR_REDUCED_DIM)
            continue;
        int64_t index = point / span % op->extent[d];
        if (index + 1 < op->extent[d])
            return point + span;
        point -= index * span;
    }
    return -1;
}

static bool starts_reduction(const npu_ir_op *op, int64_t point)
{
    for (int d = op->rank - 1; d >= 0; point /= op->extent[d--])
        if (op->role[d] == NPU_IR_REDUCED_DIM && point % op->extent[d])
            return false;
    return true;
}

bool npu_host_map(const npu_ir_op *op, const npu_ir_buffer *buffers, void *const *data)
{
    npu_affine output, inputs[NPU_IR_MAX_INPUTS];
    npu_dtype type = buffers[op->output.buffer].type;
    if (!is_computable(op, type) || !npu_access_flatten(&output, op, &op->output))
        return false;
    for (int i = 0; i < op->input_count; i++)
        if (!npu_access_flatten(&inputs[i], op, &op->inputs[i]))
            return false;
    int64_t points = 1;
    for (int d = 0; d < op->rank; d++)
        points *= op->extent[d];
    if (!points)
        return false;
    bool trapped = false;
    for (int64_t point = 0; point < points; point++) {
        if (!starts_reduction(op, point))
            continue;
        int64_t reduced = op->combine == NPU_IR_MUL;
        for (int64_t at = point; op->kind == NPU_IR_REDUCE && at >= 0; at = next_reduced(op, at))
            compute(&reduced, op->combine, reduced,
                    evaluate(&op->element, inputs, at, 0, buffers, data, &trapped), 0);
        npu_host_set_int(type, data[output.buffer], npu_affine_element(&output, point),
                         evaluate(&op->result, inputs, point, reduced, buffers, data, &trapped));
    }
    return !trapped;
}
