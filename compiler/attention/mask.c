/* Tiles that no query sees are skipped, so the mask must be proved when compiling. What depends on
 * an input is still applied on the device, as one number for each key where that is enough.
 *
 * A query may see no key at all, as left padding does, and gets what the file computes. Under minus
 * infinity that is NaN, or zeros after an IsNaN guard or in an Attention. Under a finite number it
 * is the mean of all the values, even of later tokens. Tiles are then skipped only if each query
 * provably sees its own key, or if there are many queries and no past, and the mean is put in
 * afterwards. */
#include "compiler/attention/mask.h"

#include <math.h>

#include "base/math.h"
#include "compiler/ops/kit/heads.h"

enum { MOST_STRETCHES = 8 };
/* With fewer queries, skipping saves less than the mean of the values costs. */
enum { MANY_QUERIES = 128 };
enum { PAD_WITH_AXES = 18 }; /* the opset */

/* A key whose mask is at most the first has no weight beside one whose mask is at least the second.
 */
#define HIDDEN (-1e4)
#define PLAINLY_SEEN (-1e2)

/* So that it broadcasts to the attention's scores as it did to those of its own node. */
static npu_edge *aligned(npu_node *whole, const npu_attention *a, const npu_masking *masking)
{
    npu_shape own = masking->with->shape, all = *masking->scores;
    const int64_t *to = a->scores.dims;
    int64_t keys = own.rank > 0 ? own.dims[own.rank - 1] : 1;
    int64_t queries = own.rank > 1 ? own.dims[own.rank - 2] : 1;
    if (all.rank == 4 && all.dims[0] == to[0])
        return masking->with;
    if (npu_shape_count(&own) == queries * keys)
        return npu_part_reshape(whole, masking->with, NPU_DIMS(1, 1, queries, keys));
    all.dims[all.rank - 2] = queries;
    all.dims[all.rank - 1] = keys;
    npu_edge *spread = NPU_OP(whole, "Expand", masking->with, npu_part_list(whole, all));
    return npu_part_reshape(whole, spread, NPU_DIMS(to[0], to[1], queries, keys));
}

static npu_edge *number(npu_node *whole, double value)
{
    return npu_part_number(whole, NPU_F32, (float)value);
}

void npu_join_masks(npu_node *whole, npu_attention *a)
{
    for (const npu_masking *m = a->maskings.items; m < NPU_END(a->maskings); m++) {
        if (m->kind == NPU_ADDS) {
            npu_edge *with = aligned(whole, a, m);
            /* One float16 mask is exact as it is. */
            if (m->with->type != NPU_F32 && a->maskings.count > 1)
                with = npu_part_cast(whole, with, NPU_F32);
            with = m->number < 0 ? NPU_OP(whole, "Neg", with) : with;
            a->mask = npu_part_add(whole, with, a->mask);
            continue;
        }
        npu_edge *with = m->with ? aligned(whole, a, m) : NULL;
        npu_edge *so_far = a->mask ? a->mask : number(whole, 0), *other = number(whole, m->number);
        a->mask = m->kind == NPU_SCALES     ? NPU_OP(whole, "Mul", so_far, other)
                  : m->kind == NPU_RAISES   ? NPU_OP(whole, "Max", so_far, other)
                  : m->kind == NPU_KEEPS_IF ? NPU_OP(whole, "Where", with, so_far, other)
                                            : NPU_OP(whole, "Where", with, other, so_far);
    }
}

/* Neighbouring leads, and what the mask adds to their scores. */
typedef struct {
    npu_leads leads;
    npu_element added;
} stretch;

typedef struct {
    npu_prover *p;
    npu_edge *mask;
    npu_question question;
    stretch stretches[MOST_STRETCHES];
    int count;
} survey;

static void survey_leads(survey *s, npu_leads leads)
{
    s->count = 0;
    for (npu_leads next = leads; next.first <= leads.last;) {
        s->question.leads = next;
        s->question.has_split = false;
        npu_element x = npu_prove_at_scores(s->p, s->mask, &s->question);
        if (s->question.has_split && x.low != x.high && s->count < MOST_STRETCHES - 1) {
            next.last = s->question.split - 1;
            continue;
        }
        if (s->mask->type == NPU_BOOL)
            x = (npu_element){x.low != 0 ? 0 : -INFINITY, .high = x.high != 0 ? 0 : -INFINITY};
        s->stretches[s->count++] = (stretch){next, x};
        next = (npu_leads){next.last + 1, leads.last};
    }
}

/* Of all those stretches that have one of the leads. */
static npu_element added_to(const survey *s, npu_leads leads)
{
    npu_element all = {INFINITY, .high = -INFINITY};
    for (const stretch *at = s->stretches; at < s->stretches + s->count; at++) {
        if (npu_max(at->leads.first, leads.first) > npu_min(at->leads.last, leads.last))
            continue;
        all.low = fmin(all.low, at->added.low);
        all.high = fmax(all.high, at->added.high);
    }
    return all;
}

/* The leads that must be computed. A finite mask hides a key only from a query that sees another:
 * one that sees none weighs them all, even the later ones. */
static npu_leads leads_with_weight(const survey *s, npu_leads all)
{
    const int64_t *dims = s->question.scores.dims;
    npu_element own = added_to(s, (npu_leads){0, 0});
    bool sees_itself = dims[NPU_AT_KEY] >= dims[NPU_AT_QUERY] && own.low >= PLAINLY_SEEN;
    double hidden = sees_itself ? HIDDEN : -INFINITY;
    if (added_to(s, (npu_leads){1, all.last}).high > hidden)
        return all;
    npu_leads kept = {all.first, 0};
    for (const stretch *at = s->stretches; at->leads.last < 0 && at->added.high <= hidden; at++)
        kept.first = at->leads.last + 1;
    return kept;
}

/* As it would be if all the padding's elements had that value. */
static survey supposing(survey s, npu_leads leads, bool value)
{
    s.question.supposed = s.question.padding;
    s.question.supposition = value;
    survey_leads(&s, leads);
    return s;
}

static npu_element added_if(const survey *s, npu_leads leads, bool value)
{
    survey supposed = supposing(*s, leads, value);
    return added_to(&supposed, leads);
}

static bool is_all(const survey *s, npu_leads leads, double value)
{
    return leads.first > leads.last || npu_element_is(added_to(s, leads), value);
}

/* Where padding and positions hide by one number in which every score is lost, a query that sees no
 * key gives the mean of all the values. If that is added afterwards, the rest may be skipped. */
static bool take_as_average(const survey *s, npu_leads all, npu_attention *a)
{
    const int64_t *dims = a->scores.dims;
    if (!s->question.padding || a->is_causal || dims[NPU_AT_QUERY] < MANY_QUERIES ||
        dims[NPU_AT_KEY] != dims[NPU_AT_QUERY] ||
        (a->of[NPU_KEY].past && npu_edge_count(a->of[NPU_KEY].past)))
        return false;
    npu_element padded = added_if(s, all, false);
    survey real = supposing(*s, all, true);
    npu_leads kept = leads_with_weight(&real, all);
    double hidden = padded.low;
    if (padded.high != hidden || !isfinite(hidden) || hidden > NPU_ABSORBING || kept.last ||
        !is_all(&real, kept, 0) || !is_all(&real, (npu_leads){1, all.last}, hidden) ||
        !is_all(&real, (npu_leads){all.first, kept.first - 1}, hidden))
        return false;
    a->mask = s->question.padding;
    a->is_causal = a->is_guarded = a->averages = true;
    a->window = kept.first > all.first ? 1 - kept.first : 0;
    return true;
}

npu_edge *npu_average_for_blind(npu_node *whole, const npu_attention *a, npu_edge *values,
                                npu_edge *y)
{
    const int64_t *v = values->shape.dims, keys = v[2], samples = npu_edge_count(a->mask) / keys;
    npu_edge *real = npu_part_reshape(whole, a->mask, NPU_DIMS(samples, 1, 1, keys, 1));
    npu_edge *seen =
        NPU_OP(whole, "CumSum", npu_part_cast(whole, real, NPU_I32), npu_part_whole(whole, 3));
    if (a->window) {
        npu_edge *later = NPU_OP(whole, "Pad", seen, npu_part_list(whole, NPU_DIMS(a->window, 0)),
                                 NULL, NPU_LIST(whole, 3));
        later->producer->opset = PAD_WITH_AXES;
        seen = NPU_OP(whole, "Sub", seen, npu_part_slice(whole, later, 3, 0, keys));
    }
    npu_node *mean = NPU_PART(whole, "ReduceMean", NULL,
                              npu_part_reshape(whole, values, NPU_DIMS(v[0], v[1], 1, keys, v[3])));
    npu_set_dims(mean, "axes", NPU_DIMS(3));
    y = npu_part_reshape(whole, y, NPU_DIMS(v[0], v[1], a->scores.dims[1] / v[1], keys, v[3]));
    return NPU_OP(whole, "Where", npu_part_cast(whole, seen, NPU_BOOL), y, npu_part_result(mean));
}

/* What remains is often only which keys are padding, and that is far smaller. NULL if it is not. */
static npu_edge *padding_mask(npu_node *whole, const survey *s, npu_leads leads)
{
    npu_edge *padding = s->question.padding;
    if (!padding)
        return NULL;
    npu_element set = added_if(s, leads, true), clear = added_if(s, leads, false);
    if (set.low != set.high || clear.low != clear.high)
        return NULL;
    if (set.low == 0 && clear.low == -INFINITY)
        return padding;
    npu_edge *if_set = number(whole, set.low);
    return NPU_OP(whole, "Where", padding, if_set, number(whole, clear.low));
}

void npu_reduce_mask(npu_prover *p, npu_node *whole, npu_attention *a)
{
    if (!a->mask)
        return;
    const int64_t *dims = a->scores.dims;
    npu_leads all = {1 - dims[NPU_AT_KEY], a->is_causal ? 0 : dims[NPU_AT_QUERY] - 1};
    if (a->window)
        all.first = npu_max(all.first, 1 - a->window);
    survey s = {p, a->mask, .question = {a->scores, .keys_grow = a->of[NPU_KEY].past != NULL}};
    survey_leads(&s, all);
    npu_leads kept = leads_with_weight(&s, all);
    if (kept.last > 0 && take_as_average(&s, all, a))
        return;
    a->is_causal |= kept.last < all.last || kept.first > all.first;
    a->window = kept.first > all.first ? 1 - kept.first : a->window;
    if (npu_element_is(added_to(&s, kept), 0)) {
        a->mask = NULL;
        return;
    }
    npu_edge *less = padding_mask(whole, &s, kept);
    const npu_shape *shape = &a->mask->shape;
    if (!less && !s.question.differs_by_query && shape->rank > 1 &&
        shape->dims[shape->rank - 2] > 1)
        less = npu_part_slice(whole, a->mask, shape->rank - 2, 0, 1);
    a->mask = less ? less : a->mask;
}
