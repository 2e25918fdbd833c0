/* Trace files: a program's description, and a stream of events for each of its cores. */
#ifndef NPU_SIM_TRACE_TRACE_H
#define NPU_SIM_TRACE_TRACE_H

#include <stdbool.h>

#include "base/arena.h"
#include "base/file.h"
#include "base/id_map.h"
#include "hw/event.h"
#include "hw/profile.h"

typedef struct npu_trace_writer npu_trace_writer;

/* Nothing appears at `path` until the commit. Messages name it. The notes are the caller's own. */
npu_status npu_trace_writer_create(npu_trace_writer **out, const char *path,
                                   const npu_program_info *info, npu_bytes notes, npu_error *err);
/* For the cores of the info's hardware. */
npu_event_sink npu_trace_writer_sink(npu_trace_writer *writer);
/* Ends one of several calls, each of which is timed alone. The notes are the caller's own. */
npu_status npu_trace_writer_end_call(npu_trace_writer *writer, npu_bytes notes, npu_error *err);
/* Ends the trace and puts the file in place. Only freeing may follow. `read_clock` says
 * that the program read the cycle counter. */
npu_status npu_trace_writer_commit(npu_trace_writer *writer, bool read_clock, npu_error *err);
/* Discards a trace that was not committed. Accepts NULL. */
void npu_trace_writer_free(npu_trace_writer *writer);

/* A trace whose checksums hold. It borrows the file's bytes. */
typedef struct {
    npu_program_info info;
    npu_bytes notes;
    uint64_t checksum; /* of all of it */
    const uint8_t *bytes;
    size_t size;
    uint32_t version;
    bool read_clock;   /* so it holds only for its recorded hardware */
    size_t first, end; /* the offsets of the chunks to replay */
} npu_trace;

/* Whether the bytes start as a trace does. */
bool npu_is_trace(const void *bytes, size_t size);

/* The info belongs to `arena`. From here on, the caller adds the file's name to a message. */
npu_status npu_trace_open(npu_trace *trace, const void *bytes, size_t size, npu_arena *arena,
                          npu_error *err);

/* Names the first parameter of `hw` that would need the program compiled or run again. */
npu_status npu_trace_check_hw(const npu_trace *trace, const npu_hw *hw, npu_error *err);

/* Makes `call`, at first zeroed, the trace of the next call, whose notes belong to `arena`. After
 * the last its size is 0. */
npu_status npu_trace_next_call(npu_trace *call, const npu_trace *trace, npu_arena *arena,
                               npu_error *err);

/* Streams the events in about 1MB of memory a core. Many threads may replay one trace at once. With
 * `passages` it tells of those (hw/passage.h), and keeps them there. */
npu_status npu_trace_replay(const npu_trace *trace, npu_event_sink sink, npu_id_map *passages,
                            npu_error *err);

#endif
