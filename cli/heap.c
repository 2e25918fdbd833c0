/* A short run would spend a fifth of its time having the heap's small pages faulted in, given back
 * and faulted in again. These settings are for a whole process, so the library leaves them alone.
 */
#include "cli/heap.h"

#include <malloc.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    HUGE_PAGE = 2 << 20,
    FIRST_BYTES = 24 << 20, /* of the heap, which lie in huge pages */
    LEAST_MAPPED_BYTES = 4 << 20,
    USUAL_GROWTH_BYTES = 128 << 10,
};

static bool is_limited(int resource)
{
    struct rlimit limit;
    return getrlimit(resource, &limit) || limit.rlim_cur != RLIM_INFINITY;
}

void cli_prepare_heap(void)
{
    /* What is set aside would count against these. */
    if (is_limited(RLIMIT_AS) || is_limited(RLIMIT_DATA))
        return;
    /* malloc touches the first page at once, which would keep its neighbours small. So the heap
     * starts one page before a huge one. */
    uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE);
    sbrk((intptr_t)(-((uintptr_t)sbrk(0) + page) % HUGE_PAGE));
    char *start = sbrk(0);
    mallopt(M_MMAP_THRESHOLD, LEAST_MAPPED_BYTES);
    mallopt(M_TRIM_THRESHOLD, 2 * FIRST_BYTES);
    mallopt(M_TOP_PAD, FIRST_BYTES);
    void *volatile first = malloc(1);
    free(first);
    mallopt(M_TOP_PAD, USUAL_GROWTH_BYTES);
    madvise(start, (size_t)((char *)sbrk(0) - start), MADV_HUGEPAGE);
}
