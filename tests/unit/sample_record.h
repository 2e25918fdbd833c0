/* A made-up run whose figures can be worked out by hand. */
#ifndef NPU_TESTS_SAMPLE_RECORD_H
#define NPU_TESTS_SAMPLE_RECORD_H

#include <math.h>

#include "prof/record/record.h"
#include "tests/unit/scratch.h"

/* 2,000 cycles of QC-U at 1GHz and 64GBps: an int8 region of 1,000 cycles, named `name`, an fp32
 * region of 900, and 100 outside both. */
static inline npu_record sample_record(const char *name, const char *tag)
{
    const char *nodes[] = {name, "relu"};
    const npu_region_info regions[] = {
        {.name = "default"},
        {.name = name, .nodes = nodes, .node_count = 2, .precision = NPU_I8, .macs = 16384 * 500},
        {.name = "head", .precision = NPU_F32, .macs = 1024 * 90},
    };
    npu_program_info info = {.model_name = name,
                             .precision = NPU_I8,
                             .batch_size = 2,
                             .hw = npu_hw_default(),
                             .summary.network_macs = regions[1].macs + regions[2].macs,
                             .regions = regions,
                             .region_count = 3};
    info.hw.clock_ghz = 1;
    info.hw.ext_rd_gbps = 64;

    npu_region_profile measured[] = {
        {.cycles[NPU_CAUSE_SCALAR] = 100, .activity.count[NPU_COUNT_INSTRUCTIONS] = 100},
        {.cycles = {[NPU_CAUSE_MAC] = 600, [NPU_CAUSE_DATA_OCM] = 400},
         .activity.count[NPU_COUNT_MAC_INT8] = regions[1].macs},
        {.cycles = {[NPU_CAUSE_MAC] = 100, [NPU_CAUSE_DATA_EXTERNAL] = 800},
         .activity.count[NPU_COUNT_EXT_RD_BYTES] = 64 * 720},
    };
    static npu_span spans[] = {{100, 1100, 1000, 1, NPU_UNIT_REGION, 0},
                               {1100, 2000, 900, 2, NPU_UNIT_REGION, 0},
                               {900, 1700, 720, 2, NPU_UNIT_DMA_LOAD, 0}};
    npu_activity bins[] = {measured[1].activity, measured[2].activity};
    bins[0].count[NPU_COUNT_INSTRUCTIONS] = 100;
    npu_profile profile = {2000, 1, 3, measured, spans, 3, bins, 2, .bin_cycles = 1024};

    npu_port_record ports[] = {{false, name, "float32", "2x3", "seeded random"},
                               {true, "y", "int64", "scalar", "7"}};
    npu_run_identity identity = {
        "model.onnx", "1.2.3", tag, &info,
        &info.hw,     ports,   2,   .settings = {.seed = 5, .target_fps = NAN}};
    npu_record record;
    npu_record_begin(scratch_scope(), &record, &identity);
    npu_record_measure(scratch_scope(), &record, &info, &profile, NULL);
    return record;
}

#endif
