#include "base/contents.h"

#include <sys/mman.h>
#include <xxhash.h>

/* A multiple of any page size. A smaller file stays in memory, and so is not paged in twice. */
enum { WINDOW_BYTES = 32 << 20 };

void npu_contents_passed(npu_contents *contents, const uint8_t *next)
{
    const uint8_t *first = contents->bytes.data + contents->dropped_bytes;
    if (!contents->is_mapped || next - first < WINDOW_BYTES)
        return;
    size_t size = (size_t)(next - first) / WINDOW_BYTES * WINDOW_BYTES;
    madvise((void *)first, size, MADV_DONTNEED);
    contents->dropped_bytes += size;
}

typedef struct {
    npu_scope *scope;
    npu_mapped_files *files;
} listing;

static void add_file(void *user, void *bytes)
{
    const listing *job = user;
    NPU_PUSH(job->scope, job->files, *(const npu_bytes *)bytes);
}

void npu_list_mapped_files(npu_scope *scope, npu_mapped_files *files, const npu_arena *arena)
{
    npu_visit_mapped_files(arena, add_file, &(listing){scope, files});
}

void npu_drop_mapped_pages(npu_mapped_files files)
{
    for (const npu_bytes *file = files.items; file != NPU_END(files); file++)
        madvise((void *)file->data, file->size, MADV_DONTNEED);
}

uint64_t npu_contents_hash(npu_scope *scope, npu_contents contents, uint64_t seed)
{
    XXH3_state_t *state = XXH3_createState();
    if (!state)
        npu_throw_memory(scope);
    XXH3_64bits_reset_withSeed(state, seed);
    const uint8_t *next = contents.bytes.data, *end = next + contents.bytes.size;
    while (next < end) {
        size_t size = end - next < WINDOW_BYTES ? (size_t)(end - next) : WINDOW_BYTES;
        XXH3_64bits_update(state, next, size);
        next += size;
        npu_contents_passed(&contents, next);
    }
    uint64_t hash = XXH3_64bits_digest(state);
    XXH3_freeState(state);
    return hash;
}
