#include "prof/plot/variable.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/math.h"
#include "prof/record/columns.h"
#include "prof/record/labels.h"

static const struct {
    const char *suffix, *unit;
} suffixes[] = {{"_bytes", "B"}, {"_mj", "mJ"}, {"_mm2", "mm²"}};

static bool is_among(const npu_column *column, const char *const *names)
{
    while (*names && strcmp(column->name, *names) != 0)
        names++;
    return *names;
}

static bool is_parameter(const npu_column *column)
{
    static const char *const changing_no_figure[] = {"timing_only", "random_weights", "seed", NULL};
    static const char *const others[] = {"model",      "precision",  "batch_size",
                                         "tag",        "target_fps", "prompt_tokens",
                                         "new_tokens", "variant",    NULL};
    if (strcmp(column->group, "options") == 0)
        return !is_among(column, changing_no_figure);
    return strcmp(column->group, "hw") == 0 || is_among(column, others);
}

static void describe(npu_scope *scope, npu_variable *variable, const npu_column *column)
{
    char *words = npu_format(scope, "%s", column->name);
    variable->label = words;
    variable->unit = strcmp(column->group, "breakdown") == 0 ? "cycles" : "";
    for (size_t i = 0; i < NPU_COUNT(suffixes); i++) {
        if (npu_has_extension(words, suffixes[i].suffix)) {
            words[strlen(words) - strlen(suffixes[i].suffix)] = '\0';
            variable->unit = suffixes[i].unit;
        }
    }
    for (char *underscore = words; (underscore = strchr(underscore, '_'));)
        *underscore = ' ';
    words[0] += 'A' - 'a';
    npu_label known = npu_label_of(column->name);
    if (known.name) {
        variable->label = known.label;
        variable->unit = known.unit;
        variable->higher_is_better = known.higher_is_better;
    }
}

/* With one bus for both directions, each of these holds its peak. */
static const char *const directions[] = {"ext_rd_bw_gbps", "ext_wr_bw_gbps", NULL};

static size_t count_runs(const npu_figure *figure, bool (*holds)(const npu_hw *))
{
    size_t count = 0;
    for (size_t run = 0; run < figure->count; run++)
        count += holds(&figure->records[run]->hw);
    return count;
}

static void describe_direction(npu_scope *scope, npu_variable *variable, const npu_figure *figure)
{
    size_t sharing = count_runs(figure, npu_hw_shares_bus);
    if (sharing == figure->count)
        variable->label = "Shared bandwidth";
    else if (sharing)
        variable->label = npu_format(scope, "%.*s or shared bandwidth",
                                     (int)strcspn(variable->label, " "), variable->label);
}

typedef struct {
    size_t run;
    double number;
    const char *text;
} entry;

static int compare_entries(const void *a, const void *b)
{
    const entry *left = a, *right = b;
    if (left->text && right->text)
        return strverscmp(left->text, right->text);
    if (isnan(left->number) || isnan(right->number))
        return !!isnan(left->number) - !!isnan(right->number);
    return (left->number > right->number) - (left->number < right->number);
}

static entry entry_of(const npu_column *column, const npu_record *record, size_t run)
{
    if (column->type == NPU_COLUMN_FLAG)
        return (entry){run, 0, npu_column_number(column, record) ? "on" : "off"};
    if (column->type == NPU_COLUMN_TEXT) {
        const char *text = NPU_FIELD(const char *const, record, column);
        return (entry){run, 0, text ? text : "none"};
    }
    /* Runs that are in no store go by their order. */
    double number = column == &npu_id_column && !record->id ? (double)run + 1
                                                            : npu_column_number(column, record);
    return (entry){run, isfinite(number) ? number : NAN, NULL};
}

static double choose_unit(npu_variable *variable, const entry *entries, size_t count)
{
    static const char *const sizes[] = {"B", "kB", "MB", "GB"};
    if (strcmp(variable->unit, "B") != 0)
        return strcmp(variable->unit, "%") == 0 ? 100 : 1;
    double most = 1;
    for (size_t i = 0; i < count; i++)
        most = fmax(most, entries[i].number);
    int power = (int)fmin(log2(most) / 10, 3);
    variable->unit = sizes[power];
    return pow(1024, -power);
}

static const char *level_label(npu_scope *scope, const npu_variable *variable, entry each)
{
    if (each.text || isnan(each.number))
        return each.text ? each.text : "none";
    bool exact = variable->is_parameter || strcmp(variable->name, "id") == 0;
    return npu_format(scope, "%s",
                      exact ? npu_phrase_of("%.6g", each.number).text
                            : npu_short_number(each.number, 4).text);
}

static void read_levels(npu_scope *scope, npu_variable *variable, entry *entries, size_t count)
{
    variable->scale = choose_unit(variable, entries, count);
    for (size_t i = 0; i < count; i++)
        entries[i].number *= variable->scale;
    qsort(entries, count, sizeof *entries, compare_entries);
    variable->values = NPU_NEW(scope, double, count);
    variable->level_of = NPU_NEW(scope, size_t, count);
    npu_tick *levels = variable->levels = NPU_NEW(scope, npu_tick, count);
    size_t found = 0;
    for (size_t i = 0; i < count; i++) {
        if (!i || compare_entries(&entries[i - 1], &entries[i])) {
            npu_tick level = {variable->is_text ? (double)found : entries[i].number,
                              level_label(scope, variable, entries[i])};
            levels[found++] = level;
        }
        variable->level_of[entries[i].run] = found - 1;
        variable->values[entries[i].run] = levels[found - 1].value;
    }
    variable->level_count = found;
}

/* An expression is better the way that a better value of its first column moves it. */
static bool rises_with_merit(const npu_formula *formula, const npu_record *record)
{
    const npu_column *first = formula->columns.count ? formula->columns.items[0] : NULL;
    npu_record raised = *record;
    if (first && first->type == NPU_COLUMN_REAL)
        NPU_FIELD(double, &raised, first) *= 1.001;
    else if (first && first->type == NPU_COLUMN_COUNT)
        NPU_FIELD(uint64_t, &raised, first) += 1;
    bool rises = npu_formula_value(formula, &raised) >= npu_formula_value(formula, record);
    return first && rises == npu_label_of(first->name).higher_is_better;
}

static const npu_variable *variable_of_expression(npu_scope *scope, const npu_figure *figure,
                                                  const char *text)
{
    const npu_formula *formula = npu_read_figure(scope, text);
    npu_variable *variable = NPU_NEW(scope, npu_variable, 1);
    *variable = (npu_variable){text,
                               text,
                               "",
                               text,
                               .is_parameter = true,
                               .is_expression = true,
                               .higher_is_better = rises_with_merit(formula, figure->records[0])};
    for (size_t i = 0; i < formula->columns.count; i++)
        variable->is_parameter &= is_parameter(formula->columns.items[i]);
    entry *entries = NPU_NEW(scope, entry, figure->count);
    for (size_t i = 0; i < figure->count; i++) {
        double value = npu_formula_value(formula, figure->records[i]);
        entries[i] = (entry){i, isfinite(value) ? value : NAN, NULL};
    }
    read_levels(scope, variable, entries, figure->count);
    return variable;
}

const npu_variable *npu_variable_of(npu_scope *scope, const npu_figure *figure, const char *name)
{
    const npu_column *column = npu_column_find(&npu_run_columns, name);
    if (!column && strcmp(name, npu_id_column.name) != 0)
        return variable_of_expression(scope, figure, name);
    column = column ? column : &npu_id_column;
    npu_variable *variable = NPU_NEW(scope, npu_variable, 1);
    variable->name = column->name;
    variable->is_parameter = is_parameter(column);
    variable->is_text = column->type == NPU_COLUMN_TEXT || column->type == NPU_COLUMN_FLAG;
    describe(scope, variable, column);
    if (is_among(column, directions))
        describe_direction(scope, variable, figure);
    entry *entries = NPU_NEW(scope, entry, figure->count);
    for (size_t i = 0; i < figure->count; i++)
        entries[i] = entry_of(column, figure->records[i], i);
    read_levels(scope, variable, entries, figure->count);
    variable->title = strcasestr(variable->label, variable->unit)
                          ? variable->label
                          : npu_format(scope, "%s (%s)", variable->label, variable->unit);
    return variable;
}

const npu_variable *npu_variable_to_draw(npu_scope *scope, const npu_figure *figure,
                                         const char *name, bool may_be_text)
{
    const npu_variable *variable = npu_variable_of(scope, figure, name);
    if (variable->is_text && !may_be_text)
        npu_throw(scope, NPU_ERR_INVALID,
                  "the column '%s' holds text, where this figure needs a number such as fps", name);
    if (isnan(variable->levels[0].value))
        npu_throw(scope, NPU_ERR_INVALID, "none of these runs has a value in the column '%s'",
                  name);
    return variable;
}

const char *npu_rate_column(const npu_figure *figure)
{
    if (npu_is_workload(figure->records[0]))
        return "load";
    return figure->records[0]->metrics.tokens_per_s > 0 ? "tokens_per_s" : "fps";
}

static void add_if_varying(npu_scope *scope, npu_variables *varying, const npu_figure *figure,
                           const npu_column *column)
{
    entry first = entry_of(column, figure->records[0], 0);
    for (size_t run = 1; run < figure->count; run++) {
        entry other = entry_of(column, figure->records[run], run);
        if (compare_entries(&first, &other)) {
            NPU_PUSH(scope, varying, npu_variable_of(scope, figure, column->name));
            return;
        }
    }
}

npu_variables npu_varying_parameters(npu_scope *scope, const npu_figure *figure)
{
    /* These repeat what other columns say. A tag may not, so it comes last. */
    static const char *const repeating[] = {"product", "process_node", "dram_device", "tag", NULL};
    npu_variables varying = {0};
    /* A DRAM's bandwidth follows from its device and channels, which say more. */
    bool with_dram = count_runs(figure, npu_hw_has_dram) > 0;
    bool latency_follows = count_runs(figure, npu_ocm_latency_follows_size) == figure->count;
    for (size_t i = 0; i < npu_run_columns.count; i++) {
        const npu_column *column = &npu_run_columns.items[i];
        if (latency_follows && strcmp(column->name, "ocm_latency") == 0)
            continue;
        if (is_parameter(column) && !is_among(column, repeating) &&
            !(with_dram && is_among(column, directions)))
            add_if_varying(scope, &varying, figure, column);
    }
    for (const char *const *name = directions; with_dram && *name; name++)
        add_if_varying(scope, &varying, figure, npu_column_find(&npu_run_columns, *name));
    add_if_varying(scope, &varying, figure, npu_column_find(&npu_run_columns, "tag"));
    return varying;
}

/* Whether the levels are more evenly spaced on a logarithmic axis. */
static bool looks_geometric(const npu_tick *levels, size_t count)
{
    double low = levels[0].value, high = levels[count - 1].value, linear = 0, logarithmic = 0;
    for (size_t i = 0; i < count && low > 0; i++) {
        double even = (double)i / (double)(count - 1);
        linear += fabs((levels[i].value - low) / (high - low) - even);
        logarithmic += fabs(log(levels[i].value / low) / log(high / low) - even);
    }
    return count > 2 && high >= 8 * low && logarithmic < linear;
}

npu_axis npu_variable_axis(const npu_variable *variable)
{
    enum { MOST_LISTED = 16 };
    const npu_tick *levels = variable->levels;
    size_t count = variable->level_count - !!isnan(levels[variable->level_count - 1].value);
    npu_axis axis = {.title = variable->title,
                     .low = levels[0].value,
                     .high = levels[count - 1].value,
                     .whole = strcmp(variable->name, "id") == 0,
                     .exact = true};
    if (variable->is_text || (variable->is_parameter && count <= MOST_LISTED)) {
        axis.listed = levels;
        axis.listed_count = count;
    }
    if (variable->is_text) {
        axis.low -= 0.5;
        axis.high += 0.5;
        return axis;
    }
    axis.log = variable->is_parameter ? looks_geometric(levels, count)
                                      : axis.low > 0 && axis.high > 30 * axis.low && !axis.whole;
    npu_axis_pad(&axis, 0.05);
    return axis;
}

const char *npu_variable_text(npu_scope *scope, const npu_variable *variable, size_t run)
{
    const char *unit = isnan(variable->values[run]) ? "" : variable->unit;
    const char *label = variable->levels[variable->level_of[run]].label;
    if (strcmp(variable->name, "array_size") == 0)
        return npu_format(scope, "%s×%s %s", label, label, unit);
    bool is_one_thing =
        strcmp(label, "1") == 0 && (!strcmp(unit, "cores") || !strcmp(unit, "channels"));
    return npu_format(scope, "%s%s%.*s", label, *unit ? " " : "", (int)strlen(unit) - is_one_thing,
                      unit);
}

const char *npu_variable_phrase(npu_scope *scope, const npu_variable *variable, size_t run)
{
    static const char *const endings[][2] = {{"array_size", ""},
                                             {"num_cores", ""},
                                             {"clock_freq_ghz", ""},
                                             {"process_nm", ""},
                                             {"dram_channels", ""},
                                             {"macs_per_pe", " a PE"},
                                             {"ocm_bytes", " OCM"},
                                             {"lrm_bytes", " LRM"},
                                             {"ext_rd_bw_gbps", " read"},
                                             {"ext_wr_bw_gbps", " write"},
                                             {"ext_bw_gbps", " shared"},
                                             {"dram", ""},
                                             {"model", ""},
                                             {"precision", ""},
                                             {"variant", ""}};
    const char *text = npu_variable_text(scope, variable, run);
    if (strcmp(variable->label, "Shared bandwidth") == 0)
        return npu_format(scope, "%s shared", text);
    for (size_t i = 0; i < NPU_COUNT(endings); i++)
        if (strcmp(variable->name, endings[i][0]) == 0)
            return npu_format(scope, "%s%s", text, endings[i][1]);
    return npu_format(scope, "%s %s", variable->name, text);
}
