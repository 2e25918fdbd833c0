/* The parts of conversion and validation that only the library offers. */
#include <gpnpu.h>

#include "base/file.h"
#include "compiler/frontend/onnx/write.h"
#include "compiler/graph/build.h"
#include "tests/unit/run_tests.h"

#define OK(call) ck_assert_msg((call) == GPNPU_OK, "%s", err.message)

static gpnpu_error err;

/* y = -(x . x) */
static void build_squaring_model(npu_scope *scope, void *user)
{
    npu_bytes *file = user;
    npu_graph *graph = npu_graph_new(scope, "model", NPU_BUILT_OPSET);
    npu_build_input(graph, "x", NPU_F32, (npu_shape){1, {2}});
    npu_build_node(graph, "MatMul", "dot", NPU_NAMES("x", "x"), "square");
    npu_build_node(graph, "Neg", "negate", NPU_NAMES("square"), "y");
    npu_build_output(graph, "y", NPU_NO_TYPE, (npu_shape){0});
    *file = npu_onnx_write(scope, graph);
}

START_TEST(calibration_in_memory_the_interpreter_and_extra_outputs)
{
    static const float x[] = {1, 2.004F}, widest[] = {0, 2.55F};
    npu_arena arena = {0};
    npu_error cause;
    npu_bytes file;
    ck_assert(npu_scope_run(&arena, &cause, build_squaring_model, &file) == NPU_OK);
    gpnpu_model *squaring;
    gpnpu_inputs *inputs, *sample;
    gpnpu_options *options;
    OK(gpnpu_model_open_memory(&squaring, "squaring", file.data, file.size, &err));
    OK(gpnpu_inputs_create(&inputs, &err));
    OK(gpnpu_inputs_create(&sample, &err));
    gpnpu_tensor tensor = {"x", GPNPU_FLOAT32, 1, (int64_t[]){2}, x};
    OK(gpnpu_inputs_add(inputs, &tensor, &err));
    tensor.data = widest;
    OK(gpnpu_inputs_add(sample, &tensor, &err));
    OK(gpnpu_options_create(&options, &err));
    OK(gpnpu_options_set(options, "precision", "int8", &err));
    OK(gpnpu_options_set(options, "extra_output", "square", &err));
    OK(gpnpu_options_add_calibration(options, sample, &err));

    gpnpu_program *converted;
    gpnpu_values *values;
    OK(gpnpu_compile(&converted, squaring, NULL, inputs, options, &err));
    ck_assert(!gpnpu_program_notice(converted, 0));
    OK(gpnpu_program_interpret(&values, converted, inputs, options, &err));
    gpnpu_program_free(converted);
    gpnpu_model_free(squaring);
    /* At the sample's step of 0.01, 2.004 is 2. */
    ck_assert(gpnpu_values_output(&tensor, values, 0));
    ck_assert_float_eq_tol(*(const float *)tensor.data, -5, 1e-5);
    ck_assert(gpnpu_values_output(&tensor, values, 1));
    ck_assert_str_eq(tensor.name, "square");
    ck_assert_float_eq_tol(*(const float *)tensor.data, 5, 1e-5);
    ck_assert(!gpnpu_values_output(&tensor, values, 2));
    gpnpu_values_free(values);
    gpnpu_options_free(options);
    gpnpu_inputs_free(sample);
    gpnpu_inputs_free(inputs);
    npu_arena_free(&arena);
}
END_TEST

NPU_RUN_TESTS("convert", calibration_in_memory_the_interpreter_and_extra_outputs)
