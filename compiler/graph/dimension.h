/* Integers that are known only at run time, as expressions with a range. They are kept in a normal
 * form and made only once, so two that are the same pointer are equal in every run. */
#ifndef NPU_COMPILER_GRAPH_DIMENSION_H
#define NPU_COMPILER_GRAPH_DIMENSION_H

#include "compiler/graph/graph.h"

typedef enum {
    NPU_DIMENSION_SUM,     /* `number` and the summands; with none, it is a plain number */
    NPU_DIMENSION_ELEMENT, /* of `edge`, at the row-major place `number` */
    NPU_DIMENSION_COUNT,   /* that the lowering of `edge` gave */
    NPU_DIMENSION_PRODUCT,
    NPU_DIMENSION_QUOTIENT, /* towards zero; b is positive */
    NPU_DIMENSION_MIN,
    NPU_DIMENSION_MAX,
    /* These can stop the run. */
    NPU_DIMENSION_CHECKED,   /* a, which must be in the range */
    NPU_DIMENSION_PROVIDED,  /* a; b must be 0 */
    NPU_DIMENSION_BROADCAST, /* the size that a and b broadcast to */
} npu_dimension_kind;

typedef struct {
    int64_t factor;
    const npu_dimension *of; /* no sum */
} npu_summand;

struct npu_dimension {
    npu_graph *graph; /* the outermost */
    npu_dimension_kind kind;
    size_t id;
    int64_t least, most;
    bool is_assumed; /* `most` is the user's word, and holds only if a check of it is run */
    int64_t number;
    NPU_VEC(npu_summand) summands; /* by rising id */
    const npu_dimension *a, *b;
    npu_edge *edge;
    npu_node *node; /* that a failed check names */
    npu_trap trap;
};

const npu_dimension *npu_dimension_number(npu_graph *graph, int64_t number);
const npu_dimension *npu_dimension_element(npu_edge *edge, int64_t place);
const npu_dimension *npu_dimension_count(npu_edge *edge, int64_t most);

/* a + factor * b */
const npu_dimension *npu_dimension_add(const npu_dimension *a, int64_t factor,
                                       const npu_dimension *b);
const npu_dimension *npu_dimension_offset(const npu_dimension *a, int64_t number);
const npu_dimension *npu_dimension_product(const npu_dimension *a, const npu_dimension *b);
const npu_dimension *npu_dimension_quotient(const npu_dimension *a, const npu_dimension *b);
const npu_dimension *npu_dimension_min(const npu_dimension *a, const npu_dimension *b);
const npu_dimension *npu_dimension_max(const npu_dimension *a, const npu_dimension *b);

/* `a`, which stops the run at the node unless it is in the range. `what` names it: "its size". */
const npu_dimension *npu_dimension_checked(npu_node *node, const npu_dimension *a, int64_t least,
                                           int64_t most, const char *what);
/* The same from 0, for a limit that the user set. */
const npu_dimension *npu_dimension_limited(npu_node *node, const npu_dimension *a, int64_t most);
/* What the last made of `a` first, or NULL. */
const npu_dimension *npu_dimension_as_limited(const npu_dimension *a);
/* `a`, which stops the run at the node with that message unless `zero` is 0. */
const npu_dimension *npu_dimension_provided(npu_node *node, const npu_dimension *a,
                                            const npu_dimension *zero, const char *message);
/* Neither is a number. */
const npu_dimension *npu_dimension_broadcast(npu_node *node, const npu_dimension *a,
                                             const npu_dimension *b);

/* Whether a <= b in every run, even one that passes the user's limits. */
bool npu_dimension_never_exceeds(const npu_dimension *a, const npu_dimension *b);

/* Adds the tensors that it is computed from, unless they are listed. */
void npu_dimension_sources(const npu_dimension *a, npu_edges *sources);

static inline bool npu_dimension_is_number(const npu_dimension *a)
{
    return a->kind == NPU_DIMENSION_SUM && !a->summands.count;
}

static inline bool npu_dimension_is(const npu_dimension *a, int64_t number)
{
    return npu_dimension_is_number(a) && a->number == number;
}

static inline bool npu_dimension_may_be(const npu_dimension *a, int64_t number)
{
    return a->least <= number && number <= a->most;
}

#endif
