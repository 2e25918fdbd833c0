/* A run's timeline as the store keeps it. */
#ifndef NPU_PROF_STORE_TIMELINE_H
#define NPU_PROF_STORE_TIMELINE_H

#include "prof/record/record.h"

/* The bytes live in the scope's arena. */
const void *npu_timeline_encode(npu_scope *scope, const npu_timeline *timeline, size_t *size);

/* Throws for bytes that are damaged or that name a region from `region_count` on. */
npu_timeline npu_timeline_decode(npu_scope *scope, const void *bytes, size_t size,
                                 size_t region_count);

#endif
