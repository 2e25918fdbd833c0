/* The PEs of a group share their stream, so their MAC is a matrix product of lanes by columns. If
 * all groups hold the same multicast operands, one product serves them all. */
#include "sim/host/mac_job.h"
#include "sim/host/stream.h"

enum {
    MOST_OCTETS = 384,
    MOST_NARROW_LANES = NPU_ACCUMULATORS * NPU_OCTET / 2,
};

/* Lanes are packed in pieces: an octet, or a whole group if that is narrower. */
typedef struct {
    const npu_mac_job *job;
    const npu_workspace *space;
    npu_stream stream;
    npu_index_span groups; /* that the packed operands serve */
    uint32_t width, pieces, most_octets;
    uint32_t *homes[MOST_OCTETS]; /* each piece's first sum in the first group */
    npu_gemm gemm;
} product;

/* Copies narrow pieces' sums, between their homes and rows in which they are adjacent. */
static NPU_ALWAYS_INLINE void copy_pieces(const product *p, uint32_t *rows, size_t width, bool home)
{
    for (size_t c = 0; c < p->gemm.columns; c++, rows += MOST_NARROW_LANES) {
        for (size_t i = 0, offset = p->gemm.offsets[c]; i < p->pieces; i++) {
            uint32_t *sums = p->homes[i] + offset, *copy = rows + i * width;
            memcpy(home ? sums : copy, home ? copy : sums, width * sizeof *sums);
        }
    }
}

static NPU_ALWAYS_INLINE void multiply_narrow(const product *p, size_t width)
{
    uint32_t *rows = p->space->staged;
    uint32_t *octets[MOST_NARROW_LANES / NPU_OCTET];
    npu_gemm gemm = p->gemm;
    gemm.sums = octets;
    for (size_t i = 0; i < gemm.octets; i++)
        octets[i] = rows + i * NPU_OCTET;
    for (uint32_t c = 0; c < NPU_GEMM_COLUMNS; c++)
        gemm.offsets[c] = (size_t)npu_min(c, gemm.columns - 1) * MOST_NARROW_LANES;
    if (!gemm.clear)
        copy_pieces(p, rows, width, false);
    p->job->storage->kernels.gemm(&gemm);
    copy_pieces(p, rows, width, true);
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
    case 1: multiply_narrow(p, 1); break;
    case 2: multiply_narrow(p, 2); break;
    case 4: multiply_narrow(p, 4); break;
    default: p->job->storage->kernels.gemm(gemm);
    }
}

static void multiply_pieces(product *p)
{
    const npu_mac_job *job = p->job;
    const npu_workspace *space = p->space;
    bool packs = job->stream.type != (job->stream.form == NPU_FORM_QUAD ? NPU_I8 : NPU_F32);
    size_t column_pitch = job->storage->accumulators.pitch;
    size_t bytes = (size_t)job->stream.depth * job->walk->element_bytes;
    p->gemm.octets = (uint32_t)npu_ceil_div(p->pieces * p->width, NPU_OCTET);
    uint32_t slot = 0;
    for (uint32_t group = p->groups.begin; group < p->groups.end; group++) {
        for (uint32_t column = 0; column < job->mac->columns; column++) {
            const uint8_t *run =
                npu_stream_column(&p->stream, group, column, space->runs + slot * space->run_pitch);
            /* The next MAC is likely to go on from here, and weights are in no near cache. */
            for (size_t ahead = bytes + 63; ahead < 2 * bytes + 63; ahead += 64)
                __builtin_prefetch(run + ahead, 0, 2);
            if (packs) {
                uint32_t *packed = space->packed_streams + slot * space->run_pitch / 2;
                job->storage->kernels.pack_stream(packed, &job->stream, run,
                                                  npu_mac_stream_zero(job, group, column));
                run = (const uint8_t *)packed;
            }
            p->gemm.streams[slot] = run;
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

static void pack_piece(product *p, const npu_pack_source *source)
{
    const npu_mac_job *job = p->job;
    uint32_t lane = p->pieces * p->width;
    uint32_t *packed =
        p->space->packed + npu_packed_at(lane / NPU_OCTET, job->lrm.words) + lane % NPU_OCTET;
    bool narrow = p->width < NPU_OCTET;
    job->storage->kernels.pack(narrow ? p->space->staged : packed, &job->lrm, source);
    if (narrow)
        npu_copy_strided((uint8_t *)packed, 4 * NPU_PANEL, (const uint8_t *)p->space->staged,
                         4 * NPU_PANEL, 4 * p->width, job->lrm.words);
}

/* With the operands that the group at `first_pe` holds. */
static void multiply_lanes(product *p, uint32_t first_pe)
{
    const npu_mac_job *job = p->job;
    for (uint32_t window = 0; window < job->windows; window++) {
        uint32_t *sums = npu_array_data_sums(job->storage, window * job->mac->columns);
        for (uint32_t lane = 0; lane < job->lanes[window]; lane += NPU_OCTET) {
            npu_pack_source source = npu_mac_operands(job, window, first_pe + lane);
            pack_piece(p, &source);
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
    int64_t fitting = NPU_PACKED_BYTES / (4 * NPU_OCTET * NPU_PACKED_OCTETS * job->lrm.words);
    product p; /* not zeroed, which would take as long as a small MAC */
    p.job = job;
    p.space = &job->storage->space;
    npu_stream_init(&p.stream, job->storage->ocm, p.space, job->walk, mac->columns);
    p.width = (uint32_t)npu_min(NPU_OCTET, 1 << lane_bits);
    p.pieces = 0;
    p.most_octets = (uint32_t)npu_min(MOST_OCTETS, npu_max(1, fitting) * NPU_PACKED_OCTETS);
    p.gemm = (npu_gemm){.form = job->lrm.form,
                        .clear = mac->clear,
                        .words = job->lrm.words,
                        .packed = p.space->packed,
                        .sums = p.homes,
                        .depth = mac->depth,
                        .lane_zero = (uint32_t)mac->lrm_zero + (mac->lrm_type == NPU_I8 ? 128 : 0)};
    for (uint32_t group = 0; group < groups; group = p.groups.end) {
        p.groups = (npu_index_span){group, job->multicast ? groups : group + 1};
        multiply_lanes(&p, job->multicast ? 0 : group << lane_bits);
    }
}
