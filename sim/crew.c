/* A share takes microseconds, less than waking a thread does, so helpers spin while work flows. */
#include "sim/crew.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>

#include "base/math.h"

enum { CACHE_LINE = 64, SPINS_BEFORE_YIELDING = 256, YIELDS_BEFORE_SLEEPING = 256 };

typedef enum { IDLE, POSTED, TAKEN, DISMISSED } share_state;

typedef struct {
    alignas(CACHE_LINE) _Atomic share_state state;
    atomic_bool asleep;
    uint32_t share;
    void (*task)(const void *job, uint32_t share);
    const void *job;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t woken;
} helper;

struct npu_crew {
    uint32_t helper_count;
    int64_t grain;
    helper helpers[];
};

/* Whether the share has left `state` after a short spin. If not, others may need the processor. */
static bool has_left(helper *h, share_state state)
{
    for (int spin = 0; spin < SPINS_BEFORE_YIELDING; spin++) {
        if (atomic_load_explicit(&h->state, memory_order_acquire) != state)
            return true;
#if defined(__x86_64__)
        __builtin_ia32_pause();
#endif
    }
    sched_yield();
    return false;
}

/* Does the posted share, unless another thread has taken it. */
static bool take(helper *h)
{
    share_state expected = POSTED;
    if (!atomic_compare_exchange_strong(&h->state, &expected, TAKEN))
        return false;
    h->task(h->job, h->share);
    atomic_store_explicit(&h->state, IDLE, memory_order_release);
    return true;
}

static void sleep_until_posted(helper *h)
{
    pthread_mutex_lock(&h->lock);
    h->asleep = true;
    if (h->state == IDLE || h->state == TAKEN)
        pthread_cond_wait(&h->woken, &h->lock);
    h->asleep = false;
    pthread_mutex_unlock(&h->lock);
}

static void post(helper *h, share_state state)
{
    h->state = state;
    if (!h->asleep)
        return;
    pthread_mutex_lock(&h->lock);
    pthread_cond_signal(&h->woken);
    pthread_mutex_unlock(&h->lock);
}

static void *help(void *user)
{
    helper *h = user;
    int yields = 0;
    for (share_state state; (state = h->state) != DISMISSED;) {
        if (state == POSTED)
            take(h);
        if (state == POSTED || has_left(h, state)) {
            yields = 0;
        } else if (++yields == YIELDS_BEFORE_SLEEPING) {
            sleep_until_posted(h);
            yields = 0;
        }
    }
    return NULL;
}

/* Returns an errno. The caller's signal handlers expect to run on the caller's threads. */
static int start_helpers(npu_crew *crew, uint32_t count)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = 0;
    while (!failure && crew->helper_count < count) {
        helper *h = &crew->helpers[crew->helper_count];
        *h = (helper){.share = crew->helper_count + 1,
                      .lock = PTHREAD_MUTEX_INITIALIZER,
                      .woken = PTHREAD_COND_INITIALIZER};
        failure = pthread_create(&h->thread, NULL, help, h);
        crew->helper_count += !failure;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return failure;
}

npu_status npu_crew_create(npu_crew **out, uint32_t size, int64_t grain, npu_error *err)
{
    *out = NULL;
    npu_crew *crew = aligned_alloc(CACHE_LINE, sizeof *crew + (size - 1) * sizeof(helper));
    if (!crew)
        return npu_fail_memory(err);
    crew->helper_count = 0;
    crew->grain = npu_max(1, grain);
    int failure = start_helpers(crew, size - 1);
    if (failure) {
        npu_crew_free(crew);
        return npu_fail(err, NPU_ERR_HOST, "cannot start %u threads: %s", size, strerror(failure));
    }
    *out = crew;
    return NPU_OK;
}

void npu_crew_free(npu_crew *crew)
{
    for (uint32_t i = 0; crew && i < crew->helper_count; i++)
        post(&crew->helpers[i], DISMISSED);
    for (uint32_t i = 0; crew && i < crew->helper_count; i++)
        pthread_join(crew->helpers[i].thread, NULL);
    free(crew);
}

uint32_t npu_crew_size(const npu_crew *crew)
{
    return crew ? crew->helper_count + 1 : 1;
}

uint32_t npu_crew_shares(const npu_crew *crew, int64_t cycles)
{
    return crew ? (uint32_t)npu_max(1, npu_min(npu_crew_size(crew), cycles / crew->grain)) : 1;
}

void npu_crew_run(npu_crew *crew, uint32_t shares, void (*task)(const void *job, uint32_t share),
                  const void *job)
{
    for (uint32_t i = 0; i + 1 < shares; i++) {
        crew->helpers[i].task = task;
        crew->helpers[i].job = job;
        post(&crew->helpers[i], POSTED);
    }
    task(job, 0);
    for (uint32_t i = 0; i + 1 < shares; i++)
        if (!take(&crew->helpers[i]))
            while (!has_left(&crew->helpers[i], TAKEN))
                continue;
}
