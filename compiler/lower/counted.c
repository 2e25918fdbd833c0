#include "compiler/lower/counted.h"

#include "compiler/lower/operator.h"
#include "compiler/lower/positions.h"

/* Whether each element lies before the count, or NULL if the shape has no counted axis. A node's
 * traps are on its inputs, broadcast; those of a Gather only on its indices. */
static npu_term *is_in_use(npu_lowering *l, const npu_shape *shape)
{
    for (int i = npu_node_is(l->node, "Gather"); i < l->input_count; i++) {
        const npu_edge *input = l->node->inputs.items[i];
        if (!input || !input->counted.dimension)
            continue;
        int axis = input->counted.axis + shape->rank - input->shape.rank;
        if (axis < 0 || shape->dims[axis] != input->counted.dimension->bound)
            continue;
        npu_value *places = npu_value_positions(l, shape->dims[axis], axis, shape->rank);
        npu_value *count = npu_value_reshape(l, l->count, &(npu_shape){0});
        npu_term *place = npu_value_term(l, places, shape);
        return npu_term2(l, NPU_IR_LT, place, npu_value_term(l, count, shape));
    }
    return NULL;
}

static npu_term *find_trap_in_tail(npu_lowering *l, npu_term *root)
{
    npu_term_list terms = npu_term_flatten(l, root);
    for (size_t i = 0; i < terms.count; i++)
        if (terms.items[i]->traps_in_tail)
            return terms.items[i];
    return NULL;
}

static npu_term *in_use_or(npu_lowering *l, npu_term *used, npu_term *x, int32_t otherwise)
{
    return npu_term3(l, NPU_IR_SELECT, x, npu_term_int(l, otherwise), used);
}

void npu_counted_spare_tail(npu_lowering *l, npu_term *term, const npu_shape *shape)
{
    npu_term *trap = find_trap_in_tail(l, term);
    npu_term *used = trap ? is_in_use(l, shape) : NULL;
    for (; trap; trap = find_trap_in_tail(l, term)) {
        trap->traps_in_tail = false;
        /* A test of 0 passes, as does a divisor of 1. */
        if (used)
            trap->operands[1] = in_use_or(l, used, trap->operands[1], trap->kind != NPU_IR_TRAP);
        if (used && trap->kind == NPU_IR_TRAP && trap->operands[2]->kind != NPU_IR_CONST)
            trap->operands[2] = in_use_or(l, used, trap->operands[2], 1);
    }
}
