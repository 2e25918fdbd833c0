/* State: external memory that lasts from one call of a program to the next. An input and an output
 * then share one buffer, of which each is the first rows. */
#ifndef NPU_OBJECT_STATE_H
#define NPU_OBJECT_STATE_H

#include "base/bytes.h"
#include "base/tensor.h"

/* Rows in int8 have a float32 scale each: their largest magnitude, or at least this, over 127. */
#define NPU_LEAST_ROW_MAGNITUDE 1e-18f

/* The buffer is dense, and has the port's shape but for its rows. */
typedef struct {
    int64_t capacity; /* rows */
    int32_t axis;     /* along which they lie */
    /* That axis, which is then the last but one, changes places with the last. */
    bool is_transposed;
} npu_state_layout;

/* With its axes in the port's order. The scales, if any, have it without the last. */
npu_shape npu_state_shape(const npu_state_layout *layout, const npu_shape *port);

bool npu_state_layout_fits(const npu_state_layout *layout, const npu_shape *port, bool has_scales);

void npu_state_layout_write(npu_writer *out, const npu_state_layout *layout);
/* Fails the reader unless it fits. */
npu_state_layout npu_state_layout_read(npu_reader *in, const npu_shape *port, bool has_scales);

/* A port's tensor, and the state that holds it. */
typedef struct {
    npu_tensor tensor;
    npu_state_layout layout;
    npu_dtype type; /* of the buffer */
    void *buffer;
    float *scales; /* NULL if it has none */
} npu_state_view;

/* Returns the tensor's count, or the index of its first element that the buffer cannot hold. */
int64_t npu_state_store(const npu_state_view *view);
void npu_state_load(const npu_state_view *view);

#endif
