#include "compiler/custom/sizes.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "compiler/graph/node.h"

enum { MAX_DEPTH = 32 };
/* Up to here a double holds every whole number. */
#define LARGEST 9007199254740992.0

typedef struct {
    const npu_node *node;
    const char *formula, *what, *next;
    int depth;
} parser;

static _Noreturn void refuse(const parser *p, const char *why)
{
    NPU_INVALID(p->node, "'%s' is '%.200s': %s", p->what, p->formula, why);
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
        refuse(p, npu_format(p->node->scope, "expected '%c' at '%.20s'", character, p->next));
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

const npu_edge *npu_size_operand(const npu_node *node, const char *name)
{
    long input = numbered(name, "input"), output = numbered(name, "output");
    const npu_edge *edge = input >= 0    ? npu_node_optional(node, (size_t)input)
                           : output >= 0 ? npu_node_output(node, (size_t)output)
                                         : NULL;
    if (!edge || !edge->type)
        NPU_INVALID(node,
                    "'%.80s' is not an integer attribute, an input (input0 to input%d) or an "
                    "output whose shape is known by then",
                    name, (int)node->inputs.count - 1);
    return edge;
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
    const npu_attribute *attribute = NPU_ATTR(p->node, name, INT);
    if (attribute)
        return checked(p, (double)*attribute->ints);
    const npu_shape *shape = &npu_size_operand(p->node, name)->shape;
    if (!accept(p, '['))
        return (double)npu_shape_count(shape);
    double axis = sum(p);
    expect(p, ']');
    if (axis < -shape->rank || axis >= shape->rank)
        refuse(p, npu_format(p->node->scope, "%s has %d dimensions", name, shape->rank));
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
        refuse(p, npu_format(p->node->scope, "expected a number or a name at '%.20s'", start));
    return named(p, npu_format(p->node->scope, "%.*s", (int)(p->next - start), start));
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

int64_t npu_size_of(const npu_node *node, const char *formula, const char *what, int64_t least,
                    int64_t most)
{
    parser p = {node, formula, what, .next = formula};
    int64_t value = (int64_t)sum(&p);
    if (!accept(&p, '\0'))
        refuse(&p, npu_format(node->scope, "expected an operator at '%.20s'", p.next));
    if (value < least || value > most)
        refuse(&p, npu_format(node->scope, "that is %" PRId64 "; expected %" PRId64 " to %" PRId64,
                              value, least, most));
    return value;
}
