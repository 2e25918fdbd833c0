#include <stdlib.h>
#include <unistd.h>
#include <xxhash.h>
#include <zstd.h>

#include "base/file.h"
#include "hw/program_info.h"
#include "sim/trace/recording.h"
#include "sim/trace/trace.h"
#include "tests/unit/event_support.h"
#include "tests/unit/run_tests.h"

enum { EVENTS = 100000 }; /* several chunks */

static npu_event events[EVENTS];
static npu_arena arena;
static npu_error err;

#define OK(call) ck_assert_msg((call) == NPU_OK, "%s", err.message)

static npu_program_info info_for(int cores)
{
    npu_program_info info = {.model_name = "net", .hw = npu_hw_default()};
    info.hw.structure.num_cores = cores;
    return info;
}

static bool same_event(const npu_event *a, const npu_event *b)
{
    if (a->kind != b->kind || a->dtype != b->dtype || a->pc != b->pc || a->writes != b->writes ||
        memcmp(a->reads, b->reads, sizeof a->reads) != 0)
        return false;
    if (a->kind >= NPU_EVENT_WAIT_ARRAY)
        return a->value == b->value;
    if (a->kind >= NPU_EVENT_DMA_LOAD)
        return !memcmp(&a->dma, &b->dma, sizeof a->dma);
    // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): events start as zeros.
    return a->kind < NPU_EVENT_LANE_INT || !memcmp(&a->work, &b->work, sizeof a->work);
}

/* A sink whose user points to the next event expected of each core. */
static npu_status compare(void *user, const npu_event *found, size_t count, npu_error *error)
{
    const npu_event **expected = (const npu_event **)user + found->core;
    for (size_t i = 0; i < count; i++, ++*expected)
        if (!same_event(&found[i], *expected))
            return npu_fail(error, NPU_ERR_FAULT, "the event at 0x%x differs", (*expected)->pc);
    return NPU_OK;
}

static void fill_events(void)
{
    uint64_t seed = 1;
    for (size_t i = 0; i < EVENTS; i += 100) {
        random_events(events + i, 90, &seed);
        memcpy(events + i + 90, events + i + 80, 10 * sizeof *events);
    }
}

/* Each core gets `count` events of its own, and they take turns. */
static npu_bytes write_trace(int cores, size_t count)
{
    char path[] = "trace_test_XXXXXX";
    close(mkstemp(path));
    fill_events();
    for (size_t i = 0; i < cores * count; i++)
        events[i].core = (uint8_t)(i / count);
    npu_program_info info = info_for(cores);
    npu_trace_writer *writer;
    OK(npu_trace_writer_create(&writer, path, &info, (npu_bytes){0}, &err));
    for (size_t done = 0; done < count; done += count / 2)
        for (size_t core = 0; core < (size_t)cores; core++) {
            npu_event_sink sink = npu_trace_writer_sink(writer);
            OK(sink.consume(sink.user, events + core * count + done, count / 2, &err));
        }
    OK(npu_trace_writer_commit(writer, false, &err));
    npu_trace_writer_free(writer);
    npu_bytes file;
    OK(npu_file_map(&file, path, &arena, &err));
    unlink(path);
    return file;
}

static void check_round_trip(int cores, size_t count)
{
    npu_bytes file = write_trace(cores, count);
    npu_trace trace;
    OK(npu_trace_open(&trace, file.data, file.size, &arena, &err));
    ck_assert_str_eq(trace.info.model_name, "net");
    ck_assert_uint_eq(trace.info.region_count, 1); /* though none was written */
    ck_assert_str_eq(trace.info.regions[0].name, "default");
    const npu_event *next[NPU_MAX_CORES];
    for (int core = 0; core < cores; core++)
        next[core] = events + core * count;
    OK(npu_trace_replay(&trace, (npu_event_sink){.consume = compare, .user = next}, NULL, &err));
    for (int core = 0; core < cores; core++)
        ck_assert_ptr_eq(next[core], events + (core + 1) * count);
}

START_TEST(each_core_gets_its_own_events_back)
{
    check_round_trip(1, 0);
    check_round_trip(1, EVENTS);
    check_round_trip(2, EVENTS / 2);
    check_round_trip(8, 10);
}
END_TEST

START_TEST(a_recording_replays_many_times)
{
    fill_events();
    npu_recording recording = {0};
    npu_event_sink sink = npu_recording_sink(&recording);
    OK(sink.consume(sink.user, events, 777, &err));
    OK(sink.consume(sink.user, events + 777, EVENTS - 777, &err));
    for (int round = 0; round < 2; round++) {
        const npu_event *next = events;
        OK(npu_recording_replay(&recording, (npu_event_sink){.consume = compare, .user = &next},
                                &err));
        ck_assert_ptr_eq(next, events + EVENTS);
    }
    ck_assert_int_eq(sink.consume(sink.user, &(npu_event){.writes = 64}, 1, &err), NPU_ERR_INVALID);
    npu_recording_free(&recording);
}
END_TEST

static void expect_refusal(const void *bytes, size_t size, npu_status status, const char *words)
{
    npu_trace trace;
    ck_assert_int_eq(npu_trace_open(&trace, bytes, size, &arena, &err), status);
    ck_assert_msg(strstr(err.message, words), "%s", err.message);
}

START_TEST(every_truncation_and_flipped_bit_is_refused)
{
    npu_bytes file = write_trace(1, 40);
    uint8_t *copy = memcpy(npu_arena_alloc(&arena, file.size + 1, 1), file.data, file.size);
    expect_refusal(copy, 0, NPU_ERR_INVALID, "empty");
    expect_refusal("\177ELF\1\1\1\0\0\0\0\0", 12, NPU_ERR_INVALID, "not a trace");
    expect_refusal(copy, file.size + 1, NPU_ERR_INVALID, "follow its end");
    for (size_t size = 8; size < file.size; size++)
        expect_refusal(copy, size, NPU_ERR_INVALID, "truncated");
    for (size_t bit = 0; bit < 8 * file.size; bit++) {
        npu_trace trace;
        copy[bit / 8] ^= 1 << bit % 8;
        ck_assert(npu_trace_open(&trace, copy, file.size, &arena, &err) != NPU_OK);
        copy[bit / 8] ^= 1 << bit % 8;
    }
    copy[8] = 3;
    expect_refusal(copy, file.size, NPU_ERR_UNSUPPORTED, "newer gpnpu");
}
END_TEST

/* The next two follow docs/formats.md, and not the product's writer. */
static uint64_t add_chunk(npu_writer *file, int type, int core, const void *contents, size_t size,
                          uint64_t checksum)
{
    uint8_t packed[2048];
    size_t start = file->size,
           packed_size = ZSTD_compress(packed, sizeof packed, contents, size, 1);
    npu_put_u8(file, (uint8_t)type);
    npu_put_u8(file, (uint8_t)core);
    npu_put_u32(file, (uint32_t)size);
    npu_put_u32(file, (uint32_t)packed_size);
    npu_put_bytes(file, packed, packed_size);
    checksum = XXH3_64bits_withSeed(file->data + start, file->size - start, checksum);
    npu_put_u64(file, checksum);
    return checksum;
}

static npu_status read_by_hand(int core, const void *coded, size_t size, const npu_event **expected)
{
    npu_writer file = {0}, record = {0};
    npu_program_info info = info_for(1);
    npu_program_info_write(&record, &info);
    npu_put_bytes(&file, "\x89NPUTRC\n\1\0\0\0", 12);
    uint64_t checksum = add_chunk(&file, 1, 0, record.data, record.size, 1);
    add_chunk(&file, 3, 0, "", 0, add_chunk(&file, 2, core, coded, size, checksum));
    npu_trace trace;
    npu_status status = npu_trace_open(&trace, file.data, file.size, &arena, &err);
    if (status == NPU_OK)
        status = npu_trace_replay(&trace, (npu_event_sink){.consume = compare, .user = expected},
                                  NULL, &err);
    npu_writer_free(&file);
    npu_writer_free(&record);
    return status;
}

START_TEST(version_1_is_as_documented)
{
    static const uint8_t coded[] = {
        1,    0x45, 0x20, 0, 0x03, 0x80, 0x04,                                /* multiply */
        14,   0,    0,    0, 0x40, 3,    10,   2, 32, 4, 0x80, 0x05, 7,       /* mac */
        0x8E, 0,    0,    0, 0x80,                                            /* the same mac */
        18,   0,    0,    0, 0x40, 0x80, 0x01, 9, 1,  2, 3,    4,    5, 6, 7, /* dma.load */
        25,   0,    0,    0, 0,    0x07, 3};                                  /* region */
    const npu_event expected[] = {
        {.kind = NPU_EVENT_MULTIPLY, .writes = 5, .reads = {1, 2, 0, 3}, .pc = 256},
        {.kind = NPU_EVENT_MAC,
         .dtype = NPU_I8,
         .pc = 260,
         .work = {10, 2, 32, 4, 640, .lrm_bytes = 7}},
        {.kind = NPU_EVENT_MAC,
         .dtype = NPU_I8,
         .pc = 268,
         .work = {10, 2, 32, 4, 640, .lrm_bytes = 7}},
        {.kind = NPU_EVENT_DMA_LOAD, .pc = 272, .dma = {64, 9, 1, {2, 4, 6}, {3, 5, 7}}},
        {.kind = NPU_EVENT_REGION, .pc = 268, .value = 3}};
    const npu_event *next = expected;
    OK(read_by_hand(0, coded, sizeof coded, &next));
    ck_assert_ptr_eq(next, expected + 5);
    next = expected;
    ck_assert_int_eq(read_by_hand(1, coded, sizeof coded, &next), NPU_ERR_INVALID);
    ck_assert_int_eq(read_by_hand(0, coded, sizeof coded - 1, &next), NPU_ERR_INVALID);
    ck_assert_int_eq(read_by_hand(0, "\x7F\0\0\0\x40", 5, &next), NPU_ERR_INVALID);
}
END_TEST

/* Replays `count` events like `model`, at consecutive addresses, as core 0's. */
static npu_status time_run_of(npu_event model, uint32_t count, int cores)
{
    npu_recording recording = {0};
    npu_event_sink sink = npu_recording_sink(&recording);
    npu_status status = NPU_OK;
    for (; count && status == NPU_OK; count--, model.pc += 4)
        status = sink.consume(sink.user, &model, 1, &err);
    OK(status);
    npu_program_info info = info_for(cores);
    npu_timing *timing;
    OK(npu_timing_create(&timing, &info.hw, 1, true, &err));
    status = npu_recording_replay(&recording, npu_timing_sink(timing), &err);
    npu_timing_free(timing);
    npu_recording_free(&recording);
    return status;
}

START_TEST(events_behind_a_core_that_has_none_are_not_stored_without_end)
{
    npu_event barrier = {.kind = NPU_EVENT_BARRIER};
    OK(time_run_of(barrier, 300000, 1));
    ck_assert_int_eq(time_run_of(barrier, 300000, 2), NPU_ERR_INVALID);
    ck_assert_str_eq(err.message, "core 0 waits for a core whose events have ended");
}
END_TEST

START_TEST(launches_may_run_a_million_different_instructions)
{
    npu_event wave = {.kind = NPU_EVENT_WAVE, .wave = {.active = 1, .items = 1, .steps = 1}};
    OK(time_run_of(wave, 1 << 20, 1));
    ck_assert_int_eq(time_run_of(wave, (1 << 20) + 1, 1), NPU_ERR_UNSUPPORTED);
    ck_assert_ptr_nonnull(strstr(err.message, "more than 1048576 different instructions"));
}
END_TEST

START_TEST(only_the_structure_needs_a_recompile)
{
    npu_trace trace = {.info = info_for(1)};
    uint64_t seed = 3;
    npu_hw hw = random_hw(&seed);
    OK(npu_trace_check_hw(&trace, &hw, &err));
    hw.structure.ocm_bytes = 2 << 20;
    ck_assert_int_eq(npu_trace_check_hw(&trace, &hw, &err), NPU_ERR_INVALID);
    ck_assert_ptr_nonnull(
        strstr(err.message, "ocm_size is 2MB, but the trace was recorded with 16MB"));
}
END_TEST

START_TEST(an_unfinished_trace_leaves_no_file)
{
    char folder[] = "trace_test_XXXXXX";
    ck_assert_ptr_nonnull(mkdtemp(folder));
    npu_program_info info = info_for(1);
    npu_trace_writer *writer;
    OK(npu_trace_writer_create(&writer, npu_phrase_of("%s/a", folder).text, &info, (npu_bytes){0},
                               &err));
    npu_trace_writer_free(writer);
    ck_assert_int_eq(rmdir(folder), 0);

    fill_events();
    OK(npu_trace_writer_create(&writer, "/dev/full", &info, (npu_bytes){0}, &err));
    npu_event_sink sink = npu_trace_writer_sink(writer);
    ck_assert_int_eq(sink.consume(sink.user, events, EVENTS, &err), NPU_ERR_HOST);
    npu_trace_writer_free(writer);
}
END_TEST

NPU_RUN_TESTS("trace", each_core_gets_its_own_events_back, a_recording_replays_many_times,
              every_truncation_and_flipped_bit_is_refused, version_1_is_as_documented,
              events_behind_a_core_that_has_none_are_not_stored_without_end,
              launches_may_run_a_million_different_instructions,
              only_the_structure_needs_a_recompile, an_unfinished_trace_leaves_no_file)
