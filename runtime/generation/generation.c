#include "runtime/generation/generation.h"

#include <inttypes.h>
#include <string.h>

#include "base/elements.h"
#include "base/math.h"
#include "runtime/generation/neighbours.h"

/* A longer chunk saves few reads of the weights, and its activations leave the OCM. */
enum { DEFAULT_CHUNK = 512, DEFAULT_NEW_TOKENS = 32 };
#define PROMPT_NAME "input_ids"

void npu_check_tokens(npu_scope *scope, const npu_generation *generation, const npu_tensor *ids,
                      const char *what)
{
    for (int64_t i = 0; i < npu_shape_count(&ids->shape); i++) {
        double id = npu_element_value(ids->data, ids->type, i);
        if (id < 0 || id >= (double)generation->vocabulary)
            npu_throw(scope, NPU_ERR_INVALID,
                      "%s has the token %.0f, which is outside the model's vocabulary of %" PRId64
                      ": 0 to %" PRId64,
                      what, id, generation->vocabulary, generation->vocabulary - 1);
    }
}

static void check_list(npu_scope *scope, const npu_generation *generation, npu_token_list list,
                       const char *what)
{
    npu_check_tokens(scope, generation,
                     &(npu_tensor){what, NPU_I32, {1, {(int64_t)list.count}}, list.items}, what);
}

/* One prompt serves a whole batch. */
static void take_prompts(npu_scope *scope, npu_generation *generation, const gpnpu_options *options)
{
    const npu_token_list *prompts = options->generation.prompts.items;
    size_t count = options->generation.prompts.count, length = prompts[0].count;
    if (options->generation.prompt_tokens)
        npu_throw(scope, NPU_ERR_INVALID,
                  "--prompt-ids and --prompt-tokens each give the prompt; drop one of them");
    if (count > 1 && options->batch_size && (size_t)options->batch_size != count)
        npu_throw(scope, NPU_ERR_INVALID, "there are %zu prompts, but --batch-size is %" PRId64,
                  count, options->batch_size);
    for (size_t i = 0; i < count; i++) {
        if (prompts[i].count != length)
            npu_throw(scope, NPU_ERR_UNSUPPORTED,
                      "one prompt has %zu tokens and another %zu, but those of a batch must have "
                      "one length; generate from each in turn",
                      length, prompts[i].count);
        check_list(scope, generation, prompts[i], "the prompt");
    }
    generation->batch = npu_max(options->batch_size, (int64_t)count);
    generation->prompt_tokens = (int64_t)length;
    int32_t *all = npu_alloc(scope, (size_t)generation->batch, length * sizeof *all);
    for (size_t i = 0; i < (size_t)generation->batch; i++)
        memcpy(all + i * length, prompts[i % count].items, length * sizeof *all);
    generation->prompt = all;
}

/* The prompt is the one input, so a file or a shape may give it too. */
static void find_prompt(npu_scope *scope, npu_generation *generation, const gpnpu_inputs *inputs,
                        const gpnpu_options *options)
{
    generation->batch = options->batch_size;
    generation->prompt_tokens = options->generation.prompt_tokens;
    if (options->generation.prompts.count)
        take_prompts(scope, generation, options);
    npu_tensor wanted = {
        PROMPT_NAME, NPU_I64,
        .shape = {2,
                  {generation->batch ? generation->batch : NPU_OPEN,
                   generation->prompt_tokens ? generation->prompt_tokens : NPU_OPEN}}};
    for (size_t i = 0; inputs && i < inputs->given.count; i++) {
        const char *name = inputs->given.items[i].tensor.name;
        if (name && strcmp(name, PROMPT_NAME) != 0)
            npu_throw(scope, NPU_ERR_INVALID,
                      "a generation's only input is its prompt, '" PROMPT_NAME
                      "'; it sets '%s' itself, if the model has it",
                      name);
    }
    const npu_tensor *bound = &npu_bind_inputs(scope, inputs, &wanted, 1)->tensor;
    if (bound->data && generation->prompt)
        npu_throw(scope, NPU_ERR_INVALID,
                  "--prompt-ids and --input each give the prompt; drop one of them");
    generation->batch = bound->shape.dims[0] == NPU_OPEN ? 1 : bound->shape.dims[0];
    generation->prompt_tokens = bound->shape.dims[1];
    if (generation->prompt_tokens < 1 || generation->batch < 1)
        npu_throw(scope, NPU_ERR_INVALID,
                  "a generation needs a prompt: give its tokens with --prompt-ids, or their number "
                  "with --prompt-tokens");
    if (generation->prompt_tokens > NPU_MOST_TOKENS)
        npu_throw(scope, NPU_ERR_UNSUPPORTED, "the prompt has %" PRId64 " tokens; the limit is %d",
                  generation->prompt_tokens, NPU_MOST_TOKENS);
}

/* The last new token is never read back, and so takes no position. */
static int64_t capacity_of(const npu_generation *generation)
{
    return generation->prompt_tokens + generation->new_tokens - 1;
}

static void check_positions(npu_scope *scope, const npu_generation *generation, int64_t positions)
{
    if (positions && generation->prompt_tokens > positions)
        npu_throw(scope, NPU_ERR_INVALID,
                  "the prompt has %" PRId64 " tokens, but the model has only %" PRId64 " positions",
                  generation->prompt_tokens, positions);
    if (positions && capacity_of(generation) > positions)
        npu_throw(scope, NPU_ERR_INVALID,
                  "the model has %" PRId64 " positions, so a prompt of %" PRId64
                  " tokens leaves room for %" PRId64 " new ones, not %" PRId64
                  "; lower --new-tokens",
                  positions, generation->prompt_tokens, positions - generation->prompt_tokens + 1,
                  generation->new_tokens);
}

/* Equal chunks need one program. The last starts early if it must, and repeats a few rows. */
static int64_t equal_chunk(const npu_generation *generation, int64_t most)
{
    return npu_ceil_div(generation->prompt_tokens, npu_ceil_div(generation->prompt_tokens, most));
}

bool npu_generation_shorten_chunk(npu_generation *generation, const npu_program *prefill,
                                  const gpnpu_options *options)
{
    const npu_compile_summary *needs = &prefill->info.summary;
    int64_t shorter = equal_chunk(generation, DEFAULT_CHUNK / 2);
    double ocm = (double)prefill->info.hw.structure.ocm_bytes, least = (double)needs->min_ocm_bytes;
    if (options->generation.prefill_chunk || least <= ocm ||
        least * (double)shorter > ocm * (double)generation->chunk)
        return false;
    generation->chunk = shorter;
    return true;
}

npu_generation *npu_generation_plan(npu_scope *scope, const gpnpu_model *model,
                                    const gpnpu_inputs *inputs, const gpnpu_options *options,
                                    npu_sources *sources)
{
    const npu_generation_settings *asked = &options->generation;
    if (!model->graph)
        npu_throw(scope, NPU_ERR_UNSUPPORTED,
                  "%s is compiled, and a generation needs the ONNX model or the config.json",
                  model->source);
    npu_decoder_facts facts = npu_learn_of_decoder(scope, model, sources);
    npu_generation *generation = NPU_NEW(scope, npu_generation, 1);
    *generation =
        (npu_generation){.new_tokens = asked->new_tokens ? asked->new_tokens : DEFAULT_NEW_TOKENS,
                         .vocabulary = facts.vocabulary,
                         .end_ids = facts.end_ids,
                         .every_step = asked->every_step};
    find_prompt(scope, generation, inputs, options);
    check_positions(scope, generation, facts.positions);
    if (asked->has_end_ids) {
        check_list(scope, generation, asked->end_ids, "--end-ids");
        generation->end_ids = asked->end_ids;
        generation->end_ids.items =
            npu_copy(scope, asked->end_ids.items, asked->end_ids.count, sizeof(int32_t));
    }
    if (asked->end_ids.count && (asked->prompt_tokens || options->timing_only))
        npu_throw(scope, NPU_ERR_INVALID, "nothing ends early with %s; drop it, or --end-ids",
                  asked->prompt_tokens ? "--prompt-tokens" : "--timing-only");
    generation->chunk = generation->asked_chunk =
        equal_chunk(generation, asked->prefill_chunk ? asked->prefill_chunk : DEFAULT_CHUNK);
    return generation;
}

gpnpu_options *npu_phase_options(npu_scope *scope, const npu_generation *generation,
                                 npu_phase phase, const gpnpu_options *options)
{
    gpnpu_options *own = npu_copy(scope, options, 1, sizeof *own);
    own->batch_size = generation->batch;
    own->generation.stage.tokens = phase == NPU_PREFILL ? generation->chunk : 1;
    own->generation.stage.last_past =
        phase == NPU_PREFILL ? generation->prompt_tokens - generation->chunk : 0;
    own->generation.stage.capacity = capacity_of(generation);
    own->steady_state &= phase == NPU_DECODE;
    return own;
}

static void raise_to(uint64_t *most, uint64_t value)
{
    *most = value > *most ? value : *most;
}

static void join_regions(npu_scope *scope, npu_program_info *whole,
                         const npu_program *const *phases, int count)
{
    static const char *const names[NPU_PHASES] = {"prefill", "decode"};
    NPU_VEC(npu_region_info) regions = {0};
    for (int phase = 0; phase < count; phase++) {
        const npu_program_info *part = &phases[phase]->info;
        for (size_t i = 0; i < part->region_count; i++) {
            npu_region_info region = part->regions[i];
            region.name = npu_format(scope, "%s: %s", names[phase], region.name);
            region.decides_timing = false;
            NPU_PUSH(scope, &regions, region);
        }
        raise_to(&whole->summary.weight_bytes, part->summary.weight_bytes);
        raise_to(&whole->summary.max_ocm_bytes, part->summary.max_ocm_bytes);
        raise_to(&whole->summary.max_lrm_bytes, part->summary.max_lrm_bytes);
        raise_to(&whole->summary.max_temp_ext_bytes, part->summary.max_temp_ext_bytes);
        raise_to(&whole->summary.min_ocm_bytes, part->summary.min_ocm_bytes);
        whole->idle_cores = npu_min(whole->idle_cores, part->idle_cores);
        whole->steady_state |= part->steady_state;
    }
    whole->regions = regions.items;
    whole->region_count = regions.count;
}

npu_program npu_generation_describe(npu_scope *scope, npu_generation *generation,
                                    const npu_program *const *phases)
{
    const npu_program *prefill = phases[NPU_PREFILL];
    generation->kv_bytes = npu_program_state_bytes(prefill);
    generation->prefill_regions = prefill->info.region_count;
    npu_port ports[] = {
        {PROMPT_NAME, NPU_I64, NPU_I32,
         .shape = {2, {generation->batch, generation->prompt_tokens}}},
        {"tokens", NPU_I64, NPU_I32, .shape = {2, {generation->batch, generation->new_tokens}}}};
    npu_port *kept = npu_copy(scope, ports, NPU_COUNT(ports), sizeof *ports);
    npu_program whole = {.info = prefill->info,
                         .inputs = kept,
                         .outputs = kept + 1,
                         .input_count = 1,
                         .output_count = 1,
                         .prefetch = prefill->prefetch};
    whole.info.batch_size = generation->batch;
    join_regions(scope, &whole.info, phases, npu_phase_count(generation));
    return whole;
}

npu_bytes npu_generation_notes(npu_scope *scope, const npu_generation *generation)
{
    npu_writer writer = {0};
    npu_put_varint(&writer, (uint64_t)generation->prompt_tokens);
    npu_put_varint(&writer, (uint64_t)generation->new_tokens);
    npu_put_varint(&writer, (uint64_t)generation->chunk);
    npu_put_varint(&writer, generation->kv_bytes);
    npu_put_varint(&writer, generation->prefill_regions);
    npu_bytes notes;
    notes.data = npu_writer_finish(&writer, &notes.size, scope->arena);
    if (!notes.data)
        npu_throw_memory(scope);
    return notes;
}

npu_generation *npu_generation_read(npu_scope *scope, const gpnpu_model *model)
{
    const npu_program_info *info = &model->compiled->info;
    npu_reader notes = npu_reader_of(model->generation_notes.data, model->generation_notes.size);
    npu_generation *generation = NPU_NEW(scope, npu_generation, 1);
    generation->batch = info->batch_size;
    generation->prompt_tokens = (int64_t)npu_get_bounded(&notes, INT32_MAX);
    generation->new_tokens = (int64_t)npu_get_bounded(&notes, INT32_MAX);
    generation->chunk = (int64_t)npu_get_bounded(&notes, (uint64_t)generation->prompt_tokens);
    generation->kv_bytes = npu_get_bounded(&notes, INT64_MAX);
    generation->prefill_regions = npu_get_bounded(&notes, info->region_count);
    if (notes.failed || !generation->new_tokens || !generation->chunk ||
        !generation->prefill_regions ||
        (generation->new_tokens > 1) != (generation->prefill_regions < info->region_count))
        npu_throw(scope, NPU_ERR_INVALID,
                  "%s: the trace's description of its generation is damaged; record it again",
                  model->source);
    return generation;
}
