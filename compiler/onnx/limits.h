/* What bounds the time and memory of an import as a whole. Single operators have limits of their
 * own, and the IR has those of a tensor. */
#ifndef NPU_COMPILER_ONNX_LIMITS_H
#define NPU_COMPILER_ONNX_LIMITS_H

#include <stdint.h>

enum {
    NPU_ONNX_MAX_FILE_BYTES = INT32_MAX, /* protobuf's own */
    NPU_ONNX_MAX_FIELDS = 1 << 24,
    NPU_ONNX_MAX_NESTING = 100,   /* of messages, and of functions */
    NPU_ONNX_MAX_NODES = 1 << 20, /* in the file, and after inlining */
    NPU_ONNX_MAX_INLINED_BYTES = 1 << 30,
    NPU_ONNX_MAX_UNROLLED = 1 << 18,
    NPU_ONNX_MAX_OPS = 1 << 22,
    /* Elements computed for one constant that the import itself must read. A model with more
     * weights may compute more from them. */
    NPU_ONNX_MAX_FOLD_WORK = 1 << 26,
    NPU_ONNX_FOLD_WORK_PER_WEIGHT = 64,
};

#endif
