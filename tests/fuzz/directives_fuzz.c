/* A file of directives or of ranges, applied to a small network that is then compiled. */
#include "compiler/frontend/onnx/write.h"
#include "compiler/graph/build.h"
#include "gpnpu.h"
#include "tests/fuzz/fuzz.h"

static void build_network(npu_scope *scope, void *user)
{
    npu_graph *b = npu_graph_new(scope, "network", NPU_BUILT_OPSET);
    npu_build_input(b, "x", NPU_F32, (npu_shape){4, {1, 2, 4, 4}});
    npu_build_seeded(b, "w", NPU_F32, (npu_shape){4, {4, 2, 3, 3}}, -1, 1);
    npu_build_seeded(b, "v", NPU_F32, (npu_shape){2, {2, 3}}, -1, 1);
    npu_build_node(b, "Conv", "first", NPU_NAMES("x", "w"), "c");
    npu_build_node(b, "Relu", "relu", NPU_NAMES("c"), "r");
    npu_build_node(b, "Add", "block/add", NPU_NAMES("c", "r"), "a");
    npu_build_node(b, "Neg", "block/constant", NPU_NAMES("v"), "n");
    npu_build_node(b, "MatMul", "block/product", NPU_NAMES("a", "n"), "m");
    npu_build_node(b, "Softmax", "7", NPU_NAMES("m"), "y");
    npu_build_output(b, "y", NPU_NO_TYPE, (npu_shape){0});
    npu_bytes file = npu_onnx_write(scope, b);
    if (gpnpu_model_open_memory(user, "network", file.data, file.size, NULL) != GPNPU_OK)
        abort();
}

static const gpnpu_model *network(void)
{
    static npu_arena arena;
    static gpnpu_model *model;
    npu_error err;
    if (!model && npu_scope_run(&arena, &err, build_network, &model) != NPU_OK)
        abort();
    return model;
}

static void compile_with(const char *key, const char *path, bool quantizes)
{
    gpnpu_options *options;
    gpnpu_program *program = NULL;
    if (gpnpu_options_create(&options, NULL) != GPNPU_OK ||
        (quantizes && gpnpu_options_set(options, "precision", "int8", NULL) != GPNPU_OK))
        abort();
    if (gpnpu_options_set(options, key, path, NULL) == GPNPU_OK)
        gpnpu_compile(&program, network(), NULL, NULL, options, NULL);
    gpnpu_program_free(program);
    gpnpu_options_free(options);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_file file = fuzz_file_of(data, size);
    compile_with("directives", file.path, size % 2);
    compile_with("trange_file", file.path, true);
    close(file.descriptor);
    return 0;
}
