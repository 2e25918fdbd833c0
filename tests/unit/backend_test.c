/* Compiled random graphs, on random hardware, against the IR's interpreter. The machine faults on a
 * missing wait, so these check the synchronization too. GPNPU_TEST_GRAPHS sets how many. */
#include <check.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/math.h"
#include "compiler/backend/backend.h"
#include "compiler/ir/interpret.h"
#include "compiler/ir/print.h"
#include "compiler/ir/tabulate.h"
#include "compiler/ir/verify.h"
#include "sim/machine.h"
#include "tests/unit/random_graph.h"

enum { DEFAULT_GRAPHS = 150 };

/* Sums up each core's path through the code, and the addresses of its transfers. */
static npu_status digest_events(void *user, const npu_event *events, size_t count, npu_error *err)
{
    (void)err;
    uint64_t *digests = user;
    for (const npu_event *event = events; event < events + count; event++) {
        bool is_dma = event->kind == NPU_EVENT_DMA_LOAD || event->kind == NPU_EVENT_DMA_STORE;
        digests[event->core] =
            (digests[event->core] + event->pc + (is_dma ? event->dma.address : 0)) * 0x100000001b3u;
    }
    return NPU_OK;
}

static npu_hw hardware_for(uint64_t seed)
{
    uint64_t bits = (seed + 1) * 0xD1B54A32D192ED03u >> 32;
    npu_hw hw = npu_hw_default();
    hw.structure.array_size = 4 << bits % 5;
    hw.structure.macs_per_pe = 8 << bits / 5 % 3;
    hw.structure.lrm_bytes = 1024 * (int64_t[]){1, 1, 3, 4, 64}[bits / 15 % 5];
    hw.structure.ocm_bytes = 1024 * (int64_t[]){256, 256, 300, 1024, 16384}[bits / 75 % 5];
    hw.structure.num_cores = (int64_t[]){1, 1, 2, 3, 8}[bits / 375 % 5];
    return hw;
}

/* A float's zero may have either sign. */
static uint32_t element_at(const void *data, npu_dtype type, int64_t index)
{
    int bytes = npu_dtype_bytes(type);
    uint32_t bits = 0;
    memcpy(&bits, (const char *)data + index * bytes, (size_t)bytes);
    return npu_dtype_is_float(type) && bits == 1u << (8 * bytes - 1) ? 0 : bits;
}

static void *port_memory(npu_machine *machine, const npu_port *port)
{
    return npu_machine_memory(
        machine, port->address,
        (uint64_t)(npu_shape_count(&port->shape) * npu_dtype_bytes(port->device_type)));
}

static void compare(npu_scope *scope, const npu_port *port, const void *got, const void *expected)
{
    for (int64_t i = 0; i < npu_shape_count(&port->shape); i++)
        if (element_at(got, port->type, i) != element_at(expected, port->type, i))
            npu_throw(scope, NPU_ERR_FAULT, "%s[%lld] is %#x; expected %#x", port->name,
                      (long long)i, element_at(got, port->type, i),
                      element_at(expected, port->type, i));
}

static void free_machine(void *machine)
{
    npu_machine_free(machine);
}

typedef struct {
    uint64_t seed;
    const char *ir;
} trial;

static npu_machine *execute(npu_scope *scope, const npu_program *program, const npu_ir_graph *graph,
                            void **data, bool timing_only, uint64_t *digests)
{
    npu_machine *machine;
    npu_check(scope, npu_machine_create(
                         &machine, program, &program->info.hw.structure,
                         &(npu_machine_options){.timing_only = timing_only, .check = !timing_only},
                         scope->err));
    ck_assert(npu_arena_defer(scope->arena, free_machine, machine));
    for (size_t i = 0; i < graph->inputs.count; i++) {
        const npu_port *port = &program->inputs[i];
        if (!timing_only || port->decides_timing)
            memcpy(port_memory(machine, port), data[graph->inputs.items[i].buffer],
                   (size_t)(npu_shape_count(&port->shape) * npu_dtype_bytes(port->type)));
    }
    npu_event_sink sink = {.consume = digest_events, .user = digests};
    npu_check(scope, npu_machine_run(machine, sink, scope->err));
    return machine;
}

static void check_summary(const npu_compile_summary *summary, const npu_structure *structure)
{
    ck_assert_uint_le(summary->max_ocm_bytes, structure->ocm_bytes);
    ck_assert_uint_le(summary->max_lrm_bytes, structure->lrm_bytes);
    if (structure->num_cores == 1 && summary->min_ocm_bytes <= (uint64_t)structure->ocm_bytes)
        ck_assert_uint_eq(summary->max_temp_ext_bytes, 0);
}

static void run_trial(npu_scope *scope, void *user)
{
    trial *this = user;
    npu_hw hw = hardware_for(this->seed);
    npu_ir_graph *graph = random_graph(scope, this->seed);
    npu_ir_tabulate(scope, graph);
    npu_ir_verify(scope, graph);
    this->ir = npu_ir_print(scope, graph);
    void **data = NPU_NEW(scope, void *, graph->buffers.count);
    for (size_t i = 0; i < graph->inputs.count; i++) {
        int32_t index = graph->inputs.items[i].buffer;
        data[index] = (void *)random_graph_input(scope, &graph->buffers.items[index], i);
    }
    npu_backend_options options = {.disable_prefetch = this->seed % 7 == 0,
                                   .steady_state = this->seed % 11 == 0};
    npu_program *program = npu_backend_compile(scope, graph, &hw, &options);
    check_summary(&program->info.summary, &hw.structure);

    uint64_t timed[NPU_MAX_CORES] = {0};
    uint64_t full[NPU_MAX_CORES] = {0};
    npu_backend_attach_timing_weights(scope, program, graph);
    execute(scope, program, graph, data, true, timed);
    npu_backend_attach_weights(scope, program, graph);
    npu_machine *machine = execute(scope, program, graph, data, false, full);
    ck_assert_mem_eq(timed, full, sizeof full);

    npu_ir_interpret(scope, graph, data);
    for (size_t i = 0; i < graph->outputs.count; i++)
        compare(scope, &program->outputs[i], port_memory(machine, &program->outputs[i]),
                data[graph->outputs.items[i].buffer]);
}

START_TEST(compiled_graphs_match_the_interpreter)
{
    npu_arena arena = {0};
    npu_error err;
    trial this = {(uint64_t)_i, ""};
    npu_status status = npu_scope_run(&arena, &err, run_trial, &this);
    if (status != NPU_OK)
        fprintf(stderr, "seed %d:\n%s\n", _i, this.ir);
    npu_arena_free(&arena);
    ck_assert_msg(status == NPU_OK, "seed %d: %s", _i, err.message);
}
END_TEST

int main(void)
{
    const char *graphs = getenv("GPNPU_TEST_GRAPHS");
    Suite *suite = suite_create("backend");
    TCase *tests = tcase_create("random graphs");
    tcase_set_timeout(tests, 120);
    tcase_add_loop_test(tests, compiled_graphs_match_the_interpreter, 0,
                        graphs ? (int)strtol(graphs, NULL, 10) : DEFAULT_GRAPHS);
    suite_add_tcase(suite, tests);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed != 0;
}
