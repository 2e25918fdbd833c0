#include "sim/datapath/storage.h"

#include <stdlib.h>

#include "mem/pages.h"

enum { CACHE_LINE = 64 };

_Static_assert((int)NPU_GEMM_COLUMNS == NPU_OCTET, "streams and items share their runs");

static npu_status choose_kernels(npu_kernels *kernels, npu_host_kernels wanted, npu_error *err)
{
    npu_host_kernels host;
    NPU_TRY(npu_host_resolve(&host, wanted, err));
    *kernels = npu_portable_kernels;
#if NPU_HOST_X86
    if (host != NPU_HOST_PORTABLE) {
        npu_use_avx2_moves(kernels);
        npu_use_avx2_arithmetic(kernels);
    }
    if (host == NPU_HOST_AVX512)
        npu_use_avx512(kernels);
#endif
    return NPU_OK;
}

static void *allocate(size_t bytes, bool *failed)
{
    void *memory = aligned_alloc(CACHE_LINE, (size_t)npu_round_up((int64_t)bytes, CACHE_LINE));
    *failed = *failed || !memory;
    return memory;
}

/* Each has room for the largest instruction. The host backs only the part that is used. */
static npu_status allocate_working_space(npu_storage *storage, size_t pes, size_t lrm_bytes,
                                         npu_error *err)
{
    /* A column of a stream has lines of two elements or more, and a short one at each end. */
    size_t lines = NPU_ACCUMULATORS * (lrm_bytes / 2 + 2) + pes;
    size_t deepest_octet = NPU_OCTET * (2 * lrm_bytes + 4);
    bool failed = false;
    storage->run_pitch = (size_t)npu_round_up((int64_t)lrm_bytes, CACHE_LINE) + NPU_OVERHANG;
    storage->lane_places = allocate(pes * sizeof(npu_place), &failed);
    storage->group_places = allocate(pes * sizeof(npu_place), &failed);
    storage->inner_places = allocate(lrm_bytes * sizeof(npu_place), &failed);
    storage->lines = allocate(lines * sizeof(npu_line), &failed);
    storage->threads = allocate(lrm_bytes * sizeof(uint8_t *), &failed);
    storage->spare_thread = allocate(pes, &failed);
    storage->runs = allocate(storage->run_pitch * NPU_OCTET, &failed);
    storage->packed_streams = allocate(2 * storage->run_pitch * NPU_GEMM_COLUMNS, &failed);
    storage->packed = allocate(NPU_PACKED_BYTES + NPU_PACKED_OCTETS * deepest_octet, &failed);
    return failed ? npu_fail_memory(err) : NPU_OK;
}

npu_status npu_storage_init(npu_storage *storage, const npu_structure *structure,
                            npu_host_kernels kernels, npu_error *err)
{
    uint32_t pes = (uint32_t)npu_pe_count(structure);
    uint32_t lrm_bytes = (uint32_t)structure->lrm_bytes;
    *storage = (npu_storage){.ocm_bytes = (uint32_t)structure->ocm_bytes};
    NPU_TRY(choose_kernels(&storage->kernels, kernels, err));
    storage->ocm = npu_pages_map(storage->ocm_bytes);
    if (!storage->ocm)
        return npu_fail_memory(err);
    NPU_TRY(npu_lrm_init(&storage->lrm, pes, lrm_bytes, err));
    NPU_TRY(npu_lrm_init(&storage->accumulators, pes, 4 * NPU_ACCUMULATORS, err));
    NPU_TRY(npu_lrm_init(&storage->tables, pes, 2 * NPU_TABLE_BYTES + lrm_bytes, err));
    return allocate_working_space(storage, pes, lrm_bytes, err);
}

void npu_storage_release(npu_storage *storage)
{
    npu_pages_unmap(storage->ocm, storage->ocm_bytes);
    npu_lrm_release(&storage->lrm);
    npu_lrm_release(&storage->accumulators);
    npu_lrm_release(&storage->tables);
    free(storage->lane_places);
    free(storage->group_places);
    free(storage->inner_places);
    free(storage->lines);
    free(storage->threads);
    free(storage->spare_thread);
    free(storage->runs);
    free(storage->packed_streams);
    free(storage->packed);
}
