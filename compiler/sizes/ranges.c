#include "compiler/sizes/ranges.h"

#include <math.h>

#include "base/math.h"
#include "compiler/graph/dimension.h"
#include "compiler/graph/limits.h"
#include "compiler/graph/node.h"
#include "compiler/lower/pair.h"

enum { MAX_VISITS = 256 };

#define ANYTHING ((npu_bounds){-INFINITY, INFINITY})
#define NOTHING ((npu_bounds){INFINITY, -INFINITY})

static npu_bounds range_of(npu_edge *edge, int *visits);

static npu_bounds of_input(const npu_node *node, size_t input, int *visits)
{
    npu_edge *edge = npu_node_optional(node, input);
    return edge ? range_of(edge, visits) : ANYTHING;
}

static npu_bounds including(npu_bounds range, double number)
{
    return npu_bounds_union(range, (npu_bounds){number, number});
}

static npu_bounds product(npu_bounds a, npu_bounds b)
{
    npu_bounds range = NOTHING;
    for (int corner = 0; corner < 4; corner++) {
        double x = corner & 1 ? a.most : a.least, y = corner & 2 ? b.most : b.least;
        range = including(range, x == 0 || y == 0 ? 0 : x * y);
    }
    return range;
}

static npu_bounds greater(npu_bounds a, npu_bounds b)
{
    return (npu_bounds){fmax(a.least, b.least), fmax(a.most, b.most)};
}

static npu_bounds lesser(npu_bounds a, npu_bounds b)
{
    return (npu_bounds){fmin(a.least, b.least), fmin(a.most, b.most)};
}

static npu_bounds of_arithmetic(const npu_node *node, npu_bounds a, npu_bounds b)
{
    if (npu_node_is(node, "Add"))
        return (npu_bounds){a.least + b.least, a.most + b.most};
    if (npu_node_is(node, "Sub"))
        return (npu_bounds){a.least - b.most, a.most - b.least};
    if (npu_node_is(node, "Mul"))
        return product(a, b);
    if (b.least <= 0)
        return ANYTHING;
    if (npu_node_is(node, "Div"))
        return product(a, (npu_bounds){1 / b.most, 1 / b.least});
    return (npu_bounds){a.least < 0 && npu_attr_int(node, "fmod", 0) ? -b.most : 0,
                        b.most - !npu_dtype_is_float(node->inputs.items[0]->type)};
}

static npu_bounds of_many(const npu_node *node, size_t first, int *visits)
{
    npu_bounds (*join)(npu_bounds, npu_bounds) = npu_node_is(node, "Min")   ? lesser
                                                 : npu_node_is(node, "Max") ? greater
                                                                            : npu_bounds_union;
    npu_bounds range = of_input(node, first, visits);
    for (size_t i = first + 1; i < node->inputs.count; i++)
        range = join(range, of_input(node, i, visits));
    return range;
}

static npu_bounds clipped(const npu_node *node, npu_bounds x, int *visits)
{
    if (npu_node_optional(node, 1))
        x = greater(x, of_input(node, 1, visits));
    if (npu_node_optional(node, 2))
        x = lesser(x, of_input(node, 2, visits));
    double low = npu_attr_float(node, "min", -INFINITY),
           high = npu_attr_float(node, "max", INFINITY);
    return lesser(greater(x, (npu_bounds){low, low}), (npu_bounds){high, high});
}

static npu_bounds of_result(const npu_edge *edge, int *visits)
{
    const npu_node *node = edge->producer;
    const npu_edge *x = npu_node_optional(node, 0);
    if (npu_node_is(node, "Sigmoid HardSigmoid Softmax"))
        return (npu_bounds){0, 1};
    if (npu_node_is(node, "Tanh Sin Cos Sign"))
        return (npu_bounds){-1, 1};
    if (npu_node_is(node, "ArgMax ArgMin") ||
        (npu_node_is(node, "TopK") && edge != node->outputs.items[0]))
        return (npu_bounds){
            0, (double)x->shape.dims[npu_node_own_axis(node, -npu_node_is(node, "TopK"))] - 1};
    if (npu_node_is(node, "NonZero"))
        return (npu_bounds){0, (double)npu_edge_count(x) - 1};
    if (npu_node_is(node, "Min Max Concat Where"))
        return of_many(node, npu_node_is(node, "Where"), visits);
    npu_bounds a = of_input(node, 0, visits);
    if (npu_node_is(node, "Add Sub Mul Div Mod"))
        return of_arithmetic(node, a, of_input(node, 1, visits));
    if (npu_node_is(node, "Clip"))
        return clipped(node, a, visits);
    if (npu_node_is(node, "Relu"))
        return greater(a, (npu_bounds){0, 0});
    if (npu_node_is(node, "Abs"))
        return (npu_bounds){0, fmax(-a.least, a.most)};
    if (npu_node_is(node, "Floor Ceil Round"))
        return (npu_bounds){floor(a.least), ceil(a.most)};
    if (npu_node_is(node, "ReduceSum CumSum")) {
        int64_t terms = npu_edge_count(x) /
                        (npu_node_is(node, "CumSum") ? 1 : npu_max(npu_edge_count(edge), 1));
        return product(a, (npu_bounds){0, (double)terms});
    }
    if (npu_node_is(node, "ReduceMax ReduceMin"))
        return npu_edge_is_counted(x) ? ANYTHING : a;
    return npu_node_is(node,
                       "Cast Identity Reshape Flatten Squeeze Unsqueeze Transpose Slice Split "
                       "Expand Tile Gather GatherElements GatherND Compress TopK")
               ? a
               : ANYTHING;
}

/* Integers may wrap, and floats are rounded. */
static npu_bounds as_stored(npu_bounds range, const npu_edge *edge)
{
    const npu_node *node = edge->producer;
    if (npu_dtype_is_float(edge->type)) {
        bool rounds = npu_node_is(node, "Add Sub Mul Div ReduceSum CumSum") ||
                      npu_dtype_bytes(edge->type) == 2;
        double error = !rounds ? 0 : npu_dtype_bytes(edge->type) == 2 ? 0x1p-7 : 0x1p-12;
        return product(range, (npu_bounds){1 - error, 1 + error});
    }
    npu_bounds all = {(double)npu_dtype_min(edge->type),
                      edge->type == NPU_U64 ? 0x1p64 : (double)npu_dtype_max(edge->type)};
    /* A quotient of doubles may fall just short of a whole number. */
    range = (npu_bounds){floor(range.least),
                         npu_node_is(node, "Div") ? ceil(range.most) : trunc(range.most)};
    bool saturates = node && npu_node_is(node, "Cast") &&
                     npu_dtype_is_float(node->inputs.items[0]->type) &&
                     npu_dtype_bytes(edge->type) >= 4;
    if (saturates)
        return lesser(greater(range, (npu_bounds){all.least, all.least}),
                      (npu_bounds){all.most, all.most});
    return edge->type != NPU_BOOL && range.least >= all.least && range.most <= all.most ? range
                                                                                        : all;
}

static npu_bounds range_of(npu_edge *edge, int *visits)
{
    int64_t count = npu_edge_count(edge);
    npu_bounds range = NOTHING;
    if (count && edge->is_constant && count <= NPU_FEW_ELEMENTS) {
        const double *numbers = npu_edge_reals(edge, "a constant");
        for (int64_t i = 0; i < count; i++)
            range = including(range, numbers[i]);
        return range.least <= range.most ? range : ANYTHING;
    }
    for (int64_t i = 0; edge->numbers && i < count; i++)
        range = including(including(range, (double)edge->numbers[i]->least),
                          (double)edge->numbers[i]->most);
    if (range.least <= range.most)
        return range;
    const npu_node *node = edge->producer;
    bool is_followed = node && node->is_inferred && !node->custom && ++*visits < MAX_VISITS;
    range = is_followed ? of_result(edge, visits) : ANYTHING;
    return as_stored(range.least <= range.most ? range : ANYTHING, edge);
}

npu_bounds npu_edge_range(npu_edge *edge)
{
    return range_of(edge, &(int){0});
}
