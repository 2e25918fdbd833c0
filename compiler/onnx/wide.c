#include "compiler/onnx/wide.h"

#include "compiler/onnx/float64.h"
#include "compiler/onnx/node.h"
#include "compiler/onnx/words.h"

typedef enum { NARROWS, MOVES, COMPUTES, CONVERTS } treatment;

enum { ALL_INPUTS = -1 };

/* `data` has a bit for each input that is treated so. The others are indices and sizes. */
typedef struct {
    treatment how;
    int data;
    const char *operators;
} rule;

static const rule RULES[] = {
    {MOVES, 1,
     "CenterCropPad Compress DepthToSpace Dropout Expand Flatten Gather GatherElements GatherND "
     "Identity Reshape ReverseSequence Slice SpaceToDepth Split Squeeze Tile Transpose Trilu "
     "Unsqueeze"},
    {MOVES, ALL_INPUTS, "Concat"},
    {MOVES, 1 << 1 | 1 << 2, "Where"},
    {MOVES, 1 << 2, "OneHot"},
    {MOVES, 1 | 1 << 1, "TensorScatter"},
    {MOVES, 1 | 1 << 2, "Pad Scatter ScatterElements ScatterND"},
    {COMPUTES, ALL_INPUTS,
     "Abs Add ArgMax ArgMin BitShift BitwiseAnd BitwiseNot BitwiseOr BitwiseXor Clip CumProd "
     "CumSum Div Einsum Equal Greater GreaterOrEqual Less LessOrEqual Max Min Mod Mul Neg NonZero "
     "Pow PRelu Range ReduceL1 ReduceL2 ReduceLogSum ReduceMax ReduceMean ReduceMin ReduceProd "
     "ReduceSum ReduceSumSquare Relu Sign Sub"},
    {CONVERTS, ALL_INPUTS, "BitCast Cast CastLike EyeLike Shape Size"},
};

static bool is_wide(const npu_value *value)
{
    return value && npu_dtype_bytes(value->type) == 8;
}

static bool is_data(rule r, int input)
{
    return r.data == ALL_INPUTS || (input < 3 && r.data >> input & 1);
}

static rule rule_of(npu_lowering *l)
{
    const char *name = npu_operator_current(l)->name;
    rule r = {.how = NARROWS};
    for (size_t i = 0; i < NPU_COUNT(RULES) && !r.operators && !l->nodes.items[l->node].custom; i++)
        if (npu_word_index(RULES[i].operators, name) != NPU_IR_NONE)
            r = RULES[i];
    if (r.how != MOVES)
        return r;
    if (npu_attr_choice(l, "reduction", "none add mul max min"))
        r.how = COMPUTES;
    /* These make floats of their own: an old Pad's value, and an old Dropout's mask. */
    if (npu_attr_float(l, "value", 0) != 0 ||
        (strcmp(name, "Dropout") == 0 && l->opset < 10 && l->output_count > 1))
        r = (rule){.how = NARROWS};
    return r;
}

static void note_narrowing(npu_lowering *l)
{
    if (!l->has_narrowed)
        NPU_PUSH(l->scope, &l->graph->notices,
                 "the device has no float64: as --precision asks, float64 tensors are rounded to "
                 "float32 or less, and outputs are widened again");
    l->has_narrowed = true;
}

npu_value *npu_wide_port(npu_lowering *l, npu_dtype type, const npu_shape *shape,
                         const npu_value *written)
{
    const npu_term *term = written ? written->term : NULL;
    bool fits = term && (!npu_is_pair(term) || (npu_pair_is_short(term) && type == NPU_I64));
    bool rounds = type == NPU_F64 && l->options->narrows_float64;
    if (rounds)
        note_narrowing(l);
    return npu_dtype_bytes(type) < 8 || fits || rounds || l->options->narrows_ports
               ? npu_value_varying(l, type, shape)
               : npu_words_interleaved(l, type, shape);
}

static bool has_varying_input(npu_lowering *l)
{
    for (int i = 0; i < l->input_count; i++)
        if (l->inputs[i] && !npu_value_is_constant(l, l->inputs[i]))
            return true;
    return false;
}

/* A constant beside data of another type is only a setting, such as a depth or an exponent. */
static bool computes_float64(npu_lowering *l, rule r)
{
    for (int i = 0; i < l->input_count && r.how != CONVERTS; i++)
        if (l->inputs[i] && l->inputs[i]->type == NPU_F64 && !(r.how == MOVES && is_data(r, i)) &&
            ((i == 0 && r.how != MOVES) || !npu_value_is_constant(l, l->inputs[i])))
            return true;
    return false;
}

void npu_wide_allow_narrowing(npu_lowering *l)
{
    if (!l->options->narrows_float64)
        NPU_UNSUPPORTED(l, "it computes in float64, which the device lacks; to compute in float32, "
                           "add --precision fp32 (in C and Python, the option 'precision')");
    note_narrowing(l);
}

static npu_value **lower_word(npu_lowering *l, rule r, npu_value *const *inputs,
                              npu_value *(*word)(npu_lowering *, const npu_value *))
{
    for (int i = 0; i < l->input_count; i++)
        l->inputs[i] = inputs[i] && is_data(r, i) ? word(l, inputs[i]) : inputs[i];
    npu_value *first = npu_operator_current(l)->lower(l);
    l->outputs[0] = first;
    return npu_copy(l->scope, l->outputs, (size_t)l->output_count, sizeof *l->outputs);
}

/* Any of these operators may add zeros. */
static npu_value *move_words(npu_lowering *l, rule r, npu_dtype type)
{
    npu_value **inputs = npu_copy(l->scope, l->inputs, (size_t)l->input_count, sizeof *inputs);
    npu_bounds bounds = {0};
    for (int i = 0; i < l->input_count; i++) {
        if (!inputs[i] || !is_data(r, i))
            continue;
        inputs[i] = npu_words_widen(l, npu_node_input_like(l, i, type));
        bounds = npu_bounds_union(bounds, inputs[i]->term->bounds);
    }
    npu_value **low = lower_word(l, r, inputs, npu_words_low);
    npu_value **high =
        npu_bounds_are_short(bounds) ? low : lower_word(l, r, inputs, npu_words_high);
    for (int i = 0; i < l->output_count; i++)
        if (low[i] && low[i]->type == NPU_I32)
            l->outputs[i] = npu_words_join(l, type, low[i], high[i], bounds);
    return l->outputs[0];
}

npu_value *npu_wide_lower(npu_lowering *l)
{
    bool has_wide = false;
    for (int i = 0; i < l->input_count; i++)
        has_wide |= is_wide(l->inputs[i]);
    rule r = has_wide ? rule_of(l) : (rule){.how = NARROWS};
    if (has_wide && computes_float64(l, r)) {
        bool folds = !has_varying_input(l) && l->inputs[0] && l->inputs[0]->type == NPU_F64 &&
                     !l->nodes.items[l->node].custom;
        npu_value *folded = folds ? npu_float64_fold(l) : NULL;
        if (folded)
            return folded;
        npu_wide_allow_narrowing(l);
    }
    npu_dtype moved = NPU_NO_TYPE;
    for (int i = 0; i < l->input_count; i++) {
        npu_value *x = l->inputs[i];
        if (!is_wide(x))
            continue;
        if (!is_data(r, i) || (r.how == COMPUTES && x->type == NPU_F64))
            l->inputs[i] = npu_words_narrow(l, x);
        else if (x->type != NPU_F64)
            l->inputs[i] = npu_words_widen(l, x);
        if (r.how == MOVES && npu_is_pair(l->inputs[i]->term))
            moved = x->type;
    }
    return moved ? move_words(l, r, moved) : npu_operator_current(l)->lower(l);
}
