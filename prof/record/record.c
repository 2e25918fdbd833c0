#include "prof/record/record.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <time.h>
#include <xxhash.h>

#include "base/math.h"
#include "hw/hw_settings.h"

static const char *copy_text(npu_scope *scope, const char *text)
{
    return text ? npu_valid_utf8(scope, text) : NULL;
}

void npu_option_add(npu_scope *scope, npu_option_list *list, const char *key, const char *input,
                    const char *value)
{
    NPU_PUSH(scope, list,
             (npu_option_record){copy_text(scope, key), copy_text(scope, input),
                                 copy_text(scope, value)});
}

static const char *utc_now(npu_scope *scope)
{
    time_t now = time(NULL);
    struct tm fields;
    char text[32];
    strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&now, &fields));
    return copy_text(scope, text);
}

/* Leaves out what changes no figure: the tag, the path, and whether outputs are computed. */
static const char *point_key(npu_scope *scope, const npu_record *record, uint64_t data_hash)
{
    const npu_run_settings *settings = &record->settings;
    npu_text text = {.scope = scope};
    npu_text_printf(&text, "%s %s %s %" PRIu64 " %" PRIu64 " %d %d %a %s", record->version,
                    record->model_hash, record->precision, record->batch_size, settings->seed,
                    !settings->disable_prefetch + 2 * settings->steady_state, settings->as_compiled,
                    settings->target_fps,
                    settings->power_coefficients ? settings->power_coefficients : "");
    for (size_t i = 0; i < npu_hw_parameter_count; i++)
        npu_text_printf(&text, " %a", npu_hw_get(&record->hw, &npu_hw_parameters[i]));
    if (record->new_tokens)
        npu_text_printf(&text, " %" PRIu64 "+%" PRIu64, record->prompt_tokens, record->new_tokens);
    for (size_t i = 0; i < record->port_count; i++)
        npu_text_printf(&text, " %s", record->ports[i].shape);
    return npu_format(scope, "%016" PRIx64,
                      (uint64_t)XXH3_64bits_withSeed(text.data, text.size, data_hash));
}

static void copy_ports(npu_scope *scope, npu_record *record, const npu_run_identity *identity)
{
    record->port_count = identity->port_count;
    record->ports = NPU_NEW(scope, npu_port_record, record->port_count);
    for (size_t i = 0; i < record->port_count; i++) {
        const npu_port_record *port = &identity->ports[i];
        record->ports[i] = (npu_port_record){
            port->is_output, copy_text(scope, port->name), copy_text(scope, port->type),
            copy_text(scope, port->shape), copy_text(scope, port->note)};
    }
}

static const char *variant_of(npu_scope *scope, const npu_option_list *options)
{
    static const char *const keys[] = {"shape", "kv_precision", "weight_block", "prefill_chunk"};
    npu_text text = {.scope = scope};
    for (const npu_option_record *o = options->items; o != NPU_END(*options); o++)
        for (size_t i = 0; i < NPU_COUNT(keys); i++)
            if (strcmp(o->key, keys[i]) == 0)
                npu_text_printf(&text, "%s%s=%s", text.size ? " " : "",
                                o->input ? o->input : o->key, o->value);
    return text.data;
}

void npu_record_begin(npu_scope *scope, npu_record *record, const npu_run_identity *identity)
{
    const npu_program_info *info = identity->info;
    const npu_hw *hw = identity->hw;
    *record = (npu_record){
        .model = copy_text(scope, info->model_name),
        .tag = copy_text(scope, identity->tag),
        .precision = npu_run_precision(identity->options, info->precision),
        .batch_size = (uint64_t)info->batch_size,
        .prompt_tokens = identity->prompt_tokens,
        .new_tokens = identity->new_tokens,
        .model_path = copy_text(scope, identity->model_path),
        .model_hash = npu_format(scope, "%016" PRIx64, info->model_hash),
        .version = copy_text(scope, identity->version),
        .created = utc_now(scope),
        .settings = identity->settings,
        .hw = *hw,
        .product = npu_hw_product(hw),
        .process_node = npu_format(scope, "%" PRId64 "nm", hw->process_nm),
        .dram = npu_dram_name(&hw->dram),
        .dram_device = npu_hw_dram_text(scope, hw),
    };
    record->name = npu_format(scope, "%s_%s", record->model, npu_hw_label(hw).text);
    if (!(record->settings.target_fps > 0))
        record->settings.target_fps = NAN;
    record->settings.power_coefficients = copy_text(scope, identity->settings.power_coefficients);
    copy_ports(scope, record, identity);
    for (const npu_option_record *o = identity->options.items; o != NPU_END(identity->options); o++)
        npu_option_add(scope, &record->options, o->key, o->input, o->value);
    record->variant = variant_of(scope, &record->options);
    record->point_key = point_key(scope, record, identity->data_hash);
}

void npu_record_add_notice(npu_scope *scope, npu_record *record, const char *notice)
{
    npu_strings *notices = &record->notices;
    const char **items = NPU_NEW(scope, const char *, notices->count + 1);
    for (size_t i = 0; i < notices->count; i++)
        items[i] = notices->items[i];
    items[notices->count++] = copy_text(scope, notice);
    notices->items = items;
}

npu_phrase npu_workload_text(const npu_record *record)
{
    npu_phrase tokens = npu_phrase_of(", %" PRIu64 " + %" PRIu64 " tokens", record->prompt_tokens,
                                      record->new_tokens);
    return npu_phrase_of("%s, batch %" PRIu64 "%s%s%s%s%s",
                         record->precision ? record->precision : "?", record->batch_size,
                         record->new_tokens ? tokens.text : "", record->variant ? ", " : "",
                         record->variant ? record->variant : "",
                         record->settings.steady_state ? ", steady state" : "",
                         record->settings.disable_prefetch ? ", no prefetch" : "");
}

const char *npu_run_precision(npu_option_list options, npu_dtype of_macs)
{
    static const char *const pairs[] = {"w8a8", "w8a16", "w4a8", "w4a16"};
    const char *asked = "";
    for (size_t i = 0; i < options.count; i++)
        asked = strcmp(options.items[i].key, "precision") == 0 ? options.items[i].value : asked;
    for (size_t i = 0; i < NPU_COUNT(pairs); i++)
        if (npu_same_name(asked, pairs[i]))
            return pairs[i];
    return npu_precision_name(of_macs);
}

const char *npu_precision_name(npu_dtype type)
{
    switch (type) {
    case NPU_F32: return "fp32";
    case NPU_F16: return "fp16";
    case NPU_BF16: return "bf16";
    case NPU_I8:
    case NPU_U8:
    case NPU_BOOL: return "int8";
    case NPU_I16:
    case NPU_U16: return "int16";
    case NPU_I64:
    case NPU_U64: return "int64";
    case NPU_NO_TYPE: return "none";
    default: return "int32";
    }
}

const char *npu_cause_key(npu_cause cause)
{
    static const char *const keys[NPU_CAUSES] = {
        "mac", "alu", "scalar", "data_array", "data_ocm", "data_external", "sync", "stall"};
    return keys[cause];
}
