/* A trace. An input that does not start as one is its contents, which are sealed here so that
 * mutations get past the checksums: chunks of a core's byte, a 16-bit size and that many bytes, of
 * which the first is the description. */
#include <string.h>
#include <zstd.h>

#include "base/bytes.h"
#include "gpnpu.h"
#include "sim/trace/trace.h"
#include "sim/trace/trace_format.h"
#include "tests/fuzz/budget.h"

static void seal_chunk(npu_writer *file, uint64_t *checksum, npu_chunk_type type, uint8_t core,
                       const void *contents, size_t size)
{
    uint8_t packed[ZSTD_COMPRESSBOUND(UINT16_MAX)];
    size_t packed_size = ZSTD_compress(packed, sizeof packed, contents, size, -5);
    size_t start = file->size;
    npu_put_u8(file, (uint8_t)type);
    npu_put_u8(file, core);
    npu_put_u32(file, (uint32_t)size);
    npu_put_u32(file, (uint32_t)packed_size);
    npu_put_bytes(file, packed, packed_size);
    *checksum = npu_chunk_checksum(file->data + start, file->size - start, *checksum);
    npu_put_u64(file, *checksum);
}

static void seal(npu_writer *file, npu_reader input)
{
    uint64_t checksum = NPU_TRACE_VERSION;
    npu_put_bytes(file, NPU_TRACE_MAGIC, NPU_TRACE_MAGIC_BYTES);
    npu_put_u32(file, NPU_TRACE_VERSION);
    for (npu_chunk_type type = NPU_CHUNK_INFO; input.left; type = NPU_CHUNK_EVENTS) {
        uint8_t core = npu_get_u8(&input);
        size_t size = npu_get_u16(&input);
        size = size < input.left ? size : input.left;
        seal_chunk(file, &checksum, type, core, npu_get_bytes(&input, size), size);
    }
    seal_chunk(file, &checksum, NPU_CHUNK_END, 0, "", 0);
}

/* Whether it replays within the budget. */
static bool time_trace(const uint8_t *data, size_t size)
{
    npu_arena arena = {0};
    npu_error err;
    npu_trace trace;
    fuzz_timing timed = {0};
    npu_id_map passages = {0};
    bool ended = npu_trace_open(&trace, data, size, &arena, &err) == NPU_OK &&
                 fuzz_timing_begin(&timed, &trace.info, &err) == NPU_OK &&
                 npu_trace_replay(&trace, fuzz_timing_sink(&timed), &passages, &err) == NPU_OK &&
                 fuzz_timing_finish(&timed, &arena, &err) == NPU_OK;
    npu_timing_free(timed.timing);
    npu_id_map_free(&passages);
    npu_arena_free(&arena);
    return ended;
}

/* As the command does, which adds the trace's notes, power and a report. */
static void report_trace(const uint8_t *data, size_t size)
{
    fuzz_file file = fuzz_file_of(data, size);
    gpnpu_error err;
    gpnpu_options *options = NULL;
    gpnpu_model *model = NULL;
    gpnpu_program *program = NULL;
    gpnpu_run *run = NULL;
    char *text = NULL;
    if (gpnpu_options_create(&options, &err) == GPNPU_OK &&
        gpnpu_options_set(options, "timing_only", "true", &err) == GPNPU_OK &&
        gpnpu_model_open_compiled(&model, file.path, &err) == GPNPU_OK &&
        gpnpu_compile(&program, model, NULL, NULL, options, &err) == GPNPU_OK &&
        gpnpu_program_run(&run, program, NULL, options, &err) == GPNPU_OK)
        gpnpu_report(&text, &(const gpnpu_run *){run}, 1, (gpnpu_format)(size % 4), 0, &err);
    gpnpu_text_free(text);
    gpnpu_run_free(run);
    gpnpu_program_free(program);
    gpnpu_model_free(model);
    gpnpu_options_free(options);
    close(file.descriptor);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    npu_writer sealed = {0};
    if (!npu_is_trace(data, size)) {
        seal(&sealed, npu_reader_of(data, size));
        data = sealed.data;
        size = sealed.size;
    }
    if (time_trace(data, size))
        report_trace(data, size);
    npu_writer_free(&sealed);
    return 0;
}
