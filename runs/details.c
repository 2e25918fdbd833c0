#include "runs/details.h"

#include "runs/recall.h"

/* A decoder has dozens, for its cache. */
enum { MOST_KEPT_PORTS = 4 };
/* What each adds to the shared program stays in memory until the last is done. */
enum { MOST_SHARING = 32 };

void npu_drop_details(npu_record *record)
{
    record->region_count = record->line_count = record->step_count = record->token_count = 0;
    record->timeline = (npu_timeline){0};
    if (record->port_count > MOST_KEPT_PORTS)
        record->port_count = 0;
}

typedef struct {
    npu_record *const *records;
    size_t count;
    npu_record *current;
    npu_arena *results;
    npu_recalled_run run;
} restoration;

static bool lacks_details(const npu_record *record)
{
    return !record->region_count && !record->error && !record->lost_details;
}

static void take_details(npu_record *record, const npu_record *again)
{
    record->regions = again->regions;
    record->region_count = again->region_count;
    record->lines = again->lines;
    record->line_count = again->line_count;
    record->steps = again->steps;
    record->step_count = again->step_count;
    record->timeline = again->timeline;
    if (!record->port_count) {
        record->ports = again->ports;
        record->port_count = again->port_count;
    }
}

/* Restores the first record, and those among the others that can share its model and its plans. */
static void repeat(npu_scope *scope, void *user)
{
    restoration *job = user;
    npu_record first = *job->current;
    npu_recall_run(scope, &job->run, &first, NULL);
    gpnpu_program *program = npu_recalled_program(scope, &job->run, &first.hw);
    for (size_t i = 0; i < job->count; i++) {
        npu_record *record = job->current = job->records[i];
        if (i && (!lacks_details(record) || !npu_recalls_alike(&first, record)))
            continue;
        npu_record again = npu_repeat_run(scope, job->results, &job->run, program, &record->hw);
        npu_check_repeated(scope, &job->run, record, &again.metrics);
        take_details(record, &again);
    }
}

void npu_restore_details(npu_scope *scope, npu_record *const *records, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!lacks_details(records[i]))
            continue;
        restoration job = {records + i, count - i < MOST_SHARING ? count - i : MOST_SHARING,
                           records[i], .results = scope->arena};
        npu_status status = npu_scope_run(NULL, scope->err, repeat, &job);
        npu_recalled_run_free(&job.run);
        if (status == NPU_ERR_HOST)
            npu_check(scope, status);
        if (status != NPU_OK)
            job.current->lost_details = npu_valid_utf8(scope, scope->err->message);
    }
}
