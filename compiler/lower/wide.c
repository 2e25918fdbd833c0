#include "compiler/lower/wide.h"

#include "compiler/lower/compute.h"
#include "compiler/lower/float64.h"
#include "compiler/lower/operator.h"
#include "compiler/lower/reshape.h"
#include "compiler/lower/store.h"
#include "compiler/lower/view.h"
#include "compiler/lower/words.h"

typedef enum { NARROWS, MOVES, COMPUTES, CONVERTS } treatment;

/* `data` is the set of inputs that are treated so. The others are indices and sizes. */
typedef struct {
    treatment how;
    int data;
} rule;

static bool is_wide(const npu_value *value)
{
    return value && npu_dtype_bytes(value->type) == 8;
}

static bool is_data(rule r, int input)
{
    return npu_inputs_include(r.data, (size_t)input);
}

static rule rule_of(const npu_node *node)
{
    int data = node->row->data;
    if (node->traits & NPU_CONVERTS)
        return (rule){CONVERTS, NPU_ALL_INPUTS};
    if (node->traits & NPU_WIDE)
        return (rule){COMPUTES, data ? data : NPU_ALL_INPUTS};
    return node->traits & NPU_MOVES ? (rule){MOVES, data ? data : 1} : (rule){NARROWS, 0};
}

npu_value *npu_wide_port(npu_lowering *l, npu_dtype type, const npu_shape *shape,
                         const npu_value *written)
{
    const npu_term *term = written ? written->term : NULL;
    bool fits = term && (!npu_is_pair(term) || (npu_pair_is_short(term) && type == NPU_I64));
    bool rounds = type == NPU_F64 && l->graph->narrows_float64;
    l->graph->has_narrowed |= rounds;
    return npu_dtype_bytes(type) < 8 || fits || rounds || l->graph->narrows_ports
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
    if (!l->graph->narrows_float64)
        NPU_UNSUPPORTED(l, "it computes in float64, which the device lacks; to compute in float32, "
                           "add --precision fp32 (in C and Python, the option 'precision')");
    l->graph->has_narrowed = true;
}

static npu_value **lower_word(npu_lowering *l, rule r, npu_value *const *inputs,
                              npu_value *(*word)(npu_lowering *, const npu_value *))
{
    for (int i = 0; i < l->input_count; i++)
        l->inputs[i] = inputs[i] && is_data(r, i) ? word(l, inputs[i]) : inputs[i];
    npu_value *first = l->node->row->lower(l);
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
        inputs[i] = npu_words_widen(l, inputs[i]);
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
    rule r = rule_of(l->node);
    if (has_wide && computes_float64(l, r)) {
        bool folds = !has_varying_input(l) && l->inputs[0] && l->inputs[0]->type == NPU_F64 &&
                     !l->node->custom;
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
    return moved ? move_words(l, r, moved) : l->node->row->lower(l);
}
