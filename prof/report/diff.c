#include "prof/report/diff.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "prof/record/columns.h"

static void compare_setting(npu_scope *scope, npu_diff *diff, const char *name, const char *first,
                            const char *second)
{
    if (first && second ? strcmp(first, second) == 0 : first == second)
        return;
    npu_changed_setting change = {npu_format(scope, "%s", name),
                                  {first ? npu_format(scope, "%s", first) : NULL,
                                   second ? npu_format(scope, "%s", second) : NULL}};
    NPU_PUSH(scope, &diff->settings, change);
}

static const char *column_text(npu_scope *scope, const npu_column *column, const npu_record *record)
{
    if (column->type == NPU_COLUMN_TEXT)
        return NPU_FIELD(const char *const, record, column);
    double value = npu_column_number(column, record);
    if (column->type == NPU_COLUMN_FLAG)
        return value != 0 ? "true" : "false";
    return isnan(value) ? NULL : npu_format(scope, "%s", npu_real_text(value).text);
}

static bool is_setting(const npu_column *column)
{
    static const char *const others[] = {"model",         "model_hash", "precision", "batch_size",
                                         "dram",          "target_fps", "version",   "tag",
                                         "prompt_tokens", "new_tokens", "variant"};
    for (size_t i = 0; i < sizeof others / sizeof *others; i++)
        if (strcmp(column->name, others[i]) == 0)
            return true;
    return strcmp(column->group, "options") == 0;
}

static const char *input_shapes(npu_scope *scope, const npu_record *record)
{
    npu_text text = {.scope = scope};
    for (size_t i = 0; i < record->port_count; i++)
        if (!record->ports[i].is_output && record->ports[i].shape)
            npu_text_printf(&text, "%s%s", text.size ? ", " : "", record->ports[i].shape);
    return text.data;
}

static bool is_one_way_bandwidth(const npu_hw_parameter *parameter)
{
    return parameter->offset == offsetof(npu_hw, ext_rd_gbps) ||
           parameter->offset == offsetof(npu_hw, ext_wr_gbps);
}

static npu_phrase setting_text(const npu_hw *hw, const npu_hw_parameter *parameter)
{
    bool shared = is_one_way_bandwidth(parameter) && npu_hw_shares_bus(hw);
    return npu_phrase_of("%s%s", npu_hw_text(hw, parameter).text, shared ? " shared" : "");
}

static void compare_settings(npu_scope *scope, npu_diff *diff)
{
    const npu_record *a = diff->runs[0], *b = diff->runs[1];
    /* Another device's name says more than its thirty parameters. */
    bool other_dram = strcmp(a->dram, b->dram) != 0;
    for (size_t i = 0; i < npu_hw_parameter_count; i++) {
        const npu_hw_parameter *parameter = &npu_hw_parameters[i];
        if (!other_dram || !npu_describes_dram(parameter))
            compare_setting(scope, diff, parameter->key, setting_text(&a->hw, parameter).text,
                            setting_text(&b->hw, parameter).text);
    }
    for (size_t i = 0; i < npu_run_columns.count; i++) {
        const npu_column *column = &npu_run_columns.items[i];
        if (is_setting(column))
            compare_setting(scope, diff, column->name, column_text(scope, column, a),
                            column_text(scope, column, b));
    }
    compare_setting(scope, diff, "input_shapes", input_shapes(scope, a), input_shapes(scope, b));
}

/* Regions of both runs are numbered in one sequence. Those that share a node are joined in a set,
 * which is known by its lowest number. */
typedef struct {
    npu_scope *scope;
    npu_diff *diff;
    size_t count;
    size_t *parent;
} alignment;

typedef struct {
    const char *name;
    bool is_node; /* a region without nodes is matched by its own name */
    size_t region;
} mention;

static int side_of(const alignment *a, size_t region)
{
    return region >= a->diff->runs[0]->region_count;
}

static const npu_region_record *region_at(const alignment *a, size_t region)
{
    const npu_record *first = a->diff->runs[0];
    return side_of(a, region) ? &a->diff->runs[1]->regions[region - first->region_count]
                              : &first->regions[region];
}

static size_t set_of(const alignment *a, size_t region)
{
    while (a->parent[region] != region)
        region = a->parent[region] = a->parent[a->parent[region]];
    return region;
}

static int compare_names(const mention *a, const mention *b)
{
    return a->is_node != b->is_node ? a->is_node - b->is_node : strcmp(a->name, b->name);
}

static int by_name(const void *first, const void *second)
{
    const mention *a = first, *b = second;
    int order = compare_names(a, b);
    return order ? order : (a->region > b->region) - (a->region < b->region);
}

static const char *name_of(const npu_region_record *region)
{
    return region->name ? region->name : "";
}

typedef NPU_VEC(mention) mentions;

static mentions join_regions(const alignment *a)
{
    mentions all = {0};
    for (size_t i = 0; i < a->count; i++) {
        const npu_region_record *region = region_at(a, i);
        a->parent[i] = i;
        for (size_t node = 0; node < region->nodes.count; node++)
            NPU_PUSH(a->scope, &all, (mention){region->nodes.items[node], true, i});
        if (!region->nodes.count)
            NPU_PUSH(a->scope, &all, (mention){name_of(region), false, i});
    }
    if (all.count)
        qsort(all.items, all.count, sizeof *all.items, by_name);
    for (size_t i = 1; i < all.count; i++) {
        if (compare_names(&all.items[i - 1], &all.items[i]) != 0)
            continue;
        size_t x = set_of(a, all.items[i - 1].region), y = set_of(a, all.items[i].region);
        a->parent[x > y ? x : y] = x > y ? y : x;
    }
    return all;
}

static void add_region(const alignment *a, npu_stage *stage, size_t number)
{
    const npu_region_record *region = region_at(a, number);
    int which = side_of(a, number);
    npu_stage_side *side = &stage->sides[which];
    if (region->core == 0)
        NPU_PUSH(a->scope, &side->regions, name_of(region));
    side->cycles += (double)region->cycles / (double)a->diff->runs[which]->hw.structure.num_cores;
    side->ext_bytes += region->ext_rd_bytes + region->ext_wr_bytes;
    side->energy_mj += region->energy_mj;
}

static void align_regions(npu_scope *scope, npu_diff *diff)
{
    size_t count = diff->runs[0]->region_count + diff->runs[1]->region_count;
    alignment a = {scope, diff, count, NPU_NEW(scope, size_t, count)};
    mentions all = join_regions(&a);
    size_t *stage_of = NPU_NEW(scope, size_t, count);
    for (size_t i = 0; i < count; i++) {
        size_t set = set_of(&a, i);
        if (set == i)
            NPU_PUSH(scope, &diff->stages, (npu_stage){0});
        stage_of[i] = set == i ? diff->stages.count - 1 : stage_of[set];
        add_region(&a, &diff->stages.items[stage_of[i]], i);
    }
    for (size_t i = 0; i < all.count; i++) {
        const mention *each = &all.items[i];
        if (each->is_node && (!i || compare_names(each - 1, each) != 0))
            NPU_PUSH(scope, &diff->stages.items[stage_of[each->region]].nodes, each->name);
    }
}

npu_diff npu_compare_runs(npu_scope *scope, const npu_record *first, const npu_record *second)
{
    npu_diff diff = {.runs = {first, second}};
    compare_settings(scope, &diff);
    if (first->region_count && second->region_count)
        align_regions(scope, &diff);
    return diff;
}
