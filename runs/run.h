/* The result of a run, fresh or from the store. */
#ifndef NPU_RUNS_RUN_H
#define NPU_RUNS_RUN_H

#include "api/api.h"
#include "base/tensor.h"
#include "guard/sources.h"
#include "prof/store/store.h"
#include "runtime/execute/event_cache.h"

/* Where more of a stored run can be read. */
typedef struct {
    npu_store *store;
    int64_t id;
    bool is_scratch;         /* so the id means nothing to the user */
    const npu_record *whole; /* a sweep's point with the details that were not stored; or NULL */
} npu_run_source;

struct gpnpu_run {
    npu_arena arena; /* empty for a run that belongs to a selection */
    npu_record record;
    npu_run_source source; /* of one that belongs to a selection */
    int exit_status;
    const char *trace_failure; /* why the host could not write its trace; or NULL */
    bool has_outputs;
    npu_tensor *outputs;
    size_t output_count;
    npu_sources sources;
};

const npu_record **npu_records_of(npu_scope *scope, const gpnpu_run *const *runs, size_t count);

/* As a timing-only gpnpu_program_run, under any hardware with the program's structure. The record
 * lives in the scope's arena. `cache` is NULL, or for runs that differ only in that hardware. */
npu_record npu_time_program(npu_scope *scope, gpnpu_program *program, const npu_hw *hw,
                            const gpnpu_inputs *inputs, const gpnpu_options *options,
                            npu_event_cache *cache);

/* That record before anything is measured. */
npu_record npu_identify_run(npu_scope *scope, gpnpu_program *program, const npu_hw *hw,
                            const gpnpu_inputs *inputs, const gpnpu_options *options);

/* What those two do for a workload: they work out every figure of a record that has been begun,
 * and hash what decides them. */
void npu_run_entries(npu_scope *scope, npu_record *record, gpnpu_program *program,
                     const gpnpu_options *options);
uint64_t npu_hash_entries(npu_scope *scope, gpnpu_program *program, const npu_hw *hw,
                          const gpnpu_options *options);

#endif
