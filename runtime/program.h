/* A model made ready for some hardware. */
#ifndef NPU_RUNTIME_PROGRAM_H
#define NPU_RUNTIME_PROGRAM_H

#include <pthread.h>

#include "runtime/model.h"

struct gpnpu_program {
    npu_arena arena;
    const gpnpu_model *model;
    npu_hw hw; /* that it runs on, which for a compiled model may not be what it was made for */
    bool random_weights, as_compiled;
    npu_ir_graph *graph; /* NULL for a compiled model that is run unchanged */
    npu_program timed;   /* enough for a timing-only run */

    /* After construction, `lock` guards the arena and all below. */
    pthread_mutex_t lock;
    const npu_program *whole; /* with its weights; NULL until someone needs them */
};

/* Makes the weights, the first time. Threads may call it at once. */
const npu_program *npu_program_with_weights(npu_scope *scope, gpnpu_program *program);

#endif
