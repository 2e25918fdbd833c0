/* A table of latencies that were measured on a real chip, and simulating its rows. */
#ifndef NPU_FIT_MEASUREMENTS_H
#define NPU_FIT_MEASUREMENTS_H

#include "fit/words.h"
#include "runtime/program.h"

typedef struct {
    const char *place;          /* for messages: "a.csv, line 3" */
    const char *name, *options; /* as written */
    double latency_ms;
    size_t first; /* the first row with this model and these options, which may be this one */
    gpnpu_model *model;
    npu_run_words words;
    npu_shared_graph shared;
    gpnpu_program first_plan; /* `model` is NULL until the row has been timed */
    npu_event_cache events;   /* of that */
    bool is_quick;            /* so that it is worth planning for each chip */
} npu_measured_run;

typedef struct {
    npu_measured_run *rows;
    size_t count, distinct;
} npu_measurements;

/* Opens no model yet. */
npu_measurements npu_read_measurements(npu_scope *scope, const char *path);

/* Imports each row's model, for as long as the scope's arena lasts, and adds the files that they
 * read to `sources`. The caller's interrupt function is passed on. */
void npu_open_measurements(npu_scope *scope, npu_measurements *table, const char *path,
                           const gpnpu_options *caller, npu_sources *sources);

typedef struct {
    double latency_ms;
    double mac_ms,
        memory_ms; /* its MACs, and reading its weights and inputs once, at their peaks */
    double calls;  /* that the driver starts: one, or several for a generation */
} npu_run_times;

/* What `gpnpu run --timing-only` gives on this chip, after the row's own hardware options.
 * Unless `plans_anew`, a plan that was made for another chip of this structure serves a long run,
 * which is quicker, and keeps one plan in memory for the row. */
npu_status npu_time_measured_run(npu_run_times *times, npu_measured_run *row, const npu_hw *chip,
                                 bool plans_anew, npu_error *err);

#endif
