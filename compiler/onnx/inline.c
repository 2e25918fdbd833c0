#include "compiler/onnx/inline.h"

#include <string.h>

#include "compiler/onnx/custom_ops.h"
#include "compiler/onnx/functions.h"
#include "compiler/onnx/opsets.h"

enum { MAX_PREFIX = 200 };

typedef NPU_VEC(Onnx__NodeProto *) node_list;

typedef struct {
    npu_scope *scope;
    npu_names functions, prefixes;
    size_t copied;
    const npu_custom_ops *custom;
    NPU_VEC(Onnx__TensorProto *) initializers; /* of the sub-graphs that were inlined */
} inliner;

/* What the names in one graph or function body stand for. */
typedef struct frame {
    inliner *in;
    const struct frame *outer; /* whose tensors it sees too */
    const char *prefix;        /* NULL if it keeps its names */
    npu_names tensors;
    const Onnx__NodeProto *call;
    const Onnx__FunctionProto *function;
    int depth;
} frame;

#define COPY(scope, message) npu_copy(scope, message, 1, sizeof *(message))

static char *prefixed(const frame *f, const char *name)
{
    return f->prefix && name && *name ? npu_format(f->in->scope, "%s::%s", f->prefix, name)
                                      : (char *)name;
}

static void bind(frame *f, const char *name, const char *meaning)
{
    void **place = npu_names_place(f->in->scope, &f->tensors, npu_or_empty(name));
    *place = *place ? *place : (void *)npu_or_empty(meaning);
}

static char *meaning_of(const frame *f, const char *name)
{
    for (; f; f = f->outer) {
        char *meaning = npu_names_find(&f->tensors, npu_or_empty(name));
        if (meaning)
            return meaning;
    }
    return (char *)name;
}

static char **renamed(const frame *f, char *const *names, size_t count)
{
    char **copy = NPU_NEW(f->in->scope, char *, count);
    for (size_t i = 0; i < count; i++)
        copy[i] = meaning_of(f, names[i]);
    return copy;
}

static Onnx__ValueInfoProto **renamed_ports(const frame *f, Onnx__ValueInfoProto *const *ports,
                                            size_t count)
{
    Onnx__ValueInfoProto **copy = NPU_NEW(f->in->scope, Onnx__ValueInfoProto *, count);
    for (size_t i = 0; i < count; i++) {
        copy[i] = COPY(f->in->scope, ports[i]);
        copy[i]->name = meaning_of(f, ports[i]->name);
    }
    return copy;
}

static void copy_nodes(node_list *to, frame *f, Onnx__NodeProto *const *nodes, size_t count);

static Onnx__GraphProto *copy_graph(const frame *outer, const Onnx__GraphProto *graph)
{
    npu_scope *scope = outer->in->scope;
    frame f = *outer;
    f.outer = outer;
    f.tensors = (npu_names){0};
    f.depth++;
    Onnx__GraphProto *copy = COPY(scope, graph);
    for (size_t i = 0; i < graph->n_input; i++)
        bind(&f, graph->input[i]->name, prefixed(&f, graph->input[i]->name));
    copy->initializer = NPU_NEW(scope, Onnx__TensorProto *, graph->n_initializer);
    for (size_t i = 0; i < graph->n_initializer; i++) {
        copy->initializer[i] = COPY(scope, graph->initializer[i]);
        copy->initializer[i]->name = prefixed(&f, graph->initializer[i]->name);
        bind(&f, graph->initializer[i]->name, copy->initializer[i]->name);
    }
    node_list nodes = {0};
    copy_nodes(&nodes, &f, graph->node, graph->n_node);
    copy->node = nodes.items;
    copy->n_node = nodes.count;
    copy->input = renamed_ports(&f, graph->input, graph->n_input);
    copy->output = renamed_ports(&f, graph->output, graph->n_output);
    copy->value_info = renamed_ports(&f, graph->value_info, graph->n_value_info);
    return copy;
}

static const Onnx__AttributeProto *find_attribute(Onnx__AttributeProto *const *list, size_t count,
                                                  const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(npu_or_empty(list[i]->name), name) == 0)
            return list[i];
    return NULL;
}

/* NULL for a reference to an attribute that the call lacks, and that has no default. */
static Onnx__AttributeProto *copy_attribute(const frame *f, const Onnx__AttributeProto *attribute)
{
    const char *reference = npu_or_empty(attribute->ref_attr_name);
    const Onnx__AttributeProto *source = attribute;
    if (*reference && f->call) {
        source = find_attribute(f->call->attribute, f->call->n_attribute, reference);
        if (!source)
            source = find_attribute(f->function->attribute_proto, f->function->n_attribute_proto,
                                    reference);
        if (!source)
            return NULL;
    }
    Onnx__AttributeProto *copy = COPY(f->in->scope, source);
    copy->name = attribute->name;
    if (attribute->g)
        copy->g = copy_graph(f, attribute->g);
    return copy;
}

static Onnx__NodeProto *copy_node(const frame *f, const Onnx__NodeProto *node)
{
    npu_scope *scope = f->in->scope;
    Onnx__NodeProto *copy = COPY(scope, node);
    copy->name = prefixed(f, node->name);
    copy->input = renamed(f, node->input, node->n_input);
    copy->output = renamed(f, node->output, node->n_output);
    copy->attribute = NPU_NEW(scope, Onnx__AttributeProto *, node->n_attribute);
    copy->n_attribute = 0;
    for (size_t i = 0; i < node->n_attribute; i++)
        if ((copy->attribute[copy->n_attribute] = copy_attribute(f, node->attribute[i])))
            copy->n_attribute++;
    return copy;
}

static const char *short_name(npu_scope *scope, const Onnx__NodeProto *node)
{
    const char *name = *npu_or_empty(node->name) ? node->name : npu_or_empty(node->op_type);
    return npu_format(scope, "%.*s", MAX_PREFIX, name);
}

static Onnx__NodeProto *identity(npu_scope *scope, char *from, char **to)
{
    Onnx__NodeProto node = ONNX__NODE_PROTO__INIT;
    node.op_type = "Identity";
    node.n_input = node.n_output = 1;
    node.input = COPY(scope, &from);
    node.output = to;
    return COPY(scope, &node);
}

static void expand(node_list *to, const frame *caller, const Onnx__NodeProto *call,
                   const Onnx__FunctionProto *function, const Onnx__GraphProto *graph)
{
    npu_scope *scope = caller->in->scope;
    if (call->n_input > function->n_input || call->n_output > function->n_output)
        npu_throw(scope, NPU_ERR_INVALID, "node '%s' has more inputs or outputs than its function",
                  short_name(scope, call));
    frame f = {caller->in,
               .prefix = npu_names_claim(scope, &caller->in->prefixes, short_name(scope, call)),
               .call = call, .function = function, .depth = caller->depth + 1};
    for (size_t i = 0; i < call->n_input; i++)
        bind(&f, function->input[i], call->input[i]);
    for (size_t i = 0; graph && i < graph->n_initializer; i++) {
        Onnx__TensorProto *initializer = COPY(scope, graph->initializer[i]);
        initializer->name = prefixed(&f, initializer->name);
        bind(&f, graph->initializer[i]->name, initializer->name);
        NPU_PUSH(scope, &f.in->initializers, initializer);
    }
    for (size_t i = call->n_input; i < function->n_input; i++)
        bind(&f, function->input[i], "");
    for (size_t i = 0; i < call->n_output; i++)
        if (*call->output[i])
            bind(&f, function->output[i], call->output[i]);
    copy_nodes(to, &f, function->node, function->n_node);
    /* An output that is also an input, or another output. */
    for (size_t i = 0; i < call->n_output; i++)
        if (*call->output[i] && meaning_of(&f, function->output[i]) != call->output[i])
            NPU_PUSH(scope, to,
                     identity(scope, meaning_of(&f, function->output[i]), &call->output[i]));
}

static const Onnx__GraphProto *sub_graph_of(const Onnx__NodeProto *node)
{
    if (strcmp(npu_or_empty(node->op_type), "QuadricCustomOp") != 0)
        return NULL;
    const Onnx__AttributeProto *attribute =
        find_attribute(node->attribute, node->n_attribute, "sub_graph");
    return attribute ? attribute->g : NULL;
}

static char **names_of(npu_scope *scope, Onnx__ValueInfoProto *const *ports, size_t count)
{
    char **names = NPU_NEW(scope, char *, count);
    for (size_t i = 0; i < count; i++)
        names[i] = (char *)npu_or_empty(ports[i]->name);
    return names;
}

static const Onnx__FunctionProto *as_function(npu_scope *scope, const Onnx__GraphProto *graph)
{
    Onnx__FunctionProto function = {.n_input = graph->n_input,
                                    .input = names_of(scope, graph->input, graph->n_input),
                                    .n_output = graph->n_output,
                                    .output = names_of(scope, graph->output, graph->n_output),
                                    .n_node = graph->n_node,
                                    .node = graph->node};
    return COPY(scope, &function);
}

static void copy_nodes(node_list *to, frame *f, Onnx__NodeProto *const *nodes, size_t count)
{
    npu_scope *scope = f->in->scope;
    /* Again, since a graph that is passed as an attribute was measured only where it is written. */
    f->in->copied += count;
    npu_functions_check_progress(scope, f->depth, f->in->copied);
    for (size_t n = 0; n < count; n++)
        for (size_t i = 0; i < nodes[n]->n_output; i++)
            bind(f, nodes[n]->output[i], prefixed(f, nodes[n]->output[i]));
    for (size_t n = 0; n < count; n++) {
        Onnx__NodeProto *node = copy_node(f, nodes[n]);
        const Onnx__FunctionProto *function = npu_function_called(scope, &f->in->functions, node);
        const Onnx__GraphProto *graph = sub_graph_of(node);
        function = graph ? as_function(scope, graph) : function;
        const npu_custom_ops *custom = f->in->custom;
        if (function && !(custom && npu_custom_find(scope, custom, node, npu_or_empty(node->name))))
            expand(to, f, node, function, graph);
        else
            NPU_PUSH(scope, to, node);
    }
}

static bool has_sub_graph(const Onnx__GraphProto *graph)
{
    for (size_t n = 0; n < graph->n_node; n++)
        if (sub_graph_of(graph->node[n]))
            return true;
    return false;
}

const Onnx__ModelProto *npu_inline_functions(npu_scope *scope, const Onnx__ModelProto *model,
                                             const npu_custom_ops *custom)
{
    if (!model->n_functions && !has_sub_graph(model->graph))
        return model;
    inliner in = {scope, npu_functions_of(scope, model), .custom = custom};
    npu_names domains = {0};
    NPU_VEC(Onnx__OperatorSetIdProto *) opsets = {0};
    /* The model's own imports come first, and functions add the domains that only they use. An
     * unknown opset stays too, for the import to refuse. */
    for (size_t i = 0; i <= model->n_functions; i++) {
        Onnx__FunctionProto *f = i ? model->functions[i - 1] : NULL;
        Onnx__OperatorSetIdProto **imports = f ? f->opset_import : model->opset_import;
        for (size_t left = f ? f->n_opset_import : model->n_opset_import; left--; imports++) {
            const char *domain = npu_or_empty((*imports)->domain);
            void **place = npu_names_place(scope, &domains, domain);
            if (!*place || (*imports)->version > npu_newest_opset(domain))
                NPU_PUSH(scope, &opsets, *imports);
            *place = *imports;
        }
    }
    npu_functions_check_growth(scope, &in.functions, model->graph);
    Onnx__ModelProto *flat = COPY(scope, model);
    flat->graph = copy_graph(&(frame){.in = &in}, model->graph);
    for (size_t i = 0; i < flat->graph->n_initializer; i++)
        NPU_PUSH(scope, &in.initializers, flat->graph->initializer[i]);
    flat->graph->initializer = in.initializers.items;
    flat->graph->n_initializer = in.initializers.count;
    flat->n_functions = 0;
    flat->opset_import = opsets.items;
    flat->n_opset_import = opsets.count;
    return flat;
}

npu_branch npu_inline_branch(npu_scope *scope, const Onnx__NodeProto *original, bool condition,
                             size_t serial)
{
    Onnx__NodeProto *node = COPY(scope, original);
    const char *name = condition ? "then_branch" : "else_branch";
    const Onnx__AttributeProto *attribute =
        find_attribute(node->attribute, node->n_attribute, name);
    if (!attribute || !attribute->g || attribute->g->n_input ||
        attribute->g->n_output != node->n_output)
        npu_throw(scope, NPU_ERR_INVALID,
                  "If node '%s' needs a '%s' with no inputs and %zu outputs",
                  short_name(scope, node), name, node->n_output);
    frame f = {&(inliner){.scope = scope},
               .prefix = npu_format(scope, "%s#%zu", short_name(scope, node), serial)};
    const Onnx__GraphProto *branch = copy_graph(&f, attribute->g);
    node->n_attribute = 0;
    node->n_input = 1 + branch->n_output;
    node->input = NPU_NEW(scope, char *, node->n_input);
    node->input[0] = original->input[0];
    for (size_t i = 0; i < branch->n_output; i++)
        node->input[1 + i] = (char *)npu_or_empty(branch->output[i]->name);
    return (npu_branch){branch, node};
}

static Onnx__AttributeProto *passing_branch(npu_scope *scope, const Onnx__NodeProto *node,
                                            char *name)
{
    Onnx__GraphProto graph = ONNX__GRAPH_PROTO__INIT;
    graph.name = name;
    graph.n_node = graph.n_output = node->n_output;
    graph.node = NPU_NEW(scope, Onnx__NodeProto *, node->n_output);
    graph.output = NPU_NEW(scope, Onnx__ValueInfoProto *, node->n_output);
    for (size_t i = 0; i < node->n_output; i++) {
        Onnx__ValueInfoProto output = ONNX__VALUE_INFO_PROTO__INIT;
        output.name = npu_format(scope, "%s::%s%zu", npu_or_empty(node->name), name, i);
        graph.output[i] = COPY(scope, &output);
        graph.node[i] = identity(scope, node->input[1 + i], &graph.output[i]->name);
    }
    Onnx__AttributeProto attribute = ONNX__ATTRIBUTE_PROTO__INIT;
    attribute.name = name;
    attribute.has_type = true;
    attribute.type = ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__GRAPH;
    attribute.g = COPY(scope, &graph);
    return COPY(scope, &attribute);
}

void npu_inline_close_branch(npu_scope *scope, Onnx__NodeProto *node)
{
    if (strcmp(npu_or_empty(node->op_type), "If") != 0 || node->n_input != 1 + node->n_output)
        return;
    Onnx__AttributeProto *branches[] = {passing_branch(scope, node, "then_branch"),
                                        passing_branch(scope, node, "else_branch")};
    node->attribute = npu_copy(scope, branches, 2, sizeof(void *));
    node->n_attribute = 2;
    node->n_input = 1;
}
