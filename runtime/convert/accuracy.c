#include "runtime/convert/accuracy.h"

#include <math.h>

#include "base/json.h"
#include "base/math.h"
#include "runtime/convert/observe.h"
#include "runtime/execute/on_device.h"
#include "runtime/execute/ports.h"

/* A decoder's other outputs are its cache. */
enum { LOGITS_RANK = 3 };

typedef struct {
    double cross, expected, actual; /* sums of products */
} moments;

typedef struct {
    bool is_compared;
    moments whole;
    double least_cosine, largest, largest_error;
    double rows, agreeing_rows;
} tally;

typedef struct {
    npu_trial trial;
    const npu_graph *converted;
    tally *outputs;
    size_t predictions;
    double float_surprise, surprise;
} comparison;

static double element(const npu_tensor *tensor, int64_t index)
{
    return tensor->type == NPU_F32 ? ((const float *)tensor->data)[index]
                                   : npu_element_value(tensor->data, tensor->type, index);
}

static double cosine_of(moments m)
{
    if (m.expected == 0 || m.actual == 0)
        return m.expected == m.actual;
    return m.cross / sqrt(m.expected) / sqrt(m.actual);
}

static int64_t top_of(const npu_tensor *tensor, int64_t first, int64_t count)
{
    int64_t top = first;
    for (int64_t i = first + 1; i < first + count; i++)
        top = element(tensor, i) > element(tensor, top) ? i : top;
    return top;
}

/* A count that differs, as a detector's may, leaves the elements that both have. */
static void add_output(tally *t, const npu_tensor *expected, const npu_tensor *actual)
{
    int64_t count = npu_min(npu_shape_count(&expected->shape), npu_shape_count(&actual->shape));
    moments m = {0};
    for (int64_t i = 0; i < count; i++) {
        double e = element(expected, i), a = element(actual, i);
        if (!isfinite(e))
            continue;
        m = (moments){m.cross + e * a, m.expected + e * e, m.actual + a * a};
        t->largest = fabs(e) > t->largest ? fabs(e) : t->largest;
        if (!(fabs(a - e) <= t->largest_error))
            t->largest_error = isnan(a) ? INFINITY : fabs(a - e);
    }
    t->whole = (moments){t->whole.cross + m.cross, t->whole.expected + m.expected,
                         t->whole.actual + m.actual};
    t->least_cosine =
        t->is_compared && t->least_cosine < cosine_of(m) ? t->least_cosine : cosine_of(m);
    t->is_compared = true;
    int64_t width = expected->shape.rank ? expected->shape.dims[expected->shape.rank - 1] : 1;
    for (int64_t at = 0; width > 1 && at + width <= count; at += width) {
        t->rows++;
        t->agreeing_rows += top_of(expected, at, width) == top_of(actual, at, width);
    }
}

/* Minus the logarithm of the probability that one row of logits gives the token. */
static double surprise_at(const npu_tensor *logits, int64_t row, int64_t token)
{
    int64_t width = logits->shape.dims[logits->shape.rank - 1], first = row * width;
    double most = element(logits, top_of(logits, first, width)), sum = 0;
    for (int64_t i = first; i < first + width; i++)
        sum += expf((float)(element(logits, i) - most));
    return log(sum) + most - element(logits, first + token);
}

static void add_predictions(comparison *c, const npu_tensor *expected, const npu_tensor *actual)
{
    const npu_tensor *ids = &c->trial.samples.tokens->items[c->trial.current].tensor;
    int64_t count = npu_shape_count(&ids->shape),
            width = expected->shape.dims[expected->shape.rank - 1];
    for (int64_t at = 1; npu_shape_count(&expected->shape) == count * width && at < count; at++) {
        int64_t token = npu_element_integer(ids->data, ids->type, at);
        if (token < 0 || token >= width)
            continue;
        c->float_surprise += surprise_at(expected, at - 1, token);
        c->surprise += surprise_at(actual, at - 1, token);
        c->predictions++;
    }
}

static void compare_sample(npu_scope *scope, void *user)
{
    comparison *c = user;
    const npu_tensor *wanted = npu_trial_float_outputs(scope, &c->trial);
    npu_ir_graph *converted;
    void **found = npu_trial_load(scope, &c->trial, c->converted, &converted);
    npu_compute_on_device(scope, converted, found, c->trial.options);
    for (size_t i = 0; i < c->trial.graph->outputs.count; i++) {
        npu_tensor expected = wanted[i],
                   actual = npu_interpreter_output(scope, converted, found, i);
        bool is_decoder = c->trial.samples.tokens != NULL;
        if (!npu_dtype_is_float(expected.type) || !npu_dtype_is_float(actual.type) ||
            (is_decoder && expected.shape.rank != LOGITS_RANK))
            continue;
        add_output(&c->outputs[i], &expected, &actual);
        if (is_decoder)
            add_predictions(c, &expected, &actual);
    }
}

npu_accuracy npu_measure_accuracy(npu_scope *scope, npu_prepared *prepared,
                                  const npu_graph *converted, const gpnpu_inputs *inputs,
                                  const gpnpu_options *options)
{
    comparison c = {npu_trial_begin(scope, prepared, inputs, options), .converted = converted};
    if (!npu_trial_has_real_inputs(&c.trial))
        return (npu_accuracy){0};
    npu_edges outputs = c.trial.graph->outputs;
    c.outputs = NPU_NEW(scope, tally, outputs.count);
    npu_trial_each(scope, &c.trial, "comparing", compare_sample, &c);
    npu_accuracy found = {c.trial.current, .predictions = c.predictions,
                          exp(c.float_surprise / (double)c.predictions),
                          exp(c.surprise / (double)c.predictions)};
    for (size_t i = 0; i < outputs.count; i++) {
        const tally *t = &c.outputs[i];
        if (t->is_compared)
            NPU_PUSH(scope, &found.outputs,
                     (npu_output_accuracy){outputs.items[i]->name, cosine_of(t->whole),
                                           t->least_cosine,
                                           t->largest_error > 0 ? t->largest_error / t->largest : 0,
                                           t->agreeing_rows / t->rows});
    }
    return found;
}

static void write_json(npu_text *text, const npu_accuracy *a)
{
    npu_json_writer json = {.text = text};
    npu_json_open(&json, NULL, '{');
    npu_json_put_count(&json, "schema", 1);
    npu_json_put_count(&json, "samples", a->samples);
    npu_json_open(&json, "outputs", '[');
    for (const npu_output_accuracy *o = a->outputs.items; o != NPU_END(a->outputs); o++) {
        npu_json_open(&json, NULL, '{');
        npu_json_put_string(&json, "name", o->name);
        npu_json_put_real(&json, "cosine", o->cosine);
        npu_json_put_real(&json, "least_cosine", o->least_cosine);
        npu_json_put_real(&json, "relative_error", o->relative_error);
        npu_json_put_real(&json, "top_agreement", o->top_agreement);
        npu_json_close(&json, '}');
    }
    npu_json_close(&json, ']');
    npu_json_put_real(&json, "float_perplexity", a->predictions ? a->float_perplexity : NAN);
    npu_json_put_real(&json, "perplexity", a->predictions ? a->perplexity : NAN);
    npu_json_close(&json, '}');
}

static void write_table(npu_text *text, const npu_accuracy *a, npu_style style)
{
    if (!a->outputs.count)
        return;
    npu_table table =
        npu_table_new(text->scope, "lrrrr", "Output|Cosine|Worst sample|Largest error|Same top");
    for (const npu_output_accuracy *o = a->outputs.items; o != NPU_END(a->outputs); o++) {
        npu_table_cell(&table, o->name);
        npu_table_cellf(&table, "%.6f", o->cosine);
        npu_table_cellf(&table, "%.6f", o->least_cosine);
        npu_table_cellf(&table, "%.2f%%", 100 * o->relative_error);
        if (isnan(o->top_agreement))
            npu_table_cell(&table, "-");
        else
            npu_table_cellf(&table, "%.1f%%", 100 * o->top_agreement);
    }
    npu_text_printf(text, "Against the float model, on %zu sample%s:\n\n", a->samples,
                    a->samples == 1 ? "" : "s");
    npu_table_write(text, &table, style);
    if (a->predictions)
        npu_text_printf(text, "\nPerplexity on %zu tokens: %.2f, against %.2f in float (%+.1f%%)\n",
                        a->predictions, a->perplexity, a->float_perplexity,
                        100 * (a->perplexity / a->float_perplexity - 1));
}

void npu_write_accuracy(npu_text *text, const npu_accuracy *accuracy, gpnpu_format format)
{
    if (format == GPNPU_JSON)
        write_json(text, accuracy);
    else
        write_table(text, accuracy, npu_api_style(text->scope, format));
}
