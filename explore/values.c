#include "explore/values.h"

#include <gpnpu.h>
#include <math.h>
#include <string.h>

#include "base/elements.h"
#include "hw/hw_settings.h"
#include "runtime/options/options.h"

int gpnpu_sweep_can_vary_option(const char *key)
{
    static const char *const keys[] = {"precision",     "kv_precision",  "weight_block",
                                       "batch_size",    "prompt_tokens", "new_tokens",
                                       "prefill_chunk", "target_fps",    "shape"};
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++)
        if (npu_same_name(key, keys[i]))
            return 1;
    return 0;
}

typedef struct {
    npu_scope *scope;
    const char *key;
    const npu_hw_parameter *parameter; /* NULL for a product or a DRAM device */
    NPU_VEC(const char *) values;
} reading;

typedef struct {
    double first, last, step;
    bool multiplies;
} range;

static _Noreturn void refuse_count(const reading *r)
{
    npu_throw(r->scope, NPU_ERR_UNSUPPORTED,
              "%s has more than %d values, the most points in a sweep; take larger steps", r->key,
              GPNPU_MAX_SWEEP_POINTS);
}

static void add_value(reading *r, const char *text)
{
    npu_hw_settings trial = {0};
    if (npu_same_name(r->key, "shape"))
        npu_check(r->scope, npu_shape_parse(&(npu_shape){0}, text, r->scope->err));
    else if (gpnpu_sweep_can_vary_option(r->key))
        npu_options_set(r->scope, &(gpnpu_options){0}, r->key, text);
    else
        npu_check(r->scope, npu_hw_settings_set(&trial, r->key, text, r->scope->err));
    if (r->values.count == GPNPU_MAX_SWEEP_POINTS)
        refuse_count(r);
    NPU_PUSH(r->scope, &r->values, npu_format(r->scope, "%s", text));
}

static char *trimmed(char *text)
{
    text += strspn(text, " ");
    for (size_t length = strlen(text); length && text[length - 1] == ' ';)
        text[--length] = '\0';
    return text;
}

static double read_quantity(const reading *r, const char *text)
{
    double value;
    if (npu_quantity_parse(&value, r->parameter->quantity, text, r->scope->err) != NPU_OK)
        npu_check(r->scope, npu_error_context(r->scope->err, "%s", r->parameter->key));
    return value;
}

static _Noreturn void refuse_range(const reading *r, const char *item, const char *expected)
{
    npu_throw(r->scope, NPU_ERR_INVALID, "found the range '%s'; expected %s", item, expected);
}

/* A bare step is refused, because other tools put the step second. */
static range read_range(const reading *r, const char *item)
{
    char *rest = npu_format(r->scope, "%s", item);
    char *first = strsep(&rest, ":"), *last = strsep(&rest, ":");
    const char *step = rest ? trimmed(rest) : "";
    if (!*step || !strchr("xX*+", *step))
        refuse_range(r, item, "FIRST:LAST:xFACTOR or FIRST:LAST:+STEP, as in 1:16:x2 or 8:64:+8");
    range found = {read_quantity(r, trimmed(first)), read_quantity(r, trimmed(last)),
                   .multiplies = *step != '+'};
    if (found.first > found.last)
        refuse_range(r, item, "the smaller value first");
    if (found.multiplies) {
        const char *end = npu_read_real(step + 1, &found.step);
        if (!end || *end || found.step <= 1 || found.first <= 0)
            refuse_range(r, item, "a start above 0 and a factor above 1, as in 1:16:x2");
    } else if ((found.step = read_quantity(r, step + 1)) <= 0) {
        refuse_range(r, item, "a step above 0");
    }
    return found;
}

/* So that 0.1 + 0.2 is the 0.3 that a user would type. */
static double without_rounding_noise(double value)
{
    npu_read_real(npu_phrase_of("%.12g", value).text, &value);
    return value;
}

static void add_range(reading *r, const char *item)
{
    range span = read_range(r, item);
    double unit = r->parameter->step, previous = -INFINITY;
    double last = without_rounding_noise(span.last);
    if (!span.multiplies && (last - span.first) / span.step > GPNPU_MAX_SWEEP_POINTS)
        refuse_count(r);
    for (int i = 0; i <= GPNPU_MAX_SWEEP_POINTS; i++) {
        double value = without_rounding_noise(span.multiplies ? span.first * pow(span.step, i)
                                                              : span.first + span.step * i);
        /* A factor such as 1.5 seldom gives a whole number of the parameter's units. */
        if (span.multiplies && i && unit != 0)
            value = round(value / unit) * unit;
        if (value > last)
            return;
        if (value > previous)
            add_value(r, npu_quantity_text(r->parameter->quantity, value).text);
        previous = value;
    }
    refuse_range(r, item, "larger steps");
}

static npu_strings read_values(npu_scope *scope, const char *key, const char *list)
{
    reading r = {.scope = scope, .key = key, .parameter = npu_hw_find(key)};
    /* An option's ranges are of whole numbers, unless it is a rate. */
    const npu_hw_parameter count = {
        .key = key, .quantity = NPU_QUANTITY_COUNT, .step = !npu_same_name(key, "target_fps")};
    if (gpnpu_sweep_can_vary_option(key))
        r.parameter = &count;
    for (char *rest = npu_format(scope, "%s", list); rest;) {
        const char *item = trimmed(strsep(&rest, ","));
        if (!*item)
            npu_throw(scope, NPU_ERR_INVALID,
                      "'%s' has an empty value; expected a list such as 2,4,8", list);
        if (r.parameter && strchr(item, ':'))
            add_range(&r, item);
        else
            add_value(&r, item);
    }
    return (npu_strings){r.values.items, r.values.count};
}

npu_sweep_axis npu_read_axis(npu_scope *scope, const char *key, const char *list)
{
    npu_sweep_axis axis = {npu_format(scope, "%s", key), .is_shape = npu_same_name(key, "shape")};
    const char *equals = axis.is_shape ? strrchr(list, '=') : NULL;
    if (equals) {
        axis.input = npu_format(scope, "%.*s", (int)(equals - list), list);
        list = equals + 1;
    }
    if (axis.is_shape && !strpbrk(list, "xX:"))
        axis.one_shape = npu_format(scope, "%s", list);
    if (axis.one_shape && (!axis.input || strpbrk(list, "[(")))
        axis.values = (npu_strings){npu_copy(scope, &axis.one_shape, 1, sizeof(char *)), 1};
    else
        axis.values = read_values(scope, key, list);
    return axis;
}
