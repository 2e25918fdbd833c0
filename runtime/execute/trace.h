/* Recording a run's trace, and a trace as a program that can only be timed. */
#ifndef NPU_RUNTIME_EXECUTE_TRACE_H
#define NPU_RUNTIME_EXECUTE_TRACE_H

#include "base/scope.h"
#include "object/program.h"
#include "runtime/execute/tee.h"
#include "sim/trace/trace.h"

/* A zeroed one records nothing. Its owner frees the writer. */
typedef struct {
    npu_trace_writer *writer;
    npu_tee tee;
} npu_trace_recorder;

/* Starts the trace afresh, as made for `hw`. `more` goes after the program's description. */
void npu_recorder_begin(npu_scope *scope, npu_trace_recorder *recorder, const char *path,
                        const npu_program *program, const npu_hw *hw, npu_bytes more);

/* It passes all on to `timed`. */
npu_event_sink npu_recorder_sink(npu_trace_recorder *recorder, npu_event_sink timed);

/* As npu_trace_writer_end_call. A failure is kept for npu_recorder_end. */
void npu_recorder_end_call(npu_trace_recorder *recorder, npu_bytes notes);

/* Puts the file in place and gives NULL, or else says how the host failed. */
const char *npu_recorder_end(npu_scope *scope, npu_trace_recorder *recorder);

/* The program that was traced, without code or weights. Messages name `path`. `more` is what
 * npu_recorder_begin was given. */
npu_program npu_traced_program(npu_scope *scope, const npu_trace *trace, const char *path,
                               npu_bytes *more);

#endif
