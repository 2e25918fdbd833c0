#include "compiler/graph/dimension.h"

#include <inttypes.h>

#include "base/math.h"

typedef const npu_dimension *dimension;

static npu_graph *outermost(npu_graph *graph)
{
    while (graph->outer)
        graph = graph->outer;
    return graph;
}

/* The one that is like `wanted`, whichever node asked for it first. */
static dimension intern(npu_dimension wanted)
{
    npu_graph *graph = wanted.graph = outermost(wanted.graph);
    npu_text key = {.scope = graph->scope};
    npu_text_printf(&key, "%d %" PRId64 " %" PRId64 " %" PRId64 " %p %p %p", wanted.kind,
                    wanted.least, wanted.most, wanted.number, (const void *)wanted.a,
                    (const void *)wanted.b, (void *)wanted.edge);
    for (size_t i = 0; i < wanted.summands.count; i++) {
        npu_summand summand = wanted.summands.items[i];
        npu_text_printf(&key, " %" PRId64 "*%zu", summand.factor, summand.of->id);
        wanted.is_assumed |= summand.of->is_assumed;
    }
    wanted.is_assumed |= (wanted.a && wanted.a->is_assumed) || (wanted.b && wanted.b->is_assumed);
    wanted.id = graph->dimensions.count;
    void **place = npu_names_place(graph->scope, &graph->dimensions, key.data);
    if (!*place)
        *place = npu_copy(graph->scope, &wanted, 1, sizeof wanted);
    return *place;
}

static npu_dimension binary(npu_dimension_kind kind, dimension a, dimension b, int64_t least,
                            int64_t most)
{
    return (npu_dimension){a->graph, kind, .least = least, .most = most, .a = a, .b = b};
}

static npu_dimension commuting(npu_dimension_kind kind, dimension a, dimension b, int64_t least,
                               int64_t most)
{
    return a->id < b->id ? binary(kind, a, b, least, most) : binary(kind, b, a, least, most);
}

dimension npu_dimension_number(npu_graph *graph, int64_t number)
{
    return intern((npu_dimension){graph, .least = number, .most = number, .number = number});
}

dimension npu_dimension_element(npu_edge *edge, int64_t place)
{
    return intern(
        (npu_dimension){edge->graph, NPU_DIMENSION_ELEMENT, .least = npu_dtype_min(edge->type),
                        .most = npu_dtype_max(edge->type), .number = place, .edge = edge});
}

dimension npu_dimension_count(npu_edge *edge, int64_t most)
{
    return intern((npu_dimension){edge->graph, NPU_DIMENSION_COUNT, .most = most, .edge = edge});
}

/* Arithmetic wraps, as the device's does. What may wrap can be anything. */
static int64_t wrapped(int64_t a, int64_t factor, int64_t b)
{
    return (int64_t)((uint64_t)a + (uint64_t)factor * (uint64_t)b);
}

static bool add_overflows(int64_t *total, int64_t factor, int64_t b)
{
    return __builtin_mul_overflow(factor, b, &b) || __builtin_add_overflow(*total, b, total);
}

static bool is_unbounded(dimension a)
{
    return a->least == INT64_MIN && a->most == INT64_MAX;
}

static npu_dimension as_sum(dimension a)
{
    npu_dimension sum = {.graph = a->graph};
    if (a->kind == NPU_DIMENSION_SUM)
        return *a;
    NPU_PUSH(a->graph->scope, &sum.summands, (npu_summand){1, a});
    return sum;
}

static dimension finish_sum(npu_dimension sum)
{
    if (sum.summands.count == 1 && sum.summands.items->factor == 1 && !sum.number)
        return sum.summands.items->of;
    bool wraps = false;
    sum.least = sum.most = sum.number;
    for (size_t i = 0; i < sum.summands.count; i++) {
        npu_summand s = sum.summands.items[i];
        wraps |= add_overflows(&sum.least, s.factor, s.factor > 0 ? s.of->least : s.of->most);
        wraps |= add_overflows(&sum.most, s.factor, s.factor > 0 ? s.of->most : s.of->least);
    }
    sum.least = wraps ? INT64_MIN : sum.least;
    sum.most = wraps ? INT64_MAX : sum.most;
    return intern(sum);
}

dimension npu_dimension_add(dimension a, int64_t factor, dimension b)
{
    npu_dimension x = as_sum(a), y = as_sum(b);
    npu_dimension sum = {a->graph, .number = wrapped(x.number, factor, y.number)};
    for (size_t i = 0, j = 0; i < x.summands.count || j < y.summands.count;) {
        size_t left = i < x.summands.count ? x.summands.items[i].of->id : SIZE_MAX;
        size_t right = j < y.summands.count ? y.summands.items[j].of->id : SIZE_MAX;
        npu_summand next =
            left <= right ? x.summands.items[i++] : (npu_summand){0, y.summands.items[j].of};
        if (right <= left)
            next.factor = wrapped(next.factor, factor, y.summands.items[j++].factor);
        if (next.factor)
            NPU_PUSH(a->graph->scope, &sum.summands, next);
    }
    return finish_sum(sum);
}

dimension npu_dimension_offset(dimension a, int64_t number)
{
    return npu_dimension_add(a, 1, npu_dimension_number(a->graph, number));
}

static dimension scaled(dimension a, int64_t factor)
{
    return npu_dimension_add(npu_dimension_number(a->graph, 0), factor, a);
}

static bool is_multiple(dimension a)
{
    return a->summands.count == 1 && !a->number;
}

dimension npu_dimension_product(dimension a, dimension b)
{
    if (npu_dimension_is_number(b))
        return scaled(a, b->number);
    if (is_multiple(b))
        return scaled(npu_dimension_product(a, b->summands.items->of), b->summands.items->factor);
    if (npu_dimension_is_number(a) || is_multiple(a))
        return npu_dimension_product(b, a);
    int64_t least = INT64_MAX, most = INT64_MIN;
    for (int corner = 0; corner < 4; corner++) {
        int64_t value = 0;
        bool wraps =
            add_overflows(&value, corner & 1 ? a->most : a->least, corner & 2 ? b->most : b->least);
        least = wraps ? INT64_MIN : npu_min(least, value);
        most = wraps ? INT64_MAX : npu_max(most, value);
    }
    return intern(commuting(NPU_DIMENSION_PRODUCT, a, b, least, most));
}

/* NULL unless the divisor goes into every summand. */
static dimension divided_summands(dimension a, int64_t divisor)
{
    npu_dimension sum = {a->graph, .number = a->number / divisor};
    if (a->kind != NPU_DIMENSION_SUM || is_unbounded(a))
        return NULL;
    for (size_t i = 0; i < a->summands.count; i++) {
        npu_summand s = a->summands.items[i];
        if (s.factor % divisor)
            return NULL;
        NPU_PUSH(a->graph->scope, &sum.summands, (npu_summand){s.factor / divisor, s.of});
    }
    int64_t rest = a->number % divisor;
    if (rest && a->summands.count && a->least < 0)
        return NULL;
    sum.number -= rest < 0 && a->summands.count;
    return finish_sum(sum);
}

dimension npu_dimension_quotient(dimension a, dimension b)
{
    if (npu_dimension_is(b, 1))
        return a;
    dimension exact = npu_dimension_is_number(b) ? divided_summands(a, b->number) : NULL;
    return exact ? exact
                 : intern(binary(NPU_DIMENSION_QUOTIENT, a, b,
                                 a->least / (a->least < 0 ? b->least : b->most),
                                 a->most / (a->most < 0 ? b->most : b->least)));
}

static bool is_at_most(dimension a, dimension b)
{
    return a->most <= b->least ||
           (!is_unbounded(a) && !is_unbounded(b) && npu_dimension_add(b, -1, a)->least >= 0);
}

bool npu_dimension_never_exceeds(dimension a, dimension b)
{
    npu_dimension gap = as_sum(npu_dimension_add(b, -1, a));
    for (size_t i = 0; i < gap.summands.count; i++) {
        npu_summand s = gap.summands.items[i];
        if (s.of->is_assumed && (s.factor < 0 || s.of->kind != NPU_DIMENSION_CHECKED))
            return false;
    }
    return is_at_most(a, b);
}

/* Leaving `dropped` out must not leave out the check that the order rests on. */
static bool is_ordered(dimension low, dimension high, dimension dropped)
{
    return dropped->is_assumed ? npu_dimension_never_exceeds(low, high) : is_at_most(low, high);
}

dimension npu_dimension_min(dimension a, dimension b)
{
    if (is_ordered(a, b, b) || is_ordered(b, a, a))
        return is_ordered(a, b, b) ? a : b;
    return intern(
        commuting(NPU_DIMENSION_MIN, a, b, npu_min(a->least, b->least), npu_min(a->most, b->most)));
}

dimension npu_dimension_max(dimension a, dimension b)
{
    if (is_ordered(a, b, a) || is_ordered(b, a, b))
        return is_ordered(a, b, a) ? b : a;
    return intern(
        commuting(NPU_DIMENSION_MAX, a, b, npu_max(a->least, b->least), npu_max(a->most, b->most)));
}

static npu_dimension check(npu_node *node, dimension a, int64_t least, int64_t most,
                           const char *what, const char *advice)
{
    /* One that always fails still needs a range. */
    int64_t low = npu_min(npu_max(least, a->least), most);
    npu_dimension checked =
        binary(NPU_DIMENSION_CHECKED, a, NULL, low, npu_max(npu_min(most, a->most), low));
    checked.node = node;
    checked.trap = (npu_trap){
        npu_format(node->scope, "%s is ", what), NPU_SHOW_SIGNED,
        npu_format(node->scope, "; expected %" PRId64 " to %" PRId64 "%s", least, most, advice)};
    return checked;
}

dimension npu_dimension_checked(npu_node *node, dimension a, int64_t least, int64_t most,
                                const char *what)
{
    return a->least >= least && a->most <= most ? a : intern(check(node, a, least, most, what, ""));
}

static const char *limit_key(dimension a)
{
    return npu_format(a->graph->scope, "limit of %zu", a->id);
}

dimension npu_dimension_limited(npu_node *node, dimension a, int64_t most)
{
    npu_dimension limited = check(node, a, 0, most, "its size", ", which --max-size sets");
    limited.is_assumed = true;
    dimension result = intern(limited);
    void **place = npu_names_place(node->scope, &a->graph->dimensions, limit_key(a));
    *place = *place ? *place : (void *)result;
    return result;
}

dimension npu_dimension_as_limited(dimension a)
{
    return npu_names_find(&a->graph->dimensions, limit_key(a));
}

dimension npu_dimension_provided(npu_node *node, dimension a, dimension zero, const char *message)
{
    npu_dimension provided = binary(NPU_DIMENSION_PROVIDED, a, zero, a->least, a->most);
    provided.node = node;
    provided.trap = (npu_trap){message, NPU_SHOW_NOTHING, ""};
    return npu_dimension_is(zero, 0) ? a : intern(provided);
}

static bool absorbs(dimension whole, dimension part)
{
    if (whole == part)
        return true;
    if (part->kind == NPU_DIMENSION_BROADCAST && absorbs(whole, part->a) && absorbs(whole, part->b))
        return true;
    return whole->kind == NPU_DIMENSION_BROADCAST && part->kind != NPU_DIMENSION_BROADCAST &&
           (absorbs(whole->a, part) || absorbs(whole->b, part));
}

dimension npu_dimension_broadcast(npu_node *node, dimension a, dimension b)
{
    if (absorbs(a, b) || absorbs(b, a))
        return absorbs(a, b) ? a : b;
    int64_t most = npu_min(a->most, b->most);
    most = npu_max(most, npu_dimension_may_be(b, 1) ? a->most : 0);
    most = npu_max(most, npu_dimension_may_be(a, 1) ? b->most : 0);
    npu_dimension common =
        commuting(NPU_DIMENSION_BROADCAST, a, b, npu_min(a->least, b->least), most);
    common.node = node;
    common.trap = (npu_trap){"the sizes of its inputs do not broadcast", NPU_SHOW_NOTHING, ""};
    return intern(common);
}

typedef NPU_VEC(dimension) dimensions;

static void push_new(dimensions *seen, dimension a)
{
    for (size_t i = 0; a && i < seen->count; i++)
        if (seen->items[i] == a)
            return;
    if (a)
        NPU_PUSH(a->graph->scope, seen, a);
}

void npu_dimension_sources(dimension a, npu_edges *sources)
{
    dimensions seen = {0};
    push_new(&seen, a);
    for (size_t n = 0; n < seen.count; n++) {
        dimension next = seen.items[n];
        push_new(&seen, next->a);
        push_new(&seen, next->b);
        for (size_t i = 0; i < next->summands.count; i++)
            push_new(&seen, next->summands.items[i].of);
        bool is_new = next->edge != NULL;
        for (size_t i = 0; is_new && i < sources->count; i++)
            is_new = sources->items[i] != next->edge;
        if (is_new)
            NPU_PUSH(a->graph->scope, sources, next->edge);
    }
}
