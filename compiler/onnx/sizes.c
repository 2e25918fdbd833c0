#include "compiler/onnx/sizes.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "compiler/onnx/node.h"

enum { MAX_DEPTH = 32 };
/* Up to here a double holds every whole number. */
#define LARGEST 9007199254740992.0

typedef struct {
    npu_lowering *l;
    const char *formula, *what, *next;
    int depth;
} parser;

static _Noreturn void refuse(const parser *p, const char *why)
{
    NPU_INVALID(p->l, "'%s' is '%.200s': %s", p->what, p->formula, why);
}

static bool accept(parser *p, char character)
{
    while (isspace((unsigned char)*p->next))
        p->next++;
    bool found = *p->next == character;
    p->next += found && character;
    return found;
}

static void expect(parser *p, char character)
{
    if (!accept(p, character))
        refuse(p, npu_format(p->l->scope, "expected '%c' at '%.20s'", character, p->next));
}

static double checked(const parser *p, double value)
{
    if (!(fabs(value) < LARGEST))
        refuse(p, "it divides by zero, or passes 2^53");
    return value;
}

/* N for a name that is the stem and N, or else -1. */
static long numbered(const char *name, const char *stem)
{
    size_t length = strlen(stem);
    if (strncmp(name, stem, length) != 0 || !isdigit((unsigned char)name[length]))
        return -1;
    char *end;
    long number = strtol(name + length, &end, 10);
    return *end ? -1 : number;
}

const npu_value *npu_size_operand(npu_lowering *l, const char *name)
{
    long input = numbered(name, "input"), output = numbered(name, "output");
    const npu_value *value = input >= 0 && input < l->input_count      ? l->inputs[input]
                             : output >= 0 && output < l->output_count ? l->outputs[output]
                                                                       : NULL;
    if (!value)
        NPU_INVALID(l,
                    "'%.80s' is not an integer attribute, an input (input0 to input%d) or an "
                    "output whose shape is known by then",
                    name, l->input_count - 1);
    return value;
}

static double sum(parser *p);

static double function(parser *p, const char *name)
{
    double a = sum(p);
    expect(p, ',');
    double b = sum(p);
    expect(p, ')');
    if (strcmp(name, "round_up") == 0)
        return checked(p, ceil(a / b) * b);
    if (strcmp(name, "min") != 0 && strcmp(name, "max") != 0)
        refuse(p, "its functions may be round_up, min and max");
    return strcmp(name, "min") == 0 ? fmin(a, b) : fmax(a, b);
}

static double named(parser *p, const char *name)
{
    if (accept(p, '('))
        return function(p, name);
    const Onnx__AttributeProto *attribute = NPU_ATTR(p->l, name, INT);
    if (attribute)
        return checked(p, (double)attribute->i);
    const npu_shape *shape = &npu_size_operand(p->l, name)->shape;
    if (!accept(p, '['))
        return (double)npu_shape_count(shape);
    double axis = sum(p);
    expect(p, ']');
    if (axis < -shape->rank || axis >= shape->rank)
        refuse(p, npu_format(p->l->scope, "%s has %d dimensions", name, shape->rank));
    return (double)shape->dims[(int)axis + (axis < 0 ? shape->rank : 0)];
}

static double atom(parser *p)
{
    double value;
    if (accept(p, '(')) {
        value = sum(p);
        expect(p, ')');
        return value;
    }
    const char *start = p->next;
    if (isdigit((unsigned char)*start)) {
        p->next = npu_read_real(start, &value);
        if (!p->next || value != floor(value))
            refuse(p, "its numbers must be whole");
        return checked(p, value);
    }
    while (isalnum((unsigned char)*p->next) || *p->next == '_')
        p->next++;
    if (p->next == start)
        refuse(p, npu_format(p->l->scope, "expected a number or a name at '%.20s'", start));
    return named(p, npu_format(p->l->scope, "%.*s", (int)(p->next - start), start));
}

static double factor(parser *p)
{
    if (++p->depth > MAX_DEPTH)
        refuse(p, "it is nested too deeply");
    double value = accept(p, '-') ? -factor(p) : atom(p);
    p->depth--;
    return value;
}

static double product(parser *p)
{
    double value = factor(p);
    for (;;) {
        value = checked(p, value);
        if (accept(p, '*'))
            value *= factor(p);
        else if (accept(p, '/'))
            value = floor(value / factor(p));
        else if (accept(p, '%'))
            value = fmod(value, factor(p));
        else
            return value;
    }
}

static double sum(parser *p)
{
    double value = product(p);
    for (;;) {
        value = checked(p, value);
        if (accept(p, '+'))
            value += product(p);
        else if (accept(p, '-'))
            value -= product(p);
        else
            return value;
    }
}

int64_t npu_size_of(npu_lowering *l, const char *formula, const char *what, int64_t least,
                    int64_t most)
{
    parser p = {l, formula, what, .next = formula};
    int64_t value = (int64_t)sum(&p);
    if (!accept(&p, '\0'))
        refuse(&p, npu_format(l->scope, "expected an operator at '%.20s'", p.next));
    if (value < least || value > most)
        refuse(&p, npu_format(l->scope, "that is %" PRId64 "; expected %" PRId64 " to %" PRId64,
                              value, least, most));
    return value;
}
