/* Changes to an ONNX model that leave it a valid message, and so get past the parser. */
#ifndef NPU_TESTS_FUZZ_ONNX_MUTATE_H
#define NPU_TESTS_FUZZ_ONNX_MUTATE_H

#include <stddef.h>
#include <stdint.h>

/* libFuzzer's own, which knows no format. */
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);

/* Gives the new size; or 0, with the bytes unchanged, if they are no model or would not fit. */
size_t fuzz_mutate_model(uint8_t *data, size_t size, size_t max_size, unsigned seed);

#endif
