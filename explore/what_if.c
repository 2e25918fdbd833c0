/* What a stored run would gain from twice the bandwidth, OCM or MACs, found by simulating each. */
#include <inttypes.h>
#include <string.h>

#include "hw/bandwidth.h"
#include "hw/hw_settings.h"
#include "runs/recall.h"
#include "runs/store.h"

typedef struct {
    npu_record *record;
    const char *source;
    npu_recalled_run run;

    /* Of one simulation. */
    npu_hw hw;
    npu_metrics metrics;
} study;

static void simulate(npu_scope *scope, void *user)
{
    study *s = user;
    gpnpu_program *program = npu_recalled_program(scope, &s->run, &s->hw);
    s->metrics = npu_repeat_run(scope, scope->arena, &s->run, program, &s->hw).metrics;
}

static npu_status double_parameters(npu_hw *hw, npu_text *change, const char *const *keys,
                                    npu_error *err)
{
    npu_hw_settings doubled = {0};
    for (; *keys; keys++) {
        const npu_hw_parameter *parameter = npu_hw_find(*keys);
        double value = 2 * npu_hw_get(hw, parameter);
        if (value == 0 || !npu_hw_uses(hw, parameter))
            continue;
        npu_phrase text = npu_quantity_text(parameter->quantity, value);
        npu_text_printf(change, "%s%s %s", change->size ? ", " : "", *keys, text.text);
        NPU_TRY(npu_hw_settings_set(&doubled, *keys, text.text, err));
    }
    return npu_hw_settings_apply(hw, &doubled, err);
}

/* `keys` ends with NULL. Those that this hardware has no use for are passed over. */
static void try_doubling(npu_scope *scope, study *s, const char *resource, const char *const *keys)
{
    npu_what_if *outcome = &s->record->what_if[s->record->what_if_count++];
    npu_text change = {.scope = scope};
    s->hw = s->record->hw;
    npu_status status = double_parameters(&s->hw, &change, keys, scope->err);
    if (status == NPU_OK)
        status = npu_scope_run(NULL, scope->err, simulate, s);
    if (status == NPU_ERR_HOST)
        npu_check(scope, status);
    *outcome = (npu_what_if){resource, npu_text_string(&change), .metrics = s->metrics};
    if (status != NPU_OK)
        outcome->error = npu_valid_utf8(scope, scope->err->message);
}

#define BANDWIDTH "ext_rd_bw", "ext_wr_bw", "ext_bw", "dram_channels"

static void conduct(npu_scope *scope, void *user)
{
    enum { MOST_OUTCOMES = 4 };
    study *s = user;
    npu_record *record = s->record;
    for (const npu_option_record *o = record->options.items; o != NPU_END(record->options); o++)
        if (strcmp(o->key, "rtl") == 0 && o->value && npu_same_name(o->value, "true"))
            npu_throw(scope, NPU_ERR_UNSUPPORTED,
                      "its cycles are the RTL's, and gains would be the simulator's; run it again "
                      "without --rtl");
    npu_recall_run(scope, &s->run, record, s->source);
    s->hw = record->hw;
    npu_check(scope, npu_scope_run(NULL, scope->err, simulate, s));
    npu_check_repeated(scope, &s->run, record, &s->metrics);
    record->what_if = NPU_NEW(scope, npu_what_if, MOST_OUTCOMES);
    record->what_if_count = 0;
    try_doubling(scope, s, "bandwidth", (const char *[]){BANDWIDTH, NULL});
    const npu_hw *hw = &record->hw;
    double doubled = 2 * npu_hw_sustained_gbps(hw, false) + hw->ext_background_gbps;
    if (npu_request_limit_gbps(hw, hw->structure.num_cores) < doubled)
        try_doubling(scope, s, "bandwidth_and_requests",
                     (const char *[]){BANDWIDTH, "ext_requests_in_flight", NULL});
    s->run.compile_options.as_compiled = false;
    try_doubling(scope, s, "ocm", (const char *[]){"ocm_size", NULL});
    try_doubling(scope, s, "macs", (const char *[]){"macs_per_pe", NULL});
}

typedef struct {
    gpnpu_selection *selection;
    const char *source;
} request;

static void study_runs(npu_scope *scope, void *user)
{
    const request *asked = user;
    for (size_t i = 0; i < asked->selection->count; i++) {
        npu_record *record = &asked->selection->runs[i]->record;
        if (record->error)
            continue;
        study s = {record, asked->source, .run = {0}};
        npu_status status = npu_scope_run(scope->arena, scope->err, conduct, &s);
        npu_recalled_run_free(&s.run);
        npu_check_in(scope, status, npu_phrase_of("run %" PRIu64, record->id).text);
    }
}

gpnpu_status gpnpu_selection_what_if(gpnpu_selection *selection, const char *source,
                                     gpnpu_error *err)
{
    return npu_api_call(&selection->arena, study_runs, &(request){selection, source}, err);
}
