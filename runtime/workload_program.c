/* A workload's program, which is one for each of its entries. */
#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

#include "base/math.h"
#include "runtime/program.h"

typedef struct {
    const npu_workload_entry *entry;
    npu_shared_graph *shared;
    const gpnpu_options *common;
    npu_entry_program *made;
    npu_hw hw;
} making;

static void share_entry(npu_scope *scope, void *user)
{
    const making *job = user;
    const gpnpu_options *options = npu_entry_options(scope, job->entry, job->common);
    npu_share_graph(scope, job->shared, job->entry->model, job->entry->inputs, options);
    job->shared->options = options;
}

void npu_share_workload(npu_scope *scope, npu_shared_graph *shared,
                        const npu_workload_file *workload, const gpnpu_inputs *inputs,
                        const gpnpu_options *options)
{
    npu_workload_check_common(scope, workload, inputs, options);
    shared->entries = NPU_NEW(scope, npu_shared_graph, workload->count);
    uint64_t hash = 0;
    for (size_t i = 0; i < workload->count; i++) {
        const npu_workload_entry *entry = &workload->entries[i];
        npu_shared_graph *own = &shared->entries[i];
        making job = {entry, own, .common = options};
        npu_check_in(scope, npu_scope_try(scope, share_entry, &job), entry->label);
        const double terms[] = {entry->rate, entry->deadline_ms, (double)entry->pinned,
                                (double)entry->core_count};
        uint64_t model = npu_shared_hash(own, entry->model);
        hash = XXH3_64bits_withSeed(terms, sizeof terms, hash);
        hash = XXH3_64bits_withSeed(&model, sizeof model, hash);
        if (entry->name)
            hash = XXH3_64bits_withSeed(entry->name, strlen(entry->name), hash);
    }
    shared->workload_hash = hash;
}

static void free_entry(void *user)
{
    npu_entry_program *made = user;
    npu_recording_free(&made->events.recording);
    npu_arena_free(&made->program.arena);
}

static void make_entry(npu_scope *scope, void *user)
{
    making *job = user;
    const npu_workload_entry *entry = job->entry;
    int64_t cores = job->hw.structure.num_cores;
    int64_t needed = entry->pinned ? npu_log2(entry->pinned) + 1 : entry->core_count;
    if (needed > cores)
        npu_throw(scope, NPU_ERR_INVALID,
                  "its cores need a chip of %" PRId64 ", and this has %" PRId64
                  "; raise --num-cores",
                  needed, cores);
    if (!npu_arena_defer(scope->arena, free_entry, job->made))
        npu_throw_memory(scope);
    job->hw.structure.num_cores = entry->core_count ? entry->core_count : cores;
    job->made->options = job->shared->options;
    npu_program_make(scope, &job->made->program, entry->model, &job->hw, entry->inputs,
                     job->made->options, job->shared);
}

void npu_make_workload(npu_scope *scope, gpnpu_program *program, const gpnpu_inputs *inputs,
                       const gpnpu_options *options)
{
    const npu_workload_file *workload = program->model->workload;
    if (!program->shared) {
        program->shared = NPU_NEW(scope, npu_shared_graph, 1);
        npu_share_graph(scope, program->shared, program->model, inputs, options);
    }
    program->entries = NPU_NEW(scope, npu_entry_program, workload->count);
    npu_program_info *info = &program->timed.info;
    *info = (npu_program_info){workload->name, program->shared->workload_hash, .batch_size = 1,
                               .steady_state = options->steady_state, .hw = program->hw};
    program->timed.prefetch = !options->disable_prefetch;
    double most_macs = -1;
    for (size_t i = 0; i < workload->count; i++) {
        const npu_workload_entry *entry = &workload->entries[i];
        making job = {entry, &program->shared->entries[i], options, &program->entries[i],
                      program->hw};
        npu_check_in(scope, npu_scope_try(scope, make_entry, &job), entry->label);
        const npu_program_info *own = &job.made->program.timed.info;
        double macs = entry->rate * (double)own->summary.network_macs;
        if (macs > most_macs) {
            most_macs = macs;
            info->precision = own->precision;
        }
    }
}
