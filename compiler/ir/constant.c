#include "compiler/ir/constant.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/elements.h"
#include "base/math.h"
#include "compiler/ir/seeded.h"
#include "compiler/ir/strided.h"

enum { HUGE_PAGE_BYTES = 2 << 20, SLAB_BYTES = 32 << 10 };

struct npu_ir_constant {
    npu_dtype type;
    int64_t count;
    const void *bytes; /* NULL until they are made */
    void *owned;
    npu_ir_constant_fill *fill;
    const void *context;
};

typedef struct {
    npu_ir_constant *source;
    npu_strided layout;
    int64_t offset;
} view;

typedef struct {
    npu_seeded values;
    int64_t count;
} seeded;

static size_t width_of(const npu_ir_constant *constant)
{
    return (size_t)npu_dtype_bytes(constant->type);
}

static size_t size_of(const npu_ir_constant *constant)
{
    return (size_t)constant->count * width_of(constant);
}

/* First touching small pages costs more than filling them, so large blocks ask for huge ones. */
static void *allocate(npu_scope *scope, size_t size)
{
    void *block = NULL;
    /* For a smaller one, the gap before an aligned block would waste about as much again. */
    bool huge = size >= 3 * HUGE_PAGE_BYTES / 2;
    if (posix_memalign(&block, huge ? HUGE_PAGE_BYTES : 64, size ? size : 1) != 0)
        npu_throw(scope, NPU_ERR_HOST, "out of memory for a constant of %zu bytes", size);
#ifdef MADV_HUGEPAGE
    if (huge)
        madvise(block, size, MADV_HUGEPAGE);
#endif
    return block;
}

static void release(void *resource)
{
    npu_ir_constant *constant = resource;
    free(constant->owned);
    constant->owned = NULL;
    constant->bytes = NULL;
}

npu_ir_constant *npu_ir_constant_computed(npu_scope *scope, npu_dtype type, int64_t count,
                                          npu_ir_constant_fill *fill, const void *context)
{
    int width = npu_dtype_bytes(type);
    if (!width || count < 0 || count > PTRDIFF_MAX / width)
        npu_throw(scope, NPU_ERR_INVALID, "a constant cannot have %" PRId64 " elements of type %s",
                  count, npu_dtype_name(type));
    npu_ir_constant *constant = NPU_NEW(scope, npu_ir_constant, 1);
    *constant = (npu_ir_constant){.type = type, .count = count, .fill = fill, .context = context};
    if (!npu_arena_defer(scope->arena, release, constant))
        npu_throw_memory(scope);
    return constant;
}

npu_ir_constant *npu_ir_constant_borrow(npu_scope *scope, npu_dtype type, int64_t count,
                                        const void *bytes)
{
    npu_ir_constant *constant = npu_ir_constant_computed(scope, type, count, NULL, NULL);
    constant->bytes = count ? bytes : NULL;
    return constant;
}

npu_ir_constant *npu_ir_constant_copy(npu_scope *scope, const npu_ir_constant *source)
{
    if (!source->fill)
        return npu_ir_constant_borrow(scope, source->type, source->count, source->bytes);
    return npu_ir_constant_computed(scope, source->type, source->count, source->fill,
                                    source->context);
}

static void fill_seeded(npu_scope *scope, void *elements, const void *context)
{
    const seeded *from = context;
    (void)scope;
    npu_seeded_fill(elements, &from->values, 0, from->count);
}

npu_ir_constant *npu_ir_constant_seeded(npu_scope *scope, npu_dtype type, int64_t count,
                                        uint64_t seed, double low, double high)
{
    seeded from = {{type, seed, low, high}, count};
    return npu_ir_constant_computed(scope, type, count, fill_seeded,
                                    npu_copy(scope, &from, 1, sizeof from));
}

/* Generates the source a few outermost rows at a time, so that it stays in cache and is never
 * whole in memory. False if the rows are too long or interleaved for that. */
static bool fill_from_seed(uint8_t *to, const view *from)
{
    const seeded *source = from->source->context;
    npu_strided slab = from->layout;
    int64_t width = (int64_t)width_of(from->source), capacity = SLAB_BYTES / width;
    int64_t rows = slab.shape.dims[0], pitch = slab.strides[0], low, high;
    slab.shape.dims[0] = 1;
    npu_strided_reach(&low, &high, &slab);
    int64_t row_span = high - low + 1, row_bytes = npu_shape_count(&slab.shape) * width;
    if (row_span > capacity || pitch < row_span)
        return false;
    _Alignas(16) uint8_t generated[SLAB_BYTES];
    int64_t rows_at_once = (capacity - row_span) / pitch + 1;
    for (int64_t row = 0; row < rows; row += rows_at_once) {
        slab.shape.dims[0] = npu_min(rows_at_once, rows - row);
        int64_t span = (slab.shape.dims[0] - 1) * pitch + row_span;
        npu_seeded_fill(generated, &source->values, from->offset + row * pitch + low, span);
        npu_strided_copy(to + row * row_bytes, generated - low * width, generated + span * width,
                         &slab, (int)width);
    }
    return true;
}

static void fill_view(npu_scope *scope, void *elements, const void *context)
{
    const view *from = context;
    npu_ir_constant *source = from->source;
    bool was_made = source->bytes != NULL;
    if (!was_made && source->fill == fill_seeded && fill_from_seed(elements, from))
        return;
    const uint8_t *bytes = npu_ir_constant_bytes(scope, source);
    npu_strided_copy(elements, bytes + (size_t)from->offset * width_of(source),
                     bytes + size_of(source), &from->layout, (int)width_of(source));
    /* A source that is only laid out anew is seldom wanted again; one that is sliced often is. */
    if (!was_made && npu_shape_count(&from->layout.shape) >= source->count)
        release(source);
}

static bool stays_inside(const view *from)
{
    int64_t low, high, count = from->source->count;
    return from->offset >= 0 && from->offset < count &&
           npu_strided_reach(&low, &high, &from->layout) && low >= -from->offset &&
           high < count - from->offset;
}

npu_ir_constant *npu_ir_constant_view(npu_scope *scope, npu_ir_constant *source,
                                      const npu_shape *shape, const int64_t *strides,
                                      int64_t offset)
{
    int64_t count = npu_shape_count(shape);
    if (count <= 0)
        return npu_ir_constant_borrow(scope, source->type, count, NULL);
    view from = {source, {.shape = *shape}, offset};
    for (int d = 0; d < shape->rank; d++)
        from.layout.strides[d] = strides[d];
    if (!stays_inside(&from))
        npu_throw(scope, NPU_ERR_INVALID,
                  "a view reaches outside its constant of %" PRId64 " elements", source->count);
    npu_strided_simplify(&from.layout);
    if (from.layout.shape.rank == 1 && from.layout.strides[0] == 1) {
        if (count == source->count)
            return source;
        if (source->bytes && !source->owned)
            return npu_ir_constant_borrow(scope, source->type, count,
                                          (const uint8_t *)source->bytes +
                                              (size_t)offset * width_of(source));
    }
    return npu_ir_constant_computed(scope, source->type, count, fill_view,
                                    npu_copy(scope, &from, 1, sizeof from));
}

npu_dtype npu_ir_constant_type(const npu_ir_constant *constant)
{
    return constant->type;
}

bool npu_ir_constant_is_borrowed(const npu_ir_constant *constant)
{
    return !constant->fill;
}

const void *npu_ir_constant_context(const npu_ir_constant *constant, npu_ir_constant_fill *fill)
{
    return constant->fill == fill ? constant->context : NULL;
}

npu_ir_constant *npu_ir_constant_only_element(const npu_ir_constant *constant)
{
    const view *from = npu_ir_constant_context(constant, fill_view);
    return from && from->source->count == 1 ? from->source : NULL;
}

bool npu_ir_constant_is_same(const npu_ir_constant *a, const npu_ir_constant *b)
{
    if (a->fill != b->fill || a->type != b->type || a->count != b->count)
        return false;
    if (a->fill != fill_view)
        return a->fill ? a->context == b->context : a->bytes == b->bytes;
    const view *x = a->context, *y = b->context;
    return x->offset == y->offset && npu_shape_equal(&x->layout.shape, &y->layout.shape) &&
           memcmp(x->layout.strides, y->layout.strides,
                  (size_t)x->layout.shape.rank * sizeof *x->layout.strides) == 0 &&
           npu_ir_constant_is_same(x->source, y->source);
}

double npu_ir_constant_seeded_bound(const npu_ir_constant *constant)
{
    while (constant->fill == fill_view)
        constant = ((const view *)constant->context)->source;
    const seeded *from = npu_ir_constant_context(constant, fill_seeded);
    return from ? fmax(-from->values.low, from->values.high) : 0;
}

bool npu_ir_constant_is_made(const npu_ir_constant *constant)
{
    return constant->bytes != NULL;
}

void npu_ir_constant_release(npu_ir_constant *constant)
{
    release(constant);
}

int64_t npu_ir_constant_count(const npu_ir_constant *constant)
{
    return constant->count;
}

const void *npu_ir_constant_bytes(npu_scope *scope, npu_ir_constant *constant)
{
    if (constant->bytes)
        return constant->bytes;
    if (constant->count && !constant->fill)
        npu_throw(scope, NPU_ERR_INVALID, "the bytes of a constant are needed but were not given");
    if (!constant->owned)
        constant->owned = allocate(scope, size_of(constant));
    if (constant->count)
        constant->fill(scope, constant->owned, constant->context);
    constant->bytes = constant->owned;
    return constant->bytes;
}

const void *npu_ir_constant_elements(npu_scope *scope, npu_ir_constant *constant)
{
    const void *bytes = npu_ir_constant_bytes(scope, constant);
    if ((uintptr_t)bytes % width_of(constant) != 0) {
        constant->owned = allocate(scope, size_of(constant));
        constant->bytes = memcpy(constant->owned, bytes, size_of(constant));
    }
    return constant->bytes;
}
