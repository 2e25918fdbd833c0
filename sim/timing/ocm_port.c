#include "sim/timing/ocm_port.h"

#include <math.h>

static npu_ocm_use *last_use(npu_ocm_uses *uses)
{
    return &uses->ring[(uses->end - 1) % NPU_OCM_USES];
}

void npu_ocm_take(npu_ocm_port *port, npu_ocm_client client, double start, double end,
                  double cycles)
{
    npu_ocm_uses *uses = &port->uses[client];
    if (uses->end != uses->first) {
        const npu_ocm_use *last = last_use(uses);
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
    for (npu_ocm_uses *uses = port->uses; uses < port->uses + NPU_CLIENT_FLOWS; uses++)
        while (uses->first != uses->end && uses->ring[uses->first % NPU_OCM_USES].end <= time)
            uses->first++;
}

npu_ocm_use npu_ocm_left(const npu_ocm_port *port, npu_ocm_client client, double time)
{
    npu_ocm_use left = {time, INFINITY, 1};
    for (const npu_ocm_uses *uses = port->uses; uses < port->uses + client; uses++) {
        for (uint32_t i = uses->first; i != uses->end; i++) {
            const npu_ocm_use *use = &uses->ring[i % NPU_OCM_USES];
            if (use->end <= time)
                continue;
            double change = use->start > time ? use->start : use->end;
            left.end = npu_earlier(change, left.end);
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
        double end = npu_earlier(left.end, limit), offered = (end - time) * left.share;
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

double npu_ocm_fit(npu_ocm_port *port, npu_ocm_client client, npu_ocm_use wanted)
{
    double time = wanted.start, cycles = (wanted.end - wanted.start) * wanted.share;
    while (cycles > 0) {
        /* One stretch will do for as long as it gets the same share. */
        npu_ocm_use left = npu_ocm_left(port, client, time);
        double share = npu_earlier(left.share, wanted.share), end = left.end;
        while (share == wanted.share && (end - time) * share < cycles &&
               (left = npu_ocm_left(port, client, end)).share >= share)
            end = left.end;
        double taken = npu_earlier((end - time) * share, cycles);
        end = taken < cycles ? end : time + cycles / share;
        npu_ocm_take(port, client, time, end, taken);
        cycles -= taken;
        time = end;
    }
    return time;
}

double npu_ocm_yield(npu_ocm_port *port, npu_ocm_client client, double time)
{
    npu_ocm_uses *uses = &port->uses[client];
    npu_ocm_use moved[NPU_OCM_USES];
    size_t count = 0;
    for (; uses->end != uses->first && last_use(uses)->end > time; uses->end--) {
        npu_ocm_use *last = last_use(uses);
        moved[count++] = (npu_ocm_use){npu_later(last->start, time), last->end, last->share};
        if (last->start < time) {
            last->end = time;
            break;
        }
    }
    double delay = 0;
    while (count--) {
        npu_ocm_use use = moved[count];
        double late = npu_later(0, time - use.start);
        time =
            npu_ocm_fit(port, client, (npu_ocm_use){use.start + late, use.end + late, use.share});
        delay = time - use.end;
    }
    return delay;
}
