#include "compiler/backend/attention_plan.h"

#include "base/math.h"
#include "compiler/backend/attention_pass.h"
#include "compiler/ir/access.h"

enum { LINE = NPU_OCM_BANK_BYTES, WORD = 4 };
/* Lane loads reach this many channels of the result by their immediates. */
enum { MOST_WIDTH = 512 };
enum { LEAST_USEFUL_TILE = 2 * NPU_KEY_BATCH };

typedef struct {
    npu_attention_plan *plan;
    const npu_placed_op *placed;
    const npu_ir_op *op;
    const npu_structure *structure;
} planner;

static int64_t *extent_of(const planner *p, npu_ir_attention_dim dim)
{
    return &p->plan->blocking.extent[npu_ir_dim_of(p->op, dim)];
}

static int64_t bytes_of(const planner *p, int input)
{
    return npu_dtype_bytes(p->plan->inputs[input].type);
}

static void lay_out_lrm(const planner *p)
{
    npu_attention_plan *plan = p->plan;
    plan->lrm.query = plan->lrm.query_scale + LINE;
    plan->lrm.result =
        plan->lrm.query + npu_round_up(plan->piece * bytes_of(p, NPU_IR_QUERY), LINE);
    plan->lrm.scores = plan->lrm.result + npu_round_up(*extent_of(p, NPU_IR_WIDTH) * WORD, LINE);
    plan->lrm.value_scales = plan->lrm.scores + plan->tile * WORD;
    plan->lrm.mask = plan->lrm.value_scales + plan->tile * bytes_of(p, NPU_IR_VALUE_SCALE);
    plan->lrm.end = plan->lrm.mask + plan->tile * bytes_of(p, NPU_IR_MASK);
}

/* Cutting the result's channels repeats the scores, and cutting the query's repeats its fills. */
static void fit_lrm(const planner *p)
{
    npu_attention_plan *plan = p->plan;
    int64_t *width = extent_of(p, NPU_IR_WIDTH), lrm_bytes = p->structure->lrm_bytes;
    *width = npu_ceil_div(*width, npu_ceil_div(*width, MOST_WIDTH));
    plan->piece = npu_ir_extent_of(p->op, NPU_IR_DEPTH);
    plan->tile = LEAST_USEFUL_TILE;
    for (lay_out_lrm(p); plan->lrm.end > lrm_bytes; lay_out_lrm(p)) {
        int64_t *larger =
            *width * WORD > 2 * plan->piece * bytes_of(p, NPU_IR_QUERY) ? width : &plan->piece;
        *larger = npu_ceil_div(*larger, 2);
    }
    int64_t for_key = (plan->lrm.end - plan->lrm.scores) / plan->tile;
    int64_t most = npu_min(NPU_MOST_TILE, (lrm_bytes - plan->lrm.scores) / for_key);
    most = npu_min(most,
                   npu_most_tile_keys(p->placed->graph, p->op, p->structure) >> plan->split_bits);
    int64_t all =
        npu_ceil_div(npu_ir_extent_of(p->op, NPU_IR_KEYS), (int64_t)1 << plan->split_bits);
    plan->tile =
        NPU_KEY_BATCH * npu_max(1, npu_min(most / NPU_KEY_BATCH, npu_ceil_div(all, NPU_KEY_BATCH)));
}

/* The splits of a stream start in neighbouring banks, and the next row in those after them. */
static int64_t spread(const planner *p, int64_t bytes)
{
    int64_t step = (int64_t)LINE << p->plan->split_bits;
    return (npu_ceil_div(bytes, step) | 1) * step;
}

/* Returns its bytes. */
static int64_t lay_out_tile(const planner *p, int index)
{
    const npu_attention_plan *plan = p->plan;
    npu_tiled_input *input = &p->plan->inputs[index];
    const npu_ir_access *access = &p->op->inputs[index];
    int keys = npu_ir_dim_of(p->op, NPU_IR_KEYS), depth = npu_ir_dim_of(p->op, NPU_IR_DEPTH);
    int64_t bytes = bytes_of(p, index);
    if (index == NPU_IR_KEY) {
        input->strides[depth] = bytes;
        bytes *= p->op->extent[depth];
    }
    if (npu_ir_stride(access, keys)) {
        bool crowds =
            index == NPU_IR_KEY && plan->split_bits && bytes * plan->granule % (2 * LINE) == 0;
        input->key_stride = bytes;
        input->strides[keys] = bytes + (crowds ? LINE / plan->granule : 0);
        bytes = input->strides[keys] * plan->tile_keys;
    }
    for (int d = keys; d-- > 0;) {
        bool moves = npu_ir_stride(access, d) && plan->blocking.extent[d] > 1;
        input->strides[d] = moves ? spread(p, bytes) : 0;
        bytes = moves ? input->strides[d] * plan->blocking.extent[d] : bytes;
    }
    return npu_round_up(bytes, LINE);
}

static void find_in_ocm(const planner *p, int index)
{
    npu_tiled_input *input = &p->plan->inputs[index];
    const npu_ir_access *access = &p->op->inputs[index];
    const npu_home *home = &p->placed->placement->homes[access->buffer];
    for (int d = 0; d < p->op->rank; d++)
        input->strides[d] = npu_home_offset(home, input->type, npu_ir_stride(access, d));
    input->key_stride = input->strides[npu_ir_dim_of(p->op, NPU_IR_KEYS)];
}

static void lay_out_slots(const planner *p)
{
    npu_attention_plan *plan = p->plan;
    plan->tile_keys = plan->tile << plan->split_bits;
    plan->granule = plan->split_bits ? LINE / bytes_of(p, NPU_IR_VALUE) : 1;
    plan->slot_bytes = 0;
    for (int i = 0; i < NPU_IR_ATTENTION_INPUTS; i++) {
        if (!plan->inputs[i].type || !npu_moves_with_keys(i))
            continue;
        plan->inputs[i].is_loaded = !p->placed->placement->homes[p->op->inputs[i].buffer].in_ocm;
        plan->inputs[i].offset = plan->slot_bytes;
        if (plan->inputs[i].is_loaded)
            plan->slot_bytes += lay_out_tile(p, i);
        else
            find_in_ocm(p, i);
    }
    plan->slots = npu_min(2, npu_ceil_div(npu_ir_extent_of(p->op, NPU_IR_KEYS), plan->tile_keys));
    plan->ocm_bytes = plan->slots * plan->slot_bytes;
}

/* Twice, as the next is made while one is in use. */
static int64_t copy_bytes(const planner *p)
{
    npu_block block = npu_first_block(&p->plan->blocking);
    int64_t bytes = 0;
    for (int i = 0; i < NPU_OPERANDS; i++) {
        npu_operand operand;
        npu_footprint footprint = {0};
        if (npu_operand_is_staged(p->placed, i))
            npu_block_operand(&operand, &footprint, p->placed, i, &block, true);
        bytes += 2 * footprint.ocm_bytes;
    }
    return bytes;
}

/* The outermost of the dimensions before `end` that can be. */
static bool halve_block(const planner *p, int end)
{
    int64_t *extent = p->plan->blocking.extent;
    for (int d = 0; d < end; d++) {
        if (extent[d] > 1) {
            extent[d] = npu_ceil_div(extent[d], 2);
            return true;
        }
    }
    return false;
}

static bool halve_tile(npu_attention_plan *plan, int64_t least)
{
    if (plan->tile <= least)
        return false;
    plan->tile = npu_round_up(plan->tile / 2, NPU_KEY_BATCH);
    return true;
}

/* Gives up what costs the least. */
static bool shrink(const planner *p, int64_t copies)
{
    npu_attention_plan *plan = p->plan;
    int heads = npu_ir_dim_of(p->op, NPU_IR_HEADS);
    int64_t *queries = extent_of(p, NPU_IR_QUERIES), *width = extent_of(p, NPU_IR_WIDTH);
    bool tiles_are_larger = plan->ocm_bytes > copies;
    if (halve_block(p, heads) || (tiles_are_larger && halve_tile(plan, LEAST_USEFUL_TILE)))
        return true;
    if (*queries > 1) {
        *queries = npu_ceil_div(*queries, 2);
        return true;
    }
    if (halve_tile(plan, NPU_KEY_BATCH) || halve_block(p, heads + 1))
        return true;
    if (plan->split_bits) {
        plan->split_bits--;
        return true;
    }
    *width /= 2;
    return *width > 0;
}

/* If a stream has several passes, and they load the same. */
static void keep_tiles(const planner *p, int64_t room)
{
    npu_attention_plan *plan = p->plan;
    int64_t tiles = npu_ceil_div(npu_ir_extent_of(p->op, NPU_IR_KEYS), plan->tile_keys);
    bool repeats = npu_block_rows(p->op, plan->blocking.extent) >
                   npu_pass_lanes(p->op, plan->blocking.extent, plan->lane_bits, plan->is_folded);
    for (int d = npu_ir_dim_of(p->op, NPU_IR_HEADS); d <= npu_ir_dim_of(p->op, NPU_IR_QUERIES);
         d++) {
        if (plan->inputs[NPU_IR_MASK].is_loaded &&
            npu_ir_moves(p->op, &p->op->inputs[NPU_IR_MASK], d))
            return;
        repeats |= plan->blocking.extent[d] < p->op->extent[d];
    }
    plan->keeps_tiles = repeats && plan->slot_bytes && tiles <= room / plan->slot_bytes &&
                        !p->op->attention.has_one_query;
    if (plan->keeps_tiles) {
        plan->slots = tiles;
        plan->ocm_bytes = tiles * plan->slot_bytes;
    }
}

/* A stream's passes follow one another. */
static void order_blocks(const planner *p)
{
    static const npu_ir_attention_dim ORDER[] = {NPU_IR_WIDTH, NPU_IR_HEADS, NPU_IR_QUERIES,
                                                 NPU_IR_KEYS, NPU_IR_DEPTH};
    int streams = npu_ir_dim_of(p->op, NPU_IR_HEADS);
    for (int d = 0; d < p->op->rank; d++)
        p->plan->blocking.order[d] =
            (int8_t)(d < streams ? d : npu_ir_dim_of(p->op, ORDER[d - streams]));
}

const npu_attention_plan *npu_plan_attention(npu_scope *scope, const npu_placed_op *placed,
                                             const npu_structure *structure, int64_t room)
{
    const npu_ir_op *op = placed->op;
    npu_attention_plan *plan = NPU_NEW(scope, npu_attention_plan, 1);
    const planner p = {plan, placed, op, structure};
    npu_attention_pass pass = npu_choose_pass(placed->graph, op, structure);
    memcpy(plan->blocking.extent, pass.extent, sizeof pass.extent);
    plan->lane_bits = pass.lane_bits;
    plan->is_folded = pass.is_folded;
    plan->split_bits = op->attention.split_bits;
    for (int i = 0; i < NPU_IR_ATTENTION_INPUTS; i++)
        plan->inputs[i].type = npu_attention_type(placed->graph, op, i);
    order_blocks(&p);
    fit_lrm(&p);
    for (lay_out_slots(&p); plan->ocm_bytes + copy_bytes(&p) > room; lay_out_slots(&p))
        if (!shrink(&p, copy_bytes(&p)))
            npu_throw(scope, NPU_ERR_UNSUPPORTED,
                      "region '%s' has keys of which a tile does not fit in the %lld kB of OCM "
                      "that are free there; a larger OCM would work",
                      placed->graph->regions.items[op->region].name, (long long)(room / 1024));
    lay_out_lrm(&p);
    const npu_ir_attention *how = &op->attention;
    plan->has_one_tile = npu_ir_extent_of(op, NPU_IR_KEYS) <= plan->tile_keys && !op->trap &&
                         !how->window && (!how->is_causal || how->first >= 0) &&
                         *extent_of(&p, NPU_IR_WIDTH) <= NPU_ACCUMULATORS;
    keep_tiles(&p, (room - copy_bytes(&p)) * 3 / 4);
    return plan;
}
