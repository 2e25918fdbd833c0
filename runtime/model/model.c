#include "runtime/model/model.h"

#include <string.h>
#include <sys/stat.h>

#include "base/elements.h"
#include "base/file.h"
#include "base/path.h"
#include "compiler/frontend/open.h"
#include "compiler/frontend/zoo/zoo.h"
#include "compiler/ir/serialize.h"
#include "inputs/inputs.h"
#include "object/elf.h"
#include "object/elf_layout.h"
#include "object/executable.h"
#include "runtime/execute/trace.h"
#include "runtime/model/external_data.h"
#include "runtime/model/zoo.h"
#include "runtime/options/options.h"

npu_tensor *npu_program_inputs(npu_scope *scope, const npu_program *program)
{
    npu_tensor *inputs = NPU_NEW(scope, npu_tensor, program->input_count);
    for (size_t i = 0; i < program->input_count; i++) {
        const npu_port *port = &program->inputs[i];
        inputs[i] = (npu_tensor){port->name, port->type, port->shape, NULL};
    }
    return inputs;
}

static npu_program load_stand_alone(npu_scope *scope, const npu_object *object, const char *path)
{
    npu_program program = npu_executable_load(scope, object, path);
    for (size_t i = 0; i < object->symbol_count; i++)
        if (!object->symbols[i].section && strcmp(object->symbols[i].name, "main") == 0)
            npu_throw(scope, NPU_ERR_INVALID,
                      "%s has no function 'main'; run its kernels with 'gpnpu launch'", path);
    const char *name = npu_path_name(path);
    size_t extension = npu_has_extension(name, ".elf") ? strlen(".elf") : 0;
    program.info.model_name = npu_format(scope, "%.*s", (int)(strlen(name) - extension), name);
    program.info.hw = npu_hw_default();
    return program;
}

static void open_elf(npu_scope *scope, gpnpu_model *model, npu_program *program, npu_bytes file)
{
    npu_object object = npu_object_read(scope, file.data, file.size, model->source);
    model->stand_alone = !npu_object_section(&object, NPU_MANIFEST_SECTION);
    if (model->stand_alone)
        *program = load_stand_alone(scope, &object, model->source);
    else
        npu_check_in(scope, npu_elf_read(program, file.data, file.size, scope->arena, scope->err),
                     model->source);
}

static void open_trace(npu_scope *scope, gpnpu_model *model, npu_program *program, npu_bytes file)
{
    npu_trace *trace = NPU_NEW(scope, npu_trace, 1);
    npu_check_in(scope, npu_trace_open(trace, file.data, file.size, scope->arena, scope->err),
                 model->source);
    *program = npu_traced_program(scope, trace, model->source, &model->generation_notes);
    model->trace = trace;
}

/* Of a file that is one of the two. A damaged one is known by its name. */
static bool is_trace_not_elf(const char *path, npu_bytes file)
{
    return npu_is_trace(file.data, file.size) ||
           !(npu_is_elf(file.data, file.size) || npu_has_extension(path, ".elf"));
}

static void open_compiled(npu_scope *scope, gpnpu_model *model, npu_bytes file)
{
    npu_program *program = NPU_NEW(scope, npu_program, 1);
    (is_trace_not_elf(model->source, file) ? open_trace : open_elf)(scope, model, program, file);
    npu_sources_add(scope, &model->sources, "the model", model->source);
    model->compiled = program;
    model->inputs = npu_program_inputs(scope, program);
    model->input_count = program->input_count;
}

static bool is_compiled(npu_bytes file)
{
    return npu_is_elf(file.data, file.size) || npu_is_trace(file.data, file.size);
}

static const npu_file_kind compiled_file = {"an ELF file or a trace", .may_start = is_compiled};

/* A pipe can be read only once, so its name alone says what it holds. */
static bool map_if_compiled(npu_scope *scope, npu_bytes *file, const char *path)
{
    struct stat info;
    bool exists = stat(path, &info) == 0;
    bool named = npu_has_extension(path, ".elf") || npu_has_extension(path, ".trace");
    if (!exists)
        npu_hint_at_zoo(scope, path);
    if (exists && !S_ISREG(info.st_mode) && !named)
        return false;
    npu_check(scope, npu_file_map_as(file, path, compiled_file, scope->arena, scope->err));
    return named || is_compiled(*file);
}

void npu_model_set_graph(npu_scope *scope, gpnpu_model *model, const npu_graph *graph)
{
    model->graph = graph;
    model->inputs = npu_graph_inputs(scope, graph);
    model->input_count = graph->inputs.count;
}

void npu_refuse_workload(npu_scope *scope, const gpnpu_model *model, const char *what)
{
    if (model->workload)
        npu_throw(scope, NPU_ERR_UNSUPPORTED, "%s is a workload, and %s needs one of its models",
                  model->source, what);
}

static void close_model(void *model)
{
    gpnpu_model_free(model);
}

static void open_workload(npu_scope *scope, gpnpu_model *model)
{
    npu_workload_file *workload = npu_workload_read(scope, model->source);
    npu_sources_add(scope, &model->sources, "the workload", model->source);
    for (npu_workload_entry *e = workload->entries; e < workload->entries + workload->count; e++) {
        gpnpu_model *opened;
        gpnpu_error cause;
        if (gpnpu_model_open(&opened, e->source, &cause) != GPNPU_OK)
            npu_throw(scope, (npu_status)cause.status, "%s: %s", e->label, cause.message);
        if (!npu_arena_defer(scope->arena, close_model, opened))
            npu_throw_memory(scope);
        e->model = opened;
        npu_sources_join(scope, &model->sources, &opened->sources);
        npu_sources_join(scope, &model->sources, &e->options.sources);
        npu_sources_join(scope, &model->sources, &e->inputs->sources);
    }
    model->workload = workload;
}

static void open_model(npu_scope *scope, void *handle, const void *arguments)
{
    gpnpu_model *model = handle;
    const char *source = model->source = npu_format(scope, "%s", (const char *)arguments);
    npu_bytes file;
    if (npu_zoo_name(source))
        npu_model_set_graph(scope, model, npu_zoo_open(scope, npu_zoo_name(source)));
    else if (map_if_compiled(scope, &file, source))
        open_compiled(scope, model, file);
    else if (npu_is_workload_file(scope, source))
        open_workload(scope, model);
    else
        npu_model_set_graph(scope, model, npu_open_graph(scope, source));
    if (!model->graph)
        return;

    if (!npu_zoo_name(source))
        npu_sources_add(scope, &model->sources, "the model", model->graph->header.path);
    npu_sources_add_external_data(scope, &model->sources, model->graph);
}

gpnpu_status gpnpu_model_open(gpnpu_model **out, const char *source, gpnpu_error *err)
{
    gpnpu_status status;
    *out = npu_api_create(&status, sizeof **out, open_model, source, err);
    return status;
}

typedef struct {
    const char *name;
    npu_bytes bytes;
} named_bytes;

static void open_memory(npu_scope *scope, void *handle, const void *arguments)
{
    gpnpu_model *model = handle;
    const named_bytes *file = arguments;
    model->source = npu_format(scope, "%s", file->name);
    npu_model_set_graph(scope, model, npu_parse_graph(scope, model->source, file->bytes));
}

gpnpu_status gpnpu_model_open_memory(gpnpu_model **out, const char *name, const void *bytes,
                                     size_t size, gpnpu_error *err)
{
    gpnpu_status status;
    named_bytes file = {name, {bytes, size}};
    *out = npu_api_create(&status, sizeof **out, open_memory, &file, err);
    return status;
}

static void open_only_compiled(npu_scope *scope, void *handle, const void *arguments)
{
    gpnpu_model *model = handle;
    const char *path = model->source = npu_format(scope, "%s", (const char *)arguments);
    if (npu_zoo_name(path) || npu_has_extension(path, ".onnx") ||
        npu_has_extension(path, ".tflite"))
        npu_throw(scope, NPU_ERR_INVALID,
                  "%s is not a trace or an ELF file; time it with 'gpnpu run --timing-only'", path);
    npu_bytes file;
    npu_check(scope, npu_file_map_as(&file, path, compiled_file, scope->arena, scope->err));
    open_compiled(scope, model, file);
}

gpnpu_status gpnpu_model_open_compiled(gpnpu_model **out, const char *path, gpnpu_error *err)
{
    gpnpu_status status;
    *out = npu_api_create(&status, sizeof **out, open_only_compiled, path, err);
    return status;
}

void gpnpu_model_free(gpnpu_model *model)
{
    npu_api_destroy(model);
}

int gpnpu_model_is_compiled(const gpnpu_model *model)
{
    return model->compiled != NULL;
}
