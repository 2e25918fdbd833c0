/* The hardware description that the compiler, the simulator and the power model share. */
#ifndef NPU_HW_HW_H
#define NPU_HW_HW_H

#include <stdint.h>

#include "base/error.h"
#include "base/units.h"
#include "hw/dram.h"

/* Fixed by the architecture. */
enum {
    NPU_MAX_CORES = 16,
    NPU_ACCUMULATORS = 64,
    NPU_OCM_BANK_BYTES = 16, /* there are array_size banks */
    NPU_FLOW_PORT_BYTES = 4, /* a cycle, into or out of each LRM */
    NPU_DESCRIPTOR_QUEUE = 8,
    NPU_STREAM_ENTRIES = 4,
    NPU_FLOW_QUEUE = 16,
    NPU_DMA_QUEUE = 64, /* in each direction */
};

/* The control core's 32-bit addresses: external memory lies below the OCM window. */
#define NPU_OCM_WINDOW 0xE0000000u
#define NPU_LRM_WINDOW 0xF0000000u
#define NPU_WINDOW_MASK 0x0FFFFFFFu

/* All that generated code may depend on. */
typedef struct {
    int64_t array_size;
    int64_t macs_per_pe;
    int64_t lrm_bytes;
    int64_t ocm_bytes;
    int64_t num_cores;
} npu_structure;

/* In cycles. */
typedef struct {
    int64_t pipeline_stages;   /* 7 */
    int64_t branch_penalty;    /* 3 */
    int64_t load_latency;      /* 2: the control core's own code and data */
    int64_t ocm_latency;       /* by its size: a control-core access, and the end of a flow */
    int64_t multiply_latency;  /* 3 */
    int64_t divide_latency;    /* 16: integer and float divide, square root */
    int64_t float_latency;     /* 3 */
    int64_t pe_divide_cycles;  /* 8: integer and float divide, square root */
    int64_t pe_special_cycles; /* 4: exp and log */
    int64_t pe_alu_cycles;     /* 1: any other lane arithmetic, and a requantize */
} npu_latencies;

typedef struct {
    npu_structure structure;
    npu_latencies latencies;
    double ext_rd_gbps; /* with a shared bus or DRAM, these two only report its peak */
    double ext_wr_gbps;
    double ext_gbps; /* of one bus for both; 0 for none */
    double ext_background_gbps;
    double ext_latency_ns;
    int64_t ext_requests_in_flight; /* for each core and direction */
    int64_t ext_requests_per_turn;  /* on a channel that several queues share */
    double clock_ghz;
    int64_t process_nm;
    double voltage; /* 0: follow the clock */
    double temperature_c;
    int64_t icache_bytes;
    int64_t icache_prefetch_lines;
    double ext_efficiency; /* the share of the peak that external memory sustains */
    double driver_ns, dispatch_ns;
    int64_t power_gating;
    double wake_ns;
    int64_t dram_channels;
    npu_dram dram;
} npu_hw;

npu_hw npu_hw_default(void);

/* Names the first impossible parameter and the values that would work. */
npu_status npu_hw_validate(const npu_hw *hw, npu_error *err);

static inline bool npu_hw_has_dram(const npu_hw *hw)
{
    return hw->dram.mtps != 0;
}

/* A quarter of the instruction cache, and at least 4kB. */
static inline int64_t npu_descriptor_cache_bytes(const npu_hw *hw)
{
    return hw->icache_bytes > 16384 ? hw->icache_bytes / 4 : 4096;
}

/* Whether reads and writes draw on one bandwidth. */
static inline bool npu_hw_shares_bus(const npu_hw *hw)
{
    return npu_hw_has_dram(hw) || hw->ext_gbps != 0;
}

/* Of external memory in one direction, background traffic included. */
double npu_hw_peak_gbps(const npu_hw *hw, bool write);

/* What it sustains of that, less the other masters' traffic. */
double npu_hw_sustained_gbps(const npu_hw *hw, bool write);

/* The cycles of an access to an OCM of this size, unless ocm_latency is given. */
int64_t npu_ocm_latency_for(int64_t ocm_bytes);

static inline bool npu_ocm_latency_follows_size(const npu_hw *hw)
{
    return hw->latencies.ocm_latency == npu_ocm_latency_for(hw->structure.ocm_bytes);
}

/* One row for each field of npu_hw. Keys are stored in files, so they never change. */
typedef struct {
    const char *key;
    npu_quantity quantity;
    size_t offset;
    bool is_real;             /* a double; otherwise an int64_t */
    double initial, min, max; /* `initial` is allowed even outside the range */
    double step;              /* values are multiples of it; 0 for any */
    const int *choices;       /* the only values, ended by 0; or NULL */
    const char *doc;
} npu_hw_parameter;

extern const npu_hw_parameter npu_hw_parameters[];
extern const size_t npu_hw_parameter_count; /* at most 64 */

/* Keys match as in npu_same_name. NULL if there is no such key. */
const npu_hw_parameter *npu_hw_find(const char *key);

/* Whether it is one of those that `dram` sets. Their keys start with NPU_DRAM_PREFIX. */
static inline bool npu_describes_dram(const npu_hw_parameter *parameter)
{
    return parameter->offset - offsetof(npu_hw, dram) < sizeof(npu_dram);
}

/* Whether this kind of external memory has a use for it. */
bool npu_hw_uses(const npu_hw *hw, const npu_hw_parameter *parameter);

/* In the unit of the parameter's quantity: sizes are in bytes. */
double npu_hw_get(const npu_hw *hw, const npu_hw_parameter *parameter);

/* Whether it has the value that it would have if nobody gave one. */
bool npu_hw_is_usual(const npu_hw *hw, const npu_hw_parameter *parameter);
bool npu_same_hardware(const npu_hw *a, const npu_hw *b);

/* These check the value, and change nothing if it is impossible. */
npu_status npu_hw_set(npu_hw *hw, const npu_hw_parameter *parameter, double value, npu_error *err);
npu_status npu_hw_set_text(npu_hw *hw, const npu_hw_parameter *parameter, const char *text,
                           npu_error *err);

/* What npu_hw_set_text reads back exactly: "16MB". */
npu_phrase npu_hw_text(const npu_hw *hw, const npu_hw_parameter *parameter);

/* The values that work: "32kB to 256MB", "8, 16 or 32". */
npu_phrase npu_hw_range_text(const npu_hw_parameter *parameter);

/* That pass to and from an OCM's banks in a cycle. */
static inline int64_t npu_ocm_port_bytes(const npu_structure *structure)
{
    return structure->array_size * NPU_OCM_BANK_BYTES;
}

static inline int64_t npu_pe_count(const npu_structure *structure)
{
    return structure->array_size * structure->array_size;
}

#endif
