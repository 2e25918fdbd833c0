/* The contents of external memory: disjoint pieces of a 64-bit address space. */
#ifndef NPU_MEM_EXTERNAL_H
#define NPU_MEM_EXTERNAL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

enum {
    NPU_PIECE_WRITABLE = 1,
    NPU_PIECE_CODE = 2,
    NPU_PIECE_ABSENT = 4,    /* has no bytes */
    NPU_PIECE_DEFERRED = 8,  /* has none until npu_piece_provide */
    NPU_PIECE_BORROWED = 16, /* even if it is writable */
};

typedef struct {
    uint64_t address, size;
    uint8_t *bytes; /* equal to `address` modulo 4, unless they are read-only and past 32 bits */
    unsigned flags;
    void *pages; /* that it owns, or NULL */
    /* Addresses whose bytes are not known, because a timing-only run skipped them. */
    uint64_t unknown_begin, unknown_end;
} npu_piece;

typedef struct {
    npu_piece *pieces;
    size_t count;
    uint64_t end; /* of the last piece */
} npu_external;

npu_status npu_external_init(npu_external *external, size_t most_pieces, npu_error *err);
/* Accepts a zeroed one. */
void npu_external_release(npu_external *external);

/* Adds `data_size` given bytes, then zeros, above the earlier pieces. Read-only data is borrowed.
 */
npu_status npu_external_add(npu_external *external, uint64_t address, uint64_t size,
                            const void *data, uint64_t data_size, unsigned flags, npu_error *err);

/* Gives a deferred piece its zeros. False if the host has no room. */
bool npu_piece_provide(npu_piece *piece);

static inline bool npu_piece_holds(const npu_piece *piece, uint64_t address, uint64_t size)
{
    return address - piece->address <= piece->size &&
           size <= piece->size - (address - piece->address);
}

static inline uint8_t *npu_piece_at(const npu_piece *piece, uint64_t address)
{
    return piece->bytes + (address - piece->address);
}

/* The piece that holds all of these bytes, or NULL. */
npu_piece *npu_external_find(const npu_external *external, uint64_t address, uint64_t size);

/* Widens the piece's unknown range to cover these bytes. */
void npu_piece_forget(npu_piece *piece, uint64_t address, uint64_t size);

/* How many bytes from `address` on are in the piece and known. */
static inline uint64_t npu_piece_known(const npu_piece *piece, uint64_t address)
{
    if (address >= piece->unknown_end)
        return piece->address + piece->size - address;
    return address < piece->unknown_begin ? piece->unknown_begin - address : 0;
}

/* External memory as DMA sees it. */
typedef struct {
    /* Whether all of the bytes exist in one piece, and can be written if `write`. If so, sets
     * *bytes to the first. `bytes` is NULL in a timing-only run, and *bytes where no value matters.
     */
    bool (*reach)(void *user, uint64_t address, uint64_t size, bool write, uint8_t **bytes);
    void *user;
} npu_external_port;

#endif
