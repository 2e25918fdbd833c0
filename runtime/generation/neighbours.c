#include "runtime/generation/neighbours.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

#include "base/json.h"
#include "base/path.h"
#include "compiler/passes/decoder.h"

typedef struct {
    npu_scope *scope;
    const char *model_path;
    npu_sources *sources;
    npu_decoder_facts facts;
} search;

/* NULL if there is no such file. */
static const cJSON *load(const search *s, const char *name)
{
    const char *path = npu_path_beside(s->scope, s->model_path, name);
    if (access(path, F_OK) != 0)
        return NULL;
    const cJSON *root;
    npu_check(s->scope, npu_json_load(&root, path, s->scope->arena, s->scope->err));
    npu_sources_add(s->scope, s->sources, "the model's settings", path);
    return root;
}

static const cJSON *member(const cJSON *object, const char *key)
{
    return cJSON_GetObjectItemCaseSensitive(object, key);
}

/* -1 unless it is one. */
static int32_t whole_number(const cJSON *item)
{
    double value = cJSON_GetNumberValue(item);
    return value >= 0 && value <= INT32_MAX && value == floor(value) ? (int32_t)value : -1;
}

/* One token or a list, in place of any known so far. */
static void read_end_ids(search *s, const cJSON *settings)
{
    const cJSON *given = member(settings, "eos_token_id");
    npu_token_list ids = {0};
    if (whole_number(given) >= 0)
        NPU_PUSH(s->scope, &ids, whole_number(given));
    for (const cJSON *item = cJSON_IsArray(given) ? given->child : NULL; item; item = item->next)
        if (whole_number(item) >= 0)
            NPU_PUSH(s->scope, &ids, whole_number(item));
    if (ids.count)
        s->facts.end_ids = ids;
}

/* False for the settings of another model that shares the folder. */
static bool read_settings(search *s, const cJSON *settings, const char *positions_key)
{
    if (whole_number(member(settings, "vocab_size")) != s->facts.vocabulary)
        return false;
    int32_t positions = whole_number(member(settings, positions_key));
    if (positions > 0 && (!s->facts.positions || positions < s->facts.positions))
        s->facts.positions = positions;
    read_end_ids(s, settings);
    return true;
}

npu_decoder_facts npu_learn_of_decoder(npu_scope *scope, const gpnpu_model *model,
                                       npu_sources *sources)
{
    npu_decoder decoder = npu_describe_decoder(scope, model->graph);
    search s = {
        scope, model->source, sources, {decoder.vocabulary, .positions = decoder.positions}};
    for (int64_t i = 0; i < decoder.end_tokens.count; i++)
        NPU_PUSH(scope, &s.facts.end_ids, (int32_t)decoder.end_tokens.items[i]);
    if (!gpnpu_model_is_onnx(model) || !model->sources.count)
        return s.facts;
    if (read_settings(&s, load(&s, "config.json"), "max_position_embeddings"))
        read_end_ids(&s, load(&s, "generation_config.json"));
    read_settings(&s, member(load(&s, "genai_config.json"), "model"), "context_length");
    return s.facts;
}
