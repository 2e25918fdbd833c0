/* A core's data, either whole or divided by PEs among the threads of a crew. Each share has memory
 * of its own: were they parts of the same rows, the host's prefetchers would fight over them. */
#ifndef NPU_SIM_HOST_SHARES_H
#define NPU_SIM_HOST_SHARES_H

#include "sim/host/crew.h"
#include "sim/host/options.h"
#include "sim/host/storage.h"

typedef struct npu_shares {
    npu_array_data whole;
    npu_crew *crew;                /* NULL if the data is never divided */
    uint32_t count;                /* of parts, a power of two */
    void *parts[NPU_MOST_THREADS]; /* each an npu_array_data */
    bool divided;                  /* the parts have the PEs' data, and the whole has not */
    uint64_t work, patience;       /* since it was made whole; what repays dividing it again */
} npu_shares;

/* What an instruction counts as, in work. */
enum { NPU_LANE_WORK = 1, NPU_BULK_WORK = 8 };

/* They must not move afterwards. On failure too, they must be released. */
npu_status npu_shares_init(npu_shares *shares, const npu_structure *structure,
                           const npu_machine_options *options, npu_error *err);
void npu_shares_release(npu_shares *shares);

void npu_shares_divide(npu_shares *shares);
/* Finishes what was posted, and makes the data whole. */
npu_array_data *npu_shares_join(npu_shares *shares);

/* Finishes what was posted, and says whether any storage has made one. */
bool npu_shares_made_infinite_half(npu_shares *shares);

/* Has task(storage, details) called now for the whole, or in due course for each part. It may first
 * divide the data, unless `work` is 0. Sets order->workers. */
static inline void npu_shares_post(npu_shares *shares, npu_crew_order *order, uint64_t work)
{
    if (work && shares->crew && !shares->divided && (shares->work += work) > shares->patience)
        npu_shares_divide(shares);
    order->workers = shares->parts;
    if (shares->divided) {
        npu_crew_post(shares->crew, order);
        return;
    }
    if (shares->crew)
        npu_crew_finish(shares->crew); /* another core's transfers may still be queued */
    order->task(&shares->whole, order->details);
}

#endif
