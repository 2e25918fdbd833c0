#include "compiler/lower/finish.h"

#include <stdlib.h>

#include "compiler/ir/access.h"
#include "compiler/ir/call.h"
#include "compiler/lower/depthwise.h"
#include "compiler/lower/epilogue.h"
#include "compiler/lower/forward.h"
#include "compiler/lower/merge.h"
#include "compiler/lower/recompute.h"
#include "compiler/lower/rows.h"
#include "compiler/lower/wider.h"

typedef struct {
    npu_lowering *l;
    int32_t *buffer_of; /* by storage: its number + 1, or 0 */
    int32_t *region_of; /* by node: the first that has its work, or 0 */
} builder;

static void renumber(const builder *b, int32_t *storage)
{
    npu_lowering *l = b->l;
    if (*storage == NPU_IR_NONE)
        return;
    if (!b->buffer_of[*storage]) {
        NPU_PUSH(l->scope, &l->ir->buffers, l->storages.items[*storage]->buffer);
        b->buffer_of[*storage] = (int32_t)l->ir->buffers.count;
    }
    *storage = b->buffer_of[*storage] - 1;
}

static void renumber_port(const builder *b, npu_ir_port *port)
{
    renumber(b, &port->buffer);
    if (port->is_counted)
        renumber(b, &port->count_buffer);
    if (port->has_scales)
        renumber(b, &port->scale_buffer);
}

static void swap_moves(npu_ir_access *access, int d)
{
    int8_t axis = access->axis[d];
    int32_t step = access->step[d];
    access->axis[d] = access->axis[d - 1];
    access->step[d] = access->step[d - 1];
    access->axis[d - 1] = axis;
    access->step[d - 1] = step;
}

static void swap_with_previous(npu_ir_op *op, int d)
{
    int64_t extent = op->extent[d];
    uint8_t role = op->role[d];
    op->extent[d] = op->extent[d - 1];
    op->role[d] = op->role[d - 1];
    op->extent[d - 1] = extent;
    op->role[d - 1] = role;
    swap_moves(&op->output, d);
    for (int i = 0; i < op->input_count; i++)
        swap_moves(&op->inputs[i], d);
}

static int64_t outerness(const npu_ir_op *op, int d)
{
    bool by_input = op->role[d] == NPU_IR_REDUCED_DIM && op->input_count;
    int64_t stride = llabs(npu_ir_stride(by_input ? op->inputs : &op->output, d));
    return stride ? stride : INT64_MAX;
}

/* Walks the output, and then what is reduced, in the order of memory. */
static void order_loops(npu_ir_op *op)
{
    if (op->kind == NPU_IR_CONTRACT || op->kind == NPU_IR_ATTEND)
        return;
    for (int next = 1; next < op->rank; next++)
        for (int d = next; d > 0; d--)
            if (op->role[d] != op->role[d - 1] ? op->role[d] == NPU_IR_PARALLEL
                                               : outerness(op, d) > outerness(op, d - 1))
                swap_with_previous(op, d);
}

static const char *claim(const npu_lowering *l, const char *name)
{
    return npu_names_claim(l->scope, &l->graph->labels, name);
}

/* Its place in the user's own program says more than the name that an exporter made up. */
static const char *name_of(const npu_lowering *l, const npu_node *node)
{
    return node->module && strcmp(node->module, node->label) != 0 ? claim(l, node->module)
                                                                  : node->label;
}

static void open_region(const builder *b, int32_t node)
{
    npu_lowering *l = b->l;
    npu_region_info region = {0};
    if (node == NPU_IR_NONE) {
        region.name = claim(l, "outputs");
    } else if (!b->region_of[node]) {
        region.name = name_of(l, l->origins.items[node].node);
        b->region_of[node] = (int32_t)l->ir->regions.count;
    } else {
        /* The rest of a node, which ran only when something needed it. */
        const char *const *label = &l->origins.items[node].node->label;
        region = (npu_region_info){claim(l, l->ir->regions.items[b->region_of[node]].name), label,
                                   .node_count = 1};
    }
    NPU_PUSH(l->scope, &l->ir->regions, region);
}

static void add_op(const builder *b, const npu_step *step)
{
    npu_ir_graph *graph = b->l->ir;
    npu_ir_op op = step->op;
    op.region = (int32_t)graph->regions.count - 1;
    for (int i = 0; i < op.input_count; i++)
        renumber(b, &op.inputs[i].buffer);
    renumber(b, &op.output.buffer);
    for (int i = 0; op.call && i < op.call->extra_count; i++)
        renumber(b, &op.call->extras[i]);
    order_loops(&op);
    NPU_PUSH(b->l->scope, &graph->ops, op);

    npu_region_info *region = &graph->regions.items[op.region];
    if (step->macs) {
        npu_dtype type = graph->buffers.items[op.inputs[NPU_IR_A].buffer].type;
        region->precision = type == NPU_U8 ? NPU_I8 : type;
    } else if (!region->macs) {
        region->precision = graph->buffers.items[op.output.buffer].type;
    }
    region->macs += step->macs;
}

/* A node without steps goes with the one that took over its work, or else with its consumer, or at
 * the end of the graph with its producer. */
static void place_fused_nodes(const builder *b)
{
    const npu_origin *nodes = b->l->origins.items;
    size_t count = b->l->origins.count;
    int32_t *region = b->region_of;
    for (size_t n = 0; n < count; n++)
        if (!region[n] && nodes[n].joined != NPU_IR_NONE)
            region[n] = region[nodes[n].joined];
    for (size_t n = count; n-- > 0;)
        if (!region[n] && !nodes[n].folded && nodes[n].consumer != NPU_IR_NONE)
            region[n] = region[nodes[n].consumer];
    for (size_t n = 0; n < count; n++)
        if (!region[n] && !nodes[n].folded && nodes[n].producer != NPU_IR_NONE)
            region[n] = region[nodes[n].producer];
}

static void list_nodes(const builder *b)
{
    npu_lowering *l = b->l;
    NPU_VEC(const char *) *lists = npu_alloc(l->scope, l->ir->regions.count, sizeof *lists);
    for (size_t n = 0; n < l->origins.count; n++) {
        int32_t r = b->region_of[n];
        if (!r)
            continue;
        const npu_node *node = l->origins.items[n].node;
        for (size_t i = 0; i < node->merged.count; i++)
            NPU_PUSH(l->scope, &lists[r], node->merged.items[i]);
        if (!node->merged.count)
            NPU_PUSH(l->scope, &lists[r], node->label);
        l->ir->regions.items[r].nodes = lists[r].items;
        l->ir->regions.items[r].node_count = lists[r].count;
    }
}

void npu_finish_graph(npu_lowering *l)
{
    npu_ir_graph *graph = l->ir;
    for (size_t s = 0; s < l->steps.count; s++)
        npu_epilogue_finish(l, l->steps.items[s]);
    npu_recompute_cheap_maps(l);
    npu_forward_steps(l);
    npu_merge_maps(l);
    npu_join_row_steps(l);
    npu_notice_widths(l);
    npu_widen_depthwise(l);

    builder b = {l, NPU_NEW(l->scope, int32_t, l->storages.count),
                 NPU_NEW(l->scope, int32_t, l->origins.count)};
    for (size_t i = 0; i < graph->inputs.count; i++)
        renumber_port(&b, &graph->inputs.items[i]);
    for (size_t i = 0; i < graph->outputs.count; i++)
        renumber_port(&b, &graph->outputs.items[i]);
    NPU_PUSH(l->scope, &graph->regions, (npu_region_info){.name = "default"});
    const npu_step *previous = NULL;
    for (size_t s = 0; s < l->steps.count; s++) {
        const npu_step *step = l->steps.items[s];
        if (step->removed)
            continue;
        if (!previous || previous->node != step->node)
            open_region(&b, step->node);
        add_op(&b, step);
        previous = step;
    }
    place_fused_nodes(&b);
    list_nodes(&b);
}
