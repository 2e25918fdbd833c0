/* The names of TFLite's built-in operators, which a file gives by number. */
#ifndef NPU_COMPILER_FRONTEND_TFLITE_BUILTINS_H
#define NPU_COMPILER_FRONTEND_TFLITE_BUILTINS_H

#include <stdint.h>

/* NULL for one that is newer than this list. */
const char *npu_tflite_builtin_name(int64_t code);

#endif
