/* The store's SQLite file: recognizing it, keeping its schema current, and its failures. */
#ifndef NPU_PROF_STORE_DATABASE_H
#define NPU_PROF_STORE_DATABASE_H

#include <sqlite3.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

#define NPU_STORE_APPLICATION_ID 0x474E5055 /* "GNPU" */

/* Step i takes a store from version i to i + 1. A released step never changes. */
typedef struct {
    const char *const *steps; /* each is a script */
    int version;              /* the number of steps */
    const char *fresh;        /* a quicker script than all the steps, to the same end; or NULL */
} npu_schema;

extern const npu_schema npu_store_schema;

enum {
    NPU_DATABASE_CREATE = 1,
    NPU_DATABASE_UNSHARED = 2, /* no other process uses it, so its file system needs no locks */
};

/* Refuses, without touching it, a file that is neither empty nor a store that the schema covers.
 * Messages do not name the file. */
npu_status npu_database_open(sqlite3 **out, const char *path, unsigned how,
                             const npu_schema *schema, npu_error *err);

/* One that stays in memory until it is large, and then in a file that is gone once it is closed. */
npu_status npu_database_open_temporary(sqlite3 **out, npu_error *err);

/* Into a new file, which no other process may use meanwhile. */
npu_status npu_database_copy(sqlite3 *db, const char *path, const npu_schema *schema,
                             npu_error *err);

/* These begin a transaction on the current schema. A writer brings an empty or older store up to it
 * within that transaction, which saves a new store a commit. Roll back after a failure. */
npu_status npu_database_begin_writing(sqlite3 *db, const npu_schema *schema, npu_error *err);
npu_status npu_database_begin_reading(sqlite3 *db, const npu_schema *schema, npu_error *err);

npu_status npu_database_execute(sqlite3 *db, const char *script, npu_error *err);

/* Undoes the open transaction, if there is one. False if even that fails, for want of memory. */
bool npu_database_roll_back(sqlite3 *db);

/* Records the connection's last failure. */
npu_status npu_fail_database(sqlite3 *db, npu_error *err);

#endif
