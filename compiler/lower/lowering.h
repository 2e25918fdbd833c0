/* The state of one lowering: what the graph's nodes have been lowered to so far. */
#ifndef NPU_COMPILER_LOWER_LOWERING_H
#define NPU_COMPILER_LOWER_LOWERING_H

#include "compiler/graph/graph.h"

typedef struct npu_value npu_value;

typedef struct npu_epilogue npu_epilogue;
typedef struct npu_arrangement npu_arrangement;
typedef struct npu_body npu_body;
typedef struct npu_state npu_state;
typedef NPU_VEC(struct npu_term *) npu_term_list;

/* An IR op whose accesses name storages. */
typedef struct npu_step {
    npu_ir_op op;
    int32_t node;         /* the origin whose region it belongs to */
    int32_t index;        /* in the order of execution */
    const npu_body *body; /* the innermost that it is in, or NULL */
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
    bool is_variable; /* bodies write it again and again */
    bool ends_fusion; /* by a directive: its writers take on no later work */
    int64_t written;  /* elements, counting each write */
    npu_step *last_writer;
    int fold_depth; /* of the constants, not yet computed, that it derives from */

    bool is_ready; /* its elements are stored, or the work of computing them has been allowed */
    struct npu_storage *viewed; /* the constant that it is another layout of, or NULL */

    /* A constant's other forms; see compact.h and small_float.h. Storages are numbered from 1. */
    int64_t repeats; /* how often it has each element of its compact form; else 0 */
    int32_t compact, codes;
    npu_value *decoded;

    /* For wider.h. A parameter is a scale or a zero point. */
    bool is_weight, is_parameter, is_noticed;
    struct npu_storage *origin;
    const char *why_wider;

    npu_arrangement *copied; /* the latest copy of it in another layout */
    const npu_concatenation *joins;
} npu_storage;

/* A node as the user knows it, which may have been rewritten as several. */
typedef struct {
    npu_node *node;
    int32_t joined;             /* an earlier one whose steps took over its work, or NPU_IR_NONE */
    int32_t producer, consumer; /* the first of each, or NPU_IR_NONE */
    bool folded;                /* nothing of it is left for the device */
} npu_origin;

/* The first of the weights, or of the products, that run wider than they are stored for a reason.
 */
typedef struct {
    const char *kind, *first, *reason;
    size_t others;
} npu_widening;

/* What a tensor has become. */
typedef struct {
    npu_value *value;
    npu_value *count; /* that its producer gave: one int32, which says how much of it is real */
    int32_t origin;   /* of its producer, or NPU_IR_NONE */
    const npu_state *state; /* whose first rows it is, or NULL */
    npu_value *offset;      /* its copy for the control core, or NULL */
} npu_lowered;

typedef struct {
    npu_scope *scope;
    npu_graph *graph;
    npu_ir_graph *ir;
    double weight_count; /* the elements of the graph's weights */

    NPU_VEC(npu_origin) origins;
    NPU_VEC(npu_lowered *) tensors; /* by the edges' indices; NULL until asked for */
    npu_names images; /* of npu_ir_image, by custom op: copies, which outlive the options */
    NPU_VEC(npu_storage *) storages;
    NPU_VEC(npu_step *) steps;
    NPU_VEC(npu_widening) widenings;
    uint64_t visit; /* marks the terms that a traversal has seen */
    npu_term_list flattened;
    NPU_VEC(double) zeros, ones; /* that epilogues share */
    npu_body *body;              /* that is being lowered, or NULL */
    bool keeps_all;              /* even results that nothing uses yet */

    /* The node being lowered. Its lists go on with NULL, as far as any operator looks. */
    npu_node *node;
    int32_t origin; /* NPU_IR_NONE between nodes */
    npu_value **inputs, **outputs;
    int input_count, output_count;
    npu_value *count; /* that it sets, after npu_give_count */
} npu_lowering;

#endif
