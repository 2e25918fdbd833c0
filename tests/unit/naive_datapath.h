/* The array instructions of docs/isa.md, one element at a time, and random operands for them. */
#ifndef NPU_TESTS_NAIVE_DATAPATH_H
#define NPU_TESTS_NAIVE_DATAPATH_H

#include "isa/geometry.h"
#include "tests/unit/random.h"

enum { NAIVE_PES = 256, NAIVE_LRM = 1024, NAIVE_OCM = 256 << 10 };

typedef struct {
    uint32_t pes;
    npu_tile tile;
    uint8_t lrm[NAIVE_PES][NAIVE_LRM];
    uint32_t sums[NAIVE_PES][NPU_ACCUMULATORS];
    uint8_t ocm[NAIVE_OCM];
    uint8_t writes[NAIVE_OCM]; /* by the last drain, up to 2 */
} naive_core;

bool naive_active(const naive_core *core, const npu_pattern *pattern, uint32_t pe, uint32_t j);
/* Of the elements that exist, relative to the operand. Empty if there are none. */
npu_range naive_range(const naive_core *core, const npu_pattern *pattern);

typedef struct {
    bool drain, indexed;
    uint32_t ocm, lrm, indices;
} naive_flow_operands;

void naive_flow(naive_core *core, const npu_pattern *pattern, naive_flow_operands at);

typedef struct {
    uint32_t stream, lrm, zeros, scales;
} naive_mac_operands;

void naive_mac(naive_core *core, const npu_mac_descriptor *mac, naive_mac_operands at);
void naive_requant(naive_core *core, const npu_requant_descriptor *requant, uint32_t biases,
                   uint32_t lrm, uint32_t scales);

/* Groups, lanes and a tile, with no strides yet and no inner space. */
npu_pattern random_layout(uint64_t *seed, uint32_t pes, uint32_t repeat, npu_tile *tile);
/* Adds dimensions that have `points` points. */
void add_random_dims(uint64_t *seed, npu_space *space, uint32_t points);
/* Gives these spaces strides and guards, and the pattern a pad. The last space is the fastest. */
void add_random_strides(uint64_t *seed, npu_pattern *pattern, npu_space *const *spaces, int count);

#endif
