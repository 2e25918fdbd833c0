#include "compiler/backend/attention_pass.h"

#include <math.h>

#include "base/math.h"
#include "compiler/ir/access.h"
#include "isa/geometry.h"

/* Offsets within a batch of keys must fit an immediate. */
enum { MOST_SPLIT_BITS = 6 };
/* Fewer lanes would fetch too little of their stream at a time. */
enum { LEAST_FOLDED_BITS = 3, MOST_FOLDED_BITS = 4 };
enum { TILES_IN_OCM = 32 };

/* Lane cycles. */
#define FOR_A_SCORE 12.0
#define FOR_A_SCALED_VALUE 5.0
#define FOR_A_MASK 3.0
#define FOR_A_CHANNEL 6.0 /* of the result: in each tile, and at both ends */
#define FOR_A_TILE 120.0
/* Energy is spent in every PE, so a slightly faster pass is not worth twice as many. */
#define WORTH_A_SPLIT 0.9
#define WORTH_READING_AGAIN 0.93

npu_dtype npu_attention_type(const npu_ir_graph *graph, const npu_ir_op *op, int input)
{
    int32_t buffer = op->inputs[input].buffer;
    return buffer == NPU_IR_NONE ? NPU_NO_TYPE : graph->buffers.items[buffer].type;
}

static int64_t key_bytes(const npu_ir_graph *graph, const npu_ir_op *op)
{
    return npu_ir_extent_of(op, NPU_IR_DEPTH) *
               npu_dtype_bytes(npu_attention_type(graph, op, NPU_IR_KEY)) +
           npu_ir_extent_of(op, NPU_IR_WIDTH) *
               npu_dtype_bytes(npu_attention_type(graph, op, NPU_IR_VALUE));
}

int64_t npu_most_tile_keys(const npu_ir_graph *graph, const npu_ir_op *op,
                           const npu_structure *structure)
{
    int64_t keys = structure->ocm_bytes / TILES_IN_OCM / key_bytes(graph, op);
    /* A window starts in the middle of a tile, whose earlier keys are wasted. */
    if (op->attention.window && !op->attention.has_one_query)
        keys = npu_min(keys, npu_max(op->attention.window / 4, 4 * (int64_t)NPU_KEY_BATCH));
    return npu_max(keys, NPU_KEY_BATCH);
}

/* The least that takes as few passes as `most` does. */
static int64_t even_share(int64_t extent, int64_t most)
{
    return npu_ceil_div(extent, npu_ceil_div(extent, most));
}

/* Returns how many it has. */
static int64_t share_streams(npu_attention_pass *pass, const npu_ir_op *op, int64_t most)
{
    int64_t streams = 1;
    for (int d = npu_ir_dim_of(op, NPU_IR_HEADS); d-- > 0;) {
        bool has_own_length = op->trap && npu_ir_moves(op, &op->inputs[NPU_IR_LENGTH], d);
        pass->extent[d] = has_own_length ? 1 : even_share(op->extent[d], most / streams);
        streams *= pass->extent[d];
    }
    return streams;
}

/* Returns how many streams it has. */
static int64_t fill_array(npu_attention_pass *pass, const npu_ir_op *op, int64_t groups)
{
    int heads = npu_ir_dim_of(op, NPU_IR_HEADS), queries = npu_ir_dim_of(op, NPU_IR_QUERIES);
    int64_t lanes = (int64_t)1 << pass->lane_bits;
    memcpy(pass->extent, op->extent, sizeof pass->extent);
    pass->extent[heads] = even_share(op->extent[heads], lanes);
    pass->extent[queries] = even_share(op->extent[queries], lanes / pass->extent[heads]);
    /* Each pass would load the whole block's mask. */
    const npu_ir_access *mask = &op->inputs[NPU_IR_MASK];
    if (pass->extent[queries] < op->extent[queries] && lanes % pass->extent[heads] &&
        (mask->buffer == NPU_IR_NONE || !npu_ir_moves(op, mask, queries)))
        pass->extent[queries] =
            npu_min(op->extent[queries], lanes / npu_gcd(lanes, pass->extent[heads]));
    return share_streams(pass, op, groups);
}

int64_t npu_pass_queries(const npu_ir_op *op, const int64_t *extent, int64_t lanes)
{
    int64_t heads = extent[npu_ir_dim_of(op, NPU_IR_HEADS)];
    return npu_min(extent[npu_ir_dim_of(op, NPU_IR_QUERIES)],
                   npu_ceil_div(lanes + heads - npu_gcd(lanes, heads), heads));
}

static int64_t lanes_of(const npu_ir_op *op, const npu_attention_pass *pass)
{
    return npu_pass_lanes(op, pass->extent, pass->lane_bits, pass->is_folded);
}

/* That a pass in the middle takes, with half of a cache in use. */
static double usual_keys(const npu_ir_op *op, const npu_attention_pass *pass)
{
    int64_t middle = npu_ir_extent_of(op, NPU_IR_QUERIES) / 2,
            length = op->attention.most_length / 2;
    int64_t queries = npu_pass_queries(op, pass->extent, lanes_of(op, pass));
    return (double)npu_max(1, npu_ir_keys_seen(op, middle + (queries - 1) / 2, length).end -
                                  npu_ir_keys_seen(op, middle - queries / 2, length).begin);
}

static double cycles_for_key(const npu_ir_graph *graph, const npu_ir_op *op,
                             const npu_structure *structure, int64_t groups)
{
    int64_t query_width = npu_mac_width(npu_attention_type(graph, op, NPU_IR_QUERY), structure);
    double steps = (double)npu_ceil_div(npu_ir_extent_of(op, NPU_IR_DEPTH), query_width) +
                   (double)npu_ir_extent_of(op, NPU_IR_WIDTH) /
                       (double)npu_mac_width(op->attention.weight_type, structure);
    double bus = (double)(groups * key_bytes(graph, op)) /
                 (double)(NPU_OCM_BANK_BYTES * structure->array_size);
    return fmax(steps, bus) + FOR_A_SCORE +
           (npu_attention_type(graph, op, NPU_IR_VALUE_SCALE) ? FOR_A_SCALED_VALUE : 0) +
           (npu_attention_type(graph, op, NPU_IR_MASK) ? FOR_A_MASK : 0);
}

static void price(npu_attention_pass *pass, const npu_ir_graph *graph, const npu_ir_op *op,
                  const npu_structure *structure, int64_t streams)
{
    int split_bits = op->attention.split_bits;
    double width = (double)npu_ir_extent_of(op, NPU_IR_WIDTH);
    double keys = NPU_KEY_BATCH * ceil(usual_keys(op, pass) / (NPU_KEY_BATCH << split_bits));
    double tile =
        (double)npu_min(NPU_MOST_TILE, npu_most_tile_keys(graph, op, structure) >> split_bits);
    pass->cycles = keys * cycles_for_key(graph, op, structure, streams << split_bits) +
                   (ceil(keys / tile) + 1) * (FOR_A_TILE + FOR_A_CHANNEL * width) +
                   (split_bits ? width * (double)npu_reduce_cycles(split_bits, structure) : 0);
    int queries = npu_ir_dim_of(op, NPU_IR_QUERIES);
    int64_t rows = npu_block_rows(op, pass->extent), lanes = lanes_of(op, pass);
    for (int d = 0; d < op->rank; d++)
        pass->cycles *= (double)(d == queries && rows > lanes
                                     ? npu_ceil_div(rows / pass->extent[d] * op->extent[d], lanes)
                                     : npu_ceil_div(op->extent[d], pass->extent[d]));
}

/* With ever fewer groups for a stream, and so more streams. */
static void try_folds(npu_attention_pass *best, const npu_ir_graph *graph, const npu_ir_op *op,
                      const npu_structure *structure, int lane_bits)
{
    int queries = npu_ir_dim_of(op, NPU_IR_QUERIES);
    int64_t groups = npu_pe_count(structure) >> lane_bits, lanes = (int64_t)1 << lane_bits;
    npu_attention_pass pass = {.lane_bits = lane_bits, .is_folded = true};
    memcpy(pass.extent, op->extent, sizeof pass.extent);
    for (int64_t folds = groups; folds > 1; folds = groups / (groups / folds + 1)) {
        pass.extent[queries] = even_share(op->extent[queries], folds * lanes);
        folds = npu_ceil_div(pass.extent[queries], lanes);
        price(&pass, graph, op, structure, share_streams(&pass, op, groups / folds));
        if (pass.cycles < best->cycles * WORTH_READING_AGAIN)
            *best = pass;
    }
}

npu_attention_pass npu_choose_pass(const npu_ir_graph *graph, const npu_ir_op *op,
                                   const npu_structure *structure)
{
    int bits = npu_log2((uint64_t)npu_pe_count(structure)) - op->attention.split_bits;
    int64_t rows = npu_ir_extent_of(op, NPU_IR_HEADS) * npu_ir_extent_of(op, NPU_IR_QUERIES);
    npu_attention_pass best = {.cycles = INFINITY};
    /* Of equals, more lanes read the keys less often. */
    for (npu_attention_pass pass = {.lane_bits = bits}; pass.lane_bits >= 0; pass.lane_bits--) {
        if (pass.lane_bits && (int64_t)1 << (pass.lane_bits - 1) >= rows)
            continue;
        price(&pass, graph, op, structure,
              fill_array(&pass, op, (int64_t)1 << (bits - pass.lane_bits)));
        if (pass.cycles < best.cycles * WORTH_READING_AGAIN)
            best = pass;
        if ((int64_t)1 << pass.lane_bits < 2 * npu_ir_extent_of(op, NPU_IR_HEADS))
            break;
    }
    bool may_fold = !op->attention.split_bits && npu_ir_extent_of(op, NPU_IR_HEADS) == 1;
    for (int lane_bits = MOST_FOLDED_BITS; may_fold && lane_bits >= LEAST_FOLDED_BITS; lane_bits--)
        try_folds(&best, graph, op, structure, lane_bits);
    return best;
}

void npu_choose_splits(npu_ir_op *op, const npu_ir_graph *graph, const npu_structure *structure)
{
    op->attention.has_one_query = npu_ir_extent_of(op, NPU_IR_QUERIES) == 1;
    int64_t rows = npu_ir_extent_of(op, NPU_IR_HEADS) * npu_ir_extent_of(op, NPU_IR_QUERIES);
    int64_t most = npu_min(npu_pe_count(structure) / rows,
                           npu_most_tile_keys(graph, op, structure) / NPU_KEY_BATCH);
    double best = INFINITY;
    npu_ir_op trial = *op;
    for (uint8_t bits = 0; !bits || (bits <= MOST_SPLIT_BITS && (int64_t)1 << bits <= most);
         bits++) {
        trial.attention.split_bits = bits;
        double cycles = npu_attention_cycles(graph, &trial, structure);
        if (cycles < best * WORTH_A_SPLIT) {
            best = cycles;
            op->attention.split_bits = bits;
        }
    }
}
