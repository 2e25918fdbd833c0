#include "runtime/convert/channels.h"

#include <math.h>

#include "compiler/convert/half.h"
#include "compiler/convert/token_plan.h"
#include "runtime/convert/observe.h"

/* A tensor whose largest magnitude is between these fits float16 even after smoothing and rotation.
 */
#define LEAST_SAFE_SIZE 0x1p-6
#define MOST_SAFE_SIZE 0x1p10

typedef struct {
    const npu_edge *tensor;
    double *sums;        /* by channel; or NULL */
    npu_observer *range; /* if it is to be float16 */
} subject;

typedef struct {
    npu_trial trial;
    npu_string_list names;
    NPU_VEC(subject) subjects;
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
        double share = 1 / total;
        for (int64_t k = 0; total > 0 && isfinite(total) && k < channels; k++)
            sums[k] += squares[k] * share;
    }
}

static void observe_tensor(npu_scope *scope, void *user, size_t index, const npu_tensor *tensor)
{
    const subject *s = &((const observation *)user)->subjects.items[index];
    if (s->sums)
        add_rows(scope, s->sums, tensor);
    if (s->range)
        npu_observe(s->range, tensor->type, tensor->data, npu_shape_count(&tensor->shape));
}

static void observe_sample(npu_scope *scope, void *user)
{
    const observation *o = user;
    npu_trial_keep_outputs(&o->trial,
                           npu_trial_watch(scope, &o->trial, o->names, observe_tensor, user));
}

static void choose_subjects(npu_scope *scope, observation *o, const npu_conversion *plan)
{
    for (npu_edge **at = plan->graph->edges.items; at < NPU_END(plan->graph->edges); at++) {
        subject s = {.tensor = *at};
        if (npu_has_smoothing(plan, s.tensor))
            s.sums = NPU_NEW(scope, double, (size_t)s.tensor->shape.dims[s.tensor->shape.rank - 1]);
        if (npu_half_narrows(plan, s.tensor))
            s.range = npu_observer_new(scope, 100);
        if (!s.sums && !s.range)
            continue;
        NPU_PUSH(scope, &o->subjects, s);
        NPU_PUSH(scope, &o->names, s.tensor->name);
    }
}

static bool is_safe(npu_interval range)
{
    double size = fmax(-range.low, range.high);
    return size >= LEAST_SAFE_SIZE && size <= MOST_SAFE_SIZE;
}

void npu_observe_channels(npu_scope *scope, npu_prepared *prepared, const gpnpu_inputs *inputs,
                          const gpnpu_options *options)
{
    npu_conversion *plan = prepared->compilation->plan;
    observation o = {.trial = npu_trial_begin(scope, prepared, inputs, options)};
    if (!o.trial.samples.count)
        return;
    choose_subjects(scope, &o, plan);
    npu_trial_each(scope, &o.trial, "calibrating", observe_sample, &o);
    prepared->samples_fit_halves = true;
    for (const subject *s = o.subjects.items; s != NPU_END(o.subjects); s++) {
        if (s->sums)
            npu_conversion_set_channels(plan, s->tensor, s->sums);
        prepared->samples_fit_halves &= !s->range || is_safe(npu_observed_range(s->range));
    }
}
