#include "compiler/lower/wider.h"

#include <string.h>

#include "base/low_bit.h"
#include "compiler/lower/operator.h"

/* A smaller constant is not worth a notice. */
enum { LEAST_ELEMENTS = 1024 };

static void note(npu_lowering *l, const char *kind, const char *first, const char *reason)
{
    for (npu_widening *known = l->widenings.items; known < NPU_END(l->widenings); known++) {
        if (strcmp(known->reason, reason) == 0 && strcmp(known->kind, kind) == 0) {
            known->others++;
            return;
        }
    }
    NPU_PUSH(l->scope, &l->widenings, (npu_widening){kind, first, reason, 0});
}

/* The largest of the file's tensors that a constant is made from. */
static npu_storage *origin_of(const npu_lowering *l, npu_storage *storage)
{
    if (storage->origin)
        return storage->origin;
    npu_storage *largest = storage->viewed ? origin_of(l, storage->viewed) : NULL;
    storage->origin = storage; /* a step may read what an earlier one wrote */
    for (const npu_step *step = storage->last_writer; step; step = step->earlier_writer) {
        for (int i = 0; i < step->op.input_count; i++) {
            int32_t input = step->op.inputs[i].buffer;
            npu_storage *own = input == NPU_IR_NONE ? NULL : origin_of(l, l->storages.items[input]);
            if (own && own != storage && (!largest || own->buffer.count > largest->buffer.count))
                largest = own;
        }
    }
    return storage->origin = largest ? largest : storage;
}

void npu_explain_width(npu_lowering *l, const npu_value *view, const char *reason)
{
    npu_storage *storage = npu_value_storage(l, view);
    if (storage->buffer.kind == NPU_IR_CONSTANT)
        origin_of(l, storage)->why_wider = reason;
}

static const char *node_text(npu_lowering *l, const npu_node *node)
{
    return npu_format(l->scope, "%s node '%s'", node->type, node->label);
}

void npu_check_product_width(npu_lowering *l, npu_dtype type, const char *reason)
{
    if (!l->node || !(l->node->traits & NPU_PRODUCT) || l->node->is_constant)
        return;
    const npu_node *a = l->node->inputs.items[0]->codes, *b = l->node->inputs.items[1]->codes;
    if (!a || !b || npu_dtype_bits(type) <= npu_dtype_bits(a->inputs.items[0]->type))
        return;
    note(l, "products",
         npu_format(l->scope, "%s multiplies %s by %s in %s",
                    node_text(l, npu_node_origin(l->node)),
                    npu_dtype_name(a->inputs.items[0]->type),
                    npu_dtype_name(b->inputs.items[0]->type), npu_dtype_name(type)),
         reason ? reason : "no MAC takes the first as it is");
}

static void check_weight(npu_lowering *l, const npu_step *step, npu_storage *read)
{
    if (read->buffer.kind != NPU_IR_CONSTANT || read->buffer.count < LEAST_ELEMENTS ||
        read->is_parameter || step->node == NPU_IR_NONE)
        return;
    npu_storage *weight = origin_of(l, read);
    npu_dtype stored = npu_stored_type(weight);
    bool is_wider = npu_dtype_bits(read->buffer.type) > npu_dtype_bits(stored) &&
                    stored != NPU_BOOL && weight->buffer.count >= LEAST_ELEMENTS;
    if (weight->is_noticed || !weight->is_weight || !(is_wider || read->repeats))
        return;
    weight->is_noticed = true;
    const char *reader = node_text(l, l->origins.items[step->node].node);
    const char *name = weight->buffer.name;
    note(l, "weights",
         read->repeats
             ? npu_format(l->scope, "%s reads a copy of '%s' for each element of a block", reader,
                          name)
             : npu_format(l->scope, "%s reads '%s' as %s, though it is stored as %s", reader, name,
                          npu_dtype_name(read->buffer.type), npu_dtype_name(stored)),
         weight->why_wider ? weight->why_wider
                           : "only a product's second factor and a Gather's rows are widened on "
                             "the device, and only straight after DequantizeLinear or Cast");
}

void npu_notice_widths(npu_lowering *l)
{
    for (npu_step **step = l->steps.items; step < NPU_END(l->steps); step++)
        for (int i = 0; !(*step)->removed && i < (*step)->op.input_count; i++)
            if ((*step)->op.inputs[i].buffer != NPU_IR_NONE)
                check_weight(l, *step, l->storages.items[(*step)->op.inputs[i].buffer]);
    for (const npu_widening *each = l->widenings.items; each < NPU_END(l->widenings); each++) {
        const char *others = each->others
                                 ? npu_format(l->scope, " (and likewise %zu more of the %s)",
                                              each->others, each->kind)
                                 : "";
        NPU_PUSH(l->scope, &l->ir->notices,
                 npu_format(l->scope, "it runs wider than the file: %s%s, because %s", each->first,
                            others, each->reason));
    }
}
