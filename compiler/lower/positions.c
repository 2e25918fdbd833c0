#include "compiler/lower/positions.h"

#include <inttypes.h>

#include "base/elements.h"
#include "compiler/lower/constant.h"
#include "compiler/lower/reshape.h"

static void fill_progression(npu_scope *scope, void *elements, const void *context)
{
    (void)scope;
    const npu_progression *p = context;
    for (int64_t i = 0; i < p->count; i++)
        npu_set_element_integer(elements, p->type, i,
                                (int64_t)((uint64_t)p->start + (uint64_t)i * (uint64_t)p->step));
}

npu_value *npu_value_progression(npu_lowering *l, npu_progression p)
{
    if (p.count > INT32_MAX)
        NPU_UNSUPPORTED(l, "it counts %" PRId64 " positions; the limit is %d", p.count, INT32_MAX);
    npu_ir_constant *constant = npu_ir_constant_computed(
        l->scope, p.type, p.count, fill_progression, npu_copy(l->scope, &p, 1, sizeof p));
    return npu_value_constant(l, NULL, &(npu_shape){1, {p.count}}, constant);
}

npu_value *npu_value_positions(npu_lowering *l, int64_t count, int axis, int rank)
{
    return npu_value_align(l, npu_value_progression(l, (npu_progression){NPU_I32, count, 0, 1}),
                           axis, rank);
}
