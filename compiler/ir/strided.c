#include "compiler/ir/strided.h"

#include <assert.h>

#include "base/math.h"

#define ALWAYS_INLINE static inline __attribute__((always_inline))

#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (vector){__VA_ARGS__})
#endif

enum { VECTOR_BYTES = 16 };

typedef uint8_t vector __attribute__((vector_size(VECTOR_BYTES)));

/* Rows of the destination, each dense. Strides are in bytes. */
typedef struct {
    int64_t rows, columns;
    int64_t to_row, from_row, from_column;
    const uint8_t *end;
} plane;

bool npu_strided_reach(int64_t *low, int64_t *high, const npu_strided *layout)
{
    *low = *high = 0;
    for (int d = 0; d < layout->shape.rank; d++) {
        int64_t span, *side = layout->strides[d] < 0 ? low : high;
        if (__builtin_mul_overflow(layout->shape.dims[d] - 1, layout->strides[d], &span) ||
            __builtin_add_overflow(*side, span, side))
            return false;
    }
    return true;
}

void npu_strided_simplify(npu_strided *layout)
{
    npu_strided simple = {.shape.dims = {1}, .strides = {1}};
    for (int d = 0; d < layout->shape.rank; d++) {
        int64_t size = layout->shape.dims[d], stride = layout->strides[d], whole;
        int last = simple.shape.rank - 1;
        if (size == 1)
            continue;
        if (last >= 0 && !__builtin_mul_overflow(size, stride, &whole) &&
            simple.strides[last] == whole)
            size *= simple.shape.dims[last];
        else
            last = simple.shape.rank++;
        simple.shape.dims[last] = size;
        simple.strides[last] = stride;
    }
    simple.shape.rank = (int)npu_max(simple.shape.rank, 1);
    *layout = simple;
}

/* Alternates the elements of `a` and `b`. */
ALWAYS_INLINE void interleave(vector out[2], vector a, vector b, int width)
{
    if (width == 1) {
        out[0] = SHUFFLE(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
        out[1] = SHUFFLE(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31);
    } else if (width == 2) {
        out[0] = SHUFFLE(a, b, 0, 1, 16, 17, 2, 3, 18, 19, 4, 5, 20, 21, 6, 7, 22, 23);
        out[1] = SHUFFLE(a, b, 8, 9, 24, 25, 10, 11, 26, 27, 12, 13, 28, 29, 14, 15, 30, 31);
    } else {
        out[0] = SHUFFLE(a, b, 0, 1, 2, 3, 16, 17, 18, 19, 4, 5, 6, 7, 20, 21, 22, 23);
        out[1] = SHUFFLE(a, b, 8, 9, 10, 11, 24, 25, 26, 27, 12, 13, 14, 15, 28, 29, 30, 31);
    }
}

/* Transposes a square of one vector a side by perfect shuffles, and keeps its first `rows`. */
ALWAYS_INLINE void transpose_tile(uint8_t *to, const uint8_t *from, const plane *p, int64_t rows,
                                  int width)
{
    const int side = VECTOR_BYTES / width;
    const int64_t to_row = p->to_row, from_column = p->from_column;
    vector tile[VECTOR_BYTES], shuffled[VECTOR_BYTES];
#pragma GCC unroll 16
    for (int i = 0; i < side; i++)
        memcpy(&tile[i], from + i * from_column, VECTOR_BYTES);
#pragma GCC unroll 4
    for (int round = 0; round < npu_log2(side); round++) {
#pragma GCC unroll 8
        for (int i = 0; i < side; i += 2)
            interleave(&shuffled[i], tile[i / 2], tile[(i + side) / 2], width);
#pragma GCC unroll 16
        for (int i = 0; i < side; i++)
            tile[i] = shuffled[i];
    }
#pragma GCC unroll 16
    for (int i = 0; i < side; i++)
        if (i < rows)
            memcpy(to + i * to_row, &tile[i], VECTOR_BYTES);
}

ALWAYS_INLINE void copy_elements(uint8_t *to, const uint8_t *from, plane p, int width)
{
    for (int64_t row = 0; row < p.rows; row++)
        for (int64_t column = 0; column < p.columns; column++)
            memcpy(to + row * p.to_row + column * width,
                   from + row * p.from_row + column * p.from_column, width);
}

ALWAYS_INLINE void transpose(uint8_t *to, const uint8_t *from, const plane *p, int width)
{
    enum { BAND_BYTES = 256 }; /* of a source row, so that its cache lines are used whole */
    const int64_t side = VECTOR_BYTES / width, band = BAND_BYTES / width;
    for (int64_t top = 0; top < p->rows; top += band)
        for (int64_t column = 0; column < p->columns; column += side)
            for (int64_t row = top; row < npu_min(top + band, p->rows); row += side) {
                plane part = *p;
                part.rows = npu_min(side, p->rows - row);
                part.columns = npu_min(side, p->columns - column);
                uint8_t *target = to + row * p->to_row + column * width;
                const uint8_t *source = from + row * width + column * p->from_column;
                if (part.columns == side &&
                    p->end - source >= (side - 1) * p->from_column + VECTOR_BYTES)
                    transpose_tile(target, source, p, part.rows, width);
                else
                    copy_elements(target, source, part, width);
            }
}

ALWAYS_INLINE void copy_plane_of(uint8_t *to, const uint8_t *from, const plane *p, int width)
{
    if (p->from_column == width)
        for (int64_t row = 0; row < p->rows; row++)
            memcpy(to + row * p->to_row, from + row * p->from_row, (size_t)(p->columns * width));
    else if (width <= 4 && p->from_row == width && p->from_column > 0)
        transpose(to, from, p, width);
    else
        copy_elements(to, from, *p, width);
}

static void copy_plane(uint8_t *to, const uint8_t *from, const plane *p, int width)
{
    switch (width) {
    case 1: copy_plane_of(to, from, p, 1); break;
    case 2: copy_plane_of(to, from, p, 2); break;
    case 4: copy_plane_of(to, from, p, 4); break;
    default: copy_plane_of(to, from, p, 8); break;
    }
}

/* The dimension to pair with the last: the one that is contiguous in the source, if any. */
static int choose_rows(const npu_strided *layout)
{
    for (int d = 0; d < layout->shape.rank - 1; d++)
        if (layout->strides[d] == 1)
            return d;
    return layout->shape.rank - 2;
}

void npu_strided_copy(void *to, const void *from, const void *end, const npu_strided *layout,
                      int width)
{
    const int64_t *dims = layout->shape.dims;
    assert(layout->shape.rank >= 1);
    int last = layout->shape.rank - 1, rows = choose_rows(layout);
    int64_t to_strides[NPU_MAX_RANK] = {0}, bytes = width;
    for (int d = last; d >= 0; bytes *= dims[d--])
        to_strides[d] = bytes;
    plane p = {1, dims[last], 0, 0, layout->strides[last] * width, end};
    if (rows >= 0) {
        p.rows = dims[rows];
        p.to_row = to_strides[rows];
        p.from_row = layout->strides[rows] * width;
    }
    for (int64_t i = 0, planes = bytes / width / p.columns / p.rows; i < planes; i++) {
        int64_t to_at = 0, from_at = 0, rest = i;
        for (int d = last - 1; d >= 0; d--)
            if (d != rows) {
                to_at += rest % dims[d] * to_strides[d];
                from_at += rest % dims[d] * layout->strides[d] * width;
                rest /= dims[d];
            }
        copy_plane((uint8_t *)to + to_at, (const uint8_t *)from + from_at, &p, width);
    }
}
