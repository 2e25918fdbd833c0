#include "compiler/ops/kit/matmul.h"

#include "compiler/lower/memory.h"
#include "compiler/lower/store.h"
#include "compiler/lower/words.h"
#include "compiler/ops/kit/formula.h"
#include "compiler/ops/kit/product.h"

/* Four products of bytes for each of this many still sum to less than 2^32. Sums of more bytes
 * belong to the high word, where wrapping loses nothing. */
enum { MAX_EXACT_DEPTH = 1 << 14 };

/* The bytes of each element, one after another along the summed axis. */
static npu_value *bytes_of(npu_lowering *l, npu_value *x, int axis, bool from_highest)
{
    npu_value *bytes[sizeof(int64_t)];
    int count = (int)npu_dtype_bytes(x->type);
    for (int i = 0; i < count; i++) {
        npu_value *word = count == 4 ? x : i < 4 ? npu_words_low(l, x) : npu_words_high(l, x);
        npu_term *byte = OP2(AND, OP2(SHRU, word->term, WHOLE(i % 4 * 8)), WHOLE(UINT8_MAX));
        bytes[from_highest ? count - 1 - i : i] = npu_value_of(l, NPU_U8, &x->shape, byte);
    }
    return npu_value_concat(l, bytes, count, axis);
}

/* Byte i of A and byte j of B count 256^(i + j), so each such sum is one contraction. */
static npu_value *product_of_part(npu_lowering *l, npu_value *a, npu_value *b, int a_axis,
                                  int b_axis)
{
    int count = (int)npu_dtype_bytes(a->type);
    int64_t depth = a->shape.dims[a_axis];
    npu_value *rising = bytes_of(l, a, a_axis, false), *falling = bytes_of(l, b, b_axis, true);
    npu_value *total = NULL;
    for (int i = 0; i < count; i++) {
        npu_contraction c = npu_ops_matmul_loops(
            l, npu_value_slice(l, rising, a_axis, 0, (i + 1) * depth),
            npu_value_slice(l, falling, b_axis, (count - 1 - i) * depth, (i + 1) * depth));
        npu_value *sums = npu_contract_integers(l, &c, npu_value_scalar(l, NPU_U8, 0), NULL);
        npu_term *term = count == 4 ? sums->term : npu_pair_extend(l, sums->term, NPU_U32);
        term = OP2(SHL, term, WHOLE(8 * i));
        total = npu_value_of(l, a->type, &c.shape, total ? OP2(ADD, total->term, term) : term);
    }
    return total;
}

static npu_value *wide_product(npu_lowering *l, npu_value *a, npu_value *b)
{
    int a_axis = a->shape.rank - 1, b_axis = (int)npu_max(b->shape.rank - 2, 0);
    int64_t depth = a->shape.dims[a_axis];
    int64_t step = npu_is_pair(a->term) ? MAX_EXACT_DEPTH : INT32_MAX;
    npu_value *total = NULL;
    npu_value_share(l, a);
    npu_value_share(l, b);
    for (int64_t start = 0; start < depth || !total; start += step) {
        int64_t count = npu_min(step, depth - start);
        npu_value *part =
            product_of_part(l, npu_value_slice(l, a, a_axis, start, count),
                            npu_value_slice(l, b, b_axis, start, count), a_axis, b_axis);
        total = total ? npu_value_binary(l, NPU_IR_ADD, total, part) : part;
    }
    return npu_ops_matmul_result(l, total, a, b);
}

npu_value *npu_ops_matmul(npu_lowering *l, npu_value *a, npu_value *b)
{
    if (!npu_dtype_is_float(a->type))
        return wide_product(l, a, b);
    npu_contraction c = npu_ops_matmul_loops(l, a, b);
    return npu_ops_matmul_result(l, npu_contract(l, &c), a, b);
}
