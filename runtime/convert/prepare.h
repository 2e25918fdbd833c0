/* Taking a model through the passes, with the inputs and the ranges that those need. */
#ifndef NPU_RUNTIME_CONVERT_PREPARE_H
#define NPU_RUNTIME_CONVERT_PREPARE_H

#include "compiler/convert/plan.h"
#include "compiler/passes/passes.h"
#include "inputs/inputs.h"
#include "runtime/model.h"
#include "runtime/options.h"

typedef struct {
    npu_compilation *compilation;
    const npu_tensor *declared; /* its inputs */
    const npu_binding *bindings;
    size_t input_count;

    bool is_repeated; /* it is for one sample, and its graph is then repeated for the batch */

    npu_string_list notices;
} npu_prepared;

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

#endif
