#include "runtime/external_data.h"

#include <string.h>

typedef struct {
    npu_scope *scope;
    npu_sources *sources;
    const char *model_path;
    npu_names seen;
} collector;

static void add_tensor(collector *c, const Onnx__TensorProto *tensor)
{
    for (size_t i = 0; tensor && i < tensor->n_external_data; i++) {
        char *key = tensor->external_data[i]->key, *file = tensor->external_data[i]->value;
        if (!key || !file || !*file || strcmp(key, "location") != 0 ||
            npu_names_find(&c->seen, file))
            continue;
        *npu_names_place(c->scope, &c->seen, file) = file;
        const char *slash = strrchr(c->model_path, '/');
        int folder_length = slash ? (int)(slash - c->model_path) + 1 : 0;
        npu_sources_add(c->scope, c->sources, "the model's weights",
                        npu_format(c->scope, "%.*s%s", folder_length, c->model_path, file));
    }
}

static void add_sparse(collector *c, const Onnx__SparseTensorProto *sparse)
{
    if (!sparse)
        return;
    add_tensor(c, sparse->values);
    add_tensor(c, sparse->indices);
}

static void add_graph(collector *c, const Onnx__GraphProto *graph)
{
    for (size_t i = 0; i < graph->n_initializer; i++)
        add_tensor(c, graph->initializer[i]);
    for (size_t i = 0; i < graph->n_sparse_initializer; i++)
        add_sparse(c, graph->sparse_initializer[i]);
    for (size_t i = 0; i < graph->n_node; i++) {
        for (size_t j = 0; j < graph->node[i]->n_attribute; j++) {
            const Onnx__AttributeProto *attribute = graph->node[i]->attribute[j];
            add_tensor(c, attribute->t);
            add_sparse(c, attribute->sparse_tensor);
            if (attribute->g)
                add_graph(c, attribute->g);
        }
    }
}

void npu_sources_add_external_data(npu_scope *scope, npu_sources *sources,
                                   const npu_onnx_model *model)
{
    if (model->path)
        add_graph(&(collector){scope, sources, .model_path = model->path}, model->proto->graph);
}
