#include "runtime/rtl/rtl.h"

#include <inttypes.h>
#include <string.h>

#include "runtime/execute/ports.h"
#include "runtime/rtl/build.h"
#include "runtime/rtl/job_file.h"
#include "runtime/rtl/profile.h"
#include "runtime/rtl/progress.h"

/* A core that takes this much longer than predicted has hung. */
enum { SLOWEST_RATIO = 4, SLOWEST_EXTRA_CYCLES = 100000 };

typedef struct {
    const npu_ready_run *ready;
    npu_execution predicted, result;
    npu_machine *machine; /* only holds the memory */
    npu_bench_job *job;
} rtl_run;

/* What the program prints is to come from the RTL, so only the simulator's log gets through. */
static void print_log(void *user, int stream, const char *bytes, size_t size)
{
    const npu_console *printer = &((rtl_run *)user)->ready->options->printer;
    if (stream == GPNPU_LOG && printer->write)
        printer->write(printer->user, stream, bytes, size);
}

static void print_output(const npu_console *printer, gpnpu_stream stream, npu_bytes text)
{
    if (text.size && printer->write)
        printer->write(printer->user, (int)stream, (const char *)text.data, text.size);
}

static void check_options(npu_scope *scope, const npu_ready_run *ready)
{
    const gpnpu_options *options = ready->options;
    const char *other = options->timing_only        ? "--timing-only, a replay or a sweep"
                        : options->debugs           ? "--gdb"
                        : options->trace            ? "--trace"
                        : options->log_instructions ? "--log-instructions; it has --waveform"
                        : ready->program->info.steady_state ? "--steady-state"
                                                            : NULL;
    if (other)
        npu_throw(scope, NPU_ERR_UNSUPPORTED, "--rtl does not go with %s", other);
}

static npu_phrase describe_progress(const void *user)
{
    const rtl_run *run = user;
    return npu_phrase_of("cycle %" PRIu64 " of about %" PRIu64, run->job->cycles,
                         run->predicted.profile.cycles);
}

static void check_ending(npu_scope *scope, const npu_bench_job *job)
{
    static const char *const endings[NPU_BENCH_ENDINGS] = {
        [NPU_BENCH_ILLEGAL_INSTRUCTION] = "an instruction that it lacks",
        [NPU_BENCH_BREAKPOINT] = "a breakpoint",
        [NPU_BENCH_LAUNCH] = "a launch",
        [NPU_BENCH_TRAP] = "a PE's trap",
        [NPU_BENCH_SYSTEM_CALL] = "a system call that it lacks",
        [NPU_BENCH_STRAY_STORE] = "a store outside the program's memory",
        [NPU_BENCH_STRAY_REGION] = "a region that does not exist",
        [NPU_BENCH_PRINT_FROM_OCM] = "printing text from the OCM, which its host cannot read",
        [NPU_BENCH_TOO_LONG] = "its limit of cycles",
    };
    if (job->ending)
        npu_throw(scope, NPU_ERR_FAULT,
                  "the RTL stopped at %s, at 0x%08x in cycle %" PRIu64
                  ", though the simulator runs this program to its end",
                  endings[job->ending], job->pc, job->cycles);
}

static void keep_waveform(npu_scope *scope, const char *written, const char *path)
{
    npu_bytes bytes;
    npu_check(scope, npu_file_map(&bytes, written, scope->arena, scope->err));
    npu_check(scope, npu_file_write(path, bytes.data, bytes.size, scope->err));
}

static void run_bench(npu_scope *scope, rtl_run *run, const npu_program *program)
{
    const npu_ready_run *ready = run->ready;
    const char *folder = npu_scratch_folder(scope), *waveform = ready->options->waveform;
    const char *job_path = npu_format(scope, "%s/job", folder);
    const char *waveform_path = npu_format(scope, "%s/waveform.vcd", folder);
    npu_words command = {0};
    NPU_WORDS(scope, &command, npu_rtl_build(scope, ready->hw, ready->options), job_path);
    if (waveform)
        NPU_WORDS(scope, &command, waveform_path);
    run->job = npu_job_file_create(scope, job_path, program, ready->hw, run->machine);
    run->job->most_cycles = SLOWEST_RATIO * run->predicted.profile.cycles + SLOWEST_EXTRA_CYCLES;
    npu_process_result bench =
        npu_rtl_run_tool(scope, &command, "running the RTL",
                         (npu_rtl_progress){ready->options, describe_progress, run});
    print_output(&ready->options->printer, GPNPU_STDOUT, bench.output);
    print_output(&ready->options->printer, GPNPU_STDERR, bench.errors);
    if (waveform)
        keep_waveform(scope, waveform_path, waveform);
    check_ending(scope, run->job);
    npu_job_file_read_back(run->job, run->machine);
}

static void measure(npu_scope *scope, void *user)
{
    rtl_run *run = user;
    const npu_ready_run *ready = run->ready;
    const npu_program *program =
        ready->with_weights ? ready->with_weights(scope, ready->user) : ready->program;
    npu_check(scope, npu_machine_create(&run->machine, program, &ready->hw->structure,
                                        &(npu_machine_options){0}, scope->err));
    for (size_t i = 0; i < program->input_count; i++)
        npu_load_input(scope, run->machine, &program->inputs[i], &ready->bindings[i],
                       npu_input_seed(ready->options->seed, i));
    run_bench(scope, run, program);
    run->result = run->predicted;
    run->result.exit_status = (int)(run->job->exit_status & 0xff);
    run->result.outputs = NPU_NEW(scope, npu_tensor, program->output_count);
    for (size_t i = 0; i < program->output_count; i++)
        run->result.outputs[i] = npu_read_output(scope, run->machine, &program->outputs[i]);
    npu_profile_stretch(&run->result.profile, npu_bench_region_cycles(run->job));
}

static bool same_bits(const npu_tensor *a, const npu_tensor *b)
{
    int64_t bytes = npu_tensor_bytes(a->type, &a->shape);
    return bytes == npu_tensor_bytes(b->type, &b->shape) &&
           memcmp(a->data, b->data, (size_t)bytes) == 0;
}

static const char *compare(npu_scope *scope, const rtl_run *run)
{
    const char *outputs = run->result.exit_status != run->predicted.exit_status
                              ? "another exit status"
                          : run->ready->program->output_count ? "the same outputs"
                                                              : "the same exit status";
    for (size_t i = run->ready->program->output_count; i-- > 0;)
        if (!same_bits(&run->result.outputs[i], &run->predicted.outputs[i]))
            outputs = npu_format(scope, "another value of '%s'", run->result.outputs[i].name);
    uint64_t cycles = run->predicted.profile.cycles;
    return npu_format(scope,
                      "outputs and cycles are the RTL's, and causes and activity the simulator's, "
                      "which gives %s in %" PRIu64 " cycles (%+.2f%%)",
                      outputs, cycles, 100 * ((double)cycles / (double)run->job->cycles - 1));
}

npu_execution npu_execute_on_rtl(npu_scope *scope, const npu_ready_run *ready,
                                 const char **comparison)
{
    check_options(scope, ready);
    npu_rtl_check_hardware(scope, ready->hw);
    rtl_run run = {.ready = ready};
    gpnpu_options quiet = *ready->options;
    quiet.printer = (npu_console){print_log, &run};
    npu_ready_run simulated = *ready;
    simulated.options = &quiet;
    run.predicted = npu_execute(scope, &simulated);
    if (run.predicted.profile.site_count)
        npu_throw(scope, NPU_ERR_UNSUPPORTED,
                  "the RTL has no launches, and this program launches a kernel; drop --rtl");
    npu_status status = npu_scope_try(scope, measure, &run);
    npu_machine_free(run.machine);
    npu_check(scope, status);
    *comparison = compare(scope, &run);
    return run.result;
}
