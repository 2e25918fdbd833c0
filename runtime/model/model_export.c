/* Writing a model of another front end as ONNX. */
#include "compiler/frontend/onnx/write.h"
#include "guard/guard.h"
#include "runtime/model/model.h"

typedef struct {
    const gpnpu_model *model;
    const char *path;
} model_export;

static void write_model(npu_scope *scope, void *user)
{
    const model_export *job = user;
    const gpnpu_model *model = job->model;
    npu_refuse_workload(scope, model, "writing ONNX");
    if (!model->graph || gpnpu_model_is_onnx(model))
        npu_throw(scope, NPU_ERR_INVALID, "%s is %s already", model->source,
                  model->graph ? "ONNX" : "compiled");
    if (model->graph->header.lacks_weights)
        npu_throw(scope, NPU_ERR_INVALID, "'%s': %s", model->source,
                  model->graph->header.lacks_weights);
    npu_guard_file(scope, &model->sources, job->path);
    npu_bytes file = npu_onnx_write(scope, model->graph);
    npu_check(scope, npu_file_write(job->path, file.data, file.size, scope->err));
}

int gpnpu_model_is_onnx(const gpnpu_model *model)
{
    return model->graph && model->graph->header.ir_version;
}

gpnpu_status gpnpu_model_write_onnx(const gpnpu_model *model, const char *path, gpnpu_error *err)
{
    return npu_api_call(NULL, write_model, &(model_export){model, path}, err);
}
