/* The classification losses. */
#include "compiler/ops/ops.h"
#include "compiler/ops/table.h"

enum { MEAN, SUM, NONE };

static int reduction_of(const npu_node *node)
{
    return npu_attr_choice(node, "reduction", "mean sum none");
}

static void infer_likelihood_loss(npu_node *node)
{
    const npu_shape *scores = npu_node_need_rank(node, 0, "its input", 2, NPU_MAX_RANK);
    npu_need_indices(node, 1);
    npu_need_type(node, 2, npu_input_type(node, 0));
    npu_give_shape(node, reduction_of(node) == NONE ? npu_shape_without(scores, 1U << 1)
                                                    : (npu_shape){0});
}

static void infer_cross_entropy_loss(npu_node *node)
{
    infer_likelihood_loss(node);
    npu_give(node, 1, npu_input_type(node, 0), *npu_input_shape(node, 0));
}

static npu_value *unless_ignored(npu_lowering *l, npu_value *labels, npu_value *x)
{
    int64_t ignored = npu_attr_int(l->node, "ignore_index", INT64_MAX);
    if (ignored != (int32_t)ignored)
        return x;
    npu_value *is_ignored =
        npu_ops_compare(l, NPU_IR_EQ, labels, npu_value_scalar(l, NPU_I32, (double)ignored));
    return npu_ops_where(l, is_ignored, npu_value_scalar(l, x->type, 0), x);
}

static npu_value *total(npu_lowering *l, npu_value *x)
{
    unsigned all = (1U << x->shape.rank) - 1;
    return npu_ops_squeeze(l, npu_value_reduce(l, npu_ops_retype(l, x, NPU_F32), all, NPU_IR_FADD),
                           all);
}

static npu_value *label_weights(npu_lowering *l, npu_value *labels, npu_value *classes)
{
    npu_value *weights = npu_value_scalar(l, NPU_F32, 1);
    if (l->inputs[2]) {
        npu_shape one_each = {1, {l->inputs[0]->shape.dims[1]}};
        npu_value *table = npu_value_reshape(l, l->inputs[2], &one_each);
        weights = npu_ops_gather(l, table, classes, 0);
    }
    return npu_value_broadcast(l, unless_ignored(l, labels, weights), &labels->shape);
}

static npu_value *loss(npu_lowering *l, npu_value *log_probabilities)
{
    npu_shape shape = npu_shape_without(&log_probabilities->shape, 1U << 1);
    npu_value *labels = npu_value_share(l, npu_value_reshape(l, l->inputs[1], &shape));
    npu_value *classes =
        npu_ops_indices(l, unless_ignored(l, labels, labels), log_probabilities->shape.dims[1]);
    npu_value *weights = label_weights(l, labels, npu_value_materialize(l, classes));
    npu_value *picked =
        npu_ops_gather_elements(l, log_probabilities, npu_ops_unsqueeze(l, classes, 1), 1);
    npu_value *y = npu_value_binary(l, NPU_IR_FMUL, npu_ops_squeeze(l, picked, 1U << 1), weights);
    y = unless_ignored(l, labels, npu_value_of(l, y->type, &shape, FNEG(y->term)));
    int reduction = reduction_of(l->node);
    if (reduction != NONE)
        y = total(l, y);
    if (reduction == MEAN)
        y = npu_value_binary(l, NPU_IR_FDIV, y, total(l, weights));
    return npu_ops_retype(l, y, l->inputs[0]->type);
}

static npu_value *lower_likelihood_loss(npu_lowering *l)
{
    return loss(l, l->inputs[0]);
}

static npu_value *lower_cross_entropy_loss(npu_lowering *l)
{
    npu_value *scores = l->inputs[0];
    npu_value *log_probabilities = npu_value_share(l, npu_ops_log_softmax(l, scores, 1U << 1));
    l->outputs[1] = npu_ops_retype(l, log_probabilities, scores->type);
    return loss(l, log_probabilities);
}

// clang-format off
const npu_operator npu_loss_operators[] = {
    {"NegativeLogLikelihoodLoss", infer_likelihood_loss, lower_likelihood_loss, {2, 3, NPU_FLOATS, 1},
     .attributes = "ignore_index reduction"},
    {"SoftmaxCrossEntropyLoss", infer_cross_entropy_loss, lower_cross_entropy_loss, {2, 3, NPU_FLOATS, 1},
     .attributes = "ignore_index reduction"},
    {0},
};
// clang-format on
