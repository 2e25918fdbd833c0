/* The graph that front ends build, passes change and lowering reads. Operators have ONNX's names
 * and meanings. Everything lives in the arena of the graph's scope, and failures are thrown. */
#ifndef NPU_COMPILER_GRAPH_GRAPH_H
#define NPU_COMPILER_GRAPH_GRAPH_H

#include "base/file.h"
#include "base/names.h"
#include "base/text.h"
#include "compiler/graph/shape.h"
#include "compiler/ir/constant.h"

typedef struct npu_graph npu_graph;
typedef struct npu_node npu_node;
typedef NPU_VEC(npu_node *) npu_nodes;

/* Why a node or a tensor cannot be used. It matters only if an output needs it. */
typedef struct {
    npu_status status; /* NPU_OK if nothing is wrong */
    const char *message;
} npu_refusal;

/* What the source says of a tensor. The rank, or any dimension, may be NPU_OPEN. */
typedef struct {
    npu_dtype type;
    npu_shape shape;
    const char *names[NPU_MAX_RANK]; /* of the open dimensions that have one */
} npu_declaration;

/* A size that is known only at run time; see dimension.h. */
typedef struct npu_dimension npu_dimension;

/* Weights in another file, as the source words it. */
typedef struct {
    const char *location, *offset, *length;
} npu_weights_file;

/* How a tensor gets from its producer to its consumers. */
typedef enum {
    NPU_FUSED,  /* as an expression or an epilogue, where its one consumer can take that */
    NPU_SHARED, /* computed once, for several */
    NPU_STORED, /* in memory, and its producer takes on no later work */
} npu_handover;

/* A tensor. */
typedef struct npu_edge npu_edge;
typedef NPU_VEC(npu_edge *) npu_edges;

struct npu_edge {
    const char *name;
    npu_graph *graph; /* that defines it; subgraphs may use it too */
    size_t index;     /* in that graph's `edges` */
    const npu_declaration *declared;
    bool is_input, is_weight;
    const npu_weights_file *file; /* of a weight that is not yet loaded */
    npu_refusal flaw;

    /* A weight has these from the start, and any other from inference. */
    npu_dtype type; /* NPU_NO_TYPE while it and the shape are unknown */
    npu_shape shape;
    const npu_dimension *counted[NPU_MAX_RANK]; /* where `shape` is only a bound; else NULL */
    const npu_dimension *const *numbers; /* the elements of a small one, once they are followed */
    bool is_computed;          /* by the network, so that no given input decides it ahead */
    npu_ir_constant *elements; /* row-major; NULL until they are known and asked for */
    bool is_constant;          /* for these shapes of the inputs */
    bool is_fixed;             /* for any: no input leads to it */
    const npu_node *codes;     /* the DequantizeLinear that it is, or was only moved from */
    const npu_tensor *given;   /* an input's value, if the caller has it */
    bool decides_shape;        /* that value was used, so it is the only one allowed */

    npu_edge *captured; /* the same tensor outside a body, or NULL */
    bool is_sequence;   /* or an optional. It has no type, and is gone after inference. */
    bool is_optional;
    npu_edges items;

    /* Kept by npu_graph_order. */
    npu_node *producer;
    npu_nodes consumers; /* each once */
    bool is_output;

    npu_handover handover;
    const npu_order *layout; /* NULL to follow what it is computed from */
};

/* The numbers are ONNX's. An attribute of any other kind has no value here. */
typedef enum {
    NPU_ATTRIBUTE_FLOAT = 1,
    NPU_ATTRIBUTE_INT,
    NPU_ATTRIBUTE_STRING,
    NPU_ATTRIBUTE_TENSOR,
    NPU_ATTRIBUTE_GRAPH,
    NPU_ATTRIBUTE_FLOATS,
    NPU_ATTRIBUTE_INTS,
    NPU_ATTRIBUTE_STRINGS,
} npu_attribute_kind;

typedef struct {
    const char *name;
    npu_attribute_kind kind;
    size_t count;
    union {
        const void *items;
        const float *floats;
        const int64_t *ints;
        const npu_bytes *strings; /* each followed by a zero byte */
        npu_edge *tensor;         /* a weight of no graph */
        npu_graph *graph;
    };
    const char *reference; /* in a function: the caller's attribute that it stands for, or NULL */
} npu_attribute;

typedef NPU_VEC(npu_attribute) npu_attributes;

struct npu_node {
    npu_scope *scope;
    npu_graph *graph;
    const char *type; /* "Conv"; outside the default domain, "com.microsoft.QGemm" */
    const char *domain, *op_type, *overload;
    npu_edges inputs, outputs; /* NULL for an absent one */
    npu_attributes attributes;

    /* Its origin. */
    const char *name;       /* in the source; may be empty or repeated */
    const char *module;     /* its place in the user's own program, or NULL */
    const char *label;      /* unique: what options and messages call it */
    size_t number;          /* its place when it got that */
    npu_node *whole;        /* the node that was rewritten as this one and others, or NULL */
    npu_string_list merged; /* the labels of the user's nodes that it stands for, if not its own */

    /* Kept by npu_graph_order. */
    size_t index;
    npu_edges captures; /* what its subgraphs use of its graph */

    /* From inference. */
    bool is_inferred;
    const struct npu_operator *row;
    const struct npu_custom_op *custom; /* the user's kernel for it, or NULL */
    const npu_ir_graph *reference;      /* what it would be without that, or NULL */
    int opset;                          /* of its domain */
    unsigned traits;                    /* its row's, and any that its attributes add */

    npu_nodes parts; /* what it will be rewritten as; they write its outputs */
    npu_refusal refusal;
    bool is_unknown;   /* it is refused for its type or an attribute's name */
    bool is_unchecked; /* the type and shape of an input are unknown */
    bool is_sized;     /* it meets a run-time size, and is rewritten for that */
    bool takes_bounds; /* as one of those parts, which sees no count */
    bool is_constant;  /* all its results are */
    uint64_t macs;
    npu_dtype mac_type;
    int64_t repetitions; /* steps or phases that lowering unrolls */

    const struct npu_choices *choices; /* of the user's directives, or NULL */
};

typedef struct {
    const char *domain; /* "" for the default one */
    int64_t version;
} npu_opset;

typedef struct {
    const char *domain, *name, *overload;
    const npu_graph *body;
    npu_attributes defaults; /* one of kind 0 has only a name */
} npu_function;

/* Gives the elements of a tensor that is no weight, or throws, calling it `what`. */
typedef npu_ir_constant *npu_evaluate_fn(npu_edge *edge, const char *what, void *evaluator);

/* What only the outermost graph has. */
typedef struct {
    const char *path; /* NULL for a model in memory, which can have no weights in other files */
    uint64_t hash;
    const char *description;
    int64_t ir_version; /* of an ONNX file; else 0 */
    NPU_VEC(npu_opset) opsets;
    NPU_VEC(npu_function) functions;
    npu_string_list metadata;  /* keys and values in turn */
    npu_string_list files;     /* beside `path`, that the front end has read or mapped */
    const char *notice;        /* for the user, on where the weights are from; or NULL */
    const char *lacks_weights; /* why seeded weights stand in for the model's own, or NULL */
} npu_graph_header;

struct npu_graph {
    npu_scope *scope; /* a graph that outlives its scope can only be read and copied */
    const char *name;
    npu_graph_header header;
    npu_graph *outer; /* of a subgraph */
    npu_nodes nodes;
    npu_edges edges, inputs, outputs;
    npu_names by_name; /* of npu_edge */
    npu_names labels;
    npu_names dimensions; /* of npu_dimension, in the outermost graph */
    uint64_t seeds_used;
    int64_t batch_size;
    const npu_node *chosen_by_input; /* the first If whose branch a given input chose, or NULL */
    bool narrows_float64;            /* compute float64 in float32, and do not refuse it */
    bool has_narrowed;               /* that has happened */
    bool narrows_ports; /* hold 64-bit inputs and outputs in 32 bits, as a kernel's are */
    bool codes_ports;   /* the host quantizes inputs and dequantizes outputs, where it can */
    npu_evaluate_fn *evaluate;
    void *evaluator;
};

/* Both abandon the work. The first argument is anything with a `scope`. */
#define NPU_INVALID(at, ...) npu_throw((at)->scope, NPU_ERR_INVALID, __VA_ARGS__)
#define NPU_UNSUPPORTED(at, ...) npu_throw((at)->scope, NPU_ERR_UNSUPPORTED, __VA_ARGS__)

/* An empty one, whose operators are those of that opset. Names are borrowed, here and below. */
npu_graph *npu_graph_new(npu_scope *scope, const char *name, int64_t opset);
npu_graph *npu_subgraph_new(npu_graph *outer, const char *name);

/* The graph's own tensor of that name, which is added if need be. NULL for an empty name. */
npu_edge *npu_graph_edge(npu_graph *graph, const char *name);

/* Adds one that is named so, or else NAME#2, NAME#3 and so on. */
npu_edge *npu_graph_new_edge(npu_graph *graph, const char *name);

/* Takes over a subgraph's tensor, under such a name. */
void npu_graph_adopt_edge(npu_graph *graph, npu_edge *edge, const char *name);

/* A node of the graph that is not yet in its list. */
npu_node *npu_node_new(npu_graph *graph, const char *domain, const char *op_type, const char *name);

/* The version of a domain, or 0. */
int64_t npu_graph_opset(const npu_graph *graph, const char *domain);

/* The inputs as declared, without data. Throws for one that gpnpu cannot take. */
npu_tensor *npu_graph_inputs(npu_scope *scope, const npu_graph *graph);

/* The declared shape, with the sizes that the inputs give to names. False if there is none. */
bool npu_edge_declared_shape(const npu_edge *edge, npu_shape *shape);

/* Its file, or else its name. */
static inline const char *npu_graph_source(const npu_graph *graph)
{
    return graph->header.path ? graph->header.path : graph->name;
}

static inline bool npu_edge_is_defined(const npu_edge *edge)
{
    return edge->producer || edge->is_input || edge->is_weight;
}

static inline bool npu_edge_is_used(const npu_edge *edge)
{
    return edge && (edge->consumers.count || edge->is_output);
}

static inline int64_t npu_edge_count(const npu_edge *edge)
{
    return npu_shape_count(&edge->shape);
}

static inline bool npu_edge_is_counted(const npu_edge *edge)
{
    for (int d = 0; d < edge->shape.rank; d++)
        if (edge->counted[d])
            return true;
    return false;
}

/* The node as the user knows it. */
static inline npu_node *npu_node_origin(npu_node *node)
{
    return node->whole ? node->whole : node;
}

/* With the node's type and label in front. */
_Noreturn void npu_node_throw_refusal(const npu_node *node);

/* Runs `body`, and gives what it threw. The host's failures are thrown on. */
npu_refusal npu_refusal_of(npu_scope *scope, void (*body)(npu_scope *, void *), void *user);

#endif
