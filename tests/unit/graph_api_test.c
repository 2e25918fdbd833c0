/* Models that are described in memory, through the public API. */
#include <gpnpu.h>

#include "tests/unit/run_tests.h"
#include "tests/unit/scratch.h"

#define OK(call) ck_assert_msg((call) == GPNPU_OK, "%s", err.message)
#define NAMES(...)                                                                                 \
    (const char *[]){__VA_ARGS__}, sizeof((const char *[]){__VA_ARGS__}) / sizeof(char *)

static gpnpu_error err;
static const float X[] = {1, -2, 3, -4}, W[] = {1, 2, 3, 4}, Y[] = {8.5F, 7.5F, 7.5F, 6.5F},
                   TEN = 10;

/* y = LeakyRelu(x * w') + 10, with its nodes out of order. Tests change it before they use it. */
static gpnpu_tensor tensors[] = {{"x", GPNPU_FLOAT32, 2, (int64_t[]){2, 2}, NULL},
                                 {"w", GPNPU_FLOAT32, 2, (int64_t[]){2, 2}, W}};
static gpnpu_tensor ten = {NULL, GPNPU_FLOAT32, 0, NULL, &TEN};
static gpnpu_operator_attribute attributes[] = {
    {"transB", GPNPU_ATTRIBUTE_INT, &(int64_t){1}, 0},
    {"alpha", GPNPU_ATTRIBUTE_FLOAT, &(float){0.5F}, 0},
    {"value", GPNPU_ATTRIBUTE_TENSOR, &ten, 0},
};
static char product[] = "product";
static gpnpu_node nodes[] = {
    {"Add", NAMES("leaked", "ten"), NAMES("y"), NULL, 0, NULL},
    {"Gemm", NAMES("x", "w", NULL), NAMES(product), &attributes[0], 1, "dense"},
    {"ai.onnx.LeakyRelu", NAMES(product), NAMES("leaked"), &attributes[1], 1, NULL},
    {"Constant", NULL, 0, NAMES("ten"), &attributes[2], 1, NULL},
};
static gpnpu_tensor output = {.name = "y"};
static gpnpu_graph graph = {"layer", 0, tensors, 2, nodes, 4, &output, 1};

static void check_outputs_and_free(gpnpu_model *model)
{
    gpnpu_program *program;
    gpnpu_inputs *inputs;
    gpnpu_run *run;
    gpnpu_tensor y;
    OK(gpnpu_inputs_create(&inputs, &err));
    OK(gpnpu_inputs_add(inputs, &(gpnpu_tensor){"x", GPNPU_FLOAT32, 2, (int64_t[]){2, 2}, X},
                        &err));
    OK(gpnpu_compile(&program, model, NULL, NULL, NULL, &err));
    OK(gpnpu_program_run(&run, program, inputs, NULL, &err));
    ck_assert(gpnpu_run_output(&y, run, 0));
    ck_assert_str_eq(y.name, "y");
    ck_assert(y.type == GPNPU_FLOAT32 && y.rank == 2 && y.dims[0] == 2 && y.dims[1] == 2);
    for (int i = 0; i < 4; i++)
        ck_assert_float_eq(((const float *)y.data)[i], Y[i]);
    gpnpu_run_free(run);
    gpnpu_program_free(program);
    gpnpu_inputs_free(inputs);
    gpnpu_model_free(model);
}

START_TEST(a_graph_runs_and_borrows_only_its_data)
{
    gpnpu_model *model;
    OK(gpnpu_model_of_graph(&model, &graph, &err));
    product[0] = '\0';
    *(float *)attributes[1].values = 0;
    memset((int64_t *)tensors[1].dims, 0, 2 * sizeof(int64_t));
    memset(nodes, 0, sizeof nodes);
    check_outputs_and_free(model);
}
END_TEST

START_TEST(its_onnx_file_computes_the_same)
{
    char *bytes;
    size_t size;
    gpnpu_model *model;
    OK(gpnpu_graph_to_onnx(&bytes, &size, &graph, &err));
    OK(gpnpu_model_open_memory(&model, "layer", bytes, size, &err));
    check_outputs_and_free(model);
    gpnpu_text_free(bytes);
}
END_TEST

START_TEST(it_is_written_as_text_after_a_pass)
{
    gpnpu_model *model;
    enter_scratch_folder();
    OK(gpnpu_model_of_graph(&model, &graph, &err));
    OK(gpnpu_model_write_graph(model, NULL, NULL, "infer", "graph.txt", &err));
    ASSERT_HAS((const char *)file_bytes("graph.txt").data, "dense");
    ck_assert(gpnpu_model_write_graph(model, NULL, NULL, "guess", "graph.txt", &err));
    ASSERT_HAS(err.message, "no pass 'guess'");
    gpnpu_model_free(model);
}
END_TEST

static void check_refused(const gpnpu_graph *given, const char *words)
{
    gpnpu_model *model = (gpnpu_model *)&err;
    char *bytes = err.message;
    size_t size = 1;
    ck_assert(gpnpu_model_of_graph(&model, given, &err) && !model);
    ASSERT_HAS(err.message, words);
    ck_assert(gpnpu_graph_to_onnx(&bytes, &size, given, NULL) == err.status && !bytes && !size);
}

static void check_compile_refused(const gpnpu_graph *given, const char *words)
{
    gpnpu_model *model;
    gpnpu_program *program;
    OK(gpnpu_model_of_graph(&model, given, &err));
    ck_assert_msg(gpnpu_compile(&program, model, NULL, NULL, NULL, &err), "%s", words);
    ASSERT_HAS(err.message, words);
    gpnpu_model_free(model);
}

#define WITH(field, value, check, words)                                                           \
    do {                                                                                           \
        __typeof__(field) before = (field);                                                        \
        (field) = (value);                                                                         \
        check(&graph, words);                                                                      \
        (field) = before;                                                                          \
    } while (0)

START_TEST(a_bad_description_is_refused_with_its_place)
{
    check_refused(NULL, "needs a name");
    WITH(graph.name, NULL, check_refused, "needs a name");
    WITH(graph.opset, -1, check_refused, "graph 'layer': its opset is negative");
    WITH(graph.tensors, NULL, check_refused, "list is NULL");
    WITH(graph.nodes, NULL, check_refused, "list is NULL");
    WITH(graph.outputs, NULL, check_refused, "list is NULL");

    WITH(tensors[0].name, NULL, check_refused, "needs a name of its own");
    WITH(tensors[1].name, "x", check_refused, "tensor 'x': each tensor needs a name of its own");
    WITH(tensors[1].type, 99, check_refused, "tensor 'w': a tensor's type is 99");
    WITH(tensors[0].dims, NULL, check_refused, "tensor 'x': a tensor has a rank, but NULL");
    WITH(tensors[0].dims, ((int64_t[]){2, -3}), check_refused, "impossible shape");
    WITH(tensors[0].rank, 99, check_refused, "rank 99");
    WITH(output.name, NULL, check_refused, "needs the name of a tensor");
    WITH(output.type, 99, check_refused, "output 'y': a tensor's type is 99");

    WITH(nodes[1].type, NULL, check_refused, "node 'dense': it needs a type");
    WITH(nodes[0].inputs, NULL, check_refused, "node 'Add': it counts");
    WITH(nodes[0].outputs, NULL, check_refused, "node 'Add': it counts");
    WITH(nodes[0].attribute_count, 1, check_refused, "node 'Add': it counts");
    WITH(attributes[0].name, NULL, check_refused, "node 'dense': attribute '' needs a name");
    WITH(attributes[0].values, NULL, check_refused, "attribute 'transB' needs");
    WITH(attributes[0].kind, 5, check_refused, "attribute 'transB' is of kind 5");
    WITH(ten.data, NULL, check_refused, "node 'Constant': an attribute's tensor has no data");
    WITH(attributes[0],
         ((gpnpu_operator_attribute){"names", GPNPU_ATTRIBUTE_TEXTS, NAMES("a", NULL)}),
         check_refused, "holds NULL");
    nodes[1].attribute_count = 2;
    WITH(attributes[1].name, "transB", check_refused, "'transB' needs a name of its own");
}
END_TEST

START_TEST(a_wrong_graph_is_refused_when_it_is_compiled)
{
    WITH(graph.output_count, 0, check_compile_refused, "no outputs");
    WITH(graph.opset, 999, check_compile_refused, "opset 999");
    WITH(output.name, "z", check_compile_refused, "'z'");
    WITH(nodes[0].type, "com.example.Add", check_compile_refused, "com.example.Add");
    WITH(nodes[0].inputs, ((const char *[]){"y", "ten"}), check_compile_refused, "cycle");
    WITH(nodes[0].inputs, ((const char *[]){"x", "nine"}), check_compile_refused, "'nine'");
    WITH(nodes[3].outputs, (const char *[]){"w"}, check_compile_refused, "defined twice");
    WITH(attributes[0].kind, GPNPU_ATTRIBUTE_FLOAT, check_compile_refused, "transB");
}
END_TEST

NPU_RUN_TESTS("graph_api", a_graph_runs_and_borrows_only_its_data, its_onnx_file_computes_the_same,
              it_is_written_as_text_after_a_pass, a_bad_description_is_refused_with_its_place,
              a_wrong_graph_is_refused_when_it_is_compiled)
