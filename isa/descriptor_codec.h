/* Descriptors as words in memory. docs/isa.md has the layouts. */
#ifndef NPU_ISA_DESCRIPTOR_CODEC_H
#define NPU_ISA_DESCRIPTOR_CODEC_H

#include "isa/descriptor.h"

/* The length in words that a descriptor's first word claims. */
static inline size_t npu_descriptor_length(uint32_t header)
{
    return header >> 16;
}

/* Each writes at most NPU_DESCRIPTOR_MAX_WORDS and returns how many. */
size_t npu_pattern_encode(uint32_t *words, const npu_pattern *pattern);
size_t npu_mac_encode(uint32_t *words, const npu_mac_descriptor *mac);
size_t npu_requant_encode(uint32_t *words, const npu_requant_descriptor *requant);
size_t npu_dma_encode(uint32_t *words, const npu_dma_descriptor *dma);
size_t npu_launch_encode(uint32_t *words, const npu_launch_descriptor *launch);

/* Each reads at most `count` words, and returns NULL or what is wrong with the descriptor. */
const char *npu_pattern_decode(npu_pattern *pattern, const uint32_t *words, size_t count,
                               const npu_structure *structure);
const char *npu_mac_decode(npu_mac_descriptor *mac, const uint32_t *words, size_t count,
                           const npu_structure *structure);
const char *npu_requant_decode(npu_requant_descriptor *requant, const uint32_t *words, size_t count,
                               const npu_structure *structure);
const char *npu_dma_decode(npu_dma_descriptor *dma, const uint32_t *words, size_t count);
const char *npu_launch_decode(npu_launch_descriptor *launch, const uint32_t *words, size_t count,
                              const npu_structure *structure);

#endif
