#include "runtime/options/options.h"

#include <math.h>
#include <string.h>

#include "base/file.h"
#include "base/json.h"
#include "base/math.h"
#include "runtime/custom/custom_ops.h"

/* A double, and so any reader of JSON, holds every whole number up to this. */
#define LARGEST_SEED 9007199254740991.0
#define LARGEST_BATCH 1048576.0

typedef struct {
    gpnpu_options *options;
    const char *key, *value;
} assignment;

static _Noreturn void refuse(npu_scope *scope, const assignment *job, const char *expected)
{
    npu_throw(scope, NPU_ERR_INVALID, "%s is '%s'; expected %s", job->key, job->value, expected);
}

bool npu_read_switch(npu_scope *scope, const char *key, const char *value)
{
    bool on = npu_same_name(value, "true");
    if (!on && !npu_same_name(value, "false"))
        refuse(scope, &(assignment){NULL, key, value}, "true or false");
    return on;
}

static void set_switch(npu_scope *scope, const assignment *job, void *field)
{
    *(bool *)field = npu_read_switch(scope, job->key, job->value);
}

/* NaN unless the whole text is a number. */
static double number_of(const char *text)
{
    double value;
    const char *rest = npu_read_real(text, &value);
    return rest && !*rest ? value : NAN;
}

static int64_t whole_number(npu_scope *scope, const assignment *job, double least, double most)
{
    double value = number_of(job->value);
    if (!(value >= least && value <= most && value == floor(value)))
        refuse(scope, job, npu_phrase_of("a whole number from %.0f to %.0f", least, most).text);
    return (int64_t)value;
}

static void set_batch_size(npu_scope *scope, const assignment *job, void *field)
{
    *(int64_t *)field = whole_number(scope, job, 1, LARGEST_BATCH);
}

static void set_seed(npu_scope *scope, const assignment *job, void *field)
{
    *(uint64_t *)field = (uint64_t)whole_number(scope, job, 0, LARGEST_SEED);
    job->options->has_seed = true;
}

static void set_cycles(npu_scope *scope, const assignment *job, void *field)
{
    *(int64_t *)field = whole_number(scope, job, 1, LARGEST_SEED);
}

static void set_seconds(npu_scope *scope, const assignment *job, void *field)
{
    *(int64_t *)field = whole_number(scope, job, 1, INT32_MAX);
}

static void set_gdb_port(npu_scope *scope, const assignment *job, void *field)
{
    *(int *)field = (int)whole_number(scope, job, 0, UINT16_MAX);
    job->options->debugs = true;
}

static void set_threads(npu_scope *scope, const assignment *job, void *field)
{
    *(int64_t *)field = whole_number(scope, job, 1, NPU_MOST_THREADS);
}

static void add_word(npu_scope *scope, const assignment *job, void *field)
{
    NPU_WORDS(scope, (npu_words *)field, npu_format(scope, "%s", job->value));
}

static void set_rate(npu_scope *scope, const assignment *job, void *field)
{
    double value = number_of(job->value);
    if (!(value > 0))
        refuse(scope, job, "a number above 0");
    *(double *)field = value;
}

static void set_text(npu_scope *scope, const assignment *job, void *field)
{
    *(const char **)field = npu_format(scope, "%s", job->value);
}

static void set_host_kernels(npu_scope *scope, const assignment *job, void *field)
{
    static const char *const names[] = {[NPU_HOST_BEST] = "best",
                                        [NPU_HOST_PORTABLE] = "portable",
                                        [NPU_HOST_AVX2] = "avx2",
                                        [NPU_HOST_AVX512] = "avx512"};
    for (size_t i = 0; i < NPU_COUNT(names); i++) {
        if (npu_same_name(job->value, names[i])) {
            *(npu_host_kernels *)field = (npu_host_kernels)i;
            return;
        }
    }
    refuse(scope, job, "portable, avx2, avx512 or best");
}

static void add_source(npu_scope *scope, const assignment *job, const char *role)
{
    npu_sources_add(scope, &job->options->sources, role, job->value);
}

static void set_secret_file(npu_scope *scope, const assignment *job, void *field)
{
    set_text(scope, job, field);
    add_source(scope, job, "the secret");
}

/* As "KEY=VALUE KEY=VALUE", or NULL. */
static const char *list_overrides(npu_scope *scope, const npu_coefficients *coefficients)
{
    size_t count;
    const npu_coefficient *table = npu_coefficient_table(&count);
    npu_text text = {.scope = scope};
    for (size_t i = 0; i < count; i++)
        if (coefficients->value[i] != table[i].value)
            npu_text_printf(&text, "%s%s=%s", text.size ? " " : "", table[i].key,
                            npu_real_text(coefficients->value[i]).text);
    return text.data;
}

static void set_coefficients(npu_scope *scope, const assignment *job, void *field)
{
    npu_bytes file;
    npu_check(scope, npu_file_map_as(&file, job->value, NPU_JSON_FILE, scope->arena, scope->err));
    npu_coefficients *coefficients = NPU_NEW(scope, npu_coefficients, 1);
    *coefficients = npu_coefficients_default();
    npu_status status =
        npu_coefficients_override(coefficients, (const char *)file.data, file.size, scope->err);
    npu_check_in(scope, status, job->value);
    *(const npu_coefficients **)field = coefficients;
    job->options->power_coefficients = list_overrides(scope, coefficients);
    add_source(scope, job, "the power coefficients");
}

static void add_text(npu_scope *scope, const assignment *job, void *field)
{
    NPU_PUSH(scope, (npu_string_list *)field, npu_format(scope, "%s", job->value));
}

/* Where NAME=PATH splits is known only with the model. */
static void add_calibration(npu_scope *scope, const assignment *job, void *field)
{
    add_text(scope, job, field);
    add_source(scope, job, "calibration data");
    for (const char *rest = job->value; (rest = strchr(rest, '='));)
        add_source(scope, &(assignment){job->options, job->key, ++rest}, "calibration data");
}

/* N, or NODE=N. */
static void add_size_limit(npu_scope *scope, const assignment *job, void *field)
{
    const char *equals = strrchr(job->value, '=');
    assignment number = {job->options, job->key, equals ? equals + 1 : job->value};
    npu_size_limit limit = {.most = whole_number(scope, &number, 1, INT32_MAX)};
    if (equals)
        limit.pattern = npu_format(scope, "%.*s", (int)(equals - job->value), job->value);
    NPU_PUSH(scope, (npu_size_limits *)field, limit);
}

static void set_precision(npu_scope *scope, const assignment *job, void *field)
{
    npu_precision named = npu_precision_named(job->value);
    if (!named.activations)
        refuse(scope, job, NPU_PRECISION_NAMES);
    *(npu_dtype *)field = named.activations;
    job->options->conversion.weight_bits = named.weight_bits;
}

static void set_kv_precision(npu_scope *scope, const assignment *job, void *field)
{
    npu_precision named = npu_precision_named(job->value);
    if (!named.activations || named.weight_bits)
        refuse(scope, job, "int8, fp16 or fp32");
    *(npu_dtype *)field = named.activations;
}

static void set_weight_block(npu_scope *scope, const assignment *job, void *field)
{
    double value = number_of(job->value);
    int exponent;
    if (!(value >= 16 && value <= 1024 && frexp(value, &exponent) == 0.5))
        refuse(scope, job, "a power of two from 16 to 1024");
    *(int64_t *)field = (int64_t)value;
}

static void set_percentile(npu_scope *scope, const assignment *job, void *field)
{
    static const char prefix[] = "percentile:";
    bool has_number = strncmp(job->value, prefix, strlen(prefix)) == 0;
    double value = has_number ? number_of(job->value + strlen(prefix))
                   : npu_same_name(job->value, "percentile") ? 99.99
                   : npu_same_name(job->value, "minmax")     ? 100
                                                             : NAN;
    if (!(value >= 50 && value <= 100))
        refuse(scope, job, "minmax, percentile, or percentile:P with P from 50 to 100");
    *(double *)field = value;
}

static void set_ranges(npu_scope *scope, const assignment *job, void *field)
{
    *(const npu_range_file **)field = npu_ranges_load(scope, job->value);
    add_source(scope, job, "the ranges");
}

static void add_directives(npu_scope *scope, const assignment *job, void *field)
{
    npu_directives_load(scope, field, job->value);
    add_source(scope, job, "the directives");
}

static void add_custom_ops(npu_scope *scope, const assignment *job, void *field)
{
    npu_custom_ops_load(scope, field, job->value, &job->options->sources);
}

static void add_claims(npu_scope *scope, const assignment *job, void *field)
{
    npu_custom_ops_claim(scope, field, job->value);
}

static void set_tolerance(npu_scope *scope, const assignment *job, void *field)
{
    if (!(number_of(job->value) >= 0))
        refuse(scope, job, "a number of 0 or more, such as 0.01");
    *(double *)field = number_of(job->value);
    job->options->has_tolerance = true;
}

static void set_tokens(npu_scope *scope, const assignment *job, void *field)
{
    *(int64_t *)field = whole_number(scope, job, 1, NPU_MOST_TOKENS);
}

/* Also as Python prints a list. */
static npu_token_list read_ids(npu_scope *scope, const assignment *job)
{
    static const char separators[] = ", \t\r\n[]";
    npu_token_list ids = {0};
    char *rest = npu_format(scope, "%s", job->value);
    for (const char *item; (item = strtok_r(rest, separators, &rest));) {
        double id = number_of(item);
        if (id != floor(id))
            npu_throw(scope, NPU_ERR_INVALID,
                      "'%s' is no token's number; expected a list such as 5,77,130", item);
        if (id < 0 || id > INT32_MAX)
            npu_throw(scope, NPU_ERR_INVALID, "token %s is outside any vocabulary", item);
        NPU_PUSH(scope, &ids, (int32_t)id);
    }
    if (!ids.count)
        refuse(scope, job, "a list of tokens such as 5,77,130");
    return ids;
}

static void add_prompt(npu_scope *scope, const assignment *job, void *field)
{
    NPU_PUSH(scope, &((npu_generation_settings *)field)->prompts, read_ids(scope, job));
}

static void set_end_ids(npu_scope *scope, const assignment *job, void *field)
{
    *(npu_token_list *)field =
        npu_same_name(job->value, "none") ? (npu_token_list){0} : read_ids(scope, job);
    job->options->generation.has_end_ids = true;
}

#define OPTION(key, set, field, role)                                                              \
    {                                                                                              \
        key, set, offsetof(gpnpu_options, field), NPU_OPTION_##role, false                         \
    }
/* A switch or a 64-bit number that executing heeds. A server is sent them in this order. */
#define SENT(field, set, role)                                                                     \
    {                                                                                              \
#field, set, offsetof(gpnpu_options, field), NPU_OPTION_##role, true                       \
    }

static const struct {
    const char *key;
    void (*set)(npu_scope *scope, const assignment *job, void *field);
    size_t offset;
    npu_option_role role;
    bool is_sent;
} setters[] = {
    SENT(timing_only, set_switch, RUNS),
    OPTION("steady_state", set_switch, steady_state, COMPILES),
    OPTION("one_plan", set_switch, one_plan, COMPILES),
    OPTION("disable_prefetch", set_switch, disable_prefetch, COMPILES),
    OPTION("random_weights", set_switch, random_weights, COMPILES),
    OPTION("as_compiled", set_switch, as_compiled, COMPILES),
    OPTION("batch_size", set_batch_size, batch_size, COMPILES),
    OPTION("partial_inputs", set_switch, partial_inputs, CONNECTS),
    OPTION("target_fps", set_rate, target_fps, RUNS),
    OPTION("tag", set_text, tag, RUNS),
    OPTION("trace", set_text, trace, RUNS),
    OPTION("rtl", set_switch, rtl, RUNS),
    OPTION("waveform", set_text, waveform, RUNS),
    OPTION("host_kernels", set_host_kernels, host_kernels, RUNS),
    OPTION("threads", set_threads, threads, RUNS),
    OPTION("power_coefficients", set_coefficients, coefficients, RUNS),
    OPTION("precision", set_precision, conversion.precision, CONVERTS),
    OPTION("weight_block", set_weight_block, conversion.weight_block, CONVERTS),
    OPTION("kv_precision", set_kv_precision, conversion.kv_precision, CONVERTS),
    OPTION("quantized_io", set_switch, conversion.quantized_io, CONVERTS),
    OPTION("keep_float64", set_switch, conversion.keeps_float64, CONVERTS),
    OPTION("calibration", add_calibration, conversion.calibration, CONVERTS_BY_FILE),
    OPTION("calibration_method", set_percentile, conversion.percentile, CONVERTS),
    OPTION("trange_file", set_ranges, conversion.ranges, CONVERTS_BY_FILE),
    OPTION("directives", add_directives, conversion.directives, CONVERTS_BY_FILE),
    OPTION("custom_ops", add_custom_ops, conversion.custom, CONVERTS_BY_FILE),
    OPTION("ccl_op_nodes", add_claims, conversion.custom, CONVERTS),
    OPTION("io_to_ignore", add_text, conversion.ignored, CONVERTS),
    OPTION("max_size", add_size_limit, conversion.size_limits, CONVERTS),
    OPTION("extra_output", add_text, conversion.extra_outputs, CONVERTS),
    OPTION("prompt_ids", add_prompt, generation, COMPILES),
    OPTION("prompt_tokens", set_tokens, generation.prompt_tokens, COMPILES),
    OPTION("new_tokens", set_tokens, generation.new_tokens, COMPILES),
    OPTION("prefill_chunk", set_tokens, generation.prefill_chunk, COMPILES),
    OPTION("end_ids", set_end_ids, generation.end_ids, COMPILES),
    OPTION("every_step", set_switch, generation.every_step, COMPILES),
    OPTION("keep_logits", set_switch, generation.keeps_logits, RUNS),
    OPTION("tolerance", set_tolerance, tolerance, RUNS),
    SENT(check, set_switch, RUNS),
    SENT(log_instructions, set_switch, RUNS),
    SENT(seed, set_seed, COMPILES),
    SENT(region_max_cycles, set_cycles, RUNS),
    SENT(heartbeat_period, set_cycles, RUNS),
    OPTION("gdb", set_gdb_port, gdb_port, CONNECTS),
    OPTION("remote", set_text, remote.address, CONNECTS),
    OPTION("tracker", set_text, remote.tracker, CONNECTS),
    OPTION("key", set_text, remote.key, CONNECTS),
    OPTION("secret_file", set_secret_file, remote.secret_file, CONNECTS),
    OPTION("wait", set_seconds, remote.wait_s, CONNECTS),
    OPTION("argument", add_word, arguments, STEERS),
};

static void assign(npu_scope *scope, void *user)
{
    const assignment *job = user;
    const char *keys[NPU_COUNT(setters)];
    for (size_t i = 0; i < NPU_COUNT(setters); i++) {
        keys[i] = setters[i].key;
        if (npu_same_name(job->key, keys[i])) {
            setters[i].set(scope, job, (char *)job->options + setters[i].offset);
            npu_option_add(scope, &job->options->given, keys[i], NULL, job->value);
            return;
        }
    }
    npu_check(scope, npu_fail_unknown_key(scope->err, job->key, keys, NPU_COUNT(keys)));
}

npu_option_role npu_option_role_of(const char *key)
{
    for (size_t i = 0; i < NPU_COUNT(setters); i++)
        if (strcmp(key, setters[i].key) == 0)
            return setters[i].role;
    return NPU_OPTION_UNKNOWN;
}

const char *npu_option_key(size_t index)
{
    return index < NPU_COUNT(setters) ? setters[index].key : NULL;
}

void npu_options_write(npu_writer *out, const gpnpu_options *options)
{
    for (size_t i = 0; i < NPU_COUNT(setters); i++) {
        const void *field = (const char *)options + setters[i].offset;
        if (setters[i].is_sent)
            npu_put_varint(out, setters[i].set == set_switch ? *(const bool *)field
                                                             : *(const uint64_t *)field);
    }
}

void npu_options_read(npu_reader *in, gpnpu_options *options)
{
    for (size_t i = 0; i < NPU_COUNT(setters); i++) {
        void *field = (char *)options + setters[i].offset;
        if (setters[i].is_sent && setters[i].set == set_switch)
            *(bool *)field = npu_get_bounded(in, 1);
        else if (setters[i].is_sent)
            *(uint64_t *)field = npu_get_bounded(in, (uint64_t)LARGEST_SEED);
    }
}

void npu_options_set(npu_scope *scope, gpnpu_options *options, const char *key, const char *value)
{
    assign(scope, &(assignment){options, key, value});
}

gpnpu_status gpnpu_options_set(gpnpu_options *options, const char *key, const char *value,
                               gpnpu_error *err)
{
    return npu_api_call(&options->arena, assign, &(assignment){options, key, value}, err);
}

void gpnpu_options_set_printer(gpnpu_options *options,
                               void (*print)(void *user, int stream, const char *bytes,
                                             size_t size),
                               void *user)
{
    options->printer = (npu_console){print, user};
}

void gpnpu_options_set_interrupt(gpnpu_options *options, int (*poll)(void *user), void *user)
{
    options->poll = poll;
    options->poll_user = user;
}

void gpnpu_options_set_progress(gpnpu_options *options,
                                void (*listen)(void *user, const gpnpu_progress *progress),
                                void *user)
{
    options->on_progress = listen;
    options->progress_user = user;
}

void npu_report_progress(const gpnpu_options *options, const char *activity, uint64_t done,
                         uint64_t total, const char *units)
{
    if (options->on_progress)
        options->on_progress(options->progress_user,
                             &(gpnpu_progress){activity, done, total, units});
}

gpnpu_status gpnpu_options_create(gpnpu_options **out, gpnpu_error *err)
{
    gpnpu_status status;
    *out = npu_api_create(&status, sizeof **out, NULL, NULL, err);
    return status;
}

void gpnpu_options_free(gpnpu_options *options)
{
    npu_api_destroy(options);
}

const gpnpu_options *npu_options_or_default(const gpnpu_options *options)
{
    static const gpnpu_options defaults;
    return options ? options : &defaults;
}
