#include "compiler/ops/kit/radix_sort.h"

#include "compiler/lower/memory.h"
#include "compiler/lower/positions.h"
#include "compiler/lower/reduce.h"
#include "compiler/lower/reshape.h"
#include "compiler/lower/store.h"
#include "compiler/ops/kit/axes.h"
#include "compiler/ops/kit/formula.h"
#include "compiler/ops/kit/lookup.h"
#include "compiler/ops/kit/running.h"

enum { BLOCK_BITS = 5, BLOCK = 1 << BLOCK_BITS, MAX_DIGIT_BITS = 5 };

/* Constant keys beyond this many are sorted on the device too, to keep compiling short. */
enum { MAX_FOLDED_KEYS = 1 << 14 };

/* An entry is a key and a place side by side, so that one write moves both. */
enum { KEY, PLACE, FIELDS };

static npu_value *field_of(npu_lowering *l, const npu_value *entries, int field)
{
    return npu_ops_squeeze(l, npu_value_slice(l, entries, 2, field, 1), 1U << 2);
}

/* From [list][key] to [list][entry][field], in whole blocks. The keys that are added stay last. */
static npu_value *entries_of(npu_lowering *l, npu_value *keys)
{
    int64_t lists = keys->shape.dims[0], count = keys->shape.dims[1];
    int64_t length = npu_round_up(count, BLOCK);
    npu_value *entries =
        npu_value_new(l, NPU_I32, &NPU_DIMS(lists, length, FIELDS), npu_order_row_major());
    npu_value_storage(l, entries)->varies = npu_value_count(keys) > MAX_FOLDED_KEYS;
    npu_value *own = field_of(l, entries, KEY);
    npu_value *added = npu_value_slice(l, own, 1, count, length - count);
    npu_value_store(l, npu_value_slice(l, own, 1, 0, count), keys);
    npu_value_store(l, added,
                    npu_value_broadcast(l, npu_value_scalar(l, NPU_I32, -1), &added->shape));
    npu_value_store(l, field_of(l, entries, PLACE),
                    npu_value_broadcast(l, npu_value_positions(l, length, 1, 2), &own->shape));
    return entries;
}

/* For each bound, how many tags of its block are below it. All are [list][block][...]. */
static npu_value *count_below(npu_lowering *l, npu_value *tags, npu_value *bounds)
{
    npu_value *is_below = npu_value_binary(l, NPU_IR_LT, npu_ops_unsqueeze(l, tags, 2),
                                           npu_ops_unsqueeze(l, bounds, 3));
    return npu_ops_squeeze(l, npu_value_reduce(l, is_below, 1U << 3, NPU_IR_ADD), 1U << 3);
}

/* [list][block][digit]: what takes an entry from its rank in the block to its rank in the list. */
static npu_value *offsets_of(npu_lowering *l, npu_value *tags, int64_t digits)
{
    npu_value *bounds = npu_value_progression(l, (npu_progression){NPU_I32, digits + 1, 0, BLOCK});
    npu_value *below =
        count_below(l, tags, npu_value_reshape(l, bounds, &NPU_DIMS(1, 1, digits + 1)));
    npu_value *firsts = npu_value_slice(l, below, 2, 0, digits);
    npu_value *counts = npu_ops_move_axis(
        l, npu_value_binary(l, NPU_IR_SUB, npu_value_slice(l, below, 2, 1, digits), firsts), 2, 1);
    npu_value *starts =
        npu_ops_running(l, npu_ops_merge_axes(l, counts, 1, 3), 1, NPU_IR_ADD, true, false);
    starts = npu_ops_move_axis(l, npu_value_reshape(l, starts, &counts->shape), 1, 2);
    return npu_value_materialize_as(l, npu_value_binary(l, NPU_IR_SUB, starts, firsts),
                                    npu_order_row_major());
}

static npu_value *order_by_digit(npu_lowering *l, npu_value *entries, int shift, int bits)
{
    npu_shape shape = NPU_DIMS(entries->shape.dims[0], entries->shape.dims[1] / BLOCK, BLOCK);
    npu_term *key = npu_value_reshape(l, field_of(l, entries, KEY), &shape)->term;
    npu_term *digit = OP2(AND, OP2(SHRU, key, WHOLE(shift)), WHOLE((1 << bits) - 1));
    /* A tag is a digit and a place in the block, so no two are equal. */
    npu_term *tag = OP2(OR, OP2(SHL, digit, WHOLE(BLOCK_BITS)),
                        npu_value_term(l, npu_value_positions(l, BLOCK, 2, 3), &shape));
    npu_value *tags = npu_value_share(l, npu_value_of(l, NPU_I32, &shape, tag));
    npu_value *offsets = npu_ops_gather_elements(l, offsets_of(l, tags, 1 << bits),
                                                 npu_value_of(l, NPU_I32, &shape, digit), 2);
    npu_value *ranks = npu_value_binary(l, NPU_IR_ADD, count_below(l, tags, tags), offsets);
    ranks = npu_ops_unsqueeze(l, npu_ops_merge_axes(l, ranks, 1, 3), 2);
    return npu_ops_scatter(l, entries, ranks, entries, 1);
}

npu_sorted npu_radix_sort(npu_lowering *l, npu_value *keys, int axis, int bits)
{
    int last = keys->shape.rank - 1;
    int64_t count = keys->shape.dims[axis];
    keys = npu_ops_move_axis(l, keys, axis, last);
    npu_value *entries = entries_of(l, npu_ops_merge_axes(l, keys, 0, last));
    for (int done = 0; done < bits;) {
        int digit_bits = (int)npu_ceil_div(bits - done, npu_ceil_div(bits - done, MAX_DIGIT_BITS));
        entries = order_by_digit(l, entries, done, digit_bits);
        done += digit_bits;
    }
    npu_value *fields[FIELDS];
    for (int i = 0; i < FIELDS; i++) {
        npu_value *field = npu_value_slice(l, field_of(l, entries, i), 1, 0, count);
        fields[i] = npu_ops_move_axis(l, npu_value_reshape(l, field, &keys->shape), last, axis);
    }
    return (npu_sorted){fields[KEY], fields[PLACE]};
}
