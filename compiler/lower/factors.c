/* Choosing the form in which the MACs take a contraction's factors: as narrow as they are stored,
 * wherever that can be. */
#include <math.h>

#include <assert.h>

#include "compiler/ir/access.h"
#include "compiler/ir/packed.h"
#include "compiler/lower/absorb.h"
#include "compiler/lower/compact.h"
#include "compiler/lower/compute.h"
#include "compiler/lower/contract.h"
#include "compiler/lower/long_sum.h"
#include "compiler/lower/memory.h"
#include "compiler/lower/step.h"
#include "compiler/lower/wider.h"
#include "isa/descriptor.h"

/* A factor as (codes - zero) * scale, where those two are numbers or loads. */
typedef struct {
    npu_value *codes; /* a view */
    npu_dtype type;   /* of the codes, as they are stored */
    npu_term *zero, *scale;
} coded;

typedef struct {
    npu_lowering *l;
    npu_contraction c; /* a copy, since the choice may yet fail */
    npu_epilogue e;
    coded a, b;
    double a_scale;
    npu_value *row_scales;
    int inner;      /* the last dimension, which is reduced */
    int64_t block;  /* 0 unless B has scales by block */
    int64_t padded; /* the inner dimension's extent, in whole blocks and bytes */
} choice;

double npu_contraction_depth(const npu_ir_op *op)
{
    double depth = 1;
    for (int d = 0; d < op->rank; d++)
        depth *= op->role[d] == NPU_IR_REDUCED_DIM ? (double)op->extent[d] : 1;
    return depth;
}

static npu_storage *storage_of(const npu_lowering *l, const npu_term *load)
{
    return l->storages.items[load->view->storage];
}

static npu_value *stored_view(npu_lowering *l, const npu_view *view, const npu_shape *shape)
{
    npu_dtype type = l->storages.items[view->storage]->buffer.type;
    return npu_value_wrap(l, type, shape, npu_term_load(l, view, npu_dtype_is_float(type)));
}

/* A weight's codes in the place of what they were decoded to. */
static npu_value *undecoded(npu_lowering *l, npu_value *view)
{
    npu_view codes = *view->term->view;
    codes.storage = npu_value_storage(l, view)->codes - 1;
    return codes.storage < 0 ? view : stored_view(l, &codes, &view->shape);
}

/* It may be dequantized, or converted and perhaps scaled. */
static bool find_codes(npu_lowering *l, coded *out, const npu_value *value)
{
    npu_term *load = value->term, *const *x = load->operands;
    *out = (coded){.zero = npu_term_float(l, 0), .scale = npu_term_float(l, 1)};
    if (load->kind == NPU_TERM_DEQUANTIZE) {
        *out = (coded){.zero = x[1], .scale = x[2]};
        load = x[0];
    } else if (load->kind == NPU_IR_FMUL && npu_term_is_leaf(x[0]) && npu_term_is_leaf(x[1])) {
        int at = !x[0]->view || npu_dtype_is_float(storage_of(l, x[0])->buffer.type);
        if (!x[at]->view || npu_dtype_is_float(storage_of(l, x[at])->buffer.type))
            return false;
        out->scale = x[!at];
        load = x[at];
    }
    if (load->kind != NPU_IR_FLOAD)
        return false;
    out->codes = stored_view(l, load->view, &value->shape);
    out->type = out->codes->type;
    return value->term != load || !npu_dtype_is_float(out->type) || storage_of(l, load)->codes ||
           npu_dtype_bytes(out->type) < npu_dtype_bytes(value->type);
}

/* Makes the value in which a load moves only as the dimensions in the mask do, if there is one. */
static npu_value *distinct_elements(const choice *h, const npu_factor *factor, npu_term *load,
                                    unsigned dims)
{
    const npu_shape *whole = &factor->value->shape;
    npu_shape shape = *whole;
    npu_ir_access access = npu_access_of(h->l, load->view, whole, &factor->walk);
    for (int d = 0; d < h->c.loops.rank; d++)
        if (!(dims >> d & 1) && h->c.loops.extent[d] > 1 && npu_ir_stride(&access, d))
            return NULL;
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = load->view->strides[axis] ? shape.dims[axis] : 1;
    return npu_value_wrap(h->l, NPU_F32, &shape, load);
}

/* A's scales in the shape of the result, or NULL if they move along what is summed. */
static npu_value *scales_of_rows(const choice *h)
{
    const npu_contraction *c = &h->c;
    npu_ir_access access = npu_access_of(h->l, h->a.scale->view, &c->a.value->shape, &c->a.walk);
    npu_affine at;
    if (c->copies_inputs || c->rest_of || !npu_access_flatten(&at, &c->loops, &access))
        return NULL;
    npu_view view = {.storage = at.buffer, .offset = at.offset};
    for (int d = 0; d < c->loops.rank; d++) {
        if (!at.strides[d])
            continue;
        if (c->walk.step[d] != 1 || c->loops.extent[d] != c->shape.dims[c->walk.axis[d]])
            return NULL;
        view.strides[c->walk.axis[d]] = at.strides[d];
    }
    return npu_value_wrap(h->l, NPU_F32, &c->shape, npu_term_load(h->l, &view, true));
}

/* NULL, or why A stays float. */
static const char *take_codes_of_a(choice *h)
{
    double zero;
    if (!npu_term_is_number(h->a.zero, &zero) || (zero != 0 && npu_dtype_is_float(h->a.type)))
        return "the first one's zero point is not one constant";
    if (!npu_mac_multiplies(h->a.type, h->b.type))
        return "no MAC takes those two types";
    if (!npu_dtype_is_float(h->a.type) && npu_dtype_bits(h->b.type) > 8)
        return "two products of 16-bit integers could overflow a sum";
    if (h->a.scale->view ? !(h->row_scales = scales_of_rows(h))
                         : !npu_term_is_number(h->a.scale, &h->a_scale) ||
                               !(h->a_scale > 0 && isfinite(h->a_scale)))
        return "the first one's scale is neither one positive constant nor one for each row";
    h->c.loops.contraction.a_zero = (int32_t)zero;
    h->c.a.value = h->a.codes;
    return NULL;
}

/* Whether the inner dimension, and no other, goes once through the whole of a factor's axis. */
static bool spans_axis(const choice *h, const npu_factor *factor)
{
    const npu_walk *walk = &factor->walk;
    int axis = walk->axis[h->inner];
    bool spans = walk->step[h->inner] == 1 && !walk->origin[axis] &&
                 factor->value->shape.dims[axis] == h->c.loops.extent[h->inner];
    for (int d = 0; d < h->inner; d++)
        spans &= !walk->step[d] || walk->axis[d] != axis || h->c.loops.extent[d] == 1;
    return spans;
}

/* Whether the inner dimension can be cut into runs, of which A must fill out the last. */
static bool cut_into_runs(choice *h, int64_t run)
{
    const npu_factor *b = &h->c.b;
    int64_t extent = h->c.loops.extent[h->inner];
    if (h->c.loops.role[h->inner] != NPU_IR_REDUCED_DIM || !spans_axis(h, b) ||
        b->walk.axis[h->inner] != b->order.axes[b->value->shape.rank - 1] ||
        h->c.loops.rank + 3 > NPU_IR_MAX_DIMS || (extent % run && !spans_axis(h, &h->c.a)))
        return false;
    h->padded = npu_round_up(extent, run);
    return true;
}

static bool is_by_block(const choice *h, const npu_term *parameter)
{
    return parameter->view && storage_of(h->l, parameter)->repeats == h->block &&
           npu_view_is_in_runs(parameter->view, &h->c.b.value->shape, h->c.b.walk.axis[h->inner],
                               h->block);
}

/* The longest part of a block that is whole bytes of B, and fits the smallest LRM. */
static int64_t part_of_block(const choice *h)
{
    int64_t part = NPU_IR_MAX_ATOM_BYTES / npu_dtype_bytes(h->c.a.value->type);
    while (part && (h->block % part || part % npu_codes_per_byte(h->b.type)))
        part--;
    return part;
}

/* Gives the loops the inner dimension as blocks, their parts, the bytes of those, and a byte's
 * codes. */
static void split_inner(choice *h, int64_t in_byte)
{
    npu_contraction *c = &h->c;
    int64_t block = h->block ? h->block : in_byte, part = h->block ? part_of_block(h) : in_byte;
    assert(part > 0);
    const int64_t steps[] = {block, part, in_byte, 1};
    int64_t a_step = c->a.walk.step[h->inner];
    int a_axis = c->a.walk.axis[h->inner], b_axis = c->b.walk.axis[h->inner];
    c->loops.rank--;
    for (size_t i = 0; i < NPU_COUNT(steps); i++) {
        int64_t extent = (i ? steps[i - 1] : h->padded) / steps[i];
        if (i && extent == 1)
            continue;
        int d = npu_step_dim(h->l, &c->loops, extent, NPU_IR_REDUCED_DIM);
        npu_walk_move(&c->a.walk, d, a_axis, a_step * steps[i]);
        npu_walk_move(&c->b.walk, d, b_axis, steps[i] / in_byte);
        c->loops.contraction.atom_dims += steps[i] < part;
    }
}

/* Before the inner dimension is split: its first part will count blocks. */
static npu_dtype add_block_table(choice *h, int input, const npu_term *parameter)
{
    const npu_factor *b = &h->c.b;
    npu_value *table = npu_value_compact(h->l, stored_view(h->l, parameter->view, &b->value->shape),
                                         b->walk.axis[h->inner]);
    npu_dtype type = table->type;
    if (npu_value_storage(h->l, table)->codes) {
        table = undecoded(h->l, table);
        type = npu_stored_type(npu_value_storage(h->l, table));
    }
    h->c.loops.inputs[input] = npu_access_of(h->l, table->term->view, &table->shape, &b->walk);
    return type;
}

static const char *take_blocks(choice *h)
{
    double zero = 0;
    h->block = storage_of(h->l, h->b.scale)->repeats;
    if (!is_by_block(h, h->b.scale) || !cut_into_runs(h, h->block))
        return "its blocks do not lie along the axis that is summed";
    if (!npu_term_is_number(h->b.zero, &zero) && !is_by_block(h, h->b.zero))
        return "its zero points are not constants with the blocks of its scales";
    if (part_of_block(h) < 2 || !npu_value_is_constant(h->l, h->b.codes))
        return "its blocks cannot be cut into whole bytes";
    npu_ir_contraction *own = &h->c.loops.contraction;
    own->b_zero = (int32_t)zero;
    own->scale_type = add_block_table(h, NPU_IR_B_SCALE, h->b.scale);
    if (h->b.zero->view)
        add_block_table(h, NPU_IR_B_ZERO, h->b.zero);
    h->e.scale = npu_epilogue_uniform(h->l, &h->e, h->a_scale);
    return NULL;
}

/* B's scale or zero point for each channel, or NULL. */
static double *read_by_channel(const choice *h, const npu_term *term)
{
    double number = 0;
    bool is_number = npu_term_is_number(term, &number);
    double *table = npu_epilogue_table(h->l, &h->e, number);
    if (is_number)
        return table;
    npu_ir_access access = npu_access_of(h->l, term->view, &h->c.b.value->shape, &h->c.b.walk);
    return npu_epilogue_read(h->l, table, &h->e, &h->c.loops, &access) ? table : NULL;
}

static bool take_zero_points(choice *h)
{
    npu_epilogue *e = &h->e;
    double zero = 0, *zeros = &zero;
    int64_t count = 1, reach = 0;
    if (npu_term_is_number(h->b.zero, &zero)) {
        h->c.loops.contraction.b_zero = (int32_t)zero;
    } else {
        zeros = e->b_zero = read_by_channel(h, h->b.zero);
        count = e->channels;
    }
    if (!zeros)
        return false;
    for (int64_t i = 0; i < count; i++)
        if (i == 0 || zeros[i] != zeros[i - 1])
            reach = npu_max(reach, npu_code_reach(h->b.type, zeros[i]));
    npu_dtype a = h->c.a.value->type;
    e->is_integer = !npu_dtype_is_float(a);
    if (e->is_integer)
        e->largest_sum = npu_contraction_depth(&h->c.loops) *
                         (double)(npu_code_reach(a, h->c.loops.contraction.a_zero) * reach);
    return true;
}

/* A matrix's scales may take the whole matrix to compute, so they are left unread if they can be.
 */
static bool take_scales(choice *h)
{
    npu_lowering *l = h->l;
    npu_contraction *c = &h->c;
    double number;
    /* These are rounded as a quantizer rounds the scale that it gives the bias. */
    if (npu_term_is_number(h->b.scale, &number)) {
        h->e.scale = npu_epilogue_uniform(l, &h->e, (float)(h->a_scale * number));
        return true;
    }
    if (c->copies_inputs || h->e.largest_sum > INT32_MAX) {
        double *scales = read_by_channel(h, h->b.scale);
        h->e.scale = scales;
        for (int64_t i = 0; scales && i < h->e.channels; i++)
            scales[i] = (float)(h->a_scale * scales[i]);
        return scales;
    }
    npu_value *scales = distinct_elements(h, &c->b, h->b.scale, c->channel_dims);
    if (!scales)
        return false;
    scales = npu_value_of(l, NPU_F32, &scales->shape,
                          npu_term2(l, NPU_IR_FMUL, scales->term, npu_term_float(l, h->a_scale)));
    npu_value_storage(l, npu_value_materialize(l, scales))->is_parameter = true;
    scales = npu_value_broadcast(l, scales, &c->b.value->shape);
    c->loops.inputs[NPU_IR_SCALE] =
        npu_access_of(l, scales->term->view, &scales->shape, &c->b.walk);
    return true;
}

/* NULL, or why B stays float. */
static const char *take_codes_of_b(choice *h)
{
    npu_lowering *l = h->l;
    npu_contraction *c = &h->c;
    if (!npu_mac_multiplies(c->a.value->type, h->b.type))
        return "no MAC takes that type with the other factor's";
    if (npu_dtype_is_float(h->b.type) && !npu_term_is(h->b.zero, 0))
        return "its floats have a zero point";
    const char *refusal = NULL;
    if (h->b.scale->view && storage_of(l, h->b.scale)->repeats)
        refusal = take_blocks(h);
    else if (!take_zero_points(h) || !take_scales(h))
        refusal = "its scales or zero points are not constants by tensor, by column or by block";
    if (refusal)
        return refusal;
    int64_t in_byte = npu_codes_per_byte(h->b.type);
    if (!h->block && in_byte > 1 && !cut_into_runs(h, in_byte)) {
        npu_explain_width(l, h->b.codes, "what each sum reads of it is not whole bytes");
        in_byte = 1;
        h->b.type = h->b.codes->type;
    }
    c->loops.contraction.b_type = npu_dtype_is_low_bit(h->b.type) ? h->b.type : NPU_NO_TYPE;
    c->b.value = h->b.codes;
    if (h->block || in_byte > 1) {
        c->b.value = npu_value_pack(l, h->b.codes, c->b.order, h->padded);
        split_inner(h, in_byte);
    }
    return NULL;
}

/* Tries the factors with A's codes or without. */
static const char *try_codes(choice *h, bool of_a)
{
    choice tried = *h;
    npu_ir_op *op = &tried.c.loops;
    op->inputs = npu_copy(h->l->scope, op->inputs, (size_t)op->input_count, sizeof *op->inputs);
    const char *refusal = of_a ? take_codes_of_a(&tried) : NULL;
    refusal = refusal ? refusal : take_codes_of_b(&tried);
    if (!refusal)
        *h = tried;
    return refusal;
}

npu_value *npu_choose_factors(npu_lowering *l, npu_contraction *c, npu_epilogue *e)
{
    choice h = {l, *c, *e, .a_scale = 1, .inner = c->loops.rank - 1};
    if (!find_codes(l, &h.b, c->b.value))
        return NULL;
    h.b.codes = undecoded(l, h.b.codes);
    h.b.type = npu_stored_type(npu_value_storage(l, h.b.codes));
    bool has_codes = find_codes(l, &h.a, c->a.value);
    const char *of_a = has_codes ? try_codes(&h, true) : NULL;
    const char *of_b = !has_codes || of_a ? try_codes(&h, false) : NULL;
    if (of_b)
        npu_explain_width(l, h.b.codes, of_b);
    npu_check_product_width(l, h.c.a.value->type, of_a);
    *c = h.c;
    *e = h.e;
    return h.row_scales;
}
