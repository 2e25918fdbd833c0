/* One operand meets many columns, as in a matrix-vector product. The columns are read where they
 * lie, and widened as they are multiplied. This can do any MAC. */
#include "sim/host/mac_job.h"

typedef struct {
    const npu_mac_job *job;
    npu_pe_split split;
    npu_vectors work;
    uint32_t homes[NPU_PANEL]; /* of each column's sum, from that of the operand's lane */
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
    const npu_mac_job *job = v->job;
    const npu_array_data *storage = job->storage;
    uint32_t size = (uint32_t)npu_dtype_bytes(job->mac->lrm_type);
    for (uint32_t k = 0; k < job->mac->depth; k++)
        storage->space.packed[k] =
            operand_at(job->mac, npu_lrm_at(&storage->lrm, pe, job->addresses[window] + k * size));
    v->work.is_new = true;
}

static void multiply(vector_job *v, uint32_t *sums)
{
    npu_vectors *work = &v->work;
    for (uint32_t c = 0; c < NPU_PANEL; c++)
        work->sums[c] = c < work->columns && !work->mac->clear ? sums[v->homes[c]] : 0;
    for (uint32_t c = work->columns; c < NPU_PANEL; c++)
        for (int part = 0; part < NPU_MAC_PARTS; part++)
            work->runs[part][c] = work->runs[part][0];
    v->job->storage->kernels.vectors(work);
    for (uint32_t c = 0; c < work->columns; c++)
        sums[v->homes[c]] = work->sums[c];
    work->columns = 0;
    work->is_new = false;
}

/* With the operand that the first of the groups holds, or for a multicast the first of all. */
static void multiply_groups(vector_job *v, uint32_t window, uint32_t lane, npu_index_span groups)
{
    const npu_mac_job *job = v->job;
    uint32_t columns = job->mac->columns, pitch = (uint32_t)job->storage->accumulators.pitch;
    uint32_t *sums =
        npu_array_data_sums(job->storage, window * columns) + (lane << v->split.lane.shift);
    read_operand(v, window, lane << v->split.lane.shift | groups.begin << v->split.group.shift);
    for (uint32_t group = groups.begin; group < groups.end; group++) {
        for (uint32_t column = 0; column < columns; column++) {
            uint32_t slot = v->work.columns++;
            for (int part = 0; part < NPU_MAC_PARTS; part++)
                v->work.runs[part][slot] = npu_mac_run(job, part, group, column, slot);
            v->homes[slot] = column * pitch + (group << v->split.group.shift);
            if (v->work.columns == NPU_PANEL)
                multiply(v, sums);
        }
    }
    if (v->work.columns)
        multiply(v, sums);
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
