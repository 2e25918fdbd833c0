/* ONNX Runtime's operators on weights with a scale for each block. They become DequantizeLinear and
 * a MatMul or a Gather, which then read the file's own bytes. */
#include <string.h>

#include "base/elements.h"
#include "compiler/ir/packed.h"
#include "compiler/ops/kit/parts.h"
#include "compiler/ops/ops.h"
#include "compiler/ops/table.h"

/* Codes as uint8 packs them: each row of the last axis starts at a byte. */
typedef struct {
    npu_dtype type;
    npu_shape shape;
} packed_rows;

static npu_dtype code_type(const npu_node *node)
{
    int64_t bits = npu_attr_int(node, "bits", 4);
    if (bits != 2 && bits != 4 && bits != 8)
        NPU_UNSUPPORTED(node, "'bits' is %" PRId64 "; expected 2, 4 or 8", bits);
    return bits == 8 ? NPU_U8 : bits == 4 ? NPU_U4 : NPU_U2;
}

static int64_t need_positive(const npu_node *node, const char *name, int64_t fallback)
{
    int64_t value = npu_attr_int(node, name, fallback);
    if (value < 1 || value > INT32_MAX)
        NPU_INVALID(node, "'%s' is %" PRId64 "; expected a positive size", name, value);
    return value;
}

static void need_count(const npu_node *node, const npu_edge *input, const npu_shape *shape)
{
    if (npu_edge_count(input) != npu_check_shape(node->scope, shape))
        NPU_INVALID(node, "'%s' has shape %s; expected %s", input->name,
                    npu_shape_text(&input->shape).text, npu_shape_text(shape).text);
}

static npu_edge *new_weight(npu_node *node, const char *name, npu_shape shape,
                            npu_ir_constant *elements)
{
    npu_edge *weight = npu_graph_new_edge(node->graph, name);
    npu_set_weight(weight, shape, elements);
    return weight;
}

static npu_edge *reshaped(npu_node *node, npu_edge *x, npu_shape shape)
{
    return npu_shape_equal(&x->shape, &shape)
               ? x
               : NPU_OP(node, "Reshape", x, npu_part_list(node, shape));
}

/* One code throughout, as a tensor of that shape. */
static npu_edge *same_code(npu_node *node, packed_rows like, int code)
{
    npu_ir_constant *one = npu_ir_constant_seeded(node->scope, like.type, 1, 0, code, code);
    return new_weight(
        node, npu_format(node->scope, "%s.zero_point", node->label), like.shape,
        npu_ir_constant_view(node->scope, one, &like.shape, (int64_t[NPU_MAX_RANK]){0}, 0));
}

/* Bytes that are known only at run time give codes of a byte each. */
static npu_edge *unpack_on_device(npu_node *node, npu_edge *bytes, packed_rows rows,
                                  npu_shape whole)
{
    int bits = npu_dtype_bits(rows.type), last = whole.rank - 1;
    npu_shape shifts = {0};
    while (shifts.rank < npu_codes_per_byte(rows.type))
        npu_shape_insert(node->scope, &shifts, shifts.rank, (int64_t)shifts.rank * bits);
    npu_node *shift =
        NPU_PART(node, "BitShift", NULL, NPU_OP(node, "Reshape", bytes, NPU_LIST(node, -1, 1)),
                 npu_part_cast(node, npu_part_list(node, shifts), NPU_U8));
    npu_set_text(shift, "direction", "RIGHT");
    npu_edge *codes = NPU_OP(node, "BitwiseAnd", npu_part_result(shift),
                             npu_part_number(node, NPU_U8, (float)((1 << bits) - 1)));
    return npu_part_slice(node, NPU_OP(node, "Reshape", codes, npu_part_list(node, whole)), last, 0,
                          rows.shape.dims[last]);
}

/* Each row has room for `room` codes. */
static npu_edge *unpacked(npu_node *node, npu_edge *bytes, packed_rows rows, int64_t room,
                          bool on_device)
{
    npu_shape whole = rows.shape, stored = rows.shape;
    int last = whole.rank - 1;
    stored.dims[last] = npu_packed_bytes(rows.type, room);
    whole.dims[last] = stored.dims[last] * npu_codes_per_byte(rows.type);
    need_count(node, bytes, &stored);
    if (on_device)
        return unpack_on_device(node, bytes, rows, whole);
    npu_ir_constant *codes = npu_edge_elements(bytes, "its codes");
    if (rows.type != NPU_U8)
        codes = npu_ir_constant_unpacked(node->scope, rows.type, npu_shape_count(&whole), codes);
    return new_weight(node, bytes->name, rows.shape,
                      npu_ir_constant_view(node->scope, codes, &rows.shape,
                                           npu_dense_view(&whole, npu_order_row_major()).strides,
                                           0));
}

/* The inputs of a DequantizeLinear. */
typedef struct {
    npu_edge *codes, *scales, *zeros;
    int axis;
    int64_t block;
} blocked;

/* For uint8 inputs. Absent zero points are in the middle of the codes' range. */
static void unpack_inputs(npu_node *node, blocked *w, packed_rows codes, int64_t room,
                          npu_shape blocks)
{
    bool on_device = !w->codes->is_constant || (w->zeros && !w->zeros->is_constant);
    packed_rows zeros = {codes.type, blocks};
    w->codes = unpacked(node, w->codes, codes, room, on_device);
    w->zeros = w->zeros ? unpacked(node, w->zeros, zeros, blocks.dims[blocks.rank - 1], on_device)
                        : same_code(node, (packed_rows){on_device ? NPU_U8 : codes.type, blocks},
                                    1 << (npu_dtype_bits(codes.type) - 1));
}

static npu_edge *dequantized(npu_node *node, const blocked *w)
{
    npu_node *part = NPU_PART(node, "DequantizeLinear", NULL, w->codes, w->scales, w->zeros);
    npu_set_int(part, "axis", w->axis);
    npu_set_int(part, "block_size", w->block);
    return npu_part_result(part);
}

static npu_edge *gathered(npu_node *node, npu_edge *x, npu_edge *indices, int axis)
{
    npu_node *part = NPU_PART(node, "Gather", NULL, x, indices);
    npu_set_int(part, "axis", axis);
    return npu_part_result(part);
}

static npu_edge *times_transposed(npu_node *node, npu_edge *a, npu_edge *b)
{
    return NPU_OP(node, "MatMul", a, npu_part_transpose(node, b, NPU_DIMS(1, 0)));
}

typedef struct {
    npu_ir_constant *codes;
    const int64_t *order;
    int64_t depth;
} reordering;

static void fill_reordered(npu_scope *scope, void *elements, const void *context)
{
    const reordering *from = context;
    const uint8_t *codes = npu_ir_constant_bytes(scope, from->codes);
    for (int64_t row = 0; row < npu_ir_constant_count(from->codes); row += from->depth)
        for (int64_t k = 0; k < from->depth; k++)
            ((uint8_t *)elements)[row + k] = codes[row + from->order[k]];
}

/* The order of the depth in which each block's elements are together. NULL unless they then fill
 * the blocks. */
static const int64_t *order_of_blocks(npu_node *node, npu_edge *groups, int64_t block)
{
    int64_t depth = npu_edge_count(groups), blocks = npu_ceil_div(depth, block);
    const void *indices = npu_ir_constant_bytes(node->scope, npu_edge_elements(groups, "'g_idx'"));
    int64_t *order = NPU_NEW(node->scope, int64_t, (size_t)depth);
    int64_t *filled = NPU_NEW(node->scope, int64_t, (size_t)blocks);
    for (int64_t k = 0; k < depth; k++) {
        int64_t group = npu_element_integer(indices, NPU_I32, k);
        if (group < 0 || group >= blocks || filled[group] == npu_min(block, depth - group * block))
            return NULL;
        order[group * block + filled[group]++] = k;
    }
    return order;
}

/* 'g_idx' names each element's block. Returns A, which may have been put in another order. */
static npu_edge *follow_groups(npu_node *node, blocked *w, npu_edge **offsets, int64_t depth)
{
    npu_edge *a = npu_node_input(node, 0), *groups = npu_node_optional(node, 4);
    if (!groups)
        return a;
    npu_need_type(node, 4, NPU_I32);
    npu_node_need_shape(node, 4, "'g_idx'", NPU_DIMS(depth));
    const int64_t *order =
        groups->is_constant && w->codes->is_weight ? order_of_blocks(node, groups, w->block) : NULL;
    if (!order) {
        w->scales = gathered(node, w->scales, groups, 1);
        w->zeros = gathered(node, w->zeros, groups, 1);
        *offsets = *offsets ? gathered(node, *offsets, groups, 1) : NULL;
        w->block = 1;
        return a;
    }
    reordering from = {w->codes->elements, order, depth};
    w->codes->elements =
        npu_ir_constant_computed(node->scope, w->codes->type, npu_edge_count(w->codes),
                                 fill_reordered, npu_copy(node->scope, &from, 1, sizeof from));
    return gathered(node, a, npu_build_ints(node->graph, node->label, NPU_DIMS(depth), order), -1);
}

/* The sum of each block of A's last axis. */
static npu_edge *block_sums(npu_node *node, npu_edge *a, int64_t block)
{
    npu_shape shape = *npu_input_shape(node, 0);
    int last = shape.rank - 1;
    int64_t blocks = npu_ceil_div(shape.dims[last], block);
    a = NPU_OP(node, "Pad", a, NPU_LIST(node, 0, blocks * block - shape.dims[last]), NULL,
               NPU_LIST(node, -1));
    memset(shape.dims, 0, sizeof shape.dims);
    shape.dims[last] = blocks;
    npu_shape_insert(node->scope, &shape, shape.rank, block);
    npu_node *sum =
        NPU_PART(node, "ReduceSum", NULL, NPU_OP(node, "Reshape", a, npu_part_list(node, shape)),
                 NPU_LIST(node, -1));
    npu_set_int(sum, "keepdims", 0);
    return npu_part_result(sum);
}

/* 'accuracy_level' only allows less precise activations, so they keep their type. */
static void infer_matmul_nbits(npu_node *node)
{
    int64_t depth = need_positive(node, "K", 0), columns = need_positive(node, "N", 0);
    blocked w = {npu_node_input(node, 1), npu_node_input(node, 2), npu_node_optional(node, 3), 1,
                 need_positive(node, "block_size", 0)};
    npu_dtype type = code_type(node), real = npu_input_type(node, 0);
    npu_shape blocks = NPU_DIMS(columns, npu_ceil_div(depth, w.block));
    const npu_shape *a = npu_node_need_rank(node, 0, "its input", 1, NPU_MAX_RANK);
    if (a->dims[a->rank - 1] != depth)
        NPU_INVALID(node, "its input has shape %s, but 'K' is %" PRId64, npu_shape_text(a).text,
                    depth);
    npu_need_type(node, 1, NPU_U8);
    npu_need_type(node, 2, real);
    need_count(node, w.scales, &blocks);
    w.scales = reshaped(node, w.scales, blocks);

    /* Zero points that are floats leave, beside the usual one, an offset for each block. */
    npu_edge *offsets = NULL;
    if (w.zeros && w.zeros->type != NPU_U8) {
        npu_need_type(node, 3, real);
        need_count(node, w.zeros, &blocks);
        npu_edge *usual = npu_part_number(node, real, (float)(1 << (npu_dtype_bits(type) - 1)));
        offsets = NPU_OP(node, "Mul", NPU_OP(node, "Sub", usual, reshaped(node, w.zeros, blocks)),
                         w.scales);
        w.zeros = NULL;
    }
    unpack_inputs(node, &w, (packed_rows){type, NPU_DIMS(columns, depth)}, blocks.dims[1] * w.block,
                  blocks);
    npu_edge *x = follow_groups(node, &w, &offsets, depth);
    npu_edge *y = times_transposed(node, x, dequantized(node, &w));
    if (offsets)
        y = npu_part_add(node, y, times_transposed(node, block_sums(node, x, w.block), offsets));
    npu_part_gives(node, 0, npu_part_add(node, y, npu_node_optional(node, 5)));
}

static void infer_gather_block_quantized(npu_node *node)
{
    npu_shape shape = *npu_node_need_rank(node, 0, "its data", 1, NPU_MAX_RANK);
    blocked w = {npu_node_input(node, 0), npu_node_input(node, 2), npu_node_optional(node, 3),
                 npu_node_axis(node, npu_attr_int(node, "quantize_axis", 1), shape.rank),
                 need_positive(node, "block_size", 128)};
    int axis = npu_node_axis(node, npu_attr_int(node, "gather_axis", 0), shape.rank);
    npu_need_type(node, 3, w.codes->type);
    if (w.codes->type == NPU_U8) {
        npu_dtype type = code_type(node);
        int64_t room = shape.dims[shape.rank - 1] *= npu_codes_per_byte(type);
        npu_shape blocks = shape;
        blocks.dims[w.axis] = npu_ceil_div(shape.dims[w.axis], w.block);
        unpack_inputs(node, &w, (packed_rows){type, shape}, room, blocks);
    }
    npu_part_gives(node, 0, gathered(node, dequantized(node, &w), npu_node_input(node, 1), axis));
}

// clang-format off
const npu_operator npu_block_quantized_operators[] = {
    {"com.microsoft.MatMulNBits", infer_matmul_nbits, NULL, {3, 6, NPU_FLOATS, 1},
     .attributes = "K N accuracy_level bits block_size"},
    {"com.microsoft.GatherBlockQuantized", infer_gather_block_quantized, NULL,
     {3, 4, 1 << NPU_U8 | 1 << NPU_U4 | 1 << NPU_I4, 1}, "bits block_size gather_axis quantize_axis",
     .traits = NPU_KEEPS_TYPES},
    {0},
};
// clang-format on
