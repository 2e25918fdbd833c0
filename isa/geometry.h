/* What a descriptor touches, from its shape alone. Descriptors must be valid. */
#ifndef NPU_ISA_GEOMETRY_H
#define NPU_ISA_GEOMETRY_H

#include "isa/descriptor.h"

/* Bytes [begin, end), relative to an instruction's address operand. */
typedef struct {
    int64_t begin, end;
} npu_range;

/* The active part of a pattern at one tile. */
typedef struct {
    int64_t items;   /* of the lane space, over all lanes and repeats */
    int64_t lanes;   /* that have at least one item */
    int64_t repeats; /* that at least one lane has */
    int64_t groups;
    int64_t inner; /* elements of an item */
} npu_coverage;

int64_t npu_space_points(const npu_space *space);
/* For each dimension, indices [begin, end) that hold those of `points` points from `first`. */
void npu_space_indices(npu_range indices[NPU_SPACE_DIMS], const npu_space *space, int64_t first,
                       int64_t points);
npu_coverage npu_pattern_coverage(const npu_pattern *pattern, npu_tile tile,
                                  const npu_structure *structure);

/* Holds every element that exists, and is empty if it finds that none does. It leaves out what a
 * guard cuts off where the address follows the guard's coordinate, as on a tensor's axis.
 * Otherwise, or with an index, it may hold more, even bytes outside the OCM. */
npu_range npu_pattern_ocm_range(const npu_pattern *pattern, npu_tile tile, bool indexed,
                                const npu_structure *structure);
int64_t npu_flow_lrm_bytes(const npu_pattern *pattern, npu_coverage coverage);
int64_t npu_mac_lrm_bytes(const npu_mac_descriptor *mac, npu_coverage coverage);
int64_t npu_requant_lrm_bytes(const npu_requant_descriptor *requant, npu_coverage coverage);
int64_t npu_dma_span(const npu_dma_descriptor *dma, const uint32_t strides[NPU_DMA_DIMS]);

/* Elements of `type` in one MAC step. */
int64_t npu_mac_width(npu_dtype type, const npu_structure *structure);

/* Cycles of a reduction over aligned blocks of 1 << span_bits PEs, but for its additions. */
int64_t npu_reduce_cycles(int span_bits, const npu_structure *structure);

#endif
