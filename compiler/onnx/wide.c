#include "compiler/onnx/wide.h"

#include <string.h>

#include "base/text.h"
#include "compiler/onnx/operator.h"
#include "compiler/onnx/value.h"

/* Those of the second list wrap on constants too. */
static const char *const GROWING[] = {"Add",        "Mul",        "Pow",       "ReduceL1",
                                      "ReduceMean", "ReduceProd", "ReduceSum", "ReduceSumSquare",
                                      "Sub",        NULL};
static const char *const ALWAYS_NARROW[] = {"BitShift", "CumProd", "CumSum", "Einsum",
                                            "Gemm",     "MatMul",  NULL};

static bool is_operator(const npu_lowering *l, const char *name)
{
    return strcmp(npu_operator_current(l)->name, name) == 0;
}

static bool has_varying_input(npu_lowering *l)
{
    for (int i = 0; i < l->input_count; i++)
        if (l->inputs[i] && !npu_value_is_constant(l, l->inputs[i]))
            return true;
    return false;
}

static npu_value *narrow_bound(npu_lowering *l, npu_value *bound, bool is_upper)
{
    if (!bound || bound->type != NPU_I64 || npu_value_count(bound) != 1 ||
        !npu_value_is_constant(l, bound))
        return bound;
    /* Reading puts a value in memory, and an immediate should stay one. */
    npu_value *copy = npu_copy(l->scope, bound, 1, sizeof *bound);
    int64_t number = *npu_value_ints(l, copy, "a bound");
    if (is_upper ? number <= INT32_MAX : number >= INT32_MIN)
        return bound;
    return npu_value_of(l, NPU_I64, &bound->shape,
                        npu_term_int(l, is_upper ? INT32_MAX : INT32_MIN));
}

void npu_wide_narrow_bounds(npu_lowering *l)
{
    bool is_clip = is_operator(l, "Clip"), is_min = is_operator(l, "Min");
    if (!(is_clip || is_min || is_operator(l, "Max")) || !has_varying_input(l))
        return;
    for (int i = is_clip; i < l->input_count; i++)
        l->inputs[i] = narrow_bound(l, l->inputs[i], is_clip ? i == 2 : is_min);
}

static bool is_among(const npu_lowering *l, const char *const *names)
{
    while (*names && !is_operator(l, *names))
        names++;
    return *names != NULL;
}

static bool may_grow(const npu_lowering *l, npu_dtype to)
{
    if (is_among(l, ALWAYS_NARROW))
        return true;
    if (l->nodes.items[l->node].folded)
        return false;
    if (is_operator(l, "Cast") || is_operator(l, "CastLike")) {
        npu_dtype from = l->inputs[0]->type;
        bool is_unsigned = from == NPU_U32 || from == NPU_U64;
        return npu_dtype_is_float(from) || (to == NPU_I64 ? is_unsigned : npu_dtype_min(from) < 0);
    }
    return is_among(l, GROWING);
}

void npu_wide_note_overflow(npu_lowering *l)
{
    const npu_value *y = l->outputs[0];
    if (l->graph->notices.count || !y || (y->type != NPU_I64 && y->type != NPU_U64) ||
        !may_grow(l, y->type))
        return;
    NPU_PUSH(l->scope, &l->graph->notices,
             npu_format(l->scope,
                        "the device computes %s in 32 bits, first in %s node '%s'; a result that "
                        "needs more is wrong, which 'gpnpu validate --golden' shows",
                        npu_dtype_name(y->type), npu_operator_current(l)->name,
                        l->nodes.items[l->node].label));
}
