/* From the IR to a program for one machine. */
#ifndef NPU_COMPILER_BACKEND_BACKEND_H
#define NPU_COMPILER_BACKEND_BACKEND_H

#include "base/contents.h"
#include "compiler/backend/options.h"
#include "compiler/ir/ir.h"
#include "object/program.h"

struct npu_plan;

/* Generates a plan's code, for hardware that has at least what its recipe uses. The program lives
 * in the scope's arena and points into the graph. It has no serialized IR, and its weight segments
 * no bytes. */
npu_program *npu_backend_emit(npu_scope *scope, struct npu_plan *plan, const npu_hw *hw);

/* The same for the plan that uses all of the hardware, which need not be the fastest. */
npu_program *npu_backend_compile(npu_scope *scope, const npu_ir_graph *graph, const npu_hw *hw,
                                 const npu_backend_options *options);

/* Gives the weight segments their bytes, for a full run. There is one segment for each constant
 * buffer that has elements, in the graph's order, at addresses that do not depend on the hardware.
 */
void npu_backend_attach_weights(npu_scope *scope, npu_program *program, npu_ir_graph *graph);

/* The same in little memory. The pages of the files that the weights are made from are dropped as
 * it goes, and a weight that `other` has too keeps no bytes of its own. That may be NULL. */
void npu_backend_attach_sparingly(npu_scope *scope, npu_program *program, npu_ir_graph *graph,
                                  npu_mapped_files files, const npu_ir_graph *other);

/* Gives bytes only to those that decide the timing, which a timing-only run needs. Most programs
 * have none. */
void npu_backend_attach_timing_weights(npu_scope *scope, npu_program *program, npu_ir_graph *graph);

#endif
