/* Gives each input its shape, from the caller or its declaration, and the graph its batch size. */
#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "base/math.h"
#include "base/text.h"
#include "compiler/graph/named_shape.h"
#include "compiler/passes/list.h"

/* `symbols` has the sizes that names have so far. */
static void note_symbols(const npu_compilation *c, npu_edge *input, npu_names *symbols)
{
    for (int d = 0; d < input->shape.rank; d++)
        if (input->declared->names[d] && input->shape.dims[d] != NPU_OPEN)
            *npu_names_place(c->scope, symbols, input->declared->names[d]) = &input->shape.dims[d];
}

static void use_symbols(npu_edge *input, const npu_names *symbols)
{
    for (int d = 0; d < input->shape.rank; d++) {
        const char *name = input->declared->names[d];
        const int64_t *known = name ? npu_names_find(symbols, name) : NULL;
        if (known && input->shape.dims[d] == NPU_OPEN)
            input->shape.dims[d] = *known;
    }
}

static void share_named_sizes(const npu_compilation *c)
{
    npu_edges inputs = c->graph->inputs;
    npu_names symbols = {0};
    for (size_t i = 0; i < inputs.count; i++)
        note_symbols(c, inputs.items[i], &symbols);
    for (size_t i = 0; i < inputs.count; i++)
        use_symbols(inputs.items[i], &symbols);
}

/* Not the first dimension, along which samples may be stacked. */
static void use_sample(npu_shape *shape, const npu_shape *sample)
{
    if (shape->rank == NPU_OPEN)
        *shape = *sample;
    for (int d = 1; d < shape->rank; d++)
        if (shape->dims[d] == NPU_OPEN)
            shape->dims[d] = sample->dims[d];
}

/* Quoted for the shell if need be: exporters write names such as "length / 2". */
static const char *shape_option(npu_scope *scope, const char *name, const char *value)
{
    const char *end = name;
    while (isalnum((unsigned char)*end) || (*end && strchr("_.:/+-", *end)))
        end++;
    if (!*end)
        return npu_format(scope, "--shape %s=%s", name, value);
    npu_text quoted = {.scope = scope};
    for (const char *at = name; *at; at++)
        npu_text_printf(&quoted, "%s%c", *at == '\'' ? "'\\'" : "", *at);
    return npu_format(scope, "--shape '%s=%s'", npu_text_string(&quoted), value);
}

/* An option for each name that any input still lacks. */
static const char *missing_options(const npu_compilation *c)
{
    npu_text text = {.scope = c->scope};
    npu_names listed = {0};
    for (npu_edge **in = c->graph->inputs.items; in != NPU_END(c->graph->inputs); in++) {
        for (int d = 1; d < (*in)->shape.rank; d++) {
            const char *name = (*in)->declared->names[d];
            if (!name || (*in)->shape.dims[d] != NPU_OPEN || npu_names_find(&listed, name))
                continue;
            *npu_names_place(c->scope, &listed, name) = *in;
            npu_text_printf(&text, "%s%s", text.size ? " " : "", shape_option(c->scope, name, "N"));
        }
    }
    return npu_text_string(&text);
}

static void fix_open_shape(const npu_compilation *c, npu_edge *input)
{
    npu_shape *shape = &input->shape;
    const char *const *names = input->declared->names;
    if (shape->rank == NPU_OPEN)
        NPU_INVALID(c, "input '%s' declares no shape; give it one with --shape or an input file",
                    input->name);
    for (int d = 1; d < shape->rank; d++)
        if (shape->dims[d] == NPU_OPEN)
            NPU_INVALID(c,
                        "input '%s' has shape %s, with symbolic dimensions; fix them with %s or "
                        "an input file",
                        input->name, npu_named_shape_text(c->scope, shape, names),
                        names[d] ? missing_options(c)
                                 : shape_option(c->scope, input->name, "DIMS"));
    if (shape->rank && shape->dims[0] == NPU_OPEN)
        shape->dims[0] = npu_max(c->options.batch_size, 1);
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
    npu_names by_name = {0};
    for (const npu_tensor *given = c->options.inputs;
         given && given < c->options.inputs + c->options.input_count; given++)
        *npu_names_place(c->scope, &by_name, given->name) = (void *)given;
    for (size_t i = 0; i < inputs.count; i++) {
        npu_edge *input = inputs.items[i];
        const npu_tensor *given = npu_names_find(&by_name, input->name);
        input->type = input->declared->type;
        input->shape = given ? given->shape : input->declared->shape;
        input->given = given && given->data ? given : NULL;
    }
    share_named_sizes(c);
    for (size_t i = 0; i < inputs.count; i++) {
        const npu_shape *sample = npu_names_find(&c->sample_shapes, inputs.items[i]->name);
        if (sample) {
            use_sample(&inputs.items[i]->shape, sample);
            share_named_sizes(c);
        }
    }
    for (size_t i = 0; i < inputs.count; i++)
        fix_open_shape(c, inputs.items[i]);
    c->graph->batch_size = batch_of(c);
}
