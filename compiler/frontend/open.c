#include "compiler/frontend/open.h"

#include <string.h>

#include "base/path.h"
#include "compiler/frontend/foreign/foreign.h"
#include "compiler/frontend/llama/read.h"
#include "compiler/frontend/onnx/read.h"
#include "compiler/frontend/tflite/read.h"

typedef struct {
    const char *source, *path;
    npu_contents contents;
    npu_graph *graph;
    bool is_named; /* by its front end */
} reading;

static bool may_be_model(npu_bytes head)
{
    return npu_is_tflite(head) || npu_may_be_config(head) || npu_may_be_onnx(head);
}

/* ONNX has no mark of its own, so it is what is left. */
static void read_graph(npu_scope *scope, void *user)
{
    reading *file = user;
    npu_bytes bytes = file->contents.bytes;
    if (npu_is_tflite(bytes)) {
        file->graph = npu_tflite_read(scope, bytes);
        return;
    }
    const char *advice = npu_foreign_advice(file->source, bytes);
    if (advice)
        npu_throw(scope, NPU_ERR_UNSUPPORTED, "%s", advice);
    if (npu_may_be_config(bytes) || npu_has_extension(file->source, ".json")) {
        file->graph = npu_config_read(scope, file->path, bytes);
        file->is_named = file->graph->name != NULL;
        return;
    }
    if (npu_has_extension(file->source, ".tflite") && !(bytes.size && npu_may_be_onnx(bytes)))
        npu_throw(scope, NPU_ERR_INVALID, "not a TFLite model: %s", npu_what_is_wrong(bytes));
    file->graph = npu_onnx_read(scope, file->contents);
}

static npu_graph *graph_of(npu_scope *scope, const char *source, const char *path,
                           npu_contents contents)
{
    reading file = {source, path, .contents = contents};
    if (npu_scope_try(scope, read_graph, &file) != NPU_OK)
        npu_check(scope, npu_error_context(scope->err, "'%s'", source));
    npu_graph_header *header = &file.graph->header;
    if (!file.is_named)
        file.graph->name = npu_path_stem(scope, source);
    header->hash = npu_contents_hash(scope, contents, header->hash);
    return file.graph;
}

npu_graph *npu_open_graph(npu_scope *scope, const char *path)
{
    npu_contents contents;
    path = npu_config_path(scope, path);
    npu_file_kind kind = {npu_has_extension(path, ".tflite") ? "a TFLite file" : "an ONNX file",
                          .may_start = may_be_model};
    const char *advice = npu_foreign_folder_advice(path);
    if (advice)
        npu_throw(scope, NPU_ERR_UNSUPPORTED, "'%s': %s", path, advice);
    npu_check(scope, npu_contents_read(&contents, path, kind, scope->arena, scope->err));
    npu_graph *graph = graph_of(scope, path, contents.is_mapped ? path : NULL, contents);
    graph->header.path = npu_format(scope, "%s", path);
    return graph;
}

npu_graph *npu_parse_graph(npu_scope *scope, const char *name, npu_bytes bytes)
{
    return graph_of(scope, name, NULL, (npu_contents){.bytes = bytes});
}
