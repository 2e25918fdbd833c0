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

/* Starts the trace afresh, as made for `hw`. Gives a sink that passes all on to `timed`. */
npu_event_sink npu_recorder_begin(npu_scope *scope, npu_trace_recorder *recorder, const char *path,
                                  const npu_program *program, const npu_hw *hw,
                                  npu_event_sink timed);

/* Puts the file in place and gives NULL, or else says how the host failed. */
const char *npu_recorder_end(npu_scope *scope, npu_trace_recorder *recorder);

/* The program that was traced, without code or weights. Messages name `path`. */
npu_program npu_traced_program(npu_scope *scope, const npu_trace *trace, const char *path);

#endif
