#include "compiler/ir/strip.h"

#include <math.h>

#include "base/math.h"
#include "compiler/ir/evaluate.h"

enum { OUTSIDE = -1 };

npu_ir_strip npu_ir_first_point(npu_ir_frame *frame, npu_ir_role role)
{
    return (npu_ir_strip){frame, role, NPU_IR_NONE, 1};
}

npu_ir_strip npu_ir_first_strip(npu_ir_frame *frame, npu_ir_role role)
{
    npu_ir_strip strip = npu_ir_first_point(frame, role);
    for (int d = 0; d < frame->op->rank; d++) {
        int lanes = (int)npu_min(frame->op->extent[d], NPU_IR_LANES);
        if (frame->op->role[d] == role && lanes >= strip.lanes) {
            strip.along = d;
            strip.lanes = lanes;
        }
    }
    return strip;
}

bool npu_ir_advance(npu_ir_strip *strip)
{
    const npu_ir_op *op = strip->frame->op;
    int64_t *point = strip->frame->point;
    for (int d = op->rank - 1; d >= 0; d--) {
        if (op->role[d] != strip->role)
            continue;
        point[d] += d == strip->along ? NPU_IR_LANES : 1;
        if (point[d] >= op->extent[d])
            point[d] = 0;
        if (d == strip->along)
            strip->lanes = (int)npu_min(op->extent[d] - point[d], NPU_IR_LANES);
        if (point[d])
            return true;
    }
    return false;
}

npu_dtype npu_ir_input_type(const npu_ir_frame *frame, int input)
{
    return frame->buffers[frame->op->inputs[input].buffer].type;
}

npu_dtype npu_ir_output_type(const npu_ir_frame *frame)
{
    return frame->buffers[frame->op->output.buffer].type;
}

void npu_ir_combine(npu_ir_lanes total, npu_ir_term_kind kind, const npu_ir_lanes other, int count)
{
    npu_ir_lanes before;
    memcpy(before, total, sizeof before);
    npu_ir_evaluate_lanes(kind, total, before, other, other, count);
}

static int64_t move(int64_t element, const npu_ir_axis *axis, int64_t index)
{
    bool inside = element != OUTSIDE && index >= 0 && index < axis->size;
    return inside ? element + index * axis->stride : OUTSIDE;
}

/* The elements of a buffer that the lanes reach. */
typedef struct {
    bool is_even; /* they are all inside, from `first` on at that stride; or else as listed */
    int64_t first, stride;
    int64_t elements[NPU_IR_LANES];
} places;

static void locate(places *p, const npu_ir_strip *strip, const npu_ir_access *access,
                   const uint32_t *indices)
{
    const npu_ir_op *op = strip->frame->op;
    int64_t index[NPU_MAX_RANK] = {0}, shared = access->offset;
    int moving = strip->along == NPU_IR_NONE ? NPU_IR_NONE : access->axis[strip->along];
    int indexed = indices ? op->indexed_axis : NPU_IR_NONE;
    for (int d = 0; d < op->rank; d++)
        if (access->axis[d] != NPU_IR_NONE)
            index[access->axis[d]] += strip->frame->point[d] * access->step[d];
    for (int a = 0; a < access->rank; a++) {
        index[a] += access->axes[a].origin;
        if (a != moving && a != indexed)
            shared = move(shared, &access->axes[a], index[a]);
    }
    int64_t last = p->first = shared, step = 0;
    p->stride = 0;
    if (moving != NPU_IR_NONE) {
        step = access->step[strip->along];
        p->first = move(shared, &access->axes[moving], index[moving]);
        last = move(shared, &access->axes[moving], index[moving] + (strip->lanes - 1) * step);
        p->stride = strip->lanes > 1 && last != OUTSIDE && p->first != OUTSIDE
                        ? step * access->axes[moving].stride
                        : 0;
    }
    p->is_even = !indices && p->first != OUTSIDE && last != OUTSIDE;
    for (int64_t i = 0; !p->is_even && i < strip->lanes; i++) {
        int64_t at = shared;
        if (moving != NPU_IR_NONE && moving != indexed)
            at = move(at, &access->axes[moving], index[moving] + i * step);
        if (indices)
            at = move(at, &access->axes[indexed], index[indexed] + (int32_t)indices[i]);
        p->elements[i] = at;
    }
}

static int64_t place_of(const places *p, int64_t lane)
{
    return p->is_even ? p->first + lane * p->stride : p->elements[lane];
}

static uint32_t element_at(const uint8_t *bytes, int64_t element, int width)
{
    uint16_t half;
    uint32_t word;
    switch (width) {
    case 1: return bytes[element];
    case 2: memcpy(&half, bytes + element * 2, 2); return half;
    default: memcpy(&word, bytes + element * 4, 4); return word;
    }
}

void npu_ir_read(npu_ir_lanes bits, const npu_ir_strip *strip, int input, const uint32_t *indices)
{
    const npu_ir_access *access = &strip->frame->op->inputs[input];
    const uint8_t *bytes = strip->frame->inputs[input];
    int width = npu_dtype_bytes(npu_ir_input_type(strip->frame, input)), lanes = strip->lanes;
    uint32_t pad = access->pad & UINT32_MAX >> (32 - 8 * width);
    places p;
    locate(&p, strip, access, indices);
    if (p.is_even && !p.stride)
        npu_ir_fill(bits, element_at(bytes, p.first, width));
    else if (p.is_even && width == 4 && p.stride == 1)
        memcpy(bits, bytes + p.first * 4, (size_t)lanes * 4);
    else if (p.is_even && width == 4)
        for (int i = 0; i < lanes; i++)
            bits[i] = element_at(bytes, p.first + i * p.stride, 4);
    else
        for (int i = 0; i < lanes; i++)
            bits[i] = place_of(&p, i) == OUTSIDE ? pad : element_at(bytes, place_of(&p, i), width);
}

void npu_ir_write(const npu_ir_strip *strip, const npu_ir_lanes bits, const uint32_t *indices)
{
    int width = npu_dtype_bytes(npu_ir_output_type(strip->frame)), lanes = strip->lanes;
    uint8_t *bytes = strip->frame->output;
    places p;
    locate(&p, strip, &strip->frame->op->output, indices);
    if (p.is_even && width == 4 && p.stride == 1)
        memcpy(bytes + p.first * 4, bits, (size_t)lanes * 4);
    else if (p.is_even && width == 4)
        for (int i = 0; i < lanes; i++)
            memcpy(bytes + (p.first + i * p.stride) * 4, &bits[i], 4);
    else
        for (int i = 0; i < lanes; i++)
            if (place_of(&p, i) != OUTSIDE)
                memcpy(bytes + place_of(&p, i) * width, &bits[i], (size_t)width);
}

static uint32_t extend(uint32_t bits, npu_dtype type)
{
    switch (type) {
    case NPU_I8: return (uint32_t)(int8_t)bits;
    case NPU_I16: return (uint32_t)(int16_t)bits;
    default: return bits;
    }
}

static uint32_t widen(uint32_t bits, npu_dtype type)
{
    switch (type) {
    case NPU_F32: return bits;
    case NPU_F16: return npu_float_bits(npu_f16_to_float((uint16_t)bits));
    case NPU_BF16: return npu_float_bits(npu_bf16_to_float((uint16_t)bits));
    case NPU_U32: return npu_float_bits((float)bits);
    default: return npu_float_bits((float)(int32_t)extend(bits, type));
    }
}

void npu_ir_load(npu_ir_lanes terms, const npu_ir_strip *strip, int input, bool as_float)
{
    npu_dtype type = npu_ir_input_type(strip->frame, input);
    npu_ir_read(terms, strip, input, NULL);
    for (int i = 0, lanes = strip->lanes; type != NPU_F32 && i < lanes; i++)
        terms[i] = as_float ? widen(terms[i], type) : extend(terms[i], type);
}

/* A NaN gives the lowest integer, as it does on a PE. */
static uint32_t narrow(uint32_t bits, npu_dtype type, int32_t zero)
{
    float value = npu_bits_float(bits);
    switch (type) {
    case NPU_F32: return bits;
    case NPU_F16: return npu_float_to_f16(value);
    case NPU_BF16: return npu_float_to_bf16(value);
    default: break;
    }
    double above_min = fmax((double)rintf(value) + zero, (double)npu_dtype_min(type));
    return (uint32_t)(int64_t)fmin(above_min, (double)npu_dtype_max(type));
}

void npu_ir_store(const npu_ir_strip *strip, npu_ir_lanes terms, bool is_float)
{
    npu_dtype type = npu_ir_output_type(strip->frame);
    for (int i = 0; is_float && type != NPU_F32 && i < strip->lanes; i++)
        terms[i] = narrow(terms[i], type, strip->frame->op->out_zero);
    npu_ir_write(strip, terms, NULL);
}
