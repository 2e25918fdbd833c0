#include "compiler/convert/weight_codes.h"

#include <math.h>
#include <string.h>

#include "base/math.h"
#include "base/simd.h"
#include "compiler/convert/smoothing.h"
#include "compiler/ir/packed.h"
#include "compiler/ir/strided.h"

enum { ROWS = NPU_STRIP_ROWS, LARGEST_BYTE = 127, LARGEST_NIBBLE = 15 };

/* The shares of a block's range that its 4-bit codes may span. */
static const float CLIPPINGS[] = {1, 1.03F, 0.97F, 0.94F, 0.91F, 0.88F};

typedef struct {
    npu_matrix matrix;
    npu_code_format format;
    int64_t block, blocks; /* of a row */
    /* The bits of each block's scale. With 4 bits that is a float16's value, whose lowest bits are
     * free for the zero point. */
    npu_ir_constant *parameters;
} encoding;

/* A pass over the matrix. */
typedef struct {
    const encoding *e;
    const npu_smoothing *smoothing;
    const uint32_t *parameters;
    void *result;
} pass;

/* These are written so that the compiler makes vector instructions of them. */
static NPU_ALWAYS_INLINE float lesser(float a, float b)
{
    return a < b ? a : b;
}

static NPU_ALWAYS_INLINE float greater(float a, float b)
{
    return a > b ? a : b;
}

static NPU_ALWAYS_INLINE float nearest_within(float x, float low, float high)
{
    return (lesser(greater(x, low), high) + 0x1.8p23F) - 0x1.8p23F;
}

static NPU_ALWAYS_INLINE void butterfly(float *restrict a, float *restrict b)
{
    for (int r = 0; r < ROWS; r++) {
        float sum = a[r] + b[r];
        b[r] = a[r] - b[r];
        a[r] = sum;
    }
}

static NPU_ALWAYS_INLINE void transform(const pass *p, npu_strip_column *columns)
{
    bool rotates = p->e->format.rotates;
    int64_t depth = p->e->matrix.depth;
    for (int64_t k = 0; (rotates || p->smoothing) && k < depth; k++) {
        float factor = (p->smoothing ? p->smoothing[k].factor : 1) *
                       (rotates ? npu_rotation_element(0, 0) : 1);
        for (int r = 0; r < ROWS; r++)
            columns[k][r] *= factor;
    }
    for (int64_t first = 0; rotates && first < depth; first += NPU_ROTATED_CHANNELS)
        for (int span = 1; span < NPU_ROTATED_CHANNELS; span *= 2)
            for (int k = 0; k < NPU_ROTATED_CHANNELS; k++)
                if (!(k & span))
                    butterfly(columns[first + k], columns[first + k + span]);
}

/* One block of each row of a strip. */
typedef struct {
    npu_strip_column low, high, scale, zero;
} blocks;

/* Each clipping gives codes, and the scale that fits those best. Keeps the one with the least
 * error, weighted by the channels' importance. */
static NPU_ALWAYS_INLINE void search_nibbles(blocks *b, npu_strip_column *columns, int64_t count,
                                             const npu_smoothing *smoothing)
{
    npu_strip_column best = {0};
    for (size_t i = 0; i < NPU_COUNT(CLIPPINGS); i++) {
        npu_strip_column inverse, zero, cross = {0}, square = {0};
        for (int r = 0; r < ROWS; r++) {
            inverse[r] =
                LARGEST_NIBBLE / greater((b->high[r] - b->low[r]) * CLIPPINGS[i], 0x1p-40F);
            zero[r] = nearest_within((LARGEST_NIBBLE - (b->low[r] + b->high[r]) * inverse[r]) / 2,
                                     0, LARGEST_NIBBLE);
        }
        for (int64_t k = 0; k < count; k++) {
            float importance = smoothing ? smoothing[k].importance : 1;
            for (int r = 0; r < ROWS; r++) {
                float code =
                    nearest_within(columns[k][r] * inverse[r], -zero[r], LARGEST_NIBBLE - zero[r]);
                cross[r] += code * importance * columns[k][r];
                square[r] += code * importance * code;
            }
        }
        for (int r = 0; r < ROWS; r++) {
            float scale = cross[r] / greater(square[r], 0x1p-40F), explained = scale * cross[r];
            bool is_better = explained > best[r];
            b->scale[r] = is_better ? scale : b->scale[r];
            b->zero[r] = is_better ? zero[r] : b->zero[r];
            best[r] = greater(explained, best[r]);
        }
    }
}

/* A float16 is rounded up where it is too coarse to be near. */
static float as_stored(float scale, npu_dtype type)
{
    if (type == NPU_F32)
        return greater(scale, 0x1p-40F);
    return scale < 0x1p-14F ? greater(ceilf(scale * 0x1p24F), 1) * 0x1p-24F
                            : npu_f16_to_float(npu_float_to_f16(scale));
}

NPU_VECTORIZED(choose_parameters, (const npu_row_strip *strip, void *user), (strip, user))
{
    const pass *p = user;
    const encoding *e = p->e;
    transform(p, strip->columns);
    for (int64_t n = 0; n < e->blocks; n++) {
        npu_strip_column *columns = strip->columns + n * e->block;
        blocks b = {0};
        for (int64_t k = 0; k < e->block; k++) {
            for (int r = 0; r < ROWS; r++) {
                b.low[r] = lesser(columns[k][r], b.low[r]);
                b.high[r] = greater(columns[k][r], b.high[r]);
            }
        }
        if (e->format.bits == 4)
            search_nibbles(&b, columns, e->block,
                           p->smoothing && !e->format.rotates ? p->smoothing + n * e->block : NULL);
        for (int64_t r = 0; r < strip->rows; r++) {
            float scale =
                e->format.bits == 4 ? b.scale[r] : greater(-b.low[r], b.high[r]) / LARGEST_BYTE;
            ((uint32_t *)p->result)[(strip->first + r) * e->blocks + n] =
                npu_float_bits(as_stored(scale, e->format.scale_type)) | (uint32_t)b.zero[r];
        }
    }
}

static uint32_t zero_of(const encoding *e, uint32_t parameter)
{
    return e->format.bits == 4 ? parameter & LARGEST_NIBBLE : 0;
}

static float scale_of(const encoding *e, uint32_t parameter)
{
    return npu_bits_float(parameter - zero_of(e, parameter));
}

static NPU_ALWAYS_INLINE void round_block(const pass *p, const npu_row_strip *strip, int64_t n)
{
    const encoding *e = p->e;
    float low = e->format.bits == 4 ? 0 : -LARGEST_BYTE;
    float high = e->format.bits == 4 ? LARGEST_NIBBLE : LARGEST_BYTE;
    npu_strip_column inverse = {0}, zero = {0};
    for (int64_t r = 0; r < strip->rows; r++) {
        uint32_t parameter = p->parameters[(strip->first + r) * e->blocks + n];
        inverse[r] = 1 / scale_of(e, parameter);
        zero[r] = (float)zero_of(e, parameter);
    }
    npu_strip_column *columns = strip->columns + n * e->block;
    for (int64_t k = 0; k < e->block; k++)
        for (int r = 0; r < ROWS; r++)
            columns[k][r] = nearest_within(columns[k][r] * inverse[r] + zero[r], low, high);
}

NPU_VECTORIZED(write_codes, (const npu_row_strip *strip, void *user), (strip, user))
{
    const pass *p = user;
    npu_strip_column *columns = strip->columns;
    transform(p, columns);
    for (int64_t n = 0; n < p->e->blocks; n++)
        round_block(p, strip, n);
    int64_t bytes = p->e->matrix.depth * p->e->format.bits / 8;
    for (int64_t k = 0; p->e->format.bits == 4 && k < bytes; k++)
        for (int r = 0; r < ROWS; r++)
            columns[k][r] = columns[2 * k][r] + columns[2 * k + 1][r] * (LARGEST_NIBBLE + 1);
    /* They are narrowed in place, and then transposed. */
    uint8_t *narrow = (uint8_t *)columns;
    for (int64_t k = 0; k < bytes; k++) {
        uint8_t codes[ROWS];
        for (int r = 0; r < ROWS; r++)
            codes[r] = (uint8_t)(int32_t)columns[k][r];
        memcpy(narrow + k * ROWS, codes, sizeof codes);
    }
    npu_strided_copy((uint8_t *)p->result + strip->first * bytes, narrow, narrow + bytes * ROWS,
                     &(npu_strided){NPU_DIMS(strip->rows, bytes), {1, ROWS}}, 1);
}

static void run_pass(npu_scope *scope, pass p, npu_strip_visitor *visit)
{
    if (p.e->format.smoothing)
        p.smoothing = npu_ir_constant_elements(scope, p.e->format.smoothing);
    npu_matrix_visit(scope, &p.e->matrix, visit, &p);
}

static void fill_parameters(npu_scope *scope, void *elements, const void *context)
{
    const encoding *e = context;
    run_pass(scope, (pass){e, .result = elements}, choose_parameters);
    for (int64_t i = npu_ir_constant_count(e->parameters); i-- > 0;)
        if (!isfinite(scale_of(e, ((const uint32_t *)elements)[i])))
            npu_throw(scope, NPU_ERR_UNSUPPORTED,
                      "a weight in '%s' is too large for the scale of its codes; a directive can "
                      "keep its node in fp32",
                      e->matrix.tensor->name);
}

static void fill_codes(npu_scope *scope, void *elements, const void *context)
{
    const encoding *e = context;
    run_pass(scope, (pass){e, NULL, npu_ir_constant_elements(scope, e->parameters), elements},
             write_codes);
}

static void fill_scales(npu_scope *scope, void *elements, const void *context)
{
    const encoding *e = context;
    const uint32_t *parameters = npu_ir_constant_elements(scope, e->parameters);
    for (int64_t i = npu_ir_constant_count(e->parameters); i-- > 0;) {
        if (e->format.scale_type == NPU_F32)
            ((float *)elements)[i] = scale_of(e, parameters[i]);
        else
            ((uint16_t *)elements)[i] = npu_float_to_f16(scale_of(e, parameters[i]));
    }
}

static void fill_zeros(npu_scope *scope, void *elements, const void *context)
{
    const encoding *e = context;
    const uint32_t *parameters = npu_ir_constant_elements(scope, e->parameters);
    for (int64_t i = npu_ir_constant_count(e->parameters); i-- > 0;)
        ((uint8_t *)elements)[i] = (uint8_t)zero_of(e, parameters[i]);
}

static const char *add(npu_editor *editor, const encoding *e, const char *suffix, npu_shape shape,
                       npu_ir_constant *elements)
{
    return npu_editor_constant(editor, npu_editor_name(editor, e->matrix.tensor->name, suffix),
                               shape, elements);
}

npu_weight_codes npu_add_weight_codes(npu_editor *editor, const npu_matrix *matrix, int axis,
                                      npu_code_format format)
{
    npu_scope *scope = editor->scope;
    npu_shape rows = npu_shape_without(&matrix->tensor->shape, 1U << axis);
    /* Without blocks, scales can run along only one axis. */
    int64_t block = format.block ? format.block : matrix->depth;
    bool is_blocked = format.block || rows.rank != 1;
    encoding *e = NPU_NEW(scope, encoding, 1);
    *e = (encoding){*matrix, format, block, .blocks = matrix->depth / block};
    int64_t count = npu_edge_count(matrix->tensor), scales = count / block;
    e->parameters = npu_ir_constant_computed(scope, NPU_U32, scales, fill_parameters, e);

    npu_shape whole = rows, by_block = rows;
    npu_shape_insert(scope, &whole, rows.rank, matrix->depth);
    if (is_blocked)
        npu_shape_insert(scope, &by_block, rows.rank, e->blocks);
    npu_weight_codes added = {matrix->tensor->name, .zeros = "", format.scale_type, whole.rank,
                              is_blocked ? block : 0};
    added.codes = add(editor, e, "quantized", whole,
                      format.bits == 8
                          ? npu_ir_constant_computed(scope, NPU_I8, count, fill_codes, e)
                          : npu_ir_constant_unpacked(
                                scope, NPU_U4, count,
                                npu_ir_constant_computed(scope, NPU_U8, count / 2, fill_codes, e)));
    added.scales = add(editor, e, "scale", by_block,
                       npu_ir_constant_computed(scope, format.scale_type, scales, fill_scales, e));
    if (format.bits == 4)
        added.zeros = add(editor, e, "zero_point", by_block,
                          npu_ir_constant_computed(scope, NPU_U4, scales, fill_zeros, e));
    npu_editor_hash(editor, (int64_t[]){format.bits, block, format.scale_type, format.rotates},
                    4 * sizeof(int64_t));
    return added;
}

const char *npu_add_dequantized(npu_editor *editor, const npu_weight_codes *codes, int axis,
                                npu_dtype type)
{
    int last = codes->rank - 1;
    const char *stem = codes->stem;
    const char *name =
        npu_editor_step(editor, "DequantizeLinear", stem, "dequantized",
                        *codes->zeros ? NPU_NAMES(codes->codes, codes->scales, codes->zeros)
                                      : NPU_NAMES(codes->codes, codes->scales));
    npu_set_int(npu_latest(editor->to), "axis", codes->block ? last : 0);
    if (codes->block)
        npu_set_int(npu_latest(editor->to), "block_size", codes->block);
    if (axis != last) {
        npu_shape order = {.rank = codes->rank};
        for (int d = 0; d <= last; d++)
            order.dims[d] = d == axis ? last : d - (d > axis);
        name = npu_editor_step(editor, "Transpose", stem, "transposed", NPU_NAMES(name));
        npu_set_dims(npu_latest(editor->to), "perm", order);
    }
    return type == codes->type ? name : npu_editor_cast(editor, stem, name, type);
}
