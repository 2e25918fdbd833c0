/* A beam search: each round halves one dimension of each of the best few blockings so far. */
#include "compiler/backend/blocking.h"

#include <math.h>
#include <string.h>

#include "base/math.h"
#include "compiler/backend/estimate.h"
#include "compiler/backend/memo.h"
#include "compiler/ir/access.h"

enum { BEAM = 3 };

/* Traffic that hides behind arithmetic still costs energy, and time at a lower bandwidth. */
#define HIDDEN_TRAFFIC_SHARE 0.5
/* Of the first input's and the last result's transfer, the neighbouring ops hide the rest. */
#define EXPOSED_SHARE 0.5
/* To issue a block's transfers and to wait for them. */
#define BLOCK_OVERHEAD 100.0
/* A further cut must gain this much, to be worth its code. */
#define WORTHWHILE 0.995

typedef struct {
    npu_blocking blocking;
    double cycles, loaded;
    double overflow; /* the room that it needs over the room there is; at most 1 if it fits */
} candidate;

typedef struct {
    const npu_placed_op *placed;
    const npu_costs *costs;
    int64_t room;
    bool loads_output; /* and then no transfer of it overlaps the work */
    uint64_t key;
    int staged[NPU_OPERANDS], staged_count;
} problem;

/* What a block costs, whatever the room and the bandwidth. */
typedef struct {
    double cycles;
    double too_many; /* its points over the most that a kernel has, or 1 */
    struct {
        double traffic, ocm_bytes;
    } copies[NPU_OPERANDS]; /* of the staged operands */
} block_cost;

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

/* By dimension: its blocks, and the same less the part by which the last is short. */
typedef struct {
    double whole[NPU_IR_MAX_DIMS], exact[NPU_IR_MAX_DIMS];
} block_counts;

/* How often a copy is made: once for each round of the innermost loop that moves it. */
static double copies_of(const npu_blocking *blocking, const block_counts *counts, int rank,
                        const npu_ir_access *access)
{
    double copies = 1;
    double loops = 1;
    for (int i = 0; i < rank; i++) {
        int d = (int)(uint8_t)blocking->order[i];
        bool moves = access->axis[d] != NPU_IR_NONE;
        loops *= moves ? counts->exact[d] : counts->whole[d];
        if (moves && counts->whole[d] > 1)
            copies = loops;
    }
    return copies;
}

static bool ends_the_weights(const npu_placed_op *placed, int32_t buffer)
{
    const npu_home *home = &placed->placement->homes[buffer];
    return home->weights_after < npu_min(home->traffic, home->bytes);
}

/* Of a first block's transfer or a last one's, the cycles that nothing hides. */
static double exposed_cycles(const problem *task, const block_cost *cost, int s)
{
    int operand = task->staged[s];
    int32_t buffer = npu_op_access(task->placed->op, operand)->buffer;
    double bytes = cost->copies[s].traffic;
    bool is_stored = npu_is_output(task->placed->op, operand);
    double moving =
        npu_estimate_transfers(task->costs, is_stored ? 0 : bytes, is_stored ? bytes : 0);
    const npu_ir_graph *graph = task->placed->graph;
    bool has_neighbour = is_stored || task->placed->op != graph->ops.items;
    if (graph->buffers.items[buffer].kind != NPU_IR_CONSTANT)
        return moving * (has_neighbour ? EXPOSED_SHARE : 1);
    /* Weights come ahead of time, the less so the more of the room they take. */
    double shows = moving * fmin(1, 2 * cost->copies[s].ocm_bytes / (double)task->room);
    /* After the last weights arrive, nothing hides the work on them. */
    return ends_the_weights(task->placed, buffer) ? fmax(shows, fmin(moving, cost->cycles)) : shows;
}

static void price(candidate *choice, const problem *task, const block_cost *cost,
                  const block_counts *counts, double compute, double exposed)
{
    const npu_ir_op *op = task->placed->op;
    double traffic[2] = {0, 0}; /* read, written */
    double room = 0;
    for (int s = 0; s < task->staged_count; s++) {
        double copies =
            copies_of(&choice->blocking, counts, op->rank, npu_op_access(op, task->staged[s]));
        traffic[npu_is_output(op, task->staged[s])] += cost->copies[s].traffic * copies;
        if (task->staged[s] == NPU_OUTPUT && task->loads_output)
            exposed += copies * (2 * task->costs->bandwidth->latency +
                                 npu_estimate_transfers(task->costs, cost->copies[s].traffic, 0));
        /* The next copy is made while this one is in use. */
        room += cost->copies[s].ocm_bytes * (copies > 1 ? 2 : 1);
    }
    double transfer = npu_estimate_transfers(task->costs, traffic[0], traffic[1]);
    choice->cycles =
        fmax(compute, transfer) + HIDDEN_TRAFFIC_SHARE * fmin(compute, transfer) + exposed;
    choice->blocking.room = (int64_t)room;
    choice->loaded = traffic[0];
    choice->overflow = room / (double)task->room;
}

static double score(const candidate *choice)
{
    return choice->cycles * fmax(1, choice->overflow);
}

static void find_cost(block_cost *cost, const npu_blocking *blocking, const problem *task)
{
    const npu_ir_op *op = task->placed->op;
    uint64_t key =
        npu_key_with(task->key, blocking->extent, (size_t)op->rank * sizeof *blocking->extent);
    size_t size = offsetof(block_cost, copies) + (size_t)task->staged_count * sizeof *cost->copies;
    if (npu_memo_recall(task->costs->memo, key, cost, size))
        return;
    npu_block block = npu_first_block(blocking);
    npu_kernel kernel;
    npu_footprint footprints[NPU_OPERANDS];
    cost->too_many = npu_block_limit_points(&block, op);
    npu_block_kernel(&kernel, footprints, task->placed, &block, true);
    cost->cycles = cost->too_many * npu_estimate_kernel(&kernel, task->costs);
    for (int s = 0; s < task->staged_count; s++) {
        cost->copies[s].traffic = npu_footprint_traffic(&footprints[task->staged[s]]);
        cost->copies[s].ocm_bytes = (double)footprints[task->staged[s]].ocm_bytes;
    }
    npu_memo_keep(task->costs->memo, key, cost, size);
}

/* Prices the extents of `choice`, and gives it the better loop order. */
static void evaluate(candidate *choice, const problem *task)
{
    const npu_ir_op *op = task->placed->op;
    block_cost cost;
    find_cost(&cost, &choice->blocking, task);
    block_counts counts;
    double compute = cost.cycles + BLOCK_OVERHEAD, exposed = 0;
    for (int d = 0; d < op->rank; d++) {
        counts.exact[d] = (double)op->extent[d] / (double)choice->blocking.extent[d];
        counts.whole[d] = (double)npu_ceil_div(op->extent[d], choice->blocking.extent[d]);
        compute *= counts.whole[d];
    }
    for (int s = 0; s < task->staged_count; s++)
        exposed += exposed_cycles(task, &cost, s);

    candidate other = *choice;
    order_loops(&choice->blocking, op, true);
    order_loops(&other.blocking, op, false);
    price(choice, task, &cost, &counts, compute, exposed);
    price(&other, task, &cost, &counts, compute, exposed);
    if (score(&other) < score(choice))
        *choice = other;
    if (cost.too_many > 1)
        choice->overflow = fmax(choice->overflow, 1) * cost.too_many;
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
    for (int s = 0; s < task->staged_count; s++) {
        int i = task->staged[s];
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
    return bytes <= task->room / NPU_ROOM_FOR_WHOLE_WEIGHTS &&
           npu_block_limit_points(&block, placed->op) == 1;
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

static uint64_t key_of(const problem *task)
{
    const npu_placed_op *placed = task->placed;
    int64_t places[1 + NPU_OPERANDS] = {2 * placed->route + task->loads_output};
    for (int i = 0; i < NPU_OPERANDS; i++) {
        const npu_ir_access *access = npu_op_access(placed->op, i);
        const npu_home *home = access ? &placed->placement->homes[access->buffer] : NULL;
        places[1 + i] = home && home->in_ocm ? home->row : -1;
    }
    return npu_key_with(
        npu_op_key(NPU_MEMO_BLOCK, placed->graph, placed->op, task->costs->structure), places,
        sizeof places);
}

npu_blocking npu_choose_blocking(npu_scope *scope, const npu_placed_op *placed,
                                 const npu_costs *costs, int64_t room)
{
    problem task = {placed, costs, .room = room};
    for (int i = 0; i < NPU_OPERANDS; i++)
        if (npu_operand_is_staged(placed, i))
            task.staged[task.staged_count++] = i;
    candidate beam[BEAM * NPU_IR_MAX_DIMS];
    candidate best = {.cycles = INFINITY};
    memcpy(best.blocking.extent, placed->op->extent, sizeof best.blocking.extent);
    order_loops(&best.blocking, placed->op, true);
    if (!limit_blocks(&best.blocking, placed->op) && needs_no_search(&task, &best.blocking))
        return best.blocking;

    task.loads_output = npu_operand_is_loaded(placed, NPU_OUTPUT);
    task.key = key_of(&task);
    beam[0] = best;
    evaluate(&beam[0], &task);
    double once = beam[0].loaded;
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
    best.blocking.reloaded_bytes = fmax(0, best.loaded - once);
    return best.blocking;
}
