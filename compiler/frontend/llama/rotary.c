#include "compiler/frontend/llama/rotary.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/math.h"

#define TURN 6.283185307179586
#define TRAINED_KEY "original_max_position_embeddings"

typedef struct {
    npu_fields fields;
    npu_rotary rotary;
    float *frequencies; /* the same as the rotary's */
    double base;
    int64_t positions, trained; /* that the model allows, and had before it was scaled */
} scaling;

/* Rounded at the steps where transformers rounds, since a position multiplies any difference. */
static float period_of(int64_t pair, int64_t pairs, double base)
{
    return (float)pow((double)(float)base, (double)((float)pair / (float)pairs));
}

npu_rotary npu_rotary_plain(npu_scope *scope, int64_t pairs, double base)
{
    float *frequencies = NPU_NEW(scope, float, (size_t)pairs);
    for (int64_t i = 0; i < pairs; i++)
        frequencies[i] = 1 / period_of(i, pairs, base);
    return (npu_rotary){pairs, frequencies, .gain = 1};
}

static void scale_linear(scaling *s)
{
    float factor = (float)npu_field_real(&s->fields, "factor", NPU_REQUIRED);
    for (int64_t i = 0; i < s->rotary.pairs; i++)
        s->frequencies[i] /= factor;
}

/* Divides a frequency by `factor` in the share `slowed`, which is clamped to [0, 1]. */
static void slow_down(float *frequency, double factor, double slowed)
{
    slowed = fmin(fmax(slowed, 0), 1);
    *frequency = (float)(*frequency / factor * slowed + *frequency * (1 - slowed));
}

static void scale_llama3(scaling *s)
{
    double factor = npu_field_real(&s->fields, "factor", NPU_REQUIRED);
    double low = npu_field_real(&s->fields, "low_freq_factor", NPU_REQUIRED);
    double high = npu_field_real(&s->fields, "high_freq_factor", NPU_REQUIRED);
    if (high < low)
        npu_field_refuse(&s->fields, NPU_ERR_INVALID, "high_freq_factor",
                         npu_field(&s->fields, "high_freq_factor"), "at least low_freq_factor");
    for (int64_t i = 0; i < s->rotary.pairs; i++) {
        double turns = (double)s->trained * s->frequencies[i] / TURN;
        slow_down(&s->frequencies[i], factor, (high - turns) / (high - low));
    }
}

/* The pair that makes so many turns over the trained positions. */
static double pair_with_turns(const scaling *s, double turns)
{
    return (double)s->rotary.pairs * log((double)s->trained / (turns * TURN)) / log(s->base);
}

static double yarn_gain(double factor, double strength)
{
    return factor <= 1 ? 1 : 0.1 * strength * log(factor) + 1;
}

/* transformers takes 0 for absent here. */
static double real_unless_0(npu_fields *fields, const char *key, double fallback)
{
    return npu_json_is_count(npu_field(fields, key), 0, 0) ? fallback
                                                           : npu_field_real(fields, key, fallback);
}

static void scale_yarn(scaling *s)
{
    npu_fields *f = &s->fields;
    double factor = npu_field_real(f, "factor", (double)s->positions / (double)s->trained);
    double own = real_unless_0(f, "mscale", 0), all = real_unless_0(f, "mscale_all_dim", 0);
    double gain =
        own > 0 && all > 0 ? yarn_gain(factor, own) / yarn_gain(factor, all) : yarn_gain(factor, 1);
    s->rotary.gain = (float)npu_field_real(f, "attention_factor", gain);
    double low = pair_with_turns(s, real_unless_0(f, "beta_fast", 32));
    double high = pair_with_turns(s, real_unless_0(f, "beta_slow", 1));
    bool truncates = npu_field_flag(f, "truncate", true);
    low = fmax(truncates ? floor(low) : low, 0);
    high = fmin(truncates ? ceil(high) : high, (double)(2 * s->rotary.pairs - 1));
    for (int64_t i = 0; i < s->rotary.pairs; i++)
        slow_down(&s->frequencies[i], factor,
                  ((double)i - low) / (high == low ? 1e-3 : high - low));
    /* Qwen's models name the stretched length only through the factor. */
    s->positions = npu_max(s->positions, (int64_t)fmin((double)s->trained * factor, INT32_MAX));
}

static const float *stretched_frequencies(scaling *s, const char *key)
{
    const cJSON *item, *factors = npu_field_list(&s->fields, key, s->rotary.pairs);
    if (!factors)
        npu_field_refuse(&s->fields, NPU_ERR_INVALID, key, NULL, "an array");
    float *frequencies = NPU_NEW(s->fields.scope, float, (size_t)s->rotary.pairs);
    int64_t i = 0;
    cJSON_ArrayForEach(item, factors)
    {
        if (!cJSON_IsNumber(item) || !(item->valuedouble > 0))
            npu_field_refuse(&s->fields, NPU_ERR_INVALID, key, item, "numbers above 0");
        frequencies[i] = 1 / ((float)item->valuedouble * period_of(i, s->rotary.pairs, s->base));
        i++;
    }
    return frequencies;
}

static void scale_longrope(scaling *s)
{
    double factor = npu_field_real(&s->fields, "factor", (double)s->positions / (double)s->trained);
    double gain = factor <= 1 ? 1 : sqrt(1 + log(factor) / log((double)s->trained));
    s->rotary.gain = (float)npu_field_real(&s->fields, "attention_factor", gain);
    s->rotary.frequencies = stretched_frequencies(s, "short_factor");
    s->rotary.long_frequencies = stretched_frequencies(s, "long_factor");
    s->rotary.short_positions = s->trained;
}

static void scale(scaling *s, bool is_phi3)
{
    const char *older = npu_field_text(&s->fields, "type", "default");
    const char *key = npu_field(&s->fields, "rope_type") ? "rope_type" : "type";
    const char *kind = npu_field_text(&s->fields, key, older);
    /* Phi-3 had two earlier names for LongRoPE. */
    if (!strcmp(kind, "longrope") || (is_phi3 && (!strcmp(kind, "su") || !strcmp(kind, "yarn"))))
        scale_longrope(s);
    else if (!strcmp(kind, "linear"))
        scale_linear(s);
    else if (!strcmp(kind, "llama3"))
        scale_llama3(s);
    else if (!strcmp(kind, "yarn"))
        scale_yarn(s);
    else if (strcmp(kind, "default") != 0)
        npu_field_refuse(&s->fields, NPU_ERR_UNSUPPORTED, key, npu_field(&s->fields, key),
                         "default, linear, llama3, yarn or longrope, which are implemented");
}

/* In transformers only Phi-3 can leave a part of a head unturned. */
static int64_t turned_pairs(npu_fields *config, npu_fields *own, int64_t head_width, bool is_phi3)
{
    static const char KEY[] = "partial_rotary_factor";
    double share = npu_field_real(own, KEY, npu_field_real(config, KEY, 1));
    npu_fields *source = npu_field(own, KEY) ? own : config;
    if (share > 1 || (share < 1 && !is_phi3))
        npu_field_refuse(source, NPU_ERR_UNSUPPORTED, KEY, npu_field(source, KEY),
                         is_phi3 ? "at most 1" : "1, since only phi3 implements less");
    int64_t channels = (int64_t)((double)head_width * share);
    if (!channels || channels % 2)
        npu_throw(config->scope, NPU_ERR_INVALID,
                  "'head_dim' and '%s' leave %" PRId64
                  " channels to rotate; expected an even number above 0",
                  KEY, channels);
    return channels / 2;
}

void npu_rotary_read(npu_llama *decoder, npu_fields *config, const char *model_type,
                     double usual_base)
{
    npu_scope *scope = config->scope;
    const cJSON *newer = npu_field(config, "rope_parameters");
    const cJSON *older = npu_field(config, "rope_scaling");
    scaling s = {npu_fields_of(scope, older ? older : newer), .positions = decoder->positions};
    bool is_phi3 = strcmp(model_type, "phi3") == 0;
    s.base =
        npu_field_real(&s.fields, "rope_theta", npu_field_real(config, "rope_theta", usual_base));
    s.trained = npu_field_count(&s.fields, TRAINED_KEY, is_phi3 ? 4096 : s.positions, 2, INT32_MAX);
    s.trained = npu_field_count(config, TRAINED_KEY, s.trained, 2, INT32_MAX);
    int64_t pairs = turned_pairs(config, &s.fields, decoder->head_width, is_phi3);
    s.rotary = npu_rotary_plain(scope, pairs, s.base);
    s.frequencies = (float *)s.rotary.frequencies;
    scale(&s, is_phi3);
    npu_fields_refuse_rest(&s.fields, model_type, (const char *const[]){"finetuned", NULL});
    decoder->rotary = s.rotary;
    decoder->positions = s.positions;
}
