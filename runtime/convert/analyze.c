/* A model's nodes, and whether they can run. */
#include <inttypes.h>
#include <string.h>

#include "base/elements.h"
#include "base/json.h"
#include "base/units.h"
#include "compiler/lower/operator.h"
#include "prof/report/numbers.h"
#include "prof/report/report.h"
#include "runtime/convert/prepare.h"

enum { LONGEST_SHAPES = 48 };

typedef struct {
    const npu_node *node;
    uint64_t weight_bytes, input_bytes, output_bytes;
    const char *precision, *support;
} row;

typedef struct {
    const npu_graph *graph;
    row *rows;
    uint64_t macs, weight_bytes, unsupported, unchecked;
} analysis;

static bool has_trait(const npu_node *node, unsigned trait)
{
    return node && node->is_inferred && node->traits & trait;
}

/* Between a DequantizeLinear and a QuantizeLinear, a node reads and writes the codes. */
static const npu_edge *as_stored(const npu_edge *tensor)
{
    if (has_trait(tensor->producer, NPU_DEQUANTIZES) && !tensor->is_output)
        return tensor->producer->inputs.items[0];
    const npu_node *user = tensor->consumers.count == 1 ? tensor->consumers.items[0] : NULL;
    bool is_quantized =
        user && tensor->producer && !tensor->is_output && has_trait(user, NPU_QUANTIZES);
    return is_quantized && user->inputs.items[0] == tensor ? user->outputs.items[0] : tensor;
}

static uint64_t bytes_of(const npu_edge *tensor)
{
    tensor = tensor ? as_stored(tensor) : NULL;
    int64_t bytes = tensor && tensor->type ? npu_tensor_bytes(tensor->type, &tensor->shape) : 0;
    return bytes < 0 ? 0 : (uint64_t)bytes;
}

/* That of its MACs, or else of its first operand that varies. */
static const char *precision_of(const npu_node *node)
{
    npu_dtype type = node->mac_type;
    for (size_t i = 0; !type && i < node->inputs.count; i++)
        if (node->inputs.items[i] && !node->inputs.items[i]->is_constant)
            type = as_stored(node->inputs.items[i])->type;
    if (!type && node->outputs.count && node->outputs.items[0])
        type = as_stored(node->outputs.items[0])->type;
    return type ? npu_dtype_name(type) : NULL;
}

static row make_row(const npu_node *node)
{
    row r = {node, .precision = precision_of(node)};
    r.support = node->refusal.status ? "unsupported"
                : node->is_unchecked ? "unchecked"
                : node->custom       ? "custom"
                : node->is_constant  ? "folded"
                                     : "supported";
    for (size_t i = 0; i < node->inputs.count && !node->is_constant; i++)
        if (node->inputs.items[i])
            *(node->inputs.items[i]->is_constant ? &r.weight_bytes : &r.input_bytes) +=
                bytes_of(node->inputs.items[i]);
    for (size_t i = 0; i < node->outputs.count && !node->is_constant; i++)
        r.output_bytes += bytes_of(node->outputs.items[i]);
    return r;
}

static analysis analyze(npu_scope *scope, const npu_graph *graph)
{
    analysis a = {graph, .rows = NPU_NEW(scope, row, graph->nodes.count)};
    bool *counted = NPU_NEW(scope, bool, graph->edges.count);
    for (size_t n = 0; n < graph->nodes.count; n++) {
        const npu_node *node = graph->nodes.items[n];
        a.rows[n] = make_row(node);
        a.macs += node->macs;
        a.unsupported += node->refusal.status != NPU_OK;
        a.unchecked += node->is_unchecked;
        for (size_t i = 0; i < node->inputs.count && !node->is_constant; i++) {
            const npu_edge *input = node->inputs.items[i];
            if (input && input->is_constant && !counted[input->index])
                a.weight_bytes += bytes_of(input);
            if (input)
                counted[input->index] = true;
        }
    }
    return a;
}

static const char *shapes_text(npu_scope *scope, npu_edges tensors)
{
    npu_text text = {.scope = scope};
    for (size_t i = 0; i < tensors.count; i++)
        if (tensors.items[i])
            npu_text_printf(&text, "%s%s", text.size ? " " : "",
                            tensors.items[i]->type ? npu_shape_text(&tensors.items[i]->shape).text
                                                   : "?");
    return npu_text_string(&text);
}

static void put_tensors(npu_json_writer *json, const char *key, npu_edges tensors)
{
    npu_json_open(json, key, '[');
    for (size_t i = 0; i < tensors.count; i++) {
        const npu_edge *tensor = tensors.items[i];
        if (!tensor)
            continue;
        npu_json_open(json, NULL, '{');
        npu_json_put_string(json, "name", tensor->name);
        npu_json_put_string(json, "type", tensor->type ? npu_dtype_name(tensor->type) : NULL);
        if (tensor->type)
            npu_json_put_shape(json, "shape", &tensor->shape);
        else
            npu_json_put_string(json, "shape", NULL);
        npu_json_put_bool(json, "constant", tensor->is_constant);
        npu_json_close(json, '}');
    }
    npu_json_close(json, ']');
}

static void write_json(npu_text *text, const analysis *a)
{
    npu_json_writer json = {.text = text};
    npu_json_open(&json, NULL, '{');
    npu_json_put_count(&json, "schema", 1);
    npu_json_put_string(&json, "model", a->graph->name);
    npu_json_put_count(&json, "macs", a->macs);
    npu_json_put_count(&json, "weight_bytes", a->weight_bytes);
    npu_json_put_count(&json, "unsupported", a->unsupported);
    npu_json_put_count(&json, "unchecked", a->unchecked);
    npu_json_open(&json, "nodes", '[');
    for (const row *r = a->rows; r < a->rows + a->graph->nodes.count; r++) {
        const npu_node *node = r->node;
        npu_json_open(&json, NULL, '{');
        npu_json_put_string(&json, "name", node->label);
        npu_json_put_string(&json, "type", node->type);
        put_tensors(&json, "inputs", node->inputs);
        put_tensors(&json, "outputs", node->outputs);
        npu_json_put_count(&json, "macs", node->macs);
        npu_json_put_count(&json, "weight_bytes", r->weight_bytes);
        npu_json_put_count(&json, "input_bytes", r->input_bytes);
        npu_json_put_count(&json, "output_bytes", r->output_bytes);
        npu_json_put_string(&json, "precision", r->precision);
        npu_json_put_string(&json, "support", r->support);
        npu_json_put_string(&json, "reason", node->refusal.message);
        npu_json_close(&json, '}');
    }
    npu_json_close(&json, ']');
    npu_json_close(&json, '}');
}

static void put_cells(npu_text *text, const char *const *cells, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        npu_text_put(text, i ? "," : "");
        npu_csv_put_text(text, npu_or_empty(cells[i]));
    }
}

static void write_csv(npu_text *text, const analysis *a)
{
    npu_text_put(text, "name,type,inputs,outputs,macs,weight_bytes,input_bytes,output_bytes,"
                       "precision,support,reason\n");
    for (const row *r = a->rows; r < a->rows + a->graph->nodes.count; r++) {
        const npu_node *node = r->node;
        put_cells(text,
                  (const char *[]){node->label, node->type, shapes_text(text->scope, node->inputs),
                                   shapes_text(text->scope, node->outputs)},
                  4);
        npu_text_printf(text, ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",", node->macs,
                        r->weight_bytes, r->input_bytes, r->output_bytes);
        put_cells(text, (const char *[]){r->precision, r->support, node->refusal.message}, 3);
        npu_text_put(text, "\n");
    }
}

static void add_bytes(npu_table *table, uint64_t bytes)
{
    npu_table_cell(table, bytes ? npu_bytes_text((double)bytes).text : NULL);
}

static void write_summary(npu_text *text, const analysis *a, size_t folded, npu_style style)
{
    npu_text_printf(text,
                    "\n%zu nodes (%zu folded into constants, not shown), %s MACs, %s of weights.\n",
                    a->graph->nodes.count, folded, npu_count_text(a->macs).text,
                    npu_bytes_text((double)a->weight_bytes).text);
    if (!a->unsupported)
        return;
    npu_text_printf(text,
                    "%" PRIu64 " cannot run, and %" PRIu64 " more are unchecked for want of a "
                    "shape. Their MACs are not counted.\n\n",
                    a->unsupported, a->unchecked);
    npu_table table = npu_table_new(text->scope, "lll", "Node|Type|Reason");
    for (const row *r = a->rows; r < a->rows + a->graph->nodes.count; r++) {
        if (!r->node->refusal.message)
            continue;
        npu_table_cell(&table, r->node->label);
        npu_table_cell(&table, r->node->type);
        npu_table_cell(&table, r->node->refusal.message);
    }
    npu_table_write(text, &table, style);
}

static void write_table(npu_text *text, const analysis *a, npu_style style)
{
    npu_scope *scope = text->scope;
    npu_table table = npu_table_new(
        scope, "llllrrrll", "Node|Type|Inputs|Outputs|MACs|Weights|Activations|Precision|Support");
    size_t folded = 0;
    for (const row *r = a->rows; r < a->rows + a->graph->nodes.count; r++) {
        const npu_node *node = r->node;
        folded += node->is_constant;
        if (node->is_constant)
            continue;
        npu_table_cell(&table, node->label);
        npu_table_cell(&table, node->type);
        const char *inputs = shapes_text(scope, node->inputs);
        const char *outputs = shapes_text(scope, node->outputs);
        npu_table_cell(&table, npu_shortened(scope, inputs, LONGEST_SHAPES));
        npu_table_cell(&table, npu_shortened(scope, outputs, LONGEST_SHAPES));
        npu_table_cell(&table, node->macs ? npu_count_text(node->macs).text : NULL);
        add_bytes(&table, r->weight_bytes);
        add_bytes(&table, r->input_bytes + r->output_bytes);
        npu_table_cell(&table, r->precision);
        npu_table_cell(&table, r->support);
    }
    npu_table_write(text, &table, style);
    write_summary(text, a, folded, style);
}

typedef struct {
    const gpnpu_model *model;
    const gpnpu_inputs *inputs;
    const gpnpu_options *options;
    gpnpu_format format;
} request;

static void write_analysis(npu_text *text, const void *arguments)
{
    const request *job = arguments;
    npu_scope *scope = text->scope;
    analysis a =
        analyze(scope, npu_prepare_analysis(scope, job->model, job->inputs, job->options)->graph);
    if (job->format == GPNPU_JSON)
        write_json(text, &a);
    else if (job->format == GPNPU_CSV)
        write_csv(text, &a);
    else
        write_table(text, &a, npu_api_style(scope, job->format));
}

gpnpu_status gpnpu_analyze(char **text, const gpnpu_model *model, const gpnpu_inputs *inputs,
                           const gpnpu_options *options, gpnpu_format format, gpnpu_error *err)
{
    request job = {model, inputs, npu_options_or_default(options), format};
    return npu_api_text(text, write_analysis, &job, err);
}
