/* Code for one block of attention. The control core loops over the tiles of keys that a pass's
 * queries see, and loads each while the one before is in use. All passes of a shape share that
 * code, so it grows with neither the keys nor the queries. */
#ifndef NPU_COMPILER_BACKEND_ATTENTION_H
#define NPU_COMPILER_BACKEND_ATTENTION_H

#include "compiler/backend/attention_plan.h"

typedef struct {
    const npu_placed_op *placed;
    const npu_attention_plan *plan;
    const npu_block *block;
    const npu_kernel *kernel; /* with the queries, their scales and the output */
    int64_t slots;            /* their address */
} npu_attention_job;

/* The shared words for one shape of pass. */
typedef struct {
    int64_t extent[NPU_IR_MAX_DIMS];
    uint32_t first_tile, start, tiles, end;
} npu_pass_code;

/* What an op's passes leave to the next. It starts as zero. */
typedef struct {
    const npu_ir_op *op;
    NPU_VEC(npu_pass_code) shapes;
    npu_pass_code *current;
    npu_tile rows;
    uint64_t loads_before; /* that the emitter had issued when the pass began */
} npu_attention_code;

/* The first goes on until the last pass has issued the load of its last tile. Loads for later work,
 * and nothing else, may then be emitted, so that external memory is busy during the rest. */
void npu_begin_attention(npu_emitter *emitter, npu_attention_code *code,
                         const npu_attention_job *job);
void npu_end_attention(npu_emitter *emitter, npu_attention_code *code,
                       const npu_attention_job *job);

#endif
