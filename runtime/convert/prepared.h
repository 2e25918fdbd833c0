/* A model on its way through the passes. */
#ifndef NPU_RUNTIME_CONVERT_PREPARED_H
#define NPU_RUNTIME_CONVERT_PREPARED_H

#include "compiler/passes/passes.h"
#include "inputs/inputs.h"

typedef struct {
    npu_compilation *compilation;
    const npu_tensor *declared; /* its inputs */
    const npu_binding *bindings;
    size_t input_count;

    bool is_repeated; /* it is for one sample, and its graph is then repeated for the batch */

    bool samples_fit_halves; /* by so much that the converted model need not be tried on them */

    /* Calibration then keeps the float model's outputs, by sample, as far as they fit. */
    bool will_compare;
    const npu_tensor **float_outputs;
    size_t kept_bytes;

    npu_string_list notices;
} npu_prepared;

#endif
