#include "compiler/convert/interface.h"

#include <string.h>
#include <xxhash.h>

#include "base/text.h"
#include "compiler/onnx/names.h"

typedef NPU_VEC(Onnx__ValueInfoProto *) port_list;

static const npu_onnx_model *with_ports(npu_scope *scope, const npu_onnx_model *model,
                                        port_list inputs, port_list outputs)
{
    npu_onnx_model *copy = npu_onnx_copy_model(scope, model);
    Onnx__GraphProto *graph = copy->proto->graph;
    graph->input = inputs.items;
    graph->n_input = inputs.count;
    graph->output = outputs.items;
    graph->n_output = outputs.count;
    for (size_t i = 0; i < outputs.count; i++) {
        const char *name = npu_or_empty(outputs.items[i]->name);
        copy->hash = XXH3_64bits_withSeed(name, strlen(name), copy->hash);
    }
    return copy;
}

const npu_onnx_model *npu_model_with_outputs(npu_scope *scope, const npu_onnx_model *model,
                                             const char *const *names, size_t count)
{
    const Onnx__GraphProto *graph = model->proto->graph;
    port_list outputs = {graph->output, graph->n_output, graph->n_output};
    for (size_t i = 0; i < count; i++) {
        Onnx__ValueInfoProto port = ONNX__VALUE_INFO_PROTO__INIT;
        port.name = npu_format(scope, "%s", names[i]);
        NPU_PUSH(scope, &outputs, npu_copy(scope, &port, 1, sizeof port));
    }
    return with_ports(scope, model, (port_list){graph->input, graph->n_input, 0}, outputs);
}

typedef struct {
    npu_scope *scope;
    const Onnx__GraphProto *graph;
    npu_names ports, ignored;
    npu_names producers; /* of Onnx__NodeProto */
    npu_names needed_by; /* the name of the first output that needs each tensor */
    NPU_VEC(const char *) pending;
} pruning;

static void list_ports(pruning *p, Onnx__ValueInfoProto *const *ports, size_t count)
{
    for (size_t i = 0; i < count; i++)
        *npu_names_place(p->scope, &p->ports, npu_or_empty(ports[i]->name)) = p;
}

static void ignore(pruning *p, const char *name)
{
    if (npu_names_find(&p->ports, name)) {
        *npu_names_place(p->scope, &p->ignored, name) = p;
        return;
    }
    npu_suggestion nearest = {.typed = name};
    npu_text outputs = {.scope = p->scope};
    for (size_t i = 0; i < p->graph->n_input; i++)
        npu_suggest(&nearest, npu_or_empty(p->graph->input[i]->name));
    for (size_t i = 0; i < p->graph->n_output; i++) {
        const char *output = npu_or_empty(p->graph->output[i]->name);
        npu_suggest(&nearest, output);
        npu_text_printf(&outputs, "%s'%s'", i ? ", " : "", output);
    }
    npu_throw(p->scope, NPU_ERR_INVALID, "io_to_ignore: the model has no input or output '%s'; %s",
              name,
              nearest.best ? npu_format(p->scope, "did you mean '%s'?", nearest.best)
                           : npu_format(p->scope, "its outputs are %s", npu_text_string(&outputs)));
}

static void ignore_list(pruning *p, const char *list)
{
    while (!npu_names_find(&p->ports, list) && strchr(list, ',')) {
        size_t length = strcspn(list, ",");
        ignore(p, npu_format(p->scope, "%.*s", (int)length, list));
        list += length + 1 + strspn(list + length + 1, " ");
    }
    ignore(p, list);
}

/* A subgraph may read any tensor around it. */
static void push_operands(pruning *p, const Onnx__NodeProto *node)
{
    for (size_t i = 0; i < node->n_input; i++)
        NPU_PUSH(p->scope, &p->pending, node->input[i]);
    for (size_t a = 0; a < node->n_attribute; a++) {
        const Onnx__GraphProto *body = node->attribute[a]->g;
        for (size_t n = 0; body && n < body->n_node; n++)
            push_operands(p, body->node[n]);
        for (size_t i = 0; body && i < body->n_output; i++)
            NPU_PUSH(p->scope, &p->pending, npu_or_empty(body->output[i]->name));
    }
}

/* For the outputs that are ignored, or else for those that stay. */
static void mark_needs(pruning *p, bool of_ignored)
{
    for (size_t i = 0; i < p->graph->n_output; i++) {
        const char *output = npu_or_empty(p->graph->output[i]->name);
        if (!npu_names_find(&p->ignored, output) == !of_ignored)
            NPU_PUSH(p->scope, &p->pending, output);
        while (p->pending.count) {
            const char *name = p->pending.items[--p->pending.count];
            void **place = npu_names_place(p->scope, &p->needed_by, name);
            const Onnx__NodeProto *producer = *place ? NULL : npu_names_find(&p->producers, name);
            *place = *place ? *place : (void *)output;
            if (producer)
                push_operands(p, producer);
        }
    }
}

static bool keeps_input(const pruning *p, const char *name)
{
    const char *output = npu_names_find(&p->needed_by, name);
    bool is_needed = output && !npu_names_find(&p->ignored, output);
    bool is_ignored = npu_names_find(&p->ignored, name);
    if (is_needed && is_ignored)
        npu_throw(p->scope, NPU_ERR_INVALID,
                  "io_to_ignore: output '%s' needs input '%s'; ignore both or neither", output,
                  name);
    return is_needed || (!output && !is_ignored);
}

const npu_onnx_model *npu_model_without_ports(npu_scope *scope, const npu_onnx_model *model,
                                              const char *const *lists, size_t count)
{
    const Onnx__GraphProto *graph = model->proto->graph;
    pruning p = {.scope = scope, .graph = graph};
    list_ports(&p, graph->input, graph->n_input);
    list_ports(&p, graph->output, graph->n_output);
    for (size_t i = 0; i < count; i++)
        ignore_list(&p, lists[i]);
    for (size_t n = 0; n < graph->n_node; n++)
        for (size_t i = 0; i < graph->node[n]->n_output; i++)
            if (*graph->node[n]->output[i])
                *npu_names_place(scope, &p.producers, graph->node[n]->output[i]) = graph->node[n];
    mark_needs(&p, false);
    mark_needs(&p, true);
    port_list inputs = {0}, outputs = {0};
    for (size_t i = 0; i < graph->n_input; i++)
        if (keeps_input(&p, npu_or_empty(graph->input[i]->name)))
            NPU_PUSH(scope, &inputs, graph->input[i]);
    for (size_t i = 0; i < graph->n_output; i++)
        if (!npu_names_find(&p.ignored, npu_or_empty(graph->output[i]->name)))
            NPU_PUSH(scope, &outputs, graph->output[i]);
    if (!outputs.count)
        npu_throw(scope, NPU_ERR_INVALID, "io_to_ignore names every output; one must stay");
    return with_ports(scope, model, inputs, outputs);
}
