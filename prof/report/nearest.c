#include "prof/report/nearest.h"

#include <math.h>
#include <stdlib.h>

#include "prof/report/numbers.h"
#include "prof/report/report.h"

typedef struct {
    const npu_record *record;
    double worst;
    size_t place;
} near_miss;

static int by_distance(const void *first, const void *second)
{
    const near_miss *a = first, *b = second;
    if (a->record->metrics.beyond_voltage_curve != b->record->metrics.beyond_voltage_curve)
        return a->record->metrics.beyond_voltage_curve ? 1 : -1;
    if (a->worst != b->worst)
        return a->worst > b->worst ? 1 : -1;
    return (a->place > b->place) - (a->place < b->place);
}

static const char *value_text(npu_scope *scope, const npu_formula *figure, const npu_record *record)
{
    double value = npu_formula_value(figure, record);
    npu_phrase text = isnan(value)                                 ? npu_phrase_of("null")
                      : value == floor(value) && fabs(value) < 1e3 ? npu_phrase_of("%g", value)
                                                                   : npu_figure_text(value);
    return npu_format(scope, "%s is %s", figure->text, text.text);
}

static const char *miss_text(npu_scope *scope, const npu_limit *limit, const npu_record *record)
{
    const npu_formula *figure = !limit->low                 ? NULL
                                : limit->low->columns.count ? limit->low
                                                            : limit->high;
    const npu_column *only = limit->test->columns.count == 1 ? limit->test->columns.items[0] : NULL;
    if (!figure && only && only->type != NPU_COLUMN_TEXT)
        figure = npu_read_figure(scope, only->name);
    return figure ? npu_format(scope, "%s (%s)", limit->text, value_text(scope, figure, record))
                  : limit->text;
}

static const char *misses_text(npu_scope *scope, npu_limits limits, const npu_record *record)
{
    npu_text text = {.scope = scope};
    for (const npu_limit *limit = limits.items; limit != NPU_END(limits); limit++)
        if (!npu_limit_is_met(limit, record))
            npu_text_printf(&text, "%s%s", text.size ? "; " : "", miss_text(scope, limit, record));
    if (record->metrics.beyond_voltage_curve)
        npu_text_printf(&text, "%sthe voltage curve", text.size ? "; " : "");
    return text.size ? text.data : "a subquery";
}

void npu_report_nearest(npu_text *out, const npu_record *const *records, size_t count,
                        npu_limits limits, npu_style style)
{
    npu_scope *scope = out->scope;
    NPU_VEC(near_miss) misses = {0};
    for (size_t i = 0; i < count; i++) {
        near_miss miss = {records[i], .place = i};
        for (size_t k = 0; k < limits.count && !miss.record->error; k++)
            miss.worst = fmax(miss.worst, npu_limit_excess(&limits.items[k], miss.record));
        if (!miss.record->error)
            NPU_PUSH(scope, &misses, miss);
    }
    if (!misses.count)
        return;
    qsort(misses.items, misses.count, sizeof *misses.items, by_distance);
    size_t shown = misses.count < NPU_NEAREST_RUNS ? misses.count : NPU_NEAREST_RUNS;
    const npu_record *nearest[NPU_NEAREST_RUNS];
    const char *remarks[NPU_NEAREST_RUNS];
    for (size_t i = 0; i < shown; i++) {
        nearest[i] = misses.items[i].record;
        remarks[i] = misses_text(scope, limits, nearest[i]);
    }
    npu_report_remarks(out, "The nearest points", nearest, shown, "Misses", remarks, style);
}
