/* The folder through which a sweep on a cluster and its shards talk. Shard I keeps its store in
 * I.db and its count in I.progress, and ends by listing its points in I.done. */
#ifndef NPU_RUNTIME_SWEEP_HANDOFF_H
#define NPU_RUNTIME_SWEEP_HANDOFF_H

#include "runtime/sweep/point.h"

/* Names the folder to a shard. */
#define NPU_HANDOFF_VARIABLE "GPNPU_SHARD_FOLDER"

const char *npu_handoff_path(npu_scope *scope, const char *folder, size_t shard, const char *kind);

/* Tells the shards which points need no simulation. */
void npu_handoff_write_known(npu_scope *scope, const char *folder, const npu_known_points *known);

/* npu_sweep_work for a shard. Its results are for the sweep that started it, so it keeps none. */
void npu_handoff_work(npu_scope *scope, gpnpu_sweep *sweep, npu_store *store, const char *folder);

/* The points that the shard has done so far. */
size_t npu_handoff_read_progress(npu_scope *scope, const char *folder, size_t shard);

/* Gives whether the shard is done, and if so sets the identity of each of its points. */
bool npu_handoff_read_done(npu_scope *scope, gpnpu_sweep *sweep, const char *folder, size_t shard,
                           size_t shard_count);

#endif
