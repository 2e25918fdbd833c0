/* What bounds the time and memory of a compilation as a whole. Single operators have limits of
 * their own, and the IR has those of a tensor. */
#ifndef NPU_COMPILER_GRAPH_LIMITS_H
#define NPU_COMPILER_GRAPH_LIMITS_H

enum {
    NPU_MAX_NESTING = 100,   /* of messages, subgraphs and functions */
    NPU_MAX_NODES = 1 << 20, /* in the file, and after inlining */
    NPU_MAX_INLINED_BYTES = 1 << 30,
    NPU_MAX_UNROLLED = 1 << 18,
    NPU_MAX_LOWERED_OPS = 1 << 22,
    NPU_MAX_READ_ELEMENTS = 1 << 22, /* of a constant that the compiler reads */
    /* Elements computed for one such constant. A model with more weights may compute more. */
    NPU_MAX_FOLD_WORK = 1 << 26,
    NPU_FOLD_WORK_PER_WEIGHT = 64,
    /* Up to this size a tensor may be a shape or a scale, and not the network's own data. */
    NPU_FEW_ELEMENTS = 1 << 12,
};

#endif
