#include "explore/workers.h"

#include <string.h>
#include <time.h>

#include "base/processors.h"
#include "explore/clerk.h"

enum { MOST_WAITING = NPU_CLERK_BATCH, BATCH = MOST_WAITING / 2 };
enum { PATIENCE_NS = 200000000, SECOND_NS = 1000000000 };

/* The points that share a program: by_plan[next] up to by_plan[end] are not yet taken. */
typedef struct {
    size_t next, end, unfinished;
    npu_point_plan plan;
} group;

typedef struct {
    gpnpu_sweep *sweep;
    npu_known_points known;

    pthread_mutex_t lock; /* guards all below */
    pthread_cond_t has_results, has_room;
    group *groups;
    size_t group_count, begun, oldest; /* groups before `oldest` have no points to take */
    npu_point_result waiting[MOST_WAITING];
    size_t waiting_count, working;
    bool stop;
    npu_error failure; /* that stops the sweep */
} crew;

/* A thread stays with its program, then begins another, and helps others only when none is left. */
static group *choose_group(crew *c, group *current)
{
    if (c->stop)
        return NULL;
    if (current && current->next < current->end)
        return current;
    if (c->begun < c->group_count)
        return &c->groups[c->begun++];
    while (c->oldest < c->group_count && c->groups[c->oldest].next == c->groups[c->oldest].end)
        c->oldest++;
    return c->oldest < c->group_count ? &c->groups[c->oldest] : NULL;
}

static void hand_in(crew *c, npu_point_result *result)
{
    while (c->waiting_count == MOST_WAITING)
        pthread_cond_wait(&c->has_room, &c->lock);
    c->waiting[c->waiting_count++] = *result;
    if (c->waiting_count == BATCH)
        pthread_cond_signal(&c->has_results);
}

static void *work(void *user)
{
    crew *c = user;
    locale_t previous = npu_enter_c_locale();
    pthread_mutex_lock(&c->lock);
    for (group *mine = NULL; (mine = choose_group(c, mine));) {
        npu_point_result result = {.point = c->sweep->by_plan[mine->next++]};
        npu_error err;
        pthread_mutex_unlock(&c->lock);
        npu_status status = npu_evaluate_point(&result, c->sweep, &mine->plan, &c->known, &err);
        pthread_mutex_lock(&c->lock);
        if (--mine->unfinished == 0)
            npu_point_plan_release(&mine->plan);
        if (status == NPU_OK) {
            hand_in(c, &result);
        } else {
            npu_arena_free(&result.arena);
            c->failure = err;
            c->stop = true;
        }
    }
    c->working--;
    pthread_cond_signal(&c->has_results);
    pthread_mutex_unlock(&c->lock);
    npu_leave_c_locale(previous);
    return NULL;
}

static void form_groups(npu_scope *scope, crew *c)
{
    const gpnpu_sweep *sweep = c->sweep;
    c->groups = NPU_NEW(scope, group, sweep->point_count);
    for (size_t i = 0; i < sweep->point_count; i++) {
        if (!i || !npu_points_share_program(sweep->by_plan[i - 1], sweep->by_plan[i]))
            c->groups[c->group_count++] =
                (group){.next = i, .plan = {.lock = PTHREAD_MUTEX_INITIALIZER}};
        group *latest = &c->groups[c->group_count - 1];
        latest->end = i + 1;
        latest->plan.is_shared = ++latest->unfinished > 1;
    }
}

static size_t count_threads(const gpnpu_sweep *sweep)
{
    size_t count = sweep->jobs ? sweep->jobs : (size_t)npu_processor_count();
    return count < sweep->point_count ? count : sweep->point_count;
}

/* Waits for a batch, but not so long that progress stalls. Gives whether more may come. */
static bool collect(crew *c, npu_clerk *k)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += (deadline.tv_nsec + PATIENCE_NS) / SECOND_NS;
    deadline.tv_nsec = (deadline.tv_nsec + PATIENCE_NS) % SECOND_NS;
    pthread_mutex_lock(&c->lock);
    while (c->working && c->waiting_count < BATCH &&
           pthread_cond_timedwait(&c->has_results, &c->lock, &deadline) == 0)
        continue;
    k->batch_count = c->waiting_count;
    memcpy(k->batch, c->waiting, c->waiting_count * sizeof *c->waiting);
    c->waiting_count = 0;
    bool more = c->working > 0;
    pthread_cond_broadcast(&c->has_room);
    pthread_mutex_unlock(&c->lock);
    return more;
}

static void call_off(crew *c, const npu_error *failure)
{
    pthread_mutex_lock(&c->lock);
    c->stop = true;
    c->failure = *failure;
    pthread_mutex_unlock(&c->lock);
}

/* Fewer threads than were asked for will do. */
static size_t start_threads(crew *c, pthread_t *threads, size_t wanted)
{
    pthread_mutex_lock(&c->lock);
    while (c->working < wanted && pthread_create(&threads[c->working], NULL, work, c) == 0)
        c->working++;
    size_t started = c->working;
    if (wanted && !started)
        npu_fail(&c->failure, NPU_ERR_HOST, "the host cannot start a thread");
    pthread_mutex_unlock(&c->lock);
    return started;
}

void npu_sweep_work(npu_scope *scope, gpnpu_sweep *sweep, npu_store *store,
                    const npu_known_points *known, gpnpu_sweep_listener *listener, void *user)
{
    crew *c = NPU_NEW(scope, crew, 1);
    c->sweep = sweep;
    c->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    c->has_results = c->has_room = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    c->known = *known;
    form_groups(scope, c);
    npu_clerk *k = npu_clerk_new(scope, sweep, store);
    size_t thread_count = count_threads(sweep);
    pthread_t *threads = NPU_NEW(scope, pthread_t, thread_count);

    /* Nothing may throw while the threads run. */
    thread_count = start_threads(c, threads, thread_count);
    for (bool more = true; more;) {
        more = collect(c, k);
        if (npu_clerk_file(k, scope->err) != NPU_OK)
            call_off(c, scope->err);
        else if (k->store_failure.status == NPU_ERR_INTERRUPTED)
            call_off(c, &k->store_failure);
        if (listener)
            listener(&k->progress, user);
    }
    for (size_t i = 0; i < thread_count; i++)
        pthread_join(threads[i], NULL);
    for (size_t i = 0; i < c->group_count; i++)
        npu_point_plan_release(&c->groups[i].plan);
    *scope->err = c->failure.status != NPU_OK ? c->failure : k->store_failure;
    npu_check(scope, scope->err->status);
}
