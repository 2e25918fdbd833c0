#include "mem/sharing.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/math.h"
#include "hw/hw.h"
#include "mem/pages.h"
#include "mem/requests.h"

/* A byte's mark is 0 if it is unused, and else its one user + 1 or MANY_READERS. */
enum { USER_MASK = 0x7f, MANY_READERS = 0x7f, WRITTEN = 0x80 };
_Static_assert((int)NPU_MAX_CORES < MANY_READERS, "each core has a mark");
enum { BLOCK_BYTES = 4096 };

/* Marks from an earlier phase are stale, so a barrier need not clear them. */
typedef struct {
    uint64_t phase;
    uint8_t marks[BLOCK_BYTES];
} mark_block;

typedef struct {
    npu_dma_extent ring[NPU_DMA_QUEUE];
    uint32_t issued, outstanding;
} load_queue;

struct npu_sharing {
    const npu_external *external;
    uint64_t phase;
    load_queue loads[NPU_MAX_CORES];
    mark_block *blocks[]; /* for each piece; NULL if it cannot be written */
};

static size_t marks_size(const npu_piece *piece)
{
    return (size_t)(piece->size / BLOCK_BYTES + 1) * sizeof(mark_block);
}

npu_sharing *npu_sharing_create(const npu_external *external)
{
    npu_sharing *sharing = calloc(1, sizeof *sharing + external->count * sizeof(mark_block *));
    if (!sharing)
        return NULL;
    sharing->external = external;
    for (size_t i = 0; i < external->count; i++) {
        if (!(external->pieces[i].flags & NPU_PIECE_WRITABLE))
            continue;
        sharing->blocks[i] = npu_pages_map(marks_size(&external->pieces[i]));
        if (!sharing->blocks[i]) {
            npu_sharing_free(sharing);
            return NULL;
        }
    }
    return sharing;
}

void npu_sharing_free(npu_sharing *sharing)
{
    for (size_t i = 0; sharing && i < sharing->external->count; i++)
        npu_pages_unmap(sharing->blocks[i], marks_size(&sharing->external->pieces[i]));
    free(sharing);
}

static npu_status fail_hazard(unsigned core, uint64_t address, bool write, uint8_t mark,
                              npu_error *err)
{
    npu_phrase other = npu_phrase_of("core %d", (mark & USER_MASK) - 1);
    return npu_fail(err, NPU_ERR_FAULT,
                    "hazard: core %u %s external address 0x%" PRIx64
                    ", which %s %s; they need a `barrier` between them",
                    core, write ? "writes" : "reads", address,
                    mark == MANY_READERS ? "another core" : other.text,
                    mark & WRITTEN ? "writes" : "reads");
}

static size_t equal_marks(const uint8_t *marks, size_t size)
{
    if (memcmp(marks, marks + 1, size - 1) == 0)
        return size;
    size_t count = 1;
    while (marks[count] == marks[0])
        count++;
    return count;
}

static npu_status update_marks(uint8_t *marks, size_t size, unsigned core, uint64_t address,
                               bool write, npu_error *err)
{
    for (size_t done = 0, count; done < size; done += count) {
        uint8_t old = marks[done];
        bool alone = !old || (old & USER_MASK) == core + 1;
        if (!alone && (write || old & WRITTEN))
            return fail_hazard(core, address + done, write, old, err);
        count = equal_marks(marks + done, size - done);
        memset(marks + done, alone ? (int)(old | (core + 1) | (write ? WRITTEN : 0)) : MANY_READERS,
               count);
    }
    return NPU_OK;
}

npu_status npu_sharing_access(npu_sharing *sharing, unsigned core, uint64_t address, uint64_t size,
                              bool write, npu_error *err)
{
    for (uint64_t count; size; address += count, size -= count) {
        const npu_piece *piece = npu_external_find(sharing->external, address, 1);
        if (!piece)
            break;
        uint64_t offset = address - piece->address;
        count = size < piece->size - offset ? size : piece->size - offset;
        mark_block *blocks = sharing->blocks[piece - sharing->external->pieces];
        if (!blocks)
            continue;
        mark_block *block = &blocks[offset / BLOCK_BYTES];
        if (block->phase != sharing->phase)
            *block = (mark_block){.phase = sharing->phase};
        offset %= BLOCK_BYTES;
        count = count < BLOCK_BYTES - offset ? count : BLOCK_BYTES - offset;
        NPU_TRY(update_marks(block->marks + offset, count, core, address, write, err));
    }
    return NPU_OK;
}

static npu_status mark_runs(npu_sharing *sharing, unsigned core, const npu_dma_extent *extent,
                            bool write, npu_error *err)
{
    for (npu_run_walk runs = npu_run_walk_start(extent); runs.left; npu_run_walk_step(&runs))
        NPU_TRY(npu_sharing_access(sharing, core, runs.address, runs.bytes, write, err));
    return NPU_OK;
}

npu_status npu_sharing_transfer(npu_sharing *sharing, unsigned core, const npu_dma_extent *extent,
                                bool write, npu_error *err)
{
    load_queue *loads = &sharing->loads[core];
    if (!write) {
        loads->ring[loads->issued++ % NPU_DMA_QUEUE] = *extent;
        loads->outstanding += loads->outstanding < NPU_DMA_QUEUE;
    }
    return mark_runs(sharing, core, extent, write, err);
}

void npu_sharing_wait_for_loads(npu_sharing *sharing, unsigned core, uint32_t at_most)
{
    if (sharing->loads[core].outstanding > at_most)
        sharing->loads[core].outstanding = at_most;
}

void npu_sharing_barrier(npu_sharing *sharing)
{
    npu_error never; /* nothing is written yet in the new phase */
    sharing->phase++;
    for (unsigned core = 0; core < NPU_MAX_CORES; core++) {
        const load_queue *loads = &sharing->loads[core];
        for (uint32_t i = loads->issued - loads->outstanding; i != loads->issued; i++)
            mark_runs(sharing, core, &loads->ring[i % NPU_DMA_QUEUE], false, &never);
    }
}
