#include "base/names.h"

#include <string.h>
#include <xxhash.h>

typedef struct npu_name_slot {
    const char *name;
    void *entry;
} slot;

static slot *probe(const npu_names *names, const char *name)
{
    for (size_t i = XXH3_64bits(name, strlen(name));; i++) {
        slot *at = &names->slots[i & (names->capacity - 1)];
        if (!at->name || strcmp(at->name, name) == 0)
            return at;
    }
}

static void grow(npu_scope *scope, npu_names *names)
{
    npu_names old = *names;
    names->capacity = old.capacity ? old.capacity * 4 : 64;
    names->slots = NPU_NEW(scope, slot, names->capacity);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].name)
            *probe(names, old.slots[i].name) = old.slots[i];
}

void *npu_names_find(const npu_names *names, const char *name)
{
    return names->count ? probe(names, name)->entry : NULL;
}

void **npu_names_place(npu_scope *scope, npu_names *names, const char *name)
{
    if (names->count * 2 >= names->capacity)
        grow(scope, names);
    slot *at = probe(names, name);
    if (!at->name) {
        at->name = name;
        names->count++;
    }
    return &at->entry;
}

const char *npu_names_claim(npu_scope *scope, npu_names *names, const char *name)
{
    size_t *claims = npu_names_find(names, name);
    const char *unique = name;
    while (claims && npu_names_find(names, unique))
        unique = npu_format(scope, "%s#%zu", name, ++*claims);
    *npu_names_place(scope, names, unique) = npu_copy(scope, &(size_t){1}, 1, sizeof(size_t));
    return unique;
}
