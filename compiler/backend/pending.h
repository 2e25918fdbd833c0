/* The work that is outstanding at a point of the program, and what must be waited for. */
#ifndef NPU_COMPILER_BACKEND_PENDING_H
#define NPU_COMPILER_BACKEND_PENDING_H

#include "isa/geometry.h"

typedef enum { NPU_LINE_ARRAY, NPU_LINE_FLOW, NPU_LINE_LOAD, NPU_LINE_STORE, NPU_LINES } npu_line;

typedef enum { NPU_IN_LRM, NPU_IN_OCM, NPU_IN_EXT } npu_memory_level;

/* The memory that one instruction touches. */
typedef struct {
    int count;
    struct {
        npu_memory_level level;
        bool writes;
        npu_range range;
    } parts[3];
} npu_claim;

/* A zeroed one has nothing outstanding. */
typedef struct {
    struct {
        npu_claim claims[NPU_DMA_QUEUE];
        int64_t issued, done;
    } lines[NPU_LINES];
    /* Spans all outstanding loads. They are many, and most instructions come near none. */
    npu_claim loads;
} npu_pending;

void npu_claim_add(npu_claim *claim, npu_memory_level level, bool writes, int64_t address,
                   npu_range range);

int npu_pending_count(const npu_pending *pending, npu_line line);
/* How many of the line's instructions may stay outstanding when one with this claim issues. */
int npu_pending_allowed(const npu_pending *pending, npu_line line, const npu_claim *claim);
void npu_pending_waited(npu_pending *pending, npu_line line, int left);
void npu_pending_issued(npu_pending *pending, npu_line line, const npu_claim *claim);

#endif
