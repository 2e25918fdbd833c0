/* Gives each input its shape, from the caller or its declaration, and the graph its batch size. */
#include <inttypes.h>

#include "base/elements.h"
#include "base/math.h"
#include "compiler/passes/list.h"

/* `symbols` has the sizes that the given shapes give to names. */
static void fix_open_shape(const npu_compilation *c, npu_edge *input, const npu_names *symbols)
{
    npu_shape *shape = &input->shape;
    if (shape->rank == NPU_OPEN)
        NPU_INVALID(c, "input '%s' declares no shape; give it one with --shape or an input file",
                    input->name);
    for (int d = 0; d < shape->rank; d++) {
        if (shape->dims[d] != NPU_OPEN)
            continue;
        const char *name = input->declared->names[d];
        const int64_t *known = name ? npu_names_find(symbols, name) : NULL;
        if (!known && d > 0)
            NPU_INVALID(c,
                        "input '%s' has shape %s, with symbolic dimensions; fix them with --shape "
                        "or an input file",
                        input->name, npu_shape_text(shape).text);
        shape->dims[d] = known ? *known : npu_max(c->options.batch_size, 1);
    }
    npu_check_shape(c->scope, shape);
}

/* The first dimension, if all the inputs with several agree on it. */
static int64_t batch_of(const npu_compilation *c)
{
    int64_t batch = 0, asked = c->options.batch_size;
    bool agree = true, has_asked = false;
    for (size_t i = 0; i < c->graph->inputs.count; i++) {
        const npu_shape *shape = &c->graph->inputs.items[i]->shape;
        has_asked |= shape->rank > 0 && shape->dims[0] == asked;
        if (shape->rank > 1) {
            agree &= !batch || batch == shape->dims[0];
            batch = shape->dims[0];
        }
    }
    batch = agree ? npu_max(batch, 1) : 1;
    if (asked > 0 && asked != batch && !has_asked)
        NPU_INVALID(c,
                    "the batch size is fixed at %" PRId64 ", so it cannot be %" PRId64
                    "; export the model with a symbolic first dimension",
                    batch, asked);
    return asked > 0 ? asked : batch;
}

void npu_shape_inputs(npu_compilation *c)
{
    npu_edges inputs = c->graph->inputs;
    npu_names by_name = {0}, symbols = {0};
    for (const npu_tensor *given = c->options.inputs;
         given && given < c->options.inputs + c->options.input_count; given++)
        *npu_names_place(c->scope, &by_name, given->name) = (void *)given;
    for (size_t i = 0; i < inputs.count; i++) {
        npu_edge *input = inputs.items[i];
        const npu_tensor *given = npu_names_find(&by_name, input->name);
        input->type = input->declared->type;
        input->shape = given ? given->shape : input->declared->shape;
        input->given = given && given->data ? given : NULL;
        for (int d = 0; given && d < input->shape.rank; d++)
            if (input->declared->names[d])
                *npu_names_place(c->scope, &symbols, input->declared->names[d]) =
                    &input->shape.dims[d];
    }
    for (size_t i = 0; i < inputs.count; i++)
        fix_open_shape(c, inputs.items[i], &symbols);
    c->graph->batch_size = batch_of(c);
}
