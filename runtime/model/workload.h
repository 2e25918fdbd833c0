/* A workload file: the models that one chip runs, and how often. docs/workloads.md describes it. */
#ifndef NPU_RUNTIME_MODEL_WORKLOAD_H
#define NPU_RUNTIME_MODEL_WORKLOAD_H

#include "inputs/inputs.h"
#include "runtime/options/options.h"

enum { NPU_MOST_ENTRIES = 64 };

typedef struct {
    const char *label;  /* for messages: "w.json: entry 2 (kws.tflite)" */
    const char *name;   /* that the file gives it; or NULL */
    const char *source; /* as gpnpu_model_open takes it */
    double rate, deadline_ms;
    uint64_t pinned;    /* a bit for each core; 0 if it is not pinned */
    int64_t core_count; /* that it takes; 0 for all */
    gpnpu_options options;
    gpnpu_inputs *inputs;
    const gpnpu_model *model; /* for the caller to open */
} npu_workload_entry;

typedef struct npu_workload_file {
    const char *name;
    npu_workload_entry *entries;
    size_t count;
} npu_workload_file;

/* Whether `path` is a file of JSON that is meant as one. */
bool npu_is_workload_file(npu_scope *scope, const char *path);

npu_workload_file *npu_workload_read(npu_scope *scope, const char *path);

/* The entry's options, and over them those of `common` that compiling heeds. */
gpnpu_options *npu_entry_options(npu_scope *scope, const npu_workload_entry *entry,
                                 const gpnpu_options *common);

/* Throws for an option or input that no entry can take. */
void npu_workload_check_common(npu_scope *scope, const npu_workload_file *workload,
                               const gpnpu_inputs *inputs, const gpnpu_options *common);

#endif
