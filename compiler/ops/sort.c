/* TopK, by a bitonic network: sort blocks of k, then keep the better half of each pair of blocks
 * until one is left. Each stage is two maps, and together they take n log^2 k comparisons. For a
 * large k it is cheaper to sort all by their digits. */
#include "compiler/ops/kit/radix_sort.h"
#include "compiler/ops/ops.h"
#include "compiler/ops/table.h"

enum { MAX_NETWORK_K = 1 << 12 };

/* Int32 keys, of which the least is the best, and where each came from. The last axis counts the
 * blocks of all the lists, and the others lead through a block, so each stage moves long runs. */
typedef struct {
    npu_value *keys, *places;
} entries;

/* Axes of the view in which the two sides of a comparison differ in SIDE. */
enum { PAIR, SIDE, WITHIN, BLOCKS, PAIRED_RANK };

/* An integer that orders as x does. */
static npu_term *key_of(npu_lowering *l, npu_term *x, npu_dtype type)
{
    if (!npu_dtype_is_float(type))
        return npu_ops_is_unsigned(type) ? OP2(XOR, x, WHOLE(INT32_MIN)) : x;
    npu_term *size = OP1(TO_BITS, FABS(x));
    npu_term *key = CHOOSE(FLT(x, REAL(0)), OP2(SUB, WHOLE(0), size), size);
    return CHOOSE(EQUAL(x, x), key, WHOLE(INT32_MAX));
}

static entries reshaped(npu_lowering *l, entries e, npu_shape shape)
{
    return (entries){npu_value_reshape(l, e.keys, &shape), npu_value_reshape(l, e.places, &shape)};
}

static entries flipped(npu_lowering *l, entries e, unsigned axes)
{
    return (entries){npu_ops_flip(l, e.keys, axes), npu_ops_flip(l, e.places, axes)};
}

static entries sliced(npu_lowering *l, entries e, int axis, int64_t start, int64_t count)
{
    return (entries){npu_value_slice(l, e.keys, axis, start, count),
                     npu_value_slice(l, e.places, axis, start, count)};
}

static npu_value *stored(npu_lowering *l, const npu_shape *shape, npu_term *term)
{
    return npu_value_materialize_as(l, npu_value_of(l, NPU_I32, shape, term),
                                    npu_order_row_major());
}

/* The better of each two entries, or the worse where `wants_worse` is 1. */
static entries choose(npu_lowering *l, entries a, entries b, npu_term *wants_worse)
{
    const npu_shape *shape = &a.keys->shape;
    npu_term *x = a.keys->term, *y = b.keys->term, *i = a.places->term, *j = b.places->term;
    npu_term *takes_a = OP2(XOR, CHOOSE(EQUAL(x, y), OP2(LT, i, j), OP2(LT, x, y)), wants_worse);
    npu_value *keys = stored(l, shape, CHOOSE(wants_worse, OP2(MAX, x, y), OP2(MIN, x, y)));
    return (entries){keys, stored(l, shape, CHOOSE(takes_a, i, j))};
}

/* Orders each entry with the one `width` on, or with its mirror image in twice that width. */
static entries exchange(npu_lowering *l, entries e, int64_t width, bool mirrored)
{
    int64_t blocks = e.keys->shape.dims[e.keys->shape.rank - 1];
    int64_t pairs = npu_value_count(e.keys) / blocks / (2 * width);
    e = reshaped(l, e, (npu_shape){PAIRED_RANK, {pairs, 2, width, blocks}});
    npu_term *is_second =
        npu_value_term(l, npu_value_positions(l, 2, SIDE, PAIRED_RANK), &e.keys->shape);
    return choose(l, e, flipped(l, e, 1U << SIDE | (unsigned)mirrored << WITHIN), is_second);
}

static entries sort_bitonic_blocks(npu_lowering *l, entries e, int64_t block)
{
    for (int64_t width = block / 2; width; width /= 2)
        e = exchange(l, e, width, false);
    return e;
}

static int64_t power_of_two_above(int64_t least)
{
    int64_t power = 1;
    while (power < least)
        power *= 2;
    return power;
}

static npu_value *keys_of(npu_lowering *l, npu_value *x, bool largest)
{
    npu_term *key = key_of(l, npu_value_term(l, x, &x->shape), x->type);
    return npu_value_of(l, NPU_I32, &x->shape, largest ? OP2(XOR, key, WHOLE(-1)) : key);
}

/* The columns are filled up to `length` with entries that lose to all others. */
static entries entries_of(npu_lowering *l, npu_value *x, int64_t length, bool largest)
{
    npu_shape shape = {2, {length, x->shape.dims[1]}};
    npu_shape rest = {2, {length - x->shape.dims[0], x->shape.dims[1]}};
    npu_value *parts[] = {keys_of(l, x, largest),
                          npu_value_broadcast(l, npu_value_scalar(l, NPU_I32, INT32_MAX), &rest)};
    return (entries){npu_value_arrange(l, npu_value_concat(l, parts, 2, 0), npu_order_row_major()),
                     npu_value_broadcast(l, npu_value_positions(l, length, 0, 2), &shape)};
}

/* For each column of a matrix that is not empty. */
static npu_value *best_positions(npu_lowering *l, npu_value *x, int64_t k, bool largest)
{
    if (k > MAX_NETWORK_K) {
        npu_value *keys = npu_value_binary(l, NPU_IR_XOR, keys_of(l, x, largest),
                                           npu_value_scalar(l, NPU_I32, INT32_MIN));
        return npu_value_slice(l, npu_radix_sort(l, keys, 0, 32).places, 0, 0, k);
    }
    int64_t length = power_of_two_above(x->shape.dims[0]), block = power_of_two_above(k);
    int64_t lists = x->shape.dims[1], blocks = length / block * lists;
    entries e = reshaped(l, entries_of(l, x, length, largest), (npu_shape){2, {block, blocks}});
    for (int64_t sorted = 1; sorted < block; sorted *= 2)
        e = sort_bitonic_blocks(l, exchange(l, e, sorted, true), sorted);
    e = reshaped(l, e, (npu_shape){2, {block, blocks}});
    while (blocks > lists) {
        blocks /= 2;
        e = choose(l, sliced(l, e, 1, 0, blocks), flipped(l, sliced(l, e, 1, blocks, blocks), 1),
                   WHOLE(0));
        e = reshaped(l, sort_bitonic_blocks(l, e, block), (npu_shape){2, {block, blocks}});
    }
    return npu_value_slice(l, e.places, 0, 0, k);
}

/* The int32 positions of the k largest or smallest along an axis, in order. Of equal elements the
 * earlier comes first, and a NaN is the largest. */
static npu_value *top_positions(npu_lowering *l, npu_value *x, int axis, int64_t k, bool largest)
{
    x = npu_ops_move_axis(l, x, axis, 0);
    npu_shape shape = x->shape;
    shape.dims[0] = k;
    npu_value *places = npu_value_broadcast(l, npu_value_scalar(l, NPU_I32, 0), &shape);
    if (npu_shape_count(&shape))
        places = best_positions(l, npu_ops_merge_axes(l, x, 1, shape.rank), k, largest);
    return npu_ops_move_axis(l, npu_value_reshape(l, places, &shape), 0, axis);
}

static void infer_top_k(npu_node *node)
{
    npu_shape shape = *npu_input_shape(node, 0);
    int axis = npu_node_own_axis(node, -1);
    int64_t k = node->opset < 10 ? npu_attr_int(node, "k", -1) : npu_node_int(node, 1, "K");
    if (k < 0 || k > shape.dims[axis])
        NPU_INVALID(node, "k is %" PRId64 "; expected 0 to %" PRId64, k, shape.dims[axis]);
    shape.dims[axis] = k;
    npu_give_shape(node, shape);
    npu_give(node, 1, NPU_I64, shape);
}

/* The result is always sorted, which `sorted` = 0 allows. */
static npu_value *lower_top_k(npu_lowering *l)
{
    npu_value *x = npu_value_share(l, l->inputs[0]);
    int axis = npu_node_own_axis(l->node, -1);
    int64_t k = npu_result(l)->shape.dims[axis];
    npu_value *places = top_positions(l, x, axis, k, npu_attr_int(l->node, "largest", 1));
    l->outputs[1] = npu_ops_cast(l, places, NPU_I64);
    return npu_ops_gather_elements(l, x, places, axis);
}

// clang-format off
const npu_operator npu_sort_operators[] = {
    {"TopK", infer_top_k, lower_top_k, {1, 2, NPU_NUMBERS, 1}, .attributes = "axis k largest sorted"},
    {0},
};
// clang-format on
