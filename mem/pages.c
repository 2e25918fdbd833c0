#include "mem/pages.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/math.h"

enum { HUGE_PAGE = 2 << 20 };
/* Up to this size, clearing memory of the heap costs less than mapping pages and faulting them in.
 */
enum { MOST_FROM_HEAP = 384 << 10, CACHE_LINE = 64 };

static size_t margin_bytes(void)
{
    return (size_t)npu_round_up(NPU_PAGES_MARGIN, sysconf(_SC_PAGESIZE));
}

static size_t body_bytes(size_t bytes)
{
    return (size_t)npu_round_up((int64_t)bytes, (int64_t)margin_bytes());
}

static void *take_from_heap(size_t bytes)
{
    size_t whole = (size_t)npu_round_up((int64_t)bytes + 2L * NPU_PAGES_MARGIN, CACHE_LINE);
    uint8_t *memory = aligned_alloc(CACHE_LINE, whole);
    return memory ? (uint8_t *)memset(memory, 0, whole) + NPU_PAGES_MARGIN : NULL;
}

static void *map(size_t bytes, int advice)
{
    if (bytes <= MOST_FROM_HEAP)
        return take_from_heap(bytes);
    size_t margin = margin_bytes();
    size_t kept = body_bytes(bytes) + 2 * margin;
    uint8_t *mapped = mmap(NULL, kept + HUGE_PAGE, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (mapped == MAP_FAILED)
        return NULL;
    /* Huge pages must be aligned, so the mapping is trimmed around a boundary. */
    size_t skipped = -((uintptr_t)mapped + margin) % HUGE_PAGE;
    if (skipped)
        munmap(mapped, skipped);
    munmap(mapped + skipped + kept, HUGE_PAGE - skipped);
    uint8_t *pages = mapped + skipped + margin;
    madvise(pages, body_bytes(bytes), advice);
    return pages;
}

void *npu_pages_map(size_t bytes)
{
    return map(bytes, MADV_HUGEPAGE);
}

void *npu_pages_map_sparse(size_t bytes)
{
    return map(bytes, MADV_NOHUGEPAGE);
}

void npu_pages_unmap(void *pages, size_t bytes)
{
    if (pages && bytes <= MOST_FROM_HEAP)
        free((uint8_t *)pages - NPU_PAGES_MARGIN);
    else if (pages)
        munmap((uint8_t *)pages - margin_bytes(), body_bytes(bytes) + 2 * margin_bytes());
}
