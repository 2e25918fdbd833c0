#include "sim/trace/trace.h"

#include <errno.h>
#include <stdlib.h>
#include <zstd.h>

#include "base/file.h"
#include "hw/passage.h"
#include "hw/program_info.h"
#include "hw/scalar_run.h"
#include "sim/trace/event_codec.h"
#include "sim/trace/trace_format.h"

enum {
    COMPRESSION_LEVEL = 3,
    CHUNK_BYTES = 256 << 10,
};

struct npu_trace_writer {
    npu_output output;
    ZSTD_CCtx *compressor;
    uint64_t checksum;
    npu_event_encoder pending[NPU_MAX_CORES];
};

/* A full disk ends the run now, not after all of it has been simulated. */
static npu_status write_out(npu_trace_writer *writer, npu_writer *bytes, npu_error *err)
{
    npu_status status = NPU_OK;
    if (bytes->failed)
        status = npu_fail_memory(err);
    else if (fwrite(bytes->data, 1, bytes->size, writer->output.stream) != bytes->size)
        status = npu_fail_file(err, errno, "write", writer->output.path);
    npu_writer_free(bytes);
    return status;
}

static void put_compressed(npu_writer *chunk, ZSTD_CCtx *compressor, const npu_writer *contents)
{
    size_t room = ZSTD_compressBound(contents->size);
    void *packed = malloc(room);
    size_t size = packed ? ZSTD_compressCCtx(compressor, packed, room, contents->data,
                                             contents->size, COMPRESSION_LEVEL)
                         : 0;
    chunk->failed |= contents->failed || !packed || ZSTD_isError(size);
    npu_put_u32(chunk, (uint32_t)contents->size);
    npu_put_u32(chunk, (uint32_t)size);
    npu_put_bytes(chunk, packed, size);
    free(packed);
}

static npu_status write_chunk(npu_trace_writer *writer, npu_chunk_type type, size_t core,
                              const npu_writer *contents, npu_error *err)
{
    npu_writer chunk = {0};
    npu_put_u8(&chunk, (uint8_t)type);
    npu_put_u8(&chunk, (uint8_t)core);
    put_compressed(&chunk, writer->compressor, contents);
    writer->checksum = npu_chunk_checksum(chunk.data, chunk.size, writer->checksum);
    npu_put_u64(&chunk, writer->checksum);
    return write_out(writer, &chunk, err);
}

static npu_status write_info(npu_trace_writer *writer, const npu_program_info *info,
                             npu_bytes notes, npu_error *err)
{
    npu_writer contents = {0};
    npu_program_info_write(&contents, info);
    npu_put_bytes(&contents, notes.data, notes.size);
    npu_status status =
        contents.size <= NPU_TRACE_MAX_INFO_BYTES
            ? write_chunk(writer, NPU_CHUNK_INFO, 0, &contents, err)
            : npu_fail(err, NPU_ERR_UNSUPPORTED,
                       "cannot write '%s': the program's regions take %zu bytes to describe, and a "
                       "trace holds at most %d",
                       writer->output.path, contents.size, NPU_TRACE_MAX_INFO_BYTES);
    npu_writer_free(&contents);
    return status;
}

static npu_status start(npu_trace_writer *writer, const char *path, const npu_program_info *info,
                        npu_bytes notes, npu_error *err)
{
    writer->compressor = ZSTD_createCCtx();
    if (!writer->compressor)
        return npu_fail_memory(err);
    writer->checksum = NPU_TRACE_VERSION;
    NPU_TRY(npu_output_open(&writer->output, path, err));
    npu_writer header = {0};
    npu_put_bytes(&header, NPU_TRACE_MAGIC, NPU_TRACE_MAGIC_BYTES);
    npu_put_u32(&header, NPU_TRACE_VERSION);
    NPU_TRY(write_out(writer, &header, err));
    return write_info(writer, info, notes, err);
}

npu_status npu_trace_writer_create(npu_trace_writer **out, const char *path,
                                   const npu_program_info *info, npu_bytes notes, npu_error *err)
{
    *out = NULL;
    npu_trace_writer *writer = calloc(1, sizeof *writer);
    if (!writer)
        return npu_fail_memory(err);
    npu_status status = start(writer, path, info, notes, err);
    if (status == NPU_OK)
        *out = writer;
    else
        npu_trace_writer_free(writer);
    return status;
}

static npu_status flush(npu_trace_writer *writer, size_t core, npu_error *err)
{
    npu_event_encoder *pending = &writer->pending[core];
    npu_status status = write_chunk(writer, NPU_CHUNK_EVENTS, core, &pending->bytes, err);
    npu_event_encoder_free(pending);
    return status;
}

/* Where a chunk ends does not depend on how the events arrive. */
static npu_status add_events(npu_trace_writer *writer, const npu_event *events, size_t count,
                             npu_error *err)
{
    for (const npu_event *event = events; event < events + count; event++) {
        npu_event_encoder *pending = &writer->pending[event->core];
        NPU_TRY(npu_events_encode(pending, event, 1, err));
        if (pending->bytes.size >= CHUNK_BYTES)
            NPU_TRY(flush(writer, event->core, err));
    }
    return NPU_OK;
}

static npu_status consume(void *user, const npu_event *events, size_t count, npu_error *err)
{
    npu_event spelled[NPU_MOST_PASSAGE_EVENTS];
    for (const npu_event *event = events; event < events + count; event++)
        NPU_TRY(event->kind == NPU_EVENT_PASSAGE
                    ? add_events(user, spelled, npu_spell_out(spelled, event), err)
                : event->kind == NPU_EVENT_SCALAR_RUN ? npu_spell_out_run(event, consume, user, err)
                                                      : add_events(user, event, 1, err));
    return NPU_OK;
}

npu_event_sink npu_trace_writer_sink(npu_trace_writer *writer)
{
    return (npu_event_sink){.consume = consume, .user = writer};
}

static npu_status flush_all(npu_trace_writer *writer, npu_error *err)
{
    for (size_t core = 0; core < NPU_MAX_CORES; core++)
        if (writer->pending[core].bytes.size)
            NPU_TRY(flush(writer, core, err));
    return NPU_OK;
}

npu_status npu_trace_writer_end_call(npu_trace_writer *writer, npu_bytes notes, npu_error *err)
{
    NPU_TRY(flush_all(writer, err));
    return write_chunk(writer, NPU_CHUNK_CALL, 0,
                       &(npu_writer){.data = (uint8_t *)notes.data, .size = notes.size}, err);
}

npu_status npu_trace_writer_commit(npu_trace_writer *writer, bool read_clock, npu_error *err)
{
    NPU_TRY(flush_all(writer, err));
    NPU_TRY(write_chunk(writer, NPU_CHUNK_END, read_clock ? NPU_TRACE_READ_CLOCK : 0,
                        &(npu_writer){0}, err));
    return npu_output_commit(&writer->output, err);
}

void npu_trace_writer_free(npu_trace_writer *writer)
{
    if (!writer)
        return;
    npu_output_abandon(&writer->output);
    ZSTD_freeCCtx(writer->compressor);
    for (size_t core = 0; core < NPU_MAX_CORES; core++)
        npu_event_encoder_free(&writer->pending[core]);
    free(writer);
}
