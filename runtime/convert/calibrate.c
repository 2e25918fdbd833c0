#include "runtime/convert/calibrate.h"

#include <string.h>

#include "compiler/convert/convert.h"
#include "compiler/convert/half.h"
#include "compiler/lower/operator.h"
#include "runtime/convert/observe.h"
#include "runtime/convert/overflow.h"
#include "runtime/execute/on_device.h"

enum { LISTED_TENSORS = 8 };

typedef struct {
    npu_conversion *plan;
    npu_trial trial;
    npu_string_list missing; /* the tensors whose ranges are to be observed */
    npu_observer **observers;
    bool *is_reached; /* by observer: some sample computes its tensor */
    bool *has_nan;    /* likewise */
    bool keeps_outputs;
    const npu_graph *converted;
    bool overflows;            /* on some sample, as float16 */
    bool *culprits;            /* by node: whether it was among the first to */
    bool quantizes_own_inputs; /* the samples are what a run will be given */
} calibration;

static void read_range_file(npu_scope *scope, calibration *c, const npu_range_file *file)
{
    for (size_t i = 0; i < c->plan->sources.count; i++) {
        const npu_edge *source = c->plan->sources.items[i];
        const npu_interval *range = file ? npu_names_find(&file->by_name, source->name) : NULL;
        if (range)
            npu_conversion_set_range(c->plan, source, *range);
        else
            NPU_PUSH(scope, &c->missing, source->name);
    }
}

static npu_string_list unknown_names(npu_scope *scope, const calibration *c,
                                     const npu_range_file *file)
{
    npu_string_list unknown = {0};
    for (size_t i = 0; i < file->names.count; i++)
        if (!npu_names_find(&c->plan->graph->by_name, file->names.items[i]))
            NPU_PUSH(scope, &unknown, file->names.items[i]);
    return unknown;
}

static const char *quoted(npu_scope *scope, npu_string_list names)
{
    npu_text text = {.scope = scope};
    for (size_t i = 0; i < names.count && i < LISTED_TENSORS; i++)
        npu_text_printf(&text, "%s'%s'", i ? ", " : "", names.items[i]);
    if (names.count > LISTED_TENSORS)
        npu_text_printf(&text, " and %zu more", names.count - LISTED_TENSORS);
    return npu_text_string(&text);
}

static void report_on_file(npu_scope *scope, const calibration *c, const npu_range_file *file)
{
    npu_string_list unknown = unknown_names(scope, c, file);
    const char *extra =
        npu_format(scope, "it gives ranges for %s, which the model lacks", quoted(scope, unknown));
    if (c->missing.count && !c->trial.samples.count)
        npu_throw(scope, NPU_ERR_INVALID,
                  "%s lacks the range of %s; add %s, or --calibration inputs%s%s", file->path,
                  quoted(scope, c->missing), c->missing.count > 1 ? "those" : "it",
                  unknown.count ? "; " : "", unknown.count ? extra : "");
    if (unknown.count)
        NPU_PUSH(scope, &c->trial.prepared->notices,
                 npu_format(scope, "%s: %s", file->path, extra));
    if (c->missing.count)
        NPU_PUSH(scope, &c->trial.prepared->notices,
                 npu_format(scope, "%s lacks the range of %s; calibration gives it", file->path,
                            quoted(scope, c->missing)));
    else if (c->trial.samples.count || c->trial.options->conversion.percentile > 0)
        NPU_PUSH(scope, &c->trial.prepared->notices,
                 npu_format(scope, "%s gives every range, so nothing is calibrated", file->path));
}

static void observe_tensor(npu_scope *scope, void *user, size_t index, const npu_tensor *tensor)
{
    (void)scope;
    const calibration *c = user;
    c->is_reached[index] = true;
    c->has_nan[index] |= npu_observe(c->observers[index], tensor->type, tensor->data,
                                     npu_shape_count(&tensor->shape));
}

static void observe_sample(npu_scope *scope, void *user)
{
    const calibration *c = user;
    const npu_tensor *outputs = npu_trial_watch(scope, &c->trial, c->missing, observe_tensor, user);
    if (c->keeps_outputs)
        npu_trial_keep_outputs(&c->trial, outputs);
    for (size_t i = 0; i < c->missing.count; i++) {
        if (c->has_nan[i] && c->quantizes_own_inputs && npu_trial_has_real_inputs(&c->trial))
            npu_throw(scope, NPU_ERR_INVALID,
                      "the given inputs put a NaN into '%s', and int8 has none; mend them, or use "
                      "another precision",
                      c->missing.items[i]);
    }
}

/* Runs the float model. */
static void observe(npu_scope *scope, calibration *c, double percentile)
{
    c->observers = NPU_NEW(scope, npu_observer *, c->missing.count);
    c->has_nan = NPU_NEW(scope, bool, c->missing.count);
    c->is_reached = NPU_NEW(scope, bool, c->missing.count);
    for (size_t i = 0; i < c->missing.count; i++)
        c->observers[i] = npu_observer_new(scope, percentile);
    npu_trial_each(scope, &c->trial, "calibrating", observe_sample, c);
}

static const npu_edge *observed_tensor(const calibration *c, size_t index)
{
    return npu_names_find(&c->plan->graph->by_name, c->missing.items[index]);
}

static bool lacks_samples(const calibration *c)
{
    for (size_t i = 0; i < c->trial.prepared->input_count; i++)
        if (!c->trial.samples.series[i].count && npu_shape_count(&c->trial.shapes[i]) &&
            !c->plan->graph->inputs.items[i]->decides_shape)
            return true;
    return false;
}

static void bind_to_own_inputs(const calibration *c)
{
    const npu_binding *own =
        c->trial.samples.batch ? c->trial.samples.batch : c->trial.prepared->bindings;
    c->plan->assumptions |= NPU_IR_SAME_INPUTS;
    for (size_t i = 0; i < c->trial.prepared->input_count; i++)
        c->plan->inputs_hash = npu_hash_input(c->plan->inputs_hash, &own[i].tensor);
}

static void note_origin(npu_scope *scope, const calibration *c, bool has_calibration)
{
    npu_string_list seeded = {0}, *notices = &c->trial.prepared->notices;
    for (size_t i = 0; i < c->trial.prepared->input_count; i++)
        if (!npu_trial_has_data(&c->trial, i) && npu_shape_count(&c->trial.shapes[i]))
            NPU_PUSH(scope, &seeded, c->trial.prepared->declared[i].name);
    if (!has_calibration || lacks_samples(c))
        c->plan->assumptions |= NPU_IR_OWN_RANGES;
    if (seeded.count)
        c->plan->assumptions |= NPU_IR_SEEDED_RANGES;
    else if (!has_calibration)
        bind_to_own_inputs(c);
    if (seeded.count)
        NPU_PUSH(
            scope, notices,
            npu_format(scope,
                       "the int8 ranges have no samples of %s and used seeded ones, which is "
                       "enough for timing; real inputs need --calibration, --trange-file or -i",
                       quoted(scope, seeded)));
    else if (!has_calibration)
        NPU_PUSH(scope, notices,
                 "the int8 ranges are those of the given inputs; others need "
                 "--calibration or --trange-file");
}

static bool keep_types(npu_node *node)
{
    bool changes = !(node->traits & NPU_KEEPS_TYPES);
    node->traits |= NPU_KEEPS_TYPES;
    return changes;
}

/* Keeps the types of each body that no sample ran, and plans again. False if there is none. */
static bool spare_unreached(npu_scope *scope, calibration *c)
{
    npu_nodes nodes = c->plan->graph->nodes;
    const npu_node *first = NULL;
    bool changes = false;
    for (size_t i = 0; i < c->missing.count; i++) {
        const npu_edge *tensor = observed_tensor(c, i);
        npu_node *node = tensor->producer;
        if (c->is_reached[i] || !node)
            continue;
        first = first ? first : node;
        for (size_t n = node->index + 1;
             n < nodes.count && !(nodes.items[n]->traits & NPU_DELIMITS); n++)
            changes |= keep_types(nodes.items[n]);
        changes |= keep_types(node);
        for (size_t n = 0; n < tensor->consumers.count; n++)
            changes |= keep_types(tensor->consumers.items[n]);
    }
    if (!first)
        return false;
    if (!changes)
        npu_throw(scope, NPU_ERR_INVALID,
                  "no sample reaches node '%s', and int8 needs its range; give one that does",
                  first->label);
    NPU_PUSH(
        scope, &c->trial.prepared->notices,
        npu_format(scope, "no sample reaches node '%s', so its branch stays float", first->label));
    *c->plan = *npu_plan_conversion(c->plan->graph, c->plan->request);
    return true;
}

void npu_find_ranges(npu_scope *scope, npu_conversion *plan, npu_prepared *prepared,
                     const gpnpu_inputs *inputs, const gpnpu_options *options)
{
    const npu_range_file *file = options->conversion.ranges;
    calibration c = {plan, .trial = npu_trial_begin(scope, prepared, inputs, options),
                     .keeps_outputs = true};
    read_range_file(scope, &c, file);
    if (file)
        report_on_file(scope, &c, file);
    if (!c.missing.count)
        return;
    bool has_calibration = c.trial.samples.count;
    c.quantizes_own_inputs = !has_calibration;
    if (!has_calibration)
        npu_trial_use_own_inputs(scope, &c.trial, inputs);
    double percentile = options->conversion.percentile;
    observe(scope, &c, percentile > 0 ? percentile : 100);
    if (spare_unreached(scope, &c)) {
        npu_find_ranges(scope, plan, prepared, inputs, options);
        return;
    }
    for (size_t i = 0; i < c.missing.count; i++)
        npu_conversion_set_range(plan, observed_tensor(&c, i), npu_observed_range(c.observers[i]));
    note_origin(scope, &c, has_calibration);
}

static void try_sample(npu_scope *scope, void *user)
{
    calibration *c = user;
    npu_ir_graph *graph;
    void **data = npu_trial_load(scope, &c->trial, c->converted, &graph);
    /* The device is faster at halves than the interpreter, but cannot say where. */
    void **results = npu_copy(scope, data, graph->buffers.count, sizeof *data);
    if (!npu_compute_on_device(scope, graph, results, c->trial.options) &&
        !npu_has_unbounded_output(graph, results))
        return;
    npu_half_overflow found = npu_interpret_to_overflow(scope, graph, data);
    npu_nodes nodes = c->plan->graph->nodes;
    c->overflows |= found.region != NULL;
    for (size_t i = 0; found.region && i < found.region->node_count; i++)
        for (size_t n = 0; n < nodes.count; n++)
            c->culprits[n] |= strcmp(nodes.items[n]->label, found.region->nodes[i]) == 0;
}

/* Runs the model as the plan converts it. */
static bool overflows(npu_scope *scope, calibration *c)
{
    c->converted = npu_convert(c->plan, (npu_string_list){0});
    c->culprits = NPU_NEW(scope, bool, c->plan->graph->nodes.count);
    c->overflows = false;
    npu_trial_each(scope, &c->trial, "calibrating", try_sample, c);
    return c->overflows;
}

/* One that is fp32 already has lost its operands to the nodes before it. */
static bool spare_culprits(npu_scope *scope, const calibration *c)
{
    bool any = false;
    for (size_t n = c->plan->graph->nodes.count; n-- > 0;) {
        const npu_node *node = c->plan->graph->nodes.items[n];
        if (!c->culprits[n])
            continue;
        bool is_spared = npu_half_spare_node(scope, c->plan, node);
        for (npu_edge **in = node->inputs.items; !is_spared && in != NPU_END(node->inputs); in++)
            if (*in && (*in)->producer)
                c->culprits[(*in)->producer->index] = true;
        any |= is_spared;
    }
    return any;
}

/* A large result that is fused, and so never stored, does no harm. So the float model's ranges
 * count only once the converted one has overflowed. What is then left is inside a node. */
static void fit_samples(npu_scope *scope, calibration *c)
{
    if (!overflows(scope, c))
        return;
    const npu_graph *graph = c->plan->graph;
    c->missing = (npu_string_list){0};
    for (size_t t = 0; t < graph->edges.count; t++)
        if (npu_half_narrows(c->plan, graph->edges.items[t]))
            NPU_PUSH(scope, &c->missing, graph->edges.items[t]->name);
    observe(scope, c, 100);
    for (size_t i = 0; i < c->missing.count; i++)
        npu_half_spare_tensor(scope, c->plan, observed_tensor(c, i),
                              npu_observed_range(c->observers[i]));
    while (overflows(scope, c) && spare_culprits(scope, c))
        continue;
}

void npu_fit_halves(npu_scope *scope, npu_conversion *plan, npu_prepared *prepared,
                    const gpnpu_inputs *inputs, const gpnpu_options *options)
{
    calibration c = {plan, .trial = npu_trial_begin(scope, prepared, inputs, options)};
    if (c.trial.samples.count && !prepared->samples_fit_halves)
        fit_samples(scope, &c);
    if (options->conversion.trusts_inputs)
        return;
    npu_trial_use_own_inputs(scope, &c.trial, inputs);
    bool is_given = false;
    for (size_t i = 0; i < prepared->input_count; i++)
        is_given |= npu_trial_has_data(&c.trial, i) && !plan->graph->inputs.items[i]->decides_shape;
    if (is_given)
        fit_samples(scope, &c);
}
