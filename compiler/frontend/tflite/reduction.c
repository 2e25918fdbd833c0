/* Operators along axes: reductions, softmax, sorting and running sums. */
#include "compiler/frontend/tflite/operator.h"

/* A file may list an axis twice. */
static npu_edge *axes_of(npu_tflite_op *op)
{
    if (!npu_tflite_input(op, 1)->elements)
        return npu_tflite_listed(op, 1);
    npu_shape listed = npu_tflite_ints(op, 1, "axes"), axes = {0};
    int rank = npu_tflite_rank(op, 0, 0);
    for (int i = 0; i < listed.rank; i++) {
        int64_t axis = listed.dims[i] < 0 ? listed.dims[i] + rank : listed.dims[i];
        bool is_new = true;
        for (int j = 0; j < axes.rank; j++)
            is_new &= axes.dims[j] != axis;
        if (is_new)
            axes.dims[axes.rank++] = axis < 0 ? listed.dims[i] : axis;
    }
    return npu_tflite_list(op, axes);
}

static npu_edge *build_reduction(npu_tflite_op *op)
{
    npu_edge *y = WITH(NODE(op->row->main, OPERAND(0), axes_of(op)), "keepdims", OPTION(0) != 0);
    return WITH(y, "noop_with_empty_axes", 1);
}

static npu_edge *build_arg_extreme(npu_tflite_op *op)
{
    npu_edge *y = WITH(NODE(op->row->main, OPERAND(0)), "axis", npu_tflite_int(op, 1, "axes"));
    return CAST(WITH(y, "keepdims", 0), npu_tflite_output(op, 0)->type);
}

static npu_edge *build_top_k(npu_tflite_op *op)
{
    npu_edge *values = NODE("TopK", OPERAND(0), npu_tflite_listed(op, 1));
    npu_edge *indices = npu_tflite_more(op);
    npu_tflite_write(op, 0, values);
    npu_tflite_write(op, 1, CAST(indices, npu_tflite_output(op, 1)->type));
    return NULL;
}

static npu_edge *build_running_sum(npu_tflite_op *op)
{
    enum { IS_EXCLUSIVE, IS_REVERSED };
    npu_edge *y = WITH(npu_tflite_build_plain(op), "exclusive", OPTION(IS_EXCLUSIVE) != 0);
    return WITH(y, "reverse", OPTION(IS_REVERSED) != 0);
}

static npu_edge *build_softmax(npu_tflite_op *op)
{
    float beta = npu_flat_float(op->options, 0);
    npu_edge *x = OPERAND(0);
    return NODE("Softmax", beta == 1 ? x : NODE("Mul", x, FLOAT(beta)));
}

static npu_edge *build_l2_normalization(npu_tflite_op *op)
{
    npu_edge *x = OPERAND(0);
    return NODE("Div", x, NODE("Max", NODE("ReduceL2", x, LIST(-1)), FLOAT(1e-6)));
}

static npu_edge *build_magnitude(npu_tflite_op *op)
{
    if (!npu_tflite_input(op, 0)->is_complex)
        NPU_INVALID(op, "its input is not complex");
    return WITH(NODE("ReduceL2", OPERAND(0), LIST(-1)), "keepdims", 0);
}

#define REAL NPU_TFLITE_REAL

// clang-format off
const npu_tflite_row npu_tflite_reduction_rows[] = {
    {"ARG_MAX",          build_arg_extreme,      "ArgMax",     0,    40,  "b"},
    {"ARG_MIN",          build_arg_extreme,      "ArgMin",     0,    57,  "b"},
    {"COMPLEX_ABS",      build_magnitude,        "ReduceL2",   NPU_TFLITE_COMPLEX, 0, ""},
    {"CUMSUM",           build_running_sum,      "CumSum",     REAL, 102, "bb"},
    {"L2_NORMALIZATION", build_l2_normalization, "Div",        REAL, 12,  "A"},
    {"LOG_SOFTMAX",      npu_tflite_build_plain, "LogSoftmax", REAL, 0,   ""},
    {"MEAN",             build_reduction,        "ReduceMean", REAL, 27,  "b"},
    {"REDUCE_ALL",       build_reduction,        "ReduceMin",  0,    27,  "b"},
    {"REDUCE_ANY",       build_reduction,        "ReduceMax",  0,    27,  "b"},
    {"REDUCE_MAX",       build_reduction,        "ReduceMax",  0,    27,  "b"},
    {"REDUCE_MIN",       build_reduction,        "ReduceMin",  0,    27,  "b"},
    {"REDUCE_PROD",      build_reduction,        "ReduceProd", REAL, 27,  "b"},
    {"SOFTMAX",          build_softmax,          "Softmax",    REAL, 9,   "f"},
    {"SUM",              build_reduction,        "ReduceSum",  REAL, 27,  "b"},
    {"TOPK_V2",          build_top_k,            "TopK",       0,    0,   ""},
    {0},
};
// clang-format on
