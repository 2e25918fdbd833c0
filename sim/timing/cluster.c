#include "sim/timing/cluster.h"

#include <stdlib.h>

#include "mem/requests.h"
#include "sim/timing/core_timing.h"

/* Programs all use the same addresses. Each core's are moved this far apart, so that DRAM does not
 * find two programs in one row. */
enum { CORE_ADDRESS_BITS = 44 };

typedef struct {
    npu_core_timing timing;
    npu_event_decoder decoder;
    uint64_t address_offset;
    npu_event *batch; /* of which [first, end) have not issued */
    size_t first, end, capacity;
    bool drained;
} running_program;

struct npu_cluster {
    npu_hw hw;
    npu_fabric *fabric;
    running_program *cores[NPU_MAX_CORES]; /* NULL where idle */
};

npu_status npu_cluster_create(npu_cluster **out, const npu_hw *hw, npu_error *err)
{
    *out = NULL;
    NPU_TRY(npu_hw_validate(hw, err));
    npu_cluster *cluster = calloc(1, sizeof *cluster);
    if (cluster)
        *cluster = (npu_cluster){.hw = *hw, .fabric = npu_fabric_create(hw)};
    if (!cluster || !cluster->fabric) {
        free(cluster);
        return npu_fail_memory(err);
    }
    *out = cluster;
    return NPU_OK;
}

static void vacate(npu_cluster *cluster, size_t core)
{
    running_program *program = cluster->cores[core];
    if (program) {
        npu_core_timing_free(&program->timing);
        free(program->batch);
    }
    free(program);
    cluster->cores[core] = NULL;
}

void npu_cluster_free(npu_cluster *cluster)
{
    if (!cluster)
        return;
    for (size_t core = 0; core < NPU_MAX_CORES; core++)
        vacate(cluster, core);
    npu_fabric_free(cluster->fabric);
    free(cluster);
}

npu_status npu_cluster_start(npu_cluster *cluster, size_t core, int64_t cycle,
                             const npu_recording *recording, size_t region_count, npu_error *err)
{
    running_program *program = cluster->cores[core] = calloc(1, sizeof *program);
    if (!program || !npu_core_timing_init(&program->timing, &cluster->hw, cluster->fabric, core) ||
        !npu_ledger_init(&program->timing.ledger, region_count ? region_count : 1, NULL)) {
        vacate(cluster, core);
        return npu_fail_memory(err);
    }
    npu_core_timing_start_at(&program->timing, cycle);
    const npu_writer *bytes = &recording->cores[0].bytes;
    npu_event_decoder_init(&program->decoder, bytes->data, bytes->size, core);
    program->address_offset = (uint64_t)core << CORE_ADDRESS_BITS;
    return NPU_OK;
}

static npu_status keep_batch(void *user, const npu_event *events, size_t count, npu_error *err)
{
    running_program *program = user;
    if (count > program->capacity) {
        npu_event *grown = realloc(program->batch, count * sizeof *grown);
        if (!grown)
            return npu_fail_memory(err);
        program->batch = grown;
        program->capacity = count;
    }
    for (size_t i = 0; i < count; i++) {
        program->batch[i] = events[i];
        if (npu_is_transfer(events[i].kind))
            program->batch[i].dma.address += program->address_offset;
    }
    program->first = 0;
    program->end = count;
    return NPU_OK;
}

/* Until it is drained or awaits memory. */
static npu_status run_alone(running_program *program, npu_error *err)
{
    npu_core_timing *timing = &program->timing;
    npu_event_sink sink = {.consume = keep_batch, .user = program};
    while (program->first < program->end || program->decoder.reader.left) {
        if (program->first == program->end)
            NPU_TRY(npu_events_decode(&program->decoder, sink, err));
        size_t done;
        NPU_TRY(npu_core_timing_run(timing, program->batch + program->first,
                                    program->end - program->first, &done, err));
        program->first += done;
        if (timing->state == NPU_CORE_AT_BARRIER)
            npu_core_timing_release(timing, timing->now);
        else if (program->first < program->end)
            return NPU_OK;
    }
    program->drained = npu_core_timing_drain(timing);
    return NPU_OK;
}

static void count_bytes(npu_program_end *end, const npu_ledger *ledger)
{
    for (size_t i = 0; i < ledger->region_count; i++) {
        end->ext_rd_bytes += ledger->regions[i].activity.count[NPU_COUNT_EXT_RD_BYTES];
        end->ext_wr_bytes += ledger->regions[i].activity.count[NPU_COUNT_EXT_WR_BYTES];
    }
}

/* Memory moves on no further than the first known end, because another program may start there. */
npu_status npu_cluster_advance(npu_cluster *cluster, int64_t limit, npu_program_end *end,
                               npu_error *err)
{
    *end = (npu_program_end){.cycle = limit};
    for (bool timed = true; timed;) {
        timed = false;
        bool awaited = false;
        for (size_t core = 0; core < NPU_MAX_CORES; core++) {
            running_program *program = cluster->cores[core];
            if (!program)
                continue;
            if (!program->drained)
                NPU_TRY(run_alone(program, err));
            awaited |= !program->drained;
            int64_t cycle = program->timing.ledger.charged;
            if (program->drained && (cycle < end->cycle || (cycle == end->cycle && !end->found)))
                *end = (npu_program_end){.found = true, .core = core, .cycle = cycle};
        }
        if (awaited)
            NPU_TRY(npu_fabric_advance_until(cluster->fabric, end->cycle, &timed, err));
    }
    if (end->found) {
        count_bytes(end, &cluster->cores[end->core]->timing.ledger);
        vacate(cluster, end->core);
    }
    return NPU_OK;
}
