/* An ONNX file, mutated as a graph. */
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/model_use.h"
#include "tests/fuzz/onnx_mutate.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_use_model(data, size);
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    size_t mutated = seed % 8 ? fuzz_mutate_model(data, size, max_size, seed) : 0;
    return mutated ? mutated : LLVMFuzzerMutate(data, size, max_size);
}
