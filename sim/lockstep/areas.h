/* What a work-item's 32-bit address reaches. */
#ifndef NPU_SIM_LOCKSTEP_AREAS_H
#define NPU_SIM_LOCKSTEP_AREAS_H

#include "sim/lockstep/wave.h"

typedef enum {
    NPU_AREA_PRIVATE,
    NPU_AREA_LOCAL,
    NPU_AREA_RESIDENT, /* a window on the OCM; its offsets are the OCM's own */
    NPU_AREA_CONSTANT,
    NPU_AREA_GLOBAL
} npu_area_kind;

/* Consecutive addresses in one memory. Offsets count from `origin`, which may precede the area. */
typedef struct {
    npu_area_kind kind;
    bool writable;
    uint32_t origin;
    uint32_t last;  /* at which an access still fits */
    uint8_t *bytes; /* the host's for offset `skipped` */
    uint32_t skipped;
    uint64_t external; /* the address of `origin`, which is aligned to a request */
} npu_address_area;

/* The area of an access of `size` bytes. The message says where a stray address lies. */
npu_status npu_area_find(npu_address_area *area, const npu_lockstep *wave, uint32_t address,
                         uint32_t size, npu_error *err);

#endif
