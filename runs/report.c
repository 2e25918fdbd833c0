/* Runs as text: reports, and the differences between two. */
#include "prof/report/report.h"
#include "prof/report/diff.h"
#include "runs/run.h"

typedef struct {
    const gpnpu_run *const *runs;
    size_t count;
    gpnpu_format format;
    unsigned flags;
} report_request;

static void write_report(npu_text *text, const void *arguments)
{
    const report_request *job = arguments;
    size_t count = job->count;
    const npu_record **records = npu_records_of(text->scope, job->runs, count);
    bool list = job->flags & GPNPU_REPORT_LIST, regions = job->flags & GPNPU_REPORT_REGIONS;
    if (job->format == GPNPU_JSON) {
        npu_report_json(text, records, count, list || count != 1);
    } else if (job->format == GPNPU_CSV) {
        npu_report_csv(text, records, count, !(job->flags & GPNPU_REPORT_NO_HEADER), regions);
    } else if (list) {
        npu_report_list(text, records, count, npu_api_style(text->scope, job->format),
                        job->flags & GPNPU_REPORT_SMALLEST);
    } else {
        npu_report_runs(text, records, count, npu_api_style(text->scope, job->format), regions);
    }
}

gpnpu_status gpnpu_report(char **text, const gpnpu_run *const *runs, size_t count,
                          gpnpu_format format, unsigned flags, gpnpu_error *err)
{
    return npu_api_text(text, write_report, &(report_request){runs, count, format, flags}, err);
}

static void write_diff(npu_text *text, const void *arguments)
{
    const report_request *job = arguments;
    const npu_record **records = npu_records_of(text->scope, job->runs, 2);
    if (records[0]->error || records[1]->error)
        npu_throw(text->scope, NPU_ERR_INVALID, "a failed point has no figures to compare");
    npu_diff diff = npu_compare_runs(text->scope, records[0], records[1]);
    if (job->format == GPNPU_JSON)
        npu_report_diff_json(text, &diff);
    else
        npu_report_diff(text, &diff, npu_api_style(text->scope, job->format),
                        job->flags & GPNPU_REPORT_REGIONS);
}

gpnpu_status gpnpu_diff(char **text, const gpnpu_run *first, const gpnpu_run *second,
                        gpnpu_format format, unsigned flags, gpnpu_error *err)
{
    const gpnpu_run *runs[] = {first, second};
    return npu_api_text(text, write_diff, &(report_request){runs, 2, format, flags}, err);
}
