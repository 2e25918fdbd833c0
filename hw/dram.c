#include "hw/dram.h"

#include <inttypes.h>

#include "base/math.h"

/* docs/dram.md gives the source of each figure. */
static const struct {
    const char *name;
    bool validated; /* against other simulators */
    npu_dram dram;
} presets[] = {
    /* clang-format off */
    {"none", false, {0}},
    {"lpddr4-3200", true, {
        .mtps = 3200, .bus_bits = 32, .burst_length = 16, .burst_clocks = 8,
        .bank_groups = 1, .banks_per_group = 8, .row_bytes = 4096,
        .group_interleave_bytes = 4096, .channel_interleave_bytes = 256, .queue_requests = 32,
        .cl = 32, .cwl = 18, .trcd = 29, .trp = 29, .tras = 68, .trfc = 288, .trefi = 6247,
        .tccd_s = 8, .tccd_l = 8, .trrd_s = 16, .trrd_l = 16, .tfaw = 64,
        .twr = 28, .trtp = 14, .twtr_s = 16, .twtr_l = 16, .trtrs = 2,
        .pj_per_bit = 8, .activate_pj = 2090}},
    {"lpddr4-3200-x16", false, {
        .mtps = 3200, .bus_bits = 16, .burst_length = 16, .burst_clocks = 8,
        .bank_groups = 1, .banks_per_group = 8, .row_bytes = 2048,
        .group_interleave_bytes = 2048, .channel_interleave_bytes = 256, .queue_requests = 32,
        .cl = 32, .cwl = 18, .trcd = 29, .trp = 29, .tras = 68, .trfc = 288, .trefi = 6247,
        .tccd_s = 8, .tccd_l = 8, .trrd_s = 16, .trrd_l = 16, .tfaw = 64,
        .twr = 28, .trtp = 14, .twtr_s = 16, .twtr_l = 16, .trtrs = 2,
        .pj_per_bit = 8, .activate_pj = 1045}},
    {"lpddr5-6400", true, {
        .mtps = 6400, .bus_bits = 16, .burst_length = 16, .burst_clocks = 2,
        .bank_groups = 4, .banks_per_group = 4, .row_bytes = 2048,
        .group_interleave_bytes = 64, .channel_interleave_bytes = 256, .queue_requests = 32,
        .cl = 17, .cwl = 9, .trcd = 15, .trp = 15, .tras = 34, .trfc = 168, .trefi = 3124,
        .tccd_s = 2, .tccd_l = 4, .trrd_s = 4, .trrd_l = 4, .tfaw = 16,
        .twr = 28, .trtp = 6, .twtr_s = 5, .twtr_l = 10, .trtrs = 2,
        .pj_per_bit = 7, .activate_pj = 1045}},
    {"lpddr5x-8533", true, {
        .mtps = 8533, .bus_bits = 16, .burst_length = 16, .burst_clocks = 2,
        .bank_groups = 4, .banks_per_group = 4, .row_bytes = 2048,
        .group_interleave_bytes = 64, .channel_interleave_bytes = 256, .queue_requests = 32,
        .cl = 23, .cwl = 12, .trcd = 20, .trp = 20, .tras = 46, .trfc = 224, .trefi = 4166,
        .tccd_s = 2, .tccd_l = 4, .trrd_s = 6, .trrd_l = 6, .tfaw = 22,
        .twr = 38, .trtp = 11, .twtr_s = 7, .twtr_l = 14, .trtrs = 2,
        .pj_per_bit = 6, .activate_pj = 1045}},
    {"ddr4-2400", true, {
        .mtps = 2400, .bus_bits = 64, .burst_length = 8, .burst_clocks = 4,
        .bank_groups = 4, .banks_per_group = 4, .row_bytes = 8192,
        .group_interleave_bytes = 64, .channel_interleave_bytes = 256, .queue_requests = 32,
        .cl = 17, .cwl = 12, .trcd = 17, .trp = 17, .tras = 39, .trfc = 420, .trefi = 9360,
        .tccd_s = 4, .tccd_l = 6, .trrd_s = 4, .trrd_l = 6, .tfaw = 26,
        .twr = 18, .trtp = 9, .twtr_s = 3, .twtr_l = 9, .trtrs = 1,
        .pj_per_bit = 9.84, .activate_pj = 4180}},
    {"hbm2e", true, {
        .mtps = 3200, .bus_bits = 64, .burst_length = 4, .burst_clocks = 2,
        .bank_groups = 4, .banks_per_group = 4, .row_bytes = 1024,
        .group_interleave_bytes = 64, .channel_interleave_bytes = 256, .queue_requests = 32,
        .cl = 23, .cwl = 8, .trcd = 23, .trp = 23, .tras = 55, .trfc = 416, .trefi = 6240,
        .tccd_s = 2, .tccd_l = 4, .trrd_s = 7, .trrd_l = 7, .tfaw = 24,
        .twr = 26, .trtp = 8, .twtr_s = 10, .twtr_l = 13, .trtrs = 2,
        .stacked = true, .pj_per_bit = 3.9, .activate_pj = 523}},
    {"hbm3", true, {
        .mtps = 6400, .bus_bits = 32, .burst_length = 8, .burst_clocks = 2,
        .bank_groups = 4, .banks_per_group = 4, .row_bytes = 1024,
        .group_interleave_bytes = 64, .channel_interleave_bytes = 256, .queue_requests = 32,
        .cl = 20, .cwl = 10, .trcd = 31, .trp = 26, .tras = 46, .trfc = 416, .trefi = 6240,
        .tccd_s = 2, .tccd_l = 4, .trrd_s = 4, .trrd_l = 5, .tfaw = 24,
        .twr = 33, .trtp = 9, .twtr_s = 7, .twtr_l = 10, .trtrs = 8,
        .stacked = true, .pj_per_bit = 3.5, .activate_pj = 523}},
    /* clang-format on */
};

const npu_dram *npu_dram_preset(const char *name)
{
    for (size_t i = 0; i < NPU_COUNT(presets); i++)
        if (npu_same_name(name, presets[i].name))
            return &presets[i].dram;
    return NULL;
}

/* NPU_COUNT(presets) for none of them. */
static size_t find_preset(const npu_dram *dram)
{
    size_t i = 0;
    while (i < NPU_COUNT(presets) &&
           (memcmp(dram, &presets[i].dram, offsetof(npu_dram, pj_per_bit)) != 0 ||
            dram->pj_per_bit != presets[i].dram.pj_per_bit ||
            dram->activate_pj != presets[i].dram.activate_pj))
        i++;
    return i;
}

const char *npu_dram_name(const npu_dram *dram)
{
    size_t i = find_preset(dram);
    return i < NPU_COUNT(presets) ? presets[i].name : "custom";
}

int64_t npu_dram_usual_channels(const npu_dram *dram)
{
    enum { STACK_BITS = 1024 };
    if (!dram->stacked || !dram->bus_bits)
        return 1;
    return npu_min(STACK_BITS / dram->bus_bits, NPU_MAX_DRAM_CHANNELS);
}

/* The validation is of the timings, under an address map of its own. */
static bool is_validated(npu_dram dram)
{
    for (size_t i = 0; i < NPU_COUNT(presets); i++) {
        dram.group_interleave_bytes = presets[i].dram.group_interleave_bytes;
        if (presets[i].validated && find_preset(&dram) == i)
            return true;
    }
    return false;
}

npu_phrase npu_dram_summary(const npu_dram *dram, int64_t channels, double peak_gbps)
{
    npu_phrase map =
        npu_phrase_of(", %" PRId64 "-byte group interleave", dram->group_interleave_bytes);
    return npu_phrase_of("%" PRId64 " channel%s of %" PRId64 " bits, %gGBps peak%s%s", channels,
                         channels == 1 ? "" : "s", dram->bus_bits, peak_gbps,
                         is_validated(*dram) ? "" : ", unvalidated",
                         dram->bank_groups > 1 ? map.text : "");
}

#define NAMED(member) #member, dram->member

static npu_status check_geometry(const npu_dram *dram, npu_error *err)
{
    const struct {
        const char *key;
        int64_t value;
    } powers[] = {{NAMED(bus_bits)},
                  {NAMED(burst_length)},
                  {NAMED(bank_groups)},
                  {NAMED(banks_per_group)},
                  {NAMED(row_bytes)},
                  {NAMED(group_interleave_bytes)},
                  {NAMED(channel_interleave_bytes)}};
    for (size_t i = 0; i < NPU_COUNT(powers); i++)
        if (powers[i].value & (powers[i].value - 1))
            return npu_fail(err, NPU_ERR_INVALID,
                            NPU_DRAM_PREFIX "%s is %" PRId64 "; expected a power of two",
                            powers[i].key, powers[i].value);
    if (dram->bus_bits / 8 * dram->burst_length > NPU_EXT_REQUEST_BYTES)
        return npu_fail(err, NPU_ERR_INVALID,
                        "dram_bus_bits and dram_burst_length make a burst of %" PRId64
                        " bytes; expected at most %d, so use more and narrower channels",
                        dram->bus_bits / 8 * dram->burst_length, NPU_EXT_REQUEST_BYTES);
    if (dram->bank_groups * dram->banks_per_group > NPU_MAX_DRAM_BANKS)
        return npu_fail(err, NPU_ERR_INVALID,
                        "dram_bank_groups and dram_banks_per_group make %" PRId64
                        " banks; expected at most %d",
                        dram->bank_groups * dram->banks_per_group, NPU_MAX_DRAM_BANKS);
    return NPU_OK;
}

npu_status npu_dram_check(const npu_dram *dram, npu_error *err)
{
    NPU_TRY(check_geometry(dram, err));
    const struct {
        const char *key;
        int64_t value;
        const char *least_key;
        int64_t least;
    } orders[] = {
        {NAMED(row_bytes), NAMED(group_interleave_bytes)},
        {NAMED(burst_length), NAMED(burst_clocks)},
        {NAMED(tras), NAMED(trcd)},
        {NAMED(tccd_s), NAMED(burst_clocks)},
        {NAMED(tccd_l), NAMED(tccd_s)},
        {NAMED(trrd_l), NAMED(trrd_s)},
        {NAMED(tfaw), NAMED(trrd_s)},
        {NAMED(twtr_l), NAMED(twtr_s)},
        /* With less, refreshes might never leave time for a request. */
        {NAMED(trefi), "trfc + trp + tras + trcd + trrd_l + tfaw + 1",
         dram->trfc + dram->trp + dram->tras + dram->trcd + dram->trrd_l + dram->tfaw + 1},
    };
    for (size_t i = 0; i < NPU_COUNT(orders); i++)
        if (orders[i].value < orders[i].least)
            return npu_fail(err, NPU_ERR_INVALID,
                            NPU_DRAM_PREFIX "%s is %" PRId64
                                            "; expected at least %s, which is %" PRId64,
                            orders[i].key, orders[i].value, orders[i].least_key, orders[i].least);
    return NPU_OK;
}
