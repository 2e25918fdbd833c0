/* The columns of a MAC's stream or table, each as one run of bytes. */
#ifndef NPU_SIM_HOST_STREAM_H
#define NPU_SIM_HOST_STREAM_H

#include "sim/host/storage.h"

typedef struct {
    const uint8_t *ocm;
    const npu_pattern_walk *walk;
    const npu_column_space *space;
    bool in_place;                            /* every column is a run in the OCM already */
    size_t first_lines[NPU_ACCUMULATORS + 1]; /* of each column, in space->lines */
} npu_stream;

void npu_stream_init(npu_stream *stream, const uint8_t *ocm, const npu_column_space *space,
                     const npu_pattern_walk *walk, uint32_t columns);

void npu_stream_gather(const npu_stream *stream, uint32_t group, uint32_t column, uint8_t *run);

/* Where the column lies in the OCM, or else its copy at `run`. */
static inline const uint8_t *npu_stream_column(const npu_stream *stream, uint32_t group,
                                               uint32_t column, uint8_t *run)
{
    const npu_column_space *space = stream->space;
    if (stream->in_place)
        return stream->ocm + (space->group_starts[group] + space->lines[column].start.offset);
    npu_stream_gather(stream, group, column, run);
    return run;
}

#endif
