#include "runtime/convert/token_samples.h"

#include "base/math.h"
#include "compiler/convert/conversion.h"
#include "compiler/lower/operator.h"

/* Longer ones show nothing new, and all their logits are held at once. */
enum { LONGEST_PROMPT = 512 };

static void find_ports(npu_scope *scope, void *user)
{
    (void)scope;
    npu_decoder_inputs *d = user;
    const npu_compilation *c = d->prepared->compilation;
    d->ports = npu_find_decoder_ports(c->plan ? c->plan->graph : c->graph);
}

npu_decoder_inputs npu_decoder_inputs_of(npu_scope *scope, const npu_prepared *prepared)
{
    npu_decoder_inputs d = {scope, prepared, .tokens = 0};
    if (prepared->input_count < 2)
        return d;
    npu_run_passes(prepared->compilation, "order");
    npu_refusal_of(scope, find_ports, &d);
    while (d.ports.of && d.ports.of[d.tokens] != NPU_GIVES_TOKENS)
        d.tokens++;
    if (d.ports.of && prepared->declared[d.tokens].shape.dims[1] != NPU_OPEN)
        d.ports.of = NULL;
    return d;
}

static npu_shape shape_for(npu_input_purpose purpose, npu_shape shape, int64_t tokens)
{
    for (int d = 0; d < shape.rank; d++) {
        bool counts_tokens =
            d == shape.rank - 1 && (purpose == NPU_GIVES_POSITIONS || purpose == NPU_GIVES_MASK);
        if (shape.dims[d] == NPU_OPEN)
            shape.dims[d] = counts_tokens ? tokens : !(purpose == NPU_GIVES_CACHE && d == 2);
    }
    return shape;
}

static int64_t value_for(npu_input_purpose purpose, int64_t index, int64_t tokens)
{
    switch (purpose) {
    case NPU_GIVES_POSITIONS: return index;
    case NPU_GIVES_MASK: return index < tokens;
    case NPU_GIVES_LAST_KEYS: return tokens - 1;
    case NPU_GIVES_TOTAL: return tokens;
    default: return 0;
    }
}

static npu_tensor companion(const npu_decoder_inputs *d, size_t input, int64_t tokens)
{
    npu_input_purpose purpose = d->ports.of[input];
    npu_tensor tensor = d->prepared->declared[input];
    tensor.shape = shape_for(purpose, tensor.shape, tokens);
    tensor.type = npu_dtype_is_float(tensor.type) ? NPU_F32 : tensor.type;
    int64_t count = npu_check_shape(d->scope, &tensor.shape);
    void *data = npu_alloc(d->scope, (size_t)count + 1, sizeof(int64_t));
    for (int64_t i = 0; i < count; i++) {
        if (tensor.type == NPU_F32)
            ((float *)data)[i] = (float)value_for(purpose, i, tokens);
        else
            npu_set_element_integer(data, tensor.type, i, value_for(purpose, i, tokens));
    }
    tensor.data = data;
    return tensor;
}

static void check_ids(const npu_decoder_inputs *d, const npu_sample *sample)
{
    const npu_tensor *ids = &sample->tensor;
    if (!ids->data || !(NPU_INTEGERS >> ids->type & 1) || !ids->shape.rank)
        NPU_INVALID(d,
                    "calibration '%s' is for a decoder; expected a .npy or .pb file of whole "
                    "token ids",
                    sample->origin);
    for (int64_t i = npu_shape_count(&ids->shape); i-- > 0;) {
        int64_t id = npu_element_integer(ids->data, ids->type, i);
        if (id < 0 || id >= d->ports.vocabulary)
            NPU_INVALID(d, "calibration '%s' has token %lld, outside the vocabulary of %lld",
                        sample->origin, (long long)id, (long long)d->ports.vocabulary);
    }
}

static void add_prompt(const npu_decoder_inputs *d, npu_series *series, npu_sample prompt)
{
    for (size_t i = 0; i < d->prepared->input_count; i++) {
        npu_tensor value =
            i == d->tokens ? prompt.tensor : companion(d, i, prompt.tensor.shape.dims[1]);
        NPU_PUSH(d->scope, &series[i], (npu_sample){value, prompt.origin});
    }
}

void npu_complete_prompts(const npu_decoder_inputs *d, npu_series *series)
{
    npu_series given = series[d->tokens];
    series[d->tokens] = (npu_series){0};
    int64_t longest = npu_min(d->ports.positions ? d->ports.positions : INT64_MAX, LONGEST_PROMPT);
    for (const npu_sample *sample = given.items; sample != NPU_END(given); sample++) {
        check_ids(d, sample);
        const npu_tensor *ids = &sample->tensor;
        int64_t row = ids->shape.dims[ids->shape.rank - 1], count;
        for (int64_t at = 0; at < npu_shape_count(&ids->shape); at += count) {
            count = npu_min(longest, row - at % row);
            const char *first = (const char *)ids->data + at * npu_dtype_bytes(ids->type);
            add_prompt(
                d, series,
                (npu_sample){{NULL, ids->type, NPU_DIMS(1, count), (void *)first}, sample->origin});
        }
    }
}
