#include "sim/datapath/shares.h"

#include <stdlib.h>

/* A reduction reads two blocks of lanes at once. */
enum { FEWEST_PES = 2 * NPU_LANE_BLOCK };

npu_status npu_shares_init(npu_shares *shares, const npu_structure *structure,
                           const npu_machine_options *options, npu_error *err)
{
    *shares = (npu_shares){.count = 1, .storages = {&shares->whole}};
    NPU_TRY(npu_storage_init(&shares->whole, structure, options->host_kernels, err));
    int64_t most = npu_min(npu_crew_size(options->crew), shares->whole.lrm.pes / FEWEST_PES);
    if (most < 2)
        return NPU_OK;
    shares->crew = options->crew;
    shares->count = 1u << npu_log2((uint64_t)most);
    for (uint32_t i = 0; i < shares->count; i++) {
        shares->storages[i] = calloc(1, sizeof(npu_storage));
        if (!shares->storages[i])
            return npu_fail_memory(err);
        NPU_TRY(npu_storage_init_share(shares->storages[i], &shares->whole, i, shares->count, err));
    }
    return NPU_OK;
}

void npu_shares_release(npu_shares *shares)
{
    npu_crew_finish(shares->crew);
    for (uint32_t i = 0; shares->crew && i < shares->count && shares->storages[i]; i++) {
        npu_storage_release(shares->storages[i]);
        free(shares->storages[i]);
    }
    npu_storage_release(&shares->whole);
}

npu_storage *npu_shares_join(npu_shares *shares, uint32_t begin, uint32_t end)
{
    npu_crew_finish(shares->crew);
    for (uint32_t i = 0; i < shares->count && begin < end; i++)
        npu_lrm_settle(&((npu_storage *)shares->storages[i])->lrm, begin, end);
    return &shares->whole;
}
