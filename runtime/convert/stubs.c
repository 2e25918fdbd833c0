/* Skeletons of kernels, for the nodes that need one. */
#include <ctype.h>
#include <string.h>

#include "base/elements.h"
#include "base/json.h"
#include "compiler/custom/custom_ops.h"
#include "compiler/lower/narrow.h"
#include "runtime/convert/prepare.h"

enum { LONGEST_NAME = 60 };

typedef struct {
    const npu_node *node;
    const char *name;
} stub;

typedef struct {
    const gpnpu_model *model;
    const gpnpu_inputs *inputs;
    const gpnpu_options *options;
} request;

/* Letters, digits and underscores, which are safe in code and in comments. */
static const char *plain(npu_scope *scope, const char *name)
{
    char *copy = npu_format(scope, "%.*s", LONGEST_NAME, name);
    for (char *at = copy; *at; at++)
        *at = isalnum((unsigned char)*at) && !(*at & 0x80) ? *at : '_';
    return copy;
}

static const char *opencl_type(const npu_edge *tensor)
{
    switch (npu_custom_element_type(npu_narrow_type(tensor->type))) {
    case NPU_I8: return "char";
    case NPU_U8: return "uchar";
    case NPU_I16: return "short";
    case NPU_U16: return "ushort";
    case NPU_I32: return "int";
    case NPU_U32: return "uint";
    case NPU_F16: return "half";
    default: return "float";
    }
}

static void put_buffers(npu_text *text, npu_edges tensors, bool inputs)
{
    for (size_t i = 0; i < tensors.count; i++)
        if (tensors.items[i])
            npu_text_printf(text, "    global %s%s *%s%zu, // %s: %s\n", inputs ? "const " : "",
                            opencl_type(tensors.items[i]), inputs ? "input" : "output", i,
                            plain(text->scope, tensors.items[i]->name),
                            tensors.items[i]->type ? npu_shape_text(&tensors.items[i]->shape).text
                                                   : "its type and shape are guesses");
}

static void put_kernel(npu_text *text, const stub *s)
{

    npu_text_printf(text, "\n// A %s node.\n", plain(text->scope, s->node->op_type));
    for (size_t i = 0; i < s->node->attributes.count; i++) {
        const npu_attribute *attribute = &s->node->attributes.items[i];
        if (attribute->kind == NPU_ATTRIBUTE_INT || attribute->kind == NPU_ATTRIBUTE_FLOAT)
            npu_text_printf(text, "// A parameter '%s %s' would take its attribute.\n",
                            attribute->kind == NPU_ATTRIBUTE_FLOAT ? "float" : "int",
                            plain(text->scope, attribute->name));
    }
    npu_text_printf(text, "kernel void %s(\n", s->name);
    put_buffers(text, s->node->inputs, true);
    put_buffers(text, s->node->outputs, false);
    size_t first = 0;
    while (!s->node->outputs.items[first])
        first++;
    npu_text_printf(text,
                    "    constant int *tiling) // the dimensions of each of those in turn\n"
                    "{\n    size_t i = get_global_id(0);\n"
                    "    output%zu[i] = 0; // Compute it here.\n}\n",
                    first);
}

static void put_binding(npu_json_writer *json, const stub *s)
{
    npu_json_open(json, NULL, '{');
    npu_json_put_string(json, "nodes", s->node->label);
    npu_json_put_string(json, "source", "stubs.cl");
    npu_json_put_string(json, "entry", s->name);
    npu_json_open(json, "outputs", '[');
    for (size_t i = 0; i < s->node->outputs.count; i++) {
        const npu_edge *output = s->node->outputs.items[i];
        if (!output)
            continue;
        npu_json_open(json, NULL, '{');
        npu_json_put_string(json, "type", npu_dtype_name(output->type ? output->type : NPU_F32));
        if (output->type)
            npu_json_put_shape(json, "shape", &output->shape);
        else
            npu_json_put_string(json, "shape", "input0");
        npu_json_close(json, '}');
    }
    npu_json_close(json, ']');
    npu_json_close(json, '}');
}

static void put_bindings(npu_text *text, const stub *stubs, size_t count)
{
    npu_text file = {.scope = text->scope};
    npu_json_writer json = {.text = &file};
    npu_json_open(&json, NULL, '{');
    npu_json_put_count(&json, "version", 1);
    npu_json_open(&json, "custom_ops", '[');
    for (size_t i = 0; i < count; i++)
        put_binding(&json, &stubs[i]);
    npu_json_close(&json, ']');
    npu_json_close(&json, '}');
    /* Only within a string can these characters meet, where an escape means the same. */
    npu_text_put(text, "\n/* With this file as stubs.cl, give --custom-ops:\n");
    for (const char *at = file.data; *at; at++) {
        if (*at == '*' || *at == '?')
            npu_text_printf(text, "\\u%04x", *at);
        else
            npu_text_append(text, at, 1);
    }
    npu_text_put(text, "*/\n");
}

static bool needs_kernel(const npu_custom_ops *custom, const npu_node *node)
{
    bool claimed = false;
    for (size_t i = 0; custom && i < custom->claims.count; i++)
        claimed |= npu_custom_claims(&custom->claims.items[i], node);
    return node->refusal.status || (claimed && !node->custom);
}

static void write_stubs(npu_text *text, const void *arguments)
{
    const request *job = arguments;
    npu_scope *scope = text->scope;
    const npu_compilation *c = npu_prepare_analysis(scope, job->model, job->inputs, job->options);
    NPU_VEC(stub) stubs = {0};
    for (size_t n = 0; n < c->graph->nodes.count; n++) {
        const npu_node *node = c->graph->nodes.items[n];
        if (needs_kernel(c->options.custom, node))
            NPU_PUSH(scope, &stubs,
                     (stub){node, npu_format(scope, "op%zu_%s", n, plain(scope, node->label))});
    }
    if (!stubs.count) {
        npu_text_put(text, "// No node needs a kernel.\n");
        return;
    }
    npu_text_put(text, "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n");
    for (size_t i = 0; i < stubs.count; i++)
        put_kernel(text, &stubs.items[i]);
    put_bindings(text, stubs.items, stubs.count);
}

gpnpu_status gpnpu_analyze_stubs(char **text, const gpnpu_model *model, const gpnpu_inputs *inputs,
                                 const gpnpu_options *options, gpnpu_error *err)
{
    request job = {model, inputs, npu_options_or_default(options)};
    return npu_api_text(text, write_stubs, &job, err);
}
