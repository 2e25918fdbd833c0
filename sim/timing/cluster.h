/* The timing of cores that each run a program of their own, started at any time, and that contend
 * for external memory by the same rules as the cores of one program. */
#ifndef NPU_SIM_TIMING_CLUSTER_H
#define NPU_SIM_TIMING_CLUSTER_H

#include "sim/trace/recording.h"

typedef struct npu_cluster npu_cluster;

npu_status npu_cluster_create(npu_cluster **out, const npu_hw *hw, npu_error *err);
void npu_cluster_free(npu_cluster *cluster);

/* Starts core 0's events of a recording, which must last until they end, on an idle core. `cycle`
 * is no earlier than where npu_cluster_advance last stopped. */
npu_status npu_cluster_start(npu_cluster *cluster, size_t core, int64_t cycle,
                             const npu_recording *recording, size_t region_count, npu_error *err);

typedef struct {
    bool found;
    size_t core; /* which is idle again */
    int64_t cycle;
    uint64_t ext_rd_bytes, ext_wr_bytes;
} npu_program_end;

/* Stops where the first program ends, or in cycle `limit` if none has by then. After a failure the
 * cluster can only be freed. */
npu_status npu_cluster_advance(npu_cluster *cluster, int64_t limit, npu_program_end *end,
                               npu_error *err);

#endif
