/* A core's data, divided by PEs among the threads of a crew. */
#ifndef NPU_SIM_DATAPATH_SHARES_H
#define NPU_SIM_DATAPATH_SHARES_H

#include "sim/crew.h"
#include "sim/datapath/storage.h"

typedef struct npu_shares {
    npu_storage whole;
    npu_crew *crew;                   /* NULL if the whole is the only share */
    uint32_t count;                   /* a power of two */
    void *storages[NPU_MOST_THREADS]; /* of each share */
} npu_shares;

/* They must not move afterwards. On failure too, they must be released. */
npu_status npu_shares_init(npu_shares *shares, const npu_structure *structure,
                           const npu_machine_options *options, npu_error *err);
void npu_shares_release(npu_shares *shares);

/* Has task(storage, details) called for each share, now or later. Sets order->workers. */
static inline void npu_shares_post(npu_shares *shares, npu_order *order)
{
    order->workers = shares->storages;
    if (shares->crew)
        npu_crew_post(shares->crew, order);
    else
        order->task(&shares->whole, order->details);
}

/* Finishes what was posted, and makes the copies that LRM bytes [begin, end) are owed. */
npu_storage *npu_shares_join(npu_shares *shares, uint32_t begin, uint32_t end);

#endif
