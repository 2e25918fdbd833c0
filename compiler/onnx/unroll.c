#include "compiler/onnx/unroll.h"

#include "compiler/onnx/limits.h"
#include "compiler/onnx/lower.h"

/* Before making more than this, it counts those of the whole model, to refuse it early. */
enum { UNCOUNTED_REPETITIONS = 1 << 10 };

static void lower_sketch(npu_scope *scope, void *user)
{
    npu_lowering *sketch = user;
    *sketch = npu_lowering_of(scope, sketch->model, sketch->options);
    sketch->scope = scope;
    sketch->is_sketch = true;
    npu_lower_nodes(sketch);
}

/* Up to the first node that fails, which the real lowering will report. */
static int64_t count_repetitions(const npu_lowering *l)
{
    npu_lowering sketch = {.model = l->model, .options = l->options};
    npu_arena scratch = {0};
    npu_scope_run(&scratch, l->scope->err, lower_sketch, &sketch);
    npu_arena_free(&scratch);
    return sketch.unrolled;
}

bool npu_unroll(npu_lowering *l, int64_t count)
{
    bool was_few = l->unrolled <= UNCOUNTED_REPETITIONS;
    l->unrolled += count;
    if (!l->is_sketch && was_few && l->unrolled > UNCOUNTED_REPETITIONS &&
        count_repetitions(l) > NPU_ONNX_MAX_UNROLLED)
        l->unrolled += NPU_ONNX_MAX_UNROLLED;
    if (l->unrolled > NPU_ONNX_MAX_UNROLLED)
        NPU_UNSUPPORTED(l,
                        "the model's time steps, suppression rounds and ConvTranspose phases are "
                        "unrolled, and the limit is %d in all",
                        NPU_ONNX_MAX_UNROLLED);
    return !l->is_sketch;
}
