/* One DRAM channel and its controller, command by command, by the rules of docs/dram.md. Times are
 * in the device's clocks. */
#ifndef NPU_MEM_DRAM_CONTROLLER_H
#define NPU_MEM_DRAM_CONTROLLER_H

#include "hw/dram.h"

#define NPU_NEVER INT64_MAX

typedef struct npu_dram_request {
    struct npu_dram_request *next; /* of its bank and direction, oldest first */
    uint64_t row, age;
    uint64_t tag; /* the caller's */
} npu_dram_request;

typedef struct {
    npu_dram_request *first, *last;
} npu_dram_line;

typedef enum {
    NPU_DRAM_READ,
    NPU_DRAM_WRITE,
    NPU_DRAM_ACTIVATE,
    NPU_DRAM_PRECHARGE,
    NPU_DRAM_REFRESH, /* with the precharge of every bank */
} npu_dram_action;

typedef struct {
    int64_t clock; /* NPU_NEVER if nothing waits */
    npu_dram_action action;
    int bank;                           /* its group is the low bits */
    npu_dram_request *request, *before; /* that it is for, and the one ahead in its line */
} npu_dram_command;

/* When the next command of each kind may go to a bank group, or to any. */
typedef struct {
    int64_t at[NPU_DRAM_REFRESH];
} npu_dram_limits;

typedef struct {
    npu_dram_command wanted; /* with the clock that the bank itself allows */
    npu_dram_limits *group;
    npu_dram_line waiting[2]; /* reads, writes */
    bool open;
    int overtakes; /* of its oldest request, since the row opened */
    uint64_t row;
    int64_t activate_at, column_at, precharge_at;
} npu_dram_bank;

typedef struct {
    npu_dram_command next;
    npu_dram device;
    int64_t bursts;                            /* in a request */
    int group_shift, bank_shift, row_shift;    /* in an address */
    int64_t background_share, background_debt; /* in 1/65,536 clock */

    int64_t refresh_at;
    int64_t recent_activates[4];
    uint64_t activates, arrivals;
    npu_dram_limits any, groups[NPU_MAX_DRAM_GROUPS];
    bool writing;
    bool was_overdue;  /* this direction, when its turn began */
    int64_t streak[2]; /* requests served in a row while the other direction has waited */
    int64_t queued[2]; /* reads, writes */
    uint64_t busy_banks[2];
    uint64_t changed_banks; /* whose `wanted` must be worked out again */
    npu_dram_request *spare;
    npu_dram_bank banks[NPU_MAX_DRAM_BANKS];
    npu_dram_request requests[2 * NPU_MAX_DRAM_QUEUE];
} npu_dram_controller;

/* For a zeroed one. Other masters take the fraction `background` of the peak, which is below 1. */
void npu_dram_controller_init(npu_dram_controller *controller, const npu_dram *device,
                              double background);

/* Scatters strided addresses, which would otherwise keep to one channel or bank group. */
static inline uint32_t npu_dram_hash(uint64_t bits)
{
    return (uint32_t)(bits * 0x9E3779B97F4A7C15 >> 40);
}

static inline bool npu_dram_has_room(const npu_dram_controller *controller, bool write)
{
    return controller->queued[write] < controller->device.queue_requests;
}

/* Queues a request for the 64 bytes around an address within the channel. */
void npu_dram_accept(npu_dram_controller *controller, uint64_t address, bool write, uint64_t tag);

/* Chooses `next`. It must end every clock that has an accept or an execute. */
void npu_dram_plan(npu_dram_controller *controller, int64_t now);

/* Carries out `next`. For a read or write, returns when its data ends; its request can be read
 * until the next accept. */
int64_t npu_dram_execute(npu_dram_controller *controller);

#endif
