/* The control core's state, and how it reaches memory and the host. */
#ifndef NPU_SIM_CORE_CORE_H
#define NPU_SIM_CORE_CORE_H

#include "base/id_map.h"
#include "isa/table.h"
#include "mem/external.h"
#include "mem/sharing.h"
#include "object/program.h"
#include "sim/array/datapath.h"
#include "sim/array/lanes.h"

/* The part of an event that follows from the instruction's word. */
enum { NPU_EVENT_HEAD_BYTES = offsetof(npu_event, pc) };

typedef struct {
    uint32_t tag; /* its address + 1, or 0 */
    npu_insn insn;
    uint8_t event_head[NPU_EVENT_HEAD_BYTES];
} npu_decoded;

/* Code cannot be written, so a decoded instruction stays right until another takes its slot. */
enum { NPU_DECODED_SLOTS = 2048 };

/* Most of a compiled model's instructions run only once, but have the words of an earlier one. */
typedef struct {
    uint64_t words;
    npu_decoded decoded;
} npu_known_words;

enum { NPU_KNOWN_WORDS_BITS = 9 };

typedef struct npu_lockstep npu_lockstep;

typedef struct npu_checker npu_checker;

typedef struct npu_hot_code npu_hot_code;

/* Why the instruction at `pc` has been left undone. */
typedef enum {
    NPU_NO_PAUSE,
    NPU_PAUSE_FOR_CYCLE,
    NPU_PAUSE_AT_BREAKPOINT,
    NPU_PAUSE_FOR_DATA, /* for good: the registers no longer mean anything */
} npu_pause;

typedef struct npu_core {
    uint32_t registers[NPU_REGISTERS];
    uint32_t pc; /* after a failure, of the instruction that failed */
    uint32_t fcsr;
    uint64_t retired;
    bool reserved; /* by lr.w */
    uint32_t reservation;
    uint32_t region, region_count;
    uint8_t number;
    bool stopped; /* at a barrier, or for good */
    bool exited;
    int exit_status;
    bool timing_only;
    /* The regions, if it is to be timing-only from the first that does not decide the timing. */
    const npu_region_info *skips_from;
    npu_pause pause;
    bool resumes;  /* the instruction at `pc` has had its pause */
    int64_t cycle; /* which the machine sets before a read of the counter resumes */
    npu_console console;

    const npu_program *program;
    npu_segment constants; /* whose descriptors are cached */
    npu_external *external;
    npu_sharing *sharing; /* NULL if hazards between cores are not looked for */
    const npu_piece *recent_code, *recent_data; /* NULL at first */
    /* Pieces in which no access can be a hazard, by npu_direct_slot; or NULL. DMA clears them. */
    const npu_piece *direct[2];
    npu_checker *checker; /* NULL unless memory never written is looked for */
    npu_datapath *datapath;
    npu_lanes lanes;
    npu_lockstep *lockstep; /* NULL until the first launch */
    bool launching;         /* the PEs are running a kernel, and `pc` is theirs */
    bool tells_passages;    /* the sink takes them, and nothing counts single instructions */
    npu_id_map passages;    /* by address */
    struct {
        uint32_t first, end;
    } refused;              /* the latest one's addresses, whose instructions go one by one */
    npu_hot_code *hot_code; /* NULL until it is first hot */
    bool is_hot;            /* its latest instructions have concerned nothing else */
    npu_decoded decoded[NPU_DECODED_SLOTS];
    npu_known_words known[1 << NPU_KNOWN_WORDS_BITS];
} npu_core;

enum { NPU_FRM_SHIFT = 5, NPU_OPCODE_MASK = 0x7f };

/* The dynamic mode, which may not exist. */
static inline unsigned npu_core_rounding(const npu_core *core)
{
    return core->fcsr >> NPU_FRM_SHIFT;
}

/* The mode that an instruction's field stands for. */
static inline unsigned npu_core_rounding_of(const npu_core *core, unsigned field)
{
    return field == NPU_DYNAMIC ? npu_core_rounding(core) : field;
}

/* Code goes back and forth between its stack and its other data. */
static inline size_t npu_direct_slot(uint32_t address)
{
    return address >= NPU_STACK_BOTTOM;
}

static inline npu_status npu_core_lacks_data(npu_core *core)
{
    core->pause = NPU_PAUSE_FOR_DATA;
    return NPU_OK;
}

/* Whether the word at `pc` is a lane instruction's prefix, if it lies in the code last fetched. */
static inline bool npu_core_is_at_lanes(const npu_core *core)
{
    const npu_piece *code = core->recent_code;
    return code && code->flags & NPU_PIECE_CODE && npu_piece_holds(code, core->pc, 4) &&
           (*npu_piece_at(code, core->pc) & NPU_OPCODE_MASK) == NPU_PREFIX_OPCODE;
}

/* Decodes the instruction at `pc`. */
npu_status npu_core_fetch(npu_core *core, uint32_t pc, npu_decoded *decoded, npu_error *err);

/* Its own accesses, of 1 to 4 bytes. One that reaches the OCM changes the event's kind. */
npu_status npu_core_load(npu_core *core, uint32_t address, uint32_t size, uint32_t *value,
                         npu_event *event, npu_error *err);
npu_status npu_core_store(npu_core *core, uint32_t address, uint32_t size, uint32_t value,
                          npu_event *event, npu_error *err);

/* Sets *bytes to `size` bytes of external memory or OCM, which the host may then read. These
 * accesses all pause the core, and give no bytes, for data that a timing-only run has skipped. */
npu_status npu_core_view(npu_core *core, uint32_t address, uint32_t size, uint8_t **bytes,
                         npu_error *err);

/* Linux's `write` and `exit`. */
npu_status npu_core_system_call(npu_core *core, npu_event *event, npu_error *err);

/* Points the operands at the descriptor at `address`. */
npu_status npu_core_descriptor(npu_core *core, uint32_t address, npu_operands *operands,
                               npu_error *err);

/* The A extension, from the values of rs1 and rs2. */
npu_status npu_core_atomic(npu_core *core, npu_op op, uint32_t address, uint32_t operand,
                           uint32_t *result, npu_event *event, npu_error *err);

#endif
