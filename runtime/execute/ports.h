/* Moving a run's inputs into the machine and its outputs out. */
#ifndef NPU_RUNTIME_EXECUTE_PORTS_H
#define NPU_RUNTIME_EXECUTE_PORTS_H

#include "compiler/ir/ir.h"
#include "inputs/inputs.h"
#include "sim/machine.h"

/* Throws if the input has a fixed value and is given another. */
void npu_check_fixed_input(npu_scope *scope, const npu_port *port, const npu_binding *binding);

/* Floats from -1 to 1, bytes over their range, and wider integers, which are often indices, 0 or 1.
 * Its type may be the device's. */
npu_tensor npu_seeded_input(npu_scope *scope, const npu_port *port, uint64_t seed);

/* A fixed input gets its value. Narrows the given value to the device's type, or throws. Without
 * one the input is seeded. */
void npu_load_input(npu_scope *scope, npu_machine *machine, const npu_port *port,
                    const npu_binding *binding, uint64_t seed);

/* The same into the host's memory. `scales` is for state that has them. */
void npu_fill_input(npu_scope *scope, void *memory, float *scales, const npu_port *port,
                    const npu_binding *binding, uint64_t seed);

/* For npu_ir_interpret, with each input as a run with that seed would load it. */
void **npu_interpreter_data(npu_scope *scope, const npu_ir_graph *graph,
                            const npu_binding *bindings, uint64_t seed);

/* Of one input, from the run's. */
static inline uint64_t npu_input_seed(uint64_t seed, size_t input)
{
    return seed ^ (uint64_t)(input + 1) << 53;
}

/* A copy, in the graph's type. */
npu_tensor npu_read_output(npu_scope *scope, npu_machine *machine, const npu_port *port);

/* The same from the interpreter's data. */
npu_tensor npu_interpreter_output(npu_scope *scope, const npu_ir_graph *graph, void *const *data,
                                  size_t output);

/* Cuts an axis down to the int32 at `counter`. */
void npu_trim_output(npu_scope *scope, npu_tensor *tensor, int axis, const void *counter);

/* A few words on the values: "-3.2 to 8.1, largest at 281". */
npu_phrase npu_summarize_values(const npu_tensor *tensor);

#endif
