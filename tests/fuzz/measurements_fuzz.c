/* The table of latencies that `gpnpu fit` reads, and the options in each row. */
#include <string.h>

#include "fit/measurements.h"
#include "tests/fuzz/fuzz.h"

static void read_table(npu_scope *scope, void *path)
{
    npu_measurements table = npu_read_measurements(scope, path);
    for (const npu_measured_run *row = table.rows; row < table.rows + table.count; row++) {
        if (!(row->latency_ms > 0) || table.rows + row->first > row)
            abort();
        if (strchr(row->options, '/')) /* it could name any file */
            continue;
        npu_hw base = npu_hw_default();
        npu_resolve_hardware(scope, npu_read_run_words(scope, row->options).hw, &base);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_file file = fuzz_file_of(data, size);
    npu_api_call(NULL, read_table, file.path, NULL);
    close(file.descriptor);
    return 0;
}
