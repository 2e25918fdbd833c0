/* The order in memory that a value follows. */
#include <stdlib.h>

#include "compiler/lower/value.h"

/* The view that moves along most axes leads; of those, one that the device itself laid out. */
static const npu_view *leading_view(npu_lowering *l, const npu_value *value)
{
    npu_term_list terms = npu_term_flatten(l, value->term);
    const npu_view *leader = NULL;
    int best = -1;
    for (size_t i = 0; i < terms.count; i++) {
        const npu_view *view = terms.items[i]->view;
        if (!view)
            continue;
        const npu_storage *storage = l->storages.items[view->storage];
        int score = storage->varies + (storage->varies && storage->buffer.kind != NPU_IR_INPUT);
        for (int d = 0; d < value->shape.rank; d++)
            score += value->shape.dims[d] > 1 && view->strides[d] ? 3 : 0;
        if (score > best) {
            best = score;
            leader = view;
        }
    }
    return leader;
}

npu_order npu_order_of(npu_lowering *l, const npu_value *value)
{
    const npu_view *leader = leading_view(l, value);
    int64_t keys[NPU_MAX_RANK], key = INT64_MAX;
    for (int d = 0; d < value->shape.rank; d++) {
        /* An axis with no stride stays behind the one before it. */
        if (leader && leader->strides[d])
            key = llabs(leader->strides[d]);
        keys[d] = key;
    }
    return npu_order_by_falling(keys, value->shape.rank);
}
