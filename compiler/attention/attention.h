/* One attention, as it was found in a graph. */
#ifndef NPU_COMPILER_ATTENTION_ATTENTION_H
#define NPU_COMPILER_ATTENTION_ATTENTION_H

#include "compiler/attention/element.h"

typedef enum { NPU_QUERY, NPU_KEY, NPU_VALUE, NPU_ROLES } npu_role;

/* The inputs of Attend, after those three. */
enum { NPU_ATTEND_MASK = NPU_ROLES, NPU_ATTEND_PAST, NPU_ATTEND_LENGTH = NPU_ATTEND_PAST + 2 };

/* A score that is added to a number from here down is lost in it. */
#define NPU_ABSORBING (-1e30)

/* An operand, from before the nodes that only repeat, turn, scale or convert it. */
typedef struct {
    npu_edge *source;   /* matrices of [token][channel] along its leading axes */
    bool is_transposed; /* they are [channel][token] */
    int64_t repeats;    /* how many of the scores' matrices each one serves */
    double scale;
    bool had_codes;           /* a quantization was passed over */
    npu_nodes passed;         /* from the product back */
    npu_edge *past, *present; /* ports, if `source` is only the new rows of a cache */
} npu_attention_operand;

/* A node that takes the scores and another tensor, or a number. */
typedef struct {
    enum { NPU_ADDS, NPU_SCALES, NPU_KEEPS_IF, NPU_KEEPS_UNLESS, NPU_RAISES } kind;
    npu_edge *with;
    double number; /* the factor, or what takes the place of a score */
    const npu_shape *scores;
} npu_masking;

typedef struct {
    npu_node *first, *softmax, *last; /* the products, and what is between; or an Attend */
    npu_nodes nodes;                  /* all that it replaces */
    npu_shape scores;                 /* [batch][head][query][key] */
    npu_attention_operand of[NPU_ROLES];
    NPU_VEC(npu_masking) maskings; /* in order */

    npu_edge *mask; /* a bool, or what is added to the scores; NULL for none */
    double scale, softcap;
    bool is_causal, is_guarded; /* the second: a query that sees no key gives zeros, and not NaN */
    int64_t window;
    bool averages; /* such a query is instead to give the mean of all the values */
} npu_attention;

#endif
