#include "compiler/backend/prefetch.h"

#include <math.h>

#include "base/math.h"
#include "base/scratch.h"
#include "compiler/backend/estimate.h"

enum { WINDOW = 2 * NPU_DMA_QUEUE, MIN_PIECE_BYTES = 8192 };

/* A load that no task has waited for counts as done if it would be with so much slower a memory. */
#define CAUTION 2.0

/* Loads that take less of the OCM's time are not paced. */
#define LEAST_SHARE_TO_PACE 0.1
/* Those that are count on this share of a task's estimate, and come this many cycles early. */
#define SAFE_SHARE 0.9
#define LATENCY_MARGIN 500.0

typedef struct {
    npu_scope *scope;
    const npu_load *loads;
    size_t load_count;
    npu_issues issues;
    int64_t *slices_issued, *position; /* by load; the latter counts transfers up to its last */
    int64_t *ahead;                    /* by task: the change in bytes that are loaded ahead */
    double *arrived;                   /* by task: the bytes that could arrive before it starts */
    int64_t transfers, transfers_done;
    double queued; /* as `arrived`, for when the queue will be empty */
    /* The same with caution: when each of the last transfers is done, and when all are. */
    double done_by[NPU_DMA_QUEUE], all_done_by, latency;
    bool is_urgent; /* the memory has too little time to spare for standing idle */
    /* The next task after the current one that loads tiles of attention, and the bytes for later
     * tasks that may still go before those. */
    int64_t attending;
    double may_precede;
    /* If loads are paced. By task: the bytes that could arrive before it during tasks that spare
     * the OCM, and as `arrived`, when the next task starts that does not. By load: the most of the
     * former before which it and all later ones would still be in time. */
    double *spared, *crowded, *latest;
} orderer;

static double bytes_of(const npu_load *load, int64_t slices)
{
    return load->traffic * (double)slices / (double)load->slices;
}

static int64_t slices_left(const orderer *state, size_t index)
{
    return state->loads[index].slices - state->slices_issued[index];
}

static void issue(orderer *state, int64_t task, size_t index, int64_t slices)
{
    const npu_load *load = &state->loads[index];
    int64_t first = state->slices_issued[index];
    if (!slices)
        return;
    if (!first) {
        state->ahead[task] += load->ocm_bytes;
        state->ahead[load->task] -= load->ocm_bytes;
    }
    NPU_PUSH(state->scope, &state->issues, (npu_load_issue){task, load, {first, first + slices}});
    state->slices_issued[index] += slices;
    state->all_done_by = fmax(state->all_done_by, state->arrived[task] + CAUTION * state->latency) +
                         CAUTION * bytes_of(load, slices);
    for (int64_t i = 0; i < npu_min(load->transfers, NPU_DMA_QUEUE); i++)
        state->done_by[(state->transfers + i) % NPU_DMA_QUEUE] = state->all_done_by;
    state->transfers += load->transfers;
    state->position[index] = state->transfers;
    state->queued += bytes_of(load, slices);
}

/* A load that found the queue full would stop the control core. */
static bool fits_queue(const orderer *state, int64_t task, const npu_load *load)
{
    int64_t must_be_done = state->transfers + load->transfers - NPU_DMA_QUEUE;
    return must_be_done <= state->transfers_done ||
           (state->is_urgent && must_be_done <= state->transfers &&
            state->done_by[(must_be_done - 1) % NPU_DMA_QUEUE] <= state->arrived[task]);
}

/* `deadline` is as `queued`. */
static void prefetch(orderer *state, int64_t task, size_t first, double deadline)
{
    double passed = 0;
    for (size_t i = first; i < state->load_count && i < first + WINDOW; i++) {
        const npu_load *load = &state->loads[i];
        int64_t left = slices_left(state, i);
        if (!left)
            continue;
        if (load->ready > task) {
            passed += load->traffic;
            deadline = fmin(deadline, state->arrived[load->task] - passed);
            continue;
        }
        if (!fits_queue(state, task, load))
            return;
        bool can_wait = state->latest && state->latest[i] >= state->spared[task + 1];
        bool precedes = load->task > state->attending;
        double allowed = deadline - state->queued;
        if (can_wait)
            allowed = fmin(allowed, state->crowded[task] - state->queued);
        if (precedes) {
            double left_idle =
                2 * state->arrived[state->attending] - state->arrived[task] - state->queued;
            allowed = fmin(allowed, fmin(state->may_precede, left_idle));
        }
        int64_t slices = bytes_of(load, left) <= allowed ? left
                         : allowed >= MIN_PIECE_BYTES    ? (int64_t)(allowed / bytes_of(load, 1))
                                                         : 0;
        issue(state, task, i, slices);
        state->may_precede -= precedes ? bytes_of(load, slices) : 0;
        if (slices < left)
            return;
    }
}

/* Attention's tiles queue behind all that was loaded ahead. There should be enough of that to keep
 * the memory busy until attention starts, but room in the OCM for more when it ends. */
static void find_attention(orderer *state, const npu_schedule *schedule, int64_t task,
                           const npu_costs *costs)
{
    const npu_block_task *tasks = schedule->tasks.items;
    int64_t count = (int64_t)schedule->tasks.count, next = task + 1;
    while (next < count && !(tasks[next].route == NPU_ATTENDED && tasks[next].local_bytes))
        next++;
    state->attending = next;
    state->may_precede = fmin(2 * (state->arrived[next] - state->arrived[task + 1]),
                              (double)costs->structure->ocm_bytes / 4);
}

/* A fast load takes the OCM from the flows for much of its time. So where room does not hold
 * loads back, they go during tasks that can spare it, as far as those suffice. */
static void pace_loads(orderer *state, const npu_schedule *schedule, const npu_costs *costs)
{
    const npu_block_task *tasks = schedule->tasks.items;
    size_t count = schedule->tasks.count;
    double bandwidth = 1 / npu_estimate_transfers(costs, 1, 0);
    int64_t largest = 0;
    for (size_t i = 0; i < state->load_count; i++)
        largest = npu_max(largest, state->loads[i].ocm_bytes);
    if (schedule->ocm_end + largest > costs->structure->ocm_bytes ||
        bandwidth < LEAST_SHARE_TO_PACE * (double)npu_ocm_port_bytes(costs->structure))
        return;
    state->spared = NPU_NEW(state->scope, double, count + 1);
    state->crowded = NPU_NEW(state->scope, double, count + 1);
    state->latest = NPU_NEW(state->scope, double, state->load_count);
    for (size_t t = 0; t < count; t++)
        state->spared[t + 1] =
            state->spared[t] + (tasks[t].spares_ocm ? SAFE_SHARE * bandwidth * tasks[t].cycles : 0);
    state->crowded[count] = INFINITY;
    for (size_t t = count; t-- > 0;)
        state->crowded[t] = tasks[t].spares_ocm ? state->crowded[t + 1] : state->arrived[t];
    double latest = INFINITY;
    for (size_t i = state->load_count; i-- > 0;) {
        const npu_load *load = &state->loads[i];
        latest =
            fmin(latest, state->spared[load->task] - LATENCY_MARGIN * bandwidth) - load->traffic;
        state->latest[i] = latest = load->follows_store ? -INFINITY : latest;
    }
}

npu_issues npu_order_loads(npu_scope *scope, npu_schedule *schedule, const npu_costs *costs)
{
    npu_block_task *tasks = schedule->tasks.items;
    int64_t count = (int64_t)schedule->tasks.count;
    /* Each load has a last piece, and each task issues at most one other. */
    npu_issues room = {.capacity = schedule->loads.count + schedule->tasks.count};
    room.items = NPU_NEW(scope, npu_load_issue, room.capacity);
    npu_scratch scratch = npu_scratch_begin(scope);
    orderer state = {.scope = scope,
                     .issues = room,
                     .loads = schedule->loads.items,
                     .load_count = schedule->loads.count,
                     .slices_issued = NPU_NEW(scope, int64_t, schedule->loads.count),
                     .position = NPU_NEW(scope, int64_t, schedule->loads.count),
                     .ahead = NPU_NEW(scope, int64_t, (size_t)count),
                     .arrived = NPU_NEW(scope, double, (size_t)count + 1)};
    double bandwidth = 1 / npu_estimate_transfers(costs, 1, 0);
    state.latency = bandwidth * costs->bandwidth->latency;
    for (int64_t t = 0; t < count; t++)
        state.arrived[t + 1] = state.arrived[t] + bandwidth * tasks[t].cycles;

    double traffic = 0;
    for (size_t i = 0; i < state.load_count; i++)
        traffic += state.loads[i].traffic;
    state.is_urgent = CAUTION * traffic > state.arrived[count];

    pace_loads(&state, schedule, costs);

    npu_scratch_leave(scratch);

    size_t next = 0;
    find_attention(&state, schedule, -1, costs);
    int64_t urgent = -1; /* the next task that issues loads of its own */
    for (int64_t t = 0; t < count; t++) {
        int64_t needed = state.transfers_done;
        for (; next < state.load_count && state.loads[next].task == t; next++) {
            issue(&state, t, next, slices_left(&state, next));
            needed = npu_max(needed, state.position[next]);
        }
        /* A task that waits for the last load in the queue finds the queue empty. */
        state.queued =
            needed == state.transfers ? state.arrived[t] : fmax(state.queued, state.arrived[t]);
        while (urgent < t || (urgent < count && !tasks[urgent].loads_itself))
            urgent++;
        if (t == state.attending) {
            /* Its tiles come after all earlier loads, so the queue is empty. */
            needed = state.transfers_done = state.transfers;
            state.queued = state.arrived[t];
            find_attention(&state, schedule, t, costs);
        }
        prefetch(&state, t, next, urgent < count ? state.arrived[urgent] : INFINITY);
        state.transfers_done = needed;
    }
    int64_t ahead = 0;
    for (int64_t t = 0; t < count; t++) {
        ahead += state.ahead[t];
        tasks[t].ocm_bytes += ahead;
    }
    npu_scratch_end(scratch);
    return state.issues;
}
