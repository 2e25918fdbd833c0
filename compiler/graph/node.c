#include "compiler/graph/node.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>

#include "base/elements.h"
#include "base/math.h"
#include "compiler/graph/limits.h"

int npu_word_index(const char *words, const char *word)
{
    size_t wanted = strlen(word);
    for (int index = 0; *words; index++) {
        size_t length = strcspn(words, " ");
        if (wanted == length && memcmp(words, word, length) == 0)
            return index;
        words += length + (words[length] == ' ');
    }
    return NPU_IR_NONE;
}

bool npu_node_is(const npu_node *node, const char *types)
{
    return node && npu_word_index(types, node->type) != NPU_IR_NONE;
}

static bool is_named(const npu_node *node, const char *name, bool is_pattern)
{
    /* Functions are inlined before nodes have labels. */
    const char *const names[] = {node->label ? node->label : node->name, node->module};
    for (size_t i = 0; i < NPU_COUNT(names) && names[i]; i++)
        if (strcmp(name, names[i]) == 0 || (is_pattern && fnmatch(name, names[i], 0) == 0))
            return true;
    return false;
}

bool npu_node_matches(const npu_node *node, const char *name, const char *pattern, const char *type)
{
    return (!name || is_named(node, name, false)) && (!pattern || is_named(node, pattern, true)) &&
           (!type || npu_same_name(type, node->type) || npu_same_name(type, node->op_type));
}

npu_edge *npu_node_input(const npu_node *node, size_t index)
{
    npu_edge *input = npu_node_optional(node, index);
    if (!input)
        NPU_INVALID(node, "it needs input %zu, which is absent", index);
    return input;
}

npu_edge *npu_node_input_like(const npu_node *node, size_t index, npu_dtype type)
{
    npu_edge *input = npu_node_input(node, index);
    if (input->type != type)
        NPU_INVALID(node, "input %zu has type %s; expected %s", index, npu_dtype_name(input->type),
                    npu_dtype_name(type));
    return input;
}

const npu_shape *npu_node_need_rank(const npu_node *node, size_t input, const char *what, int least,
                                    int most)
{
    const npu_shape *shape = npu_input_shape(node, input);
    if (shape->rank < least || shape->rank > most)
        NPU_INVALID(node, "%s has shape %s; expected rank %d%s", what, npu_shape_text(shape).text,
                    least, least == most ? "" : npu_phrase_of(" to %d", most).text);
    return shape;
}

void npu_node_need_shape(const npu_node *node, size_t input, const char *what, npu_shape shape)
{
    if (!npu_shape_equal(npu_input_shape(node, input), &shape))
        NPU_INVALID(node, "%s has shape %s; expected %s", what,
                    npu_shape_text(npu_input_shape(node, input)).text, npu_shape_text(&shape).text);
}

int npu_clamp_axis(int64_t axis, int rank)
{
    return (int)npu_min(npu_max(axis < 0 ? axis + rank : axis, 0), rank);
}

int npu_node_axis(const npu_node *node, int64_t axis, int rank)
{
    if (axis < -rank || axis >= rank)
        NPU_INVALID(node, "axis %" PRId64 " is out of range; expected %d to %d", axis, -rank,
                    rank - 1);
    return (int)(axis < 0 ? axis + rank : axis);
}

int npu_node_own_axis(const npu_node *node, int64_t fallback)
{
    return npu_node_axis(node, npu_attr_int(node, "axis", fallback),
                         npu_input_shape(node, 0)->rank);
}

unsigned npu_node_axes(const npu_node *node, npu_ints axes, int rank)
{
    unsigned set = 0;
    for (int64_t i = 0; i < axes.count; i++) {
        int axis = npu_node_axis(node, axes.items[i], rank);
        if (set >> axis & 1)
            NPU_INVALID(node, "axis %d is listed twice", axis);
        set |= 1U << axis;
    }
    return set;
}

npu_ir_constant *npu_edge_elements(npu_edge *edge, const char *what)
{
    if (!edge->elements)
        edge->elements = edge->graph->evaluate(edge, what, edge->graph->evaluator);
    return edge->elements;
}

static const void *bytes_of(npu_edge *edge, const char *what)
{
    if (npu_edge_count(edge) > NPU_MAX_READ_ELEMENTS)
        NPU_UNSUPPORTED(edge->graph, "%s has %" PRId64 " elements; the limit is %d", what,
                        npu_edge_count(edge), NPU_MAX_READ_ELEMENTS);
    if (!npu_edge_count(edge))
        return NULL;
    return npu_ir_constant_bytes(edge->graph->scope, npu_edge_elements(edge, what));
}

const int64_t *npu_edge_ints(npu_edge *edge, const char *what)
{
    if (npu_dtype_is_float(edge->type))
        NPU_INVALID(edge->graph, "%s has type %s; expected integers", what,
                    npu_dtype_name(edge->type));
    const void *bytes = bytes_of(edge, what);
    int64_t count = npu_edge_count(edge);
    int64_t *numbers = NPU_NEW(edge->graph->scope, int64_t, (size_t)count);
    for (int64_t i = 0; i < count; i++)
        numbers[i] = npu_element_integer(bytes, edge->type, i);
    return numbers;
}

const double *npu_edge_reals(npu_edge *edge, const char *what)
{
    const void *bytes = bytes_of(edge, what);
    int64_t count = npu_edge_count(edge);
    double *numbers = NPU_NEW(edge->graph->scope, double, (size_t)count);
    for (int64_t i = 0; i < count; i++)
        numbers[i] = npu_element_value(bytes, edge->type, i);
    return numbers;
}

npu_ints npu_node_ints(const npu_node *node, const char *attribute, size_t input)
{
    npu_edge *list = npu_node_optional(node, input);
    if (!list)
        return npu_attr_ints(node, attribute);
    const char *what = npu_format(node->scope, "input '%s'", attribute);
    return (npu_ints){npu_edge_ints(list, what), npu_edge_count(list)};
}

npu_ints npu_node_need_ints(const npu_node *node, const char *attribute, size_t input)
{
    npu_ints list = npu_node_ints(node, attribute, input);
    if (!list.items)
        NPU_INVALID(node, "it needs '%s'", attribute);
    return list;
}

npu_shape npu_node_shape(const npu_node *node, size_t input)
{
    npu_ints dims = npu_node_need_ints(node, "shape", input);
    npu_check_rank(node->scope, (size_t)dims.count);
    npu_shape shape = {.rank = (int)dims.count};
    memcpy(shape.dims, dims.items, (size_t)dims.count * sizeof *dims.items);
    return shape;
}

static npu_edge *single(const npu_node *node, size_t input, const char *what)
{
    npu_edge *edge = npu_node_input(node, input);
    if (npu_edge_count(edge) != 1)
        NPU_INVALID(node, "%s has shape %s; expected one element", what,
                    npu_shape_text(&edge->shape).text);
    return edge;
}

int64_t npu_node_int(const npu_node *node, size_t input, const char *name)
{
    const char *what = npu_format(node->scope, "input '%s'", name);
    return *npu_edge_ints(single(node, input, what), what);
}

double npu_node_real(const npu_node *node, size_t input, const char *name)
{
    const char *what = npu_format(node->scope, "input '%s'", name);
    return *npu_edge_reals(single(node, input, what), what);
}

npu_attribute *npu_attribute_named(npu_attributes attributes, const char *name)
{
    for (size_t i = 0; i < attributes.count; i++)
        if (strcmp(attributes.items[i].name, name) == 0)
            return &attributes.items[i];
    return NULL;
}

static const char *kind_name(npu_attribute_kind kind)
{
    static const char *const NAMES[] = {"unknown", "FLOAT",  "INT",  "STRING", "TENSOR",
                                        "GRAPH",   "FLOATS", "INTS", "STRINGS"};
    return NAMES[(size_t)kind < NPU_COUNT(NAMES) ? kind : 0];
}

const npu_attribute *npu_attr_find(const npu_node *node, const char *name, npu_attribute_kind kind)
{
    const npu_attribute *attribute = npu_attribute_named(node->attributes, name);
    if (attribute && attribute->kind != kind)
        NPU_INVALID(node, "attribute '%s' has type %s; expected %s", name,
                    kind_name(attribute->kind), kind_name(kind));
    return attribute;
}

void npu_attr_need(const npu_node *node, const char *name)
{
    if (!npu_attribute_named(node->attributes, name))
        NPU_INVALID(node, "it needs the attribute '%s'", name);
}

int64_t npu_attr_int(const npu_node *node, const char *name, int64_t fallback)
{
    const npu_attribute *attribute = NPU_ATTR(node, name, INT);
    return attribute ? *attribute->ints : fallback;
}

float npu_attr_float(const npu_node *node, const char *name, float fallback)
{
    const npu_attribute *attribute = NPU_ATTR(node, name, FLOAT);
    return attribute ? *attribute->floats : fallback;
}

npu_ints npu_attr_ints(const npu_node *node, const char *name)
{
    static const int64_t EMPTY[1];
    const npu_attribute *attribute = NPU_ATTR(node, name, INTS);
    if (!attribute)
        return (npu_ints){0};
    return (npu_ints){attribute->count ? attribute->ints : EMPTY, (int64_t)attribute->count};
}

const char *npu_attr_text(const npu_node *node, const char *name, const char *fallback)
{
    const npu_attribute *attribute = NPU_ATTR(node, name, STRING);
    return attribute && attribute->strings->size ? (const char *)attribute->strings->data
                                                 : fallback;
}

int npu_attr_choice(const npu_node *node, const char *name, const char *choices)
{
    const char *word = npu_attr_text(node, name, NULL);
    int index = word ? npu_word_index(choices, word) : 0;
    if (index == NPU_IR_NONE)
        NPU_UNSUPPORTED(node, "attribute '%s' is '%.100s'; expected one of: %s", name, word,
                        choices);
    return index;
}

npu_dtype npu_attr_type(const npu_node *node, const char *name, npu_dtype fallback)
{
    int64_t number = npu_attr_int(node, name, 0);
    return npu_check_type(node->scope, number ? number : fallback, name);
}

const char *npu_attribute_text(npu_scope *scope, const npu_attribute *attribute)
{
    npu_text text = {.scope = scope};
    for (size_t i = 0; i < attribute->count; i++) {
        npu_text_put(&text, i ? "," : "");
        switch (attribute->kind) {
        case NPU_ATTRIBUTE_INT:
        case NPU_ATTRIBUTE_INTS: npu_text_printf(&text, "%" PRId64, attribute->ints[i]); break;
        case NPU_ATTRIBUTE_FLOAT:
        case NPU_ATTRIBUTE_FLOATS:
            npu_text_put(&text, npu_real_text(attribute->floats[i]).text);
            break;
        case NPU_ATTRIBUTE_STRING:
        case NPU_ATTRIBUTE_STRINGS:
            npu_text_put(&text, (const char *)attribute->strings[i].data);
            break;
        default: return NULL;
        }
    }
    return npu_text_string(&text);
}
