/* What the timing model measured: cycles by cause and activity counts, by region and over time. */
#ifndef NPU_HW_PROFILE_H
#define NPU_HW_PROFILE_H

#include <stddef.h>
#include <stdint.h>

#include "base/dtype.h"
#include "hw/hw.h"

typedef enum {
    NPU_CAUSE_MAC,
    NPU_CAUSE_ALU,
    NPU_CAUSE_SCALAR,
    NPU_CAUSE_DATA_ARRAY,
    NPU_CAUSE_DATA_OCM,
    NPU_CAUSE_DATA_EXTERNAL,
    NPU_CAUSE_SYNC,
    NPU_CAUSE_STALL,
    NPU_CAUSES
} npu_cause;

typedef enum {
    NPU_COUNT_INSTRUCTIONS,
    NPU_COUNT_MAC_INT8,
    NPU_COUNT_MAC_INT16,
    NPU_COUNT_MAC_FP16,
    NPU_COUNT_MAC_BF16,
    NPU_COUNT_MAC_FP32,
    NPU_COUNT_WIDENINGS, /* two for each byte that a MAC with a narrow stream fetches */
    NPU_COUNT_SCALINGS,  /* of a block's sum */
    NPU_COUNT_REQUANTS,
    NPU_COUNT_LANE_INT,
    NPU_COUNT_LANE_MULTIPLY,
    NPU_COUNT_LANE_FLOAT,
    NPU_COUNT_LANE_SPECIAL, /* divide, square root, exp and log */
    NPU_COUNT_PE_CYCLES,    /* in which a PE was not gated */
    NPU_COUNT_REGISTER_BYTES,
    NPU_COUNT_LRM_BYTES,
    NPU_COUNT_LINK_BYTES,
    NPU_COUNT_OCM_BYTES, /* through the array's port and the control core's; DMA adds the next two
                          */
    NPU_COUNT_EXT_RD_BYTES,
    NPU_COUNT_EXT_WR_BYTES,
    NPU_COUNT_DRAM_REQUESTS, /* these two are 0 without a DRAM device */
    NPU_COUNT_DRAM_ACTIVATES,
    NPU_COUNTERS
} npu_counter;

typedef struct {
    uint64_t count[NPU_COUNTERS];
} npu_activity;

/* What any plan must do for a region, beside its MACs and its compulsory bytes. */
typedef struct {
    uint64_t lane_operations; /* requantizing included */
    uint64_t bus_bytes;       /* of weights, inputs and outputs, between the OCM and the array */
    uint64_t written_bytes;   /* of outputs */
} npu_least_work;

/* What the compiler knows of a region. Region 0 is "default": all that lies outside markers. */
typedef struct {
    const char *name;
    const char *const *nodes; /* the ONNX nodes that it computes */
    size_t node_count;
    npu_dtype precision;       /* of its MACs, or else of its result */
    uint64_t macs;             /* the network's: idle lanes and tile padding are not work */
    uint64_t compulsory_bytes; /* weights and graph inputs that it is the first to read */
    uint64_t ocm_bytes;        /* the most that is in use while it runs */
    npu_least_work least;
    /* Its data may decide the timing, here or later. A timing-only run computes data until it first
     * enters a region without this. */
    bool decides_timing;
    bool work_varies; /* data decides how often it runs, so `macs` is for one pass */
    bool may_not_end; /* it is in a loop that data ends */
    /* It sends rows to experts. Where a timing-only run lacks the data, a load of the control core
     * leaves its register as it is, and the code has put an even routing there. */
    bool is_routed;
} npu_region_info;

typedef struct {
    uint64_t network_macs;
    uint64_t weight_bytes;
    uint64_t max_ocm_bytes;
    uint64_t max_lrm_bytes;
    uint64_t max_temp_ext_bytes;
    uint64_t min_ocm_bytes; /* the least OCM with which nothing spills */
} npu_compile_summary;

/* All that a report needs to know of a program. A compiled model and a trace both carry it. */
typedef struct {
    const char *model_name;
    uint64_t model_hash;
    npu_dtype precision; /* in which most MACs run */
    int64_t batch_size;
    bool steady_state;  /* all up to the first barrier is a warm-up, which makes no events */
    npu_hw hw;          /* what it was made for */
    int64_t idle_cores; /* the last of that hardware's, which are never started */
    npu_compile_summary summary;
    const npu_region_info *regions;
    size_t region_count;
} npu_program_info;

static inline const char *npu_region_name(const npu_program_info *info, uint32_t region)
{
    return info->region_count ? info->regions[region].name : "default";
}

typedef struct {
    uint64_t cycles[NPU_CAUSES];
    npu_activity activity;
} npu_region_profile;

static inline void npu_add_region_profile(npu_region_profile *sum, const npu_region_profile *more)
{
    for (int cause = 0; cause < NPU_CAUSES; cause++)
        sum->cycles[cause] += more->cycles[cause];
    for (int counter = 0; counter < NPU_COUNTERS; counter++)
        sum->activity.count[counter] += more->activity.count[counter];
}

typedef enum {
    NPU_UNIT_REGION, /* which region was current */
    NPU_UNIT_MAC,
    NPU_UNIT_ALU,
    NPU_UNIT_FLOW,
    NPU_UNIT_DMA_LOAD,
    NPU_UNIT_DMA_STORE,
    NPU_UNITS
} npu_unit;

/* Cycles [start, end) of one unit. To bound memory, a long run's neighbouring spans of one region
 * are merged, and `busy` is then less than the length. */
typedef struct {
    uint64_t start, end, busy;
    uint32_t region;
    uint8_t unit, core;
} npu_span;

/* What launches spent at some code. */
typedef struct {
    uint64_t cycles; /* waits included */
    uint64_t instructions;
    uint64_t active_items, masked_items; /* summed over the instructions */
    uint64_t conflict_cycles;
    uint64_t requests, excess_requests;
} npu_kernel_counts;

typedef struct {
    uint32_t pc;
    npu_kernel_counts counts;
} npu_site;

typedef struct {
    uint64_t cycles;
    size_t core_count, region_count;
    npu_region_profile *regions; /* [core * region_count + region] */
    npu_span *spans;
    size_t span_count;
    npu_activity *bins; /* of all cores; bin i covers cycles from i * bin_cycles */
    size_t bin_count;   /* at most 256 */
    uint64_t bin_cycles;
    npu_site *sites; /* each core's, in no order */
    size_t site_count;
    uint64_t stack_bytes; /* of the work-item that used most */
} npu_profile;

#endif
