#include "prof/plot/grouping.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/math.h"

enum { CASE_BIT = 'a' ^ 'A' }; /* labels start with an ASCII letter */

static npu_grouping empty_grouping(npu_scope *scope, size_t run_count)
{
    return (npu_grouping){.run_count = run_count,
                          .group_of = NPU_NEW(scope, size_t, run_count),
                          .runs = NPU_NEW(scope, size_t, run_count),
                          .first = NPU_NEW(scope, size_t, run_count + 1)};
}

npu_grouping npu_group_all(npu_scope *scope, size_t run_count)
{
    npu_grouping all = empty_grouping(scope, run_count);
    for (size_t i = 0; i < run_count; i++)
        all.runs[i] = i;
    all.first[++all.count] = run_count;
    return all;
}

typedef struct {
    size_t key, run;
} member;

static int compare_members(const void *a, const void *b)
{
    const member *left = a, *right = b;
    if (left->key != right->key)
        return left->key > right->key ? 1 : -1;
    return (left->run > right->run) - (left->run < right->run);
}

npu_grouping npu_group_by(npu_scope *scope, const npu_grouping *groups, const npu_variable *also)
{
    size_t run_count = groups->run_count;
    member *members = NPU_NEW(scope, member, run_count);
    for (size_t i = 0; i < run_count; i++)
        members[i] = (member){groups->group_of[i] * also->level_count + also->level_of[i], i};
    qsort(members, run_count, sizeof *members, compare_members);
    npu_grouping finer = empty_grouping(scope, run_count);
    for (size_t i = 0; i < run_count; i++) {
        if (!i || members[i].key != members[i - 1].key)
            finer.first[finer.count++] = i;
        finer.runs[i] = members[i].run;
        finer.group_of[members[i].run] = finer.count - 1;
    }
    finer.first[finer.count] = run_count;
    for (size_t i = 0; i <= groups->by.count; i++)
        NPU_PUSH(scope, &finer.by, i < groups->by.count ? groups->by.items[i] : also);
    return finer;
}

npu_variables npu_group_splitters(npu_scope *scope, npu_grouping groups, npu_variables candidates)
{
    npu_variables splitters = {0};
    for (size_t i = 0; i < candidates.count; i++) {
        npu_grouping finer = npu_group_by(scope, &groups, candidates.items[i]);
        if (finer.count > groups.count)
            NPU_PUSH(scope, &splitters, candidates.items[i]);
        groups = finer;
    }
    return splitters;
}

const npu_variable *npu_group_best_axis(npu_scope *scope, const npu_grouping *groups,
                                        npu_variables candidates)
{
    npu_variables splitters = npu_group_splitters(scope, *groups, candidates);
    const npu_variable *best = NULL;
    for (size_t i = 0; i < splitters.count; i++) {
        const npu_variable *each = splitters.items[i];
        if (!best || (best->is_text == each->is_text ? each->level_count > best->level_count
                                                     : best->is_text))
            best = each;
    }
    return best;
}

const char *npu_variable_words(npu_scope *scope, const npu_variable *variable)
{
    char *words = npu_format(scope, "%s", variable->label);
    if (!variable->is_expression && words[1] >= 'a')
        words[0] |= CASE_BIT;
    return words;
}

const char *npu_variables_label(npu_scope *scope, npu_variables variables)
{
    npu_text text = {.scope = scope};
    for (size_t i = 0; i < variables.count; i++)
        npu_text_printf(&text, "%s%s", i ? ", " : "",
                        npu_variable_words(scope, variables.items[i]));
    return npu_text_string(&text);
}

const char *npu_variables_text(npu_scope *scope, npu_variables variables, size_t run)
{
    npu_text text = {.scope = scope};
    for (size_t i = 0; i < variables.count; i++)
        npu_text_printf(&text, "%s%s", i ? ", " : "",
                        npu_variable_text(scope, variables.items[i], run));
    return npu_text_string(&text);
}

static int compare_numbers(const void *a, const void *b)
{
    double left = *(const double *)a, right = *(const double *)b;
    return (left > right) - (left < right);
}

npu_spread npu_group_spread(npu_scope *scope, const npu_grouping *groups, size_t group,
                            const npu_variable *variable)
{
    double *values = NPU_NEW(scope, double, groups->first[group + 1] - groups->first[group]);
    size_t count = 0;
    for (size_t i = groups->first[group]; i < groups->first[group + 1]; i++)
        if (!isnan(variable->values[groups->runs[i]]))
            values[count++] = variable->values[groups->runs[i]];
    if (!count)
        return (npu_spread){NAN, NAN, NAN};
    qsort(values, count, sizeof *values, compare_numbers);
    return (npu_spread){values[0], (values[(count - 1) / 2] + values[count / 2]) / 2,
                        values[count - 1]};
}

const char *npu_group_remark(npu_scope *scope, const npu_grouping *groups, npu_variables varying,
                             const npu_variable *value, const char *statistic)
{
    npu_variables hidden = npu_group_splitters(scope, *groups, varying);
    if (!hidden.count && npu_group_by(scope, groups, value).count == groups->count)
        return NULL;
    return npu_format(scope, "%s over %s", statistic,
                      hidden.count ? npu_variables_label(scope, hidden) : "repeated runs");
}

npu_key npu_series_key(const npu_grouping *series, size_t group, npu_key_kind kind)
{
    bool ordered = series->by.count == 1 && !series->by.items[0]->is_text;
    /* The scale's last tenth is too pale for a line. */
    npu_color color = ordered && series->count > 4
                          ? npu_scale_color(0.9 * (double)group / (double)(series->count - 1))
                          : npu_category_color(group);
    return (npu_key){.color = color, .kind = kind, .mark = group % NPU_MARKS};
}

void npu_series_legend(npu_canvas *canvas, const npu_grouping *series, npu_key_kind kind,
                       npu_box *box)
{
    npu_scope *scope = canvas->scope;
    if (!series->by.count)
        return;
    char *title = npu_format(scope, "%s:", npu_variables_label(scope, series->by));
    if (!series->by.items[0]->is_expression)
        title[0] &= ~CASE_BIT;
    npu_legend legend = {.title = title, .extra_parts = series->by.count - 1};
    for (size_t group = 0; group < series->count; group++) {
        npu_key key = npu_series_key(series, group, kind);
        key.label = npu_variables_text(scope, series->by, series->runs[series->first[group]]);
        npu_legend_add(canvas, &legend, key);
    }
    npu_legend_draw(canvas, &legend, box);
}

bool npu_group_is_beyond_curve(const npu_grouping *groups, size_t group, const npu_figure *figure)
{
    for (size_t i = groups->first[group]; i < groups->first[group + 1]; i++)
        if (figure->records[groups->runs[i]]->metrics.beyond_voltage_curve)
            return true;
    return false;
}

void npu_legend_add_beyond_curve(npu_canvas *canvas, npu_legend *legend, const npu_figure *figure)
{
    npu_grouping all = npu_group_all(canvas->scope, figure->count);
    if (npu_group_is_beyond_curve(&all, 0, figure))
        npu_legend_add(canvas, legend,
                       (npu_key){"Beyond the voltage curve", NPU_INK, NPU_KEY_CROSS, 0});
}

/* The main parameters, and any other that is not at its default. */
static const char *fixed_hardware(npu_scope *scope, const npu_figure *figure)
{
    static const char *const main_ones[] = {
        "num_cores", "array_size", "macs_per_pe",   "clock_freq_ghz", "process_nm",    "ocm_bytes",
        "lrm_bytes", "dram",       "dram_channels", "ext_rd_bw_gbps", "ext_wr_bw_gbps"};
    const npu_hw *hw = &figure->records[0]->hw;
    npu_text text = {.scope = scope};
    for (size_t i = 0; i < NPU_COUNT(main_ones); i++) {
        const npu_variable *variable = npu_variable_of(scope, figure, main_ones[i]);
        bool is_unused =
            (strncmp(main_ones[i], "dram", strlen("dram")) == 0 && !npu_hw_has_dram(hw)) ||
            (strcmp(main_ones[i], "ext_wr_bw_gbps") == 0 && npu_hw_shares_bus(hw));
        if (variable->level_count == 1 && !is_unused)
            npu_text_printf(&text, "%s%s", text.size ? ", " : "",
                            npu_variable_phrase(scope, variable, 0));
    }
    for (size_t i = 0; i < npu_hw_parameter_count; i++) {
        const npu_hw_parameter *parameter = &npu_hw_parameters[i];
        bool is_named =
            parameter < npu_hw_find("voltage") && parameter != npu_hw_find("ext_latency");
        is_named |= npu_describes_dram(parameter) || parameter == npu_hw_find("ext_bw") ||
                    parameter == npu_hw_find("dram_channels") ||
                    (parameter == npu_hw_find("ocm_latency") && npu_ocm_latency_follows_size(hw));
        bool is_fixed = !is_named && npu_hw_get(hw, parameter) != parameter->initial;
        for (size_t run = 1; run < figure->count && is_fixed; run++)
            is_fixed =
                npu_hw_get(&figure->records[run]->hw, parameter) == npu_hw_get(hw, parameter);
        if (is_fixed)
            npu_text_printf(&text, "%s%s %s", text.size ? ", " : "", parameter->key,
                            npu_hw_text(hw, parameter).text);
    }
    return text.data;
}

void npu_draw_sweep_title(npu_canvas *canvas, const npu_figure *figure, npu_box *box,
                          const char *title, const char *remark)
{
    static const char *const shared[] = {"model", "precision", "product"};
    npu_text note = {.scope = canvas->scope};
    for (size_t i = 0; i < sizeof shared / sizeof *shared; i++) {
        const npu_variable *variable = npu_variable_of(canvas->scope, figure, shared[i]);
        const char *text = variable->levels[0].label;
        if (variable->level_count == 1 && strcmp(text, "none") != 0)
            npu_text_printf(&note, "%s, ",
                            npu_text_fit(canvas, text, NPU_NOTE_FONT, box->width / 2));
    }
    npu_text_printf(&note, "%zu run%s", figure->count, figure->count == 1 ? "" : "s");
    if (remark)
        npu_text_printf(&note, "; %s", remark);
    for (size_t i = 0; i < figure->limits.count; i++)
        npu_text_printf(&note, "%s%s", i ? ", " : "; where ", figure->limits.items[i].text);
    npu_draw_title(canvas, figure, box, title, note.data);
    const char *fixed = fixed_hardware(canvas->scope, figure);
    if (!fixed)
        return;
    /* It goes on from the note, above the gap that follows that. */
    npu_cut_top(box, -NPU_TITLE_GAP);
    canvas->role = "fixed";
    npu_draw_note(canvas, box, npu_format(canvas->scope, "All with %s", fixed));
    npu_cut_top(box, NPU_TITLE_GAP);
}
