#include "sim/datapath/arithmetic.h"
#include "sim/datapath/flow.h"

enum { BIASES = 0, SCALES = NPU_TABLE_BYTES };

/* Returns the bytes from one column's row of storage->tables to the next. */
static uint32_t load_table(npu_storage *storage, const npu_walk *table, float otherwise,
                           uint32_t groups, uint32_t address)
{
    if (table) {
        npu_flow_table(storage, table, 0, address);
        return 4;
    }
    uint32_t *row = npu_lrm_row(&storage->tables, address);
    for (uint32_t group = 0; group < groups; group++)
        row[group] = npu_float_bits(otherwise);
    return 0;
}

void npu_requant_run(npu_storage *storage, const npu_requant_descriptor *requant,
                     const npu_walk *biases, const npu_walk *scales, uint32_t lrm_address)
{
    uint32_t groups = biases->groups.count;
    /* Adding -0 changes no float, not even -0. */
    uint32_t bias_pitch = load_table(storage, requant->bias_table ? biases : NULL,
                                     requant->float_accumulators ? -0.0f : 0.0f, groups, BIASES);
    uint32_t scale_pitch =
        load_table(storage, requant->scale_table ? scales : NULL, requant->scale, groups, SCALES);
    uint32_t size = (uint32_t)npu_dtype_bytes(requant->out_type);
    uint32_t sums = requant->windows * requant->columns;
    npu_pe_split split = npu_walk_split(biases, storage->lrm.pes);
    npu_requant_row row = {.how = requant, .group = split.group};
    for (uint32_t j = 0; j < npu_walk_repeats(biases); j++) {
        uint32_t address = lrm_address + j * requant->bias.lrm_pitch;
        npu_lrm_settle(&storage->lrm, address, address + sums * size);
        row.octets = (uint32_t)npu_ceil_div(npu_walk_pe_end(biases, split, j), NPU_OCTET);
        for (uint32_t sum = 0; sum < sums; sum++, address += size) {
            uint32_t column = sum % requant->columns;
            row.sums = npu_storage_sums(storage, j * sums + sum);
            row.biases = npu_lrm_row(&storage->tables, BIASES + column * bias_pitch);
            row.scales = npu_lrm_row(&storage->tables, SCALES + column * scale_pitch);
            row.results = npu_lrm_row(&storage->lrm, address);
            row.byte = address % 4;
            storage->kernels.requant(&row);
        }
    }
}
