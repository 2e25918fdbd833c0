/* Against files of expected values. */
#include <ctype.h>
#include <string.h>

#include "guard/data_sets.h"
#include "runs/validate/validation.h"
#include "runtime/convert/prepare.h"

typedef struct {
    npu_validator v; /* with the set's inputs, and options that expose its tensors */
    const char *folder;
    gpnpu_inputs inputs;
    gpnpu_options options;
    npu_string_list outputs, others; /* paths */
} data_set;

static bool has_values(const gpnpu_inputs *inputs)
{
    for (size_t i = 0; i < inputs->given.count; i++)
        if (inputs->given.items[i].kind != NPU_GIVEN_SHAPE)
            return true;
    return false;
}

static void read_files(npu_scope *scope, data_set *set)
{
    npu_string_list files = npu_list_data_files(scope, set->folder);
    bool is_given = has_values(&set->inputs);
    for (size_t i = 0, inputs = 0; i < files.count; i++) {
        const char *path = files.items[i];
        int64_t input = npu_port_file_number(path, "input");
        if (input >= 0 && is_given)
            npu_throw(scope, NPU_ERR_INVALID, "%s is an input, and so is -i; give only one", path);
        if (input >= 0 && input != (int64_t)inputs++)
            npu_throw(scope, NPU_ERR_INVALID, "%s: expected one file for input %zu", path,
                      inputs - 1);
        if (input >= 0) {
            npu_given given = npu_read_given(scope, path);
            given.tensor.name = NULL;
            NPU_PUSH(scope, &set->inputs.given, given);
        } else if (npu_port_file_number(path, "output") >= 0) {
            NPU_PUSH(scope, &set->outputs, path);
        } else if (npu_has_extension(path, ".npy") || npu_has_extension(path, ".pb")) {
            NPU_PUSH(scope, &set->others, path);
        }
    }
    if (!has_values(&set->inputs) && set->v.model->input_count)
        npu_validator_note(
            scope, &set->v,
            npu_format(scope, "%s has no input_0 file, so the inputs are seeded", set->folder));
}

/* A file's name cannot hold all that a tensor's can. */
static const char *plain(npu_scope *scope, const char *name, size_t length)
{
    char *copy = npu_format(scope, "%.*s", (int)length, name);
    for (char *at = copy; *at; at++)
        *at = isalnum((unsigned char)*at) || *at & 0x80 ? *at : '_';
    return copy;
}

/* The names of the tensors that the files are for, by exact and then by plain name. */
static npu_names tensor_names(npu_scope *scope, const data_set *set)
{
    npu_prepared p = npu_prepare_to_run(scope, set->v.model, &set->inputs, &set->options);
    npu_run_passes(p.compilation, "plan");
    const npu_graph *graph = p.compilation->graph;
    const npu_conversion *plan = p.compilation->plan;
    npu_names names = {0};
    for (int exact = 0; exact < 2; exact++) {
        for (size_t i = 0; i < graph->edges.count; i++) {
            const npu_edge *tensor = graph->edges.items[i];
            const char *name = tensor->name;
            if (tensor->producer && tensor->type && (!plan || npu_conversion_keeps(plan, tensor)))
                *npu_names_place(scope, &names, exact ? name : plain(scope, name, strlen(name))) =
                    (void *)name;
        }
    }
    return names;
}

/* Makes each tensor that has a file an output, and leaves those files in `others`. */
static void expose_tensors(npu_scope *scope, data_set *set)
{
    npu_names names = set->v.model->graph ? tensor_names(scope, set) : (npu_names){0};
    npu_string_list files = set->others, *extra = &set->options.conversion.extra_outputs;
    set->others = (npu_string_list){0};
    extra->capacity = extra->count;
    for (size_t i = 0; i < files.count; i++) {
        const char *stem = strrchr(files.items[i], '/') + 1;
        size_t length = (size_t)(strrchr(stem, '.') - stem);
        const char *name = npu_names_find(&names, npu_format(scope, "%.*s", (int)length, stem));
        name = name ? name : npu_names_find(&names, plain(scope, stem, length));
        if (!name) {
            npu_validator_note(
                scope, &set->v,
                npu_format(scope, "%s names no result that the model keeps, and is not compared",
                           files.items[i]));
            continue;
        }
        NPU_PUSH(scope, extra, name);
        NPU_PUSH(scope, &set->others, files.items[i]);
    }
}

static npu_tensor read_expected(npu_scope *scope, const char *path)
{
    npu_given given = npu_read_given(scope, path);
    if (given.kind != NPU_GIVEN_TENSOR)
        npu_throw(scope, NPU_ERR_UNSUPPORTED, "%s: an expected value must be .npy or an ONNX .pb",
                  path);
    return given.tensor;
}

static const npu_tensor *expected_values(npu_scope *scope, const data_set *set, size_t count)
{
    npu_tensor *expected = NPU_NEW(scope, npu_tensor, count);
    size_t own = count - set->others.count;
    for (size_t i = 0; i < set->outputs.count; i++) {
        const char *path = set->outputs.items[i];
        size_t index = (size_t)npu_port_file_number(path, "output");
        if (index >= own)
            npu_throw(scope, NPU_ERR_INVALID, "%s is one output too many; the model has %zu", path,
                      own);
        if (expected[index].data)
            npu_throw(scope, NPU_ERR_INVALID, "%s: output %zu has two files", path, index);
        expected[index] = read_expected(scope, path);
    }
    for (size_t i = 0; i < set->others.count; i++)
        expected[own + i] = read_expected(scope, set->others.items[i]);
    if (set->outputs.count < own)
        npu_validator_note(scope, &set->v,
                           npu_format(scope, "%s has output_N files for %zu of the %zu outputs",
                                      set->folder, set->outputs.count, own));
    return expected;
}

static void validate_set(npu_scope *scope, void *user)
{
    data_set *set = user;
    read_files(scope, set);
    if (set->others.count)
        expose_tensors(scope, set);
    if (!set->outputs.count && !set->others.count)
        npu_throw(scope, NPU_ERR_INVALID,
                  "%s holds no expected value; expected output_0.npy or output_0.pb, there or in "
                  "test_data_set_N folders",
                  set->folder);
    gpnpu_program *program = npu_validator_compile(scope, &set->v);
    const npu_ir_graph *graph = npu_program_graph(scope, program);
    const npu_tensor *expected = expected_values(scope, set, graph->outputs.count);
    const gpnpu_run *run = npu_validator_run(scope, &set->v, program);
    npu_compare_outputs(scope, &set->v, graph, run->outputs, expected, set->folder);
}

void npu_validate_golden(npu_scope *scope, const npu_validator *v, const char *folder)
{
    npu_string_list folders = npu_list_data_sets(scope, folder);
    if (!folders.count)
        NPU_PUSH(scope, &folders, folder);
    for (size_t i = 0; i < folders.count; i++) {
        data_set set = {*v, folders.items[i], .options = *v->options};
        if (v->inputs)
            set.inputs = *v->inputs;
        set.inputs.given.capacity = set.inputs.given.count;
        set.v.inputs = &set.inputs;
        set.v.options = &set.options;
        npu_check(scope, npu_scope_run(NULL, scope->err, validate_set, &set));
    }
}
