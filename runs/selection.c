/* What is done with runs read from a store. */
#include <inttypes.h>

#include "base/file.h"
#include "guard/guard.h"
#include "prof/report/pareto.h"
#include "prof/report/report.h"
#include "runs/details.h"
#include "runs/store.h"

/* Runs whose regions are in memory at once. */
enum { PAGE_RUNS = 32 };

void gpnpu_selection_free(gpnpu_selection *selection)
{
    npu_api_destroy(selection);
}

const gpnpu_run *const *gpnpu_selection_runs(const gpnpu_selection *selection, size_t *count)
{
    *count = selection->count;
    return (const gpnpu_run *const *)selection->runs;
}

size_t npu_read_runs(npu_scope *scope, gpnpu_run **runs, size_t count, npu_query query)
{
    size_t kept = 0;
    for (size_t first = 0; first < count; first += query.id_count) {
        npu_store *store = runs[first]->source.store;
        int64_t ids[PAGE_RUNS];
        size_t length = 0;
        for (; length < PAGE_RUNS && first + length < count; length++) {
            if (runs[first + length]->source.store != store)
                break;
            ids[length] = runs[first + length]->source.id;
        }
        npu_record *records[PAGE_RUNS];
        for (size_t i = 0; i < length; i++)
            records[i] = &runs[first + i]->record;
        query.ids = ids;
        query.id_count = length;
        npu_check(scope, npu_store_read(records, store, &query, scope->arena, scope->err));
        for (size_t i = first; i < first + length; i++) {
            gpnpu_run *run = runs[i];
            if (run->record.id)
                runs[kept++] = run;
            if (run->source.is_scratch)
                run->record.id = 0;
        }
    }
    return kept;
}

typedef struct {
    gpnpu_selection *selection;
    const char *columns;
} narrowing;

static void keep_pareto(npu_scope *scope, void *user)
{
    const narrowing *job = user;
    npu_goals goals = npu_read_goals(scope, job->columns);
    gpnpu_selection *selection = job->selection;
    if (!selection)
        return;
    size_t count = selection->count, kept = 0;
    const npu_record **records =
        npu_records_of(scope, (const gpnpu_run *const *)selection->runs, count);
    const bool *on_front = npu_pareto_front(scope, records, count, goals);
    bool any_beyond = false, any_within = false;
    for (size_t i = 0; i < count; i++) {
        if (!records[i]->error)
            *(records[i]->metrics.beyond_voltage_curve ? &any_beyond : &any_within) = true;
        if (on_front[i])
            selection->runs[kept++] = selection->runs[i];
    }
    if (any_beyond && !any_within)
        npu_throw(scope, NPU_ERR_INVALID,
                  "there is no front, since every run is beyond its node's voltage curve; try a "
                  "lower clock, a newer node or an automatic voltage");
    selection->count = kept;
}

gpnpu_status gpnpu_selection_keep_pareto(gpnpu_selection *selection, const char *columns,
                                         gpnpu_error *err)
{
    return npu_api_call(NULL, keep_pareto, &(narrowing){selection, columns}, err);
}

typedef struct {
    const gpnpu_selection *selection;
    gpnpu_format format;
    unsigned flags;
    const char *path;
    npu_output output;
    size_t first, count; /* of the page */
    npu_json_writer json;
} writing;

/* A long list would take as long again as its sweep did, so it has them only if asked. */
static void add_details(npu_scope *scope, const writing *job, gpnpu_run *const *page)
{
    npu_record **records = NPU_NEW(scope, npu_record *, job->count);
    for (size_t i = 0; i < job->count; i++) {
        npu_record *record = records[i] = &page[i]->record;
        const npu_record *whole = page[i]->source.whole;
        if (whole && !record->region_count) {
            npu_record stored = *record;
            *record = *whole;
            record->id = stored.id;
            record->created = stored.created;
        }
    }
    if (job->flags & (GPNPU_REPORT_REGIONS | GPNPU_REPORT_EACH) ||
        job->selection->count <= GPNPU_MOST_DETAILED_RUNS)
        npu_restore_details(scope, records, job->count);
    for (size_t i = 0; i < job->count && job->flags & GPNPU_REPORT_REGIONS; i++)
        if (records[i]->lost_details)
            npu_throw(scope, NPU_ERR_INVALID,
                      "the regions of run %" PRIu64
                      " are not stored, and it cannot be simulated again: %s",
                      records[i]->id, records[i]->lost_details);
}

static const npu_record **read_page(npu_scope *scope, const writing *job, bool with_details)
{
    gpnpu_run **page =
        npu_copy(scope, job->selection->runs + job->first, job->count, sizeof(void *));
    for (size_t i = 0; i < job->count && with_details; i++)
        page[i] = npu_copy(scope, page[i], 1, sizeof(gpnpu_run));
    npu_query query = {.with_failed = true, .no_timeline = true};
    if (with_details) {
        npu_read_runs(scope, page, job->count, query);
        add_details(scope, job, page);
    }
    return npu_records_of(scope, (const gpnpu_run *const *)page, job->count);
}

static bool is_for_people(const writing *job)
{
    return job->format != GPNPU_JSON && job->format != GPNPU_CSV;
}

static bool is_table(const writing *job)
{
    return is_for_people(job) && !(job->flags & GPNPU_REPORT_EACH);
}

static void write_page(npu_scope *scope, void *user)
{
    writing *job = user;
    bool regions = job->flags & GPNPU_REPORT_REGIONS, starts = job->first == 0;
    const npu_record **records =
        read_page(scope, job, job->format == GPNPU_CSV ? regions : !is_table(job));
    npu_text text = {.scope = scope};
    if (is_table(job)) {
        npu_report_list(&text, records, job->count, npu_api_style(scope, job->format),
                        job->flags & GPNPU_REPORT_SMALLEST);
    } else if (is_for_people(job)) {
        npu_text_put(&text, starts ? "" : "\n");
        npu_report_runs(&text, records, job->count, npu_api_style(scope, job->format), regions);
    } else if (job->format == GPNPU_CSV) {
        npu_report_csv(&text, records, job->count, starts && !(job->flags & GPNPU_REPORT_NO_HEADER),
                       regions);
    } else {
        job->json.text = &text;
        if (starts)
            npu_json_open(&job->json, NULL, '[');
        for (size_t i = 0; i < job->count; i++)
            npu_report_json_object(&job->json, records[i]);
        if (job->first + job->count == job->selection->count)
            npu_json_close(&job->json, ']');
    }
    fputs(npu_text_string(&text), job->output.stream);
}

static void write_pages(npu_scope *scope, void *user)
{
    writing *job = user;
    size_t total = job->selection->count;
    /* A table's columns must be as wide as its widest row. */
    size_t page_runs = is_table(job) ? total : PAGE_RUNS;
    npu_guard_file(scope, total ? &job->selection->runs[0]->sources : NULL, job->path);
    npu_check(scope, npu_output_open(&job->output, job->path, scope->err));
    do {
        job->count = total - job->first < page_runs ? total - job->first : page_runs;
        npu_check(scope, npu_scope_run(NULL, scope->err, write_page, job));
        job->first += job->count;
    } while (job->first < total && !ferror(job->output.stream));
    npu_check(scope, npu_output_commit(&job->output, scope->err));
}

gpnpu_status gpnpu_selection_write(const gpnpu_selection *selection, gpnpu_format format,
                                   unsigned flags, const char *path, gpnpu_error *err)
{
    writing job = {selection, format, flags, .path = path};
    gpnpu_status status = npu_api_call(NULL, write_pages, &job, err);
    npu_output_abandon(&job.output);
    return status;
}
