/* A box of external memory, and the DMA instructions that move it. */
#ifndef NPU_COMPILER_BACKEND_FOOTPRINT_H
#define NPU_COMPILER_BACKEND_FOOTPRINT_H

#include "compiler/backend/emit.h"
#include "compiler/ir/ir.h"

/* The bytes of external memory that a block touches, and their places in the copy. */
typedef struct {
    uint64_t address;
    uint32_t choice_bytes; /* times a routed loop's choice, are added to that */
    int64_t run_bytes;     /* 0 if there are none */
    int rank;
    struct {
        int64_t count, ext_stride, ocm_stride;
    } dims[NPU_IR_MAX_DIMS + 1]; /* fastest first */
    int64_t ocm_bytes;
} npu_footprint;

/* Repeats it along a new, slowest dimension. */
void npu_footprint_add(npu_footprint *footprint, int64_t count, int64_t ext_stride,
                       int64_t ocm_stride);
bool npu_footprints_equal(const npu_footprint *a, const npu_footprint *b);
/* Bytes on the external bus, where a short run takes a whole request. */
double npu_footprint_traffic(const npu_footprint *footprint);
/* It can be cut into this many slices, along its slowest dimension. */
int64_t npu_footprint_slices(const npu_footprint *footprint);
/* Narrows it to some of them, and returns how far that moves it in the OCM. */
int64_t npu_footprint_narrow(npu_footprint *footprint, npu_range slices);
/* How many DMA instructions move it. */
int64_t npu_footprint_transfers(const npu_footprint *footprint);

typedef struct {
    npu_dma_descriptor dma;
    uint64_t address;
    int64_t ocm_offset;
} npu_footprint_part;

/* One of those. */
npu_footprint_part npu_footprint_transfer(const npu_footprint *footprint, int64_t index,
                                          uint32_t region);
void npu_emit_transfers(npu_emitter *emitter, npu_op op, const npu_footprint *footprint,
                        int64_t ocm, uint32_t region);

#endif
