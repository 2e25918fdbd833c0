/* Writing the graphs of the operations on pictures. A value is its name, and a plane is a tensor of
 * rows, columns and channels. */
#ifndef NPU_MEDIA_GRAPH_H
#define NPU_MEDIA_GRAPH_H

#include "device/model.h"
#include "media/picture.h"

typedef const char *npu_picture_term;

#define NPU_APPLY(graph, type, ...) npu_graph_apply(graph, type, NPU_NAMES(__VA_ARGS__))

npu_picture_term npu_graph_apply(npu_graph *graph, const char *type,
                                 const npu_picture_term *inputs);
npu_picture_term npu_graph_constant(npu_graph *graph, npu_dtype type, npu_shape shape,
                                    const void *data);
npu_picture_term npu_graph_floats(npu_graph *graph, npu_shape shape, const float *values);
npu_picture_term npu_graph_number(npu_graph *graph, float value);
npu_picture_term npu_graph_ints(npu_graph *graph, npu_shape values);
npu_picture_term npu_graph_cast(npu_graph *graph, npu_picture_term x, npu_dtype type);
npu_picture_term npu_graph_reshape(npu_graph *graph, npu_picture_term x, npu_shape shape);
npu_picture_term npu_graph_slice(npu_graph *graph, npu_picture_term x, int axis, int64_t start,
                                 int64_t end);

/* Floats to the nearest bytes. */
npu_picture_term npu_graph_round(npu_graph *graph, npu_picture_term x);

/* Of those that are not NULL. */
npu_picture_term npu_graph_concat(npu_graph *graph, int axis, npu_picture_term first,
                                  npu_picture_term second, npu_picture_term third);

/* Adds a picture as an input, and gives its planes of bytes. */
void npu_graph_read(npu_graph *graph, const char *name, const npu_planes *layout,
                    npu_picture_term planes[NPU_MAX_PLANES]);
/* Adds the output. */
void npu_graph_write(npu_graph *graph, const npu_planes *layout,
                     const npu_picture_term planes[NPU_MAX_PLANES]);

/* Runs a graph of one output on a core. Its inputs are the source, and then the target if it has
 * two. */
void npu_graph_run(npu_scope *scope, npu_graph_recipe *recipe, const void *arguments,
                   gpnpu_memory *source, gpnpu_memory *target, gpnpu_device_stream *stream);

#endif
