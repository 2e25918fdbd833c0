#include "sim/lockstep/shapes.h"

#include <stdlib.h>
#include <string.h>

#include "base/math.h"
#include "hw/hw.h"
#include "sim/lockstep/sort.h"

enum { SHAPES = 16, ROWS_OF_A_SHAPE = 5, PROBES = 3 };
/* A kernel whose addresses are random learns one shape in every PRICE accesses. */
enum { PRICE = 32, GAIN_OF_A_HIT = 4, MOST_CREDIT = SHAPES * PRICE };

struct npu_shapes {
    const npu_set_kernels *sets;
    uint64_t uses;
    int64_t credit;
    uint32_t *spare; /* a row to sort in */
    npu_access_shape items[SHAPES];
    uint32_t rows[];
};

npu_shapes *npu_shapes_create(uint32_t pes, const npu_set_kernels *sets)
{
    npu_shapes *shapes =
        calloc(1, sizeof *shapes + (size_t)(1 + SHAPES * ROWS_OF_A_SHAPE) * pes * sizeof(uint32_t));
    if (!shapes)
        return NULL;
    shapes->sets = sets;
    uint32_t *row = shapes->spare = shapes->rows;
    for (npu_access_shape *shape = shapes->items; shape < shapes->items + SHAPES; shape++) {
        shape->distances = row += pes;
        shape->lanes = row += pes;
        shape->offsets = row += pes;
        shape->landmarks = row += pes;
        shape->groups = (npu_lane_group *)(row += pes);
    }
    return shapes;
}

void npu_shapes_free(npu_shapes *shapes)
{
    free(shapes);
}

void npu_shapes_forget(npu_shapes *shapes)
{
    shapes->credit = MOST_CREDIT;
    for (size_t i = 0; i < SHAPES; i++)
        shapes->items[i].last_use = shapes->items[i].bytes = 0;
}

static bool matches(const npu_shapes *shapes, const npu_access_shape *shape, npu_shape_key key,
                    const uint32_t *addresses)
{
    uint32_t count = key.set->count, least = addresses[shape->anchor];
    if (shape->bytes != key.bytes || shape->group_bases != key.group_bases ||
        shape->set.count != count)
        return false;
    for (uint32_t probe = 0; probe < PROBES; probe++) {
        uint32_t lane = shape->lanes[(count - 1) >> 3 * probe];
        if (addresses[lane] - least != shape->distances[lane])
            return false;
    }
    return npu_set_equals(&shape->set, key.set) &&
           shapes->sets->are_apart(addresses, shape->distances, least, key.set);
}

/* False if the next lanes are no group. */
static bool find_group(npu_lane_group *group, const uint32_t *lanes, const uint32_t *offsets)
{
    uint32_t step = offsets[1] - offsets[0];
    bool is_even = lanes[NPU_LANE_GROUP - 1] - lanes[0] == NPU_LANE_GROUP - 1;
    for (size_t i = 2; i < NPU_LANE_GROUP; i++)
        is_even &= offsets[i] - offsets[i - 1] == step;
    *group = (npu_lane_group){offsets[0], (uint16_t)lanes[0], .is_one_word = !step};
    return is_even && (!step || step == sizeof(uint32_t));
}

/* An offset between two that are at most the smallest line apart is in the line of one of them. */
static void choose_landmarks(const npu_shapes *shapes, npu_access_shape *shape)
{
    uint32_t count = shape->set.count, kept = 0, *landmarks = shape->landmarks;
    memcpy(landmarks, shape->offsets, count * sizeof *landmarks);
    const uint32_t *sorted = npu_sort_words(landmarks, shapes->spare, count);
    for (uint32_t i = 0; i < count; i++) {
        if (kept && (sorted[i] == landmarks[kept - 1] ||
                     (i + 1 < count && sorted[i + 1] - landmarks[kept - 1] <= NPU_OCM_BANK_BYTES)))
            continue;
        landmarks[kept++] = sorted[i];
    }
    shape->landmark_count = kept;
}

static bool learn(const npu_shapes *shapes, npu_access_shape *shape, npu_shape_key key,
                  const uint32_t *addresses)
{
    npu_word_range range = shapes->sets->range(addresses, key.set);
    npu_set_copy(&shape->set, key.set);
    npu_set_list(shape->lanes, key.set);
    shape->group_bases = key.group_bases;
    shape->span = range.most - range.least;
    uint32_t any = 0;
    for (uint32_t i = 0; i < key.set->count; i++) {
        uint32_t lane = shape->lanes[i], distance = addresses[lane] - range.least;
        any |= shape->distances[lane] = distance;
        shape->offsets[i] = distance + (key.group_bases ? key.group_bases[lane] : 0);
        if (!distance)
            shape->anchor = lane;
    }
    shape->is_grouped = key.set->count % NPU_LANE_GROUP == 0;
    for (size_t i = 0; shape->is_grouped && i < key.set->count; i += NPU_LANE_GROUP)
        shape->is_grouped =
            find_group(&shape->groups[i / NPU_LANE_GROUP], shape->lanes + i, shape->offsets + i);
    choose_landmarks(shapes, shape);
    shape->bytes = any % key.bytes ? 0 : key.bytes;
    return shape->bytes;
}

const npu_access_shape *npu_shapes_find(npu_shapes *shapes, npu_shape_key key,
                                        const uint32_t *addresses)
{
    npu_access_shape *oldest = shapes->items;
    for (npu_access_shape *shape = oldest; shape < shapes->items + SHAPES; shape++) {
        if (matches(shapes, shape, key, addresses)) {
            shapes->credit = npu_min(shapes->credit + GAIN_OF_A_HIT, MOST_CREDIT);
            shape->last_use = ++shapes->uses;
            return shape;
        }
        oldest = shape->last_use < oldest->last_use ? shape : oldest;
    }
    if (++shapes->credit < PRICE)
        return NULL;
    shapes->credit -= PRICE;
    oldest->last_use = ++shapes->uses;
    return learn(shapes, oldest, key, addresses) ? oldest : NULL;
}
