#include "compiler/backend/roll.h"

#include <string.h>

/* A loop has instructions of its own, and takes longer than straight code. */
enum { LEAST_SAVED_WORDS = 32 };

/* One search for loops of `period` steps, which closes up the draft as it goes. */
typedef struct {
    npu_draft *draft;
    size_t period;
    size_t next;               /* the first step that is still in its old place */
    size_t steps, value_count; /* that are in their new places */
} sweep;

uint32_t npu_distinct_gains(uint32_t *distinct, const uint32_t *gains, uint32_t count)
{
    uint32_t found = 0;
    for (uint32_t i = 0; i < count && found < NPU_MOST_VARIABLES; i++) {
        uint32_t k = 0;
        while (gains[i] && k < found && distinct[k] != gains[i])
            k++;
        if (gains[i] && k == found)
            distinct[found++] = gains[i];
    }
    return found;
}

/* Whether the step and those one and two periods later could be passes of a loop. */
static inline bool recurs(const npu_draft *draft, size_t index, size_t period)
{
    const npu_draft_step *a = &draft->steps.items[index], *b = a + period, *c = b + period;
    if (a->template != b->template || a->template != c->template)
        return false;
    const uint32_t *values = draft->values.items;
    for (uint32_t i = 0; i < a[1].first - a->first; i++)
        if (values[a->first + i] + values[c->first + i] != 2 * values[b->first + i])
            return false;
    return true;
}

static size_t values_before(const npu_draft *draft, size_t step)
{
    return step < draft->steps.count ? draft->steps.items[step].first : draft->values.count;
}

/* Moves the steps before `end` to their new places. */
static void keep_until(sweep *state, size_t end)
{
    npu_draft *draft = state->draft;
    size_t from = values_before(draft, state->next);
    size_t count = values_before(draft, end) - from;
    uint32_t gap = (uint32_t)(from - state->value_count);
    if (count)
        memmove(draft->values.items + state->value_count, draft->values.items + from,
                count * sizeof *draft->values.items);
    state->value_count += count;
    for (; state->next < end; state->next++) {
        npu_draft_step step = draft->steps.items[state->next];
        draft->steps.items[state->steps++] = (npu_draft_step){step.template, step.first - gap};
    }
}

static bool make_loop(sweep *state, size_t first, size_t passes)
{
    npu_draft *draft = state->draft;
    npu_template head = npu_template_of_steps(draft, first, state->period);
    if ((passes - 1) * head.size < LEAST_SAVED_WORDS)
        return false;
    /* For a while, the gains lie after the last step's values. */
    size_t end = draft->values.count, at = draft->steps.items[first].first;
    for (size_t i = at; i < at + head.value_count; i++)
        NPU_PUSH(draft->scope, &draft->values,
                 draft->values.items[i + head.value_count] - draft->values.items[i]);
    draft->values.count = end;
    const uint32_t *gains = head.value_count ? draft->values.items + end : NULL;
    uint32_t distinct[NPU_MOST_VARIABLES];
    head.number = (uint32_t)passes;
    head.variables += 1 + npu_distinct_gains(distinct, gains, head.value_count);
    if (!npu_variables_fit(head.variables, head.kept_floats))
        return false;
    uint32_t loop = npu_loop_template(draft, head, first, state->period, gains);
    keep_until(state, first + state->period);
    state->steps -= state->period - 1;
    draft->steps.items[state->steps - 1].template = loop;
    state->next = first + passes * state->period;
    return true;
}

/* Three passes hold `period` steps in a row that recur, so one step in `period` is tried. */
static bool roll_period(npu_draft *draft, size_t first, size_t period)
{
    sweep state = {draft, period, first, first, draft->steps.items[first].first};
    size_t limit = draft->steps.count - 2 * period;
    for (size_t at = first + period - 1; at < limit; at += period) {
        if (!recurs(draft, at, period))
            continue;
        size_t begin = at;
        while (begin > state.next && recurs(draft, begin - 1, period))
            begin--;
        while (++at < limit && recurs(draft, at, period)) {
        }
        if (at - begin >= period && make_loop(&state, begin, (at - begin) / period + 2))
            at = state.next - 1;
    }
    if (state.next == first)
        return false;
    keep_until(&state, draft->steps.count);
    draft->steps.count = state.steps;
    draft->values.count = state.value_count;
    return true;
}

void npu_roll(npu_draft *draft, size_t first)
{
    /* Short periods go first. A loop shortens the period of any that is around it. */
    for (size_t period = 1; first + 3 * period <= draft->steps.count; period++)
        if (roll_period(draft, first, period))
            period = 0;
}
