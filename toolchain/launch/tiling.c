#include "toolchain/launch/tiling.h"

#include <dlfcn.h>
#include <string.h>

#include "api/hardware.h"

typedef int tiling_function(const gpnpu_tiling_request *request, gpnpu_tiling_result *result);

static int call_library(npu_scope *scope, const char *path, const gpnpu_tiling_request *request,
                        gpnpu_tiling_result *result)
{
    /* A bare name would be looked for among the system's libraries. */
    void *library = dlopen(strchr(path, '/') ? path : npu_format(scope, "./%s", path), RTLD_NOW);
    if (!library)
        npu_throw(scope, NPU_ERR_INVALID,
                  "cannot load the tiling library: %s; build it with the host's 'cc -shared -fPIC'",
                  dlerror());
    tiling_function *function = (tiling_function *)dlsym(library, "gpnpu_tiling");
    bool found = function != NULL;
    int status = found ? function(request, result) : 0;
    dlclose(library);
    if (!found)
        npu_throw(scope, NPU_ERR_INVALID, "%s has no function gpnpu_tiling; see gpnpu_tiling.h",
                  path);
    return status;
}

const gpnpu_tiling_result *npu_tiling_call(npu_scope *scope, const char *path,
                                           gpnpu_tiling_request request,
                                           const npu_structure *structure)
{
    request.version = GPNPU_TILING_VERSION;
    request.hardware =
        (gpnpu_tiling_hardware){(uint32_t)structure->array_size, (uint32_t)structure->macs_per_pe,
                                (uint32_t)structure->lrm_bytes, (uint32_t)structure->ocm_bytes,
                                (uint32_t)structure->num_cores};
    gpnpu_tiling_result *result = NPU_NEW(scope, gpnpu_tiling_result, 1);
    int status = call_library(scope, path, &request, result);
    if (status)
        npu_throw(scope, NPU_ERR_INVALID, "%s: tiling %s failed with status %d%s%.*s", path,
                  request.op_type, status, *result->message ? ": " : "",
                  (int)sizeof result->message, result->message);
    if (!result->block_count || result->data_bytes > sizeof result->data)
        npu_throw(scope, NPU_ERR_INVALID,
                  "%s: the tiling has %u blocks and %zu bytes; expected at least 1 block and at "
                  "most %zu bytes",
                  path, result->block_count, result->data_bytes, sizeof result->data);
    return result;
}

typedef struct {
    gpnpu_tiling_result *result;
    const char *path;
    const gpnpu_tiling_request *request;
    const gpnpu_hw *hw;
} tiling_call;

static void call_for_hardware(npu_scope *scope, void *user)
{
    const tiling_call *job = user;
    if (job->request->version != GPNPU_TILING_VERSION)
        npu_throw(scope, NPU_ERR_UNSUPPORTED, "the tiling request has version %u; expected %d",
                  job->request->version, GPNPU_TILING_VERSION);
    npu_hw defaults = npu_hw_default(), hw = npu_resolve_hardware(scope, job->hw, &defaults);
    *job->result = *npu_tiling_call(scope, job->path, *job->request, &hw.structure);
}

gpnpu_status gpnpu_tiling_call(gpnpu_tiling_result *result, const char *path,
                               const gpnpu_tiling_request *request, const gpnpu_hw *hw,
                               gpnpu_error *err)
{
    return npu_api_call(NULL, call_for_hardware, &(tiling_call){result, path, request, hw}, err);
}
