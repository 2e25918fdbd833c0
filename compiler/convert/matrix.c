#include "compiler/convert/matrix.h"

#include <inttypes.h>
#include <string.h>

#include "base/math.h"
#include "base/simd.h"
#include "compiler/graph/node.h"

enum { PREFETCHED_COLUMNS = 16 };

npu_matrix npu_matrix_along(const npu_edge *tensor, int axis)
{
    const npu_shape *shape = &tensor->shape;
    return (npu_matrix){tensor, npu_edge_elements((npu_edge *)tensor, "a weight"),
                        npu_shape_product(shape, 0, axis), shape->dims[axis],
                        .inner = npu_shape_product(shape, axis + 1, shape->rank)};
}

static inline float float_at(const uint8_t *bytes, npu_dtype type, int64_t index)
{
    float single;
    uint16_t half;
    if (type == NPU_F32) {
        memcpy(&single, bytes + index * 4, sizeof single);
        return single;
    }
    if (type == NPU_BF16) {
        memcpy(&half, bytes + index * 2, sizeof half);
        return npu_bits_float((uint32_t)half << 16);
    }
    return (float)npu_element_value(bytes, type, index);
}

static NPU_ALWAYS_INLINE void read_adjacent_rows(const npu_row_strip *strip, const npu_matrix *m,
                                                 const uint8_t *bytes, npu_dtype type)
{
    int64_t inner = m->inner, width = npu_dtype_bytes(type);
    for (int64_t k = 0, depth = m->depth; k < depth; k++) {
        npu_strip_column column;
        /* Columns are far apart, which the processor does not foresee. */
        if (k + PREFETCHED_COLUMNS < depth)
            __builtin_prefetch(bytes +
                               ((k + PREFETCHED_COLUMNS) * inner + NPU_STRIP_ROWS - 1) * width);
        for (int r = 0; r < NPU_STRIP_ROWS; r++)
            column[r] = float_at(bytes, type, k * inner + r);
        memcpy(strip->columns[k], column, sizeof column);
    }
}

/* A few columns at a time, which stay in the nearest cache while each row is read in order. */
static NPU_ALWAYS_INLINE void read_rows_apart(const npu_row_strip *strip, const npu_matrix *m,
                                              const uint8_t *bytes, npu_dtype type,
                                              const int64_t *starts)
{
    enum { COLUMNS = 256 };
    npu_strip_column *columns = strip->columns;
    for (int64_t first = 0, inner = m->inner; first < m->depth; first += COLUMNS) {
        int64_t end = npu_min(m->depth, first + COLUMNS);
        if (strip->rows < NPU_STRIP_ROWS)
            memset(columns + first, 0, (size_t)(end - first) * sizeof *columns);
        for (int64_t r = 0; r < strip->rows; r++)
#pragma GCC unroll 4
            for (int64_t k = first, start = starts[r]; k < end; k++)
                columns[k][r] = float_at(bytes, type, start + k * inner);
    }
}

/* Inlined for each common type. */
static NPU_ALWAYS_INLINE void read_as(const npu_row_strip *strip, const npu_matrix *m,
                                      const uint8_t *bytes, npu_dtype type)
{
    int64_t starts[NPU_STRIP_ROWS];
    for (int64_t r = 0, row = strip->first; r < strip->rows; r++, row++)
        starts[r] = row / m->inner * m->depth * m->inner + row % m->inner;
    int64_t rows = strip->rows, width = npu_dtype_bytes(type);
    bool is_adjacent = rows == NPU_STRIP_ROWS && starts[rows - 1] == starts[0] + rows - 1;
    if (is_adjacent)
        read_adjacent_rows(strip, m, bytes + starts[0] * width, type);
    else
        read_rows_apart(strip, m, bytes, type, starts);
}

/* A flaw is a NaN for a row that is not finite, and otherwise 0. */
NPU_VECTORIZED(apply_gains,
               (npu_strip_column *restrict columns, int64_t depth, const float *restrict gains,
                float *restrict flaws),
               (columns, depth, gains, flaws))
{
    uint32_t found[NPU_STRIP_ROWS] = {0};
    for (int64_t k = 0; k < depth; k++) {
        for (int r = 0; r < NPU_STRIP_ROWS; r++) {
            columns[k][r] *= gains[r];
            found[r] |= npu_float_bits(columns[k][r] * 0);
        }
    }
    memcpy(flaws, found, sizeof found);
}

static void read_strip(npu_scope *scope, const npu_row_strip *strip, const npu_matrix *m)
{
    const uint8_t *bytes = npu_ir_constant_bytes(scope, m->elements);
    npu_dtype type = npu_ir_constant_type(m->elements);
    if (type == NPU_F32)
        read_as(strip, m, bytes, NPU_F32);
    else if (type == NPU_BF16)
        read_as(strip, m, bytes, NPU_BF16);
    else
        read_as(strip, m, bytes, type);

    npu_strip_column gains = {0}, flaws = {0};
    for (int64_t r = 0; r < strip->rows; r++)
        gains[r] = m->gains ? (float)m->gains[(strip->first + r) / m->rows_per_gain] : 1;
    apply_gains(strip->columns, m->depth, gains, flaws);
    for (int64_t r = 0; r < strip->rows; r++)
        if (flaws[r] != 0)
            npu_throw(scope, NPU_ERR_UNSUPPORTED,
                      "a weight in '%s' is not finite, so it cannot be quantized; a directive can "
                      "keep its node in fp32",
                      m->tensor->name);
}

typedef struct {
    const npu_matrix *matrix;
    npu_strip_visitor *visit;
    void *user;
} tour;

static void visit_all(npu_scope *scope, void *user)
{
    const tour *t = user;
    int64_t rows = t->matrix->outer * t->matrix->inner;
    npu_row_strip strip = {.columns = NPU_NEW(scope, npu_strip_column, (size_t)t->matrix->depth)};
    for (; strip.first < rows; strip.first += NPU_STRIP_ROWS) {
        strip.rows = npu_min(NPU_STRIP_ROWS, rows - strip.first);
        read_strip(scope, &strip, t->matrix);
        t->visit(&strip, t->user);
    }
}

void npu_matrix_visit(npu_scope *scope, const npu_matrix *matrix, npu_strip_visitor *visit,
                      void *user)
{
    bool was_made = npu_ir_constant_is_made(matrix->elements);
    npu_ir_constant_bytes(scope, matrix->elements);
    npu_check(scope, npu_scope_run(NULL, scope->err, visit_all, &(tour){matrix, visit, user}));
    if (!was_made)
        npu_ir_constant_release(matrix->elements);
}
