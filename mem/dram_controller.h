/* One DRAM channel and its controller, command by command, by the rules of docs/dram.md. Times are
 * in the device's clocks. A controller lags behind until something needs its state. */
#ifndef NPU_MEM_DRAM_CONTROLLER_H
#define NPU_MEM_DRAM_CONTROLLER_H

#include "hw/dram.h"

#define NPU_NEVER INT64_MAX

/* What has been done for some requests. */
typedef struct {
    int64_t served, activates;
    int64_t first_done, last_done;
} npu_dram_tally;

#define NPU_DRAM_NOTHING_DONE ((npu_dram_tally){.first_done = NPU_NEVER})

typedef struct npu_dram_request {
    struct npu_dram_request *next;            /* of its bank and direction, oldest first */
    struct npu_dram_request *older, *younger; /* of its direction, in a circle */
    struct npu_dram_bank *bank;
    uint64_t row;
    uint64_t rank; /* its age, above its bank's number */
    int64_t *done;
    npu_dram_tally *tally;
} npu_dram_request;

typedef struct {
    npu_dram_request *first, **end;
} npu_dram_line;

typedef enum {
    NPU_DRAM_READ,
    NPU_DRAM_WRITE,
    NPU_DRAM_ACTIVATE,
    NPU_DRAM_PRECHARGE,
    NPU_DRAM_ACTIONS,
} npu_dram_action;

/* When the next command of each kind may go to a bank group, or to any. */
typedef struct {
    int64_t at[NPU_DRAM_ACTIONS];
} npu_dram_limits;

typedef struct npu_dram_bank {
    /* While a request waits in the current direction, the bank offers a command. That is for `hit`,
     * which `link` points at, or else for its oldest request's row. */
    npu_dram_request *hit, **link;
    npu_dram_limits *group;
    uint64_t bit;             /* in masks of banks */
    npu_dram_line waiting[2]; /* reads, writes */
    bool open;
    int overtakes; /* of its oldest request, since the row opened */
    uint64_t row;
    int64_t column_at, row_at; /* the second is for a precharge or an activate, whichever is next */
} npu_dram_bank;

/* Clocks from a read or write, but for other masters' bursts. */
typedef struct {
    int64_t data;                /* that it holds the bus */
    int64_t same, same_in_group; /* to the next in its direction */
    int64_t turn, turn_in_group; /* to the next in the other; the second is for a write */
    int64_t precharge, done;
} npu_dram_gaps;

/* An offer: the least goes first. */
typedef struct {
    int64_t clock; /* NPU_NEVER if there is none */
    uint64_t rank;
} npu_dram_offer;

typedef struct {
    npu_dram_offer column, row;       /* the best of reads or writes, and of the other commands */
    int64_t now;                      /* of the latest command or arrival */
    uint64_t column_banks, row_banks; /* that offer such a command */
    npu_dram device;
    int64_t bursts;                         /* in a request */
    npu_dram_gaps gaps[2];                  /* after a read, and after a write */
    int group_shift, bank_shift, row_shift; /* in an address */
    uint64_t group_mask, bank_mask, piece_mask;
    int64_t background_share, background_debt; /* in 1/65,536 clock */

    int64_t refresh_at;
    int64_t recent_activates[4];
    uint64_t activates, arrivals;
    npu_dram_limits any, groups[NPU_MAX_DRAM_GROUPS];
    bool writing;
    bool was_overdue;           /* this direction, when its turn began */
    int64_t streak[2];          /* requests served in a row while the other direction has waited */
    int64_t queued[2];          /* reads, writes */
    npu_dram_request by_age[2]; /* where their circles close */
    npu_dram_request *spare;
    npu_dram_bank banks[NPU_MAX_DRAM_BANKS];
    npu_dram_request requests[2 * NPU_MAX_DRAM_QUEUE];
} npu_dram_controller;

/* For a zeroed one. Other masters take the fraction `background` of the peak, which is below 1. A
 * request is done `latency` after its data ends. */
void npu_dram_controller_init(npu_dram_controller *controller, const npu_dram *device,
                              double background, int64_t latency);

/* Scatters strided addresses, which would otherwise keep to one channel or bank group. */
static inline uint32_t npu_dram_hash(uint64_t bits)
{
    return (uint32_t)(bits * 0x9E3779B97F4A7C15 >> 40);
}

/* Requests for consecutive lines of 64 bytes. */
typedef struct {
    uint64_t address; /* within the channel */
    int64_t count;
    bool write;
    /* One for each: it enters no earlier. That then becomes NPU_NEVER, and at last the clock in
     * which the request is done. */
    int64_t *credits;
    npu_dram_tally *tally;
} npu_dram_requests;

/* Lets them enter in order, from clock *now on and before `end`, and returns how many did. *now
 * becomes the last one's clock if that is all. Nothing else may enter between those clocks. */
int64_t npu_dram_feed(npu_dram_controller *controller, const npu_dram_requests *requests,
                      int64_t *now, int64_t end);

/* Carries out the commands up to and in that clock. */
void npu_dram_run(npu_dram_controller *controller, int64_t clock);

/* For one that has turned a request away, and that none of the other direction will enter before
 * `end`: runs it until it has room, and returns that clock or `end`. */
int64_t npu_dram_make_room(npu_dram_controller *controller, bool write, int64_t end);

/* The clock of the next command unless more requests enter, which they then may only after `now`.
 */
int64_t npu_dram_next_clock(npu_dram_controller *controller);

/* From a command, no request is done sooner. */
int64_t npu_dram_least_delay(const npu_dram_controller *controller);

#endif
