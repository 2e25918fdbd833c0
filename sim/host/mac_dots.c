/* Where neighbouring PEs differ in both operands, each gets a copy of its stream and takes a dot
 * product. */
#include "sim/host/mac_job.h"

enum {
    MOST_BLOCK_PES = 256,
    BLOCK_BYTES = 16 << 10, /* of packed streams, to stay in the nearest cache */
};

typedef struct {
    const npu_mac_job *job;
    const npu_workspace *space;
    npu_pe_split split;
    npu_rows zeros;      /* has no words if the MAC has no such table */
    uint32_t period;     /* PEs after which the streams repeat */
    uint32_t block;      /* PEs whose streams are packed at once */
    uint32_t together;   /* columns that are */
    size_t stream_pitch; /* words from one packed column to the next */
} dot_job;

static void pack_streams(const dot_job *d, uint32_t column, uint32_t first_pe)
{
    const npu_mac_job *job = d->job;
    npu_movement flow = {.walk = *job->walk};
    npu_pattern_walk *walk = &flow.walk;
    walk->items = (npu_walk_axis){.space = {1, {{.count = d->split.lane.mask + 1}}},
                                  .count = d->split.lane.mask + 1};
    walk->inner.first = column * job->mac->depth;
    walk->inner.count = job->mac->depth;
    npu_rows rows = {d->space->staged, d->block};
    if (walk->groups.count <= d->split.group.mask)
        memset(rows.words, 0,
               (size_t)npu_ceil_div(walk->inner.count * walk->element_bytes, 4) * d->block * 4);
    npu_walk_join_runs(walk);
    npu_move(job->storage, &flow, (npu_move_extent){rows, {first_pe, first_pe + d->block}}, NULL);
    int32_t zeros[MOST_BLOCK_PES];
    for (uint32_t i = 0; i < d->block && d->zeros.words; i++)
        zeros[i] =
            npu_narrow_integer(npu_table_at(d->zeros, npu_field_of(d->split.group, first_pe + i),
                                            column * job->mac->zeros.element_bytes),
                               job->mac->stream_type);
    npu_pack_source source = {.first = rows.words,
                              .pitch = rows.pitch,
                              .octets = d->block / NPU_OCTET,
                              .zero = job->mac->stream_zero,
                              .zeros = d->zeros.words ? zeros : NULL};
    job->storage->kernels.pack(d->space->packed + column % d->together * d->stream_pitch,
                               &job->stream, &source);
}

/* For the packed columns, in these PEs of each period. */
static void take_dots(const dot_job *d, npu_index_span columns, npu_index_span pes)
{
    const npu_mac_job *job = d->job;
    npu_dots dots = {.form = job->lrm.form,
                     .clear = job->mac->clear,
                     .packing = job->lrm,
                     .period = d->period / NPU_OCTET,
                     .active = (uint32_t)npu_ceil_div(pes.end - pes.begin, NPU_OCTET),
                     .columns = columns.end - columns.begin,
                     .streams = d->space->packed,
                     .stream_pitch = d->stream_pitch,
                     .column_pitch = job->storage->accumulators.pitch};
    for (uint32_t window = 0; window < job->windows; window++) {
        uint32_t end = npu_walk_pe_end(job->walk, d->split, window / job->mac->windows);
        if (end <= pes.begin)
            return;
        dots.source = npu_mac_operands(job, window, pes.begin);
        dots.source.octets = (uint32_t)npu_ceil_div(end - pes.begin, NPU_OCTET);
        dots.sums = npu_array_data_sums(job->storage, window * job->mac->columns + columns.begin) +
                    pes.begin;
        job->storage->kernels.dots(&dots);
    }
}

void npu_mac_dots(const npu_mac_job *job, const npu_pattern_walk *zeros)
{
    uint32_t pe_count = job->storage->lrm.pes;
    dot_job d = {
        .job = job, .space = &job->storage->space, .split = npu_walk_split(job->walk, pe_count)};
    if (zeros)
        d.zeros = npu_move_table(job->storage, zeros, d.space->tables[0]);
    /* By column, the streams repeat after each lane. */
    d.period =
        job->walk->by_column ? (uint32_t)npu_max(d.split.group.mask + 1, NPU_PANEL) : pe_count;
    /* The active PEs of each period are its first. */
    int64_t active = job->walk->by_column && d.period > NPU_PANEL
                         ? job->walk->groups.count
                         : npu_min(d.period, npu_walk_pe_end(job->walk, d.split, 0));
    uint32_t columns = job->mac->columns;
    d.together = columns >= NPU_DOT_COLUMNS &&
                         NPU_DOT_COLUMNS * NPU_PANEL * 4 * job->lrm.words <= NPU_PACKED_BYTES
                     ? NPU_DOT_COLUMNS
                     : 1;
    int64_t fitting = npu_min(BLOCK_BYTES / (4 * job->lrm.words * d.together), 2 * active - 1);
    d.block = 1u << npu_log2((uint64_t)npu_max(NPU_PANEL, npu_min(MOST_BLOCK_PES, fitting)));
    d.stream_pitch = (size_t)d.block * job->lrm.words;
    for (uint32_t first = 0; first < active; first += d.block) {
        npu_index_span pes = {first, (uint32_t)npu_min(active, first + d.block)};
        for (npu_index_span some = {0}; some.end < columns; some.begin = some.end) {
            while (some.end < npu_min(columns, some.begin + d.together))
                pack_streams(&d, some.end++, first);
            take_dots(&d, some, pes);
        }
    }
}
