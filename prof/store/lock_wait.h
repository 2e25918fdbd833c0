/* Waiting for the store's lock: how long, for whom, and who is told.
 *
 * The store keeps SQLite's rollback journal, so a commit waits for readers. A write-ahead log would
 * not, but it is unsafe on a network file system, cannot be read in a read-only folder, and keeps
 * runs out of the one file that people copy. */
#ifndef NPU_PROF_STORE_LOCK_WAIT_H
#define NPU_PROF_STORE_LOCK_WAIT_H

#include <stdbool.h>

#include "base/error.h"

/* As gpnpu_store_listener. */
typedef struct {
    int (*call)(void *user, const char *notice);
    void *user;
} npu_wait_listener;

typedef enum {
    NPU_WAIT_GOES_ON,
    NPU_WAIT_INTERRUPTED,
    NPU_WAIT_TIMED_OUT,
    NPU_WAIT_NO_LOCKS,
} npu_wait_outcome;

typedef struct {
    const char *path;
    npu_wait_listener listener;
    bool reader_stays; /* it outlasted a wait, and nothing has been written since */

    /* Of one transaction. */
    struct sqlite3 *db;
    int writer_ms, reader_ms; /* waited for each */
    bool is_announced;
    npu_wait_outcome outcome;
} npu_lock_wait;

/* Before each transaction. */
void npu_lock_wait_begin(npu_lock_wait *wait, struct sqlite3 *db);

/* After one that failed: gives `err` the cause if that was a lock, and returns its status. */
npu_status npu_lock_wait_explain(npu_lock_wait *wait, npu_error *err);

#endif
