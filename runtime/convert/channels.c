#include "runtime/convert/channels.h"

#include <math.h>

#include "compiler/convert/token_plan.h"
#include "runtime/convert/trial.h"
#include "runtime/execute/on_device.h"

typedef struct {
    npu_trial *trial;
    npu_string_list names;
    double **sums; /* by tensor and channel */
} observation;

/* Each row counts alike, since a few tokens of a language model are a thousand times the rest. */
static void add_rows(npu_scope *scope, double *sums, const npu_tensor *rows)
{
    int64_t channels = rows->shape.dims[rows->shape.rank - 1];
    double *squares = NPU_NEW(scope, double, (size_t)channels);
    for (int64_t at = 0; at < npu_shape_count(&rows->shape); at += channels) {
        double total = 0;
        for (int64_t k = 0; k < channels; k++) {
            double value = rows->type == NPU_F32
                               ? ((const float *)rows->data)[at + k]
                               : npu_element_value(rows->data, rows->type, at + k);
            total += squares[k] = value * value;
        }
        for (int64_t k = 0; total > 0 && isfinite(total) && k < channels; k++)
            sums[k] += squares[k] / total;
    }
}

static void observe_sample(npu_scope *scope, void *user)
{
    const observation *o = user;
    npu_ir_graph *graph;
    void **data = npu_trial_load_float(scope, o->trial, o->names, &graph);
    npu_compute_on_device(scope, graph, data, o->trial->options);
    for (size_t i = 0; i < o->names.count; i++) {
        npu_tensor rows =
            npu_trial_output(scope, graph, data, graph->outputs.count - o->names.count + i);
        add_rows(scope, o->sums[i], &rows);
    }
}

void npu_observe_channels(npu_scope *scope, npu_prepared *prepared, const gpnpu_inputs *inputs,
                          const gpnpu_options *options)
{
    npu_conversion *plan = prepared->compilation->plan;
    npu_trial trial = npu_trial_begin(scope, prepared, inputs, options);
    npu_edges tensors = npu_token_inputs(plan);
    if (!trial.samples.count || !tensors.count)
        return;
    observation o = {&trial, .sums = NPU_NEW(scope, double *, tensors.count)};
    for (size_t i = 0; i < tensors.count; i++) {
        const npu_shape *shape = &tensors.items[i]->shape;
        NPU_PUSH(scope, &o.names, tensors.items[i]->name);
        o.sums[i] = NPU_NEW(scope, double, (size_t)shape->dims[shape->rank - 1]);
    }
    npu_trial_each(scope, &trial, "calibrating", observe_sample, &o);
    for (size_t i = 0; i < tensors.count; i++)
        npu_conversion_set_channels(plan, tensors.items[i], o.sums[i]);
}
