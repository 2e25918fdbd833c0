/* What execution tells the timing model: one untimed event for each instruction. Nothing in an
 * event depends on more of the hardware than npu_structure, which is why a trace can be replayed.
 */
#ifndef NPU_HW_EVENT_H
#define NPU_HW_EVENT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

typedef enum {
    /* The control core alone. */
    NPU_EVENT_SCALAR,
    NPU_EVENT_MULTIPLY,
    NPU_EVENT_DIVIDE, /* and square root */
    NPU_EVENT_FLOAT,
    NPU_EVENT_MEMORY,     /* a load or store of its own code and data */
    NPU_EVENT_OCM_ACCESS, /* a load or store in OCM */
    NPU_EVENT_JUMP,       /* a jump or taken branch */
    /* The array; these use `work`. */
    NPU_EVENT_LANE_INT,
    NPU_EVENT_LANE_MULTIPLY,
    NPU_EVENT_LANE_FLOAT,
    NPU_EVENT_LANE_DIVIDE,  /* and square root */
    NPU_EVENT_LANE_SPECIAL, /* exp and log */
    NPU_EVENT_LANE_MEMORY,
    NPU_EVENT_LANE_LINK, /* a neighbour move, a reduction or a read by the control core */
    NPU_EVENT_MAC,
    NPU_EVENT_REQUANT,
    /* Flows; these use `work`. */
    NPU_EVENT_FILL,
    NPU_EVENT_DRAIN,
    /* These use `dma`. */
    NPU_EVENT_DMA_LOAD,
    NPU_EVENT_DMA_STORE,
    /* These use `value`: the transfers that may stay outstanding, or the region. */
    NPU_EVENT_WAIT_ARRAY,
    NPU_EVENT_WAIT_FLOW,
    NPU_EVENT_WAIT_LOAD,
    NPU_EVENT_WAIT_STORE,
    NPU_EVENT_BARRIER,
    NPU_EVENT_REGION,
    NPU_EVENT_EXIT, /* a core's last instruction */
    /* A launch. Only the first two are instructions. */
    NPU_EVENT_LAUNCH,
    NPU_EVENT_WAVE,       /* uses `wave`; its registers are the PEs' */
    NPU_EVENT_WAVE_LOAD,  /* a burst of the instruction before; uses `dma` */
    NPU_EVENT_WAVE_STORE, /* the same */
    NPU_EVENT_LAUNCH_END, /* `value` is the bytes of the deepest stack */
    NPU_EVENT_KINDS
} npu_event_kind;

enum { NPU_DMA_DIMS = 3, NPU_EVENT_REGISTERS = 64 };

/* docs/timing.md has the terms of these three. Zeros make them equally long, since work is compared
 * as bytes. */
typedef struct {
    uint32_t locate;        /* cycles to find the first item */
    uint32_t tail;          /* cycles of the LRM's port after a fill's last beat */
    uint32_t indexed_items; /* of each PE, before which an index is read */
    uint32_t zero;
} npu_flow_pace;

typedef struct {
    uint32_t entries;
    uint32_t fetch_cycles;  /* of the stream engine, if nothing holds it up */
    uint32_t scalings : 24; /* rounds that scale a block, of each column */
    uint32_t repeats : 8;   /* steps that keep a broadcast operand, after the first */
    uint8_t sums, round;    /* accumulators: all that are in use, and those of a full entry */
    uint8_t widens : 1;     /* the stream has fewer bits than the MAC */
    uint8_t chain : 7;      /* fused multiply-adds in a step; 0 for integers */
    uint8_t locate : 7, is_serial : 1;
} npu_stream_pace;

typedef struct {
    uint32_t float_levels; /* of a reduction, each of which takes a float operation's latency */
    uint32_t zeros[3];
} npu_link_pace;

typedef struct {
    uint32_t steps;      /* cycles of the array, or of the flow engine, if nothing holds it up;
                          * 1 for the kinds whose length is in npu_latencies */
    uint32_t bus_cycles; /* in which it has the OCM's banks */
    uint32_t ocm_bytes;  /* a multicast byte counts once */
    uint32_t active_pes;
    uint64_t operations; /* over all PEs: MACs, requantizes, lane operations or link hops */
    uint64_t lrm_bytes;  /* over all PEs */
    union {
        npu_stream_pace stream;
        npu_flow_pace flow;
        npu_link_pace link;
    };
} npu_work;

/* The external side of a transfer: runs of bytes at address + sum(index[d] * stride[d]), with
 * dimension 0 the slowest. */
typedef struct {
    uint64_t address;
    uint32_t run_bytes;
    uint32_t region; /* that is charged the bytes; 0 for the current one */
    uint32_t count[NPU_DMA_DIMS];
    uint32_t stride[NPU_DMA_DIMS];
} npu_dma_extent;

/* A transfer's pieces of runs that lie in one row of the OCM, and the rows that it enters. */
typedef struct {
    uint32_t segments, rows;
} npu_dma_ocm_side;

/* The descriptor unit's work on an instruction. */
typedef struct {
    uint8_t lines; /* that hold the descriptor; 0 if it is not known, and so takes no time */
    uint8_t records, divisions;
    uint8_t is_cached;
} npu_descriptor_work;

/* Traces store these numbers. */
typedef enum {
    NPU_WAVE_INT, /* and jumps */
    NPU_WAVE_MULTIPLY,
    NPU_WAVE_FLOAT,
    NPU_WAVE_DIVIDE,
    NPU_WAVE_SPECIAL,
    NPU_WAVE_MEMORY,   /* that reaches neither of the next two */
    NPU_WAVE_CONSTANT, /* the program's read-only data, and not local memory */
    NPU_WAVE_LOCAL,
    NPU_WAVE_FENCE,
    NPU_WAVE_BARRIER,
    NPU_WAVE_UNITS
} npu_wave_unit;

/* One instruction of a wave of work-items. */
typedef struct {
    uint16_t unit;
    uint16_t redirected;    /* it does not follow the previous one in memory */
    uint16_t loads;         /* bursts that may still be incomplete when it issues */
    uint16_t active, items; /* the work-items that execute it, and those of the wave */
    uint16_t steps, bus_cycles;
    uint16_t lrm_bytes, ocm_lines;
    /* Beyond what contiguous addresses would take. They are for the profile, and cost no more. */
    uint16_t conflict_cycles, excess_requests;
} npu_wave_work;

typedef struct {
    uint8_t kind;
    union {
        uint8_t dtype;     /* of a MAC's LRM operand */
        uint8_t predicate; /* of a lane instruction */
    };
    /* Control-core registers, for the scoreboard: 0 none, 1-31 x1-x31, 32-63 f0-f31. */
    uint8_t writes;
    uint8_t reads[4];
    uint8_t core;
    union {
        /* A lane instruction's result and sources in the PEs, numbered as above. */
        uint8_t lane_registers[4];
        npu_descriptor_work decoding;
    };
    uint32_t pc;
    union {
        npu_work work;
        struct {
            npu_dma_extent dma;
            npu_dma_ocm_side ocm_side; /* zeros for a wave's burst */
        };
        npu_wave_work wave;
        uint32_t value;
    };
    uint32_t descriptor_line; /* the first of `decoding` */
} npu_event;

static inline bool npu_runs_on_lanes(unsigned kind)
{
    return kind >= NPU_EVENT_LANE_INT && kind <= NPU_EVENT_LANE_LINK;
}

static inline bool npu_has_descriptor(unsigned kind)
{
    return kind >= NPU_EVENT_MAC && kind <= NPU_EVENT_DMA_STORE;
}

static inline bool npu_event_registers_exist(const npu_event *event)
{
    const uint8_t *reads = event->reads;
    return (event->writes | reads[0] | reads[1] | reads[2] | reads[3]) < NPU_EVENT_REGISTERS;
}

/* Takes each core's events in program order. Those of one call are all of one core, and are
 * borrowed for the call. */
typedef struct {
    npu_status (*consume)(void *user, const npu_event *events, size_t count, npu_error *err);
    void *user;
    /* Optional: whether more events of this core would only be stored until those of another
     * arrive. Heeding it bounds the sink's memory, and changes no result. */
    bool (*is_full)(const void *user, size_t core);
    /* Optional: the first cycle in which the core's next instruction can issue. False if that
     * depends on events of other cores, and the sink is then full for this one until it is known.
     */
    bool (*cycle)(void *user, size_t core, int64_t *cycle);
} npu_event_sink;

#endif
