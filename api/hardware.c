#include "api/hardware.h"

#include "prof/report/table.h"

gpnpu_status gpnpu_hw_create(gpnpu_hw **out, gpnpu_error *err)
{
    gpnpu_status status;
    *out = npu_api_create(&status, sizeof **out, NULL, NULL, err);
    return status;
}

void gpnpu_hw_free(gpnpu_hw *hw)
{
    npu_api_destroy(hw);
}

typedef struct {
    gpnpu_hw *hw;
    const char *key, *value;
} assignment;

static void add_source(npu_scope *scope, gpnpu_hw *hw, const char *path)
{
    scope->arena = &hw->arena;
    npu_sources_add(scope, &hw->sources, "a hardware file", path);
}

static void assign(npu_scope *scope, void *user)
{
    const assignment *job = user;
    npu_check(scope, npu_hw_settings_set(&job->hw->settings, job->key, job->value, scope->err));
    if (npu_same_name(job->key, "dram"))
        add_source(scope, job->hw, job->value);
}

gpnpu_status gpnpu_hw_set(gpnpu_hw *hw, const char *key, const char *value, gpnpu_error *err)
{
    return npu_api_call(NULL, assign, &(assignment){hw, key, value}, err);
}

typedef struct {
    gpnpu_hw *hw;
    const char *path;
} loading;

static void load(npu_scope *scope, void *user)
{
    const loading *job = user;
    const cJSON *object;
    npu_check(scope, npu_json_load(&object, job->path, scope->arena, scope->err));
    npu_check_in(scope, npu_hw_settings_read(&job->hw->settings, object, scope->err), job->path);
    add_source(scope, job->hw, job->path);
}

gpnpu_status gpnpu_hw_load(gpnpu_hw *hw, const char *path, gpnpu_error *err)
{
    return npu_api_call(NULL, load, &(loading){hw, path}, err);
}

npu_hw npu_resolve_hardware(npu_scope *scope, const gpnpu_hw *given, const npu_hw *base)
{
    npu_hw hw = *base;
    if (given)
        npu_check(scope, npu_hw_settings_apply(&hw, &given->settings, scope->err));
    return hw;
}

static void add_dram(npu_table *table, const npu_hw *hw)
{
    npu_phrase summary =
        npu_dram_summary(&hw->dram, hw->dram_channels, npu_hw_peak_gbps(hw, false));
    npu_table_cell(table, "dram");
    npu_table_cell(table, npu_dram_name(&hw->dram));
    npu_table_cell(table, "A preset, a JSON file or none");
    npu_table_cell(table, npu_hw_has_dram(hw) ? summary.text : NPU_DRAM_PRESET_NAMES);
}

static void write_parameters(npu_text *text, const npu_hw *hw, npu_style style)
{
    const char *product = npu_hw_product(hw);
    npu_table table = npu_table_new(text->scope, "llll", "Key|Value|Range|Meaning");
    npu_table_cell(&table, "product");
    npu_table_cell(&table, product ? product : "-");
    npu_table_cell(&table, "QC-N, QC-P or QC-U");
    npu_table_cell(&table, "Sets array_size to 8, 16 or 32");
    for (size_t i = 0; i < npu_hw_parameter_count; i++) {
        const npu_hw_parameter *parameter = &npu_hw_parameters[i];
        if (parameter->offset == offsetof(npu_hw, dram_channels))
            add_dram(&table, hw);
        if (!npu_hw_uses(hw, parameter))
            continue;
        npu_table_cell(&table, parameter->key);
        npu_table_cell(&table, npu_hw_text(hw, parameter).text);
        npu_table_cell(&table, npu_hw_range_text(parameter).text);
        npu_table_cell(&table, parameter->doc);
    }
    npu_table_write(text, &table, style);
}

typedef struct {
    const gpnpu_hw *hw;
    gpnpu_format format;
} description;

static void describe(npu_text *text, const void *arguments)
{
    const description *job = arguments;
    npu_hw defaults = npu_hw_default();
    npu_hw hw = npu_resolve_hardware(text->scope, job->hw, &defaults);
    if (job->format == GPNPU_JSON)
        npu_hw_write_json(&(npu_json_writer){.text = text}, NULL, &hw);
    else
        write_parameters(text, &hw, npu_api_style(text->scope, job->format));
}

gpnpu_status gpnpu_hw_describe(char **text, const gpnpu_hw *hw, gpnpu_format format,
                               gpnpu_error *err)
{
    return npu_api_text(text, describe, &(description){hw, format}, err);
}
