#include "runtime/execute/event_cache.h"

#include "base/math.h"

/* Millions of events. Beyond it, each run executes the program. */
enum { MOST_BYTES = 32 << 20 };

static void empty(void *cache)
{
    npu_recording_free(&((npu_event_cache *)cache)->recording);
}

npu_event_cache *npu_event_cache_new(npu_scope *scope)
{
    npu_event_cache *cache = NPU_NEW(scope, npu_event_cache, 1);
    if (!npu_arena_defer(scope->arena, empty, cache))
        npu_throw_memory(scope);
    return cache;
}

static npu_status keep(void *user, const npu_event *events, size_t count, npu_error *err)
{
    npu_recording *recording = user;
    size_t bytes = 0;
    for (size_t core = 0; core < NPU_COUNT(recording->cores); core++)
        bytes += recording->cores[core].bytes.size + recording->cores[core].passages.bytes;
    if (bytes > MOST_BYTES)
        return npu_fail_memory(err);
    npu_event_sink sink = npu_recording_sink(recording);
    return sink.consume(sink.user, events, count, err);
}

npu_event_sink npu_event_cache_begin(npu_event_cache *cache, npu_tee *tee, npu_event_sink timed)
{
    npu_recording_free(&cache->recording);
    *tee = (npu_tee){.timed = timed, .copy = {.consume = keep, .user = &cache->recording}};
    return npu_tee_sink(tee);
}

void npu_event_cache_end(npu_event_cache *cache, const npu_tee *tee)
{
    if (tee->copy_failure.status == NPU_OK && !tee->read_clock)
        cache->ready = true;
    else
        npu_recording_free(&cache->recording);
}
