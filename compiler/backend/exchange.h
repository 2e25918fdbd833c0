/* Brings each core the parts of a temporary that other cores wrote and that it is about to read.
 * Every core has its own copy of the buffer, and only those parts pass through external memory. */
#ifndef NPU_COMPILER_BACKEND_EXCHANGE_H
#define NPU_COMPILER_BACKEND_EXCHANGE_H

#include "compiler/backend/parts.h"

typedef struct {
    npu_scope *scope;
    const npu_ir_graph *graph;
    int cores;
    npu_parts *parts;          /* by buffer */
    NPU_VEC(npu_part *) found; /* by the last search */
} npu_ownership;

/* False if the core has no share. */
bool npu_split_slice(npu_slice *slice, npu_split split, int core, int cores);

void npu_note_parts(npu_ownership *owners, npu_split split);

/* Whether a core may write where another did. */
bool npu_overwrites_others(const npu_ownership *owners, npu_split split);
/* The bytes that would be written and read to bring an input to the cores. */
double npu_exchange_bytes(npu_ownership *owners, npu_split split, int input);

/* Adds the copies for the inputs in the mask: out in `epoch`, and in after the next barrier. False
 * if none was needed. */
bool npu_exchange(npu_ownership *owners, npu_workload *cores, npu_split split, unsigned inputs,
                  int32_t epoch);

#endif
