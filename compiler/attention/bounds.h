/* Arithmetic on numbers of which only bounds, or a linear form, are known. */
#ifndef NPU_COMPILER_ATTENTION_BOUNDS_H
#define NPU_COMPILER_ATTENTION_BOUNDS_H

#include "compiler/graph/graph.h"

/* A place among the scores, and the rows in use minus the most. */
typedef enum {
    NPU_AT_SAMPLE,
    NPU_AT_HEAD,
    NPU_AT_QUERY,
    NPU_AT_KEY,
    NPU_AT_GROWTH,
    NPU_COORDINATES
} npu_coordinate;

/* A number within bounds. One that is linear is also the offset plus multiples of the variables. */
typedef struct {
    double low, high;
    bool is_linear;
    double offset, factors[NPU_COORDINATES];
} npu_element;

/* A key's lead is how far it lies after the query's own, the last query's being the last key. */
typedef struct {
    int64_t first, last;
} npu_leads;

/* What is being asked. Its user fills in the first part, and may then read the second. */
typedef struct {
    npu_shape scores; /* [batch][head][query][key] */
    bool keys_grow;
    npu_leads leads;          /* only these keys are considered */
    const npu_edge *supposed; /* a bool with one element for each key of a sample, or NULL */
    bool supposition;         /* its value */

    bool has_split; /* more could be proved of the leads before `split` and of the rest, apart */
    int64_t split;
    npu_edge *padding;     /* a tensor that could be supposed, or NULL */
    bool differs_by_query; /* it may */
} npu_question;

static inline bool npu_element_is(npu_element x, double value)
{
    return x.low == value && x.high == value;
}

/* The values that the variables take. */
typedef struct {
    npu_question *question;
    int64_t most; /* as in npu_growth */
} npu_domain;

npu_element npu_bounded(double low, double high);
npu_element npu_exactly(double value);
npu_element npu_anything(npu_dtype type);
/* offset + factor * variable */
npu_element npu_linear(const npu_domain *in, double offset, npu_coordinate variable, double factor);

/* One or the other. */
npu_element npu_either(npu_element a, npu_element b);
npu_element npu_sum(const npu_domain *in, npu_element a, npu_element b);
npu_element npu_difference(const npu_domain *in, npu_element a, npu_element b);
npu_element npu_multiple(const npu_domain *in, npu_element a, npu_element b);
npu_element npu_converted(npu_element x, npu_dtype type);

/* These give a bool. Where that depends on the key's lead alone, they ask for a split. */
npu_element npu_is_at_least(const npu_domain *in, npu_element a, npu_element b);
npu_element npu_is_equal(const npu_domain *in, npu_element a, npu_element b);
npu_element npu_negated(npu_element x);

/* Whether they are provably the same number. */
bool npu_is_same(npu_element a, npu_element b);

/* Whether x is `factor` times the key's lead, plus `offset`. */
bool npu_follows_lead(const npu_domain *in, npu_element x, double *factor, double *offset);
void npu_ask_for_split(const npu_domain *in, double lead);

#endif
