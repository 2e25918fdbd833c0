#include "sim/timing/flow_engine.h"

#include "base/math.h"

/* To read an index and to request the first piece. */
enum { INDEX_CYCLES = 3 };

static void start(npu_flow_engine *engine, const npu_queued_flow *flow)
{
    const npu_work *work = &flow->work;
    int64_t cycle = flow->delivered + 1,
            cycles = npu_max(1, npu_max(work->steps, work->bus_cycles));
    /* It reads the LRM once it has been loaded and has located an item. */
    if (!flow->is_fill || work->flow.indexed_items)
        cycle = npu_max(cycle, engine->fills_complete - 1 - work->flow.locate);
    if (flow->is_fill && work->flow.indexed_items)
        cycles += (work->flow.indexed_items - 1LL) *
                  (engine->ocm_latency + work->flow.tail + INDEX_CYCLES);
    engine->time = npu_later(engine->time, (double)cycle);
    engine->started = npu_cycle_at(engine->time);
    engine->cycles_left = (double)cycles;
}

static void end(npu_flow_engine *engine, npu_queued_flow *flow, npu_ledger *ledger)
{
    int64_t cycle = npu_max(engine->started + 1, npu_cycle_at(engine->time));
    flow->complete = engine->last_complete =
        npu_max(engine->last_complete, cycle + engine->ocm_latency + flow->work.flow.tail);
    if (flow->is_fill)
        engine->fills_complete = flow->complete;
    npu_book_flow(ledger, flow->region, engine->started, cycle, &flow->work);
}

void npu_flows_advance(npu_flow_engine *engine, const npu_ocm_port *port, npu_ledger *ledger,
                       uint64_t count, double limit)
{
    for (; engine->ended < count; engine->ended++) {
        npu_queued_flow *flow = npu_flow_at(engine, engine->ended);
        if (engine->cycles_left == 0)
            start(engine, flow);
        engine->time =
            npu_ocm_grant(port, NPU_CLIENT_FLOWS, engine->time, &engine->cycles_left, limit);
        if (engine->cycles_left > 0)
            return;
        end(engine, flow, ledger);
    }
}
