#include "runtime/convert/samples.h"

#include <string.h>
#include <unistd.h>

#include "base/elements.h"
#include "base/math.h"
#include "guard/data_sets.h"
#include "image/decode.h"
#include "runtime/convert/token_samples.h"

typedef struct {
    npu_scope *scope;
    const npu_prepared *prepared;
    const npu_shape *shapes;
    npu_series *series;
    npu_decoder_inputs decoder;
    bool has_prompts; /* in place of samples of all the decoder's inputs */
} gatherer;

/* Samples may be stacked along the first dimension, or along one more before it. */
static void add_tensor(const gatherer *g, size_t input, npu_tensor tensor, const char *origin)
{
    const npu_shape *wanted = &g->shapes[input];
    npu_shape *shape = &tensor.shape;
    int64_t count = 1;
    if (g->has_prompts) {
        NPU_PUSH(g->scope, &g->series[input], (npu_sample){tensor, origin});
        return;
    }
    if (wanted->rank != NPU_OPEN && shape->rank == wanted->rank + 1) {
        count = shape->dims[0];
        memmove(shape->dims, shape->dims + 1, (size_t)--shape->rank * sizeof *shape->dims);
    } else if (shape->rank == wanted->rank && shape->rank && wanted->dims[0] > 0 &&
               shape->dims[0] % wanted->dims[0] == 0) {
        count = shape->dims[0] / wanted->dims[0];
        shape->dims[0] = wanted->dims[0];
    }
    int64_t bytes = npu_tensor_bytes(tensor.type, shape);
    for (int64_t i = 0; i < count && (bytes || !i); i++) {
        NPU_PUSH(g->scope, &g->series[input], (npu_sample){tensor, origin});
        tensor.data = (char *)tensor.data + bytes;
    }
}

static void add_file(const gatherer *g, size_t input, const char *path)
{
    npu_given given = {.kind = NPU_GIVEN_IMAGE};
    if (!npu_has_image_extension(path))
        given = npu_read_given(g->scope, path);
    if (given.kind == NPU_GIVEN_TENSOR)
        add_tensor(g, input, given.tensor, path);
    else
        NPU_PUSH(g->scope, &g->series[input], (npu_sample){.origin = path});
}

static void add_data_set(const gatherer *g, const char *folder)
{
    npu_string_list files = npu_list_data_files(g->scope, folder);
    for (size_t i = 0; i < files.count; i++) {
        int64_t input = npu_port_file_number(files.items[i], "input");
        if (input >= (int64_t)g->prepared->input_count)
            npu_throw(g->scope, NPU_ERR_INVALID, "%s is one input too many; the model has %zu",
                      files.items[i], g->prepared->input_count);
        if (input >= 0)
            add_file(g, (size_t)input, files.items[i]);
    }
}

static void add_folder(const gatherer *g, size_t input, const char *folder)
{
    npu_string_list files = npu_list_data_files(g->scope, folder);
    size_t before = g->series[input].count;
    for (size_t i = 0; i < files.count; i++)
        if (npu_port_file_number(files.items[i], "output") < 0)
            add_file(g, input, files.items[i]);
    if (g->series[input].count == before)
        npu_throw(g->scope, NPU_ERR_INVALID,
                  "%s holds no calibration inputs; expected .npy, .pb, .bin, PNG or JPEG files",
                  folder);
}

/* The input that NAME=PATH names, leaving the path, or else the number of inputs. */
static size_t take_name(const gatherer *g, const char **text)
{
    const npu_prepared *p = g->prepared;
    if (access(*text, F_OK) == 0 || !strchr(*text, '='))
        return p->input_count;
    for (size_t i = 0; i < p->input_count; i++) {
        size_t length = strlen(p->declared[i].name);
        if (strncmp(*text, p->declared[i].name, length) == 0 && (*text)[length] == '=') {
            *text += length + 1;
            return i;
        }
    }
    npu_throw(g->scope, NPU_ERR_INVALID,
              "calibration '%s' is no file, and names no input of the model, such as '%s'", *text,
              p->declared[0].name);
}

static void add_path(const gatherer *g, const char *path)
{
    size_t inputs = g->prepared->input_count;
    if (!inputs)
        npu_throw(g->scope, NPU_ERR_INVALID, "calibration '%s': the model has no input", path);
    size_t input = take_name(g, &path);
    npu_string_list sets = {0};
    if (input == inputs && npu_is_folder(path))
        sets = npu_list_data_sets(g->scope, path);
    /* For a model with one input, input_0 and input_1 are two samples. */
    if (sets.count && (inputs > 1 || sets.items[0] != path)) {
        for (size_t i = 0; i < sets.count; i++)
            add_data_set(g, sets.items[i]);
        return;
    }
    if (input == inputs && g->decoder.ports.of)
        input = g->decoder.tokens;
    if (input == inputs && inputs > 1)
        npu_throw(g->scope, NPU_ERR_INVALID,
                  "calibration '%s': the model has %zu inputs; name one, as in %s=%s, or give "
                  "folders of input_N files",
                  path, inputs, g->prepared->declared[0].name, path);
    (npu_is_folder(path) ? add_folder : add_file)(g, input == inputs ? 0 : input, path);
}

static void add_inputs(const gatherer *g, const gpnpu_inputs *inputs)
{
    const npu_prepared *p = g->prepared;
    /* Token ids may have any shape. */
    const npu_given *only = inputs->given.count == 1 ? inputs->given.items : NULL;
    if (g->decoder.ports.of && only && only->kind == NPU_GIVEN_TENSOR &&
        (!only->tensor.name ||
         strcmp(only->tensor.name, p->declared[g->decoder.tokens].name) == 0)) {
        add_tensor(g, g->decoder.tokens, only->tensor, only->origin);
        return;
    }
    const npu_binding *bindings = npu_bind_graph_inputs(g->scope, inputs, p->declared,
                                                        p->input_count, p->compilation->source);
    for (size_t i = 0; i < p->input_count; i++)
        if (bindings[i].tensor.data)
            NPU_PUSH(g->scope, &g->series[i], (npu_sample){bindings[i].tensor, bindings[i].origin});
}

static void add_all(gatherer *g, const npu_conversion_settings *settings)
{
    g->series = NPU_NEW(g->scope, npu_series, g->prepared->input_count);
    for (size_t i = 0; i < settings->calibration.count; i++)
        add_path(g, settings->calibration.items[i]);
    for (size_t i = 0; i < settings->samples.count; i++)
        add_inputs(g, settings->samples.items[i]);
}

static npu_samples gather(npu_scope *scope, const npu_prepared *prepared, const npu_shape *shapes,
                          const npu_conversion_settings *settings)
{
    gatherer g = {scope, prepared, shapes, .series = NULL};
    if (settings->calibration.count || settings->samples.count)
        g.decoder = npu_decoder_inputs_of(scope, prepared);
    g.has_prompts = g.decoder.ports.of != NULL;
    add_all(&g, settings);
    for (size_t i = 0; g.has_prompts && i < prepared->input_count; i++) {
        if (i != g.decoder.tokens && g.series[i].count) {
            g.has_prompts = false;
            add_all(&g, settings);
        }
    }
    if (g.has_prompts)
        npu_complete_prompts(&g.decoder, g.series);
    return (npu_samples){g.series, .tokens = g.has_prompts ? &g.series[g.decoder.tokens] : NULL};
}

/* An open first dimension is the batch, which needs no sample. */
static bool needs_sample(const npu_shape *shape)
{
    for (int d = 1; d < shape->rank; d++)
        if (shape->dims[d] == NPU_OPEN)
            return true;
    return shape->rank == NPU_OPEN;
}

/* NULL for a raw file, which has none. */
static npu_shape *shape_of_sample(npu_scope *scope, const npu_prepared *p, size_t input,
                                  const npu_sample *sample, const gpnpu_inputs *inputs)
{
    npu_given given = {NPU_GIVEN_TENSOR, sample->tensor, .origin = sample->origin};
    if (!sample->tensor.data)
        given = npu_read_given(scope, sample->origin);
    if (given.kind == NPU_GIVEN_RAW)
        return NULL;
    given.tensor.name = NULL;
    gpnpu_inputs one = {.given = {&given, 1, 1},
                        .image = inputs ? inputs->image : (npu_image_settings){0}};
    return &npu_bind_graph_inputs(scope, &one, &p->declared[input], 1, p->compilation->source)
                ->tensor.shape;
}

void npu_offer_sample_shapes(npu_scope *scope, const npu_prepared *prepared,
                             const gpnpu_inputs *inputs, const npu_conversion_settings *settings)
{
    npu_shape *shapes = NPU_NEW(scope, npu_shape, prepared->input_count);
    for (size_t i = 0; i < prepared->input_count; i++)
        shapes[i] = prepared->bindings[i].tensor.shape;
    const npu_series *series = NULL;
    for (size_t i = 0; i < prepared->input_count; i++) {
        if (!needs_sample(&shapes[i]))
            continue;
        series = series ? series : gather(scope, prepared, shapes, settings).series;
        npu_shape *shape =
            series[i].count ? shape_of_sample(scope, prepared, i, series[i].items, inputs) : NULL;
        *npu_names_place(scope, &prepared->compilation->sample_shapes, prepared->declared[i].name) =
            shape;
    }
}

void npu_offer_decoder_shapes(npu_scope *scope, const npu_prepared *prepared)
{
    static const int64_t ids[2];
    for (size_t i = 0; i < prepared->input_count; i++)
        if (prepared->bindings[i].origin)
            return;
    npu_decoder_inputs decoder = npu_decoder_inputs_of(scope, prepared);
    if (!decoder.ports.of)
        return;
    npu_series *series = NPU_NEW(scope, npu_series, prepared->input_count);
    NPU_PUSH(scope, &series[decoder.tokens],
             (npu_sample){{NULL, NPU_I64, NPU_DIMS(NPU_COUNT(ids)), (void *)ids}, "a prompt"});
    npu_complete_prompts(&decoder, series);
    for (size_t i = 0; i < prepared->input_count; i++)
        *npu_names_place(scope, &prepared->compilation->sample_shapes, prepared->declared[i].name) =
            &series[i].items->tensor.shape;
}

npu_samples npu_gather_samples(npu_scope *scope, const npu_prepared *prepared,
                               const npu_shape *shapes, const npu_conversion_settings *settings)
{
    npu_samples samples = gather(scope, prepared, shapes, settings);
    for (size_t i = 0, first = 0; i < prepared->input_count; i++) {
        size_t count = samples.series[i].count;
        if (count && samples.count && count != samples.count)
            npu_throw(scope, NPU_ERR_INVALID,
                      "calibration has %zu samples of input '%s', but %zu of '%s'", samples.count,
                      prepared->declared[first].name, count, prepared->declared[i].name);
        first = count ? i : first;
        samples.count = count ? count : samples.count;
    }
    if (!samples.count && (settings->calibration.count || settings->samples.count))
        npu_throw(scope, NPU_ERR_INVALID, "calibration holds no sample");
    return samples;
}

npu_samples npu_samples_of_batch(npu_scope *scope, const npu_prepared *prepared,
                                 const gpnpu_inputs *inputs, int64_t batch_size)
{
    size_t count = prepared->input_count;
    npu_tensor *stacked = npu_copy(scope, prepared->declared, count, sizeof *stacked);
    npu_shape *shapes = NPU_NEW(scope, npu_shape, count);
    for (size_t i = 0; i < count; i++) {
        shapes[i] = stacked[i].shape;
        stacked[i].shape.dims[0] = batch_size;
    }
    const npu_binding *bindings = npu_bind_inputs(scope, inputs, stacked, count);
    gatherer g = {scope, prepared, shapes, .series = NPU_NEW(scope, npu_series, count)};
    npu_samples samples = {g.series, .batch = bindings};
    for (size_t i = 0; i < count; i++) {
        if (!bindings[i].tensor.data || !npu_shape_count(&shapes[i]))
            continue;
        add_tensor(&g, i, bindings[i].tensor, bindings[i].origin);
        samples.count = g.series[i].count;
    }
    return samples;
}
