/* TreeEnsemble. Every sample goes down every tree at once, a level at a time. */
#include "compiler/ops/kit/forest.h"
#include "compiler/ops/kit/scatter_reduce.h"
#include "compiler/ops/ops.h"
#include "compiler/ops/table.h"

enum { AVERAGE, SUM, MINIMUM, MAXIMUM };
enum { UNCHANGED, SOFTMAX, LOGISTIC };

static npu_forest forest_of(const npu_node *node)
{
    return npu_forest_read(node, npu_input_shape(node, 0)->dims[1],
                           npu_attr_int(node, "n_targets", 0));
}

static int setting_of(const npu_node *node, const char *name, int fallback, int most)
{
    int64_t setting = npu_attr_int(node, name, fallback);
    if (setting < 0 || setting > most)
        NPU_UNSUPPORTED(node, "'%s' is %" PRId64 "; expected 0 to %d", name, setting, most);
    return (int)setting;
}

static void infer_tree_ensemble(npu_node *node)
{
    const npu_shape *x = npu_node_need_rank(node, 0, "its input", 2, 2);
    npu_attr_need(node, "n_targets");
    npu_give_shape(node, NPU_DIMS(x->dims[0], npu_attr_int(node, "n_targets", 0)));
    node->repetitions = forest_of(node).depth;
}

/* From [sample][tree][word]. */
static npu_value *word_of(npu_lowering *l, const npu_value *forks, int word)
{
    return npu_ops_squeeze(l, npu_value_slice(l, forks, 2, word, 1), 1U << 2);
}

static npu_value *next_places(npu_lowering *l, npu_value *x, const npu_value *forks)
{
    npu_value *features = npu_ops_gather_elements(l, x, word_of(l, forks, NPU_FORK_FEATURE), 1);
    npu_term *own = features->term,
             *split = OP1(FROM_BITS, word_of(l, forks, NPU_FORK_NUMBER)->term);
    npu_term *relation = CHOOSE(EQUAL(own, split), WHOLE(NPU_AT), WHOLE(NPU_ABOVE));
    relation = CHOOSE(FLT(own, split), WHOLE(NPU_BELOW), relation);
    relation = CHOOSE(EQUAL(own, own), relation, WHOLE(NPU_MISSING));
    npu_term *is_taken = OP2(AND, relation, word_of(l, forks, NPU_FORK_TAKEN)->term);
    return npu_value_of(l, NPU_I32, &features->shape,
                        CHOOSE(is_taken, word_of(l, forks, NPU_FORK_TRUE)->term,
                               word_of(l, forks, NPU_FORK_FALSE)->term));
}

/* A target that no leaf reaches is 0. */
static npu_term *reached_or_zero(npu_lowering *l, npu_term *x)
{
    return CHOOSE(EQUAL(FABS(x), REAL(INFINITY)), REAL(0), x);
}

static npu_value *aggregate(npu_lowering *l, const npu_value *leaves)
{
    static const npu_scatter_reduction REDUCTIONS[] = {
        NPU_SCATTER_ADDS, NPU_SCATTER_ADDS, NPU_SCATTER_MINIMIZES, NPU_SCATTER_MAXIMIZES};
    static const double STARTS[] = {0, 0, INFINITY, -INFINITY};
    int function = setting_of(l->node, "aggregate_function", SUM, MAXIMUM);
    npu_value *bits = word_of(l, leaves, NPU_FORK_NUMBER);
    npu_value *y = npu_ops_scatter_reduce(
        l,
        npu_value_broadcast(l, npu_value_scalar(l, NPU_F32, STARTS[function]),
                            &npu_result(l)->shape),
        word_of(l, leaves, NPU_FORK_TAKEN),
        npu_value_of(l, NPU_F32, &bits->shape, OP1(FROM_BITS, bits->term)), 1,
        REDUCTIONS[function]);
    if (function == AVERAGE)
        return npu_value_binary(l, NPU_IR_FDIV, y,
                                npu_value_scalar(l, NPU_F32, (double)bits->shape.dims[1]));
    return function == SUM ? y : npu_ops_map(l, reached_or_zero, y);
}

static npu_value *lower_tree_ensemble(npu_lowering *l)
{
    npu_forest forest = forest_of(l->node);
    npu_value *x = npu_value_share(l, l->inputs[0]);
    int64_t count = (int64_t)forest.forks.count, trees = (int64_t)forest.roots.count;
    npu_value *table = npu_value_list(l, NPU_I32, count * NPU_FORK_WORDS, forest.forks.items);
    table = npu_value_reshape(l, table, &NPU_DIMS(count, NPU_FORK_WORDS));
    npu_value *roots = npu_value_broadcast(l, npu_value_list(l, NPU_I32, trees, forest.roots.items),
                                           &NPU_DIMS(x->shape.dims[0], trees));
    npu_value *forks = npu_ops_gather(l, table, roots, 0);
    for (int64_t level = 0; level < forest.depth; level++)
        forks = npu_ops_gather(l, table, next_places(l, x, forks), 0);
    npu_value *y = aggregate(l, forks);
    int transform = setting_of(l->node, "post_transform", UNCHANGED, LOGISTIC);
    if (transform == SOFTMAX)
        y = npu_ops_map(l, npu_term_exp, npu_ops_log_softmax(l, y, 1U << 1));
    return npu_ops_retype(l, transform == LOGISTIC ? npu_ops_map(l, npu_term_sigmoid, y) : y,
                          x->type);
}

// clang-format off
const npu_operator npu_tree_ensemble_operators[] = {
    {"ai.onnx.ml.TreeEnsemble", infer_tree_ensemble, lower_tree_ensemble, {1, 1, NPU_FLOATS, 1},
     "aggregate_function leaf_targetids leaf_weights membership_values n_targets nodes_falseleafs nodes_falsenodeids "
     "nodes_featureids nodes_hitrates nodes_missing_value_tracks_true nodes_modes nodes_splits nodes_trueleafs "
     "nodes_truenodeids post_transform tree_roots", .settings = 1},
    {0},
};
// clang-format on
