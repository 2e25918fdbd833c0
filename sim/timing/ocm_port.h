/* Who has the OCM's banks when. Each client's cycles are taken to be spread evenly over stretches
 * of time, and a client goes on at the share of the cycles that those above it leave. */
#ifndef NPU_SIM_TIMING_OCM_PORT_H
#define NPU_SIM_TIMING_OCM_PORT_H

#include <stdint.h>

#include "hw/hw.h"

/* In order of priority. */
typedef enum {
    NPU_CLIENT_LOADS,
    NPU_CLIENT_STORES,
    NPU_CLIENT_STREAM,
    NPU_CLIENT_FLOWS,
} npu_ocm_client;

/* Times are in cycles, and cycle c lasts from c to c + 1. */
typedef struct {
    double start, end, share;
} npu_ocm_use;

enum { NPU_OCM_USES = 2 * NPU_DMA_QUEUE };

typedef struct {
    npu_ocm_use ring[NPU_OCM_USES];
    uint32_t first, end;
} npu_ocm_uses;

/* A zeroed one is idle. */
typedef struct {
    npu_ocm_uses uses[NPU_CLIENT_FLOWS];
} npu_ocm_port;

/* Each client's stretches come in order. */
void npu_ocm_take(npu_ocm_port *port, npu_ocm_client client, double start, double end,
                  double cycles);

/* Takes the stretch's cycles, but more slowly where less than its share is left. Returns the end.
 */
double npu_ocm_fit(npu_ocm_port *port, npu_ocm_client client, npu_ocm_use wanted);

/* Fits the client's stretches from `time` on again, after one above it has taken more. Returns how
 * much later the last ends. */
double npu_ocm_yield(npu_ocm_port *port, npu_ocm_client client, double time);

/* Nothing will ask about an earlier time. */
void npu_ocm_forget(npu_ocm_port *port, double time);

/* The share of the cycles that is left for the client at `time`, and until when. */
npu_ocm_use npu_ocm_left(const npu_ocm_port *port, npu_ocm_client client, double time);

/* Gives the client `*cycles` from `time` on, but stops at `limit`. Returns the time then, and
 * leaves the cycles that it still lacks. */
double npu_ocm_grant(const npu_ocm_port *port, npu_ocm_client client, double time, double *cycles,
                     double limit);

/* When the client has had that many. */
double npu_ocm_after(const npu_ocm_port *port, npu_ocm_client client, double time, double cycles);

static inline double npu_later(double a, double b)
{
    return a > b ? a : b;
}

static inline double npu_earlier(double a, double b)
{
    return a < b ? a : b;
}

/* The first cycle that starts at `time` or after, rounding errors aside. */
static inline int64_t npu_cycle_at(double time)
{
    return (int64_t)(time + 0.999);
}

#endif
