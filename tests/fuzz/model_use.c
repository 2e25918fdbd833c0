#include "tests/fuzz/model_use.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "compiler/passes/passes.h"
#include "runtime/model/model.h"

enum { MAX_OPS = 200, MAX_POINTS = 1 << 16 };

/* The graph shows the work on constants, which the IR does not. */
static bool is_small(const npu_graph *graph, const npu_ir_graph *ir)
{
    double points = 0;
    for (size_t i = 0; i < graph->edges.count; i++)
        points += graph->edges.items[i]->type ? (double)npu_edge_count(graph->edges.items[i]) : 0;
    for (size_t i = 0; i < ir->ops.count; i++) {
        double product = 1;
        for (int d = 0; d < ir->ops.items[i].rank; d++)
            product *= (double)ir->ops.items[i].extent[d];
        points += product;
    }
    return ir->ops.count <= MAX_OPS && points <= MAX_POINTS;
}

typedef struct {
    const gpnpu_model *model;
    bool is_small;
} trial;

static void import(npu_scope *scope, void *user)
{
    trial *t = user;
    npu_compilation *c = npu_compilation_new(scope, t->model->graph, NULL);
    const npu_ir_graph *ir = npu_compilation_lower(c);
    t->is_small = is_small(c->graph, ir);
}

static bool imports_small(const gpnpu_model *model)
{
    trial t = {model, false};
    return npu_api_call(NULL, import, &t, NULL) == GPNPU_OK && t.is_small;
}

static void set(gpnpu_options *options, bool wanted, const char *key, const char *value)
{
    if (wanted && gpnpu_options_set(options, key, value, NULL) != GPNPU_OK)
        abort();
}

/* Generated code must never fault, whatever the model, except for a named node's data. */
static void compile_and_run(const gpnpu_model *model, const gpnpu_options *options, bool two_cores)
{
    gpnpu_hw *hw;
    gpnpu_program *program;
    gpnpu_run *run = NULL;
    gpnpu_error err;
    if (gpnpu_hw_create(&hw, NULL) || gpnpu_hw_set(hw, "array_size", "4", NULL) ||
        gpnpu_hw_set(hw, "ocm_size", "256kB", NULL) ||
        gpnpu_hw_set(hw, "num_cores", two_cores ? "2" : "1", NULL))
        abort();
    if (gpnpu_compile(&program, model, hw, NULL, options, NULL) == GPNPU_OK &&
        gpnpu_program_run(&run, program, NULL, options, &err) == GPNPU_ERR_FAULT &&
        !strstr(err.message, "node '")) {
        fprintf(stderr, "%s\n", err.message);
        abort();
    }
    gpnpu_run_free(run);
    gpnpu_program_free(program);
    gpnpu_hw_free(hw);
}

static void use(const gpnpu_model *model, gpnpu_options *options)
{
    uint64_t bits = model->graph->header.hash;
    char *text = NULL;
    set(options, bits & 1, "batch_size", "3");
    set(options, bits & 2, "random_weights", "true");
    if (bits & 4)
        gpnpu_analyze(&text, model, NULL, options, bits & 8 ? GPNPU_JSON : GPNPU_TEXT, NULL);
    gpnpu_text_free(text);
    if (!imports_small(model))
        return;
    set(options, bits & 16, "precision", bits & 32 ? "fp16" : "int8");
    if ((bits & 24) == 24) {
        gpnpu_quantize(&text, model, NULL, options, "/dev/null", NULL);
        gpnpu_text_free(text);
    }
    compile_and_run(model, options, bits & 64);
}

void fuzz_use_model(const uint8_t *data, size_t size)
{
    gpnpu_model *model;
    gpnpu_options *options = NULL;
    if (gpnpu_model_open_memory(&model, "input", data, size, NULL) == GPNPU_OK &&
        gpnpu_options_create(&options, NULL) == GPNPU_OK)
        use(model, options);
    gpnpu_options_free(options);
    gpnpu_model_free(model);
}
