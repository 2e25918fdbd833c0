/* A beam search: each round halves one dimension of each of the best few blockings so far. */
#include "compiler/backend/blocking.h"

#include <math.h>
#include <string.h>

#include "base/math.h"
#include "compiler/backend/estimate.h"
#include "compiler/ir/access.h"

enum { BEAM = 3 };

/* Traffic that hides behind arithmetic still costs energy, and time at a lower bandwidth. */
#define HIDDEN_TRAFFIC_SHARE 0.5
/* A further cut must gain this much, to be worth its code. */
#define WORTHWHILE 0.995

typedef struct {
    npu_blocking blocking;
    double cycles;
    double overflow; /* the room that it needs over the room there is; at most 1 if it fits */
} candidate;

typedef struct {
    const npu_placed_op *placed;
    const npu_costs *costs;
    int64_t room;
} problem;

npu_block npu_first_block(const npu_blocking *blocking)
{
    npu_block block = {0};
    memcpy(block.extent, blocking->extent, sizeof block.extent);
    return block;
}

void npu_next_block(npu_block *block, const npu_blocking *blocking, const npu_ir_op *op)
{
    for (int i = op->rank; i-- > 0;) {
        int d = (int)(uint8_t)blocking->order[i];
        block->start[d] += blocking->extent[d];
        bool more = block->start[d] < op->extent[d];
        if (!more)
            block->start[d] = 0;
        block->extent[d] = npu_min(blocking->extent[d], op->extent[d] - block->start[d]);
        if (more)
            return;
    }
}

static void order_loops(npu_blocking *blocking, const npu_ir_op *op, bool rows_outside)
{
    const npu_ir_role roles[] = {NPU_IR_PARALLEL, rows_outside ? NPU_IR_ROW : NPU_IR_COLUMN,
                                 rows_outside ? NPU_IR_COLUMN : NPU_IR_ROW, NPU_IR_REDUCED_DIM};
    int count = 0;
    for (size_t r = 0; r < NPU_COUNT(roles); r++)
        for (int d = 0; d < op->rank; d++)
            if (op->role[d] == roles[r])
                blocking->order[count++] = (int8_t)d;
}

/* How often a copy is made: once for each round of the innermost loop that moves it. `exact` leaves
 * out the part by which the last block of a dimension is short. */
static double copies_of(const npu_blocking *blocking, const npu_ir_op *op,
                        const npu_ir_access *access, bool exact)
{
    double copies = 1;
    double loops = 1;
    for (int i = 0; i < op->rank; i++) {
        int d = (int)(uint8_t)blocking->order[i];
        bool moves = !access || access->axis[d] != NPU_IR_NONE;
        int64_t blocks = npu_ceil_div(op->extent[d], blocking->extent[d]);
        loops *=
            moves && exact ? (double)op->extent[d] / (double)blocking->extent[d] : (double)blocks;
        if (moves && blocks > 1)
            copies = loops;
    }
    return copies;
}

static bool ends_the_weights(const npu_placed_op *placed, int32_t buffer)
{
    const npu_home *home = &placed->placement->homes[buffer];
    return home->weights_after < home->traffic;
}

static void price(candidate *choice, const problem *task, const npu_footprint *footprints,
                  double block_cycles)
{
    const npu_ir_op *op = task->placed->op;
    double traffic[2] = {0, 0}; /* read, written */
    double exposed = 0;
    double room = 0;
    for (int i = 0; i < NPU_OPERANDS; i++) {
        if (!npu_operand_is_staged(task->placed, i))
            continue;
        const npu_ir_access *access = npu_op_access(op, i);
        double bytes = npu_footprint_traffic(&footprints[i]);
        double copies = copies_of(&choice->blocking, op, access, true);
        bool is_weight = task->placed->graph->buffers.items[access->buffer].kind == NPU_IR_CONSTANT;
        traffic[i == NPU_OUTPUT] += bytes * copies;
        /* Weights come ahead of time, the less so the more of the room they take. */
        double crowding = fmin(1, 2 * (double)footprints[i].ocm_bytes / (double)task->room);
        double moving = npu_estimate_transfers(task->costs, i == NPU_OUTPUT ? 0 : bytes,
                                               i == NPU_OUTPUT ? bytes : 0);
        double shows = moving * (is_weight ? crowding : 1);
        /* After the last weights arrive, nothing hides the work on them. */
        if (is_weight && ends_the_weights(task->placed, access->buffer))
            shows = fmax(shows, fmin(moving, block_cycles));
        exposed += shows;
        /* The next copy is made while this one is in use. */
        room += (double)footprints[i].ocm_bytes * (copies > 1 ? 2 : 1);
    }
    double blocks = copies_of(&choice->blocking, op, NULL, false);
    double compute = blocks * block_cycles;
    double transfer = npu_estimate_transfers(task->costs, traffic[0], traffic[1]);
    choice->cycles =
        fmax(compute, transfer) + HIDDEN_TRAFFIC_SHARE * fmin(compute, transfer) + exposed;
    choice->blocking.room = (int64_t)room;
    choice->overflow = room / (double)task->room;
}

static double score(const candidate *choice)
{
    return choice->cycles * fmax(1, choice->overflow);
}

/* Prices the extents of `choice`, and gives it the better loop order. */
static void evaluate(candidate *choice, const problem *task)
{
    const npu_ir_op *op = task->placed->op;
    npu_block block = npu_first_block(&choice->blocking);
    npu_kernel kernel;
    npu_footprint footprints[NPU_OPERANDS];
    double too_many = npu_block_limit_points(&block, op);
    npu_block_kernel(&kernel, footprints, task->placed, &block, true);
    double block_cycles = too_many * npu_estimate_kernel(&kernel, task->costs);

    candidate other = *choice;
    order_loops(&choice->blocking, op, true);
    order_loops(&other.blocking, op, false);
    price(choice, task, footprints, block_cycles);
    price(&other, task, footprints, block_cycles);
    if (score(&other) < score(choice))
        *choice = other;
    choice->overflow = too_many > 1 ? fmax(choice->overflow, 1) * too_many : choice->overflow;
}

/* Halves are whole OCM lines where the extent allows it. */
static int64_t half_of(int64_t extent)
{
    int64_t half = npu_ceil_div(extent, 2);
    return extent > 4LL * NPU_OCM_BANK_BYTES ? npu_round_up(half, NPU_OCM_BANK_BYTES) : half;
}

static bool is_known(const candidate *seen, int count, const candidate *choice)
{
    for (int i = 0; i < count; i++)
        if (!memcmp(seen[i].blocking.extent, choice->blocking.extent,
                    sizeof choice->blocking.extent))
            return true;
    return false;
}

/* Replaces the beam with its children, best first, and returns how many there are. */
static int advance(candidate *beam, int count, const problem *task)
{
    candidate parents[BEAM];
    int parent_count = (int)npu_min(count, BEAM);
    memcpy(parents, beam, (size_t)parent_count * sizeof *beam);
    count = 0;
    for (int p = 0; p < parent_count; p++) {
        for (int d = 0; d < task->placed->op->rank; d++) {
            candidate child = parents[p];
            child.blocking.extent[d] = half_of(child.blocking.extent[d]);
            if (parents[p].blocking.extent[d] == 1 || npu_ir_is_in_atom(task->placed->op, d) ||
                is_known(beam, count, &child))
                continue;
            evaluate(&child, task);
            if (isinf(child.cycles))
                continue;
            int at = count++;
            for (; at > 0 && score(&child) < score(&beam[at - 1]); at--)
                beam[at] = beam[at - 1];
            beam[at] = child;
        }
    }
    return count;
}

/* Weights that leave room for the next ones need no cutting, since they come ahead of time. */
static bool needs_no_search(const problem *task, npu_blocking *whole)
{
    const npu_placed_op *placed = task->placed;
    npu_block block = npu_first_block(whole);
    int64_t bytes = 0;
    for (int i = 0; i < NPU_OPERANDS; i++) {
        if (!npu_operand_is_staged(placed, i))
            continue;
        int32_t buffer = npu_op_access(placed->op, i)->buffer;
        if (placed->graph->buffers.items[buffer].kind != NPU_IR_CONSTANT ||
            ends_the_weights(placed, buffer))
            return false;
        npu_operand operand;
        npu_footprint footprint;
        npu_block_operand(&operand, &footprint, placed, i, &block, true);
        bytes += footprint.ocm_bytes;
    }
    whole->room = bytes;
    return bytes <= task->room / 4 && npu_block_limit_points(&block, placed->op) == 1;
}

/* Applies a directive's limits, and says whether they cut the op. */
static bool limit_blocks(npu_blocking *blocking, const npu_ir_op *op)
{
    bool cuts = false;
    for (int d = 0; d < op->rank; d++) {
        if (op->largest_block[d] && op->largest_block[d] < blocking->extent[d] &&
            !npu_ir_is_in_atom(op, d)) {
            blocking->extent[d] = op->largest_block[d];
            cuts = true;
        }
    }
    return cuts;
}

npu_blocking npu_choose_blocking(npu_scope *scope, const npu_placed_op *placed,
                                 const npu_costs *costs, int64_t room)
{
    const problem task = {placed, costs, room};
    candidate beam[BEAM * NPU_IR_MAX_DIMS];
    candidate best = {.cycles = INFINITY};
    memcpy(best.blocking.extent, placed->op->extent, sizeof best.blocking.extent);
    order_loops(&best.blocking, placed->op, true);
    if (!limit_blocks(&best.blocking, placed->op) && needs_no_search(&task, &best.blocking))
        return best.blocking;

    beam[0] = best;
    evaluate(&beam[0], &task);
    for (int count = 1; count > 0; count = advance(beam, count, &task)) {
        bool promising = isinf(best.cycles);
        for (int i = 0; i < count; i++) {
            if (beam[i].cycles >= best.cycles * WORTHWHILE)
                continue;
            promising = true;
            if (beam[i].overflow <= 1)
                best = beam[i];
        }
        if (!promising)
            break;
    }
    if (isinf(best.cycles))
        npu_throw(scope, NPU_ERR_UNSUPPORTED,
                  "region '%s' indexes an axis that does not fit in the %lld kB of OCM that are "
                  "free there; a larger OCM would work",
                  placed->graph->regions.items[placed->op->region].name, (long long)(room / 1024));
    return best.blocking;
}
