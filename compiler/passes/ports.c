/* Drops the ports that are to be ignored, and the inputs that only those outputs need. Adds the
 * extra outputs, unless a conversion will. */
#include <fnmatch.h>
#include <string.h>

#include "base/text.h"
#include "compiler/graph/build.h"
#include "compiler/graph/order.h"
#include "compiler/passes/list.h"

typedef struct {
    npu_graph *graph;
    bool *is_port, *is_ignored; /* by tensor */
    const npu_edge **needed_by; /* the first output that needs each */
    npu_edges pending;
} pruning;

static const npu_edge *port_named(const pruning *p, const char *name)
{
    const npu_edge *edge = npu_names_find(&p->graph->by_name, name);
    return edge && p->is_port[edge->index] ? edge : NULL;
}

static bool ignore_matches(const pruning *p, npu_edges ports, const char *pattern)
{
    bool any = false;
    for (size_t i = 0; i < ports.count; i++)
        if (fnmatch(pattern, ports.items[i]->name, 0) == 0)
            any = p->is_ignored[ports.items[i]->index] = true;
    return any;
}

/* A port's own name is never read as a pattern. */
static void ignore(const pruning *p, const char *name)
{
    npu_graph *graph = p->graph;
    const npu_edge *port = port_named(p, name);
    if (port) {
        p->is_ignored[port->index] = true;
        return;
    }
    bool has_input = ignore_matches(p, graph->inputs, name);
    if (ignore_matches(p, graph->outputs, name) || has_input)
        return;
    npu_suggestion nearest = {.typed = name};
    npu_text outputs = {.scope = graph->scope};
    for (size_t i = 0; i < graph->inputs.count; i++)
        npu_suggest(&nearest, graph->inputs.items[i]->name);
    for (size_t i = 0; i < graph->outputs.count; i++) {
        npu_suggest(&nearest, graph->outputs.items[i]->name);
        npu_text_printf(&outputs, "%s'%s'", i ? ", " : "", graph->outputs.items[i]->name);
    }
    NPU_INVALID(graph, "io_to_ignore: the model has no input or output '%s'; %s", name,
                nearest.best
                    ? npu_format(graph->scope, "did you mean '%s'?", nearest.best)
                    : npu_format(graph->scope, "its outputs are %s", npu_text_string(&outputs)));
}

static void ignore_list(const pruning *p, const char *list)
{
    while (!port_named(p, list) && strchr(list, ',')) {
        size_t length = strcspn(list, ",");
        ignore(p, npu_format(p->graph->scope, "%.*s", (int)length, list));
        list += length + 1 + strspn(list + length + 1, " ");
    }
    ignore(p, list);
}

/* For the outputs that are ignored, or else for those that stay. */
static void mark_needs(pruning *p, bool of_ignored)
{
    npu_scope *scope = p->graph->scope;
    for (size_t i = 0; i < p->graph->outputs.count; i++) {
        npu_edge *output = p->graph->outputs.items[i];
        if (p->is_ignored[output->index] == of_ignored)
            NPU_PUSH(scope, &p->pending, output);
        while (p->pending.count) {
            const npu_edge *edge = p->pending.items[--p->pending.count];
            if (!edge || p->needed_by[edge->index])
                continue;
            p->needed_by[edge->index] = output;
            for (size_t o = 0; edge->producer && o < npu_operand_count(edge->producer); o++)
                NPU_PUSH(scope, &p->pending, npu_operand_at(edge->producer, o));
        }
    }
}

static bool keeps_input(const pruning *p, const npu_edge *input)
{
    const npu_edge *output = p->needed_by[input->index];
    bool is_needed = output && !p->is_ignored[output->index];
    if (is_needed && p->is_ignored[input->index])
        NPU_INVALID(p->graph, "io_to_ignore: output '%s' needs input '%s'; ignore both or neither",
                    output->name, input->name);
    return is_needed || (!output && !p->is_ignored[input->index]);
}

static void drop_ports(npu_graph *graph, npu_string_list lists)
{
    npu_scope *scope = graph->scope;
    size_t count = graph->edges.count;
    pruning p = {graph, NPU_NEW(scope, bool, count), NPU_NEW(scope, bool, count),
                 .needed_by = NPU_NEW(scope, const npu_edge *, count)};
    npu_graph_link(graph);
    npu_edges inputs = graph->inputs, outputs = graph->outputs;
    for (size_t i = 0; i < inputs.count + outputs.count; i++)
        p.is_port[(i < inputs.count ? inputs.items[i] : outputs.items[i - inputs.count])->index] =
            true;
    for (size_t i = 0; i < lists.count; i++)
        ignore_list(&p, lists.items[i]);
    mark_needs(&p, false);
    mark_needs(&p, true);
    graph->inputs = graph->outputs = (npu_edges){0};
    for (size_t i = 0; i < inputs.count; i++)
        if ((inputs.items[i]->is_input = keeps_input(&p, inputs.items[i])))
            NPU_PUSH(scope, &graph->inputs, inputs.items[i]);
    for (size_t i = 0; i < outputs.count; i++)
        if (!p.is_ignored[outputs.items[i]->index])
            NPU_PUSH(scope, &graph->outputs, outputs.items[i]);
    if (!graph->outputs.count)
        NPU_INVALID(graph, "io_to_ignore names every output; one must stay");
    npu_graph_hash_outputs(graph);
}

void npu_select_ports(npu_compilation *c)
{
    const npu_compile_options *options = &c->options;
    for (size_t i = 0; i < c->graph->outputs.count; i++)
        if (!c->graph->outputs.items[i])
            NPU_INVALID(c, "'%s': output %zu has no name", npu_graph_source(c->graph), i);
    if (options->ignored.count)
        drop_ports(c->graph, options->ignored);
    if (!options->precision && !options->directives.count)
        npu_graph_add_outputs(c->graph, options->extra_outputs);
}
