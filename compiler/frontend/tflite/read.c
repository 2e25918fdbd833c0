#include "compiler/frontend/tflite/read.h"

#include <inttypes.h>
#include <string.h>

#include "base/math.h"
#include "compiler/frontend/tflite/builtins.h"
#include "compiler/frontend/tflite/operator.h"
#include "compiler/graph/limits.h"
#include "compiler/graph/node.h"

#define DOMAIN "tflite"
enum { OPSET = 21, SCHEMA_VERSION = 3 };

/* The fields of the model, a subgraph, an operator and an operator's code. */
enum { VERSION, CODES, SUBGRAPHS, DESCRIPTION, BUFFERS };
enum { TENSORS, GRAPH_INPUTS, GRAPH_OUTPUTS, OPERATORS };
enum { CODE, INPUTS, OUTPUTS, OPTIONS_KIND, OPTIONS, INTERMEDIATES = 8, LATER_OPTIONS = 12 };
enum { SHORT_BUILTIN, CUSTOM_NAME, BUILTIN = 3 };

typedef struct {
    npu_scope *scope;
    npu_graph *graph;
    npu_flat_list codes, subgraphs, buffers;
    npu_names rows;      /* of npu_tflite_row */
    npu_names variables; /* of npu_edge: what each was assigned last */
    int depth;
    bool has_fixed_shapes;
} model_reader;

typedef struct {
    npu_flat_table table;
    npu_tflite_tensor *tensors;
    int64_t count;
    npu_tflite_tensors inputs, outputs;
} subgraph;

bool npu_is_tflite(npu_bytes head)
{
    return head.size >= 8 && memcmp(head.data + 4, "TFL3", 4) == 0;
}

static npu_tflite_tensors tensors_in(const subgraph *g, npu_flat_table table, int field,
                                     bool may_lack)
{
    npu_scope *scope = table.file->scope;
    npu_flat_list indices = npu_flat_items(table, field, NPU_I32);
    npu_tflite_tensors tensors = {0};
    for (int64_t i = 0; i < indices.count; i++) {
        int32_t index = npu_flat_int_at(indices, i);
        if (index < (may_lack ? -1 : 0) || index >= g->count)
            npu_throw(scope, NPU_ERR_INVALID,
                      "it is damaged: it refers to tensor %d, and has %" PRId64, index, g->count);
        NPU_PUSH(scope, &tensors, index < 0 ? NULL : &g->tensors[index]);
    }
    return tensors;
}

/* A tensor of a subgraph that is called has the caller's name in front. */
static void give_edge(model_reader *r, const subgraph *g, npu_tflite_tensor *t, const char *caller)
{
    if (t->edge)
        return;
    if (!*t->name)
        t->name = npu_format(r->scope, "tensor_%td", t - g->tensors);
    if (caller)
        t->name = npu_format(r->scope, "%.200s::%s", caller, t->name);
    t->edge = npu_graph_new_edge(r->graph, t->name);
    if (t->type && !t->is_complex && !t->elements)
        t->edge->declared = npu_copy(r->scope, &(npu_declaration){t->type, t->signature, {0}}, 1,
                                     sizeof(npu_declaration));
}

static subgraph open_subgraph(model_reader *r, int64_t index, const char *caller)
{
    subgraph g = {.table = npu_flat_table_at(r->subgraphs, index, "subgraph")};
    npu_flat_list tensors = npu_flat_items(g.table, TENSORS, NPU_U32);
    g.count = tensors.count;
    npu_tflite_need_room(r->graph, g.count);
    g.tensors = NPU_NEW(r->scope, npu_tflite_tensor, (size_t)g.count);
    for (int64_t i = 0; i < g.count; i++)
        g.tensors[i] = npu_tflite_read_tensor(npu_flat_table_at(tensors, i, "tensor"), r->buffers);
    g.inputs = tensors_in(&g, g.table, GRAPH_INPUTS, false);
    g.outputs = tensors_in(&g, g.table, GRAPH_OUTPUTS, false);
    /* Names may repeat, and the ports keep theirs. */
    for (size_t i = 0; i < g.inputs.count; i++)
        give_edge(r, &g, g.inputs.items[i], caller);
    for (size_t i = 0; i < g.outputs.count; i++)
        give_edge(r, &g, g.outputs.items[i], caller);
    for (int64_t i = 0; i < g.count; i++)
        give_edge(r, &g, &g.tensors[i], caller);
    return g;
}

static void read_operators(model_reader *r, const subgraph *g);

typedef struct {
    npu_tflite_op op;
    model_reader *reader;
    npu_flat_table table;
} reading;

/* Puts a subgraph's nodes in the operator's place. */
static void call(reading *job, int64_t index)
{
    model_reader *r = job->reader;
    npu_tflite_op *op = &job->op;
    if (r->depth >= NPU_MAX_NESTING)
        NPU_INVALID(r, "its subgraphs call each other over %d deep", NPU_MAX_NESTING);
    subgraph g = open_subgraph(r, index, op->name);
    if (g.inputs.count != op->inputs.count || g.outputs.count != op->outputs.count)
        NPU_INVALID(r, "its inputs and outputs are not those of subgraph %" PRId64, index);
    for (size_t i = 0; i < g.inputs.count; i++) {
        npu_tflite_tensor *given = npu_tflite_input(op, i);
        g.inputs.items[i]->edge = npu_tflite_stored(op, given);
        g.inputs.items[i]->elements = given->elements;
        g.inputs.items[i]->shape = given->elements ? given->shape : g.inputs.items[i]->shape;
        g.inputs.items[i]->type = given->type;
        g.inputs.items[i]->is_written = true;
    }
    r->depth++;
    read_operators(r, &g);
    r->depth--;
    op->first_node = r->graph->nodes.count;
    for (size_t i = 0; i < g.outputs.count; i++) {
        if (g.outputs.items[i]->obstacle)
            NPU_UNSUPPORTED(op, "%s", g.outputs.items[i]->obstacle);
        npu_tflite_write(op, i, npu_tflite_stored(op, g.outputs.items[i]));
    }
}

/* The rows below are given a `reading`, which starts with the operator. */

static npu_edge *build_composite(npu_tflite_op *op)
{
    enum { DECOMPOSITION = 1 };
    reading *job = (reading *)op;
    call(job, npu_flat_int(npu_flat_child(job->table, LATER_OPTIONS), DECOMPOSITION, NPU_I32));
    return NULL;
}

/* Every run is a first one. */
static npu_edge *build_call_once(npu_tflite_op *op)
{
    call((reading *)op, OPTION(0));
    return NULL;
}

static npu_edge *build_handle(npu_tflite_op *op)
{
    enum { CONTAINER, SHARED_NAME };
    if (!op->outputs.count)
        NPU_INVALID(op, "it lacks output 0");
    op->outputs.items[0]->variable =
        npu_format(op->scope, "%s/%s", npu_flat_text(op->options, CONTAINER),
                   npu_flat_text(op->options, SHARED_NAME));
    return NULL;
}

static void **variable_of(npu_tflite_op *op)
{
    const npu_tflite_tensor *handle = op->inputs.count ? op->inputs.items[0] : NULL;
    if (!handle || !handle->variable)
        NPU_UNSUPPORTED(op, "a variable that no VAR_HANDLE names");
    return npu_names_place(op->scope, &((reading *)op)->reader->variables, handle->variable);
}

static npu_edge *build_assign(npu_tflite_op *op)
{
    npu_edge *value = OPERAND(1);
    *variable_of(op) = value;
    return NULL;
}

static npu_edge *build_read(npu_tflite_op *op)
{
    npu_edge *value = *variable_of(op);
    if (!value)
        NPU_UNSUPPORTED(op, "a variable whose value is unknown");
    return value;
}

static const npu_tflite_row CONTROL_ROWS[] = {
    {"ASSIGN_VARIABLE", build_assign, "", 0, 0, ""},
    {"CALL_ONCE", build_call_once, "", 0, 103, "i"},
    {"READ_VARIABLE", build_read, "Identity", 0, 0, ""},
    {"STABLEHLO_COMPOSITE", build_composite, "", 0, 0, ""},
    {"VAR_HANDLE", build_handle, "", 0, 111, "ll"},
    {0},
};

static void list_rows(model_reader *r)
{
    const npu_tflite_row *families[] = {CONTROL_ROWS,
                                        npu_tflite_elementwise_rows,
                                        npu_tflite_image_rows,
                                        npu_tflite_indexing_rows,
                                        npu_tflite_linear_rows,
                                        npu_tflite_recurrent_rows,
                                        npu_tflite_reduction_rows,
                                        npu_tflite_shape_rows};
    for (size_t i = 0; i < NPU_COUNT(families); i++)
        for (const npu_tflite_row *row = families[i]; row->name; row++)
            *npu_names_place(r->scope, &r->rows, row->name) = (void *)row;
}

static void build(npu_scope *scope, void *user)
{
    (void)scope;
    reading *job = user;
    npu_tflite_op *op = &job->op;
    const npu_tflite_row *row = op->row;
    /* As in LiteRT, another operator's options count as none. */
    if (!row->options || npu_flat_int(job->table, OPTIONS_KIND, NPU_U8) == row->options)
        op->options = npu_flat_child(job->table, OPTIONS);
    for (int field = (int)strlen(row->fields); field < op->options.field_count; field++)
        if (npu_flat_has(op->options, field))
            NPU_UNSUPPORTED(op, "the unknown option %d", field);
    npu_edge *y = row->build(op);
    if (y)
        npu_tflite_write(op, 0, npu_tflite_finish(op, y));
    for (size_t n = op->graph->nodes.count; n-- > op->first_node;) {
        if (npu_node_is(op->graph->nodes.items[n], row->main)) {
            op->graph->nodes.items[n]->name = op->name;
            break;
        }
    }
}

/* A node that only names the operator. A custom operator can be bound to it. */
static void build_unknown(npu_tflite_op *op, const char *type)
{
    npu_node *node = npu_node_new(op->graph, DOMAIN, type, op->name);
    for (size_t i = 0; i < op->inputs.count; i++) {
        npu_tflite_tensor *input = op->inputs.items[i];
        if (input && !input->obstacle)
            npu_set_input(node, i, npu_tflite_stored(op, input));
        else if (input && input->is_written && !input->variable)
            npu_set_input(node, i, input->edge);
    }
    for (size_t i = 0; i < op->outputs.count; i++)
        NPU_PUSH(op->scope, &node->outputs, op->outputs.items[i]->edge);
    NPU_PUSH(op->scope, &op->graph->nodes, node);
    if (!npu_graph_opset(op->graph, DOMAIN))
        NPU_PUSH(op->scope, &op->graph->header.opsets, (npu_opset){DOMAIN, 1});
}

/* Through a handle, or in a subgraph that it runs. */
static bool may_assign(const npu_tflite_op *op, const char *type)
{
    bool has_handle = false;
    for (size_t i = 0; i < op->inputs.count; i++)
        has_handle |= op->inputs.items[i] && op->inputs.items[i]->variable;
    return has_handle || npu_word_index("CALL CALL_ONCE IF WHILE", type) != NPU_IR_NONE ||
           strncmp(type, "STABLEHLO_", strlen("STABLEHLO_")) == 0;
}

/* The converter names a result after all that it fused, with the last first. */
static const char *name_of(const npu_tflite_op *op, const char *type)
{
    const char *name = op->outputs.count ? op->outputs.items[0]->name : type;
    size_t length = strcspn(name, ";");
    return length ? npu_format(op->scope, "%.*s", (int)length, name) : name;
}

static const char *type_of(const model_reader *r, npu_flat_table table, bool *is_builtin)
{
    npu_flat_table code =
        npu_flat_table_at(r->codes, npu_flat_int(table, CODE, NPU_U32), "operator code");
    int64_t builtin =
        npu_max(npu_flat_int(code, SHORT_BUILTIN, NPU_I8), npu_flat_int(code, BUILTIN, NPU_I32));
    const char *name = npu_tflite_builtin_name(builtin);
    if (!name)
        return npu_format(r->scope, "BUILTIN_%" PRId64, builtin);
    *is_builtin = strcmp(name, "CUSTOM") != 0 || !npu_flat_has(code, CUSTOM_NAME);
    return *is_builtin ? name : npu_flat_text(code, CUSTOM_NAME);
}

static void read_operator(model_reader *r, const subgraph *g, npu_flat_table table)
{
    bool is_builtin = false;
    const char *type = type_of(r, table, &is_builtin);
    reading job = {{.scope = r->scope,
                    .graph = r->graph,
                    .row = is_builtin ? npu_names_find(&r->rows, type) : NULL,
                    .first_node = r->graph->nodes.count,
                    .options = {.file = table.file},
                    .inputs = tensors_in(g, table, INPUTS, true),
                    .outputs = tensors_in(g, table, OUTPUTS, false),
                    .intermediates = tensors_in(g, table, INTERMEDIATES, false)},
                   r,
                   table};
    npu_tflite_op *op = &job.op;
    op->name = name_of(op, type);
    int depth = r->depth;
    npu_refusal refusal = op->row ? npu_refusal_of(r->scope, build, &job) : (npu_refusal){0};
    bool is_from_subgraph = r->depth > depth;
    r->depth = depth;
    /* One from a subgraph names its own node, whose name has the callers'. */
    if (refusal.status == NPU_ERR_INVALID && is_from_subgraph)
        NPU_INVALID(r, "%s", refusal.message);
    if (refusal.status && refusal.status != NPU_ERR_UNSUPPORTED)
        npu_throw(r->scope, refusal.status, "%s node '%.200s': %s", type, op->name,
                  refusal.message);
    if (!op->row || refusal.status) {
        r->graph->nodes.count = op->first_node;
        r->variables = may_assign(op, type) ? (npu_names){0} : r->variables;
        build_unknown(op,
                      op->row ? npu_format(r->scope, "%s with %s", type, refusal.message) : type);
    }
    r->has_fixed_shapes |= op->fixes_shapes;
    for (size_t i = 0; i < op->outputs.count; i++) {
        op->outputs.items[i]->is_written = true;
        op->outputs.items[i]->elements = NULL;
    }
}

static void read_operators(model_reader *r, const subgraph *g)
{
    npu_flat_list operators = npu_flat_items(g->table, OPERATORS, NPU_U32);
    for (int64_t i = 0; i < operators.count; i++)
        read_operator(r, g, npu_flat_table_at(operators, i, "operator"));
}

static const char *port_obstacle(const npu_tflite_tensor *port)
{
    return port->is_complex ? "complex tensors" : port->obstacle;
}

static void declare_input(const model_reader *r, const npu_tflite_tensor *input)
{
    npu_declaration declared = {input->type, input->signature, {0}};
    if (r->has_fixed_shapes || !input->shape.rank)
        declared.shape = input->shape;
    if (declared.shape.rank && declared.shape.dims[0] == NPU_OPEN)
        declared.names[0] = "batch";
    input->edge->declared = npu_copy(r->scope, &declared, 1, sizeof declared);
    if (port_obstacle(input))
        input->edge->flaw = (npu_refusal){NPU_ERR_UNSUPPORTED,
                                          npu_format(r->scope, "input '%s': %s are not supported",
                                                     input->edge->name, port_obstacle(input))};
}

static void read_main_graph(model_reader *r)
{
    npu_graph *graph = r->graph;
    subgraph g = open_subgraph(r, 0, NULL);
    for (size_t i = 0; i < g.inputs.count; i++) {
        npu_tflite_tensor *input = g.inputs.items[i];
        if (!input->is_written)
            NPU_PUSH(r->scope, &graph->inputs, input->edge);
        input->is_written = input->edge->is_input = true;
        input->elements = NULL;
    }
    read_operators(r, &g);
    for (size_t i = 0; i < g.inputs.count; i++)
        declare_input(r, g.inputs.items[i]);
    npu_tflite_op end = {.scope = r->scope, .graph = graph};
    for (size_t i = 0; i < g.outputs.count; i++) {
        npu_tflite_tensor *output = g.outputs.items[i];
        /* What writes any other such output is refused, with all the others. */
        if (output->is_complex || (output->obstacle && !output->is_written))
            NPU_UNSUPPORTED(r, "output '%s': %s are not supported", output->edge->name,
                            port_obstacle(output));
        NPU_PUSH(r->scope, &graph->outputs, npu_tflite_stored(&end, output));
    }
}

npu_graph *npu_tflite_read(npu_scope *scope, npu_bytes bytes)
{
    npu_flatbuffer *file = NPU_NEW(scope, npu_flatbuffer, 1);
    *file = (npu_flatbuffer){.scope = scope, .bytes = bytes};
    npu_flat_table model = npu_flat_root(file);
    model_reader r = {.scope = scope,
                      .graph = npu_graph_new(scope, "", OPSET),
                      .codes = npu_flat_lookup(model, CODES, NPU_U32),
                      .subgraphs = npu_flat_lookup(model, SUBGRAPHS, NPU_U32),
                      .buffers = npu_flat_lookup(model, BUFFERS, NPU_U32)};
    int64_t version = npu_flat_int(model, VERSION, NPU_U32);
    if (version != SCHEMA_VERSION)
        NPU_UNSUPPORTED(&r, "it has version %" PRId64 " of TFLite's schema; expected %d", version,
                        SCHEMA_VERSION);
    r.graph->header.description = npu_flat_text(model, DESCRIPTION);
    list_rows(&r);
    read_main_graph(&r);
    return r.graph;
}
