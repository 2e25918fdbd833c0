/* What users type after --where, --minimize and --x. */
#include <string.h>

#include "prof/store/limits.h"
#include "tests/fuzz/fuzz.h"

static const npu_record RECORD = {.model = "m", .metrics = {.cycles = 9, .fps = 30, .load = 1}};

static void read_limits(npu_scope *scope, void *text)
{
    npu_limits limits = npu_read_limits(scope, text);
    for (size_t i = 0; i < limits.count; i++)
        npu_limit_excess(&limits.items[i], &RECORD);
}

static void read_figure(npu_scope *scope, void *text)
{
    npu_formula_value(npu_read_figure(scope, text), &RECORD);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);
    npu_error err;
    npu_scope_run(NULL, &err, read_limits, text);
    npu_scope_run(NULL, &err, read_figure, text);
    free(text);
    return 0;
}
