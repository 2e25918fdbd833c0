#include "compiler/backend/forecast.h"

#include <math.h>

#include "compiler/ir/body.h"

/* Loads are issued no further ahead than this many of those that tasks wait for. */
enum { PENDING = 4 * NPU_DMA_QUEUE };
enum { READS, WRITES };

typedef struct {
    const npu_core_plan *plan;
    size_t task, issue;
    double now, free_from[2]; /* by direction: when its own queue will be empty */
    double earlier_store;     /* when the one before the last is done */
    double arrivals[PENDING]; /* of the loads, by their number */
    size_t next_load;
    double body_starts[NPU_IR_MAX_NESTED_LOOPS];
    int depth;
} core_clock;

typedef struct {
    npu_bandwidth bandwidth;
    double queues; /* that share a direction */
    double free_from[2];
} memory_clock;

/* Gives when it is done. */
static double transfer(memory_clock *memory, core_clock *core, int direction, double bytes,
                       double start)
{
    const npu_bandwidth *bandwidth = &memory->bandwidth;
    double *shared = &memory->free_from[bandwidth->is_shared ? READS : direction];
    double *own = &core->free_from[direction];
    double alone = bytes / (direction == READS ? bandwidth->read : bandwidth->write);
    *shared = fmax(*shared, start) + alone;
    /* Queues take turns, so none waits for all that the others hold. */
    start = fmax(*own, start);
    *own = fmax(fmin(*shared, start + alone * memory->queues),
                start + fmax(alone, bytes / bandwidth->each_core));
    return *own + bandwidth->latency;
}

static void issue_loads(memory_clock *memory, core_clock *core)
{
    const npu_core_plan *plan = core->plan;
    for (; core->issue < plan->issues.count; core->issue++) {
        const npu_load_issue *issue = &plan->issues.items[core->issue];
        const npu_load *load = issue->load;
        if (issue->before_task != (int64_t)core->task)
            return;
        if (load->follows_store && load->ready == issue->before_task)
            core->now = fmax(core->now, core->free_from[WRITES] + memory->bandwidth.latency);
        double share = (double)(issue->slices.end - issue->slices.begin) / (double)load->slices;
        core->arrivals[(size_t)(load - plan->schedule.loads.items) % PENDING] =
            transfer(memory, core, READS, load->traffic * share, core->now);
    }
}

/* A body is listed once. */
static void count_passes(core_clock *core, const npu_ir_op *op)
{
    if (op->kind == NPU_IR_BEGIN) {
        core->body_starts[core->depth++] = core->now;
        return;
    }
    double passes = op->choices ? op->even_passes : fmax(op->passes, 1);
    core->now += (passes - 1) * (core->now - core->body_starts[--core->depth]);
}

static void do_task(memory_clock *memory, core_clock *core)
{
    const npu_schedule *schedule = &core->plan->schedule;
    const npu_block_task *task = &schedule->tasks.items[core->task];
    const npu_op_plan *how = &core->plan->ops[task->op];
    /* What it loads itself goes before what is loaded ahead. */
    double fetched = how->own_loads > 0 ? transfer(memory, core, READS,
                                                   how->own_loads / (double)how->blocks, core->now)
                                        : 0;
    issue_loads(memory, core);
    for (; core->next_load < schedule->loads.count &&
           schedule->loads.items[core->next_load].task == (int64_t)core->task;
         core->next_load++)
        core->now = fmax(core->now, core->arrivals[core->next_load % PENDING]);
    double stored = task->stored + how->own_stores / (double)how->blocks;
    /* A result's copy takes the place of the one before the last. Those of an output queue up in
     * half of the free OCM. */
    const npu_ir_graph *graph = &core->plan->work.graph;
    double place_free = task->stored > 0 ? core->earlier_store : 0;
    if (graph->buffers.items[graph->ops.items[task->op].output.buffer].kind == NPU_IR_OUTPUT) {
        const npu_placement *placement = &core->plan->placement;
        double room = (double)(placement->staging_end - placement->resident_end[task->op]) / 2;
        place_free = fmin(place_free, core->free_from[WRITES] - room / memory->bandwidth.write);
    }
    core->now = fmax(fmax(core->now, place_free) + task->cycles, fetched);
    if (stored > 0) {
        core->earlier_store = core->free_from[WRITES];
        transfer(memory, core, WRITES, stored, core->now);
    }
    if (npu_ir_is_loop(&core->plan->work.graph.ops.items[task->op]))
        count_passes(core, &core->plan->work.graph.ops.items[task->op]);
    core->task++;
}

/* The one that is furthest behind, of those with work left before the barrier. */
static core_clock *next_core(core_clock *cores, int count, int32_t epoch)
{
    core_clock *next = NULL;
    for (core_clock *core = cores; core < cores + count; core++) {
        const npu_core_plan *plan = core->plan;
        if (core->task < plan->schedule.tasks.count &&
            plan->work.epochs.items[plan->schedule.tasks.items[core->task].op] == epoch &&
            (!next || core->now < next->now))
            next = core;
    }
    return next;
}

double npu_forecast(const npu_plan *plan, npu_bandwidth bandwidth)
{
    memory_clock memory = {.bandwidth = bandwidth};
    core_clock cores[NPU_MAX_CORES];
    int count = (int)plan->recipe.structure.num_cores;
    memory.queues = count * (memory.bandwidth.is_shared ? 2 : 1);
    for (int i = 0; i < count; i++)
        cores[i] = (core_clock){.plan = &plan->cores[i]};
    double end = 0;
    for (int32_t epoch = 0; epoch <= plan->cores->work.barriers; epoch++) {
        for (core_clock *core; (core = next_core(cores, count, epoch));)
            do_task(&memory, core);
        for (int i = 0; i < count; i++)
            end = fmax(end,
                       fmax(cores[i].now, cores[i].free_from[WRITES] + memory.bandwidth.latency));
        for (int i = 0; i < count; i++)
            cores[i].now = end;
    }
    return end;
}
