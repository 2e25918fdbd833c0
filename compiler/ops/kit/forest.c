#include "compiler/ops/kit/forest.h"

#include <inttypes.h>
#include <math.h>

#include "base/elements.h"
#include "base/math.h"

enum { MEMBER_MODE = 6, MAX_DEPTH = 1 << 12 };

typedef struct {
    const npu_node *node;
    npu_forest forest;
    int64_t inner_count, leaf_count;
    int64_t next_member;
} reader;

/* Of a list of integers or a tensor. */
static int64_t length_of(const reader *r, const char *name)
{
    const npu_attribute *a = npu_attribute_named(r->node->attributes, name);
    return !a                                ? 0
           : a->kind == NPU_ATTRIBUTE_TENSOR ? npu_edge_count(a->tensor)
                                             : npu_attr_ints(r->node, name).count;
}

static double item_of(const reader *r, const char *name, int64_t index)
{
    if (index >= length_of(r, name))
        NPU_INVALID(r->node, "'%s' has only %" PRId64 " values", name, length_of(r, name));
    const npu_attribute *a = npu_attribute_named(r->node->attributes, name);
    if (a->kind != NPU_ATTRIBUTE_TENSOR)
        return (double)a->ints[index];
    return npu_element_value(npu_ir_constant_bytes(r->node->scope, a->tensor->elements),
                             a->tensor->type, index);
}

static int32_t choice_of(const reader *r, const char *name, int64_t index, int64_t count)
{
    double item = item_of(r, name, index);
    if (!(item >= 0 && item < (double)count))
        NPU_INVALID(r->node, "'%s' holds %g; expected 0 to %" PRId64, name, item, count - 1);
    return (int32_t)item;
}

static int32_t bits_of(double number)
{
    return (int32_t)npu_float_bits((float)number);
}

/* The leaves follow the inner nodes. */
static int32_t branch_of(const reader *r, const char *ids, const char *leaves, int64_t index)
{
    return item_of(r, leaves, index) != 0
               ? (int32_t)r->inner_count + choice_of(r, ids, index, r->leaf_count)
               : choice_of(r, ids, index, r->inner_count);
}

/* A set becomes a chain of tests for equality. A NaN ends its members. */
static npu_fork chain_members(reader *r, npu_fork fork)
{
    for (bool is_first = true;; is_first = false) {
        double member = item_of(r, "membership_values", r->next_member++);
        if (isnan(member) && !is_first)
            return fork;
        if (!is_first) {
            NPU_PUSH(r->node->scope, &r->forest.forks, fork);
            fork.words[NPU_FORK_FALSE] = (int32_t)r->forest.forks.count - 1;
        }
        fork.words[NPU_FORK_NUMBER] = bits_of(member);
        if (isnan(member))
            return fork;
    }
}

static npu_fork read_inner(reader *r, int64_t i, int64_t features)
{
    static const int32_t TAKEN[] = {NPU_BELOW | NPU_AT,
                                    NPU_BELOW,
                                    NPU_ABOVE | NPU_AT,
                                    NPU_ABOVE,
                                    NPU_AT,
                                    NPU_BELOW | NPU_ABOVE | NPU_MISSING,
                                    NPU_AT};
    static const char TRACKS[] = "nodes_missing_value_tracks_true";
    int32_t mode = choice_of(r, "nodes_modes", i, NPU_COUNT(TAKEN));
    bool takes_missing = length_of(r, TRACKS) && item_of(r, TRACKS, i) != 0;
    npu_fork fork = {{choice_of(r, "nodes_featureids", i, features),
                      bits_of(item_of(r, "nodes_splits", i)),
                      TAKEN[mode] | (takes_missing ? NPU_MISSING : 0),
                      branch_of(r, "nodes_truenodeids", "nodes_trueleafs", i),
                      branch_of(r, "nodes_falsenodeids", "nodes_falseleafs", i)}};
    return mode == MEMBER_MODE ? chain_members(r, fork) : fork;
}

/* `depths` has 1 more than each that is known. */
static int32_t depth_below(const reader *r, int32_t *depths, int32_t at, int above)
{
    if (above > MAX_DEPTH)
        NPU_UNSUPPORTED(r->node, "a tree has a circle, or a path of more than %d tests", MAX_DEPTH);
    bool is_leaf = at >= r->inner_count && at < r->inner_count + r->leaf_count;
    if (!depths[at]) {
        int64_t most = 0;
        for (int side = NPU_FORK_TRUE; !is_leaf && side <= NPU_FORK_FALSE; side++)
            most = npu_max(
                most, 1 + depth_below(r, depths, r->forest.forks.items[at].words[side], above + 1));
        depths[at] = (int32_t)most + 1;
    }
    return depths[at] - 1;
}

npu_forest npu_forest_read(const npu_node *node, int64_t features, int64_t targets)
{
    reader r = {.node = node};
    r.inner_count = length_of(&r, "nodes_featureids");
    r.leaf_count = length_of(&r, "leaf_targetids");
    for (int64_t i = 0; i < r.inner_count; i++)
        NPU_PUSH(node->scope, &r.forest.forks, (npu_fork){0});
    for (int64_t i = 0; i < r.leaf_count; i++) {
        int32_t own = (int32_t)r.forest.forks.count;
        npu_fork leaf = {{0, bits_of(item_of(&r, "leaf_weights", i)),
                          choice_of(&r, "leaf_targetids", i, targets), own, own}};
        NPU_PUSH(node->scope, &r.forest.forks, leaf);
    }
    for (int64_t i = 0; i < r.inner_count; i++) {
        npu_fork fork = read_inner(&r, i, features); /* which may move the list */
        r.forest.forks.items[i] = fork;
    }
    int32_t *depths = NPU_NEW(node->scope, int32_t, r.forest.forks.count);
    for (int64_t i = 0; i < npu_max(length_of(&r, "tree_roots"), 1); i++) {
        int32_t root = choice_of(&r, "tree_roots", i, r.inner_count);
        NPU_PUSH(node->scope, &r.forest.roots, root);
        r.forest.depth = npu_max(r.forest.depth, depth_below(&r, depths, root, 0));
    }
    return r.forest;
}
