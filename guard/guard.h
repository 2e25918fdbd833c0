/* Refusing a place to write at which something would be lost. */
#ifndef NPU_GUARD_GUARD_H
#define NPU_GUARD_GUARD_H

#include "guard/sources.h"

/* Throws if `path` is one of the sources, which may be NULL, or a store. Everything that writes at
 * a caller's path asks this first. */
void npu_guard_file(npu_scope *scope, const npu_sources *sources, const char *path);

/* The database beside which SQLite would keep a file of this name; or else the path itself. */
const char *npu_database_of(npu_scope *scope, const char *path);

_Noreturn void npu_refuse_to_replace(npu_scope *scope, const char *path, const char *role,
                                     const char *lost);

#endif
