/* What gpnpu and the test bench exchange: one file, which both map. It holds a job, then its
 * segments, then a count of cycles for each region, and then the segments' bytes. */
#ifndef NPU_RTL_BENCH_JOB_H
#define NPU_RTL_BENCH_JOB_H

#include <stdint.h>

/* The core's `fault` port, and then the bench's own reasons to stop. */
typedef enum {
    NPU_BENCH_HALTED,
    NPU_BENCH_ILLEGAL_INSTRUCTION,
    NPU_BENCH_BREAKPOINT,
    NPU_BENCH_LAUNCH,
    NPU_BENCH_TRAP,
    NPU_BENCH_SYSTEM_CALL,
    NPU_BENCH_STRAY_STORE,
    NPU_BENCH_STRAY_REGION,
    NPU_BENCH_PRINT_FROM_OCM,
    NPU_BENCH_TOO_LONG,
    NPU_BENCH_ENDINGS
} npu_bench_ending;

typedef struct {
    uint64_t address, size;
    uint64_t offset; /* of its bytes in the file */
    uint64_t is_writable;
} npu_bench_segment;

typedef struct {
    uint64_t clock_hertz, latency_picoseconds, requests_in_flight;
    uint64_t read_bytes_per_second, write_bytes_per_second;
    uint64_t most_cycles, segment_count, region_count;
    uint32_t entry, stack, constant_begin, constant_end;
    /* The bench writes the rest, and keeps `cycles` current as it goes. */
    volatile uint64_t cycles;
    uint32_t ending, pc, exit_status;
} npu_bench_job;

static inline npu_bench_segment *npu_bench_segments(npu_bench_job *job)
{
    return (npu_bench_segment *)(job + 1);
}

static inline uint64_t *npu_bench_region_cycles(npu_bench_job *job)
{
    return (uint64_t *)(npu_bench_segments(job) + job->segment_count);
}

#endif
