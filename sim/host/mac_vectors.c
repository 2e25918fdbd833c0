/* One operand meets many columns, as in a matrix-vector product. The columns are read where they
 * lie, and widened as they are multiplied. This can do any MAC. */
#include "sim/host/mac_job.h"

typedef struct {
    const npu_mac_job *job;
    npu_pe_split split;
    npu_vectors work;
    uint32_t homes[NPU_VECTOR_COLUMNS]; /* of each column's sum, from that of the operand's lane */
} vector_job;

/* An element less its zero point, or its bits as a float. */
static uint32_t operand_at(const npu_mac_descriptor *mac, const uint8_t *element)
{
    if (mac->lrm_type == NPU_F32)
        return npu_load_word(element);
    if (npu_dtype_is_float(mac->lrm_type))
        return npu_float_bits(npu_stream_float(element, mac->lrm_type, 0));
    return (uint32_t)(npu_narrow_integer(element, mac->lrm_type) - mac->lrm_zero);
}

static void read_operand(vector_job *v, uint32_t window, uint32_t pe)
{
    const npu_mac_descriptor *mac = v->job->mac;
    const npu_lrm *lrm = &v->job->storage->lrm;
    uint32_t size = (uint32_t)npu_dtype_bytes(mac->lrm_type), first = v->job->addresses[window];
    for (uint32_t k = 0; k < mac->depth; k++)
        v->work.operand[k] = operand_at(mac, npu_lrm_at(lrm, pe, first + k * size));
    v->work.is_new = true;
}

static void multiply(vector_job *v)
{
    enum { LEAST_IN_VECTORS = 3 };
    npu_vectors *work = &v->work;
    if (work->is_new && work->columns < LEAST_IN_VECTORS && !v->job->multicast) {
        npu_vectors_plainly(work);
        return;
    }
    for (int part = 0; part < NPU_MAC_PARTS; part++)
        for (uint32_t c = work->columns; c < NPU_VECTOR_COLUMNS; c++)
            work->runs[part][c] = work->runs[part][0];
    v->job->storage->kernels.vectors(work);
    work->is_new = false;
}

/* Their sums lie anywhere. */
static void multiply_listed(vector_job *v, uint32_t *sums)
{
    npu_vectors *work = &v->work;
    for (uint32_t c = 0; c < work->columns; c++)
        work->sums[c] = work->mac->clear ? 0 : sums[v->homes[c]];
    multiply(v);
    for (uint32_t c = 0; c < work->columns; c++)
        sums[v->homes[c]] = work->sums[c];
    work->columns = 0;
}

static void multiply_any(vector_job *v, uint32_t *sums, npu_index_span groups)
{
    const npu_mac_job *job = v->job;
    uint32_t pitch = (uint32_t)job->storage->accumulators.pitch;
    v->work.columns = 0;
    for (uint32_t group = groups.begin; group < groups.end; group++) {
        for (uint32_t column = 0; column < job->mac->columns; column++) {
            uint32_t slot = v->work.columns++;
            for (int part = 0; part < NPU_MAC_PARTS; part++)
                v->work.runs[part][slot] = npu_mac_run(job, part, group, column, slot);
            v->homes[slot] = column * pitch + (group << v->split.group.shift);
            if (v->work.columns == NPU_VECTOR_COLUMNS)
                multiply_listed(v, sums);
        }
    }
    if (v->work.columns)
        multiply_listed(v, sums);
}

static void list_runs(vector_job *v, int part, uint32_t first_group, uint32_t column)
{
    const npu_stream *stream = &v->job->parts[part];
    const uint8_t **runs = v->work.runs[part];
    if (stream->walk && stream->in_place) {
        const uint32_t *starts = stream->space->group_starts + first_group;
        uint32_t offset = stream->space->lines[column].start.offset;
        const uint8_t *ocm = stream->ocm;
        for (size_t c = 0, count = v->work.columns; c < count; c++)
            runs[c] = ocm + (starts[c] + offset);
    } else if (stream->walk) {
        for (uint32_t c = 0; c < v->work.columns; c++)
            runs[c] = npu_mac_run(v->job, part, first_group + c, column, c);
    }
}

/* Each PE is a group, so that one column of many groups has adjacent sums. */
static void multiply_adjacent(vector_job *v, uint32_t *sums, uint32_t groups)
{
    npu_vectors *work = &v->work;
    for (uint32_t first = 0; first < groups; first += NPU_VECTOR_COLUMNS) {
        work->columns = (uint32_t)npu_min(NPU_VECTOR_COLUMNS, groups - first);
        for (uint32_t column = 0; column < work->mac->columns; column++) {
            uint32_t *home = sums + column * v->job->storage->accumulators.pitch + first;
            for (int part = 0; part < NPU_MAC_PARTS; part++)
                list_runs(v, part, first, column);
            if (work->mac->clear)
                memset(work->sums, 0, sizeof work->sums);
            else
                memcpy(work->sums, home, work->columns * sizeof *home);
            multiply(v);
            memcpy(home, work->sums, work->columns * sizeof *home);
        }
    }
}

/* With the operand that the first of the groups holds, or for a multicast the first of all. */
static void multiply_groups(vector_job *v, uint32_t window, uint32_t lane, npu_index_span groups)
{
    const npu_mac_job *job = v->job;
    uint32_t first_pe = lane << v->split.lane.shift;
    uint32_t *sums = npu_array_data_sums(job->storage, window * job->mac->columns) + first_pe;
    read_operand(v, window, first_pe | groups.begin << v->split.group.shift);
    if (!v->split.group.shift && groups.end - groups.begin >= NPU_VECTOR_COLUMNS / 2)
        multiply_adjacent(v, sums, groups.end);
    else
        multiply_any(v, sums, groups);
}

void npu_mac_vectors(const npu_mac_job *job)
{
    const npu_workspace *space = &job->storage->space;
    vector_job v = {job, npu_walk_split(job->walk, job->storage->lrm.pes),
                    .work = {.mac = job->mac, .operand = space->packed, .room = space->turned}};
    uint32_t groups = job->walk->groups.count, together = job->multicast ? groups : 1;
    for (uint32_t window = 0; window < job->windows; window++)
        for (uint32_t lane = 0; lane < job->lanes[window]; lane++)
            for (uint32_t group = 0; group < groups; group += together)
                multiply_groups(&v, window, lane, (npu_index_span){group, group + together});
}
