/* An ONNX model as the options make it: without the ignored ports, and in the precision asked for.
 */
#ifndef NPU_RUNTIME_CONVERT_PREPARE_H
#define NPU_RUNTIME_CONVERT_PREPARE_H

#include "compiler/convert/plan.h"
#include "inputs/inputs.h"
#include "runtime/model.h"
#include "runtime/options.h"

typedef struct {
    const npu_onnx_model *onnx;
    const npu_tensor *declared; /* its inputs */
    const npu_binding *bindings;
    size_t input_count;
    npu_onnx_options import;
    bool is_repeated; /* it is for one sample, and its graph is then repeated for the batch */
    const npu_conversion *plan; /* NULL where no option asks for one */
    npu_string_list notices;
} npu_prepared;

/* Drops the ignored ports and binds the inputs, without converting. `command` is for the message
 * that refuses a compiled model. */
npu_prepared npu_prepare_ports(npu_scope *scope, const gpnpu_model *model,
                               const gpnpu_inputs *inputs, const gpnpu_options *options,
                               const char *command);

/* The same for an ONNX model that will run, and so may be repeated. */
npu_prepared npu_prepare_to_run(npu_scope *scope, const gpnpu_model *model,
                                const gpnpu_inputs *inputs, const gpnpu_options *options);

/* Plans and calibrates. `precision` stands in for the options' own. */
void npu_prepare_plan(npu_scope *scope, npu_prepared *prepared, const gpnpu_inputs *inputs,
                      const gpnpu_options *options, npu_dtype precision);

/* The last two, then the conversion and the import. */
npu_ir_graph *npu_prepare_graph(npu_scope *scope, const gpnpu_model *model,
                                const gpnpu_inputs *inputs, const gpnpu_options *options);

/* Throws for an option that has nothing to act on, such as any conversion of a compiled model. */
void npu_check_options_apply(npu_scope *scope, const gpnpu_model *model, const gpnpu_inputs *inputs,
                             const gpnpu_options *options);

#endif
