#include "media/graph.h"

#include "device/job.h"

npu_picture_term npu_graph_apply(npu_builder *builder, const char *type,
                                 const npu_picture_term *inputs)
{
    const char *name = npu_format(builder->scope, "%s_%zu", type, builder->nodes.count);
    npu_build_node(builder, type, name, inputs, name);
    return name;
}

npu_picture_term npu_graph_constant(npu_builder *builder, npu_dtype type, npu_shape shape,
                                    const void *data)
{
    const char *name = npu_format(builder->scope, "constant_%zu", builder->initializers.count);
    return npu_build_tensor(builder, name, type, shape, data);
}

npu_picture_term npu_graph_floats(npu_builder *builder, npu_shape shape, const float *values)
{
    return npu_graph_constant(builder, NPU_F32, shape, values);
}

npu_picture_term npu_graph_number(npu_builder *builder, float value)
{
    return npu_graph_floats(builder, (npu_shape){0}, &value);
}

npu_picture_term npu_graph_round(npu_builder *builder, npu_picture_term x)
{
    return NPU_APPLY(builder, "QuantizeLinear", x, npu_graph_number(builder, 1));
}

npu_picture_term npu_graph_ints(npu_builder *builder, npu_shape values)
{
    return npu_graph_constant(builder, NPU_I64, NPU_SHAPE(values.rank), values.dims);
}

npu_picture_term npu_graph_cast(npu_builder *builder, npu_picture_term x, npu_dtype type)
{
    x = NPU_APPLY(builder, "Cast", x);
    npu_build_int(builder, "to", type);
    return x;
}

npu_picture_term npu_graph_reshape(npu_builder *builder, npu_picture_term x, npu_shape shape)
{
    return NPU_APPLY(builder, "Reshape", x, npu_graph_ints(builder, shape));
}

npu_picture_term npu_graph_slice(npu_builder *builder, npu_picture_term x, int axis, int64_t start,
                                 int64_t end)
{
    npu_picture_term starts = npu_graph_ints(builder, NPU_SHAPE(start));
    npu_picture_term ends = npu_graph_ints(builder, NPU_SHAPE(end));
    return NPU_APPLY(builder, "Slice", x, starts, ends, npu_graph_ints(builder, NPU_SHAPE(axis)));
}

npu_picture_term npu_graph_concat(npu_builder *builder, int axis, npu_picture_term first,
                                  npu_picture_term second, npu_picture_term third)
{
    npu_picture_term given[] = {first, second, third}, parts[4] = {0};
    size_t count = 0;
    for (size_t i = 0; i < 3; i++)
        if (given[i])
            parts[count++] = given[i];
    if (count == 1)
        return parts[0];
    npu_picture_term whole = npu_graph_apply(builder, "Concat", parts);
    npu_build_int(builder, "axis", axis);
    return whole;
}

void npu_graph_read(npu_builder *builder, const char *name, const npu_planes *layout,
                    npu_picture_term planes[NPU_MAX_PLANES])
{
    npu_build_input(builder, name, NPU_U8, NPU_SHAPE(layout->bytes));
    for (int i = 0; i < layout->count; i++) {
        const npu_plane *plane = &layout->planes[i];
        npu_shape shape = NPU_SHAPE(plane->height, plane->width, plane->channels);
        npu_picture_term bytes = npu_graph_slice(builder, name, 0, plane->offset,
                                                 plane->offset + npu_shape_count(&shape));
        planes[i] = npu_graph_reshape(builder, bytes, shape);
    }
}

void npu_graph_write(npu_builder *builder, const npu_planes *layout,
                     const npu_picture_term planes[NPU_MAX_PLANES])
{
    npu_picture_term parts[NPU_MAX_PLANES] = {planes[0]};
    for (int i = 0; i < layout->count && layout->count > 1; i++)
        parts[i] = npu_graph_reshape(builder, planes[i], NPU_SHAPE(-1));
    npu_build_result(builder, npu_graph_concat(builder, 0, parts[0], parts[1], parts[2]));
}

void npu_graph_run(npu_scope *scope, npu_graph_recipe *recipe, const void *arguments,
                   gpnpu_memory *source, gpnpu_memory *target, gpnpu_device_stream *stream)
{
    gpnpu_context *context = source->context;
    gpnpu_device_model *model = npu_built_model(scope, context->device, recipe, arguments);
    npu_job_binding binding = {.context = context,
                               .model = model,
                               .inputs = (gpnpu_memory *[]){source, target},
                               .input_count = model->program.timed.input_count,
                               .outputs = &target,
                               .output_count = 1};
    npu_device_job_run(scope, npu_device_job_new(scope, &binding), stream);
}
