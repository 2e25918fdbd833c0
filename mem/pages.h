/* Zeroed memories, aligned to 64 bytes. Large ones cost the host nothing until they are touched. */
#ifndef NPU_MEM_PAGES_H
#define NPU_MEM_PAGES_H

#include <stddef.h>

/* Bytes on either side of a mapping that may be read, so a vector load may overhang its ends. */
enum { NPU_PAGES_MARGIN = 4096 };

/* NULL if the host has no room. */
void *npu_pages_map(size_t bytes);
/* The same in the host's small pages, for a memory of which scattered parts are used. */
void *npu_pages_map_sparse(size_t bytes);
/* Takes the size that was mapped. Accepts NULL. */
void npu_pages_unmap(void *pages, size_t bytes);

#endif
