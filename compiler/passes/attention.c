/* Makes an Attend of each attention, however the model spells it. If the user has a kernel for the
 * type Attention, it makes that operator instead. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "compiler/attention/mask.h"
#include "compiler/attention/match.h"
#include "compiler/attention/operands.h"
#include "compiler/attention/readers.h"
#include "compiler/convert/assumptions.h"
#include "compiler/graph/order.h"
#include "compiler/ops/kit/heads.h"
#include "compiler/passes/additions.h"
#include "compiler/passes/decoding.h"
#include "compiler/passes/list.h"
#include "compiler/passes/share.h"

typedef struct {
    npu_compilation *c;
    npu_prover *p;
    bool is_for_kernel, has_cache;
    npu_nodes *in_place_of; /* by node */
} recognition;

/* ---- Names ---- */

static int by_place(const void *a, const void *b)
{
    size_t x = (*(npu_node *const *)a)->index, y = (*(npu_node *const *)b)->index;
    return (x > y) - (x < y);
}

static const char *name_after(const npu_node *softmax)
{
    const char *label = softmax->label, *word = strstr(label, "oftmax");
    if (!word || word == label || !strchr("Ss", word[-1]))
        return label;
    return npu_format(softmax->scope, "%.*s%cttention%s", (int)(word - 1 - label), label,
                      word[-1] == 'S' ? 'A' : 'a', word + strlen("oftmax"));
}

/* An operator of attention keeps its name. Otherwise the name follows the Softmax's. */
static npu_node *stand_in_for(npu_attention *a)
{
    npu_node *centre = a->softmax ? a->softmax : a->last, *whole = npu_stand_in_for(centre);
    npu_scope *scope = centre->scope;
    if (a->softmax && (!centre->whole || centre->whole != a->last->whole)) {
        const char *name = name_after(centre);
        whole->whole = NULL;
        whole->label =
            name == centre->label ? name : npu_names_claim(scope, &centre->graph->labels, name);
    }
    if (!a->softmax)
        NPU_PUSH(scope, &a->nodes, centre);
    qsort(a->nodes.items, a->nodes.count, sizeof(npu_node *), by_place);
    npu_names listed = {0};
    npu_string_list *merged = &npu_node_origin(whole)->merged;
    for (size_t n = 0; n < a->nodes.count; n++) {
        npu_node *origin = npu_node_origin(a->nodes.items[n]);
        void **seen = npu_names_place(scope, &listed, origin->label);
        if (!*seen)
            NPU_PUSH(scope, merged, origin->label);
        *seen = origin;
    }
    return whole;
}

/* ---- Operands and results ---- */

/* That of the second product, unless the first needs more. */
static npu_dtype operand_type(const npu_attention *a)
{
    npu_dtype first = a->first->outputs.items[0]->type, last = a->last->outputs.items[0]->type;
    int bytes = npu_dtype_bytes(last);
    bool is_wider = npu_dtype_bytes(a->of[NPU_QUERY].source->type) > bytes ||
                    npu_dtype_bytes(a->of[NPU_KEY].source->type) > bytes;
    return is_wider && npu_dtype_bytes(first) > bytes ? first : last;
}

static npu_edge *as_heads(npu_node *whole, const npu_attention *a, npu_role role)
{
    const npu_attention_operand *of = &a->of[role];
    npu_edge *x = of->source;
    const int64_t *matrix = x->shape.dims + x->shape.rank - 2;
    x = npu_part_reshape(
        whole, x,
        NPU_DIMS(a->scores.dims[0], a->scores.dims[1] / of->repeats, matrix[0], matrix[1]));
    if (of->is_transposed)
        x = npu_part_transpose(whole, x, NPU_DIMS(0, 1, 3, 2));
    return of->source->type == operand_type(a) ? x : npu_part_cast(whole, x, operand_type(a));
}

static bool has_codes(const npu_attention *a)
{
    for (const npu_attention_operand *x = a->of; x < a->of + NPU_ROLES; x++) {
        const npu_node *codes = x->source->codes;
        if (!x->had_codes && !(codes && NPU_BYTES >> codes->inputs.items[0]->type & 1))
            return false;
    }
    return true;
}

static void set_precision(npu_node *attend, const char *attribute, npu_dtype type)
{
    if (type)
        npu_set_text(attend, attribute,
                     type == NPU_I8    ? "int8"
                     : type == NPU_F16 ? "fp16"
                                       : "fp32");
}

/* The output's old tensor may still be needed for its shape. */
static npu_edge *take_over_output(npu_edge *output)
{
    npu_graph *graph = output->graph;
    npu_edge *own = npu_graph_new_edge(graph, output->name);
    own->name = output->name;
    own->declared = output->declared;
    own->type = output->type;
    own->shape = output->shape;
    for (size_t i = 0; i < graph->outputs.count; i++)
        if (graph->outputs.items[i] == output)
            graph->outputs.items[i] = own;
    return own;
}

/* What the options decide. */
static void configure(recognition *r, npu_node *attend, npu_dtype operands)
{
    npu_dtype asked = npu_graph_attention_operands(attend->graph, attend);
    set_precision(attend, "operands", asked ? asked : operands);
    if (!npu_node_optional(attend, NPU_ATTEND_PAST))
        return;
    r->has_cache = true;
    set_precision(attend, "kv_precision", npu_graph_kv_precision(attend->graph));
    if (r->c->decoding)
        npu_set_input(attend, NPU_ATTEND_LENGTH, r->c->decoding->length);
}

static npu_node *make_attend(recognition *r, npu_node *whole, const npu_attention *a, npu_edge **x)
{
    npu_node *attend = NPU_PART(whole, "gpnpu.Attend", NULL, x[NPU_QUERY], x[NPU_KEY], x[NPU_VALUE],
                                a->mask, a->of[NPU_KEY].past, a->of[NPU_VALUE].past);
    for (int role = NPU_KEY; role < NPU_ROLES && a->of[role].past; role++)
        NPU_PUSH(whole->scope, &attend->outputs, take_over_output(a->of[role].present));
    npu_set_int(attend, "causal", a->is_causal);
    npu_set_int(attend, "window", a->window);
    npu_set_int(attend, "unguarded", !a->is_guarded);
    configure(r, attend, has_codes(a) ? NPU_I8 : NPU_NO_TYPE);
    return attend;
}

/* ---- For a user's kernel ---- */

/* ONNX's first query sees only the first key. With more keys than queries, or with a window, the
 * mask says which are seen. `first` is the first query's position, or NULL for the usual one. */
static npu_node *make_standard(npu_node *whole, npu_attention *a, npu_edge **x, npu_edge *first)
{
    int64_t queries = a->scores.dims[2], keys = a->scores.dims[3];
    if (a->is_causal && (first || a->window || (queries > 1 && keys != queries))) {
        first = first ? first : npu_part_whole(whole, keys - queries);
        npu_edge *seen = npu_part_band(whole, first, queries, keys, a->window - 1, 0);
        bool is_bool = !a->mask || a->mask->type == NPU_BOOL;
        a->mask = is_bool ? npu_part_and(whole, seen, a->mask)
                          : NPU_OP(whole, "Where", seen, a->mask,
                                   npu_part_number(whole, a->mask->type, -INFINITY));
        a->is_causal = false;
    }
    npu_node *node =
        NPU_PART(whole, "Attention", NULL, x[NPU_QUERY], x[NPU_KEY], x[NPU_VALUE], a->mask);
    npu_set_int(node, "is_causal", a->is_causal && queries == keys);
    const npu_node *origin = npu_node_origin(whole);
    node->merged = origin->merged;
    node->whole = NULL;
    return node;
}

/* A kernel gets the keys and values with the new rows in their places. */
static void spell_out_cache(npu_node *whole, const npu_node *attend, npu_edge **x, npu_edge **first)
{
    int64_t batch = npu_input_shape(attend, NPU_QUERY)->dims[0];
    int64_t fresh = npu_input_shape(attend, NPU_KEY)->dims[2];
    npu_edge *used = npu_node_optional(attend, NPU_ATTEND_LENGTH);
    used = used ? npu_part_cast(whole, used, NPU_I64)
                : NPU_LIST(whole, npu_input_shape(attend, NPU_ATTEND_PAST)->dims[2]);
    used = NPU_OP(whole, "Expand", used, NPU_LIST(whole, batch));
    for (size_t role = NPU_KEY; role < NPU_ROLES; role++) {
        npu_edge *past = attend->inputs.items[NPU_ATTEND_PAST + role - NPU_KEY];
        past = npu_part_lengthen(whole, past, 2, npu_attr_int(attend, "shared", 0) ? 0 : fresh, 0);
        npu_edge *present = npu_node_output(attend, role), *inputs[] = {past, x[role], used};
        x[role] = npu_part_result(npu_build_part(whole, "TensorScatter", inputs, 3, present));
    }
    *first = npu_part_reshape(whole, used, NPU_DIMS(batch, 1, 1, 1));
}

/* ---- The pass ---- */

static void replace(recognition *r, npu_attention *a)
{
    npu_nodes *nodes = &r->in_place_of[a->last->index];
    npu_node *whole = stand_in_for(a);
    npu_join_masks(whole, a);
    npu_add_parts(r->c, whole, nodes);
    bool has_own_cache = !a->softmax && npu_node_optional(a->last, NPU_ATTEND_PAST);
    if (!has_own_cache)
        npu_reduce_mask(r->p, whole, a);
    npu_edge *x[NPU_ROLES], *first = NULL, *result = a->last->outputs.items[0];
    for (int role = 0; role < NPU_ROLES; role++)
        x[role] = as_heads(whole, a, (npu_role)role);
    if (has_own_cache)
        spell_out_cache(whole, a->last, x, &first);
    npu_add_parts(r->c, whole, nodes);
    npu_node *node =
        r->is_for_kernel ? make_standard(whole, a, x, first) : make_attend(r, whole, a, x);
    npu_set_float(node, "scale", (float)a->scale);
    npu_set_float(node, "softcap", (float)a->softcap);
    npu_edge *y = npu_part_result(node);
    const int64_t *dims = a->scores.dims;
    npu_shape own = NPU_DIMS(dims[0], dims[1], dims[2], x[NPU_VALUE]->shape.dims[3]);
    if (a->averages)
        y = npu_average_for_blind(whole, a, x[NPU_VALUE], y);
    if (a->averages || !npu_shape_equal(&result->shape, &own))
        y = npu_part_reshape(whole, y, result->shape);
    if (operand_type(a) != result->type)
        y = npu_part_cast(whole, y, result->type);
    y->producer->choices = a->last->choices;
    npu_add_parts_giving(r->c, whole, y, result, nodes);
}

/* An Attend that came with its cache. That is the ports themselves, if only conversions lie
 * between.
 */
static void connect_cache(recognition *r, npu_node *attend)
{
    for (size_t role = NPU_KEY; role < NPU_ROLES && npu_node_optional(attend, NPU_ATTEND_PAST);
         role++) {
        npu_edge **own = &attend->inputs.items[NPU_ATTEND_PAST + role - NPU_KEY];
        npu_edge *past = npu_past_port(*own), *given = npu_node_output(attend, role);
        npu_edge *present = given ? npu_present_port(given) : NULL;
        if (!past || !present || past->type != present->type || present == given)
            continue;
        *own = past;
        attend->outputs.items[role] = take_over_output(present);
    }
    configure(r, attend, NPU_NO_TYPE);
    attend->is_inferred = false;
    npu_infer_added(r->c, attend);
}

static bool recognize(recognition *r, npu_node *node)
{
    npu_attention a;
    bool is_attend = npu_is_plain(node, "gpnpu.Attend") && !node->is_constant;
    /* One that the model has by that name says all itself. */
    if (is_attend && !node->whole)
        return false;
    if (is_attend && npu_node_optional(node, NPU_ATTEND_PAST) && !r->is_for_kernel)
        connect_cache(r, node);
    else if (npu_match_attention(r->p, node, !r->is_for_kernel, &a))
        replace(r, &a);
    else
        return false;
    return true;
}

void npu_recognize_attention(npu_compilation *c)
{
    npu_graph *graph = c->graph;
    npu_nodes all = graph->nodes, nodes = {0};
    recognition r = {c, npu_prover_new(c->scope, c->decoding ? &c->decoding->growth : NULL),
                     npu_custom_claims_attention(c->options.custom),
                     .in_place_of = NPU_NEW(c->scope, npu_nodes, all.count)};
    bool has_any = false;
    for (size_t n = 0; n < all.count; n++)
        has_any |= recognize(&r, all.items[n]);
    for (size_t n = 0; has_any && n < all.count; n++) {
        for (size_t i = 0; i < r.in_place_of[n].count; i++)
            NPU_PUSH(c->scope, &nodes, r.in_place_of[n].items[i]);
        if (!r.in_place_of[n].count)
            NPU_PUSH(c->scope, &nodes, all.items[n]);
    }
    if (has_any) {
        graph->nodes = nodes;
        npu_share_positions(graph);
        npu_graph_order(graph);
    }
    if (r.is_for_kernel)
        npu_custom_check_all_used(c->options.custom, graph);
    if (c->options.kv_precision && !r.has_cache)
        NPU_INVALID(c, "--kv-precision is for a cache, and the model has none: no attention joins "
                       "an input to its new keys and gives them as an output");
}
