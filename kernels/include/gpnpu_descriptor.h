/* Builds descriptors. The manual's isa.md says what the fields mean, and their
 * limits. A field that is left zero takes the value in its comment. */
#ifndef GPNPU_DESCRIPTOR_H
#define GPNPU_DESCRIPTOR_H

#include <stdbool.h>
#include <stdint.h>

/* An instruction reads it as it issues, so it may then be changed. Only a scaled MAC can need more
 * room, and is then refused as it issues. */
typedef struct {
    uint32_t words[192];
} gpnpu_descriptor;

typedef enum {
    GPNPU_F32 = 1,
    GPNPU_U8 = 2,
    GPNPU_I8 = 3,
    GPNPU_U16 = 4,
    GPNPU_I16 = 5,
    GPNPU_I32 = 6,
    GPNPU_F16 = 10,
    GPNPU_BF16 = 16,
    /* These are only for a MAC's stream and scales. */
    GPNPU_F8_E4M3 = 17,
    GPNPU_F8_E4M3_UZ = 18,
    GPNPU_F8_E5M2 = 19,
    GPNPU_F8_E5M2_UZ = 20,
    GPNPU_U4 = 21,
    GPNPU_I4 = 22,
    GPNPU_F4_E2M1 = 23,
    GPNPU_F8_E8M0 = 24,
    GPNPU_U2 = 25,
    GPNPU_I2 = 26
} gpnpu_type;

enum { GPNPU_SPACE_DIMS = 8, GPNPU_GUARDS = 6, GPNPU_DMA_DIMS = 3 };

/* A list of dimensions, slowest first, ends before the first whose count is 0. */
typedef struct {
    uint32_t count;
    int32_t stride; /* in bytes of OCM */
    uint32_t guard; /* 1 + the guard that it moves; none */
    int32_t step;
} gpnpu_dim;

typedef struct {
    int32_t origin;
    uint32_t limit;
} gpnpu_guard;

typedef struct {
    uint32_t element_bytes;
    uint32_t lane_bits;
    bool by_column;
    uint32_t repeat; /* 1 */
    uint32_t lrm_pitch;
    uint32_t pad;
    uint32_t index_limit;
    int32_t index_stride;
    gpnpu_dim lanes[GPNPU_SPACE_DIMS], groups[GPNPU_SPACE_DIMS], inner[GPNPU_SPACE_DIMS];
    uint32_t guard_count;
    gpnpu_guard guards[GPNPU_GUARDS];
} gpnpu_pattern;

typedef struct {
    gpnpu_type lrm_type, stream_type;
    bool clear;
    uint32_t windows; /* 1 */
    uint32_t window_pitch;
    uint32_t columns; /* 1 */
    uint32_t depth;
    int32_t lrm_zero, stream_zero;
    const gpnpu_pattern *stream;
    const gpnpu_pattern *zeros;  /* no table */
    const gpnpu_pattern *scales; /* none; gpnpu_scales gives their address */
    gpnpu_type scale_type;
    uint32_t block;
} gpnpu_mac_shape;

typedef struct {
    gpnpu_type out_type;
    bool float_accumulators, has_bias;
    uint32_t windows, columns; /* 1 */
    float scale;               /* 1 */
    int32_t out_zero;
    bool clamps; /* to these two */
    float min, max;
    const gpnpu_pattern *bias;   /* it also places the results, so it is needed without a table */
    const gpnpu_pattern *scales; /* no table */
} gpnpu_requant_shape;

typedef struct {
    uint32_t count, external_stride, ocm_stride;
} gpnpu_dma_dim;

typedef struct {
    uint32_t run_bytes;
    uint32_t region; /* the current one */
    gpnpu_dma_dim dims[GPNPU_DMA_DIMS];
} gpnpu_dma_shape;

/* Each fills `out` and returns it. */
const gpnpu_descriptor *gpnpu_describe_flow(gpnpu_descriptor *out, const gpnpu_pattern *pattern);
const gpnpu_descriptor *gpnpu_describe_mac(gpnpu_descriptor *out, const gpnpu_mac_shape *mac);
const gpnpu_descriptor *gpnpu_describe_requant(gpnpu_descriptor *out,
                                               const gpnpu_requant_shape *requant);
const gpnpu_descriptor *gpnpu_describe_dma(gpnpu_descriptor *out, const gpnpu_dma_shape *dma);

#endif
