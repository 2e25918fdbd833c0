#include "compiler/backend/routine.h"

#include <string.h>

#include "base/math.h"

enum { LEAST_ROUTINE_WORDS = 24, WORDS_PER_PARAMETER = 4, MOST_TRIES = 32 };

/* Parts the values anew, so that the routine serves for `values` too. False, with nothing changed,
 * if that takes too many parameters. */
static bool admit(npu_routine *routine, const npu_template *body, const uint32_t *values,
                  uint8_t *parameter_of)
{
    struct {
        uint32_t old, change;
    } kinds[1 + NPU_MOST_PARAMETERS] = {{0, 0}};
    npu_routine wider = *routine;
    wider.parameter_count = 0;
    for (uint32_t i = 0; i < body->value_count; i++) {
        uint32_t old = routine->parameter_of[i], change = values[i] - routine->values[i];
        uint32_t k = 0;
        while (k <= wider.parameter_count && (kinds[k].old != old || kinds[k].change != change))
            k++;
        if (k > wider.parameter_count) {
            if (k > NPU_MOST_PARAMETERS ||
                !npu_variables_fit(body->variables + k, body->kept_floats))
                return false;
            kinds[k].old = old;
            kinds[k].change = change;
            wider.passed[wider.parameter_count++] = i;
        }
        parameter_of[i] = (uint8_t)k;
    }
    *routine = wider;
    memcpy(routine->parameter_of, parameter_of, body->value_count);
    return true;
}

static uint32_t find_routine(npu_routines *routines, npu_draft *draft, uint32_t template,
                             const uint32_t *values)
{
    const npu_template *body = npu_template_at(draft, template);
    uint32_t *bucket = &routines->buckets[template % NPU_COUNT(routines->buckets)];
    while (routines->spare.count < body->value_count)
        NPU_PUSH(draft->scope, &routines->spare, 0);
    for (uint32_t at = *bucket, tries = 0; at && tries < MOST_TRIES; tries++) {
        npu_routine *routine = &routines->all.items[at - 1];
        if (routine->body == template && admit(routine, body, values, routines->spare.items))
            return at - 1;
        at = routine->earlier;
    }
    NPU_PUSH(draft->scope, &routines->all,
             (npu_routine){template,
                           npu_copy(draft->scope, values, body->value_count, sizeof *values),
                           NPU_NEW(draft->scope, uint8_t, body->value_count), .earlier = *bucket});
    *bucket = (uint32_t)routines->all.count;
    return *bucket - 1;
}

void npu_gather_routine(npu_routines *routines, npu_draft *draft, size_t first)
{
    size_t count = draft->steps.count - first;
    npu_template head = npu_template_of_steps(draft, first, count);
    if (head.size < LEAST_ROUTINE_WORDS || !head.value_count)
        return;
    uint32_t body = npu_loop_template(draft, head, first, count, NULL);
    head.kind = NPU_TEMPLATE_CALL;
    head.number =
        find_routine(routines, draft, body, draft->values.items + draft->steps.items[first].first);
    routines->all.items[head.number].calls++;
    draft->steps.items[first].template = npu_template_finish(draft, head);
    draft->steps.count = first + 1;
}

static void settle_call(const npu_routine *routine, npu_draft *draft, npu_template call,
                        const uint32_t *values)
{
    uint32_t count = routine->parameter_count;
    if (routine->calls == 1 || call.size < 2 * WORDS_PER_PARAMETER * count) {
        const npu_template *body = npu_template_at(draft, routine->body);
        for (uint32_t i = 0; i < npu_loop_steps(body); i++) {
            uint32_t step = npu_template_data(body)[i];
            npu_draft_add(draft, step, values);
            values += npu_template_at(draft, step)->value_count;
        }
        return;
    }
    uint32_t parameters[NPU_MOST_PARAMETERS];
    for (uint32_t i = 0; i < count; i++)
        parameters[i] = values[routine->passed[i]];
    call.value_count = count;
    call.size = 1 + WORDS_PER_PARAMETER * count;
    /* A routine uses all the operand registers, so no loop around a call may keep one. */
    call.variables = (uint32_t)npu_max(call.variables + count, NPU_INTEGER_VARIABLES);
    npu_draft_add(draft, npu_template_finish(draft, call), parameters);
}

void npu_settle_calls(const npu_routines *routines, npu_draft *draft)
{
    if (!routines->all.count)
        return;
    const npu_draft_step *steps = draft->steps.items, *end = NPU_END(draft->steps);
    const uint32_t *values = draft->values.items;
    memset(&draft->steps, 0, sizeof draft->steps);
    draft->values = (npu_code_words){0};
    for (const npu_draft_step *step = steps; step < end; step++) {
        npu_template head = *npu_template_at(draft, step->template);
        if (head.kind == NPU_TEMPLATE_CALL)
            settle_call(&routines->all.items[head.number], draft, head, values + step->first);
        else
            npu_draft_add(draft, step->template, values + step->first);
    }
}
