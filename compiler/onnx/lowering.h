/* The state of one import: what the graph's nodes have been lowered to so far. */
#ifndef NPU_COMPILER_ONNX_LOWERING_H
#define NPU_COMPILER_ONNX_LOWERING_H

#include "base/contents.h"
#include "compiler/onnx/import.h"
#include "compiler/onnx/names.h"

typedef struct npu_value npu_value;
typedef struct npu_operator npu_operator;
typedef struct npu_epilogue npu_epilogue;
typedef struct npu_arrangement npu_arrangement;
typedef NPU_VEC(struct npu_term *) npu_term_list;

/* The real size of an axis that depends on data. `count` is NULL if there is none. */
typedef struct {
    npu_value *count;
    int axis;
} npu_counted;

/* An IR op whose accesses name storages. */
typedef struct npu_step {
    npu_ir_op op;
    int32_t node;  /* whose region it belongs to */
    int32_t index; /* in the order of execution */
    uint64_t macs;
    npu_epilogue *epilogue;          /* of a contraction whose tables are not yet made */
    struct npu_step *earlier_writer; /* of its output */
    bool removed;
} npu_step;

/* What a concatenation was made of. */
typedef struct {
    const npu_value *whole;
    npu_value *parts;
    int count, axis;
    int32_t node;
} npu_concatenation;

/* A buffer to be. A temporary that does not vary becomes a
 * constant when it is first read, and can then no longer be written. */
typedef struct npu_storage {
    npu_ir_buffer buffer;
    bool varies; /* with the graph's inputs */
    bool shared; /* read by a step or by several nodes, so its contents must stay as they are */
    bool ends_fusion; /* by a directive: its writers take on no later work */
    int64_t written;  /* elements, counting each write */
    npu_step *last_writer;
    int fold_depth;          /* of the constants, not yet computed, that it derives from */
    const npu_tensor *given; /* a graph input's value, if the caller supplied it */
    int32_t port;            /* of a graph input */
    bool is_ready; /* its elements are stored, or the work of computing them has been allowed */
    struct npu_storage *viewed; /* the constant that it is another layout of, or NULL */
    npu_ir_constant *assumed;   /* what it holds for the given inputs, if that decided a shape */
    npu_arrangement *copied;    /* the latest copy of it in another layout */
    const npu_concatenation *joins;
} npu_storage;

typedef struct {
    const Onnx__NodeProto *proto;
    const npu_operator *row;
    const struct npu_custom_op *custom; /* the user's kernel for it, or NULL */
    const char *label;                  /* unique, and not empty */
    int32_t joined;             /* an earlier node whose steps took over its work, or NPU_IR_NONE */
    int32_t producer, consumer; /* the first of each, or NPU_IR_NONE */
    bool folded;                /* nothing of it is left for the device */
} npu_node;

typedef struct {
    npu_scope *scope;
    const npu_onnx_model *model;
    const npu_onnx_options *options;
    npu_ir_graph *graph;
    bool is_trial;     /* it only chooses branches, and does not know which results are used */
    bool is_sketch;    /* it only counts what would be unrolled */
    bool has_narrowed; /* float64, and has said so */
    int64_t unrolled;
    double weight_count; /* elements of the initializers loaded so far */

    NPU_VEC(npu_node) nodes; /* those that an output needs, each after its producers */
    npu_names tensors;       /* of npu_binding */
    npu_names labels;
    npu_names images;   /* of npu_ir_image, by custom op: copies, which outlive the options */
    npu_names declared; /* of Onnx__ValueInfoProto; filled when first asked for */
    npu_names symbols;  /* of int64_t: the inputs' named dimensions */
    npu_names opsets;   /* of int64_t, by domain; filled when first asked for */
    npu_names files;    /* of npu_contents: external data */
    NPU_VEC(const npu_contents *) mapped; /* those not yet hashed, in order */
    NPU_VEC(npu_storage *) storages;
    NPU_VEC(npu_step *) steps;
    uint64_t visit; /* marks the terms that a traversal has seen */
    npu_term_list flattened;

    /* The node being lowered. */
    int32_t node;                  /* NPU_IR_NONE between nodes */
    int opset;                     /* of its domain */
    npu_value **inputs, **outputs; /* NULL for an absent one */
    int input_count, output_count;
    npu_counted counted; /* of its outputs */
} npu_lowering;

/* Both abandon the import. The message gets the file's and the node's names. */
#define NPU_INVALID(l, ...) npu_throw((l)->scope, NPU_ERR_INVALID, __VA_ARGS__)
#define NPU_UNSUPPORTED(l, ...) npu_throw((l)->scope, NPU_ERR_UNSUPPORTED, __VA_ARGS__)

#endif
