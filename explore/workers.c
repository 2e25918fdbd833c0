#include "explore/workers.h"

#include <string.h>
#include <time.h>

#include "base/processors.h"
#include "explore/point.h"
#include "prof/store/unmerged.h"

enum { BATCH = 32, MOST_WAITING = 2 * BATCH, PATIENCE_NS = 200000000, SECOND_NS = 1000000000 };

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

/* What the calling thread keeps. */
typedef struct {
    npu_store *store; /* the caller's; NULL once it has failed */
    npu_unless unless;
    npu_error store_failure;
    gpnpu_sweep_progress progress;
    gpnpu_error first_failure;
    npu_point_result batch[MOST_WAITING];
    size_t batch_count;
} clerk;

/* Waits for a batch, but not so long that progress stalls. Gives whether more may come. */
static bool collect(crew *c, clerk *k)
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

/* When the caller's store fails the results go on to the scratch one, so that none is lost. One
 * that is only held is tried again with the next batch. */
static npu_status store_records(npu_store **used, clerk *k, npu_store *scratch,
                                npu_record *const *records, size_t count, npu_error *err)
{
    npu_batch batch = {records, count, .unless = k->unless};
    *used = k->store;
    if (!count || (k->store && npu_store_add_all(k->store, &batch, err) == NPU_OK))
        return NPU_OK;
    if (k->store) {
        npu_store_set_aside(k->store, &batch, err);
        k->store_failure = *err;
        npu_store_spare_disk(scratch);
        k->store = npu_store_is_held(k->store) ? k->store : NULL;
    }
    *used = scratch;
    for (size_t i = 0; i < count; i++)
        records[i]->timeline = (npu_timeline){0};
    return npu_store_add_all(scratch, &batch, err);
}

/* `known_in` is the store in which results that came with an id were found. */
static npu_status file_batch(clerk *k, npu_store *known_in, npu_store *scratch, npu_error *err)
{
    npu_record *fresh[MOST_WAITING];
    size_t fresh_count = 0;
    for (npu_point_result *result = k->batch; result < k->batch + k->batch_count; result++) {
        if (result->record.id)
            result->point->store = known_in;
        else
            fresh[fresh_count++] = &result->record;
    }
    npu_store *used;
    npu_status status = store_records(&used, k, scratch, fresh, fresh_count, err);
    for (npu_point_result *result = k->batch; result < k->batch + k->batch_count; result++) {
        if (result->record.id) {
            npu_sweep_point *point = result->point;
            k->progress.done++;
            k->progress.reused += point->store && !result->record.error;
            if (result->record.error)
                npu_count_failure(&k->progress, &k->first_failure, result->record.error);
            point->store = point->store ? point->store : used;
            point->id = (int64_t)result->record.id;
            point->identity = npu_point_identity(&result->record);
        }
        npu_arena_free(&result->arena);
    }
    return status;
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
    clerk *k = NPU_NEW(scope, clerk, 1);
    k->store = store;
    /* Another sweep may have stored the point meanwhile. */
    k->unless = sweep->rerun ? NPU_UNLESS_NOTHING : NPU_UNLESS_SAME_POINT;
    k->progress.total = sweep->point_count;
    size_t thread_count = count_threads(sweep);
    pthread_t *threads = NPU_NEW(scope, pthread_t, thread_count);

    /* Nothing may throw while the threads run. */
    thread_count = start_threads(c, threads, thread_count);
    for (bool more = true; more;) {
        more = collect(c, k);
        if (file_batch(k, store, sweep->scratch, scope->err) != NPU_OK)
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
