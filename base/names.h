/* A table from strings, which it borrows, to pointers. */
#ifndef NPU_BASE_NAMES_H
#define NPU_BASE_NAMES_H

#include "base/scope.h"

/* A zeroed table is empty. */
typedef struct {
    struct npu_name_slot *slots;
    size_t count, capacity;
} npu_names;

/* NULL if absent. */
void *npu_names_find(const npu_names *names, const char *name);

/* Adds a NULL entry if there is none. The place is good until the next call. */
void **npu_names_place(npu_scope *scope, npu_names *names, const char *name);

/* Takes `name`, or if it is taken the first free one of NAME#2, NAME#3 and so on. */
const char *npu_names_claim(npu_scope *scope, npu_names *names, const char *name);

/* An absent string of a message is an empty one. */
static inline const char *npu_or_empty(const char *text)
{
    return text ? text : "";
}

#endif
