/* Runs that a held store kept out. They wait in a folder beside it, as small stores that are each
 * written once, and so need no locks. */
#ifndef NPU_PROF_STORE_UNMERGED_H
#define NPU_PROF_STORE_UNMERGED_H

#include "prof/store/store.h"

/* After a failure to add the batch. If that ended a wait, it keeps the records and says where in
 * the message of `err`. */
void npu_store_set_aside(npu_store *store, const npu_batch *batch, npu_error *err);

/* Adds what was set aside. It fails only if it is interrupted; the listener hears other causes. */
npu_status npu_store_catch_up(npu_store *store, npu_error *err);

#endif
