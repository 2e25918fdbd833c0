#include "runtime/seeded.h"

static uint64_t hash_inputs(const npu_program *program, const npu_binding *bindings)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < program->input_count; i++) {
        const npu_port *port = &program->inputs[i];
        npu_tensor fixed = {port->name, port->type, port->shape, (void *)port->fixed};
        hash = npu_hash_input(hash, port->fixed ? &fixed : &bindings[i].tensor);
    }
    return hash;
}

void npu_refuse_foreign_ranges(npu_scope *scope, const gpnpu_program *program,
                               const npu_binding *bindings, const gpnpu_options *options)
{
    if (program->assumptions & NPU_IR_SAME_INPUTS && !options->has_seed &&
        (!bindings || hash_inputs(&program->timed, bindings) != program->inputs_hash))
        npu_throw(
            scope, NPU_ERR_INVALID,
            "%s: its int8 ranges are only those of the inputs that it was converted with, and "
            "others may exceed them; convert the float model with --calibration in place "
            "of -i, or give --seed if only the timing matters",
            program->model->source);
    if (program->assumptions & NPU_IR_SEEDED_RANGES && !options->has_seed)
        npu_throw(scope, NPU_ERR_INVALID,
                  "%s: its int8 ranges come from seeded inputs, so real ones would get wrong "
                  "outputs; convert the float model with --calibration, --trange-file or -i, or "
                  "give --seed if only the timing matters",
                  program->model->source);
}

void npu_refuse_seeded_data(npu_scope *scope, const gpnpu_program *program,
                            const npu_binding *bindings, const gpnpu_options *options)
{
    const npu_port *given = NULL, *missing = NULL;
    for (size_t i = program->timed.input_count; i-- > 0;) {
        const npu_port *port = &program->timed.inputs[i];
        if (!port->fixed && npu_shape_count(&port->shape))
            *(bindings[i].tensor.data ? &given : &missing) = port;
    }
    if (given && !missing)
        npu_refuse_foreign_ranges(scope, program, bindings, options);
    if (given && missing && !options->has_seed && !options->partial_inputs)
        npu_throw(scope, NPU_ERR_INVALID,
                  "input '%s' is given and '%s' is not, so the outputs would come from random "
                  "numbers; give every input, or --seed to accept that",
                  given->name, missing->name);
}
