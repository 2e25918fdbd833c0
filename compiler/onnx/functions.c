#include "compiler/onnx/functions.h"

#include <string.h>

#include "base/text.h"
#include "compiler/onnx/limits.h"

/* Of what inlining would make. */
typedef struct {
    double nodes, bytes;
} extent;

typedef struct {
    npu_scope *scope;
    const npu_names *functions;
    npu_names extents; /* of the functions that have been measured */
} measurer;

static const char *function_key(npu_scope *scope, const char *domain, const char *name,
                                const char *overload)
{
    return npu_format(scope, "%s\n%s\n%s", npu_or_empty(domain), npu_or_empty(name),
                      npu_or_empty(overload));
}

npu_names npu_functions_of(npu_scope *scope, const Onnx__ModelProto *model)
{
    npu_names functions = {0};
    for (size_t i = 0; i < model->n_functions; i++) {
        Onnx__FunctionProto *f = model->functions[i];
        *npu_names_place(scope, &functions, function_key(scope, f->domain, f->name, f->overload)) =
            f;
    }
    return functions;
}

const Onnx__FunctionProto *npu_function_called(npu_scope *scope, const npu_names *functions,
                                               const Onnx__NodeProto *node)
{
    return npu_names_find(functions,
                          function_key(scope, node->domain, node->op_type, node->overload));
}

static void check_limits(npu_scope *scope, int depth, extent size)
{
    if (depth > NPU_ONNX_MAX_NESTING)
        npu_throw(scope, NPU_ERR_UNSUPPORTED,
                  "its functions call themselves, or nest more than %d deep", NPU_ONNX_MAX_NESTING);
    if (size.nodes > NPU_ONNX_MAX_NODES || size.bytes > NPU_ONNX_MAX_INLINED_BYTES)
        npu_throw(scope, NPU_ERR_UNSUPPORTED,
                  "with its functions inlined it is too large; the limit is %d nodes, with 1GB of "
                  "names and attributes",
                  NPU_ONNX_MAX_NODES);
}

static double bytes_of(char *const *names, size_t count)
{
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += sizeof *names + strlen(npu_or_empty(names[i]));
    return (double)bytes;
}

static void add_extent(extent *sum, extent part)
{
    sum->nodes += part.nodes;
    sum->bytes += part.bytes;
}

static extent measure(measurer *m, Onnx__NodeProto *const *nodes, size_t count, int depth);

static extent measure_call(measurer *m, const Onnx__NodeProto *node, int depth)
{
    const char *key = function_key(m->scope, node->domain, node->op_type, node->overload);
    const Onnx__FunctionProto *function = npu_names_find(m->functions, key);
    const extent *known = npu_names_find(&m->extents, key);
    if (known || !function)
        return known ? *known : (extent){0};
    extent body = measure(m, function->node, function->n_node, depth + 1);
    body.bytes += bytes_of(function->input, function->n_input);
    *npu_names_place(m->scope, &m->extents, key) = npu_copy(m->scope, &body, 1, sizeof body);
    return body;
}

/* Visits each function once, so a model that would grow too large is refused before it has. */
static extent measure(measurer *m, Onnx__NodeProto *const *nodes, size_t count, int depth)
{
    extent sum = {(double)count, 0};
    for (size_t n = 0; n < count; n++) {
        const Onnx__NodeProto *node = nodes[n];
        check_limits(m->scope, depth, sum);
        sum.bytes += bytes_of(&node->name, 1) + bytes_of(node->input, node->n_input) +
                     bytes_of(node->output, node->n_output) +
                     (double)(node->n_attribute * sizeof **node->attribute);
        for (size_t i = 0; i < node->n_attribute; i++) {
            const Onnx__GraphProto *graph = node->attribute[i]->g;
            if (graph)
                add_extent(&sum, measure(m, graph->node, graph->n_node, depth + 1));
        }
        add_extent(&sum, measure_call(m, node, depth));
    }
    check_limits(m->scope, depth, sum);
    return sum;
}

void npu_functions_check_growth(npu_scope *scope, const npu_names *functions,
                                const Onnx__GraphProto *graph)
{
    measure(&(measurer){scope, .functions = functions}, graph->node, graph->n_node, 0);
}

void npu_functions_check_progress(npu_scope *scope, int depth, size_t nodes)
{
    check_limits(scope, depth, (extent){(double)nodes, 0});
}
