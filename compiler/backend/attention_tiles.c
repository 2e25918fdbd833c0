#include "compiler/backend/attention_tiles.h"

#include <math.h>

#include "base/math.h"
#include "compiler/backend/assembly.h"
#include "compiler/backend/attention_pass.h"
#include "compiler/ir/access.h"
#include "isa/descriptor_codec.h"

enum { WORD = 4, COLUMNS = NPU_ACCUMULATORS };

enum {
    DESCRIPTOR = NPU_REG_SPARE,
    ADDRESS,
    SPARE,
    FIRST = NPU_REG_FREE,
    SECOND,
    THIRD = NPU_REG_ITEM,
    FOURTH,
};

static void read_frame(npu_emitter *emitter, int rd, int word)
{
    npu_emit_immediate(emitter, NPU_OP_LW, rd, NPU_REG_FRAME, (int64_t)word * WORD);
}

static void issue(npu_emitter *emitter, npu_op op, int rs2, int rs3, int rs4)
{
    npu_emit(emitter,
             (npu_insn){op, 0, DESCRIPTOR, (uint8_t)rs2, (uint8_t)rs3, .rs4 = (uint8_t)rs4});
}

static void add_dim(npu_space *space, int64_t count, int64_t stride, int64_t step)
{
    space->dims[space->rank++] =
        (npu_pattern_dim){(uint32_t)count, (int32_t)stride, step != 0, (int32_t)step};
}

static int keys_dim(const npu_pass_shape *pass)
{
    return npu_ir_dim_of(pass->op, NPU_IR_KEYS);
}

/* The last fold may be short, which the second guard says. */
static void fold_queries(npu_pattern *pattern, const npu_pass_shape *pass, int64_t stride)
{
    int64_t lanes = (int64_t)1 << pass->plan->lane_bits,
            queries = npu_pass_extent(pass, NPU_IR_QUERIES);
    bool is_guarded = stride && queries % lanes;
    add_dim(&pattern->groups, npu_folds_of(pass), stride * lanes, is_guarded * lanes);
    add_dim(&pattern->lanes, lanes, stride, is_guarded);
    if (!is_guarded)
        return;
    pattern->guard_count = 2;
    pattern->guards[1] = (npu_guard){0, (uint32_t)queries};
    pattern->groups.dims[pattern->groups.rank - 1].guard = pattern->lanes.dims[0].guard = 2;
}

/* Without inner elements. The splits lie `split_stride` apart, and move the guard by `step`. */
static npu_pattern spread_over_array(const npu_pass_shape *pass, npu_dtype type,
                                     const int64_t *strides, int64_t split_stride, int64_t step)
{
    const npu_attention_plan *plan = pass->plan;
    npu_pattern pattern = {.element_bytes = (uint32_t)npu_dtype_bytes(type),
                           .lane_bits = (uint32_t)plan->lane_bits,
                           .by_column = plan->split_bits,
                           .repeat = 1,
                           .lrm_pitch = WORD};
    int heads = npu_ir_dim_of(pass->op, NPU_IR_HEADS);
    for (int d = 0; d < heads; d++)
        if (pass->extent[d] > 1)
            add_dim(&pattern.groups, pass->extent[d], strides[d], 0);
    if (npu_folds_of(pass) > 1)
        fold_queries(&pattern, pass, strides[npu_ir_dim_of(pass->op, NPU_IR_QUERIES)]);
    for (int d = npu_ir_dim_of(pass->op, NPU_IR_QUERIES); npu_folds_of(pass) == 1 && d >= heads;
         d--)
        if (pass->extent[d] > 1)
            add_dim(&pattern.lanes, pass->extent[d], strides[d], 0);
    if (plan->split_bits)
        add_dim(&pattern.groups, (int64_t)1 << plan->split_bits, split_stride, step);
    return pattern;
}

npu_pattern npu_query_pattern(const npu_pass_shape *pass, const npu_operand *operand,
                              npu_ir_attention_dim dim, int64_t count)
{
    int64_t strides[NPU_IR_MAX_DIMS] = {0};
    for (int d = 0; d < pass->op->rank; d++)
        strides[d] = operand->dims[d].stride;
    /* Every split has the result, and the first stores it. */
    bool only_first = dim == NPU_IR_WIDTH && pass->plan->split_bits;
    npu_pattern pattern = spread_over_array(pass, operand->type, strides, 0, only_first);
    pattern.guard_count = (uint32_t)npu_max(pattern.guard_count, only_first);
    pattern.guards[0] = (npu_guard){0, 1};
    add_dim(&pattern.inner, count, strides[npu_ir_dim_of(pass->op, dim)], 0);
    return pattern;
}

/* An instruction on an input's tile. Its extents are a PE's batches, and the keys that exist. */
typedef struct {
    const npu_pass_shape *pass;
    int input;
    int64_t first, count; /* of the depth or the width */
} tile_part;

static npu_pattern key_pattern(const tile_part *part, const int64_t *extents, int64_t columns)
{
    const npu_pass_shape *pass = part->pass;
    const npu_attention_plan *plan = pass->plan;
    const npu_tiled_input *input = &plan->inputs[part->input];
    int64_t granule = plan->granule, stride = input->strides[keys_dim(pass)];
    int64_t turn = granule << plan->split_bits;
    npu_pattern pattern =
        spread_over_array(pass, input->type, input->strides, granule * stride, granule);
    pattern.guard_count = (uint32_t)npu_max(pattern.guard_count, 1);
    pattern.guards[0] = (npu_guard){0, (uint32_t)extents[1]};
    if (columns)
        add_dim(&pattern.inner, columns, input->strides[npu_ir_dim_of(pass->op, NPU_IR_WIDTH)], 0);
    add_dim(&pattern.inner, extents[0] * NPU_KEY_BATCH / granule, turn * stride, turn);
    if (granule > 1)
        add_dim(&pattern.inner, granule, input->key_stride, 1);
    return pattern;
}

static size_t describe_fill(uint32_t *words, const void *context, const int64_t *extents)
{
    const tile_part *part = context;
    const npu_pass_shape *pass = part->pass;
    npu_pattern pattern = key_pattern(part, extents, 0);
    if (part->input == NPU_IR_VALUE_SCALE && npu_bounds_weights(pass->plan)) {
        pattern.lanes.rank = 0;
        add_dim(&pattern.lanes, npu_round_up(npu_block_rows(pass->op, pass->extent), NPU_KEY_BATCH),
                0, 0);
    }
    return npu_pattern_encode(words, &pattern);
}

static size_t describe_scores(uint32_t *words, const void *context, const int64_t *extents)
{
    const tile_part *part = context;
    const npu_tiled_input *inputs = part->pass->plan->inputs;
    const int32_t *zeros = part->pass->op->attention.zeros;
    npu_mac_descriptor mac = {.lrm_type = inputs[NPU_IR_QUERY].type,
                              .stream_type = inputs[NPU_IR_KEY].type,
                              .clear = !part->first,
                              .windows = 1,
                              .columns = (uint32_t)(extents[0] * NPU_KEY_BATCH),
                              .depth = (uint32_t)part->count,
                              .lrm_zero = zeros[NPU_IR_QUERY],
                              .stream_zero = zeros[NPU_IR_KEY],
                              .stream = key_pattern(part, extents, 0)};
    add_dim(&mac.stream.inner, part->count, mac.stream.element_bytes, 0);
    return npu_mac_encode(words, &mac);
}

static size_t describe_requant(uint32_t *words, const void *context, const int64_t *extents)
{
    const tile_part *part = context;
    const npu_pass_shape *pass = part->pass;
    npu_requant_descriptor requant = {
        .float_accumulators = npu_dtype_is_float(pass->plan->inputs[NPU_IR_QUERY].type),
        .scale_table = npu_lanes_apply_scale(pass->plan),
        .out_type = NPU_F32,
        .windows = 1,
        .columns = (uint32_t)(extents[0] * NPU_KEY_BATCH),
        .scale = pass->op->attention.scale,
        .min = -INFINITY,
        .max = INFINITY,
        .bias = spread_over_array(pass, NPU_F32, (int64_t[NPU_IR_MAX_DIMS]){0}, 0, 0)};
    add_dim(&requant.bias.inner, requant.columns, 0, 0);
    if (requant.scale_table)
        requant.scales = key_pattern(part, extents, 0);
    return npu_requant_encode(words, &requant);
}

static size_t describe_sums(uint32_t *words, const void *context, const int64_t *extents)
{
    const tile_part *part = context;
    const npu_ir_attention *how = &part->pass->op->attention;
    npu_mac_descriptor mac = {.lrm_type = how->weight_type,
                              .stream_type = part->pass->plan->inputs[NPU_IR_VALUE].type,
                              .clear = true,
                              .windows = 1,
                              .columns = (uint32_t)part->count,
                              .depth = (uint32_t)(extents[0] * NPU_KEY_BATCH),
                              .stream_zero = how->zeros[NPU_IR_VALUE],
                              .stream = key_pattern(part, extents, part->count)};
    return npu_mac_encode(words, &mac);
}

/* Sets ADDRESS to `offset` bytes past the key after which the tile has as many as `left` holds. */
static void find_input(const npu_pass_shape *pass, int index, int left, int64_t offset)
{
    npu_emitter *emitter = pass->emitter;
    const npu_tiled_input *input = &pass->plan->inputs[index];
    npu_emit_registers(emitter, NPU_OP_SUB, ADDRESS, NPU_REG_TILE_KEYS, left);
    if (!input->is_loaded)
        npu_emit_registers(emitter, NPU_OP_ADD, ADDRESS, ADDRESS, NPU_REG_KEY);
    npu_emit_multiply(emitter, ADDRESS, ADDRESS, input->strides[keys_dim(pass)]);
    if (!input->is_loaded)
        read_frame(emitter, SPARE, NPU_FRAME_INPUTS + 2 * index);
    npu_emit_registers(emitter, NPU_OP_ADD, ADDRESS, ADDRESS,
                       input->is_loaded ? NPU_REG_SLOT : SPARE);
    npu_emit_add(emitter, ADDRESS, ADDRESS, offset + (input->is_loaded ? input->offset : 0));
}

/* Issues a fill or a MAC that takes all of the tile's keys. */
static void use_tile(const tile_part *part, npu_describe_fn *describe, npu_op op, int64_t offset,
                     int64_t lrm)
{
    npu_emitter *emitter = part->pass->emitter;
    npu_emit_variable_descriptor(emitter, describe, part, NPU_REG_BATCHES, NPU_REG_TILE_KEYS);
    find_input(part->pass, part->input, NPU_REG_TILE_KEYS, offset);
    npu_emit_constant(emitter, SPARE, (uint32_t)lrm);
    issue(emitter, op, ADDRESS, SPARE, 0);
}

static void fill_query_piece(const tile_part *part, const npu_operand *queries)
{
    npu_emitter *emitter = part->pass->emitter;
    npu_pattern pattern = npu_query_pattern(part->pass, queries, NPU_IR_DEPTH, part->count);
    uint32_t words[NPU_DESCRIPTOR_MAX_WORDS];
    size_t count = npu_pattern_encode(words, &pattern);
    npu_emit_constant(emitter, DESCRIPTOR, npu_emitter_add_variables(emitter, words, count));
    read_frame(emitter, ADDRESS, NPU_FRAME_INPUTS + 2 * NPU_IR_QUERY);
    npu_emit_add(emitter, ADDRESS, ADDRESS, part->first * pattern.element_bytes);
    npu_emit_constant(emitter, SPARE, (uint32_t)part->pass->plan->lrm.query);
    npu_put_wait(emitter->scope, &emitter->code, NPU_QUEUE_ARRAY, 0);
    issue(emitter, NPU_OP_FILL, ADDRESS, SPARE, 0);
    npu_put_wait(emitter->scope, &emitter->code, NPU_QUEUE_FLOW, 0);
}

/* As many keys at a time as a PE has accumulators. */
static void compute_scores(const npu_pass_shape *pass, const npu_operand *queries)
{
    enum { BATCHES = FIRST, KEYS_LEFT = SECOND, SCORES = THIRD, BATCHES_LEFT = FOURTH };
    const npu_attention_plan *plan = pass->plan;
    npu_emitter *emitter = pass->emitter;
    int64_t depth = npu_pass_extent(pass, NPU_IR_DEPTH);
    npu_emit_add(emitter, BATCHES_LEFT, NPU_REG_BATCHES, 0);
    npu_emit_add(emitter, KEYS_LEFT, NPU_REG_TILE_KEYS, 0);
    npu_emit_constant(emitter, SCORES, (uint32_t)plan->lrm.scores);
    size_t top = emitter->code.count;
    npu_emit_constant(emitter, BATCHES, COLUMNS / NPU_KEY_BATCH);
    npu_emit_registers(emitter, NPU_OP_MIN, BATCHES, BATCHES, BATCHES_LEFT);
    for (int64_t first = 0; first < depth; first += plan->piece) {
        tile_part part = {pass, NPU_IR_KEY, first, npu_min(plan->piece, depth - first)};
        if (plan->piece < depth)
            fill_query_piece(&part, queries);
        npu_emit_variable_descriptor(emitter, describe_scores, &part, BATCHES, KEYS_LEFT);
        find_input(pass, NPU_IR_KEY, KEYS_LEFT,
                   first * npu_dtype_bytes(plan->inputs[NPU_IR_KEY].type));
        npu_emit_constant(emitter, SPARE, (uint32_t)plan->lrm.query);
        issue(emitter, NPU_OP_MAC, ADDRESS, SPARE, 0);
    }
    npu_emit_variable_descriptor(emitter, describe_requant,
                                 &(tile_part){pass, .input = NPU_IR_KEY_SCALE}, BATCHES, KEYS_LEFT);
    if (npu_lanes_apply_scale(plan))
        find_input(pass, NPU_IR_KEY_SCALE, KEYS_LEFT, 0);
    issue(emitter, NPU_OP_REQUANT, 0, SCORES, npu_lanes_apply_scale(plan) ? ADDRESS : 0);
    npu_emit_add(emitter, SCORES, SCORES, (int64_t)COLUMNS * WORD);
    npu_emit_add(emitter, KEYS_LEFT, KEYS_LEFT, -((int64_t)COLUMNS << plan->split_bits));
    npu_emit_registers(emitter, NPU_OP_SUB, BATCHES_LEFT, BATCHES_LEFT, BATCHES);
    npu_emit_branch_back(emitter, BATCHES_LEFT, 0, top);
}

/* Sets a register to the address of the slot for the tile that starts at `key`. */
static void find_slot(const npu_pass_shape *pass, int rd, int key)
{
    npu_emitter *emitter = pass->emitter;
    npu_emit_constant(emitter, SPARE, (uint32_t)pass->plan->tile_keys);
    npu_emit_registers(emitter, NPU_OP_DIVU, rd, key, SPARE);
    if (!pass->plan->keeps_tiles)
        npu_emit_immediate(emitter, NPU_OP_ANDI, rd, rd, pass->plan->slots - 1);
    npu_emit_multiply(emitter, rd, rd, pass->plan->slot_bytes);
    read_frame(emitter, SPARE, NPU_FRAME_SLOTS);
    npu_emit_registers(emitter, NPU_OP_ADD, rd, rd, SPARE);
}

/* Sets NPU_REG_TILE_KEYS for the tile from `key`, which stops at `end`. */
static void count_keys(const npu_pass_shape *pass, int key, int end)
{
    npu_emit_registers(pass->emitter, NPU_OP_SUB, NPU_REG_TILE_KEYS, end, key);
    npu_emit_constant(pass->emitter, SPARE, (uint32_t)pass->plan->tile_keys);
    npu_emit_registers(pass->emitter, NPU_OP_MIN, NPU_REG_TILE_KEYS, NPU_REG_TILE_KEYS, SPARE);
}

static void use_current_tile(const npu_pass_shape *pass, const npu_operand *queries)
{
    const npu_attention_plan *plan = pass->plan;
    npu_emitter *emitter = pass->emitter;
    if (plan->ocm_bytes)
        find_slot(pass, NPU_REG_SLOT, NPU_REG_KEY);
    count_keys(pass, NPU_REG_KEY, NPU_REG_KEYS_END);
    int batch_bits = npu_log2(NPU_KEY_BATCH) + plan->split_bits;
    npu_emit_add(emitter, NPU_REG_BATCHES, NPU_REG_TILE_KEYS, (1 << batch_bits) - 1);
    npu_emit_immediate(emitter, NPU_OP_SRLI, NPU_REG_BATCHES, NPU_REG_BATCHES, batch_bits);
    if (plan->inputs[NPU_IR_MASK].type)
        use_tile(&(tile_part){pass, .input = NPU_IR_MASK}, describe_fill, NPU_OP_FILL, 0,
                 plan->lrm.mask);
    if (plan->inputs[NPU_IR_VALUE_SCALE].type)
        use_tile(&(tile_part){pass, .input = NPU_IR_VALUE_SCALE}, describe_fill, NPU_OP_FILL, 0,
                 plan->lrm.value_scales);
    compute_scores(pass, queries);
    if (plan->lrm.end > plan->lrm.value_scales)
        npu_put_wait(emitter->scope, &emitter->code, NPU_QUEUE_FLOW, 0);
    npu_emit_softmax_tile(pass);
    int64_t width = npu_pass_extent(pass, NPU_IR_WIDTH);
    int64_t stride = plan->inputs[NPU_IR_VALUE].strides[npu_ir_dim_of(pass->op, NPU_IR_WIDTH)];
    for (int64_t first = 0; first < width; first += COLUMNS) {
        tile_part part = {pass, NPU_IR_VALUE, first, npu_min(COLUMNS, width - first)};
        use_tile(&part, describe_sums, NPU_OP_MAC, first * stride, plan->lrm.scores);
        if (!plan->has_one_tile)
            npu_emit_softmax_sums(pass, first, part.count);
    }
}

/* Runs of `keys` of an input, as many as the first extent says. */
typedef struct {
    const npu_pass_shape *pass;
    int input;
    int64_t keys, transfer;
} tile_load;

static npu_footprint footprint_of(const tile_load *load, int64_t runs)
{
    const npu_pass_shape *pass = load->pass;
    const npu_tiled_input *input = &pass->plan->inputs[load->input];
    int64_t element = npu_dtype_bytes(input->type);
    npu_footprint footprint = {.run_bytes = element};
    for (int d = pass->op->rank; d-- > 0;) {
        int64_t stride = npu_ir_stride(&pass->op->inputs[load->input], d) * element;
        if (stride && d != keys_dim(pass) && pass->extent[d] > 1)
            npu_footprint_add(&footprint, pass->extent[d], stride, input->strides[d]);
        if (!stride || d != keys_dim(pass))
            continue;
        if (load->keys > 1)
            npu_footprint_add(&footprint, load->keys, stride, input->key_stride);
        npu_footprint_add(&footprint, runs, stride * load->keys,
                          load->keys > 1 ? input->strides[d] * load->keys : input->key_stride);
    }
    return footprint;
}

static size_t describe_load(uint32_t *words, const void *context, const int64_t *extents)
{
    const tile_load *load = context;
    npu_footprint footprint = footprint_of(load, extents[0]);
    npu_footprint_part transfer = npu_footprint_transfer(&footprint, load->transfer, 0);
    return npu_dma_encode(words, &transfer.dma);
}

/* Loads as many runs as NPU_REG_BATCHES says, from the key in FIRST to the place in SECOND. Returns
 * how many transfers that takes. */
static int64_t load_runs(tile_load load)
{
    npu_emitter *emitter = load.pass->emitter;
    const npu_tiled_input *input = &load.pass->plan->inputs[load.input];
    int64_t stride = npu_ir_stride(&load.pass->op->inputs[load.input], keys_dim(load.pass));
    npu_footprint footprint = footprint_of(&load, NPU_PROBED_EXTENT);
    for (; load.transfer < npu_footprint_transfers(&footprint); load.transfer++) {
        npu_footprint_part transfer = npu_footprint_transfer(&footprint, load.transfer, 0);
        npu_emit_variable_descriptor(emitter, describe_load, &load, NPU_REG_BATCHES, 0);
        read_frame(emitter, THIRD, NPU_FRAME_INPUTS + 2 * load.input);
        read_frame(emitter, FOURTH, NPU_FRAME_INPUTS + 2 * load.input + 1);
        npu_emit_displace(emitter, THIRD, FIRST, (uint32_t)(stride * npu_dtype_bytes(input->type)));
        if (transfer.address) {
            npu_emit_constant(emitter, ADDRESS, 1);
            npu_emit_displace(emitter, THIRD, ADDRESS, (uint32_t)transfer.address);
            npu_emit_add(emitter, FOURTH, FOURTH, (int64_t)(transfer.address >> 32));
        }
        npu_emit_add(emitter, ADDRESS, SECOND, input->offset + transfer.ocm_offset);
        issue(emitter, NPU_OP_DMA_LOAD, ADDRESS, THIRD, FOURTH);
    }
    return load.transfer;
}

/* Keys with gaps between their granules: the whole ones, and then the rest. It changes FIRST and
 * SECOND. */
static int64_t load_granules(const npu_pass_shape *pass)
{
    npu_emitter *emitter = pass->emitter;
    const npu_attention_plan *plan = pass->plan;
    npu_emit_immediate(emitter, NPU_OP_SRLI, NPU_REG_BATCHES, NPU_REG_TILE_KEYS,
                       npu_log2((uint64_t)plan->granule));
    size_t none = npu_emit_skip(emitter, NPU_OP_BEQ, NPU_REG_BATCHES, 0);
    int64_t whole = load_runs((tile_load){pass, NPU_IR_KEY, .keys = plan->granule});
    npu_land_skip(emitter, none);
    npu_emit_immediate(emitter, NPU_OP_ANDI, NPU_REG_BATCHES, NPU_REG_TILE_KEYS, plan->granule - 1);
    none = npu_emit_skip(emitter, NPU_OP_BEQ, NPU_REG_BATCHES, 0);
    npu_emit_registers(emitter, NPU_OP_SUB, THIRD, NPU_REG_TILE_KEYS, NPU_REG_BATCHES);
    npu_emit_registers(emitter, NPU_OP_ADD, FIRST, FIRST, THIRD);
    npu_emit_multiply(emitter, THIRD, THIRD, plan->inputs[NPU_IR_KEY].strides[keys_dim(pass)]);
    npu_emit_registers(emitter, NPU_OP_ADD, SECOND, SECOND, THIRD);
    int64_t rest = load_runs((tile_load){pass, NPU_IR_KEY, .keys = 1});
    npu_land_skip(emitter, none);
    return npu_min(whole, rest);
}

/* Loads the tile from the key in FIRST, if there is one and it is not yet kept. `waits` is for the
 * tile before it. */
static void load_tile(const npu_pass_shape *pass, bool waits)
{
    const npu_attention_plan *plan = pass->plan;
    npu_emitter *emitter = pass->emitter;
    size_t is_kept = 0;
    if (plan->keeps_tiles) {
        read_frame(emitter, SECOND, NPU_FRAME_LOADED);
        is_kept = npu_emit_skip(emitter, NPU_OP_BLT, FIRST, SECOND);
        npu_emit_add(emitter, SECOND, FIRST, plan->tile_keys);
        npu_emit(emitter, (npu_insn){NPU_OP_SW, .rs1 = NPU_REG_FRAME, .rs2 = SECOND,
                                     .imm = NPU_FRAME_LOADED * WORD});
    }
    count_keys(pass, FIRST, plan->keeps_tiles ? NPU_REG_USED : NPU_REG_KEYS_END);
    find_slot(pass, SECOND, FIRST);
    npu_emit_add(emitter, NPU_REG_BATCHES, NPU_REG_TILE_KEYS, 0);
    int64_t transfers = 0;
    for (int i = NPU_IR_ATTENTION_INPUTS; i-- > 0;) {
        const npu_tiled_input *input = &plan->inputs[i];
        if (input->is_loaded)
            transfers += input->strides[keys_dim(pass)] == input->key_stride
                             ? load_runs((tile_load){pass, i, .keys = 1})
                             : load_granules(pass);
    }
    if (waits)
        npu_put_wait(emitter->scope, &emitter->code, NPU_QUEUE_LOAD,
                     (uint32_t)npu_min(transfers, NPU_DMA_QUEUE - 1));
    if (plan->keeps_tiles)
        npu_land_skip(emitter, is_kept);
}

/* Tiles start at the same keys for all passes, so that a query's result does not depend on its
 * pass. */
static void find_first_key(const npu_pass_shape *pass)
{
    npu_emitter *emitter = pass->emitter;
    const npu_ir_attention *how = &pass->op->attention;
    if (!how->window) {
        npu_emit_constant(emitter, NPU_REG_KEY, 0);
        return;
    }
    npu_emit_add(emitter, NPU_REG_KEY, NPU_REG_POSITION, 1 - how->window);
    npu_emit_registers(emitter, NPU_OP_MAX, NPU_REG_KEY, NPU_REG_KEY, 0);
    npu_emit_constant(emitter, SPARE,
                      (uint32_t)(how->has_one_query ? NPU_KEY_BATCH : pass->plan->tile_keys));
    npu_emit_registers(emitter, NPU_OP_REMU, SPARE, NPU_REG_KEY, SPARE);
    npu_emit_registers(emitter, NPU_OP_SUB, NPU_REG_KEY, NPU_REG_KEY, SPARE);
}

void npu_emit_first_tile(const npu_pass_shape *pass)
{
    npu_emitter *emitter = pass->emitter;
    const npu_ir_attention *how = &pass->op->attention;
    read_frame(emitter, NPU_REG_POSITION, NPU_FRAME_POSITION);
    npu_emit_registers(emitter, NPU_OP_ADD, NPU_REG_POSITION, NPU_REG_POSITION, NPU_REG_USED);
    npu_emit_add(emitter, NPU_REG_USED, NPU_REG_USED,
                 npu_pass_extent(pass, NPU_IR_KEYS) - how->most_length);
    npu_emit_add(emitter, NPU_REG_KEYS_END, how->is_causal ? NPU_REG_POSITION : NPU_REG_USED,
                 how->is_causal ? npu_queries_of(pass) : 0);
    if (npu_has_several_passes(pass))
        npu_emit_registers(emitter, NPU_OP_MIN, NPU_REG_KEYS_END, NPU_REG_KEYS_END, NPU_REG_USED);
    find_first_key(pass);
    if (!pass->plan->ocm_bytes)
        return;
    size_t none = npu_emit_skip(emitter, NPU_OP_BGE, NPU_REG_KEY, NPU_REG_KEYS_END);
    npu_emit_add(emitter, FIRST, NPU_REG_KEY, 0);
    load_tile(pass, false);
    npu_land_skip(emitter, none);
}

void npu_emit_tile_loop(const npu_pass_shape *pass, const npu_operand *queries)
{
    npu_emitter *emitter = pass->emitter;
    size_t top = emitter->code.count, pause = 0;
    size_t end = npu_emit_skip(emitter, NPU_OP_BGE, NPU_REG_KEY, NPU_REG_KEYS_END);
    if (pass->plan->ocm_bytes) {
        npu_emit_add(emitter, FIRST, NPU_REG_KEY, pass->plan->tile_keys);
        size_t is_last = npu_emit_skip(emitter, NPU_OP_BGE, FIRST, NPU_REG_KEYS_END);
        load_tile(pass, true);
        size_t goes_on = npu_emit_skip(emitter, NPU_OP_BEQ, 0, 0);
        npu_land_skip(emitter, is_last);
        read_frame(emitter, FIRST, NPU_FRAME_PAUSES);
        pause = npu_emit_skip(emitter, NPU_OP_BNE, FIRST, 0);
        npu_land_skip(emitter, goes_on);
    }
    use_current_tile(pass, queries);
    npu_emit_add(emitter, NPU_REG_KEY, NPU_REG_KEY, pass->plan->tile_keys);
    npu_put_jump_back(emitter->scope, &emitter->code, 0, top);
    npu_land_skip(emitter, end);
    if (pause)
        npu_land_skip(emitter, pause);
}
