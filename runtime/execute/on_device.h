/* For a graph that the interpreter cannot compute, since a kernel in it has no reference, or would
 * take too long over. */
#ifndef NPU_RUNTIME_EXECUTE_ON_DEVICE_H
#define NPU_RUNTIME_EXECUTE_ON_DEVICE_H

#include "compiler/ir/ir.h"
#include "runtime/options/options.h"

/* As npu_ir_interpret, but it simulates the default hardware and fills in only the outputs.
 * Gives npu_machine_made_infinite_half. */
bool npu_compute_on_device(npu_scope *scope, npu_ir_graph *graph, void **data,
                           const gpnpu_options *options);

#endif
