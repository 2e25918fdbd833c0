#include "runtime/custom/tiler.h"

#include "inputs/inputs.h"
#include "toolchain/launch/tiling.h"

void npu_run_tiler(npu_scope *scope, npu_ir_call *call, const npu_structure *structure)
{
    const npu_ir_tiler *tiler = call->control.tiler;
    gpnpu_tiling_tensor *tensors = NPU_NEW(scope, gpnpu_tiling_tensor, tiler->tensors.count);
    gpnpu_attribute *attributes = NPU_NEW(scope, gpnpu_attribute, tiler->attributes.count);
    for (size_t i = 0; i < tiler->tensors.count; i++) {
        const npu_tensor *tensor = &tiler->tensors.items[i];
        tensors[i] = (gpnpu_tiling_tensor){
            npu_tensor_view(tensor->name, tensor->type, &tensor->shape, NULL), "ND"};
    }
    for (size_t i = 0; i < tiler->attributes.count; i++)
        attributes[i] =
            (gpnpu_attribute){tiler->attributes.items[i].name, tiler->attributes.items[i].value};
    gpnpu_tiling_request request = {.op_type = tiler->op_type,
                                    .inputs = tensors,
                                    .outputs = tensors + tiler->input_count,
                                    .input_count = tiler->input_count,
                                    .output_count = tiler->tensors.count - tiler->input_count,
                                    .attributes = attributes,
                                    .attribute_count = tiler->attributes.count};
    const gpnpu_tiling_result *result = npu_tiling_call(scope, tiler->library, request, structure);
    call->global_size[0] = result->block_count;
    call->control.workspace_bytes = result->workspace_bytes;
    call->tiling = result->data;
    call->tiling_bytes = call->control.has_tiling_pointer ? (uint32_t)result->data_bytes : 0;
}
