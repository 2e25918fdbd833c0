#include "mem/external.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "mem/pages.h"

enum { WORD_BYTES = 4 };
#define MOST_MAPPED_BYTES (SIZE_MAX / 4)

npu_status npu_external_init(npu_external *external, size_t most_pieces, npu_error *err)
{
    *external = (npu_external){.pieces = calloc(most_pieces + 1, sizeof(npu_piece))};
    return external->pieces ? NPU_OK : npu_fail_memory(err);
}

void npu_external_release(npu_external *external)
{
    for (size_t i = 0; i < external->count; i++)
        npu_pages_unmap(external->pieces[i].pages, external->pieces[i].size + WORD_BYTES);
    free(external->pieces);
    *external = (npu_external){0};
}

static npu_status copy_into_pages(npu_piece *piece, const void *data, uint64_t data_size,
                                  npu_error *err)
{
    if (piece->size <= MOST_MAPPED_BYTES)
        piece->pages = npu_pages_map(piece->size + WORD_BYTES);
    if (!piece->pages)
        return npu_fail(err, NPU_ERR_HOST,
                        "the host has no room for %" PRIu64 " bytes of external memory",
                        piece->size);
    piece->bytes = (uint8_t *)piece->pages + piece->address % WORD_BYTES;
    if (data_size)
        memcpy(piece->bytes, data, data_size);
    return NPU_OK;
}

bool npu_piece_provide(npu_piece *piece)
{
    return piece->bytes || copy_into_pages(piece, NULL, 0, &(npu_error){0}) == NPU_OK;
}

npu_status npu_external_add(npu_external *external, uint64_t address, uint64_t size,
                            const void *data, uint64_t data_size, unsigned flags, npu_error *err)
{
    if (size == 0)
        return NPU_OK;
    if (size > UINT64_MAX - address || data_size > size || address < external->end)
        return npu_fail(err, NPU_ERR_INVALID,
                        "the segment at 0x%" PRIx64 " is out of order or has an impossible size",
                        address);
    if (!data && data_size && !(flags & NPU_PIECE_ABSENT))
        return npu_fail(err, NPU_ERR_INVALID,
                        "the segment at 0x%" PRIx64 " was given without its bytes", address);
    npu_piece piece = {.address = address, .size = size, .flags = flags};
    /* No code or descriptor lies past 32 bits, so weights there stay as they lie in their file. */
    bool aligned = address > UINT32_MAX || ((uintptr_t)data - address) % WORD_BYTES == 0;
    if (flags & NPU_PIECE_ABSENT)
        npu_piece_forget(&piece, address, size);
    else if (flags & NPU_PIECE_BORROWED ||
             (!(flags & NPU_PIECE_WRITABLE) && data_size == size && aligned))
        piece.bytes = (uint8_t *)data;
    else if (!(flags & NPU_PIECE_DEFERRED))
        NPU_TRY(copy_into_pages(&piece, data, data_size, err));
    external->pieces[external->count++] = piece;
    external->end = address + size;
    return NPU_OK;
}

npu_piece *npu_external_find(const npu_external *external, uint64_t address, uint64_t size)
{
    size_t low = 0;
    size_t high = external->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (external->pieces[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == 0 || !npu_piece_holds(&external->pieces[low - 1], address, size))
        return NULL;
    return &external->pieces[low - 1];
}

void npu_piece_forget(npu_piece *piece, uint64_t address, uint64_t size)
{
    if (piece->unknown_end == 0 || address < piece->unknown_begin)
        piece->unknown_begin = address;
    if (address + size > piece->unknown_end)
        piece->unknown_end = address + size;
}
