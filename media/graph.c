#include "media/graph.h"

#include "device/job.h"

npu_picture_term npu_graph_apply(npu_graph *graph, const char *type, const npu_picture_term *inputs)
{
    const char *name = npu_format(graph->scope, "%s_%zu", type, graph->nodes.count);
    npu_build_node(graph, type, name, inputs, name);
    return name;
}

npu_picture_term npu_graph_constant(npu_graph *graph, npu_dtype type, npu_shape shape,
                                    const void *data)
{
    const char *name = npu_format(graph->scope, "constant_%zu", graph->edges.count);
    return npu_build_tensor(graph, name, type, shape, data);
}

npu_picture_term npu_graph_floats(npu_graph *graph, npu_shape shape, const float *values)
{
    return npu_graph_constant(graph, NPU_F32, shape, values);
}

npu_picture_term npu_graph_number(npu_graph *graph, float value)
{
    return npu_graph_floats(graph, (npu_shape){0}, &value);
}

npu_picture_term npu_graph_round(npu_graph *graph, npu_picture_term x)
{
    return NPU_APPLY(graph, "QuantizeLinear", x, npu_graph_number(graph, 1));
}

npu_picture_term npu_graph_ints(npu_graph *graph, npu_shape values)
{
    return npu_graph_constant(graph, NPU_I64, NPU_DIMS(values.rank), values.dims);
}

npu_picture_term npu_graph_cast(npu_graph *graph, npu_picture_term x, npu_dtype type)
{
    x = NPU_APPLY(graph, "Cast", x);
    npu_set_int(npu_latest(graph), "to", type);
    return x;
}

npu_picture_term npu_graph_reshape(npu_graph *graph, npu_picture_term x, npu_shape shape)
{
    return NPU_APPLY(graph, "Reshape", x, npu_graph_ints(graph, shape));
}

npu_picture_term npu_graph_slice(npu_graph *graph, npu_picture_term x, int axis, int64_t start,
                                 int64_t end)
{
    npu_picture_term starts = npu_graph_ints(graph, NPU_DIMS(start));
    npu_picture_term ends = npu_graph_ints(graph, NPU_DIMS(end));
    return NPU_APPLY(graph, "Slice", x, starts, ends, npu_graph_ints(graph, NPU_DIMS(axis)));
}

npu_picture_term npu_graph_concat(npu_graph *graph, int axis, npu_picture_term first,
                                  npu_picture_term second, npu_picture_term third)
{
    npu_picture_term given[] = {first, second, third}, parts[4] = {0};
    size_t count = 0;
    for (size_t i = 0; i < 3; i++)
        if (given[i])
            parts[count++] = given[i];
    if (count == 1)
        return parts[0];
    npu_picture_term whole = npu_graph_apply(graph, "Concat", parts);
    npu_set_int(npu_latest(graph), "axis", axis);
    return whole;
}

void npu_graph_read(npu_graph *graph, const char *name, const npu_planes *layout,
                    npu_picture_term planes[NPU_MAX_PLANES])
{
    npu_build_input(graph, name, NPU_U8, NPU_DIMS(layout->bytes));
    for (int i = 0; i < layout->count; i++) {
        const npu_plane *plane = &layout->planes[i];
        npu_shape shape = NPU_DIMS(plane->height, plane->width, plane->channels);
        npu_picture_term bytes =
            npu_graph_slice(graph, name, 0, plane->offset, plane->offset + npu_shape_count(&shape));
        planes[i] = npu_graph_reshape(graph, bytes, shape);
    }
}

void npu_graph_write(npu_graph *graph, const npu_planes *layout,
                     const npu_picture_term planes[NPU_MAX_PLANES])
{
    npu_picture_term parts[NPU_MAX_PLANES] = {planes[0]};
    for (int i = 0; i < layout->count && layout->count > 1; i++)
        parts[i] = npu_graph_reshape(graph, planes[i], NPU_DIMS(-1));
    npu_build_output(graph, npu_graph_concat(graph, 0, parts[0], parts[1], parts[2]), NPU_NO_TYPE,
                     (npu_shape){0});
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
