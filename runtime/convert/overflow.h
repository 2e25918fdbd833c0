/* Finding where a model that was converted to fp16 overflows. */
#ifndef NPU_RUNTIME_CONVERT_OVERFLOW_H
#define NPU_RUNTIME_CONVERT_OVERFLOW_H

#include "compiler/ir/ir.h"

typedef struct {
    const npu_region_info *region; /* NULL if nothing overflows */
    double value;                  /* NaN if the region is a kernel that hides what follows */
    bool is_underflow;             /* the value is lost to the rounding of an earlier one */
} npu_half_overflow;

/* As npu_ir_interpret, up to the first op that stores a finite number as an infinite float16.
 * Failing that, it finds the first that spoils an output which float32 would leave finite. */
npu_half_overflow npu_interpret_to_overflow(npu_scope *scope, const npu_ir_graph *graph,
                                            void **data);

/* Whether an output holds an infinity or a NaN. */
bool npu_has_unbounded_output(const npu_ir_graph *graph, void **data);

/* As npu_ir_interpret, but if the graph assumes that its halves fit, it throws where they do not.
 */
void npu_interpret_checking_halves(npu_scope *scope, const npu_ir_graph *graph, void **data);

#endif
