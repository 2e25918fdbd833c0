/* Describes y = LeakyRelu(x @ w) in memory, and prints the graph with its inferred shapes. */
#include <gpnpu.h>
#include <stdio.h>

int main(void)
{
    const float w[] = {1, 2, 3, 4, 5, 6}, slope = 0.25f;
    const gpnpu_tensor tensors[] = {
        {"x", GPNPU_FLOAT32, 2, (int64_t[]){1, 2}, NULL}, /* without data: an input */
        {"w", GPNPU_FLOAT32, 2, (int64_t[]){2, 3}, w},
    };
    const gpnpu_operator_attribute alpha = {"alpha", GPNPU_ATTRIBUTE_FLOAT, &slope, 1};
    const gpnpu_node nodes[] = {
        {"MatMul", (const char *[]){"x", "w"}, 2, (const char *[]){"sum"}, 1, NULL, 0, "dense"},
        {"LeakyRelu", (const char *[]){"sum"}, 1, (const char *[]){"y"}, 1, &alpha, 1, "leak"},
    };
    const gpnpu_tensor y = {.name = "y"}; /* its type and shape are inferred */
    const gpnpu_graph graph = {"layer", 17, tensors, 2, nodes, 2, &y, 1};

    gpnpu_error err;
    gpnpu_model *model;
    int failed = gpnpu_model_of_graph(&model, &graph, &err) ||
                 gpnpu_model_write_graph(model, NULL, NULL, "infer", "-", &err);
    if (failed)
        fprintf(stderr, "%s\n", err.message);
    gpnpu_model_free(model);
    return failed;
}
