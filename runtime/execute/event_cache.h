/* One program's events, kept by its first run so that later ones need not execute it. Threads may
 * share one. */
#ifndef NPU_RUNTIME_EXECUTE_EVENT_CACHE_H
#define NPU_RUNTIME_EXECUTE_EVENT_CACHE_H

#include <stdatomic.h>

#include "base/scope.h"
#include "runtime/execute/tee.h"
#include "sim/trace/recording.h"

/* A zeroed one is empty. */
typedef struct {
    atomic_bool claimed, ready;
    npu_recording recording;
    bool skipped_data; /* these two are of the run that filled it */
    int exit_status;
} npu_event_cache;

/* An empty one, which lasts as long as the scope's arena. */
npu_event_cache *npu_event_cache_new(npu_scope *scope);

/* True for only one caller, which may then fill it. */
static inline bool npu_event_cache_claim(npu_event_cache *cache)
{
    return !atomic_exchange(&cache->claimed, true);
}

/* Empties the cache, and gives a sink that fills it and passes all on to `timed`. */
npu_event_sink npu_event_cache_begin(npu_event_cache *cache, npu_tee *tee, npu_event_sink timed);

/* Makes it ready, unless the events were too many or depended on the timing. */
void npu_event_cache_end(npu_event_cache *cache, const npu_tee *tee);

#endif
