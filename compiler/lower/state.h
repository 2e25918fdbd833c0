/* State: memory that is changed in place, and lasts from one call to the next. */
#ifndef NPU_COMPILER_LOWER_STATE_H
#define NPU_COMPILER_LOWER_STATE_H

#include "compiler/lower/value.h"

struct npu_state {
    npu_state_layout layout;
    npu_value *rows;   /* a view of all its capacity */
    npu_value *scales; /* with a last axis of 1; NULL if it has none */
};

/* `shape` is that of any of its rows. */
npu_state *npu_state_new(npu_lowering *l, npu_dtype type, const npu_shape *shape,
                         npu_state_layout layout, bool has_scales);

/* Whether an input of the current node is a port that nothing else reads. */
bool npu_state_can_take(const npu_lowering *l, size_t input);
/* Makes that port, and any for the node's `output`, the first rows of the state. */
void npu_state_take(npu_lowering *l, const npu_state *state, size_t input, size_t output);
/* Sets a port's buffers and layout. */
void npu_state_connect(const npu_state *state, npu_ir_port *port);

/* A number of rows. It may be known only at run time, and differ along the first axis. */
typedef struct {
    npu_value *value; /* int32 in memory, of rank 1; NULL if it is always `most` */
    int64_t most;
    uint32_t trap; /* for one that is not 0 to `most` */
} npu_offset;

/* From an input of the current node, which `what` names. */
npu_offset npu_offset_of(npu_lowering *l, size_t input, int64_t most, const char *what);
/* For an op whose first dimension is that axis. */
npu_ir_access npu_offset_access(npu_lowering *l, npu_offset offset);

/* Writes `from` into the state's rows or scales, at that offset along `axis`. */
void npu_state_write(npu_lowering *l, const npu_value *to, npu_value *from, int axis,
                     npu_offset offset);

#endif
