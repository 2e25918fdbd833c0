#include "compiler/frontend/llama/parameters.h"

#include <string.h>

static const npu_safetensor *find(const npu_parameters *p, const char *name)
{
    return npu_names_find(&p->checkpoint->tensors, name);
}

bool npu_parameters_have(const npu_parameters *parameters, const char *name)
{
    return find(parameters, name) != NULL;
}

static const npu_safetensor *need(const npu_parameters *p, const char *name, npu_shape shape)
{
    const npu_safetensor *stored = find(p, name);
    const char *path = p->checkpoint->path;
    if (!stored)
        NPU_INVALID(p->graph, "'%s' has no tensor '%s'", path, name);
    if (!stored->type)
        NPU_UNSUPPORTED(p->graph, "tensor '%s' of '%s' is %s; expected F32, F16 or BF16", name,
                        path, stored->type_name);
    if (!npu_shape_equal(&stored->shape, &shape))
        NPU_INVALID(p->graph, "tensor '%s' of '%s' has shape %s, but the config makes it %s", name,
                    path, npu_shape_text(&stored->shape).text, npu_shape_text(&shape).text);
    return stored;
}

static int64_t take_count(npu_parameters *p, const npu_shape *shape)
{
    int64_t count = npu_check_shape(p->graph->scope, shape);
    p->count += count;
    return count;
}

npu_ir_constant *npu_parameter_elements(npu_parameters *parameters, npu_wanted_weight wanted)
{
    npu_graph *graph = parameters->graph;
    int64_t count = take_count(parameters, &wanted.shape);
    if (!parameters->checkpoint->path)
        return npu_ir_constant_seeded(graph->scope, parameters->seeded_type, count,
                                      graph->seeds_used++, wanted.centre - wanted.spread,
                                      wanted.centre + wanted.spread);
    const npu_safetensor *stored = need(parameters, wanted.name, wanted.shape);
    return npu_ir_constant_borrow(graph->scope, stored->type, count, stored->bytes);
}

/* `context` is the parts, and then NULL. */
static void join(npu_scope *scope, void *elements, const void *context)
{
    (void)scope;
    uint8_t *next = elements;
    for (const npu_safetensor *const *part = context; *part; next += (*part++)->size)
        memcpy(next, (*part)->bytes, (*part)->size);
}

npu_ir_constant *npu_parameter_joined(npu_parameters *parameters, npu_wanted_weight wanted,
                                      const char *const *names, size_t count, npu_shape part)
{
    npu_scope *scope = parameters->graph->scope;
    const npu_safetensor **parts = NPU_NEW(scope, const npu_safetensor *, count + 1);
    for (size_t i = 0; i < count; i++) {
        parts[i] = need(parameters, names[i], part);
        if (parts[i]->type != parts[0]->type)
            NPU_UNSUPPORTED(parameters->graph,
                            "tensor '%s' is %s, and '%s' is %s; expected one type", names[i],
                            parts[i]->type_name, names[0], parts[0]->type_name);
    }
    return npu_ir_constant_computed(scope, parts[0]->type, take_count(parameters, &wanted.shape),
                                    join, parts);
}
