/* Shapes, conversions and .npy files. tests/e2e checks the files against NumPy itself. */
#include <math.h>

#include "base/elements.h"
#include "base/math.h"
#include "base/npy.h"
#include "tests/unit/run_tests.h"
#include "tests/unit/scratch.h"

static npu_error err;

static npu_bytes npy_of(const char *header, const char *data, size_t size)
{
    npu_text file = {.scope = scratch_scope()};
    npu_text_printf(&file, "\x93NUMPY\x01%c%c%c%s", 0, (int)strlen(header), 0, header);
    npu_text_append(&file, data, size);
    return (npu_bytes){(const uint8_t *)file.data, file.size};
}

static npu_status read_npy(npu_tensor *tensor, npu_bytes file)
{
    return npu_npy_read(tensor, file, scratch_scope()->arena, &err);
}

START_TEST(shapes_read_as_typed)
{
    static const char *const same[] = {"1x3x8", "1X3X8", "1,3,8", "[1, 3, 8]", "(1, 3, 8,)"};
    static const char *const wrong[] = {"",
                                        "1x",
                                        "x3",
                                        "1x-3",
                                        "1.5",
                                        "Nx3",
                                        "1x1x1x1x1x1x1x1x1",
                                        "99999999999999999999",
                                        "4294967296x4294967296"};
    npu_shape shape;
    for (size_t i = 0; i < NPU_COUNT(same); i++) {
        ck_assert_msg(!npu_shape_parse(&shape, same[i], &err), "%s", err.message);
        ck_assert_str_eq(npu_shape_text(&shape).text, "1x3x8");
    }
    for (size_t i = 0; i < NPU_COUNT(wrong); i++)
        ck_assert_msg(npu_shape_parse(&shape, wrong[i], &err), "%s", wrong[i]);
}
END_TEST

START_TEST(narrowing_stops_at_the_first_element_out_of_range)
{
    const int64_t wide[] = {INT32_MIN, INT32_MAX, (int64_t)INT32_MAX + 1};
    int32_t narrow[3];
    int64_t back[2];
    ck_assert_int_eq(npu_convert_elements(narrow, NPU_I32, wide, NPU_I64, 3), 2);
    ck_assert_int_eq(npu_convert_elements(back, NPU_I64, narrow, NPU_I32, 2), 2);
    ck_assert_mem_eq(back, wide, sizeof back);
    ck_assert_int_eq(npu_convert_elements(narrow, NPU_I32, &(uint64_t){UINT64_MAX}, NPU_U64, 1), 0);

    const double doubles[] = {0.1, -INFINITY, NAN, 1e39};
    float floats[4];
    uint16_t half;
    ck_assert_int_eq(npu_convert_elements(floats, NPU_F32, doubles, NPU_F64, 4), 3);
    ck_assert(floats[0] == 0.1f && floats[1] == -INFINITY && isnan(floats[2]));
    ck_assert_int_eq(npu_convert_elements(&half, NPU_F16, &(float){-2}, NPU_F32, 1), 1);
    ck_assert_uint_eq(half, 0xC000);
}
END_TEST

START_TEST(an_old_big_endian_fortran_file_becomes_row_major)
{
    npu_tensor tensor;
    npu_bytes file = npy_of("{\"shape\": (2L, 3L), \"fortran_order\": True, \"descr\": \">i2\"}",
                            "\0\1\0\4\0\2\0\5\0\3\1\0", 12);
    ck_assert_msg(!read_npy(&tensor, file), "%s", err.message);
    const int16_t expected[] = {1, 2, 3, 4, 5, 256};
    ck_assert_int_eq(tensor.type, NPU_I16);
    ck_assert_mem_eq(tensor.data, expected, sizeof expected);
    while (file.size-- > 0)
        ck_assert_int_eq(read_npy(&tensor, file), NPU_ERR_INVALID);
}
END_TEST

START_TEST(what_is_not_a_plain_array_is_refused)
{
    static const char *const cases[][2] = {
        {"{'descr': '|O', 'fortran_order': False, 'shape': (1,), }", "type 'O'"},
        {"{'descr': '<c8', 'fortran_order': False, 'shape': (1,), }", "type 'c8'"},
        {"{'descr': [('a', '<f4')], 'fortran_order': False, 'shape': (1,), }", "NumPy type"},
        {"{'descr': '<f8', 'fortran_order': False, 'shape': (4611686018427387904,), }", "too few"},
        {"{'descr': '<f4', 'fortran_order': False, 'shape': (-1,), }", "expected a shape"},
        {"{'descr': '<f4', 'shape': (1,), }", "damaged"},
    };
    npu_tensor tensor;
    for (size_t i = 0; i < NPU_COUNT(cases); i++) {
        ck_assert(read_npy(&tensor, npy_of(cases[i][0], "12345678", 8)));
        ASSERT_HAS(err.message, cases[i][1]);
    }
}
END_TEST

START_TEST(bfloat16_is_written_as_float32)
{
    enter_scratch_folder();
    npu_output output;
    ck_assert(!npu_output_open(&output, "x.npy", &err));
    npu_npy_write(output.stream, &(npu_tensor){.type = NPU_BF16, .data = &(uint16_t){0x3FC0}});
    ck_assert(!npu_output_commit(&output, &err));
    npu_tensor tensor;
    ck_assert(!read_npy(&tensor, file_bytes("x.npy")));
    ck_assert(tensor.type == NPU_F32 && tensor.shape.rank == 0 && *(float *)tensor.data == 1.5f);
}
END_TEST

NPU_RUN_TESTS("tensor", shapes_read_as_typed, narrowing_stops_at_the_first_element_out_of_range,
              an_old_big_endian_fortran_file_becomes_row_major,
              what_is_not_a_plain_array_is_refused, bfloat16_is_written_as_float32)
