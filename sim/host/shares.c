#include "sim/host/shares.h"

#include <stdlib.h>

/* A reduction reads two blocks of lanes at once. */
enum { FEWEST_PES = 2 * NPU_LANE_BLOCK };

npu_status npu_shares_init(npu_shares *shares, const npu_structure *structure,
                           const npu_machine_options *options, npu_error *err)
{
    *shares = (npu_shares){.count = 1};
    NPU_TRY(npu_array_data_init(&shares->whole, structure, options->host_kernels, err));
    int64_t most = npu_min(npu_crew_size(options->crew), shares->whole.lrm.pes / FEWEST_PES);
    if (most < 2)
        return NPU_OK;
    shares->crew = options->crew;
    shares->count = 1u << npu_log2((uint64_t)most);
    shares->divided = true;
    shares->patience = options->divides_at_once ? 0 : 2 * (uint64_t)shares->whole.lrm.rows;
    for (uint32_t i = 0; i < shares->count; i++) {
        shares->parts[i] = calloc(1, sizeof(npu_array_data));
        if (!shares->parts[i])
            return npu_fail_memory(err);
        NPU_TRY(npu_array_data_init_share(shares->parts[i], &shares->whole, i, shares->count, err));
    }
    return NPU_OK;
}

void npu_shares_release(npu_shares *shares)
{
    npu_crew_finish(shares->crew);
    for (uint32_t i = 0; shares->crew && i < shares->count && shares->parts[i]; i++) {
        npu_array_data_release(shares->parts[i]);
        free(shares->parts[i]);
    }
    npu_array_data_release(&shares->whole);
}

static void copy_pes(npu_array_data *to, uint32_t to_pe, npu_array_data *from, uint32_t from_pe,
                     uint32_t pes)
{
    npu_lrm_copy(&to->lrm, to_pe, &from->lrm, from_pe, pes);
    npu_lrm_copy(&to->accumulators, to_pe, &from->accumulators, from_pe, pes);
    npu_lrm_copy(&to->registers, to_pe, &from->registers, from_pe, pes);
    to->rounded_to_infinity |= from->rounded_to_infinity;
}

void npu_shares_divide(npu_shares *shares)
{
    uint32_t pes = shares->whole.lrm.pes / shares->count;
    for (uint32_t i = 0; i < shares->count; i++)
        copy_pes(shares->parts[i], 0, &shares->whole, i * pes, pes);
    shares->divided = true;
}

npu_array_data *npu_shares_join(npu_shares *shares)
{
    shares->work = 0;
    npu_crew_finish(shares->crew);
    if (!shares->divided)
        return &shares->whole;
    uint32_t pes = shares->whole.lrm.pes / shares->count;
    for (uint32_t i = 0; i < shares->count; i++)
        copy_pes(&shares->whole, i * pes, shares->parts[i], 0, pes);
    shares->divided = false;
    return &shares->whole;
}

bool npu_shares_made_infinite_half(npu_shares *shares)
{
    npu_crew_finish(shares->crew);
    bool any = shares->whole.made_infinite_half;
    for (uint32_t i = 0; shares->crew && i < shares->count; i++)
        any |= ((const npu_array_data *)shares->parts[i])->made_infinite_half;
    return any;
}
