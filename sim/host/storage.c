#include "sim/host/storage.h"

#include "base/sanitizer.h"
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
        npu_use_avx2_gemm(kernels);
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

/* Takes the next part. Without pages, it only counts. */
static void *take(npu_workspace *space, size_t bytes)
{
    size_t first = space->bytes;
    space->bytes += (size_t)npu_round_up((int64_t)bytes, CACHE_LINE) + CACHE_LINE;
    if (!space->pages)
        return NULL;
    NPU_FORBID_BYTES(space->pages + space->bytes - CACHE_LINE, CACHE_LINE);
    return space->pages + first;
}

static void lay_out_workspace(npu_workspace *space, size_t pes, size_t lrm_bytes)
{
    size_t row_bytes = (pes + NPU_ROW_PADDING) * sizeof(uint32_t);
    /* A column of a stream has lines of two elements or more, and a short one at each end. */
    size_t lines = NPU_ACCUMULATORS * (lrm_bytes / 2 + 2) + pes / NPU_PANEL;
    size_t deepest_octet = NPU_OCTET * (2 * lrm_bytes + 4);
    size_t packed_bytes = NPU_PACKED_BYTES + NPU_PACKED_OCTETS * deepest_octet;
    space->bytes = 0;
    space->field_pitch = pes + NPU_ROW_PADDING;
    space->lane_fields = take(space, (1 + NPU_PATTERN_GUARDS) * row_bytes);
    space->group_fields = take(space, (1 + NPU_PATTERN_GUARDS) * row_bytes);
    space->shifts = take(space, row_bytes);
    space->found = take(space, row_bytes);
    space->places = take(space, (lrm_bytes + pes) * sizeof(npu_place));
    space->parts = take(space, lrm_bytes * sizeof(npu_item_part));
    space->word_rows = take(space, (lrm_bytes + pes) * sizeof(uint32_t));
    space->lines = take(space, lines * sizeof(npu_line));
    space->tables[0] = take(space, NPU_ACCUMULATORS * row_bytes);
    space->tables[1] = take(space, NPU_ACCUMULATORS * row_bytes);
    space->run_pitch = 4 * lrm_bytes + NPU_OVERHANG;
    for (npu_column_space *part = space->columns; part < space->columns + NPU_MAC_PARTS; part++)
        *part = (npu_column_space){take(space, lines * sizeof(npu_line)),
                                   take(space, pes * sizeof(npu_place)), take(space, row_bytes),
                                   take(space, space->run_pitch * NPU_VECTOR_COLUMNS)};
    space->packed_streams = take(space, space->run_pitch * NPU_GEMM_COLUMNS);
    space->turned =
        take(space, 2 * sizeof(float) * NPU_CODES + space->run_pitch * NPU_VECTOR_COLUMNS * 2);
    space->block_sums =
        take(space, 2 * sizeof(uint32_t) * NPU_GEMM_COLUMNS * NPU_MOST_OCTETS * NPU_OCTET);
    space->packed = take(space, packed_bytes);
    space->staged = take(space, packed_bytes);
    space->excess = take(space, packed_bytes / sizeof space->excess->lanes * sizeof(npu_excess));
}

static bool allocate_workspace(npu_workspace *space, size_t pes, size_t lrm_bytes)
{
    lay_out_workspace(space, pes, lrm_bytes);
    space->pages = npu_pages_map_sparse(space->bytes);
    lay_out_workspace(space, pes, lrm_bytes);
    return space->pages;
}

static void free_workspace(const npu_workspace *space)
{
    if (space->pages)
        NPU_ALLOW_BYTES(space->pages, space->bytes);
    npu_pages_unmap(space->pages, space->bytes);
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
