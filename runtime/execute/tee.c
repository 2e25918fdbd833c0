#include "runtime/execute/tee.h"

static npu_status consume(void *user, const npu_event *events, size_t count, npu_error *err)
{
    npu_tee *tee = user;
    if (tee->copy_failure.status == NPU_OK)
        tee->copy.consume(tee->copy.user, events, count, &tee->copy_failure);
    return tee->timed.consume(tee->timed.user, events, count, err);
}

static bool is_full(const void *user, size_t core)
{
    const npu_tee *tee = user;
    return tee->timed.is_full(tee->timed.user, core);
}

static bool read_clock(void *user, size_t core, int64_t *cycle)
{
    npu_tee *tee = user;
    tee->read_clock = true;
    return tee->timed.cycle(tee->timed.user, core, cycle);
}

npu_event_sink npu_tee_sink(npu_tee *tee)
{
    return (npu_event_sink){
        .consume = consume, .user = tee, .is_full = is_full, .cycle = read_clock};
}
