/* Comparing what the simulator computes with a reference. */
#ifndef NPU_RUNS_VALIDATE_VALIDATION_H
#define NPU_RUNS_VALIDATE_VALIDATION_H

#include "guard/sources.h"
#include "runs/run.h"
#include "runtime/interpret.h"
#include "runtime/options/options.h"

/* Sums over pairs of elements. A zeroed one is empty. */
typedef struct {
    uint64_t count;
    uint64_t unlike; /* pairs of which one is not finite, and the other is not the same */
    double squared_error, largest_error, largest_expected;
    double product, actual_squares, expected_squares;
} npu_difference;

/* Of the elements whose `mask` is not 0, or of all if it is NULL. */
void npu_difference_add(npu_difference *sums, const npu_tensor *actual, const npu_tensor *expected,
                        const uint8_t *mask);
double npu_difference_cosine(const npu_difference *sums);

/* How far apart two results may be. */
typedef struct {
    enum { NPU_RULE_STEPS, NPU_RULE_RELATIVE, NPU_RULE_COSINE } kind;
    double limit;
} npu_rule;

/* What a graph rounds its results to. */
typedef struct {
    bool to_codes, to_halves;
} npu_roundings;

npu_roundings npu_roundings_of(const npu_ir_graph *graph);

/* For one region on identical inputs, and for the end of a graph, where roundings have added up. */
npu_rule npu_region_rule(npu_dtype type, const gpnpu_options *options);
npu_rule npu_graph_rule(npu_roundings roundings, npu_dtype type, const gpnpu_options *options);
bool npu_rule_holds(npu_rule rule, const npu_difference *sums);
npu_phrase npu_rule_text(npu_rule rule);

typedef struct {
    const npu_region_info *region;
    const char *tensor;   /* NULL for a region's result, as the device holds it */
    const char *data_set; /* NULL against the interpreter */
    npu_dtype type;
    npu_difference sums;
    npu_rule rule;
    const char *mismatch; /* of shapes, which leaves nothing to compare */
    bool is_unchecked;    /* it runs a kernel that has no reference */
} npu_comparison;

struct gpnpu_validation {
    npu_arena arena;
    const char *model, *golden;
    NPU_VEC(npu_comparison) rows; /* in the order of execution */
    npu_string_list notices;
    npu_names noted; /* the same, as a set */
    npu_sources sources;
};

typedef struct {
    gpnpu_validation *result;
    const gpnpu_model *model;
    const gpnpu_hw *hw;
    const gpnpu_inputs *inputs;
    const gpnpu_options *options;
} npu_validator;

/* Public calls whose handles last as long as the scope's arena, and which throw. */
gpnpu_program *npu_validator_compile(npu_scope *scope, const npu_validator *v);
const gpnpu_run *npu_validator_run(npu_scope *scope, const npu_validator *v,
                                   gpnpu_program *program);

/* Keeps a copy, which outlives the program. */
void npu_validator_add(npu_scope *scope, const npu_validator *v, npu_comparison row);
void npu_validator_note(npu_scope *scope, const npu_validator *v, const char *notice);

/* Adds a row for each output that has an expected value, which is one with data. */
void npu_compare_outputs(npu_scope *scope, const npu_validator *v, const npu_ir_graph *graph,
                         const npu_tensor *actual, const npu_tensor *expected,
                         const char *data_set);

void npu_validate_regions(npu_scope *scope, const npu_validator *v, const gpnpu_program *program,
                          const npu_ir_graph *graph);
void npu_validate_golden(npu_scope *scope, const npu_validator *v, const char *folder);

#endif
