#include "compiler/onnx/operator.h"

#include <inttypes.h>

#include "base/text.h"
#include "compiler/onnx/custom.h"
#include "compiler/onnx/node.h"
#include "compiler/onnx/opsets.h"

#define FAMILY(family) npu_##family##_operators,
static const npu_operator *const FAMILIES[] = {NPU_OPERATOR_FAMILIES(FAMILY)};

static const char *domain_of(const char *domain)
{
    return domain && strcmp(domain, "ai.onnx") != 0 ? domain : "";
}

const char *npu_operator_name(npu_lowering *l, const Onnx__NodeProto *node)
{
    const char *domain = domain_of(node->domain), *type = npu_or_empty(node->op_type);
    return *domain ? npu_format(l->scope, "%s.%s", domain, type) : type;
}

static const npu_operator *find_row(const char *name)
{
    for (size_t f = 0; f < NPU_COUNT(FAMILIES); f++)
        for (const npu_operator *row = FAMILIES[f]; row->name; row++)
            if (row->name[0] == name[0] && strcmp(row->name, name) == 0)
                return row;
    return NULL;
}

/* Nodes that share a reason to be refused. */
typedef struct {
    const char *what, *first;
    size_t count;
} refusal;

typedef struct {
    npu_names seen;
    NPU_VEC(refusal *) list;
} refusals;

static void refuse(npu_lowering *l, refusals *all, const char *what, const npu_node *node)
{
    void **place = npu_names_place(l->scope, &all->seen, what);
    if (!*place) {
        *place = npu_copy(l->scope, &(refusal){what, node->label, 0}, 1, sizeof(refusal));
        NPU_PUSH(l->scope, &all->list, *place);
    }
    ((refusal *)*place)->count++;
}

/* NULL if the row lists it. */
static const char *unknown_attribute(npu_lowering *l, const npu_node *node, size_t index)
{
    const char *name = npu_or_empty(node->proto->attribute[index]->name);
    /* Before opset 6 that one was a hint about memory. */
    if (npu_word_index(node->row->attributes, name) != NPU_IR_NONE ||
        strcmp(name, "consumed_inputs") == 0)
        return NULL;
    return npu_format(l->scope, "%s with attribute '%s'", node->row->name, name);
}

static void check_attributes(npu_lowering *l, refusals *all, const npu_node *node)
{
    for (size_t i = 0; i < node->proto->n_attribute; i++) {
        const char *what = unknown_attribute(l, node, i);
        if (what)
            refuse(l, all, what, node);
    }
}

const char *npu_operator_resolve(npu_lowering *l, npu_node *node)
{
    if (npu_custom_resolve(l, node))
        return NULL;
    const char *name = npu_operator_name(l, node->proto);
    node->row = find_row(name);
    const char *what = node->row ? NULL : name;
    for (size_t i = 0; i < node->proto->n_attribute && !what; i++)
        what = unknown_attribute(l, node, i);
    return what ? npu_format(l->scope, "unsupported operator: %s", what) : NULL;
}

void npu_operator_resolve_all(npu_lowering *l)
{
    refusals all = {0};
    for (size_t n = 0; n < l->nodes.count; n++) {
        npu_node *node = &l->nodes.items[n];
        if (npu_custom_resolve(l, node))
            continue;
        const char *name = npu_operator_name(l, node->proto);
        node->row = find_row(name);
        if (node->row)
            check_attributes(l, &all, node);
        else
            refuse(l, &all, name, node);
    }
    npu_custom_check_all_used(l);
    if (!all.list.count)
        return;
    npu_text text = {.scope = l->scope};
    for (size_t i = 0; i < all.list.count; i++) {
        const refusal *r = all.list.items[i];
        npu_text_printf(&text, "%s%s (node '%.80s'", i ? ", " : "", r->what, r->first);
        if (r->count > 1)
            npu_text_printf(&text, " and %zu more", r->count - 1);
        npu_text_put(&text, ")");
    }
    NPU_UNSUPPORTED(l, "unsupported operator%s: %s", all.list.count > 1 ? "s" : "",
                    npu_text_string(&text));
}

static void list_opsets(npu_lowering *l, const Onnx__ModelProto *model)
{
    for (size_t i = 0; i < model->n_opset_import; i++) {
        Onnx__OperatorSetIdProto *opset = model->opset_import[i];
        void **place = npu_names_place(l->scope, &l->opsets, domain_of(opset->domain));
        if (!*place || *(const int64_t *)*place < opset->version)
            *place = &opset->version;
    }
}

static int opset_of(npu_lowering *l, const char *domain)
{
    const Onnx__ModelProto *model = l->model->proto;
    if (!l->opsets.count)
        list_opsets(l, model);
    const int64_t *listed = npu_names_find(&l->opsets, domain);
    int64_t version = listed ? npu_max(*listed, 0) : 0;
    /* Files of IR version 2 and earlier had only one opset. Other domains have only one so far. */
    if (!version && !*domain && model->ir_version > 2)
        NPU_INVALID(l, "the model names no opset for its operators; the file may be truncated");
    if (version > npu_newest_opset(domain) && npu_operator_current(l)->lower != npu_custom_lower)
        NPU_UNSUPPORTED(l,
                        "the model or one of its functions has opset %" PRId64
                        " of %s, and the newest known is %" PRId64
                        "; export it with that one or an earlier one",
                        version, *domain ? domain : "ONNX", npu_newest_opset(domain));
    return (int)npu_min(npu_max(version, 1), INT_MAX);
}

static const char *types_text(npu_lowering *l, unsigned types)
{
    npu_text text = {.scope = l->scope};
    for (int type = 0; types >> type; type++)
        if (types >> type & 1)
            npu_text_printf(&text, "%s%s", text.size ? ", " : "", npu_dtype_name((npu_dtype)type));
    return npu_text_string(&text);
}

void npu_operator_check(npu_lowering *l)
{
    const npu_operator *row = npu_operator_current(l);
    l->opset = opset_of(l, domain_of(l->nodes.items[l->node].proto->domain));
    if (l->input_count > row->inputs.most)
        NPU_INVALID(l, "it has %d inputs; expected at most %d", l->input_count, row->inputs.most);
    if (!row->inputs.most)
        return;
    npu_dtype type = npu_node_input(l, 0)->type;
    if (!(row->inputs.types >> type & 1))
        NPU_UNSUPPORTED(l, "input 0 has type %s; expected one of %s", npu_dtype_name(type),
                        types_text(l, row->inputs.types));
    for (int i = 1; i < l->input_count; i++) {
        const npu_value *input =
            row->inputs.alike == NPU_MANY ? npu_node_input(l, i) : l->inputs[i];
        if (input && i < row->inputs.alike && input->type != type)
            NPU_INVALID(l, "input %d has type %s, but input 0 has %s; they must be the same", i,
                        npu_dtype_name(input->type), npu_dtype_name(type));
    }
}

npu_ir_term_kind npu_operator_kind(const npu_lowering *l, npu_dtype type)
{
    return npu_kinds_for(npu_operator_current(l)->with.kinds, type);
}

npu_ir_term_kind npu_kinds_for(npu_kinds kinds, npu_dtype type)
{
    return npu_dtype_is_float(type)             ? kinds.of_float
           : type == NPU_U32 || type == NPU_U64 ? kinds.of_unsigned
                                                : kinds.of_signed;
}
