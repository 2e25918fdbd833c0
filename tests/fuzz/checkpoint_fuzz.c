/* A config.json, a zero byte, and then a safetensors file, or nothing for seeded weights. */
#include <string.h>

#include "compiler/frontend/llama/config.h"
#include "compiler/frontend/llama/network.h"
#include "compiler/graph/build.h"
#include "compiler/passes/passes.h"
#include "tests/fuzz/fuzz.h"

enum { MOST_PARAMETERS = 1 << 16, MOST_NODES = 300, TOKENS = 3, PAST = 2 };

static void lower(npu_scope *scope, const npu_graph *graph)
{
    npu_tensor *inputs = npu_graph_inputs(scope, graph);
    inputs[0].shape = inputs[1].shape = NPU_DIMS(1, TOKENS);
    inputs[2].shape.dims[0] = 1;
    inputs[2].shape.dims[2] = PAST;
    const npu_ir_graph *ir =
        npu_compile(scope, graph, &(npu_compile_options){.inputs = inputs, .input_count = 3});
    for (const npu_ir_buffer *b = ir->buffers.items; b < NPU_END(ir->buffers); b++)
        if (b->kind == NPU_IR_CONSTANT && b->count)
            npu_ir_constant_elements(scope, b->constant);
}

static void read_model(npu_scope *scope, void *user)
{
    const npu_bytes *input = user;
    size_t length = strnlen((const char *)input->data, input->size);
    npu_checkpoint checkpoint = {0};
    if (length < input->size) {
        checkpoint.path = "weights";
        npu_checkpoint_add(scope, &checkpoint, checkpoint.path,
                           (npu_bytes){input->data + length + 1, input->size - length - 1});
    }
    const cJSON *config;
    npu_check(scope, npu_json_parse(&config, input->data, length, scope->arena, scope->err));
    npu_llama model = npu_config_llama(scope, config);
    npu_config_end_tokens(scope, config);
    npu_graph *graph = npu_graph_new(scope, "input", NPU_BUILT_OPSET);
    if (npu_build_llama(graph, &model, &checkpoint) <= MOST_PARAMETERS &&
        graph->nodes.count <= MOST_NODES)
        lower(scope, graph);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    npu_error err;
    npu_scope_run(NULL, &err, read_model, &(npu_bytes){data, size});
    return 0;
}
