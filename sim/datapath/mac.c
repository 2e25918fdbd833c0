/* Where the PEs of an octet share their stream, a MAC is a matrix product of lanes by columns; and
 * if all groups hold the same multicast operand, one product serves them all. Otherwise each PE
 * gets a copy of its stream, and takes a dot product. */
#include "sim/datapath/arithmetic.h"
#include "sim/datapath/flow.h"

enum {
    ZEROS = 0, /* in storage->tables */
    STREAM = 2 * NPU_TABLE_BYTES,
    MOST_PACKED_OCTETS = 384,
    MOST_DOT_PES = 256,
    DOT_BYTES = 24 << 10, /* for both operands of a block, to stay in the nearest cache */
};

typedef struct {
    npu_storage *storage;
    const npu_mac_descriptor *mac;
    const npu_walk *walk;
    uint32_t lrm_address;
    uint32_t windows; /* over all repeats; one is numbered j * mac->windows + w */
    npu_packing lrm, stream;
} job;

static void choose_form(job *work, bool may_use_quads)
{
    const npu_mac_descriptor *mac = work->mac;
    npu_form form = npu_dtype_is_float(mac->lrm_type) ? NPU_FORM_FLOAT
                    : work->walk->element_bytes == 2  ? NPU_FORM_INT
                                                      : NPU_FORM_PAIR;
    /* As an int8, the stream must have no zero point. */
    if (form == NPU_FORM_PAIR && may_use_quads && !mac->zero_table &&
        mac->stream_zero == (mac->stream_type == NPU_U8 ? 128 : 0))
        form = NPU_FORM_QUAD;
    int64_t in_word = form == NPU_FORM_QUAD ? 4 : form == NPU_FORM_PAIR ? 2 : 1;
    uint32_t words = (uint32_t)npu_ceil_div(mac->depth, in_word);
    work->lrm = (npu_packing){form, mac->lrm_type, mac->depth, words};
    work->stream = (npu_packing){form, mac->stream_type, mac->depth, words};
}

static uint32_t repeat_of(const job *work, uint32_t window)
{
    return window / work->mac->windows;
}

static uint32_t window_address(const job *work, uint32_t window)
{
    return work->lrm_address + repeat_of(work, window) * work->mac->stream.lrm_pitch +
           window % work->mac->windows * work->mac->window_pitch;
}

static uint32_t operand_bytes(const job *work)
{
    return work->mac->depth * work->walk->element_bytes;
}

/* The operands at `address` of the first octet. */
static npu_pack_source source_at(const npu_lrm *lrm, uint32_t address, int32_t zero)
{
    return (npu_pack_source){.first = npu_lrm_row(lrm, address),
                             .pitch = lrm->pitch,
                             .byte = address % 4,
                             .octets = 1,
                             .zero = zero};
}

static int32_t stream_zero(const job *work, uint32_t group, uint32_t column)
{
    const npu_mac_descriptor *mac = work->mac;
    if (!mac->zero_table)
        return mac->stream_zero;
    uint32_t address = ZEROS + column * mac->zeros.element_bytes;
    return npu_narrow_integer(npu_lrm_at(&work->storage->tables, group, address), mac->stream_type);
}

typedef struct {
    npu_gemm gemm;
    uint32_t *sums[MOST_PACKED_OCTETS];
    size_t column_lines[NPU_ACCUMULATORS + 1]; /* where each column starts in storage->lines */
    uint32_t first_group, groups;              /* that hold the packed operands */
} product;

static void add_column(const job *work, product *p, uint32_t group, uint32_t column)
{
    const npu_storage *storage = work->storage;
    const npu_mac_descriptor *mac = work->mac;
    npu_gemm *gemm = &p->gemm;
    uint32_t slot = gemm->columns++;
    const uint8_t *stream = npu_flow_gather(
        storage, work->walk, storage->lines + p->column_lines[column],
        p->column_lines[column + 1] - p->column_lines[column], &storage->group_places[group],
        storage->runs + slot * storage->run_pitch, true);
    bool quads = gemm->form == NPU_FORM_QUAD;
    if (mac->stream_type != (quads ? NPU_I8 : NPU_F32)) {
        uint32_t *packed = storage->packed_streams + slot * storage->run_pitch / 2;
        storage->kernels.pack_stream(packed, &work->stream, stream,
                                     stream_zero(work, group, column));
        stream = (const uint8_t *)packed;
    }
    uint32_t lrm_zero = (uint32_t)mac->lrm_zero + (mac->lrm_type == NPU_I8 ? 128 : 0);
    gemm->starts[slot] = quads && lrm_zero
                             ? -lrm_zero * (uint32_t)storage->kernels.sum_stream(stream, mac->depth)
                             : 0;
    gemm->streams[slot] = stream;
    gemm->offsets[slot] = column * storage->accumulators.pitch + (group << work->walk->lane_bits);
}

static void flush_columns(const job *work, npu_gemm *gemm)
{
    for (uint32_t slot = gemm->columns; slot < NPU_GEMM_COLUMNS; slot++) {
        gemm->streams[slot] = gemm->streams[slot - 1];
        gemm->offsets[slot] = gemm->offsets[slot - 1];
        gemm->starts[slot] = gemm->starts[slot - 1];
    }
    work->storage->kernels.gemm(gemm);
    gemm->columns = 0;
}

static void flush_octets(const job *work, product *p)
{
    for (uint32_t group = p->first_group; group < p->first_group + p->groups; group++) {
        for (uint32_t column = 0; column < work->mac->columns; column++) {
            add_column(work, p, group, column);
            if (p->gemm.columns == NPU_GEMM_COLUMNS)
                flush_columns(work, &p->gemm);
        }
    }
    if (p->gemm.columns)
        flush_columns(work, &p->gemm);
    p->gemm.octets = 0;
}

static void multiply_groups(const job *work, product *p)
{
    const npu_storage *storage = work->storage;
    npu_gemm *gemm = &p->gemm;
    int64_t fitting = NPU_PACKED_BYTES / (4 * NPU_OCTET * NPU_PACKED_OCTETS * gemm->words);
    int64_t most = npu_min(MOST_PACKED_OCTETS, npu_max(1, fitting) * NPU_PACKED_OCTETS);
    for (uint32_t window = 0; window < work->windows; window++) {
        uint32_t lanes = npu_walk_lanes(work->walk, repeat_of(work, window));
        uint32_t *sums = npu_storage_sums(storage, window * work->mac->columns);
        npu_pack_source source =
            source_at(&storage->lrm, window_address(work, window), work->mac->lrm_zero);
        source.first += p->first_group << work->walk->lane_bits;
        for (uint32_t lane = 0; lane < lanes; lane += NPU_OCTET, source.first += NPU_OCTET) {
            storage->kernels.pack(storage->packed + npu_packed_at(gemm->octets, gemm->words),
                                  &work->lrm, &source);
            p->sums[gemm->octets++] = sums + lane;
            if (gemm->octets == most)
                flush_octets(work, p);
        }
    }
    if (gemm->octets)
        flush_octets(work, p);
}

static bool operand_is_multicast(const job *work)
{
    for (uint32_t window = 0; window < work->windows; window++) {
        uint32_t begin = window_address(work, window);
        if (!npu_lrm_is_multicast(&work->storage->lrm, begin, begin + operand_bytes(work),
                                  npu_walk_multicast(work->walk, repeat_of(work, window))))
            return false;
    }
    return true;
}

static void settle_operand(const job *work)
{
    for (uint32_t window = 0; window < work->windows; window++) {
        uint32_t begin = window_address(work, window);
        npu_lrm_settle(&work->storage->lrm, begin, begin + operand_bytes(work));
    }
}

static void run_as_product(job *work)
{
    const npu_storage *storage = work->storage;
    const npu_mac_descriptor *mac = work->mac;
    uint32_t groups = work->walk->groups.count;
    choose_form(work, storage->kernels.sum_stream != NULL);
    product p;
    p.gemm = (npu_gemm){.form = work->lrm.form,
                        .clear = mac->clear,
                        .words = work->lrm.words,
                        .packed = storage->packed,
                        .sums = p.sums};
    p.column_lines[0] = 0;
    for (uint32_t c = 0; c < mac->columns; c++)
        p.column_lines[c + 1] =
            p.column_lines[c] + npu_axis_lines(storage->lines + p.column_lines[c],
                                               &work->walk->inner, c * mac->depth, mac->depth);
    npu_axis_places(storage->group_places, &work->walk->groups, 0, groups);
    p.groups = operand_is_multicast(work) ? groups : 1;
    if (p.groups == 1)
        settle_operand(work);
    for (p.first_group = 0; p.first_group < groups; p.first_group += p.groups)
        multiply_groups(work, &p);
}

/* Takes one column's dot products for `dots.octets` octets from `first_pe`, and for those that
 * follow every `period` PEs, whose streams are the same. */
static void dot_block(const job *work, npu_dots dots, uint32_t column, uint32_t first_pe,
                      uint32_t period)
{
    const npu_storage *storage = work->storage;
    npu_pe_split split = npu_walk_split(work->walk, storage->lrm.pes);
    int32_t zeros[MOST_DOT_PES];
    npu_pack_source stream = source_at(&storage->tables, STREAM, work->mac->stream_zero);
    stream.first += first_pe;
    stream.octets = dots.octets;
    if (work->mac->zero_table) {
        for (uint32_t i = 0; i < dots.octets * NPU_OCTET; i++)
            zeros[i] = stream_zero(work, npu_field_of(split.group, first_pe + i), column);
        stream.zeros = zeros;
    }
    uint32_t *left = storage->packed + npu_packed_at(dots.octets + dots.octets % 2, dots.words);
    storage->kernels.pack(storage->packed, &work->stream, &stream);
    dots.left = left;
    dots.right = storage->packed;
    for (uint32_t window = 0; window < work->windows; window++) {
        uint32_t end = npu_walk_pe_end(work->walk, split, repeat_of(work, window));
        npu_pack_source source =
            source_at(&storage->lrm, window_address(work, window), work->mac->lrm_zero);
        const uint32_t *row = source.first;
        source.octets = dots.octets;
        for (uint32_t pe = first_pe; pe < end; pe += period) {
            source.first = row + pe;
            storage->kernels.pack(left, &work->lrm, &source);
            dots.sums = npu_storage_sums(storage, window * work->mac->columns + column) + pe;
            storage->kernels.dots(&dots);
        }
    }
}

static void run_as_dots(job *work)
{
    const npu_mac_descriptor *mac = work->mac;
    uint32_t pes = work->storage->lrm.pes;
    choose_form(work, false);
    settle_operand(work);
    npu_walk column = *work->walk;
    npu_pe_split split = npu_walk_split(&column, pes);
    /* By column, the streams repeat after each lane, so a panel's worth of lanes will do. */
    uint32_t period = column.by_column ? (uint32_t)npu_max(split.group.mask + 1, NPU_PANEL) : pes;
    uint32_t lanes = (uint32_t)npu_min(npu_walk_lanes(&column, 0), period >> split.lane.shift);
    column.items.count = lanes;
    uint32_t end = (uint32_t)npu_round_up(npu_walk_pe_end(&column, split, 0), NPU_OCTET);
    npu_dots dots = {.form = work->lrm.form, .clear = mac->clear, .words = work->lrm.words};
    int64_t fitting = DOT_BYTES / (2 * 4 * NPU_PANEL * dots.words);
    uint32_t block = (uint32_t)npu_min(MOST_DOT_PES, npu_max(1, fitting) * NPU_PANEL);
    column.inner.count = mac->depth;
    for (uint32_t c = 0; c < mac->columns; c++, column.inner.first += mac->depth) {
        npu_flow_table(work->storage, &column, lanes, STREAM);
        for (uint32_t pe = 0; pe < end; pe += block) {
            dots.octets = (uint32_t)npu_min(block, end - pe) / NPU_OCTET;
            dot_block(work, dots, c, pe, period);
        }
    }
}

void npu_mac_run(npu_storage *storage, const npu_mac_descriptor *mac, const npu_walk *stream,
                 const npu_walk *zeros, uint32_t lrm_address)
{
    job work = {.storage = storage,
                .mac = mac,
                .walk = stream,
                .lrm_address = lrm_address,
                .windows = npu_walk_repeats(stream) * mac->windows};
    if (mac->zero_table)
        npu_flow_table(storage, zeros, 0, ZEROS);
    npu_pe_field lane = npu_walk_split(stream, storage->lrm.pes).lane;
    if (!lane.shift && lane.mask >= NPU_OCTET - 1)
        run_as_product(&work);
    else
        run_as_dots(&work);
}
