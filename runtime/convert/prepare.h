/* Taking a model through the passes, with the inputs and the ranges that those need. */
#ifndef NPU_RUNTIME_CONVERT_PREPARE_H
#define NPU_RUNTIME_CONVERT_PREPARE_H

#include "compiler/convert/plan.h"
#include "compiler/passes/passes.h"
#include "inputs/inputs.h"
#include "runtime/convert/prepared.h"
#include "runtime/model/model.h"
#include "runtime/options/options.h"

/* Drops the ignored ports and binds the inputs, without converting. `command` is for the message
 * that refuses a compiled model. */
npu_prepared npu_prepare_ports(npu_scope *scope, const gpnpu_model *model,
                               const gpnpu_inputs *inputs, const gpnpu_options *options,
                               const char *command);

/* The same for a model that will run, and so may be repeated. */
npu_prepared npu_prepare_to_run(npu_scope *scope, const gpnpu_model *model,
                                const gpnpu_inputs *inputs, const gpnpu_options *options);

/* Plans the conversion, and calibrates. */
void npu_prepare_plan(npu_scope *scope, npu_prepared *prepared, const gpnpu_inputs *inputs,
                      const gpnpu_options *options);

/* The last two, then the remaining passes and the lowering. */
npu_ir_graph *npu_prepare_graph(npu_scope *scope, const gpnpu_model *model,
                                const gpnpu_inputs *inputs, const gpnpu_options *options);

/* The graph as the pass of that name leaves it. NULL is the last. */
const npu_graph *npu_prepare_until(npu_scope *scope, const gpnpu_model *model,
                                   const gpnpu_inputs *inputs, const gpnpu_options *options,
                                   const char *pass);

/* The model's graph, inferred but not converted, with the nodes that cannot run marked. */
const npu_compilation *npu_prepare_analysis(npu_scope *scope, const gpnpu_model *model,
                                            const gpnpu_inputs *inputs,
                                            const gpnpu_options *options);

/* Throws for an option that has nothing to act on, such as any conversion of a compiled model. */
void npu_check_options_apply(npu_scope *scope, const gpnpu_model *model, const gpnpu_inputs *inputs,
                             const gpnpu_options *options);

/* Lowers a graph, or reads the IR that a compiled one carries. The graph borrows from the
 * model and the scope's arena. */
npu_ir_graph *npu_model_graph(npu_scope *scope, const gpnpu_model *model,
                              const gpnpu_inputs *inputs, const gpnpu_options *options);

#endif
