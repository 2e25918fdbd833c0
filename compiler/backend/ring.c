#include "compiler/backend/ring.h"

#include "base/math.h"

/* With fewer blocks, the deeper prefetch that the whole OCM allows is worth its code. */
enum { LEAST_BLOCKS = 64, USUAL_PLACES = 4 };
/* Loads must be this far ahead to hide their latency. */
enum { LEAST_RING_BYTES = 64 << 10 };

static bool changes_with_block(const npu_ir_op *op, int operand, const npu_blocking *blocking)
{
    for (int d = 0; d < op->rank; d++)
        if (blocking->extent[d] < op->extent[d] &&
            npu_op_access(op, operand)->axis[d] != NPU_IR_NONE)
            return true;
    return false;
}

static void place_ring(npu_ring *ring, npu_skyline *skyline, int64_t address)
{
    ring->address = address;
    int soonest = 0;
    for (int i = 0; i < ring->count; i++) {
        ring->free_from[i] = npu_skyline_free_from(skyline, address + i * ring->pitch, ring->pitch);
        soonest = ring->free_from[i] < ring->free_from[soonest] ? i : soonest;
    }
    ring->turn = (soonest + ring->count - 1) % ring->count;
    npu_skyline_set(skyline, address, ring->count * ring->pitch, NPU_HELD);
}

bool npu_open_rings(npu_ring rings[NPU_OPERANDS], npu_skyline *skyline, const npu_placed_op *placed,
                    const npu_op_plan *plan)
{
    if (plan->blocks < LEAST_BLOCKS)
        return false;
    npu_block block = npu_first_block(&plan->blocking);
    int64_t bytes[2] = {0, 0}; /* of one copy of the operands that stay, and of those that change */
    for (int i = 0; i < NPU_OPERANDS; i++) {
        if (!npu_operand_is_staged(placed, i))
            continue;
        npu_operand operand;
        npu_footprint footprint;
        npu_block_operand(&operand, &footprint, placed, i, &block, true);
        rings[i].pitch = footprint.ocm_bytes;
        bytes[changes_with_block(placed->op, i, &plan->blocking)] += footprint.ocm_bytes;
    }
    int places = USUAL_PLACES;
    while (places < NPU_MOST_RING_PLACES && places * bytes[true] < LEAST_RING_BYTES)
        places *= 2;
    npu_roof room = {0, NPU_HELD};
    for (; places >= 2; places--) {
        room = npu_skyline_find(skyline, bytes[false] + places * bytes[true], 0);
        if (room.free_from != NPU_HELD)
            break;
    }
    if (room.free_from == NPU_HELD)
        return false;
    for (int i = 0; i < NPU_OPERANDS; i++) {
        if (!npu_operand_is_staged(placed, i))
            continue;
        rings[i].count = changes_with_block(placed->op, i, &plan->blocking) ? places : 1;
        place_ring(&rings[i], skyline, room.begin);
        room.begin += rings[i].count * rings[i].pitch;
    }
    return true;
}

npu_roof npu_ring_take(npu_ring *ring)
{
    ring->turn = (ring->turn + 1) % ring->count;
    return (npu_roof){ring->address + ring->turn * ring->pitch, ring->free_from[ring->turn]};
}

void npu_close_ring(npu_ring *ring, npu_skyline *skyline)
{
    for (int i = 0; i < ring->count; i++)
        npu_skyline_set(skyline, ring->address + i * ring->pitch, ring->pitch, ring->free_from[i]);
    ring->count = 0;
}
