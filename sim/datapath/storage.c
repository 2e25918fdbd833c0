#include "sim/datapath/storage.h"

#include <stdlib.h>

#include "mem/pages.h"

enum { CACHE_LINE = 64 };

static npu_status choose_kernels(npu_kernels *kernels, npu_host_kernels wanted, npu_error *err)
{
    npu_host_kernels host;
    NPU_TRY(npu_host_resolve(&host, wanted, err));
    *kernels = npu_portable_kernels;
#if NPU_HOST_X86
    if (host != NPU_HOST_PORTABLE) {
        npu_use_avx2_moves(kernels);
        npu_use_avx2_strips(kernels);
        npu_use_avx2_mac(kernels);
        npu_use_avx2_requant(kernels);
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

static bool allocate_workspace(npu_workspace *space, size_t pes, size_t lrm_bytes)
{
    size_t row_bytes = (pes + NPU_ROW_PADDING) * sizeof(uint32_t);
    /* A column of a stream has lines of two elements or more, and a short one at each end. */
    size_t lines = NPU_ACCUMULATORS * (lrm_bytes / 2 + 2);
    size_t deepest_octet = NPU_OCTET * (2 * lrm_bytes + 4);
    size_t packed_bytes = NPU_PACKED_BYTES + NPU_PACKED_OCTETS * deepest_octet;
    bool failed = false;
    space->field_pitch = pes + NPU_ROW_PADDING;
    space->lane_fields = allocate((1 + NPU_PATTERN_GUARDS) * row_bytes, &failed);
    space->group_fields = allocate((1 + NPU_PATTERN_GUARDS) * row_bytes, &failed);
    space->shifts = allocate(row_bytes, &failed);
    space->found = allocate(row_bytes, &failed);
    space->places = allocate((lrm_bytes + pes) * sizeof(npu_place), &failed);
    space->parts = allocate(lrm_bytes * sizeof(npu_part), &failed);
    space->lines = allocate(lines * sizeof(npu_line), &failed);
    space->tables[0] = allocate(NPU_ACCUMULATORS * row_bytes, &failed);
    space->tables[1] = allocate(NPU_ACCUMULATORS * row_bytes, &failed);
    space->run_pitch = (size_t)npu_round_up((int64_t)lrm_bytes, CACHE_LINE) + NPU_OVERHANG;
    space->runs = allocate(space->run_pitch * NPU_GEMM_COLUMNS, &failed);
    space->packed_streams = allocate(2 * space->run_pitch * NPU_GEMM_COLUMNS, &failed);
    space->packed = allocate(packed_bytes, &failed);
    space->staged = allocate(packed_bytes, &failed);
    return !failed;
}

static void free_workspace(const npu_workspace *space)
{
    void *parts[] = {space->lane_fields, space->group_fields,   space->shifts,
                     space->found,       space->places,         space->parts,
                     space->lines,       space->tables[0],      space->tables[1],
                     space->runs,        space->packed_streams, space->packed,
                     space->staged};
    for (size_t i = 0; i < NPU_COUNT(parts); i++)
        free(parts[i]);
}

npu_status npu_storage_init(npu_storage *storage, const npu_structure *structure,
                            const npu_machine_options *options, npu_error *err)
{
    uint32_t pes = (uint32_t)npu_pe_count(structure);
    uint32_t lrm_bytes = (uint32_t)structure->lrm_bytes;
    *storage = (npu_storage){.ocm_bytes = (uint32_t)structure->ocm_bytes, .crew = options->crew};
    NPU_TRY(choose_kernels(&storage->kernels, options->host_kernels, err));
    storage->ocm = npu_pages_map(storage->ocm_bytes);
    storage->workspaces = calloc(npu_crew_size(storage->crew), sizeof(npu_workspace));
    if (!storage->ocm || !storage->workspaces)
        return npu_fail_memory(err);
    for (uint32_t i = 0; i < npu_crew_size(storage->crew); i++)
        if (!allocate_workspace(&storage->workspaces[i], pes, lrm_bytes))
            return npu_fail_memory(err);
    NPU_TRY(npu_lrm_init(&storage->lrm, pes, lrm_bytes, err));
    return npu_lrm_init(&storage->accumulators, pes, 4 * NPU_ACCUMULATORS, err);
}

void npu_storage_release(npu_storage *storage)
{
    npu_pages_unmap(storage->ocm, storage->ocm_bytes);
    npu_lrm_release(&storage->lrm);
    npu_lrm_release(&storage->accumulators);
    for (uint32_t i = 0; storage->workspaces && i < npu_crew_size(storage->crew); i++)
        free_workspace(&storage->workspaces[i]);
    free(storage->workspaces);
}
