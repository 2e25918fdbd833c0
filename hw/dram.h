/* The description of a DRAM device with its controller, and the presets. */
#ifndef NPU_HW_DRAM_H
#define NPU_HW_DRAM_H

#include <stdint.h>

#include "base/text.h"

/* Fixed by the architecture. */
enum { NPU_EXT_REQUEST_BYTES = 64 };

#define NPU_DRAM_PREFIX "dram_"
#define NPU_DRAM_PRESET_NAMES                                                                      \
    "lpddr4-3200, lpddr4-3200-x16, lpddr5-6400, lpddr5x-8533, ddr4-2400, hbm2e, hbm3"

enum {
    NPU_MAX_DRAM_CHANNELS = 64,
    NPU_MAX_DRAM_GROUPS = 8,
    NPU_MAX_DRAM_BANKS = 64, /* in a channel */
    NPU_MAX_DRAM_QUEUE = 256,
};

/* Of one channel; all zero for none. npu_hw_parameters says what each is. */
typedef struct {
    int64_t mtps, bus_bits, burst_length, burst_clocks;
    int64_t bank_groups, banks_per_group, row_bytes;
    int64_t group_interleave_bytes, channel_interleave_bytes, queue_requests;
    int64_t cl, cwl, trcd, trp, tras, trfc, trefi, tccd_s, tccd_l, trrd_s, trrd_l, tfaw;
    int64_t twr, trtp, twtr_s, twtr_l, trtrs;
    int64_t stacked;
    double pj_per_bit, activate_pj;
} npu_dram;

/* Names match as in npu_same_name, and "none" is one. NULL if there is no such preset. */
const npu_dram *npu_dram_preset(const char *name);

/* That of the preset with these very values, or "custom". */
const char *npu_dram_name(const npu_dram *dram);

/* Those of one stack, or else 1. */
int64_t npu_dram_usual_channels(const npu_dram *dram);

/* "2 channels of 16 bits, 25.6GBps peak, unvalidated, 64-byte group interleave". */
npu_phrase npu_dram_summary(const npu_dram *dram, int64_t channels, double peak_gbps);

/* For a device whose values are each in range. Names the first that contradicts another. */
npu_status npu_dram_check(const npu_dram *dram, npu_error *err);

#endif
