/* The SQLite store of runs, as docs/store.md describes it. Many processes may use one file at once;
 * a handle is for one thread at a time. Messages name the file. */
#ifndef NPU_PROF_STORE_STORE_H
#define NPU_PROF_STORE_STORE_H

#include "prof/record/record.h"
#include "prof/store/lock_wait.h"
#include "prof/store/query.h"

typedef struct npu_store npu_store;

/* Checks the file if it exists. Otherwise the first run added creates it. */
npu_status npu_store_open(npu_store **out, const char *path, npu_error *err);
/* The same for a file that no other process is writing. It takes no locks. */
npu_status npu_store_open_unshared(npu_store **out, const char *path, npu_error *err);
/* An empty store that lasts until it is closed. */
npu_status npu_store_open_scratch(npu_store **out, npu_error *err);
/* For when the disk may be full: it then holds 256MB in memory, and not 2MB. */
void npu_store_spare_disk(npu_store *scratch);
void npu_store_close(npu_store *store);

/* Gives the listener that it had. */
npu_wait_listener npu_store_listen(npu_store *store, npu_wait_listener listener);

/* How it waits, and how its latest wait ended. */
npu_lock_wait *npu_store_wait(npu_store *store);

/* Whether the latest call failed because someone else would not let go of the store. */
bool npu_store_is_held(const npu_store *store);

/* Replaces the file at `path` with a copy of the store, whole or not at all, and without locks. */
npu_status npu_store_export(npu_store *store, const char *path, npu_error *err);

/* Stores the whole record or none of it, and sets its id. One with an `error` is a failed point,
 * which the view `runs` leaves out. */
npu_status npu_store_add(npu_store *store, npu_record *record, npu_error *err);

/* Which stored record makes another needless. */
typedef enum {
    NPU_UNLESS_NOTHING,
    NPU_UNLESS_SAME_POINT, /* by npu_point_identity, and with regions if the other has them */
    NPU_UNLESS_SAME_RUN,   /* that, made in the same second */
} npu_unless;

typedef struct {
    npu_record *const *records;
    size_t count;
    npu_unless unless;
    const size_t *twins; /* for each, how many such records do not count; NULL for none */
    size_t added;        /* the result */
} npu_batch;

/* All of them or none. A needless one gets the id of the stored one. That is decided under the
 * lock, so it holds however many processes add the same. */
npu_status npu_store_add_all(npu_store *store, npu_batch *batch, npu_error *err);

/* All of them or none. An id that is not there is passed over. */
npu_status npu_store_delete(npu_store *store, const int64_t *ids, size_t count, npu_error *err);

/* Remembers these runs as the points of the latest sweep. */
npu_status npu_store_note_sweep(npu_store *store, const int64_t *ids, size_t count, npu_error *err);

/* It may throw. The record's contents are in the scope's arena, but it must be copied to last. */
typedef void npu_record_taker(npu_scope *scope, const npu_record *record, void *user);

/* Gives each chosen run to `take`, in order of id, with a scope on `arena`. */
npu_status npu_store_select(npu_store *store, const npu_query *query, npu_record_taker *take,
                            void *user, npu_arena *arena, npu_error *err);

/* Reads the run with each of the query's few ids into its place. One that is not chosen gets id 0.
 */
npu_status npu_store_read(npu_record *const *places, npu_store *store, const npu_query *query,
                          npu_arena *arena, npu_error *err);

/* The same for records of one model, point key and tag that failed alike or not at all. */
uint64_t npu_point_identity(const npu_record *record);

typedef struct {
    int64_t id;
    uint64_t point; /* its npu_point_identity */
    uint64_t run;   /* that and when it was made: the same for its copy in another store */
} npu_store_entry;

/* As npu_store_select, but much quicker and smaller. */
npu_status npu_store_list(npu_store_entry **entries, size_t *count, npu_store *store,
                          const npu_query *query, npu_arena *arena, npu_error *err);

#endif
