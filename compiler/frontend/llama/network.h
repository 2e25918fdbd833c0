/* A decoder's graph, in standard ONNX operators and with the ports that optimum's exports have. */
#ifndef NPU_COMPILER_FRONTEND_LLAMA_NETWORK_H
#define NPU_COMPILER_FRONTEND_LLAMA_NETWORK_H

#include "compiler/frontend/llama/checkpoint.h"
#include "compiler/frontend/llama/llama.h"
#include "compiler/graph/graph.h"

/* Adds it to an empty graph, whose opset it raises, and gives the number of its parameters. They
 * are seeded if the checkpoint has no weights. */
int64_t npu_build_llama(npu_graph *graph, const npu_llama *decoder,
                        const npu_checkpoint *checkpoint);

#endif
