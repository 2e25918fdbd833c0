#include "compiler/ir/attention.h"

#include <math.h>

#include "base/math.h"
#include "compiler/ir/access.h"

/* Positions, and sums of a few of them, fit a register. */
enum { MOST_KEYS = 1 << 28 };

enum {
    HEADS = 1 << NPU_IR_HEADS,
    QUERIES = 1 << NPU_IR_QUERIES,
    WIDTH = 1 << NPU_IR_WIDTH,
    KEYS = 1 << NPU_IR_KEYS,
    DEPTH = 1 << NPU_IR_DEPTH,
};

npu_ir_keys npu_ir_keys_seen(const npu_ir_op *op, int64_t query, int64_t length)
{
    const npu_ir_attention *how = &op->attention;
    int64_t own = how->first + length + query;
    int64_t used = npu_ir_extent_of(op, NPU_IR_KEYS) - how->most_length + length;
    int64_t begin = how->window ? npu_max(0, own - how->window + 1) : 0;
    return (npu_ir_keys){begin, npu_max(begin, how->is_causal ? own + 1 : used)};
}

static double streams_of(const npu_ir_op *op)
{
    double streams = 1;
    for (int d = 0; d < npu_ir_dim_of(op, NPU_IR_HEADS); d++)
        streams *= (double)op->extent[d];
    return streams;
}

uint64_t npu_ir_attention_macs(const npu_ir_op *op, int64_t length)
{
    double pairs = 0;
    for (int64_t query = 0; query < npu_ir_extent_of(op, NPU_IR_QUERIES); query++) {
        npu_ir_keys seen = npu_ir_keys_seen(op, query, length);
        pairs += (double)(seen.end - seen.begin);
    }
    int64_t channels = npu_ir_extent_of(op, NPU_IR_DEPTH) + npu_ir_extent_of(op, NPU_IR_WIDTH);
    return (uint64_t)(pairs * streams_of(op) * (double)npu_ir_extent_of(op, NPU_IR_HEADS) *
                      (double)channels);
}

uint64_t npu_ir_attention_state_bytes(const npu_ir_graph *graph, const npu_ir_op *op,
                                      int64_t length)
{
    int64_t row = 0;
    for (int i = 0; i < NPU_IR_ATTENTION_INPUTS; i++) {
        int32_t index = op->inputs[i].buffer;
        if (index == NPU_IR_NONE || !graph->buffers.items[index].is_state)
            continue;
        int64_t elements = i == NPU_IR_KEY     ? npu_ir_extent_of(op, NPU_IR_DEPTH)
                           : i == NPU_IR_VALUE ? npu_ir_extent_of(op, NPU_IR_WIDTH)
                                               : 1;
        row += elements * npu_dtype_bytes(graph->buffers.items[index].type);
    }
    int64_t rows = op->attention.first + length - npu_ir_keys_seen(op, 0, length).begin;
    return (uint64_t)(streams_of(op) * (double)(npu_max(rows, 0) * row));
}

static void require(npu_scope *scope, bool holds, const char *otherwise)
{
    if (!holds)
        npu_throw(scope, NPU_ERR_INVALID, "%s", otherwise);
}

/* It may move with the streams and with `dims`, and must be contiguous along `run`, if any. */
static void check_moves(npu_scope *scope, const npu_ir_op *op, const npu_ir_access *access,
                        unsigned dims, unsigned run)
{
    for (npu_ir_attention_dim dim = 0; dim < NPU_IR_ATTENTION_DIMS; dim++) {
        int d = npu_ir_dim_of(op, dim);
        require(scope, dims >> dim & 1 || !npu_ir_moves(op, access, d),
                "an operand moves with a dimension that it lacks");
        require(scope, !(run >> dim & 1) || op->extent[d] == 1 || npu_ir_stride(access, d) == 1,
                "an operand is not contiguous");
    }
    for (int d = 0; d < op->rank; d++)
        require(scope, npu_ir_stride(access, d) >= 0, "an operand runs backwards");
}

static bool is_byte(npu_dtype type)
{
    return type == NPU_I8 || type == NPU_U8;
}

/* Whether a MAC takes the first type in the LRM, and the second as its stream. */
static bool multiplies(npu_dtype near, npu_dtype streamed)
{
    if (is_byte(streamed))
        return is_byte(near) || near == NPU_F16 || near == NPU_F32;
    return near == NPU_F32 ? npu_dtype_is_float(streamed) : near == NPU_F16 && streamed == near;
}

static void check_types(npu_scope *scope, const npu_ir_graph *graph, const npu_ir_op *op)
{
    const npu_ir_attention *how = &op->attention;
    npu_dtype types[NPU_IR_ATTENTION_INPUTS];
    for (int i = 0; i < NPU_IR_ATTENTION_INPUTS; i++) {
        int32_t index = op->inputs[i].buffer;
        npu_dtype type = types[i] =
            index == NPU_IR_NONE ? NPU_NO_TYPE : graph->buffers.items[index].type;
        if (i < NPU_IR_MASK)
            require(scope,
                    is_byte(type) ? how->zeros[i] >= npu_dtype_min(type) &&
                                        how->zeros[i] <= npu_dtype_max(type)
                                  : !how->zeros[i],
                    "a zero point is outside its operand's type");
        else if (type)
            require(scope,
                    i == NPU_IR_LENGTH
                        ? type == NPU_I32 && graph->buffers.items[index].kind != NPU_IR_CONSTANT
                        : type == NPU_F32 ||
                              (i == NPU_IR_MASK && (type == NPU_BOOL || type == NPU_F16)),
                    "its mask, a scale or its length is of the wrong type or kind");
    }
    require(scope,
            multiplies(types[NPU_IR_QUERY], types[NPU_IR_KEY]) && how->weight_type != NPU_I8 &&
                multiplies(how->weight_type, types[NPU_IR_VALUE]),
            "no MAC multiplies its types");
    npu_dtype result = graph->buffers.items[op->output.buffer].type;
    require(scope, npu_dtype_is_float(result) || is_byte(result),
            "its output is neither float nor 8-bit codes");
}

void npu_ir_verify_attention(npu_scope *scope, const npu_ir_graph *graph, const npu_ir_op *op)
{
    static const uint8_t ROLES[] = {NPU_IR_ROW, NPU_IR_ROW, NPU_IR_COLUMN, NPU_IR_REDUCED_DIM,
                                    NPU_IR_REDUCED_DIM};
    static const unsigned MOVES[NPU_IR_ATTENTION_INPUTS][2] = {{HEADS | QUERIES | DEPTH, DEPTH},
                                                               {KEYS | DEPTH, DEPTH},
                                                               {WIDTH | KEYS, KEYS},
                                                               {HEADS | QUERIES | KEYS, 0},
                                                               {HEADS | QUERIES, 0},
                                                               {KEYS, KEYS},
                                                               {KEYS, KEYS}};
    require(scope, op->rank >= NPU_IR_ATTENTION_DIMS && op->input_count == NPU_IR_ATTENTION_INPUTS,
            "it lacks the dimensions or the inputs of attention");
    int streams = npu_ir_dim_of(op, NPU_IR_HEADS);
    for (int d = 0; d < op->rank; d++)
        require(scope, op->role[d] == (d < streams ? NPU_IR_PARALLEL : ROLES[d - streams]),
                "a dimension has the wrong role");
    check_moves(scope, op, &op->output, HEADS | QUERIES | WIDTH, 0);
    for (int i = 0; i < NPU_IR_ATTENTION_INPUTS; i++)
        if (op->inputs[i].buffer != NPU_IR_NONE)
            check_moves(scope, op, &op->inputs[i], MOVES[i][0], MOVES[i][1]);
    check_types(scope, graph, op);

    const npu_ir_attention *how = &op->attention;
    int64_t keys = npu_ir_extent_of(op, NPU_IR_KEYS);
    int64_t queries = npu_ir_extent_of(op, NPU_IR_QUERIES);
    if (keys > MOST_KEYS || queries > MOST_KEYS)
        npu_throw(scope, NPU_ERR_UNSUPPORTED, "it has more than %d keys or queries", MOST_KEYS);
    const npu_ir_access *mask = &op->inputs[NPU_IR_MASK];
    require(scope,
            mask->buffer == NPU_IR_NONE || npu_ir_stride(mask, npu_ir_dim_of(op, NPU_IR_KEYS)) <= 1,
            "its mask is not contiguous");
    bool has_length = op->inputs[NPU_IR_LENGTH].buffer != NPU_IR_NONE;
    require(scope,
            has_length == (op->trap != 0) && how->most_length >= 0 &&
                how->most_length <= (has_length ? keys : 0),
            "its length has no trap, or an impossible bound");
    require(scope,
            how->first >= -MOST_KEYS && how->first <= keys - how->most_length - queries &&
                how->window >= 0 && how->window <= MOST_KEYS,
            "its queries or its window lie outside its keys");
    require(scope, how->scale > 0 && isfinite(how->scale) && how->softcap >= 0,
            "its scale is not positive, or its cap is negative");
}
