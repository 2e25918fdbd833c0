/* A decoder's weights by their names in transformers: from a checkpoint, or else seeded. */
#ifndef NPU_COMPILER_FRONTEND_LLAMA_PARAMETERS_H
#define NPU_COMPILER_FRONTEND_LLAMA_PARAMETERS_H

#include "compiler/frontend/llama/checkpoint.h"
#include "compiler/graph/graph.h"

typedef struct {
    npu_graph *graph;
    const npu_checkpoint *checkpoint;
    npu_dtype seeded_type;
    int64_t count; /* of the elements so far */
} npu_parameters;

/* A tensor as the model has it. A seeded one is uniform within `spread` of `centre`. */
typedef struct {
    const char *name;
    npu_shape shape;
    double centre, spread;
} npu_wanted_weight;

bool npu_parameters_have(const npu_parameters *parameters, const char *name);

/* Its elements, in their stored type and not yet read. Throws if the checkpoint lacks it, or has
 * another shape. */
npu_ir_constant *npu_parameter_elements(npu_parameters *parameters, npu_wanted_weight wanted);

/* The same for a tensor that the checkpoint holds in `count` equal parts, which have those names
 * and the shape `part`. */
npu_ir_constant *npu_parameter_joined(npu_parameters *parameters, npu_wanted_weight wanted,
                                      const char *const *names, size_t count, npu_shape part);

#endif
