/* A model made ready for some hardware. */
#ifndef NPU_RUNTIME_PROGRAM_H
#define NPU_RUNTIME_PROGRAM_H

#include <pthread.h>

#include "base/contents.h"
#include "compiler/ir/layers.h"
#include "guard/sources.h"
#include "inputs/inputs.h"
#include "prof/record/record.h"
#include "runtime/execute/event_cache.h"
#include "runtime/generation/generation.h"
#include "runtime/model/model.h"
#include "runtime/plan/choose.h"

/* A model's IR, from which programs on several threads are planned. */
typedef struct npu_shared_graph {
    npu_ir_graph *graph;  /* NULL if the model has none; of a generation, the prefill's */
    pthread_mutex_t lock; /* guards the making of its weights */
    struct npu_shared_graph *phases;  /* of a generation */
    struct npu_shared_graph *entries; /* of a workload, with the hash of them all */
    uint64_t workload_hash;
    const gpnpu_options *options; /* of such an entry */
} npu_shared_graph;

/* Gives it the model's IR, if that has any. */
void npu_share_graph(npu_scope *scope, npu_shared_graph *shared, const gpnpu_model *model,
                     const gpnpu_inputs *inputs, const gpnpu_options *options);

/* The `model_hash` of its runs. */
uint64_t npu_shared_hash(const npu_shared_graph *shared, const gpnpu_model *model);

typedef struct npu_entry_program npu_entry_program;

struct gpnpu_program {
    npu_arena arena;
    const gpnpu_model *model;
    npu_hw hw; /* that it runs on, which for a compiled model may not be what it was made for */
    bool random_weights, as_compiled, one_plan;
    npu_option_list options;    /* that it was made with */
    npu_ir_graph *graph;        /* NULL for a compiled model that is run unchanged */
    npu_shared_graph *shared;   /* that `graph` comes from; or NULL */
    npu_program timed;          /* enough for a timing-only run */
    npu_candidates *candidates; /* of which that is the best; NULL without `graph` */
    npu_event_cache *events;    /* these four are as in npu_choice */
    const npu_execution *verdict;
    double forecast;
    const npu_plan_recipe *recipe;
    npu_sources sources;
    npu_mapped_files files; /* that its weights are made from, if they are large */
    /* A generation has no code of its own, and calls its phases. Its trace has none. */
    const npu_generation *generation;
    gpnpu_program *phases[NPU_PHASES];
    gpnpu_program *twin;           /* of the decode phase: the prefill, whose weights it uses */
    npu_entry_program *entries;    /* of a workload, which has no code of its own either */
    npu_ir_skipped_layers skipped; /* of a phase that was made only to be timed */

    NPU_VEC(const char *) notices;
    unsigned assumptions; /* a set of npu_ir_assumption */
    uint64_t inputs_hash; /* as in the IR */
    /* After construction, `lock`, or that of `shared`, guards the arena and all below. */
    pthread_mutex_t lock;
    const npu_program *whole; /* with its weights; NULL until someone needs them */
};

struct npu_entry_program {
    gpnpu_program program; /* for as many cores as it takes */
    const gpnpu_options *options;
    npu_event_cache events;
};

/* What npu_share_graph and npu_program_make do for a workload. */
void npu_share_workload(npu_scope *scope, npu_shared_graph *shared,
                        const npu_workload_file *workload, const gpnpu_inputs *inputs,
                        const gpnpu_options *options);
void npu_make_workload(npu_scope *scope, gpnpu_program *program, const gpnpu_inputs *inputs,
                       const gpnpu_options *options);

/* The hardware of a model for which none is given. */
npu_hw npu_model_hardware(const gpnpu_model *model);

/* Fills in a zeroed program, in the scope's arena. `shared` may be NULL. */
void npu_program_make(npu_scope *scope, gpnpu_program *program, const gpnpu_model *model,
                      const npu_hw *hw, const gpnpu_inputs *inputs, const gpnpu_options *options,
                      npu_shared_graph *shared);

/* The program that npu_program_make would give for hardware of the same structure, of one that was
 * made from a shared graph. It shares that one's plans, and may be that one. */
gpnpu_program *npu_program_on(npu_scope *scope, gpnpu_program *program, const npu_hw *hw,
                              const gpnpu_inputs *inputs, const gpnpu_options *options);

/* A binding for each of its input ports. */
npu_binding *npu_bind_program_inputs(npu_scope *scope, const gpnpu_program *program,
                                     const gpnpu_inputs *inputs);

/* Throws for a generation or a workload. `what` is as in "be written". */
void npu_refuse_generation(npu_scope *scope, const gpnpu_program *program, const char *what);

/* Makes the weights, the first time. Threads may call it at once. */
const npu_program *npu_program_with_weights(npu_scope *scope, gpnpu_program *program);

#endif
