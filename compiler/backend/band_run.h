/* A run of ops that go a band of rows at a time: what passes between them, and which rows each
 * band has. */
#ifndef NPU_COMPILER_BACKEND_BAND_RUN_H
#define NPU_COMPILER_BACKEND_BAND_RUN_H

#include "compiler/backend/estimate.h"
#include "compiler/backend/placement.h"

enum { NPU_LONGEST_RUN = 16 };

/* Ops [first, end) in `bands` bands. */
typedef struct {
    int32_t first, end;
    int64_t bands;
    bool pins; /* it loads its weights once, and holds them for all bands */
    /* By op, counted from the first, as are the ops that they name. */
    int8_t dim[NPU_LONGEST_RUN]; /* that bands cut */
    int8_t writer[NPU_LONGEST_RUN]
                 [NPU_OPERANDS];         /* the first that writes the operand's buffer, or -1 */
    int8_t last_reader[NPU_LONGEST_RUN]; /* of its result; else the first */
    bool is_inside[NPU_LONGEST_RUN];     /* its result lives only in the run */
} npu_band_run;

/* One band of a run: by op, the indices of its outermost dimension, and the elements of its result
 * that later ops of the run read. */
typedef struct {
    npu_range rows[NPU_LONGEST_RUN], needed[NPU_LONGEST_RUN];
} npu_band_rows;

typedef struct {
    int64_t room;    /* of the OCM, that temporaries may take */
    int overlap;     /* the most ops of a run that hides a wait */
    bool only_waits; /* there is no other run */
} npu_band_limits;

typedef struct {
    npu_scope *scope;
    const npu_workload *work;
    const npu_ir_graph *graph;
    const npu_home *homes;
    const npu_costs *costs;
    npu_band_limits limits;
    bool spills;
    int32_t *writers;  /* by buffer: how many ops write it */
    int64_t *resident; /* by op: bytes that are expected to stay in the OCM while it runs */
    bool *can_band;    /* by op */
    uint64_t *keys;    /* by op, for the memo */
    uint64_t *spans;   /* the same, but they also stand for the accesses' offsets */
    double *alone;     /* by op: its cycles without banding; 0 until they are needed */
    double *waits;     /* by op: the cycles for which it would wait for inputs, if worth hiding */
    double *stores;    /* by op: the same for the store of an output */
} npu_bander;

static inline const npu_ir_op *npu_band_op(const npu_bander *state, int32_t index)
{
    return &state->graph->ops.items[index];
}

/* Beside one that spills, one that takes half of the room would leave none for bands. */
bool npu_stays_resident(const npu_bander *state, int32_t buffer);

/* The first op of the run that writes the buffer, counted from the run's start, or -1. */
int npu_writer_in(const npu_bander *state, int32_t first, int32_t end, int32_t buffer);

npu_band_run npu_run_of(const npu_bander *state, int32_t first, int32_t end);

bool npu_can_band(const npu_bander *state, int32_t index);

/* Bands change the order of writes, which is harmless where there is one writer. */
bool npu_run_keeps_meaning(const npu_bander *state, const npu_band_run *ops);

/* Whether something passes every point of it. Else its parts do as well apart. */
bool npu_run_holds_together(const npu_band_run *ops);

npu_range npu_own_share(const npu_bander *state, const npu_band_run *ops, int32_t o, int64_t index);

/* Whether the first op keeps its whole result, so that no row of its input is loaded twice. */
bool npu_run_keeps_first(const npu_bander *state, const npu_band_run *ops);

/* Works back from the run's results to what they need. */
npu_band_rows npu_find_band(const npu_bander *state, const npu_band_run *ops, int64_t index);

/* Whether the op has weights that every band reads whole. */
bool npu_can_pin(const npu_bander *state, const npu_ir_op *op);

int64_t npu_pinned_bytes(const npu_bander *state, const npu_band_run *ops, int32_t o);

#endif
