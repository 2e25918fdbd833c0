/* A deep model repeats its layers, and their regions and ports differ only in a number. */
#ifndef NPU_PROF_REPORT_REPEATS_H
#define NPU_PROF_REPORT_REPEATS_H

#include "prof/record/record.h"

/* Regions of one core, summed. Their name has a star in place of each layer's number. */
typedef struct {
    npu_region_record sum; /* only what a report's table shows */
    size_t count;
} npu_region_kind;

typedef NPU_VEC(npu_region_kind) npu_region_kinds;

/* In order of first appearance. None if the run has few regions, or few that repeat. */
npu_region_kinds npu_group_regions(npu_scope *scope, const npu_record *record);

/* Ports of one type and shape. Their note is NULL unless they share it. */
typedef struct {
    npu_port_record port;
    size_t count;
} npu_port_kind;

typedef NPU_VEC(npu_port_kind) npu_port_kinds;

/* If the run has few ports, each is a kind. */
npu_port_kinds npu_group_ports(npu_scope *scope, const npu_record *record);

#endif
