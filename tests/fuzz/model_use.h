/* What the targets do with a model's file. */
#ifndef NPU_TESTS_FUZZ_MODEL_USE_H
#define NPU_TESTS_FUZZ_MODEL_USE_H

#include <stddef.h>
#include <stdint.h>

/* Lowers it, and if it is small compiles and runs it. Bits of its hash choose the options. */
void fuzz_use_model(const uint8_t *data, size_t size);

#endif
