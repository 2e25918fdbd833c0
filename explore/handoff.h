/* The folder through which a sweep on a cluster and its shards talk. Shard I works on a store on
 * its node's own disk, and moves copies of that to I.db, so the folder needs no locks. It keeps its
 * count in I.progress, and ends by listing its points in I.done. */
#ifndef NPU_EXPLORE_HANDOFF_H
#define NPU_EXPLORE_HANDOFF_H

#include "explore/point.h"

/* Names the folder to a shard. */
#define NPU_HANDOFF_VARIABLE "GPNPU_SHARD_FOLDER"

const char *npu_handoff_path(npu_scope *scope, const char *folder, size_t shard, const char *kind);

/* Tells the shards which points need no simulation. */
void npu_handoff_write_known(npu_scope *scope, const char *folder, const npu_known_points *known);

/* npu_sweep_work for a shard. Its results are for the sweep that started it, so it keeps none. */
void npu_handoff_work(npu_scope *scope, gpnpu_sweep *sweep, const char *folder);

/* Adds the points that a shard has handed in, if there are any. */
void npu_handoff_merge(npu_scope *scope, npu_store *into, const char *folder, size_t shard,
                       npu_unless unless);

/* The points that the shard has done so far. */
size_t npu_handoff_read_progress(npu_scope *scope, const char *folder, size_t shard);

/* Gives whether the shard is done, and if so sets the identity of each of its points. */
bool npu_handoff_read_done(npu_scope *scope, gpnpu_sweep *sweep, const char *folder, size_t shard,
                           size_t shard_count);

#endif
