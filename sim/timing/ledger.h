/* Where the timing model books a core's cycles and activity. Nothing here changes a time. */
#ifndef NPU_SIM_TIMING_LEDGER_H
#define NPU_SIM_TIMING_LEDGER_H

#include "base/arena.h"
#include "sim/timing/activity.h"
#include "sim/timing/bins.h"
#include "sim/timing/spans.h"

/* What a core has spent in a region, over all its visits. */
typedef struct {
    uint32_t region;
    uint64_t cycles;
} npu_region_time;

typedef struct {
    int64_t charged; /* every cycle before this one has its region and cause */
    npu_region_profile *current;
    uint32_t region;
    int64_t region_start;
    npu_region_time longest_left;
    npu_region_profile *regions;
    size_t region_count;
    npu_bins *bins; /* NULL without a timeline */
    /* Activity of cycles [open_start, open_end), which lie in one bin. It is added to that and to
     * the current region only when either changes. */
    npu_activity open;
    int64_t open_start, open_end;
    npu_span_list spans[NPU_UNITS];
} npu_ledger;

/* All cores share `bins`. False if the host has no room; it must be freed even then. */
bool npu_ledger_init(npu_ledger *ledger, size_t region_count, npu_bins *bins);
void npu_ledger_free(npu_ledger *ledger);

/* Gives `cause` those cycles before `end` that have none yet. The array's cycles are charged as its
 * instruction issues, so they outrank whatever the control core does meanwhile. */
static inline void npu_charge(npu_ledger *ledger, int64_t end, npu_cause cause)
{
    if (end > ledger->charged) {
        ledger->current->cycles[cause] += (uint64_t)(end - ledger->charged);
        ledger->charged = end;
    }
}

void npu_ledger_reopen(npu_ledger *ledger, int64_t cycle);

/* Where to count what the current region does in `cycle`, or in any later one before `open_end`. */
static inline npu_activity *npu_ledger_at(npu_ledger *ledger, int64_t cycle)
{
    if (cycle < ledger->open_start || cycle >= ledger->open_end)
        npu_ledger_reopen(ledger, cycle);
    return &ledger->open;
}

static inline void npu_book_count(npu_ledger *ledger, int64_t cycle, npu_counter counter,
                                  uint64_t count)
{
    npu_ledger_at(ledger, cycle)->count[counter] += count;
}

/* Each of these worked during cycles [start, end). */
void npu_book_array(npu_ledger *ledger, int64_t start, int64_t end, const npu_event *event,
                    int64_t steps);
void npu_book_flow(npu_ledger *ledger, uint32_t region, int64_t start, int64_t end,
                   const npu_work *work);

typedef struct {
    bool store;
    uint32_t region;
    uint64_t bytes, dram_requests, dram_activates;
    int64_t start; /* when it became the oldest of its queue */
    int64_t first_data, end;
} npu_dma_entry;

void npu_book_dma(npu_ledger *ledger, const npu_dma_entry *entry);

npu_region_time npu_ledger_current(const npu_ledger *ledger);
/* Of the current region and all that it has left. */
npu_region_time npu_ledger_longest(const npu_ledger *ledger);

/* The cycles not yet charged are this region's. */
void npu_ledger_enter(npu_ledger *ledger, uint32_t region);

/* Takes each core's ledger. The run is the most cycles that any has charged, and the others idle
 * until then. False if the host has no room. */
bool npu_ledgers_close(npu_ledger *const *ledgers, size_t count, npu_profile *profile,
                       npu_arena *arena);

#endif
