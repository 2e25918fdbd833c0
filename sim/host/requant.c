/* The data of `requant`. */
#include "base/half.h"
#include "sim/host/mover.h"
#include "sim/host/orders.h"

/* In place of a table: one row of `value`, for all columns. */
static npu_rows same_for_all(uint32_t *words, uint32_t groups, float value)
{
    for (uint32_t group = 0; group < groups; group++)
        words[group] = npu_float_bits(value);
    return (npu_rows){words, 0};
}

NPU_VECTORIZED(note_infinite_half, (bool *noted, const npu_requant_row *row), (noted, row))
{
    uint32_t written = row->count == 2 ? UINT32_MAX : (uint32_t)UINT16_MAX << 8 * row->byte;
    uint32_t any[NPU_OCTET] = {0};
    for (const uint32_t *words = row->results; words < row->results + row->end_pe;
         words += NPU_OCTET)
        for (int i = 0; i < NPU_OCTET; i++)
            any[i] |= (uint32_t)npu_f16_is_infinite(words[i] & written) |
                      npu_f16_is_infinite((words[i] & written) >> 16);
    for (int i = 0; i < NPU_OCTET; i++)
        *noted |= any[i];
}

static void requantize(npu_array_data *storage, const npu_requant_order *order,
                       const npu_pattern_walk *walk, npu_rows biases, npu_rows scales)
{
    const npu_requant_descriptor *requant = &order->requant;
    uint32_t size = (uint32_t)npu_dtype_bytes(requant->out_type);
    uint32_t sums = requant->windows * requant->columns;
    npu_pe_split split = npu_walk_split(walk, storage->lrm.pes);
    npu_requant_row row = {.how = requant, .group = split.group};
    for (uint32_t j = 0; j < npu_walk_repeats(walk); j++) {
        uint32_t address = order->lrm_address + j * requant->bias.lrm_pitch;
        npu_lrm_settle(&storage->lrm, address, address + sums * size);
        row.end_pe = (uint32_t)npu_round_up(npu_walk_pe_end(walk, split, j), NPU_OCTET);
        for (uint32_t sum = 0, column = 0; sum < sums; address += row.count * size) {
            row.results = npu_lrm_row(&storage->lrm, address);
            row.byte = address % 4;
            for (row.count = 0; sum < sums && row.byte + row.count * size < 4; row.count++, sum++) {
                row.sums[row.count] = npu_array_data_sums(storage, j * sums + sum);
                row.biases[row.count] = biases.words + column * biases.pitch;
                row.scales[row.count] = scales.words + column * scales.pitch;
                column = column + 1 < requant->columns ? column + 1 : 0;
            }
            storage->kernels.requant(&row);
            if (requant->out_type == NPU_F16)
                note_infinite_half(&storage->rounded_to_infinity, &row);
        }
    }
}

void npu_requant_task(void *share, const void *details)
{
    npu_array_data *storage = share;
    const npu_requant_order *order = details;
    const npu_requant_descriptor *requant = &order->requant;
    npu_pattern_walk walk, table;
    if (!npu_array_data_walk(&walk, storage, &requant->bias, &order->biases))
        return;
    uint32_t *const *words = storage->space.tables;
    uint32_t groups = storage->lrm.pes >> walk.lane_bits;
    /* Adding -0 changes no float, not even -0. */
    npu_rows biases =
        requant->bias_table
            ? npu_move_table(storage, &walk, words[0])
            : same_for_all(words[0], groups, requant->float_accumulators ? -0.0f : 0.0f);
    npu_rows scales = requant->scale_table &&
                              npu_array_data_walk(&table, storage, &requant->scales, &order->scales)
                          ? npu_move_table(storage, &table, words[1])
                          : same_for_all(words[1], groups, requant->scale);
    requantize(storage, order, &walk, biases, scales);
}
