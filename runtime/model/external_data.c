#include "runtime/model/external_data.h"

#include <string.h>

#include "base/path.h"

typedef struct {
    npu_scope *scope;
    npu_sources *sources;
    const char *model_path;
    npu_names seen;
} collector;

static void add_tensor(collector *c, const npu_edge *tensor)
{
    const char *file = tensor->file ? tensor->file->location : "";
    if (!*file || npu_names_find(&c->seen, file))
        return;
    *npu_names_place(c->scope, &c->seen, file) = c;
    npu_sources_add(c->scope, c->sources, "the model's weights",
                    npu_path_beside(c->scope, c->model_path, file));
}

static void add_graph(collector *c, const npu_graph *graph)
{
    for (size_t i = 0; i < graph->edges.count; i++)
        add_tensor(c, graph->edges.items[i]);
    for (size_t i = 0; i < graph->nodes.count; i++) {
        npu_attributes attributes = graph->nodes.items[i]->attributes;
        for (const npu_attribute *a = attributes.items; a < NPU_END(attributes); a++) {
            if (a->kind == NPU_ATTRIBUTE_TENSOR && a->tensor)
                add_tensor(c, a->tensor);
            if (a->kind == NPU_ATTRIBUTE_GRAPH && a->graph)
                add_graph(c, a->graph);
        }
    }
    for (size_t i = 0; i < graph->header.functions.count; i++)
        add_graph(c, graph->header.functions.items[i].body);
}

void npu_sources_add_external_data(npu_scope *scope, npu_sources *sources, const npu_graph *graph)
{
    for (size_t i = 0; i < graph->header.files.count; i++)
        npu_sources_add(scope, sources, "a file of the model", graph->header.files.items[i]);
    if (graph->header.path)
        add_graph(&(collector){scope, sources, .model_path = graph->header.path}, graph);
}
