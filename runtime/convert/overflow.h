/* Finding where a model that was converted to fp16 overflows. */
#ifndef NPU_RUNTIME_CONVERT_OVERFLOW_H
#define NPU_RUNTIME_CONVERT_OVERFLOW_H

#include "compiler/ir/ir.h"

typedef struct {
    const npu_region_info *region; /* NULL if nothing overflows */
    double value;                  /* NaN if the region is a kernel that hides what follows */
} npu_half_overflow;

/* As npu_ir_interpret, up to the first op that stores a finite number as an infinite float16. */
npu_half_overflow npu_interpret_to_overflow(npu_scope *scope, const npu_ir_graph *graph,
                                            void **data);

/* As npu_ir_interpret, but if the graph assumes that its halves fit, it throws where they do not.
 */
void npu_interpret_checking_halves(npu_scope *scope, const npu_ir_graph *graph, void **data);

#endif
