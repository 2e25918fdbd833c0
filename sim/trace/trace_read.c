#include "sim/trace/trace.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "hw/program_info.h"
#include "sim/trace/event_codec.h"
#include "sim/trace/trace_format.h"
#include "sim/trace/turns.h"

typedef struct {
    size_t offset; /* in the file */
    size_t checked_bytes;
    uint8_t type, core;
    uint32_t size, packed_size;
    const void *packed;
    uint64_t checksum;
} trace_chunk;

static npu_reader first_chunk(const npu_trace *trace)
{
    return npu_reader_of(trace->bytes + trace->first, trace->end - trace->first);
}

static trace_chunk next_chunk(const npu_trace *trace, npu_reader *reader)
{
    trace_chunk chunk = {.offset = trace->end - reader->left};
    chunk.type = npu_get_u8(reader);
    chunk.core = npu_get_u8(reader);
    chunk.size = npu_get_u32(reader);
    chunk.packed_size = npu_get_u32(reader);
    chunk.packed = npu_get_bytes(reader, chunk.packed_size);
    chunk.checked_bytes = trace->end - reader->left - chunk.offset;
    chunk.checksum = npu_get_u64(reader);
    return chunk;
}

static npu_status fail_damaged(npu_error *err, size_t offset, const char *what)
{
    return npu_fail(err, NPU_ERR_INVALID, "the trace is damaged at byte %zu: %s; record it again",
                    offset, what);
}

static npu_status fail_truncated(npu_error *err, size_t size)
{
    return npu_fail(err, NPU_ERR_INVALID,
                    "the trace is truncated or damaged: its %zu bytes stop before its end mark; "
                    "copy or record it again",
                    size);
}

static npu_status unpack(void *contents, const trace_chunk *chunk, npu_error *err)
{
    size_t size = ZSTD_decompress(contents, chunk->size, chunk->packed, chunk->packed_size);
    if (ZSTD_getErrorCode(size) == ZSTD_error_memory_allocation)
        return npu_fail_memory(err);
    return size == chunk->size ? NPU_OK
                               : fail_damaged(err, chunk->offset, "a chunk does not decompress");
}

static npu_status read_info(npu_trace *trace, const trace_chunk *chunk, npu_arena *arena,
                            npu_error *err)
{
    if (chunk->type != NPU_CHUNK_INFO || chunk->size > NPU_TRACE_MAX_INFO_BYTES)
        return fail_damaged(err, chunk->offset, "expected the program's description");
    void *contents = npu_arena_alloc(arena, chunk->size, 1);
    if (!contents)
        return npu_fail_memory(err);
    NPU_TRY(unpack(contents, chunk, err));
    npu_reader reader = npu_reader_of(contents, chunk->size);
    NPU_TRY(npu_program_info_read(&trace->info, &reader, arena, err));
    trace->notes = (npu_bytes){reader.next, reader.left};
    return NPU_OK;
}

static bool holds_events(const npu_trace *trace, const trace_chunk *chunk)
{
    return chunk->type == NPU_CHUNK_EVENTS && chunk->size <= NPU_TRACE_MAX_EVENT_BYTES &&
           chunk->core < trace->info.hw.structure.num_cores;
}

static bool ends_call(const trace_chunk *chunk)
{
    return chunk->type == NPU_CHUNK_CALL && chunk->size <= NPU_TRACE_MAX_INFO_BYTES;
}

static npu_status check_chunks(npu_trace *trace, npu_arena *arena, npu_error *err)
{
    npu_reader reader = first_chunk(trace);
    uint64_t checksum = trace->version;
    for (;;) {
        trace_chunk chunk = next_chunk(trace, &reader);
        if (reader.failed)
            return fail_truncated(err, trace->size);
        checksum = npu_chunk_checksum(trace->bytes + chunk.offset, chunk.checked_bytes, checksum);
        if (checksum != chunk.checksum)
            return fail_damaged(err, chunk.offset, "a checksum does not match");
        trace->read_clock = chunk.core & NPU_TRACE_READ_CLOCK; /* the end chunk's is what stays */
        trace->checksum = checksum;
        if (chunk.offset == NPU_TRACE_HEADER_BYTES)
            NPU_TRY(read_info(trace, &chunk, arena, err));
        else if (chunk.type == NPU_CHUNK_END)
            break;
        else if (!holds_events(trace, &chunk) && !ends_call(&chunk))
            return fail_damaged(err, chunk.offset, "expected the events of one of its cores");
    }
    return reader.left ? fail_damaged(err, trace->size - reader.left, "bytes follow its end mark")
                       : NPU_OK;
}

bool npu_is_trace(const void *bytes, size_t size)
{
    return size >= NPU_TRACE_MAGIC_BYTES && !memcmp(bytes, NPU_TRACE_MAGIC, NPU_TRACE_MAGIC_BYTES);
}

npu_status npu_trace_open(npu_trace *trace, const void *bytes, size_t size, npu_arena *arena,
                          npu_error *err)
{
    if (!npu_is_trace(bytes, size))
        return npu_fail(err, NPU_ERR_INVALID, "%s; expected a file written by 'gpnpu run --trace'",
                        size ? "this is not a trace" : "the file is empty");
    npu_reader reader = npu_reader_of(bytes, size);
    npu_get_bytes(&reader, NPU_TRACE_MAGIC_BYTES);
    uint32_t version = npu_get_u32(&reader);
    if (reader.failed)
        return fail_truncated(err, size);
    if (!version)
        return fail_damaged(err, NPU_TRACE_MAGIC_BYTES, "there is no version 0");
    if (version > NPU_TRACE_VERSION)
        return npu_fail(err, NPU_ERR_UNSUPPORTED,
                        "the trace has version %" PRIu32
                        ", and this gpnpu reads up to %d; use a newer gpnpu",
                        version, NPU_TRACE_VERSION);
    *trace = (npu_trace){.bytes = bytes,
                         .size = size,
                         .version = version,
                         .first = NPU_TRACE_HEADER_BYTES,
                         .end = size};
    return check_chunks(trace, arena, err);
}

npu_status npu_trace_check_hw(const npu_trace *trace, const npu_hw *hw, npu_error *err)
{
    const npu_hw *recorded = &trace->info.hw;
    for (size_t i = 0; i < npu_hw_parameter_count; i++) {
        const npu_hw_parameter *parameter = &npu_hw_parameters[i];
        bool structural = parameter->offset - offsetof(npu_hw, structure) < sizeof hw->structure;
        if (npu_hw_get(hw, parameter) == npu_hw_get(recorded, parameter))
            continue;
        if (trace->read_clock)
            return npu_fail(err, NPU_ERR_INVALID,
                            "%s is %s, but the trace was recorded with %s and its program read the "
                            "cycle counter; run the program in place of the trace",
                            parameter->key, npu_hw_text(hw, parameter).text,
                            npu_hw_text(recorded, parameter).text);
        if (structural)
            return npu_fail(err, NPU_ERR_INVALID,
                            "%s is %s, but the trace was recorded with %s; changing it needs a "
                            "recompile, so give the model in place of the trace",
                            parameter->key, npu_hw_text(hw, parameter).text,
                            npu_hw_text(recorded, parameter).text);
    }
    return NPU_OK;
}

npu_status npu_trace_next_call(npu_trace *call, const npu_trace *trace, npu_arena *arena,
                               npu_error *err)
{
    size_t first = call->size ? call->end : trace->first;
    *call = *trace;
    call->first = first;
    for (npu_reader reader = first_chunk(call); reader.left;) {
        trace_chunk chunk = next_chunk(trace, &reader);
        if (!ends_call(&chunk))
            continue;
        void *notes = npu_arena_alloc(arena, chunk.size, 1);
        call->notes = (npu_bytes){notes, chunk.size};
        call->end = trace->end - reader.left;
        return notes ? unpack(notes, &chunk, err) : npu_fail_memory(err);
    }
    call->size = 0;
    return NPU_OK;
}

/* One core's place in the trace. */
typedef struct {
    const npu_trace *trace;
    npu_id_map *passages;
    npu_reader chunks;
    void *contents; /* of the chunk that is being decoded */
    size_t capacity;
    npu_event_decoder decoder;
} trace_cursor;

static npu_status replay_batch(void *user, size_t core, npu_event_sink sink, bool *stopped,
                               npu_error *err)
{
    trace_cursor *cursor = (trace_cursor *)user + core;
    while (!cursor->decoder.reader.left && cursor->chunks.left) {
        trace_chunk chunk = next_chunk(cursor->trace, &cursor->chunks);
        if (cursor->chunks.failed || !holds_events(cursor->trace, &chunk) || chunk.core != core)
            continue;
        if (chunk.size >= cursor->capacity) {
            free(cursor->contents);
            cursor->capacity = chunk.size + 1;
            cursor->contents = malloc(cursor->capacity);
            if (!cursor->contents)
                return npu_fail_memory(err);
        }
        NPU_TRY(unpack(cursor->contents, &chunk, err));
        npu_event_decoder_init(&cursor->decoder, cursor->contents, chunk.size, core);
        cursor->decoder.found = cursor->passages;
        cursor->decoder.is_version_1 = cursor->trace->version == 1;
    }
    *stopped = !cursor->decoder.reader.left;
    return npu_events_decode(&cursor->decoder, sink, err);
}

npu_status npu_trace_replay(const npu_trace *trace, npu_event_sink sink, npu_id_map *passages,
                            npu_error *err)
{
    size_t cores = (size_t)trace->info.hw.structure.num_cores;
    trace_cursor cursors[NPU_MAX_CORES];
    for (size_t core = 0; core < cores; core++)
        cursors[core] =
            (trace_cursor){.trace = trace, .passages = passages, .chunks = first_chunk(trace)};
    npu_status status = npu_take_turns(replay_batch, cursors, cores, sink, err);
    for (size_t core = 0; core < cores; core++)
        free(cursors[core].contents);
    return status;
}
