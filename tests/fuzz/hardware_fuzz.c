/* A hardware file. */
#include "gpnpu.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_file file = fuzz_file_of(data, size);
    gpnpu_error err;
    gpnpu_hw *hw;
    if (gpnpu_hw_create(&hw, &err) == GPNPU_OK)
        gpnpu_hw_load(hw, file.path, &err);
    gpnpu_hw_free(hw);
    close(file.descriptor);
    return 0;
}
