/* Waits for an input to arrive or an output to leave, which bands can hide.
 */
#ifndef NPU_COMPILER_BACKEND_BAND_PORTS_H
#define NPU_COMPILER_BACKEND_BAND_PORTS_H

#include "compiler/backend/band_run.h"
#include "compiler/backend/recipe.h"

double npu_input_bytes_of(const npu_bander *state, const npu_ir_op *op);

double npu_input_cycles(const npu_bander *state, const npu_ir_op *op);

/* Meanwhile no flow moves. */
double npu_landing_cycles(const npu_bander *state, const npu_ir_op *op);

double npu_output_bytes_of(const npu_bander *state, const npu_ir_op *op);

/* Later ops hide the store of as much of an output as the OCM can hold meanwhile. Returns whether
 * any is left that is worth hiding. */
bool npu_find_store_waits(npu_bander *state);

/* Returns whether any is to be hidden. */
bool npu_find_load_waits(npu_bander *state, npu_decision *hides_waits);

#endif
