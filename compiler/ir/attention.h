/* The op NPU_IR_ATTEND: two products with a softmax between them, whose scores are in no buffer.
 *
 *     score(k) = cap(scale * query_scale * key_scale(k) * Σ (query - zero) * (key(k) - zero))
 *     output   = value_scale * Σ softmax(score + mask)(k) * value_scale(k) * (value(k) - zero)
 *
 * The softmax is over the keys that the query sees. With a LENGTH, the op's extent of keys is only
 * a bound: that input is 0 to `most_length`, and falls short of it by as many keys as are unused.
 */
#ifndef NPU_COMPILER_IR_ATTENTION_H
#define NPU_COMPILER_IR_ATTENTION_H

#include "compiler/ir/strip.h"

/* Its last dimensions. Any before them are parallel, and each of their points is a stream: one set
 * of keys, which the HEADS share. DEPTH is the channels of queries and keys, and WIDTH those of
 * values. Each operand is contiguous along the last of these that it moves with, but for the
 * values, which are along the KEYS. */
typedef enum {
    NPU_IR_HEADS,
    NPU_IR_QUERIES,
    NPU_IR_WIDTH,
    NPU_IR_KEYS,
    NPU_IR_DEPTH,
    NPU_IR_ATTENTION_DIMS
} npu_ir_attention_dim;

/* From the mask on they are optional. The mask is bool, float32 or float16. The scales are
 * positive float32, and the length is int32. */
enum {
    NPU_IR_QUERY,
    NPU_IR_KEY,
    NPU_IR_VALUE,
    NPU_IR_MASK,
    NPU_IR_QUERY_SCALE,
    NPU_IR_KEY_SCALE,
    NPU_IR_VALUE_SCALE,
    NPU_IR_LENGTH,
    NPU_IR_ATTENTION_INPUTS
};

static inline int npu_ir_dim_of(const npu_ir_op *op, npu_ir_attention_dim dim)
{
    return op->rank - NPU_IR_ATTENTION_DIMS + (int)dim;
}

static inline int64_t npu_ir_extent_of(const npu_ir_op *op, npu_ir_attention_dim dim)
{
    return op->extent[npu_ir_dim_of(op, dim)];
}

/* The keys [begin, end) that one query sees. */
typedef struct {
    int64_t begin, end;
} npu_ir_keys;

npu_ir_keys npu_ir_keys_seen(const npu_ir_op *op, int64_t query, int64_t length);

/* Of the keys that its queries see. */
uint64_t npu_ir_attention_macs(const npu_ir_op *op, int64_t length);
/* The bytes of state that it must read: of the rows that its first query sees before its own. */
uint64_t npu_ir_attention_state_bytes(const npu_ir_graph *graph, const npu_ir_op *op,
                                      int64_t length);

/* Throws unless the op, whose accesses are sound, keeps the rules above. */
void npu_ir_verify_attention(npu_scope *scope, const npu_ir_graph *graph, const npu_ir_op *op);

/* It rounds no weights of the softmax. */
void npu_ir_interpret_attention(npu_ir_frame *frame);

#endif
