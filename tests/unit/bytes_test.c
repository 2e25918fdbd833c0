#include <string.h>

#include "hw/program_info.h"
#include "tests/unit/run_tests.h"

static npu_arena arena;

#define READER(text) npu_reader_of(text, sizeof(text) - 1)

START_TEST(values_have_their_documented_bytes)
{
    npu_writer writer = {0};
    npu_put_bytes(&writer, "\x34\x12", 2);
    npu_put_u32(&writer, 0xA1B2C3D4);
    npu_put_double(&writer, -2);
    npu_put_float(&writer, 1);
    npu_put_varint(&writer, 300);
    npu_put_signed(&writer, -3);
    npu_put_string(&writer, "hi");
    npu_put_u8(&writer, 0);
    static const char expected[] = "\x34\x12\xD4\xC3\xB2\xA1\0\0\0\0\0\0\0\xC0\0\0\x80\x3F"
                                   "\xAC\x02\x05\x02hi";
    size_t size;
    const void *bytes = npu_writer_finish(&writer, &size, &arena);
    ck_assert_uint_eq(size, sizeof expected);
    ck_assert_mem_eq(bytes, expected, size);

    npu_reader reader = READER(expected);
    ck_assert_uint_eq(npu_get_u16(&reader), 0x1234);
    ck_assert_uint_eq(npu_get_u32(&reader), 0xA1B2C3D4);
    ck_assert(npu_get_double(&reader) == -2 && npu_get_float(&reader) == 1);
    ck_assert_uint_eq(npu_get_varint(&reader), 300);
    ck_assert_int_eq(npu_get_signed(&reader), -3);
    ck_assert_str_eq(npu_get_string(&reader, &arena), "hi");
    ck_assert(!reader.failed && !reader.left);
}
END_TEST

START_TEST(varints_round_trip_at_every_length)
{
    npu_writer writer = {0};
    for (int shift = 0; shift < 64; shift++) {
        npu_put_varint(&writer, UINT64_MAX >> shift);
        npu_put_signed(&writer, INT64_MIN >> shift);
    }
    npu_reader reader = npu_reader_of(writer.data, writer.size);
    for (int shift = 0; shift < 64; shift++) {
        ck_assert_uint_eq(npu_get_varint(&reader), UINT64_MAX >> shift);
        ck_assert_int_eq(npu_get_signed(&reader), INT64_MIN >> shift);
    }
    npu_writer_free(&writer);
}
END_TEST

START_TEST(failure_is_sticky)
{
    npu_reader reader = READER("\x01\x02\x03");
    ck_assert(!npu_get_u32(&reader) && !npu_get_u8(&reader) && reader.failed);
    reader = READER("\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\x02");
    ck_assert(!npu_get_varint(&reader) && reader.failed);
    reader = READER("\x80");
    ck_assert(!npu_get_varint(&reader) && reader.failed);
    reader = READER("\x05");
    ck_assert(!npu_get_bounded(&reader, 4) && reader.failed);
    reader = READER("\x03hi");
    ck_assert(npu_get_blob(&reader).failed && reader.failed);
    reader = READER("\x02h\0");
    ck_assert(!*npu_get_string(&reader, &arena) && reader.failed);

    npu_writer writer = {0};
    npu_put_u8(&writer, 1);
    npu_put_bytes(&writer, "", SIZE_MAX);
    npu_put_u8(&writer, 1);
    size_t size;
    ck_assert_ptr_null(npu_writer_finish(&writer, &size, &arena));
}
END_TEST

START_TEST(program_info_round_trips_and_notices_truncation)
{
    const npu_region_info regions[] = {{.name = "default"},
                                       {.name = "conv \xC3\xA9",
                                        .nodes = (const char *[]){"a", ""},
                                        .node_count = 2,
                                        .precision = NPU_I8,
                                        .macs = 1ULL << 40,
                                        .compulsory_bytes = 5,
                                        .ocm_bytes = 6}};
    npu_program_info read, info = {.model_name = "net",
                                   .model_hash = ~0ULL,
                                   .precision = NPU_F16,
                                   .batch_size = 3,
                                   .hw = npu_hw_default(),
                                   .summary = {1, 2, 3, 4, 5, 6},
                                   .regions = regions,
                                   .region_count = 2};
    info.hw.ext_rd_gbps = 25.6;
    info.hw.structure.array_size = 8;
    npu_writer writer = {0};
    npu_program_info_write(&writer, &info);
    npu_error err;
    for (size_t size = 0; size <= writer.size; size++) {
        npu_reader reader = npu_reader_of(writer.data, size);
        ck_assert_int_eq(npu_program_info_read(&read, &reader, &arena, &err),
                         size < writer.size ? NPU_ERR_INVALID : NPU_OK);
    }
    npu_writer_free(&writer);
    ck_assert_str_eq(read.model_name, "net");
    ck_assert(read.model_hash == ~0ULL && read.precision == NPU_F16 && read.batch_size == 3);
    ck_assert_mem_eq(&read.hw, &info.hw, sizeof info.hw);
    ck_assert_mem_eq(&read.summary, &info.summary, sizeof info.summary);
    const npu_region_info *last = &read.regions[1];
    ck_assert(read.region_count == 2 && last->node_count == 2 && last->precision == NPU_I8);
    ck_assert(last->macs == 1ULL << 40 && last->compulsory_bytes == 5 && last->ocm_bytes == 6);
    ck_assert_str_eq(last->name, regions[1].name);
    ck_assert_str_eq(last->nodes[0], "a");
}
END_TEST

START_TEST(a_record_may_lack_parameters_but_not_invent_them)
{
    char record[] = "\x01\x29"
                    "\x01m\0\0\0\0\0\0\0\0\x03\x01\0"
                    "\x01\x0A"
                    "array_size\0\0\0\0\0\0\x30\x40"
                    "\0\0\0\0\0\0\0\x7F";
    npu_program_info info;
    npu_error err;
    npu_reader reader = READER(record);
    ck_assert_msg(!npu_program_info_read(&info, &reader, &arena, &err), "%s", err.message);
    ck_assert(info.hw.structure.array_size == 16 && info.hw.clock_ghz == 1.7);

    const struct {
        size_t at;
        char to;
        npu_status status;
        const char *words;
    } changes[] = {{33, 0x31, NPU_ERR_INVALID, "array_size is 17"},
                   {17, 'b', NPU_ERR_UNSUPPORTED, "brray_size"},
                   {0, 3, NPU_ERR_UNSUPPORTED, "version 3"}};
    for (int i = 0; i < 3; i++) {
        record[changes[i].at] = changes[i].to;
        reader = READER(record);
        ck_assert_int_eq(npu_program_info_read(&info, &reader, &arena, &err), changes[i].status);
        ck_assert_msg(strstr(err.message, changes[i].words), "%s", err.message);
    }
}
END_TEST

NPU_RUN_TESTS("bytes", values_have_their_documented_bytes, varints_round_trip_at_every_length,
              failure_is_sticky, program_info_round_trips_and_notices_truncation,
              a_record_may_lack_parameters_but_not_invent_them)
