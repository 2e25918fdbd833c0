/* One operator of a TFLite file, and the means to say it in the graph's operators. */
#ifndef NPU_COMPILER_FRONTEND_TFLITE_OPERATOR_H
#define NPU_COMPILER_FRONTEND_TFLITE_OPERATOR_H

#include "compiler/frontend/tflite/tensor.h"
#include "compiler/graph/build.h"

typedef struct npu_tflite_op npu_tflite_op;

/* Gives the first result, or NULL if it has written the results itself. What it cannot do, it
 * throws with NPU_UNSUPPORTED, in words that follow the operator's name and "with". */
typedef npu_edge *npu_tflite_build_fn(npu_tflite_op *op);

enum {
    NPU_TFLITE_REAL = 1,    /* it computes on what codes stand for, and its result is quantized */
    NPU_TFLITE_IMAGE = 2,   /* it computes with the channels first */
    NPU_TFLITE_VOLUME = 4,  /* and on three axes besides */
    NPU_TFLITE_COMPLEX = 8, /* it knows complex tensors */
};

typedef struct {
    const char *name;
    npu_tflite_build_fn *build;
    const char *main; /* the last node of one of these types takes the result's name */
    unsigned traits;
    int options; /* its table's number in the schema's union of options */
    /* A letter for each field of that: b for a byte, i for an integer, f for a float, l for a list
     * or a string, and A for the activation that follows the operator. */
    const char *fields;
} npu_tflite_row;

/* Each ends with an empty row. */
extern const npu_tflite_row npu_tflite_elementwise_rows[], npu_tflite_image_rows[],
    npu_tflite_indexing_rows[], npu_tflite_linear_rows[], npu_tflite_recurrent_rows[],
    npu_tflite_reduction_rows[], npu_tflite_shape_rows[];

typedef NPU_VEC(npu_tflite_tensor *) npu_tflite_tensors;

struct npu_tflite_op {
    npu_scope *scope;
    npu_graph *graph;
    const npu_tflite_row *row;
    const char *name; /* what its nodes' names start with */
    size_t first_node;
    npu_flat_table options;
    npu_tflite_tensors inputs, outputs, intermediates; /* NULL for an absent one */
    bool fixes_shapes; /* its nodes are right only for the shapes that were saved */
};

/* The file's side. An input that is needed and absent is thrown. */

npu_tflite_tensor *npu_tflite_optional(const npu_tflite_op *op, size_t input);
npu_tflite_tensor *npu_tflite_input(const npu_tflite_op *op, size_t input);
npu_tflite_tensor *npu_tflite_output(const npu_tflite_op *op, size_t output);
/* A field that the row gives as b, i or A. */
int64_t npu_tflite_option(const npu_tflite_op *op, int field);
/* An input's few integers, as the dimensions of a shape. They must be in the file. */
npu_shape npu_tflite_ints(const npu_tflite_op *op, size_t input, const char *what);
/* The same, where there must be one. */
int64_t npu_tflite_int(const npu_tflite_op *op, size_t input, const char *what);
/* The rank that the file gives an input, which must be at least `least`. */
int npu_tflite_rank(const npu_tflite_op *op, size_t input, int least);

/* The graph's side. */

/* Throws unless the graph can take so many more. */
void npu_tflite_need_room(const npu_graph *graph, int64_t tensors);

/* Adds a node with one result, and gives that. npu_latest is then the node. */
npu_edge *npu_tflite_node(npu_tflite_op *op, const char *type, npu_edge *const *inputs,
                          size_t count);
/* Gives the latest node another result. */
npu_edge *npu_tflite_more(npu_tflite_op *op);
/* Gives the latest node, whose result is `y`, an attribute. */
npu_edge *npu_tflite_with(npu_tflite_op *op, npu_edge *y, const char *attribute, int64_t value);

npu_edge *npu_tflite_weight(npu_tflite_op *op, npu_shape shape, npu_ir_constant *elements);
npu_edge *npu_tflite_scalar(npu_tflite_op *op, npu_dtype type, double value);
/* A list of int64. */
npu_edge *npu_tflite_list(npu_tflite_op *op, npu_shape values);
/* An input's integers as such a list, whether or not they are in the file. */
npu_edge *npu_tflite_listed(npu_tflite_op *op, size_t input);
/* An input with a pair of amounts for each axis, as Pad lists them. */
npu_edge *npu_tflite_margins(npu_tflite_op *op, size_t input);
/* How a tensor stores 0. */
npu_edge *npu_tflite_zero(npu_tflite_op *op, const npu_tflite_tensor *tensor);

/* With no `sizes` the parts are equal. */
npu_edges npu_tflite_split(npu_tflite_op *op, npu_edge *x, int64_t axis, int64_t count,
                           npu_edge *sizes);
npu_edge *npu_tflite_transpose(npu_tflite_op *op, npu_edge *x, npu_shape order);

/* A tensor as it is stored; as what its codes stand for, if it has any; and the way back. */
npu_edge *npu_tflite_stored(npu_tflite_op *op, npu_tflite_tensor *tensor);
npu_edge *npu_tflite_real(npu_tflite_op *op, npu_tflite_tensor *tensor);
npu_edge *npu_tflite_quantize(npu_tflite_op *op, npu_edge *x, const npu_tflite_tensor *like);
/* What was moved from a stored tensor, as npu_tflite_real would give it. */
npu_edge *npu_tflite_as_real(npu_tflite_op *op, npu_edge *x, const npu_tflite_tensor *like);
/* Codes of any width, which need not be the tensor's own. */
npu_edge *npu_tflite_dequantize(npu_tflite_op *op, npu_edge *codes, const npu_tflite_tensor *like);
npu_edge *npu_tflite_scales(npu_tflite_op *op, const npu_tflite_tensor *tensor);
bool npu_tflite_has_codes(const npu_tflite_tensor *tensor);
/* The type of npu_tflite_real. */
npu_dtype npu_tflite_real_type(const npu_tflite_tensor *tensor);

/* An input as the row's traits say. */
npu_edge *npu_tflite_operand(npu_tflite_op *op, size_t input);
/* The row's main operator, of all the inputs. */
npu_edge *npu_tflite_build_plain(npu_tflite_op *op);

enum { NPU_TFLITE_RELU = 1, NPU_TFLITE_RELU_N1_TO_1, NPU_TFLITE_RELU6, NPU_TFLITE_TANH };
npu_edge *npu_tflite_activate(npu_tflite_op *op, npu_edge *x, npu_dtype type, int64_t activation);
npu_edge *npu_tflite_clip(npu_tflite_op *op, npu_edge *x, npu_dtype type, double low, double high);

/* What follows a builder, by the row: the activation, quantization, and the file's layout. */
npu_edge *npu_tflite_finish(npu_tflite_op *op, npu_edge *y);
/* Makes `y` an output. */
void npu_tflite_write(npu_tflite_op *op, size_t output, npu_edge *y);

/* A short notation, for where `op` is at hand. */
#define NODE(type, ...)                                                                            \
    npu_tflite_node(op, type, (npu_edge *[]){__VA_ARGS__},                                         \
                    sizeof((npu_edge *[]){__VA_ARGS__}) / sizeof(npu_edge *))
#define WITH(y, attribute, value) npu_tflite_with(op, y, attribute, value)
#define CAST(x, type) WITH(NODE("Cast", x), "to", type)
#define JOIN(axis, ...) WITH(NODE("Concat", __VA_ARGS__), "axis", axis)
#define FLOAT(value) npu_tflite_scalar(op, NPU_F32, value)
#define LIST(...) npu_tflite_list(op, NPU_DIMS(__VA_ARGS__))
#define OPERAND(input) npu_tflite_operand(op, input)
#define OPTION(field) npu_tflite_option(op, field)

#endif
