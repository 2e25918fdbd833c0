#include "runs/details.h"

#include "runs/recall.h"

/* A decoder has dozens, for its cache. */
enum { MOST_KEPT_PORTS = 4 };

void npu_drop_details(npu_record *record)
{
    record->region_count = record->line_count = record->step_count = record->token_count = 0;
    record->timeline = (npu_timeline){0};
    if (record->port_count > MOST_KEPT_PORTS)
        record->port_count = 0;
}

typedef struct {
    npu_record *record;
    npu_arena *results;
    npu_recalled_run run;
} restoration;

static void repeat(npu_scope *scope, void *user)
{
    restoration *job = user;
    npu_record *record = job->record;
    npu_recall_run(scope, &job->run, record, NULL);
    npu_record again = npu_repeat_run(scope, job->results, &job->run, &record->hw);
    npu_check_repeated(scope, &job->run, record, &again.metrics);
    record->regions = again.regions;
    record->region_count = again.region_count;
    record->lines = again.lines;
    record->line_count = again.line_count;
    record->steps = again.steps;
    record->step_count = again.step_count;
    record->timeline = again.timeline;
    if (!record->port_count) {
        record->ports = again.ports;
        record->port_count = again.port_count;
    }
}

void npu_restore_details(npu_scope *scope, npu_record *record)
{
    if (record->region_count || record->error)
        return;
    restoration job = {record, .results = scope->arena};
    npu_status status = npu_scope_run(NULL, scope->err, repeat, &job);
    npu_recalled_run_free(&job.run);
    if (status == NPU_ERR_HOST)
        npu_check(scope, status);
    if (status != NPU_OK)
        record->lost_details = npu_valid_utf8(scope, scope->err->message);
}
