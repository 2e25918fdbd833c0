#include "sim/host/storage.h"

#include <stdlib.h>

#include "mem/pages.h"
#include "sim/host/avx2.h"

enum { CACHE_LINE = 64 };

static void choose_kernels(npu_kernels *kernels, npu_host_kernels host)
{
    *kernels = npu_portable_kernels;
#if NPU_HOST_X86
    if (host != NPU_HOST_PORTABLE) {
        npu_use_avx2_moves(kernels);
        npu_use_avx2_strips(kernels);
        npu_use_avx2_mac(kernels);
        npu_use_avx2_vectors(kernels);
        npu_use_avx2_requant(kernels);
    }
    if (host == NPU_HOST_AVX512) {
        npu_use_avx512(kernels);
        npu_use_avx512_vectors(kernels);
    }
#else
    (void)host;
#endif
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
    size_t lines = NPU_ACCUMULATORS * (lrm_bytes / 2 + 2) + pes / NPU_PANEL;
    size_t deepest_octet = NPU_OCTET * (2 * lrm_bytes + 4);
    size_t packed_bytes = NPU_PACKED_BYTES + NPU_PACKED_OCTETS * deepest_octet;
    bool failed = false;
    space->field_pitch = pes + NPU_ROW_PADDING;
    space->lane_fields = allocate((1 + NPU_PATTERN_GUARDS) * row_bytes, &failed);
    space->group_fields = allocate((1 + NPU_PATTERN_GUARDS) * row_bytes, &failed);
    space->shifts = allocate(row_bytes, &failed);
    space->found = allocate(row_bytes, &failed);
    space->places = allocate((lrm_bytes + pes) * sizeof(npu_place), &failed);
    space->parts = allocate(lrm_bytes * sizeof(npu_item_part), &failed);
    space->lines = allocate(lines * sizeof(npu_line), &failed);
    space->tables[0] = allocate(NPU_ACCUMULATORS * row_bytes, &failed);
    space->tables[1] = allocate(NPU_ACCUMULATORS * row_bytes, &failed);
    space->run_pitch = 4 * lrm_bytes + NPU_OVERHANG;
    for (npu_column_space *part = space->columns; part < space->columns + NPU_MAC_PARTS; part++)
        *part = (npu_column_space){
            allocate(lines * sizeof(npu_line), &failed), allocate(pes * sizeof(npu_place), &failed),
            allocate(row_bytes, &failed), allocate(space->run_pitch * NPU_VECTOR_COLUMNS, &failed)};
    space->packed_streams = allocate(space->run_pitch * NPU_GEMM_COLUMNS, &failed);
    space->turned = allocate(
        2 * sizeof(float) * NPU_CODES + space->run_pitch * NPU_VECTOR_COLUMNS * 2, &failed);
    space->block_sums =
        allocate(2 * sizeof(uint32_t) * NPU_GEMM_COLUMNS * NPU_MOST_OCTETS * NPU_OCTET, &failed);
    space->packed = allocate(packed_bytes, &failed);
    space->staged = allocate(packed_bytes, &failed);
    return !failed;
}

static void free_workspace(const npu_workspace *space)
{
    void *parts[] = {space->lane_fields, space->group_fields,   space->shifts,
                     space->found,       space->places,         space->parts,
                     space->lines,       space->tables[0],      space->tables[1],
                     space->turned,      space->packed_streams, space->packed,
                     space->staged,      space->block_sums};
    for (size_t i = 0; i < NPU_MAC_PARTS; i++) {
        free(space->columns[i].lines);
        free(space->columns[i].places);
        free(space->columns[i].group_starts);
        free(space->columns[i].runs);
    }
    for (size_t i = 0; i < NPU_COUNT(parts); i++)
        free(parts[i]);
}

static npu_status allocate_pes(npu_array_data *storage, uint32_t pes, uint32_t lrm_bytes,
                               npu_error *err)
{
    if (!allocate_workspace(&storage->space, pes, lrm_bytes))
        return npu_fail_memory(err);
    NPU_TRY(npu_lrm_init(&storage->lrm, pes, lrm_bytes, err));
    NPU_TRY(npu_lrm_init(&storage->accumulators, pes, 4 * NPU_ACCUMULATORS, err));
    return npu_lrm_init(&storage->registers, pes, 4 * NPU_REGISTER_ROWS, err);
}

npu_status npu_array_data_init(npu_array_data *storage, const npu_structure *structure,
                               npu_host_kernels kernels, npu_error *err)
{
    *storage = (npu_array_data){.ocm_bytes = (uint32_t)structure->ocm_bytes,
                                .array_size = (uint32_t)structure->array_size,
                                .shares = 1};
    NPU_TRY(npu_host_resolve(&kernels, kernels, err));
    choose_kernels(&storage->kernels, kernels);
    storage->lane_kernels = npu_lane_kernels(kernels);
    storage->ocm = npu_pages_map(storage->ocm_bytes);
    if (!storage->ocm)
        return npu_fail_memory(err);
    return allocate_pes(storage, (uint32_t)npu_pe_count(structure), (uint32_t)structure->lrm_bytes,
                        err);
}

npu_status npu_array_data_init_share(npu_array_data *storage, const npu_array_data *whole,
                                     uint32_t share, uint32_t shares, npu_error *err)
{
    *storage = (npu_array_data){.kernels = whole->kernels,
                                .lane_kernels = whole->lane_kernels,
                                .ocm = whole->ocm,
                                .ocm_bytes = whole->ocm_bytes,
                                .array_size = whole->array_size,
                                .share = share,
                                .shares = shares};
    return allocate_pes(storage, whole->lrm.pes / shares, 4 * whole->lrm.rows, err);
}

void npu_array_data_release(npu_array_data *storage)
{
    if (storage->shares == 1)
        npu_pages_unmap(storage->ocm, storage->ocm_bytes);
    npu_lrm_release(&storage->lrm);
    npu_lrm_release(&storage->accumulators);
    npu_lrm_release(&storage->registers);
    free_workspace(&storage->space);
}
