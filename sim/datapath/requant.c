#include "sim/datapath/arithmetic.h"
#include "sim/datapath/mover.h"

typedef struct {
    const npu_storage *storage;
    const npu_requant_descriptor *requant;
    const npu_walk *biases, *scales;
    uint32_t lrm_address, shares;
} job;

/* Without a table, all columns share one row of `otherwise`. */
static npu_rows load_table(const job *work, uint32_t share, size_t number, const npu_walk *table,
                           float otherwise)
{
    const npu_workspace *space = &work->storage->workspaces[share];
    uint32_t *words = space->tables[number];
    if (table)
        return npu_move_table(work->storage, space, table, words);
    for (uint32_t group = 0; group < work->storage->lrm.pes >> work->biases->lane_bits; group++)
        words[group] = npu_float_bits(otherwise);
    return (npu_rows){words, 0};
}

static void requantize_share(const void *shared, uint32_t share)
{
    const job *work = shared;
    const npu_storage *storage = work->storage;
    const npu_requant_descriptor *requant = work->requant;
    const npu_walk *walk = work->biases;
    /* Adding -0 changes no float, not even -0. */
    npu_rows biases = load_table(work, share, 0, requant->bias_table ? walk : NULL,
                                 requant->float_accumulators ? -0.0f : 0.0f);
    npu_rows scales =
        load_table(work, share, 1, requant->scale_table ? work->scales : NULL, requant->scale);
    uint32_t size = (uint32_t)npu_dtype_bytes(requant->out_type);
    uint32_t sums = requant->windows * requant->columns;
    npu_pe_split split = npu_walk_split(walk, storage->lrm.pes);
    npu_slice pes = npu_share_of(npu_walk_pe_end(walk, split, 0), NPU_PANEL, share, work->shares);
    npu_requant_row row = {.how = requant, .group = split.group, .first_pe = pes.begin};
    for (uint32_t j = 0; j < npu_walk_repeats(walk) && pes.begin < pes.end; j++) {
        uint32_t address = work->lrm_address + j * requant->bias.lrm_pitch;
        row.end_pe =
            (uint32_t)npu_round_up(npu_min(pes.end, npu_walk_pe_end(walk, split, j)), NPU_OCTET);
        for (uint32_t sum = 0, column = 0; sum < sums; address += row.count * size) {
            row.results = npu_lrm_row(&storage->lrm, address);
            row.byte = address % 4;
            for (row.count = 0; sum < sums && row.byte + row.count * size < 4; row.count++, sum++) {
                row.sums[row.count] = npu_storage_sums(storage, j * sums + sum);
                row.biases[row.count] = biases.words + column * biases.pitch;
                row.scales[row.count] = scales.words + column * scales.pitch;
                column = column + 1 < requant->columns ? column + 1 : 0;
            }
            storage->kernels.requant(&row);
        }
    }
}

void npu_requant_run(npu_storage *storage, const npu_requant_descriptor *requant,
                     const npu_walk *biases, const npu_walk *scales, uint32_t lrm_address)
{
    uint32_t sums = requant->windows * requant->columns;
    for (uint32_t j = 0; j < npu_walk_repeats(biases); j++) {
        uint32_t address = lrm_address + j * requant->bias.lrm_pitch;
        npu_lrm_settle(&storage->lrm, address,
                       address + sums * (uint32_t)npu_dtype_bytes(requant->out_type));
    }
    int64_t cycles = (int64_t)biases->items.count * biases->groups.count * sums / 2;
    job work = {storage, requant,     biases,
                scales,  lrm_address, npu_crew_shares(storage->crew, cycles)};
    npu_crew_run(storage->crew, work.shares, requantize_share, &work);
}
