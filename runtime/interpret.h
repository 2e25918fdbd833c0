/* The IR interpreter on a run's inputs. */
#ifndef NPU_RUNTIME_INTERPRET_H
#define NPU_RUNTIME_INTERPRET_H

#include "inputs/inputs.h"
#include "runtime/program.h"

/* The IR that a program was made from, with its constants' bytes made. */
const npu_ir_graph *npu_program_graph(npu_scope *scope, gpnpu_program *program);

/* Whether a full run shows a sign of what the function below looks for. */
bool npu_may_have_lost_halves(const gpnpu_program *program, bool made_infinite_half,
                              const npu_tensor *outputs);

/* After such a run: throws, naming the node, if a number that the program
 * assumes to fit was lost. */
void npu_check_halves(npu_scope *scope, gpnpu_program *program, const npu_binding *bindings,
                      uint64_t seed);

/* The graph's outputs, in its own types. `graph` is the program's. */
npu_tensor *npu_interpret_outputs(npu_scope *scope, const gpnpu_program *program,
                                  const npu_ir_graph *graph, const gpnpu_inputs *inputs,
                                  uint64_t seed);

#endif
