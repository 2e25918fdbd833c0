#include <math.h>
#include <stdlib.h>

#include "base/elements.h"
#include "base/math.h"
#include "compiler/ir/constant.h"
#include "compiler/ir/seeded.h"
#include "tests/unit/ir_support.h"

static const npu_dtype TYPES[] = {NPU_I8, NPU_F16, NPU_I32, NPU_I64};

typedef struct {
    npu_shape shape;
    int64_t strides[NPU_MAX_RANK], offset, source_count;
} layout;

/* A dense tensor with its axes permuted, and some of them reversed, thinned or broadcast. */
static layout random_layout(uint64_t *seed)
{
    layout l = {.shape.rank = pick(seed, 0, 4), .offset = pick(seed, 0, 2), .source_count = 1};
    int order[] = {0, 1, 2, 3};
    for (int d = 0; d < l.shape.rank; d++) {
        int other = pick(seed, d, l.shape.rank - 1), axis = order[other];
        order[other] = order[d];
        int64_t size = pick(seed, 1, d < 2 ? 70 : 5);
        int64_t step = pick(seed, 0, 3) ? 1 : pick(seed, -2, 2);
        l.shape.dims[axis] = size;
        l.strides[axis] = step * l.source_count;
        if (step < 0)
            l.offset -= (size - 1) * l.strides[axis];
        l.source_count *= (size - 1) * llabs(step) + 1;
    }
    l.source_count += 2;
    return l;
}

static int64_t source_element(const layout *l, int64_t element)
{
    int64_t at = l->offset;
    for (int d = l->shape.rank - 1; d >= 0; element /= l->shape.dims[d--])
        at += element % l->shape.dims[d] * l->strides[d];
    return at;
}

static npu_ir_constant *seeded(npu_scope *scope, npu_dtype type, int64_t count)
{
    return npu_ir_constant_seeded(scope, type, count, 7, -100, 100);
}

static void assert_view(npu_scope *scope, npu_ir_constant *source, const layout *l,
                        const uint8_t *expected)
{
    size_t width = (size_t)npu_dtype_bytes(npu_ir_constant_type(source));
    npu_ir_constant *view = npu_ir_constant_view(scope, source, &l->shape, l->strides, l->offset);
    const uint8_t *bytes = npu_ir_constant_bytes(scope, view);
    ck_assert_int_eq(npu_ir_constant_count(view), npu_shape_count(&l->shape));
    for (int64_t i = 0; i < npu_ir_constant_count(view); i++)
        if (memcmp(bytes + i * width, expected + source_element(l, i) * width, width) != 0)
            ck_abort_msg("element %ld differs", (long)i);
}

SCOPED_TEST(views_of_any_source_match_plain_indexing)
{
    uint64_t seed = 1;
    for (int round = 0; round < 300; round++) {
        layout l = random_layout(&seed);
        npu_dtype type = TYPES[round % NPU_COUNT(TYPES)];
        size_t size = (size_t)(l.source_count * npu_dtype_bytes(type));
        const uint8_t *whole = npu_ir_constant_bytes(scope, seeded(scope, type, l.source_count));
        assert_view(scope, seeded(scope, type, l.source_count), &l, whole);
        /* Exactly sized, so that a sanitizer sees any read past the end. */
        uint8_t *unaligned = malloc(size + 1);
        memcpy(unaligned + 1, whole, size);
        assert_view(scope, npu_ir_constant_borrow(scope, type, l.source_count, unaligned + 1), &l,
                    whole);
        free(unaligned);
    }
}

SCOPED_TEST(convolution_weights_are_laid_out_from_a_seed_in_slabs)
{
    layout l = {{4, {100, 3, 3, 67}}, {603, 3, 1, 9}, 0, 60300};
    assert_view(scope, seeded(scope, NPU_I8, l.source_count), &l,
                npu_ir_constant_bytes(scope, seeded(scope, NPU_I8, l.source_count)));
}

static void count_calls(npu_scope *scope, void *elements, const void *context)
{
    (void)scope;
    ++*(int *)context;
    memcpy(elements, "abcdef", 6);
}

SCOPED_TEST(bytes_are_made_once_and_only_on_request)
{
    int calls = 0;
    npu_ir_constant *source = npu_ir_constant_computed(scope, NPU_U8, 6, count_calls, &calls);
    npu_ir_constant *view =
        npu_ir_constant_view(scope, source, &(npu_shape){2, {3, 2}}, (int64_t[]){1, 3}, 0);
    seeded(scope, NPU_I8, (int64_t)1 << 50);
    ck_assert_int_eq(calls, 0);
    ck_assert_mem_eq(npu_ir_constant_bytes(scope, view), "adbecf", 6);
    ck_assert_mem_eq(npu_ir_constant_bytes(scope, view), "adbecf", 6);
    ck_assert_int_eq(calls, 1);
    ck_assert_mem_eq(npu_ir_constant_bytes(scope, source), "abcdef", 6);
}

SCOPED_TEST(borrowed_bytes_are_copied_only_to_align_them)
{
    _Alignas(4) const char bytes[] = "-abcd";
    npu_ir_constant *constant = npu_ir_constant_borrow(scope, NPU_I32, 1, bytes + 1);
    ck_assert_ptr_eq(npu_ir_constant_bytes(scope, constant), bytes + 1);
    const void *aligned = npu_ir_constant_elements(scope, constant);
    ck_assert_uint_eq((uintptr_t)aligned % 4, 0);
    ck_assert_mem_eq(aligned, "abcd", 4);
}

static void view_three_of_five(npu_scope *scope, void *stride)
{
    npu_ir_constant_view(scope, seeded(scope, NPU_I8, 5), &(npu_shape){1, {3}}, stride, 1);
}

SCOPED_TEST(a_view_cannot_leave_its_source)
{
    int64_t strides[] = {2, -1, INT64_MAX, INT64_MIN};
    for (size_t i = 0; i < NPU_COUNT(strides); i++)
        assert_throws(scope, view_three_of_five, &strides[i], "outside its constant");
}

SCOPED_TEST(seeded_values_are_uniform_over_their_range)
{
    enum { COUNT = 1000000 };
    const npu_dtype types[] = {NPU_I8, NPU_I16, NPU_I32, NPU_I64, NPU_F16, NPU_F32, NPU_F64};
    for (size_t t = 0; t < NPU_COUNT(types); t++) {
        const void *values = npu_ir_constant_bytes(
            scope, npu_ir_constant_seeded(scope, types[t], COUNT, t, -127, 127));
        double sum = 0, squares = 0, least = 0, most = 0;
        for (int64_t i = 0; i < COUNT; i++) {
            double value = npu_element_value(values, types[t], i);
            sum += value;
            squares += value * value;
            least = fmin(least, value);
            most = fmax(most, value);
        }
        ck_assert_double_eq_tol(sum / COUNT, 0, 0.3);
        ck_assert_double_eq_tol(sqrt(squares / COUNT), 254.5 / sqrt(12), 0.3);
        ck_assert(least >= -127 && least < -126.9 && most <= 127 && most > 126.9);
    }
}

SCOPED_TEST(seeded_floats_are_the_same_one_at_a_time)
{
    enum { COUNT = 1001 };
    const npu_dtype types[] = {NPU_F32, NPU_F16, NPU_BF16};
    for (size_t t = 0; t < NPU_COUNT(types); t++) {
        npu_seeded values = {types[t], t, -0.3, 70};
        int64_t size = npu_dtype_bytes(types[t]);
        uint8_t *together = npu_alloc(scope, COUNT, 4), *singly = npu_alloc(scope, COUNT, 4);
        npu_seeded_fill(together, &values, 6, COUNT);
        for (int64_t i = 0; i < COUNT; i++)
            npu_seeded_fill(singly + i * size, &values, 6 + i, 1);
        ck_assert_mem_eq(together, singly, (size_t)(COUNT * size));
    }
}

SCOPED_TEST(a_copy_makes_its_own_bytes_unless_they_are_borrowed)
{
    npu_ir_constant *source = seeded(scope, NPU_I8, 50);
    const void *own = npu_ir_constant_bytes(scope, npu_ir_constant_copy(scope, source));
    ck_assert_ptr_ne(own, npu_ir_constant_bytes(scope, source));
    ck_assert_mem_eq(own, npu_ir_constant_bytes(scope, source), 50);
    source = npu_ir_constant_borrow(scope, NPU_I8, 50, own);
    ck_assert_ptr_eq(npu_ir_constant_bytes(scope, npu_ir_constant_copy(scope, source)), own);
}

/* SplitMix64 from the state 0xe220a8397b1dcdaf, which is its own first output from 0. */
SCOPED_TEST(a_seed_gives_the_same_bytes_in_every_release)
{
    const void *bytes =
        npu_ir_constant_bytes(scope, npu_ir_constant_seeded(scope, NPU_U8, 8, 0, 0, 255));
    ck_assert_mem_eq(bytes, "\x6f\x7e\x19\x4d\x2f\xdd\x06\xa7", 8);
}

NPU_RUN_TESTS("constant", views_of_any_source_match_plain_indexing,
              convolution_weights_are_laid_out_from_a_seed_in_slabs,
              bytes_are_made_once_and_only_on_request, borrowed_bytes_are_copied_only_to_align_them,
              a_view_cannot_leave_its_source, seeded_floats_are_the_same_one_at_a_time,
              seeded_values_are_uniform_over_their_range,
              a_copy_makes_its_own_bytes_unless_they_are_borrowed,
              a_seed_gives_the_same_bytes_in_every_release)
