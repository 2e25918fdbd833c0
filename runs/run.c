#include "runs/run.h"

#include <math.h>
#include <string.h>

#include "api/guard.h"
#include "guard/output_folder.h"
#include "inputs/inputs.h"
#include "prof/record/columns.h"

void gpnpu_run_free(gpnpu_run *run)
{
    npu_api_destroy(run);
}

int gpnpu_run_output(gpnpu_tensor *out, const gpnpu_run *run, size_t index)
{
    if (index >= run->output_count)
        return 0;
    const npu_tensor *tensor = &run->outputs[index];
    *out = npu_tensor_view(tensor->name, tensor->type, &tensor->shape, tensor->data);
    return 1;
}

typedef struct {
    const gpnpu_run *run;
    const char *folder;
} output_export;

static void write_outputs(npu_scope *scope, void *user)
{
    const output_export *job = user;
    const gpnpu_run *run = job->run;
    if (!run->has_outputs)
        npu_throw(scope, NPU_ERR_INVALID, "%s",
                  npu_is_workload(&run->record)
                      ? "a workload is only timed, and has no outputs to write"
                      : "a timing-only or stored run has no outputs to write");
    npu_write_output_folder(scope, &run->sources, job->folder, run->outputs, run->output_count);
}

gpnpu_status gpnpu_run_write_outputs(const gpnpu_run *run, const char *folder, gpnpu_error *err)
{
    return npu_api_call(NULL, write_outputs, &(output_export){run, folder}, err);
}

gpnpu_status gpnpu_run_number(double *out, const gpnpu_run *run, const char *column,
                              gpnpu_error *err)
{
    if (strcmp(column, "id") == 0) {
        *out = run->record.id ? (double)run->record.id : NAN;
        return GPNPU_OK;
    }
    const npu_column *found = npu_column_find(&npu_run_columns, column);
    if (found && found->type != NPU_COLUMN_TEXT && found->type != NPU_COLUMN_STRINGS) {
        *out = npu_column_number(found, &run->record);
        return GPNPU_OK;
    }
    npu_error cause;
    npu_fail(&cause, NPU_ERR_INVALID, "'%s' is not a numeric column of runs, such as 'cycles'",
             column);
    return npu_api_result(cause.status, &cause, err);
}

int gpnpu_run_exit_status(const gpnpu_run *run)
{
    return run->exit_status;
}

gpnpu_status gpnpu_run_check_trace(const gpnpu_run *run, gpnpu_error *err)
{
    if (!run->trace_failure)
        return GPNPU_OK;
    npu_error cause;
    return npu_api_result(npu_fail(&cause, NPU_ERR_HOST, "%s", run->trace_failure), &cause, err);
}

const char *gpnpu_run_notice(const gpnpu_run *run, size_t index)
{
    return index < run->record.notices.count ? run->record.notices.items[index] : NULL;
}

const char *gpnpu_run_error(const gpnpu_run *run)
{
    return run->record.error;
}

const npu_record **npu_records_of(npu_scope *scope, const gpnpu_run *const *runs, size_t count)
{
    const npu_record **records = NPU_NEW(scope, const npu_record *, count);
    for (size_t i = 0; i < count; i++)
        records[i] = &runs[i]->record;
    return records;
}

gpnpu_status gpnpu_guard_protect_run(gpnpu_guard *guard, const gpnpu_run *run, gpnpu_error *err)
{
    return npu_guard_protect(guard, run ? &run->sources : NULL, err);
}
