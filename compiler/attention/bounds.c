#include "compiler/attention/bounds.h"

#include <float.h>
#include <math.h>

/* Up to this size a double holds every whole number, with room for sums. */
#define LARGEST_LINEAR 0x1p48

npu_element npu_bounded(double low, double high)
{
    if (isnan(low) || isnan(high))
        return (npu_element){-INFINITY, .high = INFINITY};
    return (npu_element){low, high, low == high && fabs(low) < LARGEST_LINEAR, .offset = low};
}

npu_element npu_exactly(double value)
{
    return npu_bounded(value, value);
}

npu_element npu_anything(npu_dtype type)
{
    double most = npu_dtype_is_float(type) ? INFINITY : 0x1p64;
    return type == NPU_BOOL ? npu_bounded(0, 1) : npu_bounded(-most, most);
}

static void range_of(const npu_domain *in, int variable, double *low, double *high)
{
    *low = variable == NPU_AT_GROWTH ? (double)-in->most : 0;
    *high = variable == NPU_AT_GROWTH ? 0 : (double)in->question->scores.dims[variable] - 1;
}

/* The same, with the key's variable standing for its lead. */
static npu_element by_lead(const npu_domain *in, npu_element x)
{
    const int64_t *dims = in->question->scores.dims;
    double factor = x.factors[NPU_AT_KEY];
    x.offset += factor * (double)(dims[NPU_AT_KEY] - dims[NPU_AT_QUERY]);
    x.factors[NPU_AT_QUERY] += factor;
    x.factors[NPU_AT_GROWTH] += in->question->keys_grow ? factor : 0;
    return x;
}

static npu_element with_bounds(const npu_domain *in, npu_element x, const npu_leads *leads)
{
    x.low = x.high = x.offset;
    for (int v = 0; v < NPU_COORDINATES; v++) {
        double low, high, factor = x.factors[v];
        range_of(in, v, &low, &high);
        if (leads && v == NPU_AT_KEY) {
            low = (double)leads->first;
            high = (double)leads->last;
        }
        x.low += factor * (factor > 0 ? low : high);
        x.high += factor * (factor > 0 ? high : low);
    }
    return x;
}

/* Both the key's own range and that of its lead bound it. */
static npu_element settled(const npu_domain *in, npu_element x)
{
    x = with_bounds(in, x, NULL);
    if (x.factors[NPU_AT_KEY] != 0) {
        npu_element other = with_bounds(in, by_lead(in, x), &in->question->leads);
        x.low = fmax(x.low, other.low);
        x.high = fmin(x.high, other.high);
    }
    x.is_linear = fmax(-x.low, x.high) < LARGEST_LINEAR;
    return x;
}

npu_element npu_linear(const npu_domain *in, double offset, npu_coordinate variable, double factor)
{
    npu_element x = {.offset = offset};
    double low, high;
    range_of(in, (int)variable, &low, &high);
    x.factors[variable] = low < high ? factor : 0;
    return settled(in, x);
}

bool npu_is_same(npu_element a, npu_element b)
{
    bool is = a.is_linear && b.is_linear && a.offset == b.offset;
    for (int v = 0; is && v < NPU_COORDINATES; v++)
        is = a.factors[v] == b.factors[v];
    return is || (a.low == a.high && npu_element_is(b, a.low));
}

npu_element npu_either(npu_element a, npu_element b)
{
    return npu_is_same(a, b) ? a : npu_bounded(fmin(a.low, b.low), fmax(a.high, b.high));
}

/* A mask's minus infinity wins over whatever it is added to. */
npu_element npu_sum(const npu_domain *in, npu_element a, npu_element b)
{
    if (a.high == -INFINITY || b.high == -INFINITY)
        return npu_exactly(-INFINITY);
    if (!a.is_linear || !b.is_linear)
        return npu_bounded(a.low + b.low, a.high + b.high);
    a.offset += b.offset;
    for (int v = 0; v < NPU_COORDINATES; v++)
        a.factors[v] += b.factors[v];
    return settled(in, a);
}

npu_element npu_difference(const npu_domain *in, npu_element a, npu_element b)
{
    return npu_sum(in, a, npu_multiple(in, b, npu_exactly(-1)));
}

npu_element npu_multiple(const npu_domain *in, npu_element a, npu_element b)
{
    npu_element x = b.low == b.high ? a : b, by = b.low == b.high ? b : a;
    if (x.is_linear && by.is_linear && by.low == by.high && by.low == floor(by.low)) {
        x.offset *= by.low;
        for (int v = 0; v < NPU_COORDINATES; v++)
            x.factors[v] *= by.low;
        return settled(in, x);
    }
    double corners[] = {a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high};
    npu_element y = npu_exactly(corners[0]);
    for (int i = 1; i < 4; i++)
        y = npu_either(y, npu_exactly(corners[i]));
    return y;
}

/* Rounds outwards by more than any float type does, unless the type holds the number. */
static double rounded(double x, npu_dtype type, double outwards)
{
    double largest = type == NPU_F16 ? 65504 : FLT_MAX;
    if (fabs(x) > largest * (1 + 0x1p-10))
        return copysign(INFINITY, x);
    if (type == NPU_F32 || type == NPU_F64)
        return (float)x;
    int exponent;
    double digits = ldexp(frexp(x, &exponent), type == NPU_F16 ? 11 : 8);
    return digits == floor(digits) ? x : x + outwards * fabs(x) * 0x1p-7;
}

npu_element npu_converted(npu_element x, npu_dtype type)
{
    double size = fmax(-x.low, x.high);
    if (type == NPU_BOOL)
        return npu_bounded(x.low > 0 || x.high < 0, size != 0);
    bool is_whole = x.is_linear && x.offset == floor(x.offset);
    if (npu_dtype_is_float(type)) {
        bool is_held = is_whole && size <= (npu_dtype_bytes(type) > 2 ? 0x1p24 : 0x1p8);
        return is_held ? x : npu_bounded(rounded(x.low, type, -1), rounded(x.high, type, 1));
    }
    bool is_signed = type == NPU_I8 || type == NPU_I16 || type == NPU_I32 || type == NPU_I64;
    if (size > ldexp(1, 8 * npu_dtype_bytes(type) - 1) - 1 || (x.low < 0 && !is_signed))
        return npu_anything(type);
    return is_whole ? x : npu_bounded(trunc(x.low), trunc(x.high));
}

bool npu_follows_lead(const npu_domain *in, npu_element x, double *factor, double *offset)
{
    bool follows = x.is_linear && x.factors[NPU_AT_KEY] != 0;
    x = by_lead(in, x);
    for (int v = 0; follows && v < NPU_COORDINATES; v++) {
        double low, high;
        range_of(in, v, &low, &high);
        follows = v == NPU_AT_KEY || x.factors[v] == 0 || low == high;
    }
    *factor = x.factors[NPU_AT_KEY];
    *offset = x.offset;
    return follows;
}

void npu_ask_for_split(const npu_domain *in, double lead)
{
    npu_question *q = in->question;
    if (q->has_split || lead <= (double)q->leads.first || lead > (double)q->leads.last)
        return;
    q->has_split = true;
    q->split = (int64_t)lead;
}

npu_element npu_is_at_least(const npu_domain *in, npu_element a, npu_element b)
{
    if (!a.is_linear || !b.is_linear)
        return isinf(a.high - a.low) || isinf(b.high - b.low) /* one may be NaN */
                   ? npu_anything(NPU_BOOL)
                   : npu_bounded(a.low >= b.high, a.high >= b.low);
    npu_element excess = npu_difference(in, a, b);
    double factor, offset;
    if (npu_follows_lead(in, excess, &factor, &offset))
        npu_ask_for_split(in, factor > 0 ? ceil(-offset / factor) : floor(-offset / factor) + 1);
    return npu_bounded(excess.low >= 0, excess.high >= 0);
}

npu_element npu_is_equal(const npu_domain *in, npu_element a, npu_element b)
{
    npu_element above = npu_is_at_least(in, a, b), below = npu_is_at_least(in, b, a);
    return npu_bounded(fmin(above.low, below.low), fmin(above.high, below.high));
}

npu_element npu_negated(npu_element x)
{
    return npu_bounded(1 - x.high, 1 - x.low);
}
