/* Einsum, as products of two operands at a time, from the left. */
#include "compiler/ops/ops.h"
#include "compiler/ops/table.h"

/* An axis's label is its letter's place, or follows the letters if an ellipsis stands for it. */
static const char LETTERS[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
enum { LETTER_COUNT = sizeof LETTERS - 1, LABELS = LETTER_COUNT + NPU_MAX_RANK };

typedef uint64_t label_set;

typedef struct {
    npu_value *value;
    int rank;
    int labels[NPU_MAX_RANK];
} operand;

typedef struct {
    const npu_node *node;
    npu_lowering *l; /* NULL during inference */
    const char *text, *next;
    int64_t sizes[LABELS]; /* where it has uses */
    int uses[LABELS];
    operand *inputs, output;
    label_set *sized; /* of each input: the labels of its axes that do not have size 1 */
    label_set *kept;  /* those that matter after each input */
} equation;

static _Noreturn void refuse(const equation *e, const char *why)
{
    NPU_INVALID(e->node, "equation '%.100s' %s", e->text, why);
}

static void add_label(const equation *e, operand *to, int label)
{
    npu_check_rank(e->node->scope, (size_t)to->rank + 1);
    to->labels[to->rank++] = label;
}

/* Reads up to a comma, an arrow or the end. An ellipsis stands for `spanned` axes. */
static operand parse_term(equation *e, int spanned)
{
    operand term = {0};
    for (bool has_ellipsis = false; *e->next && !strchr(",-", *e->next);) {
        const char *letter = strchr(LETTERS, *e->next);
        if (letter)
            add_label(e, &term, (int)(letter - LETTERS));
        else if (has_ellipsis || strncmp(e->next, "...", 3) != 0)
            refuse(e, "has something other than letters and one '...' in a term");
        for (int i = spanned; !letter && i > 0; i--)
            add_label(e, &term, LABELS - i);
        has_ellipsis |= !letter;
        e->next += letter ? 1 : 3;
    }
    return term;
}

static void parse_input(equation *e, size_t input)
{
    const npu_shape *shape = npu_input_shape(e->node, input);
    equation trial = *e;
    operand term = e->inputs[input] = parse_term(e, shape->rank - parse_term(&trial, 0).rank);
    if (term.rank != shape->rank)
        refuse(e, "has a term that does not fit its input's rank");
    for (int d = 0; d < term.rank; d++) {
        int64_t *size = &e->sizes[term.labels[d]], own = shape->dims[d];
        if (!e->uses[term.labels[d]]++ || *size == 1)
            *size = own;
        if (own != 1 && own != *size)
            refuse(e, "gives one label to axes of different sizes");
        e->sized[input] |= (label_set)(own != 1) << term.labels[d];
    }
}

static int axis_of(const operand *x, int label)
{
    for (int d = 0; d < x->rank; d++)
        if (x->labels[d] == label)
            return d;
    return NPU_IR_NONE;
}

static label_set labels_of(const operand *x)
{
    label_set set = 0;
    for (int d = 0; d < x->rank; d++)
        set |= (label_set)1 << x->labels[d];
    return set;
}

static operand parse_output(equation *e)
{
    int spanned = 0;
    while (spanned < NPU_MAX_RANK && e->uses[LABELS - 1 - spanned])
        spanned++;
    operand output = {0};
    if (strncmp(e->next, "->", 2) == 0) {
        e->next += 2;
        output = parse_term(e, spanned);
    } else {
        for (int i = spanned; i > 0; i--)
            add_label(e, &output, LABELS - i);
        for (int label = 0; label < LETTER_COUNT; label++)
            if (e->uses[label] == 1)
                add_label(e, &output, label);
    }
    if (*e->next)
        refuse(e, "does not have one term for each input");
    for (int d = 0; d < output.rank; d++)
        if (!e->uses[output.labels[d]] || axis_of(&output, output.labels[d]) != d)
            refuse(e, "has an output label that is repeated or in no input");
    return output;
}

static npu_shape shape_of(const equation *e, const operand *x)
{
    npu_shape shape = {.rank = x->rank};
    for (int d = 0; d < x->rank; d++)
        shape.dims[d] = e->sizes[x->labels[d]];
    return shape;
}

/* The view with the axes of `like`, repeated along those that `x` lacks. */
static npu_value *lay_out(const equation *e, const operand *x, const operand *like)
{
    npu_shape shape = shape_of(e, like);
    npu_walk walk = {0};
    for (int d = 0; d < like->rank; d++)
        if (axis_of(x, like->labels[d]) != NPU_IR_NONE)
            npu_walk_move(&walk, d, axis_of(x, like->labels[d]), 1);
    return npu_value_walk(e->l, x->value, &shape, &walk);
}

/* Of a load, or a pair of them. */
static npu_term *diagonal_of(npu_lowering *l, const npu_term *term, const operand *x,
                             const operand *plain)
{
    if (!term)
        return NULL;
    if (npu_is_pair(term))
        return npu_pair_of(l, diagonal_of(l, term->operands[0], x, plain),
                           diagonal_of(l, term->operands[1], x, plain), term->bounds);
    npu_view diagonal = {.storage = term->view->storage, .offset = term->view->offset};
    for (int d = 0; d < x->rank; d++)
        if (x->value->shape.dims[d] != 1)
            diagonal.strides[axis_of(plain, x->labels[d])] += term->view->strides[d];
    return npu_term_load(l, &diagonal, npu_term_is_float(term));
}

/* Takes diagonals, and drops the axes of size 1, which is also how they broadcast. */
static operand simplify(const equation *e, const operand *x)
{
    operand plain = {0};
    bool has_diagonal = false;
    for (int d = 0; d < x->rank; d++) {
        if (x->value->shape.dims[d] == 1)
            continue;
        if (axis_of(&plain, x->labels[d]) == NPU_IR_NONE)
            add_label(e, &plain, x->labels[d]);
        else
            has_diagonal = true;
    }
    npu_shape shape = shape_of(e, &plain);
    if (!has_diagonal) {
        plain.value = npu_value_reshape(e->l, x->value, &shape);
        return plain;
    }
    npu_value *whole = npu_value_materialize(e->l, x->value);
    plain.value =
        npu_value_of(e->l, whole->type, &shape, diagonal_of(e->l, whole->term, x, &plain));
    return plain;
}

/* Adds those labels of `from` that are in `set` and not there yet. */
static void add_labels(const equation *e, operand *to, const operand *from, label_set set)
{
    for (int d = 0; d < from->rank; d++)
        if ((set & ~labels_of(to)) >> from->labels[d] & 1)
            add_label(e, to, from->labels[d]);
}

static operand sum_all_but(const equation *e, const operand *x, label_set kept)
{
    unsigned axes = 0;
    for (int d = 0; d < x->rank; d++)
        axes |= (unsigned)(~kept >> x->labels[d] & 1) << d;
    if (!axes)
        return *x;
    operand sum = {0};
    add_labels(e, &sum, x, kept);
    npu_shape shape = shape_of(e, &sum);
    npu_ir_term_kind add = npu_dtype_is_float(x->value->type) ? NPU_IR_FADD : NPU_IR_ADD;
    sum.value = npu_value_reshape(e->l, npu_value_reduce(e->l, x->value, axes, add), &shape);
    return sum;
}

static void follow_label(npu_walk *walk, int dim, const operand *x, int label)
{
    if (axis_of(x, label) != NPU_IR_NONE)
        npu_walk_move(walk, dim, axis_of(x, label), 1);
}

/* With its axes in the order that they have in `all`. */
static npu_factor factor_of(const operand *x, const operand *all)
{
    npu_factor factor = {x->value, .order = npu_order_row_major()};
    for (int d = 0, at = 0; d < all->rank; d++) {
        follow_label(&factor.walk, d, x, all->labels[d]);
        if (axis_of(x, all->labels[d]) != NPU_IR_NONE)
            factor.order.axes[at++] = (int8_t)axis_of(x, all->labels[d]);
    }
    return factor;
}

/* `all` has the labels of `result`, and then those that are summed. */
static npu_value *contract(const equation *e, const operand *a, const operand *b,
                           const operand *result, const operand *all)
{
    npu_contraction c = {.a = factor_of(a, all),
                         .b = factor_of(b, all),
                         .shape = shape_of(e, result),
                         .walk = npu_walk_identity(result->rank),
                         .order = npu_order_row_major()};
    for (int d = 0; d < all->rank; d++) {
        npu_ir_role role = d >= result->rank   ? NPU_IR_REDUCED_DIM
                           : !c.b.walk.step[d] ? NPU_IR_ROW
                           : !c.a.walk.step[d] ? NPU_IR_COLUMN
                                               : NPU_IR_PARALLEL;
        npu_step_dim(e->l, &c.loops, e->sizes[all->labels[d]], role);
        c.channel_dims |= (unsigned)(role == NPU_IR_COLUMN) << d;
    }
    return npu_contract(e->l, &c);
}

/* Sums over every label that is not `kept`. */
static operand multiply(const equation *e, operand a, operand b, label_set kept)
{
    a = sum_all_but(e, &a, kept | labels_of(&b));
    b = sum_all_but(e, &b, kept | labels_of(&a));
    operand result = {0};
    add_labels(e, &result, &a, kept);
    add_labels(e, &result, &b, kept);
    operand all = result;
    add_labels(e, &all, &a, ~kept);
    bool is_float = npu_dtype_is_float(a.value->type);
    if (is_float && all.rank > result.rank) {
        result.value = contract(e, &a, &b, &result, &all);
        return result;
    }
    npu_value_share(e->l, a.value);
    npu_value_share(e->l, b.value);
    all.value = npu_value_binary(e->l, is_float ? NPU_IR_FMUL : NPU_IR_MUL, lay_out(e, &a, &all),
                                 lay_out(e, &b, &all));
    return sum_all_but(e, &all, kept);
}

static const char *equation_text(const npu_node *node)
{
    npu_attr_need(node, "equation");
    const char *given = npu_attr_text(node, "equation", "");
    char *text = NPU_NEW(node->scope, char, strlen(given) + 1), *end = text;
    for (; *given; given++)
        if (*given != ' ')
            *end++ = *given;
    return text;
}

static equation parse(const npu_node *node)
{
    size_t count = node->inputs.count;
    equation e = {node, .text = equation_text(node), .inputs = NPU_NEW(node->scope, operand, count),
                  .sized = NPU_NEW(node->scope, label_set, count),
                  .kept = NPU_NEW(node->scope, label_set, count)};
    e.next = e.text;
    for (size_t i = 0; i < count; i++) {
        if (i && *e.next++ != ',')
            refuse(&e, "does not have one term for each input");
        parse_input(&e, i);
    }
    e.output = parse_output(&e);
    for (size_t i = count; i-- > 0;)
        e.kept[i] = i + 1 < count ? e.kept[i + 1] | e.sized[i + 1] : labels_of(&e.output);
    return e;
}

static void infer_einsum(npu_node *node)
{
    equation e = parse(node);
    npu_give_shape(node, shape_of(&e, &e.output));
    label_set product = e.sized[0] & e.kept[0];
    for (size_t i = 1; i < node->inputs.count; i++) {
        label_set summed = product & e.sized[i] & ~e.kept[i];
        product = (product | e.sized[i]) & e.kept[i];
        double macs = 1;
        for (int label = 0; label < LABELS; label++)
            macs *= (product | summed) >> label & 1 ? (double)e.sizes[label] : 1;
        if (summed && npu_dtype_is_float(npu_input_type(node, 0)))
            npu_count_macs(node, macs);
    }
}

static npu_value *lower_einsum(npu_lowering *l)
{
    equation e = parse(l->node);
    e.l = l;
    for (int i = l->input_count - 1; i >= 0; i--) {
        e.inputs[i].value = l->inputs[i];
        e.inputs[i] = simplify(&e, &e.inputs[i]);
    }
    operand product = sum_all_but(&e, &e.inputs[0], e.kept[0]);
    for (int i = 1; i < l->input_count; i++)
        product = multiply(&e, product, e.inputs[i], e.kept[i]);
    return lay_out(&e, &product, &e.output);
}

// clang-format off
const npu_operator npu_einsum_operators[] = {
    {"Einsum", infer_einsum, lower_einsum, {1, NPU_MANY, NPU_FLOATS | 1 << NPU_I32 | 1 << NPU_I64, NPU_MANY},
     "equation", .traits = NPU_WIDE},
    {0},
};
// clang-format on
