/* What the writer and the reader of compiled models agree on. */
#ifndef NPU_OBJECT_ELF_LAYOUT_H
#define NPU_OBJECT_ELF_LAYOUT_H

#include "base/math.h"
#include "object/program.h"

#define NPU_MANIFEST_SECTION ".gpnpu"

enum {
    NPU_ELF_VERSION = 2,
    NPU_ELF_PAGE = 4096,
    NPU_ELF_CHECKSUM_BYTES = 8,
    NPU_ELF_MOST_SEGMENTS = 1024, /* that have program headers */
    NPU_ELF_MOST_IMAGE_BYTES = 0x7fffffff,
    NPU_ELF_PREFETCH = 1, /* the manifest's one flag */
};

/* The image is the ELF proper. It ends with its section headers, and its checksum follows. */
static inline uint64_t npu_payload_start(uint64_t image_bytes)
{
    return (uint64_t)npu_round_up((int64_t)image_bytes + NPU_ELF_CHECKSUM_BYTES, NPU_ELF_PAGE);
}

/* Whether the segment's bytes are in the payload, and not in the image. */
static inline bool npu_in_payload(const npu_segment *segment)
{
    return segment->kind == NPU_SEGMENT_WEIGHTS || segment->address >= NPU_OCM_WINDOW ||
           segment->size > NPU_OCM_WINDOW - segment->address;
}

#endif
