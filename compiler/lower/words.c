#include "compiler/lower/words.h"

#include "compiler/lower/fit.h"

static npu_value *word_of(npu_lowering *l, const npu_value *x, npu_term *word)
{
    return npu_value_of(l, NPU_I32, &x->shape, word);
}

npu_value *npu_words_low(npu_lowering *l, const npu_value *x)
{
    return word_of(l, x, npu_pair_low(x->term));
}

npu_value *npu_words_high(npu_lowering *l, const npu_value *x)
{
    return word_of(l, x, npu_pair_high(l, x->term));
}

npu_value *npu_words_join(npu_lowering *l, npu_dtype type, const npu_value *low,
                          const npu_value *high, npu_bounds bounds)
{
    return npu_value_of(l, type, &low->shape,
                        npu_pair_of(l, low->term, high ? high->term : NULL, bounds));
}
