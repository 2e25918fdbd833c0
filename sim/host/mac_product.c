/* The PEs of a group share their stream, so their MAC is a matrix product of lanes by columns. If
 * all groups hold the same multicast operands, one product serves them all. */
#include "sim/host/mac_job.h"

enum { MOST_LANES = NPU_MOST_OCTETS * NPU_OCTET };

/* Lanes are packed in pieces: an octet, or a whole group if that is narrower. */
typedef struct {
    const npu_mac_job *job;
    const npu_workspace *space;
    npu_index_span groups; /* that the packed operands serve */
    uint32_t width, pieces, most_octets;
    uint32_t *homes[NPU_MOST_OCTETS]; /* each piece's first sum in the first group */
    uint32_t blocks;
    size_t block_words; /* of packed operands, from one block to the next */
    const uint8_t *scales[NPU_GEMM_COLUMNS];
    npu_gemm gemm;
} product;

/* Copies pieces' sums, between their homes and rows in which they are adjacent. */
static NPU_ALWAYS_INLINE void copy_pieces(const product *p, uint32_t *rows, size_t width, bool home)
{
    for (size_t c = 0; c < p->gemm.columns; c++, rows += (size_t)p->gemm.octets * NPU_OCTET) {
        for (size_t i = 0, offset = p->gemm.offsets[c]; i < p->pieces; i++) {
            uint32_t *sums = p->homes[i] + offset, *copy = rows + i * width;
            memcpy(home ? sums : copy, home ? copy : sums, width * sizeof *sums);
        }
    }
}

/* `gemm` sums one block at a time into `parts`, which have the rows of `totals`. */
static void multiply_blocks(const product *p, npu_gemm *gemm, uint32_t *totals,
                            const uint32_t *parts)
{
    const npu_mac_descriptor *mac = p->job->mac;
    const npu_kernels *kernels = &p->job->storage->kernels;
    size_t lanes = (size_t)gemm->octets * NPU_OCTET;
    if (gemm->clear)
        memset(totals, 0, gemm->columns * lanes * sizeof *totals);
    gemm->clear = true;
    for (uint32_t block = 0; block < p->blocks; block++) {
        kernels->gemm(gemm);
        for (size_t c = 0; c < gemm->columns; c++)
            kernels->scale(&(npu_scaling){totals + c * lanes, parts + c * lanes, lanes,
                                          gemm->form == NPU_FORM_FLOAT,
                                          npu_stream_float(p->scales[c], mac->scale_type, block)});
        gemm->packed += p->block_words;
        for (size_t c = 0; c < NPU_GEMM_COLUMNS; c++)
            gemm->streams[c] += gemm->words * sizeof(uint32_t);
    }
}

/* For pieces that are narrower than an octet, and for sums that are scaled. */
static NPU_ALWAYS_INLINE void multiply_in_rows(const product *p, size_t width)
{
    bool is_scaled = p->job->mac->scale_type;
    uint32_t *totals = p->space->block_sums;
    uint32_t *sums = is_scaled ? totals + (size_t)NPU_GEMM_COLUMNS * MOST_LANES : totals;
    uint32_t *octets[NPU_MOST_OCTETS];
    npu_gemm gemm = p->gemm;
    gemm.sums = octets;
    for (size_t i = 0; i < gemm.octets; i++)
        octets[i] = sums + i * NPU_OCTET;
    for (uint32_t c = 0; c < NPU_GEMM_COLUMNS; c++)
        gemm.offsets[c] = (size_t)npu_min(c, gemm.columns - 1) * gemm.octets * NPU_OCTET;
    if (!gemm.clear)
        copy_pieces(p, totals, width, false);
    if (is_scaled)
        multiply_blocks(p, &gemm, totals, sums);
    else
        p->job->storage->kernels.gemm(&gemm);
    copy_pieces(p, totals, width, true);
}

static void multiply_columns(product *p, uint32_t columns)
{
    npu_gemm *gemm = &p->gemm;
    gemm->columns = columns;
    for (uint32_t c = columns; c < NPU_GEMM_COLUMNS; c++) {
        gemm->streams[c] = gemm->streams[c - 1];
        gemm->offsets[c] = gemm->offsets[c - 1];
    }
    switch (p->width) {
    case 1: multiply_in_rows(p, 1); break;
    case 2: multiply_in_rows(p, 2); break;
    case 4: multiply_in_rows(p, 4); break;
    default:
        if (p->job->mac->scale_type)
            multiply_in_rows(p, NPU_OCTET);
        else
            p->job->storage->kernels.gemm(gemm);
    }
}

static const uint8_t *pack_column(const product *p, const uint8_t *run, const uint8_t *zeros,
                                  uint32_t slot)
{
    const npu_mac_job *job = p->job;
    const npu_kernels *kernels = &job->storage->kernels;
    uint32_t *packed = p->space->packed_streams + slot * p->space->run_pitch / sizeof *packed;
    if (!npu_mac_widens(job->mac)) {
        kernels->pack_stream(packed, &job->stream, run, npu_block_zero(job->mac, zeros, 0));
    } else if (!zeros) {
        npu_packing whole = job->stream;
        whole.depth *= p->blocks;
        whole.words *= p->blocks;
        kernels->widen(packed, &whole, run, job->mac->stream_zero);
    } else {
        size_t bytes = job->stream.depth * (size_t)npu_dtype_bits(job->stream.type) / 8;
        for (size_t block = 0; block < p->blocks; block++)
            kernels->widen(packed + block * job->stream.words, &job->stream, run + block * bytes,
                           npu_block_zero(job->mac, zeros, (uint32_t)block));
    }
    return (const uint8_t *)packed;
}

static void multiply_pieces(product *p)
{
    const npu_mac_job *job = p->job;
    bool packs = job->stream.type != (job->stream.form == NPU_FORM_QUAD ? NPU_I8 : NPU_F32);
    size_t column_pitch = job->storage->accumulators.pitch;
    size_t bytes = job->mac->depth * (size_t)npu_dtype_bits(job->stream.type) / 8;
    p->gemm.octets = (uint32_t)npu_ceil_div(p->pieces * p->width, NPU_OCTET);
    if (npu_mac_trims(job))
        p->gemm.excess_count = job->storage->kernels.trim_quads(p->space->packed, p->gemm.octets,
                                                                p->gemm.words, p->space->excess);
    uint32_t slot = 0;
    for (uint32_t group = p->groups.begin; group < p->groups.end; group++) {
        for (uint32_t column = 0; column < job->mac->columns; column++) {
            const uint8_t *run = npu_mac_run(job, NPU_MAC_STREAM, group, column, slot);
            /* The next MAC is likely to go on from here, and weights are in no near cache. */
            for (size_t ahead = bytes + 63; ahead < 2 * bytes + 63; ahead += 64)
                __builtin_prefetch(run + ahead, 0, 2);
            if (packs)
                run = pack_column(p, run, npu_mac_run(job, NPU_MAC_ZEROS, group, column, 0), slot);
            p->gemm.streams[slot] = run;
            p->scales[slot] = npu_mac_run(job, NPU_MAC_SCALES, group, column, slot);
            p->gemm.offsets[slot] = column * column_pitch + (group << job->walk->lane_bits);
            if (++slot == NPU_GEMM_COLUMNS) {
                multiply_columns(p, slot);
                slot = 0;
            }
        }
    }
    if (slot)
        multiply_columns(p, slot);
    p->pieces = 0;
}

/* Several octets must start a panel. */
static void pack_pieces(product *p, npu_pack_source source)
{
    const npu_mac_job *job = p->job;
    uint32_t lane = p->pieces * p->width;
    uint32_t *packed =
        p->space->packed + npu_packed_at(lane / NPU_OCTET, job->lrm.words) + lane % NPU_OCTET;
    bool narrow = p->width < NPU_OCTET;
    for (uint32_t block = 0; block < p->blocks; block++, packed += p->block_words) {
        job->storage->kernels.pack(narrow ? p->space->staged : packed, &job->lrm, &source);
        if (narrow)
            npu_copy_strided((uint8_t *)packed, 4 * NPU_PANEL, (const uint8_t *)p->space->staged,
                             4 * NPU_PANEL, 4 * p->width, job->lrm.words);
        source.first += job->lrm.depth * (size_t)npu_dtype_bytes(job->lrm.type) / 4 * source.pitch;
    }
}

/* With the operands that the group at `first_pe` holds. */
static void multiply_lanes(product *p, uint32_t first_pe)
{
    const npu_mac_job *job = p->job;
    for (uint32_t window = 0; window < job->windows; window++) {
        uint32_t *sums = npu_array_data_sums(job->storage, window * job->mac->columns);
        for (uint32_t lane = 0; lane < job->lanes[window];) {
            npu_pack_source source = npu_mac_operands(job, window, first_pe + lane);
            if (p->width == NPU_OCTET && p->pieces % 2 == 0)
                source.octets = (uint32_t)npu_min(
                    p->most_octets - p->pieces, npu_ceil_div(job->lanes[window] - lane, NPU_OCTET));
            pack_pieces(p, source);
            for (uint32_t octet = 0; octet < source.octets; octet++, lane += NPU_OCTET)
                p->homes[p->pieces++] = sums + lane;
            if (p->pieces * p->width == p->most_octets * NPU_OCTET)
                multiply_pieces(p);
        }
    }
    if (p->pieces)
        multiply_pieces(p);
}

void npu_mac_product(const npu_mac_job *job)
{
    const npu_mac_descriptor *mac = job->mac;
    uint32_t lane_bits = job->walk->lane_bits, groups = job->walk->groups.count;
    uint32_t blocks = mac->scale_type ? mac->depth / mac->block : 1;
    int64_t fitting =
        NPU_PACKED_BYTES / (4 * NPU_OCTET * NPU_PACKED_OCTETS * job->lrm.words * blocks);
    product p; /* not zeroed, which would take as long as a small MAC */
    p.job = job;
    p.space = &job->storage->space;
    p.width = (uint32_t)npu_min(NPU_OCTET, 1 << lane_bits);
    p.pieces = 0;
    p.most_octets = (uint32_t)npu_min(NPU_MOST_OCTETS, npu_max(1, fitting) * NPU_PACKED_OCTETS);
    p.blocks = blocks;
    p.block_words = npu_packed_at(p.most_octets, job->lrm.words);
    p.gemm = (npu_gemm){.form = job->lrm.form,
                        .clear = mac->clear,
                        .words = job->lrm.words,
                        .packed = p.space->packed,
                        .sums = p.homes,
                        .excess = p.space->excess,
                        .depth = job->lrm.depth,
                        .lane_zero = (uint32_t)mac->lrm_zero + (mac->lrm_type == NPU_I8 ? 128 : 0)};
    for (uint32_t group = 0; group < groups; group = p.groups.end) {
        p.groups = (npu_index_span){group, job->multicast ? groups : group + 1};
        multiply_lanes(&p, job->multicast ? 0 : group << lane_bits);
    }
}
