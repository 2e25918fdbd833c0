#include "compiler/ir/print.h"

#include <inttypes.h>

#include "base/elements.h"
#include "base/math.h"
#include "base/text.h"
#include "compiler/ir/access.h"
#include "compiler/ir/attention.h"
#include "compiler/ir/body.h"
#include "compiler/ir/call.h"
#include "compiler/ir/term.h"

static const char *const BUFFER_KINDS[] = {"temporary", "input", "output", "constant"};
static const char *const OP_KINDS[] = {"map",  "reduce", "contract", "gather", "scatter",
                                       "call", "begin",  "end",      "attend"};
static const char *const PLACEMENTS[] = {"", " in ocm", " external"};
static const char *const ROLES[] = {"", " reduced", " row", " column"};
static const char *const CONTRACTION_INPUTS[] = {"a", "b", "bias", "scale", "b_zero", "b_scale"};

static const char *const ATTENTION_INPUTS[NPU_IR_ATTENTION_INPUTS] = {
    "query", "key", "value", "mask", "query_scale", "key_scale", "value_scale", "length"};

static void print_name(npu_text *text, const char *name)
{
    npu_text_put(text, " \"");
    while (name && *name) {
        char character[NPU_PRINTABLE_BYTES];
        if (*name == '"' || *name == '\\')
            npu_text_put(text, "\\");
        name += npu_printable_character(character, name);
        npu_text_put(text, character);
    }
    npu_text_put(text, "\"");
}

static void print_term_kind(npu_text *text, npu_ir_term_kind kind)
{
    for (const char *letter = npu_ir_term_info(kind)->name; *letter; letter++)
        npu_text_repeat(text, (char)(*letter == '_' ? '_' : *letter - 'A' + 'a'), 1);
}

static void print_index(npu_text *text, const npu_ir_op *op, const npu_ir_access *access, int axis)
{
    size_t start = text->size;
    if (axis == npu_ir_indexed_axis(op, access))
        npu_text_put(text, "in1");
    for (int d = 0; d < op->rank; d++) {
        int64_t step = access->step[d];
        if (access->axis[d] != axis || !npu_ir_moves(op, access, d))
            continue;
        npu_text_put(text, step < 0 ? "-" : text->size > start ? "+" : "");
        if (step != 1 && step != -1)
            npu_text_printf(text, "%" PRId64 "*", step < 0 ? -step : step);
        npu_text_printf(text, "i%d", d);
    }
    if (text->size == start)
        npu_text_printf(text, "%" PRId64, access->axes[axis].origin);
    else if (access->axes[axis].origin)
        npu_text_printf(text, "%+" PRId64, access->axes[axis].origin);
}

static void print_access(npu_text *text, const npu_ir_op *op, const npu_ir_access *access,
                         const char *label)
{
    bool padded = op->kind == NPU_IR_GATHER && access == op->inputs;
    npu_text_printf(text, "    %s = %%%d", label, access->buffer);
    if (access->offset)
        npu_text_printf(text, "+%" PRId64, access->offset);
    if (access->choice_stride)
        npu_text_printf(text, "+%" PRId64 "*choice", access->choice_stride);
    npu_text_put(text, "{");
    for (int a = 0; a < access->rank; a++)
        npu_text_printf(text, "%s%" PRId64 ":%" PRId64, a ? ", " : "", access->axes[a].size,
                        access->axes[a].stride);
    npu_text_put(text, "}[");
    for (int a = 0; a < access->rank; a++) {
        npu_ir_range range;
        npu_ir_index_range(&range, op, access, a);
        padded |= range.low < 0 || range.high >= access->axes[a].size;
        npu_text_put(text, a ? ", " : "");
        print_index(text, op, access, a);
    }
    npu_text_put(text, "]");
    if (padded && access != &op->output)
        npu_text_printf(text, " pad 0x%" PRIx32, access->pad);
    npu_text_put(text, "\n");
}

static void print_expr(npu_text *text, const npu_ir_expr *expr, const char *label)
{
    npu_text_printf(text, "    %s:\n", label);
    for (int t = 0; t < expr->count; t++) {
        const npu_ir_term *term = &expr->terms[t];
        npu_text_printf(text, "      t%d = ", t);
        print_term_kind(text, term->kind);
        for (int i = 0; i < npu_ir_term_info(term->kind)->operands; i++)
            npu_text_printf(text, " t%d", term->operands[i]);
        if (term->kind == NPU_IR_CONST)
            npu_text_printf(text, " %" PRId32, (int32_t)term->value);
        else if (term->kind == NPU_IR_FCONST)
            npu_text_printf(text, " %.9g", npu_bits_float(term->value));
        else if (term->kind == NPU_IR_LOAD || term->kind == NPU_IR_FLOAD)
            npu_text_printf(text, " in%" PRIu32, term->value);
        else if (npu_ir_trap_of(term))
            npu_text_printf(text, " !%" PRIu32, term->value);
        npu_text_put(text, "\n");
    }
}

static void print_contraction(npu_text *text, const npu_ir_op *op)
{
    const npu_ir_contraction *contraction = &op->contraction;
    if (op->inputs[NPU_IR_SCALE].buffer == NPU_IR_NONE)
        npu_text_printf(text, "    scale = %.9g\n", contraction->scale);
    if (op->inputs[NPU_IR_B_ZERO].buffer == NPU_IR_NONE && contraction->b_zero)
        npu_text_printf(text, "    b_zero = %d\n", contraction->b_zero);
    if (contraction->b_type)
        npu_text_printf(text, "    b holds %s\n", npu_dtype_name(contraction->b_type));
    if (contraction->scale_type)
        npu_text_printf(text, "    b_scale holds %s\n", npu_dtype_name(contraction->scale_type));
    if (contraction->atom_dims)
        npu_text_printf(text, "    uncut from i%d\n", op->rank - contraction->atom_dims);
    if (contraction->a_zero)
        npu_text_printf(text, "    a_zero = %d\n", contraction->a_zero);
    for (int d = 0; d < op->rank; d++)
        if (op->largest_block[d] && op->largest_block[d] < op->extent[d])
            npu_text_printf(text, "    block of i%d <= %" PRId64 "\n", d, op->largest_block[d]);
    npu_text_printf(text, "    clamp = %.9g, %.9g\n", contraction->min, contraction->max);
}

static void print_attention(npu_text *text, const npu_ir_attention *how)
{
    npu_text_printf(text, "    scale = %.9g, cap = %.9g, values * %.9g, zeros = %d, %d, %d\n",
                    how->scale, how->softcap, how->value_scale, how->zeros[0], how->zeros[1],
                    how->zeros[2]);
    npu_text_printf(text, "    weights %s, first query at %" PRId64 "%s%s",
                    npu_dtype_name(how->weight_type), how->first, how->is_causal ? ", causal" : "",
                    how->is_unguarded ? ", unguarded" : "");
    if (how->window)
        npu_text_printf(text, ", window %" PRId64, how->window);
    if (how->most_length)
        npu_text_printf(text, ", length <= %" PRId64, how->most_length);
    npu_text_put(text, "\n");
}

static void print_op(npu_text *text, const npu_ir_op *op)
{
    npu_text_printf(text, "  %s", OP_KINDS[op->kind]);
    if (op->kind == NPU_IR_BEGIN && op->passes > 1)
        npu_text_printf(text, " %" PRId32 " passes", op->passes);
    if (npu_ir_is_control(op) && op->input_count)
        npu_text_printf(text, "%s %s in0", op->kind == NPU_IR_END ? ", and again" : "",
                        op->negates ? "unless" : "if");
    if (op->choices)
        npu_text_printf(text, " is one of %" PRId32 " choices", op->choices);
    if (op->call)
        print_name(text, op->call->name);
    if (op->kind == NPU_IR_REDUCE) {
        npu_text_put(text, " by ");
        print_term_kind(text, op->combine);
    }
    for (int d = 0; d < op->rank; d++)
        npu_text_printf(text, "%s i%d<%" PRId64 "%s", d ? "," : "", d, op->extent[d],
                        ROLES[op->role[d]]);
    npu_text_put(text, "\n");
    print_access(text, op, &op->output, "out");
    for (int i = 0; i < op->input_count; i++) {
        npu_phrase numbered = npu_phrase_of("in%d", i);
        if (op->inputs[i].buffer != NPU_IR_NONE)
            print_access(text, op, &op->inputs[i],
                         op->kind == NPU_IR_CONTRACT ? CONTRACTION_INPUTS[i]
                         : op->kind == NPU_IR_ATTEND ? ATTENTION_INPUTS[i]
                                                     : numbered.text);
    }
    if (op->kind == NPU_IR_CONTRACT)
        print_contraction(text, op);
    if (op->kind == NPU_IR_ATTEND)
        print_attention(text, &op->attention);
    if (op->trap)
        npu_text_printf(text, "    out of range !%" PRIu32 "\n", op->trap);
    npu_ir_call_print(text, op);
    if (op->out_zero)
        npu_text_printf(text, "    out_zero = %d\n", op->out_zero);
    if (op->kind == NPU_IR_REDUCE)
        print_expr(text, &op->element, "element");
    if (op->kind == NPU_IR_MAP || op->kind == NPU_IR_REDUCE)
        print_expr(text, &op->result, "result");
}

static void print_region(npu_text *text, const npu_region_info *region)
{
    npu_text_put(text, "\nregion");
    print_name(text, region->name);
    npu_text_printf(text, " %s, %" PRIu64 " MACs, nodes", npu_dtype_name(region->precision),
                    region->macs);
    for (size_t i = 0; i < region->node_count; i++)
        print_name(text, region->nodes[i]);
    npu_text_put(text, "\n");
}

static void print_ports(npu_text *text, const npu_ir_port *ports, size_t count, const char *label)
{
    for (size_t i = 0; i < count; i++) {
        npu_text_put(text, label);
        print_name(text, ports[i].name);
        npu_text_printf(text, " %s %s = %%%d",
                        npu_dtype_name(ports[i].codes ? ports[i].codes : ports[i].type),
                        npu_shape_text(&ports[i].shape).text, ports[i].buffer);
        if (ports[i].coding.scale > 0)
            npu_text_printf(text, ", in steps of %g from %d", ports[i].coding.scale,
                            ports[i].coding.zero);
        if (ports[i].is_counted)
            npu_text_printf(text, ", axis %d counted by %%%d", ports[i].counted_axis,
                            ports[i].count_buffer);
        if (ports[i].layout.capacity)
            npu_text_printf(text, ", of %" PRId64 " rows on axis %d%s", ports[i].layout.capacity,
                            ports[i].layout.axis,
                            ports[i].layout.is_transposed ? " transposed" : "");
        if (ports[i].has_scales)
            npu_text_printf(text, ", scaled by %%%d", ports[i].scale_buffer);
        npu_text_put(text, "\n");
    }
}

const char *npu_ir_print(npu_scope *scope, const npu_ir_graph *graph)
{
    npu_text text = {.scope = scope};
    npu_text_put(&text, "graph");
    print_name(&text, graph->name);
    npu_text_printf(&text, " batch %" PRId64 "\n", graph->batch_size);
    print_ports(&text, graph->inputs.items, graph->inputs.count, "input");
    print_ports(&text, graph->outputs.items, graph->outputs.count, "output");
    npu_text_put(&text, "\n");
    for (size_t i = 0; i < graph->buffers.count; i++) {
        const npu_ir_buffer *buffer = &graph->buffers.items[i];
        npu_text_printf(&text, "%%%zu = %s %s[%" PRId64 "]", i,
                        buffer->is_state ? "state" : BUFFER_KINDS[buffer->kind],
                        npu_dtype_name(buffer->type), buffer->count);
        print_name(&text, buffer->name);
        npu_text_printf(&text, "%s\n", PLACEMENTS[buffer->placement]);
    }
    for (size_t i = 0; i < graph->traps.count; i++) {
        npu_text_printf(&text, "!%zu = trap", i + 1);
        print_name(&text, graph->traps.items[i].before);
        print_name(&text, graph->traps.items[i].after);
        npu_text_put(&text, "\n");
    }
    for (size_t i = 0; i < graph->ops.count; i++) {
        const npu_ir_op *op = &graph->ops.items[i];
        if (i == 0 || op[-1].region != op->region)
            print_region(&text, &graph->regions.items[op->region]);
        print_op(&text, op);
    }
    return npu_text_string(&text);
}
