/* A contraction is a pipeline of steps, each one chunk of one tile: fills run ahead of the MACs,
 * and a tile's drain follows the next tile's first MAC. */
#include <assert.h>

#include "base/math.h"
#include "compiler/backend/generate.h"
#include "compiler/backend/lane_memory.h"
#include "compiler/backend/lookup.h"
#include "compiler/backend/mapping_search.h"
#include "compiler/backend/memo.h"

/* Fewer make no loop. */
enum { LEAST_TURNING_STEPS = 6, RESULT_BUFFERS = 2 };
/* More would gain too little for their code. */
enum { MOST_EVENED_TILES = 8 };

typedef struct {
    npu_emitter *emitter;
    npu_array_contraction contraction;
    npu_mapping mapping;
    int64_t steps_per_fill, fills_issued, first_short;
    npu_item_record record; /* these two for an epilogue */
    npu_lane_code code;
} pipeline;

/* A last tile with few rows would wait for its stream. So where there are few tiles, each of those
 * from this one on has a row less in every PE. */
static int64_t first_short_tile(const npu_mapping *mapping)
{
    int64_t missing = mapping->row_tiles * mapping->repeat -
                      npu_ceil_div(mapping->lane_points, 1LL << mapping->lane_bits);
    bool evens_out = mapping->row_tiles <= MOST_EVENED_TILES && missing < mapping->row_tiles;
    return mapping->row_tiles - (evens_out ? missing : 0);
}

static npu_mapping mapping_at(const pipeline *line, int64_t step)
{
    npu_mapping mapping = line->mapping;
    mapping.repeat -= step / mapping.chunks / mapping.group_tiles >= line->first_short;
    return mapping;
}

static npu_tile tile_of(const pipeline *line, int64_t step)
{
    const npu_mapping *mapping = &line->mapping;
    int64_t tile = step / mapping->chunks;
    int64_t groups = npu_pe_count(line->contraction.structure) >> mapping->lane_bits;
    int64_t rows = tile / mapping->group_tiles;
    int64_t items = rows * mapping->repeat - npu_max(0, rows - line->first_short);
    return (npu_tile){(uint32_t)(items << mapping->lane_bits),
                      (uint32_t)(tile % mapping->group_tiles * groups)};
}

static int64_t result_buffer_bytes(const npu_mapping *mapping)
{
    return npu_round_up(mapping->repeat * mapping->result_bytes, 4);
}

static int64_t result_buffer(const pipeline *line, int64_t step)
{
    return line->contraction.table_bytes +
           step / line->mapping.chunks % RESULT_BUFFERS * result_buffer_bytes(&line->mapping);
}

static int64_t a_buffer(const pipeline *line, int64_t step)
{
    const npu_mapping *mapping = &line->mapping;
    return line->contraction.table_bytes + RESULT_BUFFERS * result_buffer_bytes(mapping) +
           step / line->steps_per_fill % NPU_A_BUFFERS * mapping->repeat * mapping->item_bytes;
}

static void fill_next(pipeline *line)
{
    int64_t step = line->fills_issued++ * line->steps_per_fill;
    npu_mapping mapping = mapping_at(line, step);
    npu_flow flow;
    npu_mapping_fill(&flow, &mapping, &line->contraction, step % mapping.chunks);
    npu_emit_fill(line->emitter, &flow, tile_of(line, step), a_buffer(line, step));
}

static void multiply(pipeline *line, int64_t step)
{
    npu_mapping mapping = mapping_at(line, step);
    npu_mac_descriptor mac;
    npu_mac_addresses at =
        npu_mapping_mac(&mac, &mapping, &line->contraction, step % mapping.chunks);
    at.lrm = a_buffer(line, step);
    npu_emit_mac(line->emitter, &mac, tile_of(line, step), at);
}

static void requantize(pipeline *line, int64_t step)
{
    npu_mapping mapping = mapping_at(line, step);
    const npu_kernel *kernel = line->contraction.kernel;
    const npu_operand *operands = kernel->operands;
    bool has_epilogue = npu_has_epilogue(kernel->op);
    const npu_operand no_bias = {.type = NPU_I32};
    npu_requant_descriptor requant = {
        .float_accumulators =
            npu_dtype_is_float(operands[NPU_IR_A].type) || line->contraction.is_scaled,
        .bias_table = operands[NPU_IR_BIAS].type != NPU_NO_TYPE,
        .scale_table = operands[NPU_IR_SCALE].type != NPU_NO_TYPE,
        .out_type = has_epilogue ? kernel->op->contraction.sum_type : operands[NPU_OUTPUT].type,
        .windows = (uint32_t)mapping.windows,
        .columns = (uint32_t)mapping.columns,
        .scale = kernel->op->contraction.scale,
        .out_zero = has_epilogue ? kernel->op->contraction.sum_zero : kernel->op->out_zero,
        .min = kernel->op->contraction.min,
        .max = kernel->op->contraction.max,
    };
    npu_flow bias;
    npu_flow scales = {0};
    npu_mapping_table(&bias, &mapping, &line->contraction,
                      requant.bias_table ? &operands[NPU_IR_BIAS] : &no_bias);
    if (requant.scale_table)
        npu_mapping_table(&scales, &mapping, &line->contraction, &operands[NPU_IR_SCALE]);
    requant.bias = bias.pattern;
    requant.scales = scales.pattern;
    npu_emit_requant(line->emitter, &requant, tile_of(line, step), bias.address,
                     result_buffer(line, step) + line->record.offsets[NPU_SUMS], scales.address);
}

static void drain(pipeline *line, int64_t step)
{
    npu_mapping mapping = mapping_at(line, step);
    npu_flow flow;
    npu_mapping_results(&flow, &mapping, &line->contraction, NPU_OUTPUT);
    npu_emit_drain(line->emitter, &flow, tile_of(line, step),
                   result_buffer(line, step) + line->record.offsets[NPU_OUTPUT]);
}

static void fill_for_epilogue(pipeline *line, int64_t step)
{
    npu_mapping mapping = mapping_at(line, step);
    for (int i = NPU_IR_CONTRACT_INPUTS; i < NPU_OUTPUT; i++) {
        if (!(line->record.operands >> i & 1))
            continue;
        npu_flow flow;
        npu_mapping_results(&flow, &mapping, &line->contraction, i);
        npu_emit_fill(line->emitter, &flow, tile_of(line, step),
                      result_buffer(line, step) + line->record.offsets[i]);
    }
}

static void finish_result(void *user, int64_t bytes)
{
    pipeline *line = user;
    npu_item_record_select(&line->code, &line->record, bytes);
    npu_dtype type = line->code.kernel->op->contraction.sum_type;
    npu_lane_load(line->emitter, type, true, NPU_LANE_TOTAL,
                  line->code.offsets[NPU_SUMS] + (int32_t)line->code.point * npu_dtype_bytes(type));
    npu_lane_store_result(&line->code);
}

static void look_up_result(void *user, int64_t bytes)
{
    const pipeline *line = user;
    npu_emit_lookup(line->emitter, (int32_t)bytes, (int32_t)bytes);
}

static void run_epilogue(pipeline *line, int64_t step)
{
    const npu_mapping *mapping = &line->mapping;
    int64_t repeat = mapping_at(line, step).repeat;
    if (line->contraction.table_bytes)
        npu_emit_lane_claim(line->emitter, 0, line->contraction.table_bytes);
    npu_emit_lane_claim(line->emitter, result_buffer(line, step), repeat * mapping->result_bytes);
    if (line->contraction.table_bytes) {
        npu_emit_item_loop(&line->code, result_buffer(line, step), repeat * mapping->result_bytes,
                           1, NPU_LOOKUP_INSTRUCTIONS, look_up_result, NULL, line);
        return;
    }
    npu_emit_item_loop(&line->code, result_buffer(line, step), repeat, mapping->result_bytes,
                       line->contraction.epilogue_length, finish_result, NULL, line);
}

static npu_mapping best_mapping(const npu_array_contraction *contraction, npu_memo *memo)
{
    uint64_t key = npu_kernel_key(NPU_MEMO_MAPPING, contraction->kernel, contraction->structure);
    npu_mapping best;
    if (!npu_memo_recall(memo, key, &best, sizeof best)) {
        best = npu_mapping_choose(contraction);
        npu_memo_keep(memo, key, &best, sizeof best);
    }
    return best;
}

static npu_mapping mapping_for(const npu_array_contraction *contraction, npu_memo *memo,
                               npu_carry *carry)
{
    npu_mapping mapping = {carry->lane_bits, carry->repeat, 1, .columns = carry->columns};
    if (contraction->kernel->continues)
        mapping = npu_mapping_choose_chunks(contraction, mapping);
    else
        mapping = best_mapping(contraction, memo);
    assert(mapping.chunks);
    *carry = (npu_carry){mapping.lane_bits, mapping.repeat, mapping.columns};
    return mapping;
}

void npu_generate_contraction(npu_emitter *emitter, const npu_kernel *kernel, npu_carry *carry)
{
    pipeline line = {.emitter = emitter};
    const npu_mapping *mapping = &line.mapping;
    npu_contraction_start(&line.contraction, kernel, emitter->structure);
    line.mapping = mapping_for(&line.contraction, emitter->memo, carry);
    line.first_short = first_short_tile(mapping);
    line.steps_per_fill =
        npu_mapping_keeps_a(mapping, &line.contraction) ? mapping->group_tiles : 1;
    int64_t steps = mapping->row_tiles * mapping->group_tiles * mapping->chunks;
    int64_t fills = steps / line.steps_per_fill;
    int64_t tiles = steps / mapping->chunks;
    bool turns_a = steps >= LEAST_TURNING_STEPS && fills > 1;
    bool has_epilogue = line.contraction.epilogue_length && !kernel->is_continued;
    bool turns_results = steps >= LEAST_TURNING_STEPS && tiles > 1 && !has_epilogue;
    int a_buffers = 0;
    int result_buffers = 0;

    fill_next(&line);
    if (has_epilogue)
        npu_lane_code_start(&line.code, emitter, kernel);
    if (has_epilogue && !line.contraction.table_bytes) {
        line.record = npu_mapping_record(mapping, &line.contraction);
        line.code.strip = mapping->columns;
    }
    if (turns_a)
        a_buffers = npu_emit_turning_buffers(emitter, a_buffer(&line, 0),
                                             mapping->repeat * mapping->item_bytes, NPU_A_BUFFERS);
    if (turns_results)
        result_buffers = npu_emit_turning_buffers(emitter, result_buffer(&line, 0),
                                                  result_buffer_bytes(mapping), RESULT_BUFFERS);
    for (int64_t step = 0; step < steps; step++) {
        multiply(&line, step);
        if (!step && has_epilogue && line.contraction.table_bytes)
            npu_emit_table(emitter, &kernel->operands[NPU_IR_CONTRACT_INPUTS]);
        if (step && step % mapping->chunks == 0)
            drain(&line, step - 1);
        if (!step && has_epilogue)
            fill_for_epilogue(&line, 0);
        while (line.fills_issued < npu_min(fills, step / line.steps_per_fill + NPU_A_BUFFERS))
            fill_next(&line);
        if (turns_a && (step + 1) % line.steps_per_fill == 0)
            npu_emit_turn(emitter, a_buffers, NPU_A_BUFFERS);
        if ((step + 1) % mapping->chunks || kernel->is_continued)
            continue;
        /* While this tile's epilogue runs, the bus has nothing else to do. */
        if (has_epilogue && step + 1 < steps)
            fill_for_epilogue(&line, step + 1);
        if (turns_results)
            npu_emit_turn(emitter, result_buffers, RESULT_BUFFERS);
        requantize(&line, step);
        if (has_epilogue)
            run_epilogue(&line, step);
    }
    if (!kernel->is_continued)
        drain(&line, steps - 1);
}

double npu_contraction_issues(const npu_kernel *kernel, const npu_structure *structure)
{
    npu_array_contraction contraction;
    npu_contraction_start(&contraction, kernel, structure);
    npu_mapping mapping = npu_mapping_choose(&contraction);
    double tiles = (double)mapping.row_tiles * (double)mapping.group_tiles;
    double macs = tiles * (double)mapping.chunks;
    double fills = npu_mapping_keeps_a(&mapping, &contraction) ? (double)mapping.row_tiles : macs;
    return macs + fills + (kernel->is_continued ? 0 : 2 * tiles);
}
