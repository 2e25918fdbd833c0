/* The store's SQLite file: recognizing it, keeping its schema current, and its failures. */
#ifndef NPU_PROF_DATABASE_H
#define NPU_PROF_DATABASE_H

#include <sqlite3.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

#define NPU_STORE_APPLICATION_ID 0x474E5055 /* "GNPU" */

/* Step i takes a store from version i to i + 1. A released step never changes. */
typedef struct {
    const char *const *steps; /* each is a script */
    int version;              /* the number of steps */
} npu_schema;

extern const npu_schema npu_store_schema;

/* Brings an empty or older store up to the schema, wholly or not at all. Refuses any other file
 * without touching it. Messages do not name the file. */
npu_status npu_database_open(sqlite3 **out, const char *path, bool create, const npu_schema *schema,
                             npu_error *err);

/* One that stays in memory until it is large, and then in a file that is gone once it is closed. */
npu_status npu_database_open_temporary(sqlite3 **out, const npu_schema *schema, npu_error *err);

npu_status npu_database_execute(sqlite3 *db, const char *script, npu_error *err);

/* Undoes the open transaction, if there is one. */
void npu_database_roll_back(sqlite3 *db);

/* Records the connection's last failure. */
npu_status npu_fail_database(sqlite3 *db, npu_error *err);

#endif
