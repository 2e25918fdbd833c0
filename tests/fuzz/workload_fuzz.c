/* A workload file. One that is accepted is scheduled, with a small model for each entry. */
#include <string.h>

#include "runtime/model/model.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/tiny_model.h"

static void read_and_run(npu_scope *scope, void *path)
{
    if (!npu_is_workload_file(scope, path))
        return;
    npu_workload_file *workload = npu_workload_read(scope, path);
    for (size_t i = 0; i < workload->count; i++)
        workload->entries[i].model = fuzz_tiny_model();
    gpnpu_hw *hw;
    gpnpu_options *options;
    if (gpnpu_hw_create(&hw, NULL) || gpnpu_hw_set(hw, "array_size", "4", NULL) ||
        gpnpu_hw_set(hw, "num_cores", "3", NULL) || gpnpu_options_create(&options, NULL) ||
        gpnpu_options_set(options, "one_plan", "true", NULL))
        abort();
    gpnpu_run *run;
    gpnpu_model model = {.source = path, .workload = workload};
    if (gpnpu_model_run(&run, &model, hw, NULL, options, NULL) == GPNPU_OK)
        fuzz_report(run);
    gpnpu_options_free(options);
    gpnpu_hw_free(hw);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (memchr(data, '/', size)) /* it could name any file */
        return -1;
    fuzz_file file = fuzz_file_of(data, size);
    npu_api_call(NULL, read_and_run, file.path, NULL);
    close(file.descriptor);
    return 0;
}
