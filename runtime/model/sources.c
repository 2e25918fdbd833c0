#include "runtime/model/sources.h"

#include "api/guard.h"
#include "api/hardware.h"
#include "inputs/inputs.h"
#include "runtime/model/model.h"
#include "runtime/options/options.h"

void npu_sources_gather(npu_scope *scope, npu_sources *sources, const gpnpu_model *model,
                        const gpnpu_hw *hw, const gpnpu_inputs *inputs,
                        const gpnpu_options *options)
{
    if (model)
        npu_sources_join(scope, sources, &model->sources);
    if (hw)
        npu_sources_join(scope, sources, &hw->sources);
    if (inputs)
        npu_sources_join(scope, sources, &inputs->sources);
    npu_sources_join(scope, sources, &options->sources);
    for (size_t i = 0; i < options->conversion.samples.count; i++)
        if (options->conversion.samples.items[i])
            npu_sources_join(scope, sources, &options->conversion.samples.items[i]->sources);
}

typedef struct {
    gpnpu_guard *guard;
    const gpnpu_model *model;
    const gpnpu_hw *hw;
    const gpnpu_inputs *inputs;
    const gpnpu_options *options;
} protection;

static void protect(npu_scope *scope, void *user)
{
    const protection *job = user;
    npu_sources_gather(scope, &job->guard->sources, job->model, job->hw, job->inputs,
                       npu_options_or_default(job->options));
}

gpnpu_status gpnpu_guard_protect(gpnpu_guard *guard, const gpnpu_model *model, const gpnpu_hw *hw,
                                 const gpnpu_inputs *inputs, const gpnpu_options *options,
                                 gpnpu_error *err)
{
    return npu_api_call(&guard->arena, protect, &(protection){guard, model, hw, inputs, options},
                        err);
}
