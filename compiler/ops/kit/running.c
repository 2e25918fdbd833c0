#include "compiler/ops/kit/running.h"

#include "compiler/lower/pair.h"
#include "compiler/lower/reduce.h"
#include "compiler/ops/kit/axes.h"

/* A running reduction takes windows of this many, each pass that much further apart. */
enum { SCAN_RADIX = 8 };

npu_value *npu_ops_slide_along(npu_lowering *l, npu_value *x, int axis,
                               struct npu_window_axis along, npu_ir_term_kind combine, double pad)
{
    npu_window window = {.first = x->shape.rank - 1};
    window.axes[window.first] = along;
    x = npu_ops_move_axis(l, x, axis, window.first);
    return npu_ops_move_axis(l, npu_value_slide(l, x, &window, combine, pad), window.first, axis);
}

typedef struct {
    int axis;
    bool exclusive, reverse;
} scan;

static npu_value *running_sum(npu_lowering *l, npu_value *word, const void *context)
{
    const scan *how = context;
    return npu_ops_running(l, word, how->axis, NPU_IR_ADD, how->exclusive, how->reverse);
}

npu_value *npu_ops_running(npu_lowering *l, npu_value *x, int axis, npu_ir_term_kind combine,
                           bool exclusive, bool reverse)
{
    if (npu_is_pair(x->term))
        return combine == NPU_IR_MUL ? npu_words_running_product(l, x, axis, exclusive, reverse)
                                     : npu_words_sum(l, x, x->shape.dims[axis], running_sum,
                                                     &(scan){axis, exclusive, reverse});
    double identity = combine == NPU_IR_FMUL || combine == NPU_IR_MUL;
    int64_t size = x->shape.dims[axis], skipped = exclusive;
    for (int64_t span = 1; span == 1 || span < size; span *= SCAN_RADIX, skipped = 0) {
        int64_t taps = npu_min(npu_ceil_div(size, span), SCAN_RADIX);
        int64_t before = reverse ? -skipped : (taps - 1) * span + skipped;
        struct npu_window_axis window = {taps, 1, span, before, .outputs = size};
        x = npu_ops_slide_along(l, x, axis, window, combine, identity);
    }
    return x;
}
