#include "compiler/passes/functions.h"

#include <string.h>

#include "compiler/graph/limits.h"

enum { MAX_PREFIX = 200 };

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
    return npu_format(scope, "%s\n%s\n%s", domain, name, overload);
}

npu_names npu_functions_of(npu_scope *scope, const npu_graph *graph)
{
    npu_names functions = {0};
    for (npu_function *f = graph->header.functions.items; f < NPU_END(graph->header.functions); f++)
        *npu_names_place(scope, &functions, function_key(scope, f->domain, f->name, f->overload)) =
            f;
    return functions;
}

const npu_function *npu_function_called(npu_scope *scope, const npu_names *functions,
                                        const npu_node *node)
{
    if (!functions->count)
        return NULL;
    return npu_names_find(functions,
                          function_key(scope, node->domain, node->op_type, node->overload));
}

const char *npu_inlined_prefix(const npu_node *node)
{
    return npu_format(node->scope, "%.*s", MAX_PREFIX, *node->name ? node->name : node->op_type);
}

static void check_limits(npu_scope *scope, int depth, extent size)
{
    if (depth > NPU_MAX_NESTING)
        npu_throw(scope, NPU_ERR_UNSUPPORTED,
                  "its functions call themselves, or nest more than %d deep", NPU_MAX_NESTING);
    if (size.nodes > NPU_MAX_NODES || size.bytes > NPU_MAX_INLINED_BYTES)
        npu_throw(scope, NPU_ERR_UNSUPPORTED,
                  "with its functions inlined it is too large; the limit is %d nodes, with 1GB of "
                  "names and attributes",
                  NPU_MAX_NODES);
}

static void add_extent(extent *sum, extent part)
{
    sum->nodes += part.nodes;
    sum->bytes += part.bytes;
}

static extent measure(measurer *m, const npu_graph *graph, int depth);

static extent measure_call(measurer *m, const npu_node *node, int depth)
{
    const char *key = function_key(m->scope, node->domain, node->op_type, node->overload);
    const npu_function *function = npu_names_find(m->functions, key);
    const extent *known = npu_names_find(&m->extents, key);
    if (known || !function)
        return known ? *known : (extent){0};
    extent body = measure(m, function->body, depth + 1);
    *npu_names_place(m->scope, &m->extents, key) = npu_copy(m->scope, &body, 1, sizeof body);
    return body;
}

/* Visits each function once, so a model that would grow too large is refused before it has. */
static extent measure(measurer *m, const npu_graph *graph, int depth)
{
    extent sum = {(double)graph->nodes.count, 0};
    for (size_t i = 0; i < graph->edges.count; i++)
        sum.bytes += (double)(sizeof(npu_edge) + strlen(graph->edges.items[i]->name));
    for (size_t n = 0; n < graph->nodes.count; n++) {
        const npu_node *node = graph->nodes.items[n];
        check_limits(m->scope, depth, sum);
        sum.bytes += (double)(strlen(node->name) +
                              (node->inputs.count + node->outputs.count) * sizeof(npu_edge *) +
                              node->attributes.count * sizeof(npu_attribute));
        for (size_t i = 0; i < node->attributes.count; i++)
            if (node->attributes.items[i].kind == NPU_ATTRIBUTE_GRAPH)
                add_extent(&sum, measure(m, node->attributes.items[i].graph, depth + 1));
        add_extent(&sum, measure_call(m, node, depth));
    }
    check_limits(m->scope, depth, sum);
    return sum;
}

void npu_functions_check_growth(npu_scope *scope, const npu_names *functions,
                                const npu_graph *graph)
{
    measure(&(measurer){scope, .functions = functions}, graph, 0);
}

void npu_functions_check_progress(npu_scope *scope, int depth, size_t nodes)
{
    check_limits(scope, depth, (extent){(double)nodes, 0});
}
