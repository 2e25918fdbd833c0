#include "base/low_bit.h"
#include "compiler/ir/serialize.h"

#include <inttypes.h>
#include <string.h>

#include "base/elements.h"
#include "base/math.h"
#include "compiler/ir/call.h"
#include "compiler/ir/constant.h"
#include "compiler/ir/term.h"
#include "compiler/ir/verify.h"
#include "hw/program_info.h"

enum {
    FIRST_VERSION = 6,
    TRAPS_VERSION = 7,
    ROUTING_VERSION = 7,
    STATE_VERSION = 7,
    CORES_VERSION = 7
};

/* Reading checks only what it needs to stay inside its arrays; the verifier does the rest. */
typedef struct {
    npu_scope *scope;
    npu_reader in;
    uint64_t version;
    const npu_ir_graph *graph; /* so far */
    const char **term_names;
    uint8_t *term_kinds; /* NPU_IR_TERM_KINDS for a name that is not known */
    size_t term_count;
} source;

static int32_t get_int32(source *s)
{
    int64_t value = npu_get_signed(&s->in);
    if (value != (int32_t)value)
        npu_reader_fail(&s->in);
    return (int32_t)value;
}

static int get_at_most(source *s, int most)
{
    return (int)npu_get_bounded(&s->in, (uint64_t)most);
}

static const char *get_string(source *s)
{
    return npu_get_string(&s->in, s->scope->arena);
}

static void get_term_names(source *s)
{
    s->term_count = (size_t)get_at_most(s, UINT8_MAX + 1);
    s->term_names = NPU_NEW(s->scope, const char *, s->term_count);
    s->term_kinds = NPU_NEW(s->scope, uint8_t, s->term_count);
    for (size_t i = 0; i < s->term_count; i++) {
        uint8_t kind = 0;
        s->term_names[i] = get_string(s);
        while (kind < NPU_IR_TERM_KINDS &&
               strcmp(npu_ir_term_info(kind)->name, s->term_names[i]) != 0)
            kind++;
        s->term_kinds[i] = kind;
    }
}

static npu_ir_term_kind get_term_kind(source *s)
{
    uint64_t stored = npu_get_varint(&s->in);
    if (stored >= s->term_count)
        npu_reader_fail(&s->in);
    if (s->in.failed)
        return NPU_IR_CONST;
    if (s->term_kinds[stored] == NPU_IR_TERM_KINDS)
        npu_throw(s->scope, NPU_ERR_UNSUPPORTED,
                  "its IR uses the unknown term '%.32s'; a newer gpnpu may read it",
                  s->term_names[stored]);
    return s->term_kinds[stored];
}

static npu_ir_access get_access(source *s, int dims)
{
    npu_ir_access access = {.buffer = get_int32(s)};
    memset(access.axis, NPU_IR_NONE, sizeof access.axis);
    if (access.buffer == NPU_IR_NONE)
        return access;
    access.offset = npu_get_signed(&s->in);
    access.pad = (uint32_t)npu_get_bounded(&s->in, UINT32_MAX);
    access.rank = get_at_most(s, NPU_MAX_RANK);
    for (int a = 0; a < access.rank; a++) {
        access.axes[a].size = npu_get_signed(&s->in);
        access.axes[a].stride = npu_get_signed(&s->in);
        access.axes[a].origin = npu_get_signed(&s->in);
    }
    for (int d = 0; d < dims; d++) {
        access.axis[d] = (int8_t)npu_get_u8(&s->in);
        if (access.axis[d] != NPU_IR_NONE)
            access.step[d] = get_int32(s);
    }
    return access;
}

static npu_ir_expr get_expr(source *s)
{
    npu_ir_expr expr = {.count = get_at_most(s, NPU_IR_MAX_TERMS)};
    expr.terms = NPU_NEW(s->scope, npu_ir_term, (size_t)expr.count);
    for (int t = 0; t < expr.count; t++) {
        npu_ir_term *term = &expr.terms[t];
        term->kind = (uint8_t)get_term_kind(s);
        int operands = npu_ir_term_info(term->kind)->operands;
        for (int i = 0; i < operands; i++)
            term->operands[i] = npu_get_u8(&s->in);
        if (!operands || (s->version >= TRAPS_VERSION && npu_ir_can_trap(term->kind)))
            term->value = (uint32_t)npu_get_bounded(&s->in, UINT32_MAX);
    }
    return expr;
}

static void get_narrow_form(npu_ir_op *op, source *s)
{
    if (s->version > FIRST_VERSION) {
        op->contraction.b_type = (npu_dtype)npu_get_u8(&s->in);
        op->contraction.scale_type = (npu_dtype)npu_get_u8(&s->in);
        op->contraction.atom_dims = npu_get_u8(&s->in);
    } else if (op->input_count == NPU_IR_B_SCALE) {
        npu_ir_access *inputs = NPU_NEW(s->scope, npu_ir_access, NPU_IR_CONTRACT_INPUTS);
        op->inputs = memcpy(inputs, op->inputs, NPU_IR_B_SCALE * sizeof *inputs);
        op->inputs[op->input_count++].buffer = NPU_IR_NONE;
    }
}

static void get_attention(npu_ir_attention *attention, source *s)
{
    attention->scale = npu_get_float(&s->in);
    attention->softcap = npu_get_float(&s->in);
    attention->value_scale = npu_get_float(&s->in);
    for (size_t i = 0; i < NPU_COUNT(attention->zeros); i++)
        attention->zeros[i] = get_int32(s);
    attention->weight_type = (npu_dtype)npu_get_u8(&s->in);
    attention->most_length = get_int32(s);
    attention->first = get_int32(s);
    attention->window = get_int32(s);
    attention->is_causal = npu_get_u8(&s->in);
    attention->is_unguarded = npu_get_u8(&s->in);
}

static void get_particulars(npu_ir_op *op, source *s)
{
    switch (op->kind) {
    case NPU_IR_MAP: op->result = get_expr(s); break;
    case NPU_IR_REDUCE:
        op->combine = get_term_kind(s);
        op->element = get_expr(s);
        op->result = get_expr(s);
        break;
    case NPU_IR_CONTRACT:
        op->contraction.a_zero = get_int32(s);
        op->contraction.b_zero = get_int32(s);
        op->contraction.scale = npu_get_float(&s->in);
        op->contraction.min = npu_get_float(&s->in);
        op->contraction.max = npu_get_float(&s->in);
        get_narrow_form(op, s);
        for (int d = 0; d < op->rank; d++)
            op->largest_block[d] = npu_get_signed(&s->in);
        for (int i = 0; s->version >= ROUTING_VERSION && i < op->input_count; i++)
            op->inputs[i].choice_stride = npu_get_signed(&s->in);
        break;
    case NPU_IR_GATHER:
    case NPU_IR_SCATTER: op->indexed_axis = get_int32(s); break;
    case NPU_IR_CALL: npu_ir_call_read(s->scope, op, &s->in, s->version >= CORES_VERSION); break;
    case NPU_IR_BEGIN:
    case NPU_IR_END:
        op->passes = get_int32(s);
        op->negates = npu_get_u8(&s->in);
        op->choices = get_int32(s);
        op->even_passes = get_int32(s);
        break;
    case NPU_IR_ATTEND: get_attention(&op->attention, s); break;
    }
    if (s->version >= STATE_VERSION && (op->kind == NPU_IR_SCATTER || op->kind == NPU_IR_ATTEND))
        op->trap = (uint32_t)npu_get_bounded(&s->in, UINT32_MAX);
}

static npu_ir_op get_op(source *s)
{
    npu_ir_op op = {.kind = (npu_ir_op_kind)get_at_most(s, NPU_IR_ATTEND)};
    op.region = get_int32(s);
    op.rank = get_at_most(s, NPU_IR_MAX_DIMS);
    for (int d = 0; d < op.rank; d++) {
        op.extent[d] = npu_get_signed(&s->in);
        op.role[d] = npu_get_u8(&s->in);
    }
    op.output = get_access(s, op.rank);
    op.input_count = get_at_most(s, NPU_IR_MAX_INPUTS);
    op.inputs = NPU_NEW(s->scope, npu_ir_access, (size_t)op.input_count);
    for (int i = 0; i < op.input_count; i++)
        op.inputs[i] = get_access(s, op.rank);
    op.out_zero = get_int32(s);
    get_particulars(&op, s);
    return op;
}

static npu_ir_buffer get_buffer(source *s)
{
    npu_ir_buffer buffer = {.name = get_string(s)};
    buffer.kind = (npu_ir_buffer_kind)npu_get_u8(&s->in);
    buffer.type = (npu_dtype)npu_get_u8(&s->in);
    buffer.count = npu_get_signed(&s->in);
    buffer.placement = (npu_ir_placement)npu_get_u8(&s->in);
    buffer.is_state = s->version >= STATE_VERSION && npu_get_u8(&s->in);
    return buffer;
}

static npu_ir_port get_port(source *s)
{
    npu_ir_port port = {.name = get_string(s)};
    npu_dtype type = (npu_dtype)npu_get_u8(&s->in);
    port.type = npu_dtype_widened(type);
    port.codes = npu_dtype_is_low_bit(type) ? type : NPU_NO_TYPE;
    port.buffer = get_int32(s);
    port.shape.rank = get_at_most(s, NPU_MAX_RANK);
    for (int d = 0; d < port.shape.rank; d++)
        port.shape.dims[d] = npu_get_signed(&s->in);
    port.fixed = npu_get_elements(&s->in, port.type, &port.shape, s->scope->arena);
    uint8_t flags = npu_get_u8(&s->in);
    port.is_counted = flags & 1;
    if (flags & 2)
        port.coding = npu_coding_read(&s->in);
    if (port.is_counted) {
        port.counted_axis = get_int32(s);
        port.count_buffer = get_int32(s);
    }
    if (!s->in.failed && (size_t)port.buffer < s->graph->buffers.count &&
        s->graph->buffers.items[port.buffer].is_state) {
        port.scale_buffer = get_int32(s);
        port.has_scales = port.scale_buffer != NPU_IR_NONE;
        port.layout = npu_state_layout_read(&s->in, &port.shape, port.has_scales);
    }
    return port;
}

static npu_region_info get_region(source *s)
{
    npu_region_info region = {0};
    npu_region_info_read(&region, &s->in, s->scope->arena);
    return region;
}

static npu_trap get_trap(source *s)
{
    return npu_trap_read(&s->in, s->scope->arena);
}

static size_t get_count(source *s, const char *what)
{
    size_t count = npu_get_count(&s->in);
    npu_ir_check_count(s->scope, count, what);
    return count;
}

/* The array grows as items are read, so a false count costs no memory. */
#define GET_ALL(s, graph, what, get)                                                               \
    for (size_t left = get_count(s, #what); left && !(s)->in.failed; left--)                       \
    NPU_PUSH((s)->scope, &(graph)->what, get(s))

static void get_notices(npu_ir_graph *graph, source *s)
{
    /* The first version said this only in words. */
    static const char SEEDED[] = "the int8 ranges come from seeded inputs";
    if (s->version < FIRST_VERSION || s->version > NPU_IR_FORMAT_VERSION)
        return;
    GET_ALL(s, graph, notices, get_string);
    if (s->version > FIRST_VERSION)
        graph->assumptions = (unsigned)npu_get_bounded(&s->in, UINT8_MAX);
    if (graph->assumptions & NPU_IR_SAME_INPUTS)
        graph->inputs_hash = npu_get_u64(&s->in);
    for (size_t i = 0; s->version == FIRST_VERSION && !s->in.failed && i < graph->notices.count;
         i++)
        if (strncmp(graph->notices.items[i], SEEDED, strlen(SEEDED)) == 0)
            graph->assumptions |= NPU_IR_SEEDED_RANGES;
}

npu_ir_graph *npu_ir_read_notices(npu_scope *scope, const void *bytes, size_t size)
{
    source s = {.scope = scope, .in = npu_reader_of(bytes, size)};
    s.version = npu_get_varint(&s.in);
    npu_ir_graph *graph = NPU_NEW(scope, npu_ir_graph, 1);
    get_notices(graph, &s);
    if (s.in.failed)
        graph->notices.count = 0;
    return graph;
}

static void get_graph(npu_ir_graph *graph, source *s)
{
    s->graph = graph;
    get_notices(graph, s);
    get_term_names(s);
    graph->name = get_string(s);
    graph->hash = npu_get_u64(&s->in);
    graph->batch_size = npu_get_signed(&s->in);
    GET_ALL(s, graph, buffers, get_buffer);
    GET_ALL(s, graph, inputs, get_port);
    GET_ALL(s, graph, outputs, get_port);
    GET_ALL(s, graph, regions, get_region);
    GET_ALL(s, graph, ops, get_op);
    if (s->version >= TRAPS_VERSION)
        GET_ALL(s, graph, traps, get_trap);
}

static void attach(npu_scope *scope, npu_ir_graph *graph, const npu_ir_weights *weights,
                   size_t weight_count)
{
    size_t needed = 0;
    for (size_t i = 0; i < graph->buffers.count; i++) {
        npu_ir_buffer *buffer = &graph->buffers.items[i];
        if (buffer->kind != NPU_IR_CONSTANT)
            continue;
        const npu_ir_weights *given =
            buffer->count && needed++ < weight_count ? &weights[needed - 1] : NULL;
        buffer->constant =
            npu_ir_constant_borrow(scope, buffer->type, buffer->count, given ? given->bytes : NULL);
        uint64_t size = (uint64_t)buffer->count * (uint64_t)npu_dtype_bytes(buffer->type);
        if (given && given->size != size)
            npu_throw(scope, NPU_ERR_INVALID,
                      "its constant '%s' has %" PRIu64 " bytes; its IR needs %" PRIu64,
                      buffer->name, given->size, size);
    }
    if (needed != weight_count)
        npu_throw(scope, NPU_ERR_INVALID, "it has %zu constants; its IR needs %zu", weight_count,
                  needed);
}

npu_ir_graph *npu_ir_deserialize(npu_scope *scope, const void *bytes, size_t size,
                                 const npu_ir_weights *weights, size_t weight_count)
{
    source s = {.scope = scope, .in = npu_reader_of(bytes, size)};
    uint64_t version = s.version = npu_get_varint(&s.in);
    if (version > NPU_IR_FORMAT_VERSION)
        npu_throw(scope, NPU_ERR_UNSUPPORTED,
                  "its IR has version %" PRIu64
                  ", and this gpnpu reads up to %d; use a newer gpnpu",
                  version, NPU_IR_FORMAT_VERSION);
    npu_ir_graph *graph = NPU_NEW(scope, npu_ir_graph, 1);
    get_graph(graph, &s);
    if (s.in.out_of_memory)
        npu_throw_memory(scope);
    if (s.in.failed || s.in.left || version < FIRST_VERSION)
        npu_throw(scope, NPU_ERR_INVALID, "its IR is damaged");
    attach(scope, graph, weights, weight_count);
    npu_ir_verify(scope, graph);
    return graph;
}
