/* Orders lie in a ring. A position counts the bytes that were ever written to it. */
#include "sim/host/crew.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

#include "base/math.h"

enum {
    CACHE_LINES = 128, /* hosts fetch them in pairs */
    RING_BYTES = 128 << 10,
    /* A cache line takes as long to reach another core as ten small orders do, so they are handed
     * over in batches. The poster does its share late, to leave the others a backlog. */
    BATCH_BYTES = 4 << 10,
    BACKLOG_BYTES = 32 << 10,
    RECENT_USES = 256,
    SPINS = 256,
    YIELDS = 1024,
    NAP_NANOSECONDS = 100000,
};

#define DISMISSED UINT64_MAX

typedef struct {
    npu_share_task *task;
    void *const *workers;
    uint64_t after; /* every share must have reached this position first */
    uint32_t size;  /* with the details, which follow */
    bool awaited;   /* perhaps, by a later order */
} entry;

typedef struct {
    alignas(CACHE_LINES) _Atomic uint64_t reached;
    alignas(CACHE_LINES) uint64_t position;
    uint64_t all_reached; /* as far as it knows */
    npu_crew *crew;
    pthread_t thread;
} member;

/* The latest reads, or writes. Each has the position after its order. */
typedef struct {
    struct {
        const uint8_t *begin, *end;
        uint64_t position;
    } uses[RECENT_USES];
    uint64_t count;
} history;

struct npu_crew {
    uint32_t size, started;
    alignas(CACHE_LINES) _Atomic uint64_t handed_over;
    alignas(CACHE_LINES) uint64_t written;
    uint64_t batch_start;
    uint64_t after; /* of the last order, and so of all later ones */
    history histories[2];
    /* An entry that starts near the end runs on, and is not split. */
    alignas(CACHE_LINES) uint8_t ring[RING_BYTES + sizeof(entry) + NPU_MOST_ORDER_BYTES];
    member members[];
};

/* Most waits are shorter than waking a thread is. Returns the value that it saw. */
static uint64_t await(_Atomic uint64_t *value, uint64_t least)
{
    for (uint64_t tries = 0;; tries++) {
        uint64_t seen = atomic_load_explicit(value, memory_order_acquire);
        if (seen >= least)
            return seen;
        if (tries >= SPINS + YIELDS)
            nanosleep(&(struct timespec){0, NAP_NANOSECONDS}, NULL);
        else if (tries >= SPINS)
            sched_yield();
#if defined(__x86_64__)
        __builtin_ia32_pause();
#endif
    }
}

static void announce(member *m)
{
    atomic_store_explicit(&m->reached, m->position, memory_order_release);
}

static void await_others(member *m, uint64_t position)
{
    if (position <= m->all_reached)
        return;
    uint64_t least = UINT64_MAX;
    for (member *other = m->crew->members; other < m->crew->members + m->crew->size; other++) {
        uint64_t seen = other == m ? UINT64_MAX : await(&other->reached, position);
        least = seen < least ? seen : least;
    }
    m->all_reached = least;
}

static void work_until(member *m, uint64_t end)
{
    size_t share = (size_t)(m - m->crew->members);
    while (m->position < end) {
        const entry *next = (const entry *)(m->crew->ring + m->position % RING_BYTES);
        await_others(m, next->after);
        if (next->workers[share])
            next->task(next->workers[share], next + 1);
        m->position += next->size;
        if (next->awaited)
            announce(m);
    }
    announce(m);
}

static void *help(void *user)
{
    member *m = user;
    for (uint64_t end; (end = await(&m->crew->handed_over, m->position + 1)) != DISMISSED;)
        work_until(m, end);
    return NULL;
}

static void hand_over(npu_crew *crew)
{
    crew->batch_start = crew->written;
    atomic_store_explicit(&crew->handed_over, crew->written, memory_order_release);
}

static void follow_overlap(npu_crew *crew, const history *past, npu_common_bytes bytes)
{
    for (uint64_t back = 1; back <= past->count && back <= RECENT_USES; back++) {
        size_t i = (past->count - back) % RECENT_USES;
        if (past->uses[i].position <= crew->after)
            return;
        /* What came before the oldest is forgotten, and may overlap too. */
        if (back == RECENT_USES || ((uintptr_t)past->uses[i].begin < (uintptr_t)bytes.end &&
                                    (uintptr_t)bytes.begin < (uintptr_t)past->uses[i].end))
            crew->after = past->uses[i].position;
    }
}

/* Makes the order that ends at `position` follow those that it conflicts with. False if it uses no
 * common bytes. */
static bool sequence(npu_crew *crew, const npu_crew_order *order, uint64_t position)
{
    const npu_common_bytes *end = order->common + NPU_COUNT(order->common);
    for (const npu_common_bytes *bytes = order->common; bytes < end; bytes++)
        for (int write = !bytes->write; write < 2 && bytes->begin != bytes->end; write++)
            follow_overlap(crew, &crew->histories[write], *bytes);
    bool any = false;
    for (const npu_common_bytes *bytes = order->common; bytes < end; bytes++) {
        if (bytes->begin == bytes->end)
            continue;
        history *past = &crew->histories[bytes->write];
        size_t i = past->count++ % RECENT_USES;
        past->uses[i].begin = bytes->begin;
        past->uses[i].end = bytes->end;
        past->uses[i].position = position;
        any = true;
    }
    return any;
}

void npu_crew_post(npu_crew *crew, const npu_crew_order *order)
{
    member *poster = crew->members;
    uint32_t size = (uint32_t)npu_round_up((int64_t)(sizeof(entry) + order->size), alignof(entry));
    uint64_t end = crew->written + size;
    if (end > RING_BYTES)
        await_others(poster, end - RING_BYTES);
    /* All have finished what they are known to have reached, so it need not be searched. */
    uint64_t done = poster->all_reached < poster->position ? poster->all_reached : poster->position;
    crew->after = done > crew->after ? done : crew->after;
    bool awaited = sequence(crew, order, end);
    entry *next = (entry *)(crew->ring + crew->written % RING_BYTES);
    *next =
        (entry){order->task, order->workers, crew->after > done ? crew->after : 0, size, awaited};
    memcpy(next + 1, order->details, order->size);
    crew->written = end;
    if (end - crew->batch_start < BATCH_BYTES)
        return;
    hand_over(crew);
    if (end - poster->position > BACKLOG_BYTES)
        work_until(poster, end - BACKLOG_BYTES);
}

void npu_crew_finish(npu_crew *crew)
{
    if (!crew ||
        (crew->members->position == crew->written && crew->members->all_reached >= crew->written))
        return;
    hand_over(crew);
    work_until(crew->members, crew->written);
    await_others(crew->members, crew->written);
}

/* Returns an errno. The caller's signal handlers expect to run on the caller's threads. */
static int start_helpers(npu_crew *crew)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = 0;
    while (!failure && crew->started < crew->size) {
        member *m = &crew->members[crew->started];
        failure = pthread_create(&m->thread, NULL, help, m);
        crew->started += !failure;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return failure;
}

npu_status npu_crew_create(npu_crew **out, uint32_t size, npu_error *err)
{
    *out = NULL;
    size_t bytes = sizeof(npu_crew) + size * sizeof(member);
    npu_crew *crew = aligned_alloc(CACHE_LINES, bytes);
    if (!crew)
        return npu_fail_memory(err);
    memset(crew, 0, bytes);
    crew->size = size;
    crew->started = 1;
    for (uint32_t i = 0; i < size; i++)
        crew->members[i].crew = crew;
    int failure = start_helpers(crew);
    if (failure) {
        npu_crew_free(crew);
        return npu_fail(err, NPU_ERR_HOST, "cannot start %u threads: %s", size, strerror(failure));
    }
    *out = crew;
    return NPU_OK;
}

void npu_crew_free(npu_crew *crew)
{
    if (!crew)
        return;
    npu_crew_finish(crew);
    atomic_store(&crew->handed_over, DISMISSED);
    for (uint32_t i = 1; i < crew->started; i++)
        pthread_join(crew->members[i].thread, NULL);
    free(crew);
}

uint32_t npu_crew_size(const npu_crew *crew)
{
    return crew ? crew->size : 1;
}
