/* Reading a float weight as rows, each of which a product sums over. */
#ifndef NPU_COMPILER_CONVERT_MATRIX_H
#define NPU_COMPILER_CONVERT_MATRIX_H

#include "compiler/graph/graph.h"

/* The elements are [outer][depth][inner], and each pair of `outer` and `inner` is a row. */
typedef struct {
    const npu_edge *tensor;
    npu_ir_constant *elements;
    int64_t outer, depth, inner;
    const double *gains; /* each for `rows_per_gain` rows; or NULL */
    int64_t rows_per_gain;
} npu_matrix;

/* Reads no element. */
npu_matrix npu_matrix_along(const npu_edge *tensor, int axis);

enum { NPU_STRIP_ROWS = 16 };

/* One element of each row of a strip, so that work on rows is done in vectors. */
typedef float npu_strip_column[NPU_STRIP_ROWS];

typedef struct {
    int64_t first, rows;
    npu_strip_column *columns; /* `depth` of them, with zeros past the last row */
} npu_row_strip;

/* It may change the strip. */
typedef void npu_strip_visitor(const npu_row_strip *strip, void *user);

/* Visits every row, in order. Throws for a weight that is not finite. Elements that had to be made
 * for this are given back. */
void npu_matrix_visit(npu_scope *scope, const npu_matrix *matrix, npu_strip_visitor *visit,
                      void *user);

#endif
