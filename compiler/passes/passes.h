/* From a front end's graph to the IR. Everything lives in the scope's arena and may borrow from the
 * source, and failures are thrown. */
#ifndef NPU_COMPILER_PASSES_PASSES_H
#define NPU_COMPILER_PASSES_PASSES_H

#include "compiler/passes/compilation.h"

/* NULL options are all zero. */
npu_compilation *npu_compilation_new(npu_scope *scope, const npu_graph *source,
                                     const npu_compile_options *options);

/* Runs those that have not run, up to the pass of that name. NULL is the last. A plan that
 * quantizes needs its ranges before "convert". */
void npu_run_passes(npu_compilation *c, const char *last);

/* Runs the remaining passes, and lowers. */
npu_ir_graph *npu_compilation_lower(npu_compilation *c);

npu_compile_fn npu_compile;

/* The same, with tensors of the graph that `plan` leaves as further outputs. Some of those are
 * inside the source's nodes. */
npu_ir_graph *npu_compile_showing(npu_scope *scope, const npu_graph *source,
                                  const npu_compile_options *options, npu_string_list tensors);

/* Its place in the list, from 0. NULL is the last, and an unknown name throws. */
size_t npu_pass_index(npu_scope *scope, const char *name);

#endif
