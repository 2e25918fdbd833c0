#include "compiler/lower/absorb.h"

#include <float.h>
#include <math.h>

#include "compiler/lower/compute.h"
#include "compiler/lower/fold.h"

bool npu_epilogue_read(npu_lowering *l, double *numbers, const npu_epilogue *epilogue,
                       const npu_ir_op *op, const npu_ir_access *access)
{
    npu_storage *storage = l->storages.items[access->buffer];
    npu_affine at;
    if (storage->varies || !npu_access_flatten(&at, op, access))
        return false;
    for (int d = 0; d < op->rank; d++) {
        if (epilogue->channel_dims >> d & 1)
            continue;
        if (at.strides[d])
            return false;
        at.extent[d] = 1;
    }
    const void *bytes = npu_ir_constant_bytes(l->scope, npu_fold_for_reading(l, storage));
    for (int64_t c = 0; c < epilogue->channels; c++)
        numbers[c] = npu_element_value(bytes, storage->buffer.type, npu_affine_element(&at, c));
    return true;
}

/* An expression that leads to one contraction's result, and its epilogue so far. */
typedef struct {
    npu_lowering *l;
    const npu_shape *shape;
    npu_term *load;
    npu_storage *storage;
    npu_step *step;
    npu_epilogue epilogue;
    bool has_unread_scales; /* in a table of the step, and not in the epilogue */
} chain;

static bool is_fixed(const npu_lowering *l, const npu_term *term)
{
    if (term->kind == NPU_TERM_DEQUANTIZE)
        return is_fixed(l, term->operands[0]) && is_fixed(l, term->operands[1]) &&
               is_fixed(l, term->operands[2]);
    return npu_term_is_leaf(term) &&
           !(term->view && l->storages.items[term->view->storage]->varies);
}

/* The only operand that is no constant, or NPU_IR_NONE. */
static int variable_operand(const npu_lowering *l, const npu_term *term)
{
    int found = NPU_IR_NONE;
    for (int i = 0; i < 3 && term->operands[i]; i++) {
        if (is_fixed(l, term->operands[i]))
            continue;
        if (found != NPU_IR_NONE)
            return NPU_IR_NONE;
        found = i;
    }
    return found;
}

static bool find_contraction(chain *c, npu_term *term)
{
    for (int i; (i = variable_operand(c->l, term)) != NPU_IR_NONE;)
        term = term->operands[i];
    if (term->kind != NPU_IR_FLOAD)
        return false;
    c->load = term;
    c->storage = c->l->storages.items[term->view->storage];
    c->step = c->storage->last_writer;
    npu_affine whole = npu_affine_of(term->view, c->shape);
    return c->step && c->step->epilogue && c->storage->varies && !c->storage->shared &&
           npu_dtype_is_float(c->storage->buffer.type) &&
           npu_affine_covers(&whole, c->storage->buffer.count);
}

/* A constant term's value for each channel, or NULL if it varies otherwise. */
static double *by_channel(const chain *c, const npu_term *term)
{
    if (term->kind == NPU_TERM_DEQUANTIZE) {
        double *codes = by_channel(c, term->operands[0]), *zeros = by_channel(c, term->operands[1]);
        double *scales = by_channel(c, term->operands[2]);
        if (!codes || !zeros || !scales)
            return NULL;
        for (int64_t i = 0; i < c->epilogue.channels; i++)
            codes[i] = (codes[i] - zeros[i]) * scales[i];
        return codes;
    }
    double number = 0;
    bool is_number = npu_term_is_number(term, &number);
    double *table = npu_epilogue_table(c->l, &c->epilogue, number);
    if (is_number)
        return table;
    npu_affine result = npu_affine_of(c->load->view, c->shape);
    npu_affine constant = npu_affine_of(term->view, c->shape);
    /* The phases of a transposed convolution share one epilogue, so all must agree on the table. */
    double *other = npu_epilogue_table(c->l, &c->epilogue, 0);
    for (const npu_step *part = c->step; part; part = part->earlier_writer) {
        npu_ir_access access = part->op.output;
        if (!npu_access_redirect(&access, &result, &constant) ||
            !npu_epilogue_read(c->l, part == c->step ? table : other, &c->epilogue, &part->op,
                               &access))
            return NULL;
        for (int64_t i = 0; part != c->step && i < c->epilogue.channels; i++)
            if (other[i] != table[i])
                return NULL;
    }
    return table;
}

static double combine(int kind, double x, double operand)
{
    switch (kind) {
    case NPU_IR_FADD: return x + operand;
    case NPU_IR_FSUB: return x - operand;
    case NPU_IR_FMUL: return x * operand;
    case NPU_IR_FDIV: return x / operand;
    case NPU_IR_FMAXM: return fmax(x, operand);
    default: return fmin(x, operand);
    }
}

/* Only calibrated integers have to take on a bias or a further scale, to keep their codes. */
static bool read_scales(chain *c)
{
    npu_epilogue *e = &c->epilogue;
    const npu_ir_op *op = &c->step->op;
    if (c->has_unread_scales && e->is_integer) {
        double *scale = npu_epilogue_table(c->l, e, 0);
        e->scale = scale;
        c->has_unread_scales = !npu_epilogue_read(c->l, scale, e, op, &op->inputs[NPU_IR_SCALE]);
    }
    return !c->has_unread_scales;
}

/* Follows the epilogue with `x KIND operand`. */
static bool append(chain *c, int kind, const npu_term *operand)
{
    npu_epilogue *e = &c->epilogue;
    bool clamps = kind == NPU_IR_FMAXM || kind == NPU_IR_FMINM;
    bool scales = kind == NPU_IR_FMUL || kind == NPU_IR_FDIV;
    /* The clamp comes last and is the same for all channels. */
    if (clamps || e->min > -INFINITY || e->max < INFINITY) {
        double number;
        if (!npu_term_is_number(operand, &number) || (scales && !(number > 0)) ||
            (clamps ? isnan(number) : !isfinite(number)))
            return false;
        e->min = combine(kind, e->min, number);
        e->max = combine(kind, e->max, number);
    }
    if (clamps)
        return true;
    double *bias = by_channel(c, operand);
    if (!bias || !read_scales(c))
        return false;
    /* Into fresh tables, since the chain may yet fail. */
    double *scale = scales ? npu_epilogue_table(c->l, e, 0) : NULL;
    for (int64_t i = 0; i < e->channels; i++) {
        if (scales)
            scale[i] = combine(kind, e->scale[i], bias[i]);
        bias[i] = combine(kind, e->bias[i], bias[i]);
    }
    e->scale = scales ? scale : e->scale;
    e->bias = bias;
    return true;
}

static bool follow(chain *c, const npu_term *term)
{
    if (term == c->load)
        return true;
    npu_term *const *x = term->operands;
    int at = variable_operand(c->l, term);
    if (at == NPU_IR_NONE || at == 2 || !follow(c, x[at]))
        return false;
    switch (term->kind) {
    case NPU_IR_FADD:
    case NPU_IR_FMUL:
    case NPU_IR_FMAXM:
    case NPU_IR_FMINM: return append(c, term->kind, x[!at]);
    case NPU_IR_FSUB:
    case NPU_IR_FDIV: return at == 0 && append(c, term->kind, x[1]);
    case NPU_IR_FMA: return append(c, NPU_IR_FMUL, x[!at]) && append(c, NPU_IR_FADD, x[2]);
    default: return false;
    }
}

/* An integer sum takes a whole bias, with which it cannot wrap. Rounding it is allowed only where
 * the result is quantized, and moves by at most an eighth of a step. */
static bool fits_tables(const npu_epilogue *e, bool is_quantized)
{
    double largest_addend = e->is_integer ? INT32_MAX - e->largest_sum : 0x1p100;
    for (int64_t i = 0; i < e->channels; i++) {
        double addend = npu_epilogue_addend(e, i), scale = fabs(e->scale[i]);
        if (!(scale <= FLT_MAX && fabs(addend) <= largest_addend) ||
            (scale < FLT_MIN && addend != 0))
            return false;
        double error = e->is_integer ? fabs(addend - rint(addend)) : 0;
        if (error > fabs(addend) * 0x1p-21 && !(is_quantized && error * scale <= 0.125))
            return false;
    }
    return true;
}

/* A quantizer gives a channel with tiny weights a bias near 2^31, to which a sum cannot be added
 * safely. A smaller one does as well if the codes saturate anyway, or with a scale that is larger
 * by so little that no sum moves by an eighth of a step. */
static void shrink_biases(npu_lowering *l, npu_epilogue *e, npu_dtype codes)
{
    double most = floor(INT32_MAX - e->largest_sum) - 1;
    double steps = (double)(npu_dtype_max(codes) - npu_dtype_min(codes));
    double *scales = NULL, *biases = NULL;
    for (int64_t i = 0; e->is_integer && most > e->largest_sum && i < e->channels; i++) {
        double addend = npu_epilogue_addend(e, i), scale = fabs(e->scale[i]);
        if (!(fabs(addend) > most && isfinite(addend)))
            continue;
        if (!scales) {
            e->scale = scales = npu_copy(l->scope, e->scale, (size_t)e->channels, sizeof *e->scale);
            e->bias = biases = npu_copy(l->scope, e->bias, (size_t)e->channels, sizeof *e->bias);
        }
        double excess = fabs(addend) / most;
        if ((most - e->largest_sum) * scale > steps)
            biases[i] /= excess;
        else if (e->largest_sum * scale * (excess - 1) <= 0.125)
            scales[i] *= excess;
    }
}

/* `codes` is the type that the value is quantized to, or NPU_NO_TYPE. */
static bool absorb(chain *c, npu_lowering *l, const npu_value *value, npu_dtype codes)
{
    *c = (chain){.l = l, .shape = &value->shape};
    if (!find_contraction(c, value->term))
        return false;
    c->epilogue = *c->step->epilogue;
    c->has_unread_scales = c->step->op.inputs[NPU_IR_SCALE].buffer != NPU_IR_NONE;
    if (!follow(c, value->term))
        return false;
    if (codes)
        shrink_biases(l, &c->epilogue, codes);
    if (!fits_tables(&c->epilogue, codes != NPU_NO_TYPE))
        return false;
    *c->step->epilogue = c->epilogue;
    if (!c->has_unread_scales)
        c->step->op.inputs[NPU_IR_SCALE].buffer = NPU_IR_NONE;
    l->origins.items[l->origin].joined = c->step->node == l->origin ? NPU_IR_NONE : c->step->node;
    return true;
}

npu_value *npu_contract_absorb(npu_lowering *l, npu_value *value)
{
    chain c;
    if (npu_term_is_leaf(value->term) || !absorb(&c, l, value, NPU_NO_TYPE))
        return value;
    return npu_value_of(l, value->type, &value->shape, c.load);
}

npu_value *npu_contract_absorb_quantized(npu_lowering *l, const npu_value *value, npu_dtype type,
                                         int32_t zero)
{
    chain c;
    /* A contraction does not scale an int32 result. */
    if (npu_dtype_bytes(type) > 2 || !absorb(&c, l, value, type))
        return NULL;
    c.storage->buffer.type = type;
    for (npu_step *part = c.step; part; part = part->earlier_writer)
        part->op.out_zero = zero;
    return npu_value_of(l, type, &value->shape, npu_term_load(l, c.load->view, false));
}
