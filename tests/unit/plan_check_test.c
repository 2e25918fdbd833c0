/* The verifier of plans, against plans of random graphs that are each spoilt in one way. */
#include "compiler/backend/memo.h"
#include "compiler/backend/partition.h"
#include "compiler/backend/plan_check.h"
#include "compiler/ir/tabulate.h"
#include "tests/unit/ir_support.h"
#include "tests/unit/random_graph.h"

enum { CORES = 2, GRAPHS = 150 };

typedef struct {
    npu_structure structure;
    npu_core_plan plans[CORES];
} planned;

static void plan(npu_scope *scope, planned *out, uint64_t seed)
{
    *out = (planned){.structure = npu_hw_default().structure};
    out->structure.num_cores = CORES;
    out->structure.ocm_bytes = 256 << 10;
    npu_ir_graph *graph = random_graph(scope, seed);
    npu_ir_tabulate(scope, graph);
    const npu_hw hw = npu_hw_default();
    const npu_bandwidth bandwidth = npu_bandwidth_of(&hw);
    const npu_costs costs = {&out->structure, &bandwidth, npu_memo_new(scope),
                             npu_room_for_tensors(&out->structure), 1};
    const npu_workload *work = npu_partition(scope, graph, &costs);
    const npu_backend_options options = {0};
    uint64_t spilled = 0;
    for (int core = 0; core < CORES; core++) {
        npu_plan_core(scope, &out->plans[core], &work[core], &costs, &options, spilled, NULL);
        npu_schedule_core(scope, &out->plans[core], &costs, &options);
        spilled += out->plans[core].placement.spill_bytes;
    }
}

static void check(npu_scope *scope, void *user)
{
    const planned *this = user;
    npu_check_plans(scope, this->plans, &this->structure);
}

/* `spoil` changes the first core's plan, or returns false if that gives it no occasion. */
static void assert_caught(npu_scope *scope, bool (*spoil)(npu_core_plan *), const char *expected)
{
    int spoilt = 0;
    for (uint64_t seed = 0; seed < GRAPHS; seed++) {
        planned this;
        plan(scope, &this, seed);
        check(scope, &this);
        if (!spoil(this.plans))
            continue;
        assert_throws(scope, check, &this, expected);
        spoilt++;
    }
    ck_assert_int_gt(spoilt, 0);
}

/* NULL unless the operand has elements, in the OCM or out of it as asked. */
static npu_home *home_of(const npu_core_plan *plan, const npu_block_task *task, int operand,
                         bool in_ocm)
{
    const npu_ir_access *access = npu_op_access(&plan->work.graph.ops.items[task->op], operand);
    if (!access || npu_range_is_empty(npu_access_span(access, 0)))
        return NULL;
    npu_home *home = &plan->placement.homes[access->buffer];
    return home->in_ocm == in_ocm ? home : NULL;
}

static bool write_over_an_input(npu_core_plan *plan)
{
    for (npu_block_task *task = plan->schedule.tasks.items; task < NPU_END(plan->schedule.tasks);
         task++) {
        npu_home *in = home_of(plan, task, 0, true), *out = home_of(plan, task, NPU_OUTPUT, true);
        if (in && out && in != out && plan->work.graph.ops.items[task->op].kind != NPU_IR_MAP) {
            out->ocm_address = in->ocm_address;
            return true;
        }
    }
    return false;
}

static bool load_over_a_result(npu_core_plan *plan)
{
    for (npu_load *load = plan->schedule.loads.items; load < NPU_END(plan->schedule.loads);
         load++) {
        npu_block_task *task = &plan->schedule.tasks.items[load->task];
        npu_home *out = home_of(plan, task, NPU_OUTPUT, true);
        if (!out || !load->transfers)
            continue;
        for (npu_block_task *each = task;
             each < NPU_END(plan->schedule.tasks) && each->op == task->op; each++)
            each->copies[load->operand] = (int32_t)out->ocm_address;
        return true;
    }
    return false;
}

static bool load_late(npu_core_plan *plan)
{
    if (!plan->issues.count)
        return false;
    npu_load_issue *last = NPU_END(plan->issues) - 1;
    last->before_task = last->load->task + 1;
    return last->load->transfers;
}

static bool load_before_a_barrier(npu_core_plan *plan)
{
    const npu_ir_graph *graph = &plan->work.graph;
    for (npu_load_issue *issue = plan->issues.items; issue < NPU_END(plan->issues); issue++) {
        int32_t op = plan->schedule.tasks.items[issue->load->task].op;
        int32_t buffer = npu_op_access(&graph->ops.items[op], issue->load->operand)->buffer;
        if (issue->load->transfers && graph->buffers.items[buffer].kind == NPU_IR_OUTPUT &&
            plan->work.epochs.items[op] > plan->work.epochs.items[0]) {
            issue->before_task = 0;
            return true;
        }
    }
    return false;
}

static bool shrink_a_result(npu_core_plan *plan)
{
    if (!plan->work.graph.ops.count)
        return false;
    const npu_ir_access *output = &plan->work.graph.ops.items[0].output;
    plan->work.graph.buffers.items[output->buffer].count = npu_access_span(output, 0).end - 1;
    return true;
}

static bool leave_the_ocm(npu_core_plan *plan)
{
    npu_home *home = home_of(plan, plan->schedule.tasks.items, NPU_OUTPUT, true);
    if (home)
        home->ocm_address = 256 << 10;
    return home;
}

static bool misplace_a_port(npu_core_plan *plan)
{
    plan->placement.homes[plan->work.graph.outputs.items[0].buffer].ext_address -= 64;
    return true;
}

SCOPED_TEST(live_reservations_may_not_overlap)
{
    assert_caught(scope, write_over_an_input, "overlaps");
    assert_caught(scope, load_over_a_result, "overlaps");
    assert_caught(scope, misplace_a_port, "in external memory");
}

SCOPED_TEST(a_block_is_loaded_after_it_is_written_and_before_it_is_used)
{
    assert_caught(scope, load_late, "is used before all of it is loaded");
    assert_caught(scope, load_before_a_barrier, "is loaded before it is written");
}

SCOPED_TEST(a_use_stays_within_its_buffer_and_the_memory)
{
    assert_caught(scope, shrink_a_result, "is used beyond its ends");
    assert_caught(scope, leave_the_ocm, "lies outside the OCM");
}

NPU_RUN_TESTS("plan check", live_reservations_may_not_overlap,
              a_block_is_loaded_after_it_is_written_and_before_it_is_used,
              a_use_stays_within_its_buffer_and_the_memory)
