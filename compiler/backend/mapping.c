#include "compiler/backend/mapping.h"

#include "base/low_bit.h"
#include "base/math.h"
#include "compiler/backend/lookup.h"

enum { FEW_ROWS = 8, FEW_COLUMNS = 8 };

static void find_strip(npu_array_contraction *contraction)
{
    const npu_kernel *kernel = contraction->kernel;
    contraction->strip = -1;
    if (!contraction->reduced.count || contraction->atom.count || npu_kernel_is_partial(kernel) ||
        npu_has_epilogue(kernel->op))
        return;
    int tap = contraction->reduced.at[0];
    const npu_pattern_dim *dims = kernel->operands[NPU_IR_A].dims;
    for (int i = 0; i < contraction->rows.count && dims[tap].stride > 0; i++) {
        int row = contraction->rows.at[i];
        int64_t step = dims[row].stride / dims[tap].stride;
        if (step >= 1 && step < kernel->extent[tap] &&
            dims[row].stride == step * dims[tap].stride && dims[row].guard == dims[tap].guard &&
            dims[row].step == step * dims[tap].step) {
            contraction->strip = row;
            contraction->strip_step = step;
        }
    }
}

static bool starts_in_next_banks(const npu_kernel *kernel, int d)
{
    return kernel->operands[NPU_IR_A].dims[d].stride % (2 * NPU_OCM_BANK_BYTES) ==
               NPU_OCM_BANK_BYTES &&
           kernel->operands[NPU_OUTPUT].dims[d].stride % (2 * NPU_OCM_BANK_BYTES) ==
               NPU_OCM_BANK_BYTES;
}

/* Where short rows would crowd into a few banks and longer ones have gaps, neighbouring lanes go
 * along the longer. */
static void spread_rows(npu_array_contraction *contraction)
{
    const npu_kernel *kernel = contraction->kernel;
    npu_dims *rows = &contraction->rows;
    if (rows->count < 2 || npu_kernel_is_partial(kernel))
        return;
    int outer = rows->at[rows->count - 2], inner = rows->at[rows->count - 1];
    if (kernel->operands[NPU_IR_A].dims[inner].stride % (2 * NPU_OCM_BANK_BYTES) == 0 &&
        starts_in_next_banks(kernel, outer) &&
        kernel->extent[outer] >= contraction->structure->array_size) {
        rows->at[rows->count - 2] = inner;
        rows->at[rows->count - 1] = outer;
    }
}

void npu_contraction_start(npu_array_contraction *contraction, const npu_kernel *kernel,
                           const npu_structure *structure)
{
    const npu_operand *a = &kernel->operands[NPU_IR_A];
    const npu_ir_contraction *form = &kernel->op->contraction;
    *contraction = (npu_array_contraction){
        .kernel = kernel,
        .structure = structure,
        .rows = npu_kernel_dims(kernel, NPU_IR_ROW),
        .groups = npu_kernel_dims(kernel, NPU_IR_PARALLEL),
        .reduced = npu_kernel_dims(kernel, NPU_IR_REDUCED_DIM),
        .atom = npu_kernel_dims(kernel, NPU_IN_ATOM),
        .stream_type = form->b_type ? form->b_type : kernel->operands[NPU_IR_B].type,
        .is_scaled = form->scale_type,
        .accumulators = form->scale_type ? NPU_SCALED_ACCUMULATORS : NPU_ACCUMULATORS,
        .epilogue_length =
            npu_has_epilogue(kernel->op) ? npu_expr_length(&kernel->op->result) + 1 : 0,
        .column = -1,
        .column_count = 1,
        .width = npu_mac_width(a->type, structure),
        .element_bytes = npu_dtype_bytes(a->type),
        .out_bytes = npu_dtype_bytes(kernel->operands[NPU_OUTPUT].type),
    };
    if (npu_has_table(kernel->op)) {
        contraction->epilogue_length = NPU_LOOKUP_INSTRUCTIONS;
        contraction->table_bytes = NPU_IR_LOOKUP_ENTRIES;
    }
    contraction->depth = contraction->reduced.points * contraction->atom.points;
    npu_dims *groups = &contraction->groups;
    npu_dims columns = npu_kernel_dims(kernel, NPU_IR_COLUMN);
    contraction->a_is_shared = groups->count == 0;
    bool has_few_columns = groups->count && columns.points <= FEW_COLUMNS;
    contraction->piece_bytes = groups->count ? a->dims[groups->at[groups->count - 1]].stride : 0;
    contraction->by_column = has_few_columns && contraction->piece_bytes > 0 &&
                             contraction->piece_bytes <= npu_max(contraction->element_bytes, 2);
    if (has_few_columns && columns.count > 1 && !npu_kernel_is_partial(kernel)) {
        contraction->whole_columns = columns;
        contraction->column_count = columns.points;
        columns.count = 0;
    }
    for (int i = 0; i + 1 < columns.count; i++) {
        groups->at[groups->count++] = columns.at[i];
        groups->points *= kernel->extent[columns.at[i]];
    }
    if (columns.count) {
        contraction->column = columns.at[columns.count - 1];
        contraction->column_count = kernel->extent[contraction->column];
    }
    spread_rows(contraction);
    find_strip(contraction);
}

static int64_t reduced_extent(const npu_array_contraction *contraction, int i)
{
    return contraction->kernel->extent[contraction->reduced.at[i]];
}

/* The fewest chunks of at most `room` atoms, of about equal size. */
static void choose_chunks(npu_mapping *mapping, const npu_array_contraction *contraction,
                          int64_t room)
{
    int split = contraction->reduced.count - 1;
    int64_t whole = 1;
    while (split > 0 && whole * reduced_extent(contraction, split) <= room)
        whole *= reduced_extent(contraction, split--);
    int64_t extent = split < 0 ? 1 : reduced_extent(contraction, split);
    int64_t most = room / whole;
    /* Cuts fall on whole MAC steps and whole OCM lines where they can. */
    int64_t line = 8 * NPU_OCM_BANK_BYTES / npu_dtype_bits(contraction->stream_type);
    int64_t unit = npu_ceil_div(npu_max(contraction->width, line), contraction->atom.points);
    if (whole > 1 || extent <= most || most < unit)
        unit = 1;
    int64_t pieces = npu_ceil_div(extent, most / unit * unit);
    mapping->split = split;
    mapping->split_size = npu_round_up(npu_ceil_div(extent, pieces), unit);
    mapping->depth = mapping->split_size * whole * contraction->atom.points;
    mapping->chunks =
        npu_ceil_div(extent, mapping->split_size) * (contraction->reduced.points / whole / extent);
}

static int64_t strip_taps(const npu_mapping *mapping, const npu_array_contraction *contraction)
{
    return (mapping->windows - 1) * contraction->strip_step + reduced_extent(contraction, 0);
}

static unsigned moving_with_columns(const npu_array_contraction *contraction)
{
    npu_dims column = {contraction->column >= 0, {contraction->column}, contraction->column_count};
    return npu_operands_moving(contraction->kernel, &column) |
           npu_operands_moving(contraction->kernel, &contraction->whole_columns);
}

npu_item_record npu_mapping_record(const npu_mapping *mapping,
                                   const npu_array_contraction *contraction)
{
    unsigned used = npu_expr_inputs(&contraction->kernel->op->result) | 1u << NPU_OUTPUT;
    npu_item_record record = npu_item_record_of(
        contraction->kernel, used, used & moving_with_columns(contraction), mapping->columns);
    int64_t sum_bytes = npu_dtype_bytes(contraction->kernel->op->contraction.sum_type);
    record.offsets[NPU_SUMS] = record.offsets[NPU_OUTPUT];
    if (sum_bytes > contraction->out_bytes) {
        record.offsets[NPU_SUMS] = (int32_t)npu_round_up(record.bytes, sum_bytes);
        record.bytes = record.offsets[NPU_SUMS] + mapping->columns * sum_bytes;
    }
    return record;
}

bool npu_mapping_complete(npu_mapping *mapping, const npu_array_contraction *contraction)
{
    mapping->result_bytes = npu_has_epilogue(contraction->kernel->op)
                                ? npu_mapping_record(mapping, contraction).bytes
                                : mapping->windows * mapping->columns * contraction->out_bytes;
    int64_t results = 2 * npu_round_up(mapping->repeat * mapping->result_bytes, 4);
    int64_t words = (mapping->lrm_bytes - contraction->table_bytes - results) /
                    (mapping->repeat * NPU_A_BUFFERS * 4);
    int64_t room = words * 4 / contraction->element_bytes;
    if (room < contraction->atom.points)
        return false;
    choose_chunks(mapping, contraction, room / contraction->atom.points);

    int64_t elements = mapping->depth;
    mapping->lane_points = contraction->rows.points;
    if (mapping->windows > 1) {
        int64_t length = contraction->kernel->extent[contraction->strip];
        elements = contraction->reduced.points / reduced_extent(contraction, 0) *
                   strip_taps(mapping, contraction);
        if (elements > room)
            return false;
        mapping->lane_points =
            contraction->rows.points / length * npu_ceil_div(length, mapping->windows);
    }
    mapping->item_bytes = npu_round_up(elements * contraction->element_bytes, 4);
    mapping->group_points =
        contraction->groups.points * npu_ceil_div(contraction->column_count, mapping->columns);
    mapping->row_tiles = npu_ceil_div(mapping->lane_points, mapping->repeat << mapping->lane_bits);
    mapping->group_tiles = npu_ceil_div(mapping->group_points,
                                        npu_pe_count(contraction->structure) >> mapping->lane_bits);
    return true;
}

/* With few rows there are many groups, each of which fetches its own columns. If an even number of
 * those were neighbours, the groups would crowd into a few banks, so they take turns instead. */
static bool groups_take_turns(const npu_mapping *mapping, const npu_array_contraction *contraction)
{
    return contraction->rows.points <= FEW_ROWS && mapping->columns % 2 == 0 &&
           mapping->columns > 1 << mapping->lane_bits;
}

static void add_columns(npu_flow *flow, const npu_mapping *mapping,
                        const npu_array_contraction *contraction, const npu_operand *operand)
{
    int64_t groups = npu_ceil_div(contraction->column_count, mapping->columns);
    if (contraction->whole_columns.count) {
        npu_space_add_all(&flow->pattern.inner, operand, contraction->kernel,
                          &contraction->whole_columns);
        return;
    }
    npu_space_add(&flow->pattern.inner, operand, contraction->column, mapping->columns,
                  groups_take_turns(mapping, contraction) ? groups : 1);
}

/* Starts a flow with the group space that all of a mapping's patterns share. */
static void start_flow(npu_flow *flow, const npu_mapping *mapping,
                       const npu_array_contraction *contraction, const npu_operand *operand,
                       int64_t lrm_pitch)
{
    npu_flow_start(flow, operand, mapping->lane_bits);
    flow->pattern.by_column = contraction->by_column;
    flow->pattern.repeat = (uint32_t)mapping->repeat;
    flow->pattern.lrm_pitch = (uint32_t)lrm_pitch;
    npu_space_add_all(&flow->pattern.groups, operand, contraction->kernel, &contraction->groups);
    npu_space_add(&flow->pattern.groups, operand, contraction->column,
                  npu_ceil_div(contraction->column_count, mapping->columns),
                  groups_take_turns(mapping, contraction) ? 1 : mapping->columns);
}

static void add_rows(npu_flow *flow, const npu_mapping *mapping,
                     const npu_array_contraction *contraction, const npu_operand *operand)
{
    int last = contraction->rows.count - 1;
    for (int i = 0; i <= last; i++) {
        int d = contraction->rows.at[mapping->swaps_rows && i >= last - 1 ? 2 * last - 1 - i : i];
        int64_t scale = d == contraction->strip ? mapping->windows : 1;
        npu_space_add(&flow->pattern.lanes, operand, d,
                      npu_ceil_div(contraction->kernel->extent[d], scale), scale);
    }
}

static void add_chunk(npu_flow *flow, const npu_mapping *mapping,
                      const npu_array_contraction *contraction, const npu_operand *operand,
                      int64_t chunk)
{
    const npu_dims *reduced = &contraction->reduced;
    if (!reduced->count)
        return;
    int64_t extent = reduced_extent(contraction, mapping->split);
    int64_t pieces = npu_ceil_div(extent, mapping->split_size);
    int64_t start = chunk % pieces * mapping->split_size;
    npu_flow_advance(flow, operand, reduced->at[mapping->split], start);
    chunk /= pieces;
    for (int i = mapping->split; i-- > 0; chunk /= reduced_extent(contraction, i))
        npu_flow_advance(flow, operand, reduced->at[i], chunk % reduced_extent(contraction, i));

    npu_space_add(&flow->pattern.inner, operand, reduced->at[mapping->split],
                  npu_min(mapping->split_size, extent - start), 1);
    for (int i = mapping->split + 1; i < reduced->count; i++)
        npu_space_add(&flow->pattern.inner, operand, reduced->at[i], reduced_extent(contraction, i),
                      1);
}

/* The first `count` dimensions of the atom, each as part of the one before if it goes on from it.
 */
static void add_atom(npu_flow *flow, const npu_array_contraction *contraction,
                     const npu_operand *operand, int count)
{
    npu_space *inner = &flow->pattern.inner;
    for (int i = 0; i < count; i++) {
        int d = contraction->atom.at[i];
        npu_pattern_dim own = operand->dims[d], *outer = &inner->dims[npu_max(inner->rank, 1) - 1];
        int64_t extent = contraction->kernel->extent[d];
        if (inner->rank && outer->stride == own.stride * extent && outer->guard == own.guard &&
            outer->step == own.step * extent) {
            own.count = outer->count * (uint32_t)extent;
            *outer = own;
        } else {
            npu_space_add(inner, operand, d, extent, 1);
        }
    }
}

/* The last strip may reach past the operand's end. */
static void bound_strips(npu_operand *a, const npu_array_contraction *contraction)
{
    int tap = contraction->reduced.at[0];
    int64_t rows = contraction->kernel->extent[contraction->strip];
    if (a->dims[tap].guard)
        return;
    npu_operand_bound(a, tap,
                      (rows - 1) * contraction->strip_step + reduced_extent(contraction, 0));
    a->dims[contraction->strip].guard = a->dims[tap].guard;
    a->dims[contraction->strip].step = (int32_t)contraction->strip_step;
}

static bool strips_are_ragged(const npu_mapping *mapping, const npu_array_contraction *contraction)
{
    return mapping->windows > 1 &&
           contraction->kernel->extent[contraction->strip] % mapping->windows;
}

static npu_operand bound_columns(const npu_operand *operand, const npu_mapping *mapping,
                                 const npu_array_contraction *contraction)
{
    npu_operand bounded = *operand;
    if (contraction->column_count % mapping->columns)
        npu_operand_bound(&bounded, contraction->column, contraction->column_count);
    return bounded;
}

void npu_mapping_fill(npu_flow *flow, const npu_mapping *mapping,
                      const npu_array_contraction *contraction, int64_t chunk)
{
    npu_operand a = contraction->kernel->operands[NPU_IR_A];
    if (strips_are_ragged(mapping, contraction))
        bound_strips(&a, contraction);
    start_flow(flow, mapping, contraction, &a, mapping->item_bytes);
    add_rows(flow, mapping, contraction, &a);
    add_chunk(flow, mapping, contraction, &a, chunk);
    add_atom(flow, contraction, &a, contraction->atom.count);
    if (mapping->windows > 1)
        flow->pattern.inner.dims[0].count = (uint32_t)strip_taps(mapping, contraction);
}

void npu_mapping_results(npu_flow *flow, const npu_mapping *mapping,
                         const npu_array_contraction *contraction, int operand)
{
    const npu_kernel *kernel = contraction->kernel;
    bool has_columns = operand == NPU_OUTPUT || moving_with_columns(contraction) >> operand & 1;
    npu_operand own = kernel->operands[operand];
    if (has_columns)
        own = bound_columns(&own, mapping, contraction);
    if (strips_are_ragged(mapping, contraction))
        npu_operand_bound(&own, contraction->strip, kernel->extent[contraction->strip]);
    start_flow(flow, mapping, contraction, &own, mapping->result_bytes);
    add_rows(flow, mapping, contraction, &own);
    npu_space_add(&flow->pattern.inner, &own, contraction->strip, mapping->windows, 1);
    if (has_columns)
        add_columns(flow, mapping, contraction, &own);
}

static void start_broadcast(npu_flow *flow, const npu_mapping *mapping,
                            const npu_array_contraction *contraction, const npu_operand *operand,
                            int64_t lrm_pitch)
{
    start_flow(flow, mapping, contraction, operand, lrm_pitch);
    flow->pattern.lanes.rank = 1;
    flow->pattern.lanes.dims[0] = (npu_pattern_dim){.count = (uint32_t)mapping->lane_points};
    add_columns(flow, mapping, contraction, operand);
}

static void stream_of(npu_flow *flow, const npu_mapping *mapping,
                      const npu_array_contraction *contraction, int64_t chunk)
{
    npu_operand b = bound_columns(&contraction->kernel->operands[NPU_IR_B], mapping, contraction);
    start_broadcast(flow, mapping, contraction, &b, mapping->item_bytes);
    add_chunk(flow, mapping, contraction, &b, chunk);
    add_atom(flow, contraction, &b,
             contraction->atom.count - (npu_codes_per_byte(contraction->stream_type) > 1));
}

/* B's zero points or its block scales. */
static void blocks_of(npu_flow *flow, const npu_mapping *mapping,
                      const npu_array_contraction *contraction, int input, int64_t chunk)
{
    npu_operand table = bound_columns(&contraction->kernel->operands[input], mapping, contraction);
    start_broadcast(flow, mapping, contraction, &table, mapping->result_bytes);
    if (contraction->is_scaled)
        add_chunk(flow, mapping, contraction, &table, chunk);
}

npu_mac_addresses npu_mapping_mac(npu_mac_descriptor *mac, const npu_mapping *mapping,
                                  const npu_array_contraction *contraction, int64_t chunk)
{
    const npu_kernel *kernel = contraction->kernel;
    npu_flow flow;
    stream_of(&flow, mapping, contraction, chunk);
    npu_mac_addresses at = {.stream = flow.address};
    *mac = (npu_mac_descriptor){
        .lrm_type = kernel->operands[NPU_IR_A].type,
        .stream_type = contraction->stream_type,
        .scale_type = kernel->op->contraction.scale_type,
        .block = (uint32_t)contraction->atom.points,
        .clear = chunk == 0 && !kernel->continues,
        .zero_table = kernel->operands[NPU_IR_B_ZERO].type != NPU_NO_TYPE,
        .windows = (uint32_t)mapping->windows,
        .columns = (uint32_t)mapping->columns,
        .depth = (uint32_t)(npu_space_points(&flow.pattern.inner) / mapping->columns *
                            npu_codes_per_byte(contraction->stream_type)),
        .lrm_zero = kernel->op->contraction.a_zero,
        .stream = flow.pattern,
    };
    if (mapping->windows > 1)
        mac->window_pitch = (uint32_t)(mac->depth / reduced_extent(contraction, 0) *
                                       contraction->strip_step * contraction->element_bytes);
    if (mac->zero_table) {
        blocks_of(&flow, mapping, contraction, NPU_IR_B_ZERO, chunk);
        mac->zeros = flow.pattern;
        at.zeros = flow.address;
    } else {
        mac->stream_zero = kernel->op->contraction.b_zero;
    }
    if (mac->scale_type) {
        blocks_of(&flow, mapping, contraction, NPU_IR_B_SCALE, chunk);
        mac->scales = flow.pattern;
        at.scales = flow.address;
    }
    return at;
}

void npu_mapping_table(npu_flow *flow, const npu_mapping *mapping,
                       const npu_array_contraction *contraction, const npu_operand *table)
{
    npu_operand bounded = bound_columns(table, mapping, contraction);
    start_broadcast(flow, mapping, contraction, &bounded, mapping->result_bytes);
}
