/* What the rules for run-time sizes build with. Parts are inferred as they are added, and see only
 * the bounds. The macros use the `s` of the function around them. */
#ifndef NPU_COMPILER_SIZES_SIZING_H
#define NPU_COMPILER_SIZES_SIZING_H

#include <math.h>

#include "compiler/graph/build.h"
#include "compiler/graph/dimension.h"
#include "compiler/lower/operator.h"
#include "compiler/sizes/sizer.h"

typedef const npu_dimension *npu_size;

/* A shape as it is at run time. */
typedef struct {
    int rank;
    npu_size of[NPU_MAX_RANK];
} npu_sizes;

typedef struct {
    npu_scope *scope;
    const npu_sizer *sizer;
    npu_node *node;
    npu_edges inputs; /* what the node will read on the bounds; at first its own */
    double fill;      /* of the rule's row */
} npu_sizing;

/* Sizes */

#define KNOWN(number) npu_dimension_number(s->node->graph, number)
#define PLUS(a, b) npu_dimension_add(a, 1, b)
#define MINUS(a, b) npu_dimension_add(a, -1, b)
#define TIMES(a, b) npu_dimension_product(a, b)
#define LESSER(a, b) npu_dimension_min(a, b)
#define GREATER(a, b) npu_dimension_max(a, b)

npu_sizes npu_input_sizes(const npu_sizing *s, size_t input);
npu_shape npu_sizes_bound(const npu_sizes *sizes);
npu_size npu_sizes_product(const npu_sizing *s, const npu_sizes *sizes, int first, int end);
void npu_sizes_append(const npu_sizing *s, npu_sizes *sizes, const npu_sizes *from, int first,
                      int end);

/* The limit whose pattern names the node, or else if `or_general` the one without. May be NULL. */
const npu_size_limit *npu_limit_of(const npu_sizer *sizer, const npu_node *node, bool or_general);

/* A computed number as a size: not negative, and with a bound. `most` may be INT64_MAX. */
npu_size npu_size_bounded(const npu_sizing *s, npu_size value, int64_t most);

/* Of two sizes that must be equal, the one that says more. */
npu_size npu_size_agreed(npu_size a, npu_size b);
npu_size npu_size_broadcast(const npu_sizing *s, npu_size a, npu_size b);
/* 0 only if the one broadcasts to the other. */
npu_size npu_broadcast_misfit(npu_size from, npu_size to);

/* These throw unless the sizes of the axes whose bits are set, or of all the inputs from `first`,
 * are known when compiling. */
void npu_need_known_axes(const npu_sizing *s, size_t input, unsigned axes);
void npu_need_known_inputs(const npu_sizing *s, size_t first);

/* Parts */

/* Not yet inferred. */
npu_node *npu_sizing_part(const npu_sizing *s, const char *type, npu_edge *const *inputs,
                          size_t count);
/* Gives its first result. */
npu_edge *npu_sizing_infer(const npu_sizing *s, npu_node *part);
/* The same, with an integer attribute. */
npu_edge *npu_sizing_infer_with(const npu_sizing *s, npu_node *part, const char *name,
                                int64_t value);

#define NEW_PART(type, ...)                                                                        \
    npu_sizing_part(s, type, (npu_edge *[]){__VA_ARGS__},                                          \
                    sizeof((npu_edge *[]){__VA_ARGS__}) / sizeof(npu_edge *))
#define PART(type, ...) npu_sizing_infer(s, NEW_PART(type, __VA_ARGS__))
#define PART_ALONG(axis, type, ...)                                                                \
    npu_sizing_infer_with(s, NEW_PART(type, __VA_ARGS__), "axis", axis)
#define CAST(x, type) npu_sizing_infer_with(s, NEW_PART("Cast", x), "to", type)
#define LIST(...) npu_sizing_list(s, NPU_DIMS(__VA_ARGS__))
#define SCALAR(size) npu_sizing_tensor(s, (npu_shape){0}, (npu_size[]){size})

/* A node like `model` on other inputs, with new outputs. It is inferred, and nobody's part. */
npu_node *npu_sizing_clone(const npu_sizing *s, const npu_node *model, npu_edges inputs);
/* Adds the node itself as a part, on `inputs`. */
npu_node *npu_on_bounds(const npu_sizing *s);

/* An int64 tensor. */
npu_edge *npu_sizing_tensor(const npu_sizing *s, npu_shape shape, const npu_size *elements);
npu_edge *npu_sizing_list(const npu_sizing *s, npu_shape numbers);
npu_edge *npu_sizing_constant(const npu_sizing *s, npu_dtype type, npu_shape shape,
                              const void *elements);
/* A scalar. For an integer type, an infinity is the extreme that the node can compute with. */
npu_edge *npu_sizing_scalar(const npu_sizing *s, npu_dtype type, double number);

/* Cropped, or padded with zeros, to that length. */
npu_edge *npu_fit(const npu_sizing *s, npu_edge *x, int axis, int64_t length);
/* With `fill`, which broadcasts, from `size` on. NULL is 0. */
npu_edge *npu_fill_tail_with(const npu_sizing *s, npu_edge *x, int axis, npu_size size,
                             npu_edge *fill);
/* Along each of the axes whose bits are set. */
npu_edge *npu_fill_tails(const npu_sizing *s, npu_edge *x, const npu_sizes *sizes, unsigned axes,
                         double fill);
/* Fitted to `size`, with zeros as its tail. Whenever it is needed, the run stops unless `zero` is
 * 0. */
npu_edge *npu_fit_provided(const npu_sizing *s, npu_edge *x, int axis, npu_size size,
                           npu_size zero);
/* With the bound of `to`, along an axis whose size is `from`. The run stops if the two differ. */
npu_edge *npu_conform(const npu_sizing *s, npu_edge *x, int axis, npu_size from, npu_size to);
/* The same for the last axes of both, where a size of 1 broadcasts. */
npu_edge *npu_spread(const npu_sizing *s, npu_edge *x, const npu_sizes *from, const npu_sizes *to);

/* Makes y an output of the node, with those sizes. Where one is NULL, y's own stays. */
void npu_finish_as(const npu_sizing *s, size_t output, npu_edge *y, npu_sizes sizes);
/* Adds the node itself, all of whose results have those sizes. */
void npu_finish_on_bounds(const npu_sizing *s, npu_sizes sizes);

#endif
