/* The limits of docs/isa.md. Within them, no arithmetic on a descriptor overflows and no
 * instruction takes long. Each function returns NULL or what is wrong. */
#ifndef NPU_ISA_DESCRIPTOR_CHECK_H
#define NPU_ISA_DESCRIPTOR_CHECK_H

#include "isa/descriptor.h"

/* Ranks and guard counts must already fit their arrays. */
const char *npu_flow_check(const npu_pattern *pattern, const npu_structure *structure);
const char *npu_mac_check(const npu_mac_descriptor *mac, const npu_structure *structure);
const char *npu_requant_check(const npu_requant_descriptor *requant,
                              const npu_structure *structure);
const char *npu_dma_check(const npu_dma_descriptor *dma);
const char *npu_launch_check(const npu_launch_descriptor *launch, const npu_structure *structure);

#endif
