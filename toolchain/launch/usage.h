/* What a kernel's code uses, in the functions that it can reach. */
#ifndef NPU_TOOLCHAIN_LAUNCH_USAGE_H
#define NPU_TOOLCHAIN_LAUNCH_USAGE_H

#include "toolchain/launch/launch.h"

/* The bit of a work-item's CSR. */
#define NPU_QUERY(csr) (1U << ((csr)-NPU_CSR_GLOBAL_ID))

typedef struct {
    unsigned units;   /* GPNPU_UNIT_LANES, GPNPU_UNIT_MAC */
    uint32_t queries; /* the CSRs that its work-items read */
    bool has_atomics;
} npu_kernel_usage;

npu_kernel_usage npu_launch_usage(npu_scope *scope, const gpnpu_launch *launch);

#endif
