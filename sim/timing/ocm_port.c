#include "sim/timing/ocm_port.h"

#include <math.h>

void npu_ocm_take(npu_ocm_port *port, npu_ocm_client client, double start, double end,
                  double cycles)
{
    __typeof__(*port->uses) *uses = &port->uses[client];
    if (uses->end != uses->first) {
        const npu_ocm_use *last = &uses->ring[(uses->end - 1) % NPU_OCM_USES];
        start = npu_later(start, last->end);
        if (uses->end - uses->first == NPU_OCM_USES) {
            cycles += last->share * (last->end - last->start);
            start = last->start;
            uses->end--;
        }
    }
    end = npu_later(end, start + cycles);
    if (cycles > 0 && end > start)
        uses->ring[uses->end++ % NPU_OCM_USES] = (npu_ocm_use){start, end, cycles / (end - start)};
}

void npu_ocm_forget(npu_ocm_port *port, double time)
{
    for (__typeof__(*port->uses) *uses = port->uses; uses < port->uses + NPU_CLIENT_FLOWS; uses++)
        while (uses->first != uses->end && uses->ring[uses->first % NPU_OCM_USES].end <= time)
            uses->first++;
}

npu_ocm_use npu_ocm_left(const npu_ocm_port *port, npu_ocm_client client, double time)
{
    npu_ocm_use left = {time, INFINITY, 1};
    for (const __typeof__(*port->uses) *uses = port->uses; uses < port->uses + client; uses++) {
        for (uint32_t i = uses->first; i != uses->end; i++) {
            const npu_ocm_use *use = &uses->ring[i % NPU_OCM_USES];
            if (use->end <= time)
                continue;
            double change = use->start > time ? use->start : use->end;
            left.end = change < left.end ? change : left.end;
            left.share -= use->start > time ? 0 : use->share;
            break;
        }
    }
    left.share = npu_later(0, left.share);
    return left;
}

double npu_ocm_grant(const npu_ocm_port *port, npu_ocm_client client, double time, double *cycles,
                     double limit)
{
    while (*cycles > 0 && time < limit) {
        npu_ocm_use left = npu_ocm_left(port, client, time);
        double end = left.end < limit ? left.end : limit, offered = (end - time) * left.share;
        if (offered >= *cycles) {
            time += *cycles / left.share;
            *cycles = 0;
        } else {
            *cycles -= offered;
            time = end;
        }
    }
    return time;
}

double npu_ocm_after(const npu_ocm_port *port, npu_ocm_client client, double time, double cycles)
{
    return npu_ocm_grant(port, client, time, &cycles, INFINITY);
}
