/* Preparing the features of classical models: counting n-grams, picking columns, and thresholds. */
#include "compiler/ops/kit/scatter_reduce.h"
#include "compiler/ops/ops.h"
#include "compiler/ops/table.h"

enum { ROW, GRAM, PLACE };

/* The n-grams of one length: where they start in the pool, and how many there are. */
typedef struct {
    int64_t start, count;
} grams;

static grams grams_of(const npu_node *node, int64_t length)
{
    npu_ints starts = npu_attr_ints(node, "ngram_counts");
    int64_t size = npu_attr_ints(node, "pool_int64s").count, start = starts.items[length - 1];
    int64_t end = length < starts.count ? starts.items[length] : size;
    if (start < 0 || start > end || end > size || (end - start) % length)
        NPU_INVALID(node, "'ngram_counts' does not cut its pool into whole %" PRId64 "-grams",
                    length);
    return (grams){start, (end - start) / length};
}

static void infer_tf_idf(npu_node *node)
{
    npu_shape shape = *npu_node_need_rank(node, 0, "its input", 0, 2);
    npu_attr_need(node, "pool_int64s");
    npu_attr_need(node, "mode");
    npu_ints columns = npu_attr_ints(node, "ngram_indexes");
    int64_t listed = 0, width = 0;
    for (int64_t length = 1; length <= npu_attr_ints(node, "ngram_counts").count; length++)
        listed += grams_of(node, length).count;
    if (listed != columns.count || !listed)
        NPU_INVALID(node, "'ngram_indexes' has %" PRId64 " values, for %" PRId64 " n-grams",
                    columns.count, listed);
    for (int64_t i = 0; i < columns.count; i++) {
        if (columns.items[i] < 0 || columns.items[i] >= INT32_MAX)
            NPU_INVALID(node, "'ngram_indexes' holds %" PRId64, columns.items[i]);
        width = npu_max(width, columns.items[i] + 1);
    }
    const npu_attribute *weights = NPU_ATTR(node, "weights", FLOATS);
    if (weights && weights->count && (int64_t)weights->count != listed)
        NPU_INVALID(node, "it has %zu weights for %" PRId64 " n-grams", weights->count, listed);
    if (npu_attr_int(node, "max_skip_count", 0) < 0)
        NPU_INVALID(node, "'max_skip_count' is negative");
    npu_give(node, 0, NPU_F32, shape.rank == 2 ? NPU_DIMS(shape.dims[0], width) : NPU_DIMS(width));
}

/* How often each of the pool's [gram][item] occurs in `text` with its items that far apart. */
static npu_value *occurrences(npu_lowering *l, npu_value *text, npu_value *pool, int64_t distance)
{
    int64_t length = pool->shape.dims[1],
            places = text->shape.dims[PLACE] - (length - 1) * distance;
    npu_value *matches = npu_value_scalar(l, NPU_I32, 1);
    for (int64_t i = 0; i < length; i++) {
        npu_value *items = npu_value_slice(l, text, PLACE, i * distance, places);
        matches = npu_value_binary(
            l, NPU_IR_AND, matches,
            npu_ops_compare(l, NPU_IR_EQ, items, npu_value_slice(l, pool, 1, i, 1)));
    }
    return npu_value_reduce(l, matches, 1U << PLACE, NPU_IR_ADD);
}

static npu_value *count_grams(npu_lowering *l, npu_value *text, int64_t length)
{
    const npu_node *node = l->node;
    grams g = grams_of(node, length);
    npu_value *counts = npu_value_broadcast(l, npu_value_scalar(l, NPU_I32, 0),
                                            &NPU_DIMS(text->shape.dims[ROW], g.count, 1));
    if (!g.count || length < npu_attr_int(node, "min_gram_length", 1) ||
        length > npu_attr_int(node, "max_gram_length", 1))
        return counts;
    npu_value *pool = npu_value_list(l, NPU_I64, g.count * length,
                                     npu_attr_ints(node, "pool_int64s").items + g.start);
    pool = npu_value_reshape(l, pool, &NPU_DIMS(g.count, length));
    int64_t skips = length == 1 ? 0 : npu_attr_int(node, "max_skip_count", 0);
    for (int64_t skip = 0; skip <= skips && (length - 1) * (skip + 1) < text->shape.dims[PLACE];
         skip++)
        counts = npu_value_binary(l, NPU_IR_ADD, counts, occurrences(l, text, pool, skip + 1));
    return counts;
}

static npu_value *lower_tf_idf(npu_lowering *l)
{
    enum { TF, IDF };
    const npu_node *node = l->node;
    const npu_shape *shape = &npu_result(l)->shape;
    npu_value *text = npu_value_share(l, l->inputs[0]);
    int64_t rows = shape->rank == 2 ? shape->dims[0] : 1, width = shape->dims[shape->rank - 1];
    text = npu_value_reshape(
        l, text,
        &NPU_DIMS(rows, 1, npu_shape_product(&text->shape, shape->rank - 1, text->shape.rank)));
    int lengths = (int)npu_attr_ints(node, "ngram_counts").count;
    npu_value **parts = NPU_NEW(l->scope, npu_value *, (size_t)lengths);
    for (int i = 0; i < lengths; i++)
        parts[i] = npu_ops_squeeze(l, count_grams(l, text, i + 1), 1U << PLACE);
    npu_ints listed = npu_attr_ints(node, "ngram_indexes");
    npu_value *columns = npu_words_low(l, npu_value_list(l, NPU_I64, listed.count, listed.items));
    npu_value *y = npu_value_broadcast(l, npu_value_scalar(l, NPU_I32, 0), &NPU_DIMS(rows, width));
    y = npu_ops_scatter_reduce(l, y, npu_ops_unsqueeze(l, columns, 0),
                               npu_value_concat(l, parts, lengths, GRAM), GRAM, NPU_SCATTER_ADDS);
    int mode = npu_attr_choice(node, "mode", "TF IDF TFIDF");
    if (mode == IDF)
        y = npu_value_binary(l, NPU_IR_MIN, y, npu_value_scalar(l, NPU_I32, 1));
    y = npu_ops_cast(l, y, NPU_F32);
    const npu_attribute *weights = NPU_ATTR(node, "weights", FLOATS);
    if (mode != TF && weights && weights->count) {
        npu_value *factors = npu_ops_scatter(
            l, npu_value_broadcast(l, npu_value_scalar(l, NPU_F32, 0), &NPU_DIMS(width)), columns,
            npu_value_list(l, NPU_F32, listed.count, weights->floats), 0);
        y = npu_value_binary(l, NPU_IR_FMUL, y, factors);
    }
    return npu_value_reshape(l, y, shape);
}

/* A vector gives a matrix of one row. */
static void infer_feature_extractor(npu_node *node)
{
    npu_shape shape = *npu_node_need_rank(node, 0, "its input", 1, NPU_MAX_RANK);
    npu_need_indices(node, 1);
    shape.dims[shape.rank - 1] = npu_edge_count(npu_node_input(node, 1));
    npu_give_shape(node, shape.rank > 1 ? shape : NPU_DIMS(1, shape.dims[0]));
}

static npu_value *lower_feature_extractor(npu_lowering *l)
{
    npu_value *x = l->inputs[0], *columns = l->inputs[1];
    int last = x->shape.rank - 1;
    columns = npu_ops_indices_from_start(l, npu_ops_merge_axes(l, columns, 0, columns->shape.rank),
                                         x->shape.dims[last]);
    return npu_value_reshape(l, npu_ops_gather(l, x, columns, last), &npu_result(l)->shape);
}

static npu_term *binarized(npu_lowering *l, npu_term *x)
{
    return OP1(FROM_INT, FLT(ATTRIBUTE("threshold", 0), x));
}

// clang-format off
const npu_operator npu_features_operators[] = {
    {"TfIdfVectorizer", infer_tf_idf, lower_tf_idf, {1, 1, 1 << NPU_I32 | 1 << NPU_I64, 1},
     "max_gram_length max_skip_count min_gram_length mode ngram_counts ngram_indexes pool_int64s weights",
     .traits = NPU_WIDE},
    {"ai.onnx.ml.ArrayFeatureExtractor", infer_feature_extractor, lower_feature_extractor, {2, 2, NPU_NUMBERS, 1},
     .traits = NPU_MOVES},
    {FLOAT_FUNCTION("ai.onnx.ml.Binarizer", binarized), .attributes = "threshold"},
    {0},
};
// clang-format on
