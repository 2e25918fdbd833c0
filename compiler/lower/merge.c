#include "compiler/lower/merge.h"

#include <string.h>

#include "base/math.h"
#include "compiler/ir/term.h"
#include "compiler/lower/access.h"
#include "compiler/lower/uses.h"

enum { ROUNDING_TERMS = 8 };

static npu_storage *storage_of(const npu_lowering *l, const npu_ir_access *access)
{
    return l->storages.items[access->buffer];
}

static bool holds_codes(const npu_lowering *l, const npu_ir_access *access)
{
    npu_dtype type = storage_of(l, access)->buffer.type;
    return type == NPU_I8 || type == NPU_U8;
}

static bool is_plain_map(const npu_step *step)
{
    return !step->removed && step->op.kind == NPU_IR_MAP && !npu_ir_has_traps(&step->op.result);
}

static bool is_settled(const npu_storage *storage)
{
    return !storage->is_variable && !storage->buffer.is_state;
}

static bool have_same_strides(const npu_affine *a, const npu_affine *b)
{
    return memcmp(a->strides, b->strides, sizeof a->strides) == 0;
}

/* Whether the map reads each element of a temporary once, and nothing else needs that. */
static bool consumes(const npu_lowering *l, const npu_usage *usages, const npu_ir_op *map,
                     int input, npu_affine *from)
{
    const npu_storage *source = storage_of(l, &map->inputs[input]);
    const npu_usage *usage = &usages[map->inputs[input].buffer];
    return source->buffer.kind == NPU_IR_TEMPORARY && source->buffer.placement == NPU_IR_ANYWHERE &&
           !source->ends_fusion && npu_is_written_once(source) && usage->readers == 1 &&
           !usage->is_stale && map->inputs[input].buffer != map->output.buffer &&
           npu_access_flatten(from, map, &map->inputs[input]) &&
           npu_affine_covers(from, source->buffer.count);
}

static bool writes(const npu_use *use)
{
    return use->input == NPU_IR_NONE && !use->step->removed;
}

/* NULL if there are several. */
static npu_step *only_writer(const npu_usage *usage)
{
    npu_step *writer = NULL;
    for (const npu_use *use = usage->uses.items; use < NPU_END(usage->uses); use++) {
        if (writes(use) && writer)
            return NULL;
        writer = writes(use) ? use->step : writer;
    }
    return writer;
}

/* ---- A map goes into the maps that write its input ---- */

static uint8_t append(npu_ir_expr *expr, npu_ir_term term)
{
    expr->terms[expr->count] = term;
    return (uint8_t)expr->count++;
}

static void combine_with(npu_ir_expr *expr, npu_ir_term_kind kind, int64_t number)
{
    uint8_t x = (uint8_t)(expr->count - 1);
    uint8_t y = append(expr, (npu_ir_term){NPU_IR_FCONST, .value = npu_float_bits((float)number)});
    append(expr, (npu_ir_term){(uint8_t)kind, .operands = {x, y}});
}

/* What storing the result as a code and loading it again would do. FMAX takes a NaN to the lowest.
 */
static void round_to_code(npu_ir_expr *expr, npu_dtype type, int32_t zero)
{
    append(expr, (npu_ir_term){NPU_IR_FROUND, .operands = {(uint8_t)(expr->count - 1)}});
    combine_with(expr, NPU_IR_FADD, zero);
    combine_with(expr, NPU_IR_FMAX, npu_dtype_min(type));
    combine_with(expr, NPU_IR_FMIN, npu_dtype_max(type));
}

/* Follows the writer's expression with the map's, whose other input is the writer's first. */
static bool compose(npu_lowering *l, npu_ir_op *writer, const npu_ir_op *map, int input)
{
    const npu_ir_expr *first = &writer->result;
    int most = first->count + ROUNDING_TERMS + map->result.count;
    if (most > NPU_IR_MAX_TERMS ||
        !npu_ir_term_info(first->terms[first->count - 1].kind)->gives_float)
        return false;
    npu_ir_expr both = {NPU_NEW(l->scope, npu_ir_term, (size_t)most), first->count};
    memcpy(both.terms, first->terms, (size_t)first->count * sizeof *first->terms);
    if (holds_codes(l, &writer->output))
        round_to_code(&both, storage_of(l, &writer->output)->buffer.type, writer->out_zero);
    uint8_t stored = (uint8_t)(both.count - 1), moved[NPU_IR_MAX_TERMS] = {0};
    for (int t = 0; t < map->result.count; t++) {
        npu_ir_term term = map->result.terms[t];
        bool loads = term.kind == NPU_IR_FLOAD, is_stored = loads && term.value == (uint32_t)input;
        if (term.kind == NPU_IR_LOAD)
            return false;
        for (int k = 0; k < npu_ir_term_info(term.kind)->operands; k++)
            term.operands[k] = moved[term.operands[k]];
        term.value = loads ? 0 : term.value;
        moved[t] = is_stored ? stored : append(&both, term);
    }
    writer->result = both;
    writer->out_zero = map->out_zero;
    return moved[map->result.count - 1] == both.count - 1 &&
           npu_ir_live_terms(&both) <= NPU_IR_MAX_LIVE_TERMS;
}

/* Whether the map's other input is the very element that the writer read, as in x * sigmoid(x). */
static bool shares_input(const npu_ir_op *writer, const npu_ir_op *map, int other,
                         const npu_affine *from)
{
    npu_affine theirs, ours;
    npu_ir_access access = writer->output;
    return npu_access_flatten(&theirs, map, &map->inputs[other]) &&
           npu_access_redirect(&access, from, &theirs) &&
           npu_access_flatten(&theirs, writer, &access) &&
           npu_access_flatten(&ours, writer, writer->inputs) && ours.buffer == theirs.buffer &&
           ours.offset == theirs.offset && have_same_strides(&ours, &theirs);
}

/* Codes are rounded on the way only in a function of one code, which will be a table. */
static bool take_map(npu_lowering *l, npu_ir_op *writer, const npu_ir_op *map, int input,
                     const npu_affine *from, const npu_affine *to)
{
    bool gives_table = writer->input_count == 1 && holds_codes(l, writer->inputs) &&
                       holds_codes(l, &map->output) && is_settled(storage_of(l, writer->inputs));
    bool suits = storage_of(l, &writer->output)->buffer.type == NPU_F32
                     ? gives_table || (map->input_count == 1 && have_same_strides(from, to))
                     : gives_table && holds_codes(l, &writer->output);
    return suits && (map->input_count == 1 || shares_input(writer, map, !input, from)) &&
           compose(l, writer, map, input) && npu_access_redirect(&writer->output, from, to);
}

static void push_into_writers(npu_lowering *l, npu_usage *usages, npu_step *map, int input)
{
    const npu_storage *result = storage_of(l, &map->op.output);
    npu_affine from, to;
    if (map->op.input_count > 2 || !npu_is_written_once(result) || !is_settled(result) ||
        !consumes(l, usages, &map->op, input, &from) ||
        !npu_access_flatten(&to, &map->op, &map->op.output))
        return;
    const npu_usage *source = &usages[from.buffer];
    for (const npu_use *use = source->uses.items; use < NPU_END(source->uses); use++) {
        npu_ir_op trial = use->step->op;
        if (writes(use) && !(is_plain_map(use->step) && use->step->body == map->body &&
                             take_map(l, &trial, &map->op, input, &from, &to)))
            return;
    }
    for (const npu_use *use = source->uses.items; use < NPU_END(source->uses); use++) {
        if (!writes(use))
            continue;
        take_map(l, &use->step->op, &map->op, input, &from, &to);
        NPU_PUSH(l->scope, &usages[to.buffer].uses, *use);
        npu_join_node(l, map, use->step);
    }
    if (map->op.input_count == 2)
        usages[map->op.inputs[!input].buffer].readers--;
    map->removed = true;
}

/* ---- Slices that are joined again, such as space-to-depth, become one rearrangement ---- */

static bool is_copy(const npu_lowering *l, const npu_step *step)
{
    const npu_ir_op *op = &step->op;
    npu_dtype type = storage_of(l, &op->output)->buffer.type;
    return is_plain_map(step) && op->input_count == 1 && npu_ir_only_loads(&op->result, type) &&
           storage_of(l, op->inputs)->buffer.type == type &&
           op->inputs->buffer != op->output.buffer;
}

/* How many elements further the second op's access is, if that is all that differs; else 0. */
static int64_t distance(const npu_ir_op *first, const npu_ir_access *a, const npu_ir_op *second,
                        const npu_ir_access *b)
{
    npu_affine x, y;
    bool are_alike = a->rank < NPU_MAX_RANK && npu_access_flatten(&x, first, a) &&
                     npu_access_flatten(&y, second, b) && x.buffer == y.buffer &&
                     x.rank == y.rank && have_same_strides(&x, &y) &&
                     memcmp(x.extent, y.extent, sizeof x.extent) == 0;
    return are_alike ? y.offset - x.offset : 0;
}

static void add_pair_axis(npu_ir_access *access, int d, int64_t stride)
{
    access->axes[access->rank] = (npu_ir_axis){2, stride, 0};
    access->axis[d] = (int8_t)access->rank++;
    access->step[d] = 1;
}

static bool pair_copies(npu_lowering *l, npu_step *first, npu_step *second)
{
    npu_ir_op *op = &first->op;
    if (!is_copy(l, first) || !is_copy(l, second) || first->node != second->node ||
        op->rank >= NPU_IR_MAX_DIMS_OF_A_ROLE || !npu_is_written_once(storage_of(l, &op->output)))
        return false;
    int64_t read = distance(op, op->inputs, &second->op, second->op.inputs);
    int64_t written = distance(op, &op->output, &second->op, &second->op.output);
    if (read <= 0 || written <= 0)
        return false;
    op->inputs = npu_copy(l->scope, op->inputs, 1, sizeof *op->inputs);
    add_pair_axis(op->inputs, op->rank, read);
    add_pair_axis(&op->output, op->rank, written);
    op->extent[op->rank] = 2;
    op->role[op->rank++] = NPU_IR_PARALLEL;
    second->removed = true;
    return true;
}

static void pair_all_copies(npu_lowering *l)
{
    npu_step **kept = NPU_NEW(l->scope, npu_step *, l->steps.count);
    size_t count = 0;
    for (npu_step **step = l->steps.items; step < NPU_END(l->steps); step++) {
        if (!(*step)->removed)
            kept[count++] = *step;
        while (count > 1 && pair_copies(l, kept[count - 2], kept[count - 1]))
            count--;
    }
}

/* A rearrangement does the work of the map before it, if that kept its input's layout. */
static void take_writer(npu_lowering *l, const npu_usage *usages, npu_step *copy)
{
    npu_affine from, read, written;
    if (!consumes(l, usages, &copy->op, 0, &from))
        return;
    npu_step *map = only_writer(&usages[from.buffer]);
    if (!map || !is_plain_map(map) || map->body != copy->body || map->op.input_count != 1 ||
        !is_settled(storage_of(l, map->op.inputs)) ||
        map->op.inputs->buffer == copy->op.output.buffer ||
        !npu_access_flatten(&read, &map->op, map->op.inputs) ||
        !npu_access_flatten(&written, &map->op, &map->op.output) ||
        !npu_affine_covers(&written, storage_of(l, &map->op.output)->buffer.count) ||
        !have_same_strides(&read, &written))
        return;
    copy->op.inputs = npu_copy(l->scope, copy->op.inputs, 1, sizeof *copy->op.inputs);
    copy->op.inputs->buffer = read.buffer;
    copy->op.inputs->offset += read.offset;
    copy->op.result = map->op.result;
    copy->op.out_zero = map->op.out_zero;
    map->removed = true;
}

/* ---- A function of a product's results follows it at once ---- */

/* The product whose results are all that the map takes, and no larger for it; or NULL. */
static npu_step *product_of(const npu_lowering *l, const npu_usage *usages, const npu_step *map)
{
    const npu_ir_op *op = &map->op;
    npu_affine from;
    if (!is_plain_map(map) || op->input_count != 1 || is_copy(l, map) ||
        !consumes(l, usages, op, 0, &from))
        return NULL;
    const npu_storage *result = storage_of(l, &op->output);
    npu_step *product = only_writer(&usages[from.buffer]);
    return product && product->op.kind == NPU_IR_CONTRACT && product->body == map->body &&
                   npu_is_written_once(result) && is_settled(result) &&
                   npu_dtype_bytes(result->buffer.type) <=
                       npu_dtype_bytes(storage_of(l, op->inputs)->buffer.type)
               ? product
               : NULL;
}

/* A function of codes also joins the product's region. */
static void follow_products(npu_lowering *l, const npu_usage *usages)
{
    size_t count = l->steps.count;
    npu_step **given = npu_copy(l->scope, l->steps.items, count, sizeof(npu_step *));
    npu_step **followers = NPU_NEW(l->scope, npu_step *, count);
    for (size_t s = 0; s < count; s++) {
        npu_step *map = given[s], *product = product_of(l, usages, map);
        if (!product)
            continue;
        if (holds_codes(l, map->op.inputs) && holds_codes(l, &map->op.output)) {
            npu_join_region(l, map, product);
        }
        followers[product->index] = map;
        given[s] = NULL;
    }
    npu_step **next = l->steps.items;
    for (size_t s = 0; s < count; s++) {
        if (given[s])
            *next++ = given[s];
        if (followers[s])
            *next++ = followers[s];
    }
}

/* Whether the map is a little arithmetic on the product's codes and others, such as a residual. */
static bool adds_to_codes(const npu_lowering *l, const npu_usage *usages, const npu_step *product,
                          const npu_step *map)
{
    const npu_ir_op *op = &map->op;
    if (product->op.kind != NPU_IR_CONTRACT || !is_plain_map(map) || op->input_count != 2 ||
        product->body != map->body || !npu_ir_is_short_arithmetic(&op->result) ||
        !holds_codes(l, &op->output) || !holds_codes(l, op->inputs) ||
        !holds_codes(l, op->inputs + 1))
        return false;
    int input = op->inputs[1].buffer == product->op.output.buffer;
    npu_affine from;
    return only_writer(&usages[op->inputs[input].buffer]) == product &&
           consumes(l, usages, op, input, &from);
}

static void join_residuals(npu_lowering *l, const npu_usage *usages)
{
    const npu_step *previous = NULL;
    for (npu_step **step = l->steps.items; step < NPU_END(l->steps); step++) {
        if ((*step)->removed)
            continue;
        if (previous && adds_to_codes(l, usages, previous, *step))
            npu_join_region(l, *step, previous);
        previous = *step;
    }
}

void npu_merge_maps(npu_lowering *l)
{
    pair_all_copies(l);
    npu_usage *usages = npu_survey_uses(l);
    for (npu_step **step = l->steps.items; step < NPU_END(l->steps); step++) {
        for (int i = 0; is_plain_map(*step) && i < (*step)->op.input_count; i++)
            push_into_writers(l, usages, *step, i);
        if (is_copy(l, *step))
            take_writer(l, usages, *step);
    }
    follow_products(l, usages);
    join_residuals(l, usages);
}
