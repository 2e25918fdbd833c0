/* A TFLite file. */
#include "compiler/frontend/tflite/read.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/model_use.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* Anything else would be read as ONNX, and is kept out of the corpus. */
    if (!npu_is_tflite((npu_bytes){data, size}))
        return -1;
    fuzz_use_model(data, size);
    return 0;
}
