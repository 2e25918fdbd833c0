#include "compiler/backend/draft.h"

#include <string.h>

#include "base/math.h"

enum { HEAD_WORDS = sizeof(npu_template) / sizeof(uint32_t) };
/* Offsets in the pool and among the values have 32 bits. */
enum { DRAFT_ROOM_WORDS = 1 << 29 };

void npu_template_add(npu_draft *draft, const uint32_t *data, size_t count)
{
    static const uint32_t NO_HEAD[HEAD_WORDS];
    if (!draft->unfinished.count)
        npu_append_words(draft->scope, &draft->unfinished, NO_HEAD, HEAD_WORDS);
    npu_append_words(draft->scope, &draft->unfinished, data, count);
}

uint32_t npu_template_finish(npu_draft *draft, npu_template head)
{
    npu_template_add(draft, NULL, 0);
    size_t count = draft->unfinished.count;
    head.length = (uint32_t)(count - HEAD_WORDS);
    memcpy(draft->unfinished.items, &head, sizeof head);
    draft->unfinished.count = 0;
    npu_check_room(draft->scope, draft->templates.words.count, DRAFT_ROOM_WORDS);
    return npu_pool_add(draft->scope, &draft->templates, draft->unfinished.items, count);
}

uint32_t npu_insn_template_of(npu_draft *draft, npu_op op, npu_insn_template how,
                              uint32_t value_count, uint32_t kept_floats)
{
    uint64_t head = (uint64_t)op << 32 | kept_floats << 8 | value_count, bits;
    _Static_assert(sizeof how == sizeof bits, "it is compared as one number");
    memcpy(&bits, &how, sizeof bits);
    size_t slot = (head * 3 + bits) * 0x9E3779B97F4A7C15u >> 58;
    if (draft->recent[slot].head == head && draft->recent[slot].how == bits)
        return draft->recent[slot].template;
    npu_template_add(draft, (uint32_t[]){(uint32_t)bits, (uint32_t)(bits >> 32)}, 2);
    draft->recent[slot].head = head;
    draft->recent[slot].how = bits;
    draft->recent[slot].template =
        npu_template_finish(draft, (npu_template){NPU_TEMPLATE_INSN, op, value_count,
                                                  .size = value_count, .kept_floats = kept_floats});
    return draft->recent[slot].template;
}

npu_template npu_template_of_steps(const npu_draft *draft, size_t first, size_t count)
{
    npu_template head = {NPU_TEMPLATE_LOOP, .number = 1};
    for (size_t i = first; i < first + count; i++) {
        const npu_template *part = npu_template_at(draft, draft->steps.items[i].template);
        head.value_count += part->value_count;
        head.size = (uint32_t)npu_min((int64_t)head.size + part->size, INT32_MAX);
        head.variables = (uint32_t)npu_max(head.variables, part->variables);
        head.kept_floats = (uint32_t)npu_max(head.kept_floats, part->kept_floats);
    }
    return head;
}

uint32_t npu_loop_template(npu_draft *draft, npu_template head, size_t first, size_t count,
                           const uint32_t *gains)
{
    npu_template_add(draft, NULL, 0);
    for (size_t i = first; i < first + count; i++)
        NPU_PUSH(draft->scope, &draft->unfinished, draft->steps.items[i].template);
    for (uint32_t i = 0; i < head.value_count; i++)
        NPU_PUSH(draft->scope, &draft->unfinished, gains ? gains[i] : 0);
    return npu_template_finish(draft, head);
}

void npu_draft_add(npu_draft *draft, uint32_t template, const uint32_t *values)
{
    NPU_PUSH(draft->scope, &draft->steps,
             (npu_draft_step){template, (uint32_t)draft->values.count});
    npu_check_room(draft->scope, draft->values.count, DRAFT_ROOM_WORDS);
    for (uint32_t i = 0, count = npu_template_at(draft, template)->value_count; i < count; i++)
        NPU_PUSH(draft->scope, &draft->values, values[i]);
}
