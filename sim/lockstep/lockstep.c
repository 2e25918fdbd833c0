/* A launch's course: its waves, their work-items, and barriers. */
#include "sim/lockstep/lockstep.h"

#include <stdlib.h>

#include "base/math.h"
#include "base/simd.h"
#include "isa/descriptor_codec.h"
#include "sim/check/checker.h"
#include "sim/lockstep/check_wave.h"
#include "sim/lockstep/races.h"
#include "sim/lockstep/step.h"
#include "sim/lockstep/wave.h"

/* An atomic may take a load and a store for each lane. */
static size_t most_events(uint32_t pes)
{
    return 1 + 2 * (size_t)pes;
}

void npu_lockstep_free(npu_lockstep *lockstep)
{
    if (!lockstep)
        return;
    npu_paths_release(&lockstep->paths);
    npu_races_free(lockstep->races);
    npu_shapes_free(lockstep->shapes);
    free(lockstep->events);
    free(lockstep->line_marks);
    free(lockstep->rows);
    free(lockstep->decoded);
    free(lockstep);
}

static npu_status create(npu_core *core, npu_error *err)
{
    const npu_lanes *lanes = &core->lanes;
    npu_lockstep *wave = core->lockstep = calloc(1, sizeof *wave);
    if (!wave)
        return npu_fail_memory(err);
    size_t row_bytes = NPU_WAVE_ROWS * ((size_t)lanes->pes + NPU_ROW_PADDING) * sizeof(uint32_t);
    wave->core = core;
    wave->sets = npu_set_kernels_for(lanes->host);
    wave->rows = aligned_alloc(64, row_bytes);
    wave->decoded = aligned_alloc(64, NPU_WAVE_SLOTS * sizeof *wave->decoded);
    wave->line_marks =
        calloc((size_t)lanes->structure.ocm_bytes / NPU_OCM_BANK_BYTES, sizeof(uint32_t));
    wave->events = malloc(most_events(lanes->pes) * sizeof(npu_event));
    wave->shapes = npu_shapes_create(lanes->pes, wave->sets);
    if (!npu_paths_init(&wave->paths, lanes->pes) || !wave->rows || !wave->decoded ||
        !wave->line_marks || !wave->events || !wave->shapes)
        return npu_fail_memory(err);
    memset(wave->rows, 0, row_bytes);
    for (size_t i = 0; i < NPU_WAVE_SLOTS; i++)
        wave->decoded[i].tag = 0;
    return NPU_OK;
}

/* A wave holds as many whole work-groups as fit both the array and the local memory. */
static void lay_out_groups(npu_lockstep *wave)
{
    const npu_launch_descriptor *launch = &wave->launch;
    const uint32_t *local = launch->local_size;
    wave->group_items = local[0] * local[1] * local[2];
    wave->groups_per_wave = wave->core->lanes.pes / wave->group_items;
    if (launch->local_bytes)
        wave->groups_per_wave =
            (uint32_t)npu_min(wave->groups_per_wave, launch->ocm_bytes / launch->local_bytes);
    for (uint32_t lane = 0; lane < wave->groups_per_wave * wave->group_items; lane++) {
        npu_wave_words(wave, NPU_ROW_LOCAL_BASE)[lane] =
            launch->ocm_start + lane / wave->group_items * launch->local_bytes;
        for (uint32_t d = 0, rest = lane; d < NPU_RANGE_DIMS; rest /= local[d++])
            npu_wave_words(wave, NPU_ROW_LOCAL_ID + d)[lane] = rest % local[d];
    }
}

npu_status npu_lockstep_begin(npu_core *core, const npu_operands *operands, npu_event *event,
                              npu_error *err)
{
    if (!core->lockstep)
        NPU_TRY(create(core, err));
    npu_lockstep *wave = core->lockstep;
    npu_launch_descriptor *launch = &wave->launch;
    const char *problem = npu_launch_decode(launch, operands->descriptor,
                                            operands->descriptor_words, &core->lanes.structure);
    if (problem)
        return npu_fail(err, NPU_ERR_FAULT, "invalid descriptor: %s", problem);
    int64_t groups = 1;
    for (int d = 0; d < NPU_RANGE_DIMS; d++)
        groups *= wave->group_counts[d] = launch->global_size[d] / launch->local_size[d];
    lay_out_groups(wave);
    npu_shapes_forget(wave->shapes);
    wave->first_group = (uint32_t)npu_min(groups, operands->rs2);
    wave->end_group = (uint32_t)npu_min(groups, (int64_t)operands->rs2 + operands->rs3);
    wave->groups = wave->stack_bytes = 0;
    wave->resume_pc = core->pc + 4;
    wave->region = core->region;
    wave->ended = false;
    wave->events[0].pc = core->pc;
    wave->loads = 0;
    memset(wave->loaded_by, 0, sizeof wave->loaded_by);

    for (npu_event_kind wait = NPU_EVENT_WAIT_ARRAY; wait <= NPU_EVENT_WAIT_STORE; wait++)
        npu_datapath_wait(core->datapath, wait, 0);
    npu_datapath_settle(core->datapath, 0, (uint32_t)core->lanes.structure.lrm_bytes);
    event->kind = NPU_EVENT_LAUNCH;
    event->value = 0;
    core->launching = true;
    return NPU_OK;
}

static void start_wave(npu_lockstep *wave)
{
    const npu_lanes *lanes = &wave->core->lanes;
    uint32_t items = wave->unfinished = wave->groups * wave->group_items;
    npu_fill_words(npu_lanes_row(lanes, NPU_SP), items,
                   NPU_LRM_WINDOW + (uint32_t)lanes->structure.lrm_bytes);
    npu_fill_words(npu_lanes_row(lanes, NPU_A0), items, wave->launch.argument);
    npu_fill_words(npu_wave_words(wave, NPU_ROW_RESERVED_AT), items, UINT32_MAX);
    wave->paths.current = (npu_path){wave->launch.entry, 0, npu_paths_take_set(&wave->paths)};
    npu_set_fill(wave->paths.current.lanes, items);
    wave->following_pc = UINT32_MAX;
    npu_races_next_wave(wave->races);
    if (wave->core->checker)
        npu_check_wave_start(wave);
}

static npu_status fail_barrier(npu_lockstep *wave, const npu_path *path, uint32_t present,
                               uint32_t absent, npu_error *err)
{
    const npu_path_list *parked = &wave->paths.parked;
    npu_phrase instead = npu_phrase_of("has returned");
    for (const npu_path *other = parked->items; other < parked->items + parked->count; other++)
        if (npu_set_has(other->lanes, absent))
            instead = npu_phrase_of("is at the one at 0x%08x", other->pc - 4);
    wave->core->pc = path->pc - 4;
    return npu_fail(err, NPU_ERR_FAULT,
                    "divergent barrier: %s is at this barrier, but %s, of the same work-group, %s; "
                    "all of a work-group must reach the same barrier",
                    npu_wave_blame(wave, present).text, npu_wave_item_name(wave, absent).text,
                    instead.text);
}

/* Each parked path must be made of whole work-groups. */
static npu_status check_barriers(npu_lockstep *wave, npu_error *err)
{
    const npu_path_list *parked = &wave->paths.parked;
    uint32_t items = wave->group_items, *lanes = npu_wave_words(wave, NPU_ROW_LANES);
    if (parked->items->lanes->count == wave->groups * items)
        return NPU_OK;
    for (const npu_path *path = parked->items; path < parked->items + parked->count; path++) {
        npu_set_list(lanes, path->lanes);
        for (uint32_t i = 0; i < path->lanes->count; i += items)
            for (uint32_t k = 0, first = lanes[i] / items * items; k < items; k++)
                if (!npu_set_has(path->lanes, first + k))
                    return fail_barrier(wave, path, lanes[i], first + k, err);
    }
    return NPU_OK;
}

/* The end is put down to the last instruction, whose address the event still has. */
static void end_launch(npu_lockstep *wave)
{
    wave->events[0] = (npu_event){.kind = NPU_EVENT_LAUNCH_END,
                                  .core = wave->core->number,
                                  .pc = wave->events[0].pc,
                                  .value = wave->stack_bytes};
    wave->event_count = 1;
    wave->ended = true;
    npu_races_free(wave->races);
    wave->races = NULL;
}

/* Leaves no current path only at the launch's end. Doing it again changes nothing. */
static npu_status find_path(npu_lockstep *wave, npu_error *err)
{
    npu_paths *paths = &wave->paths;
    if (!paths->current.lanes && paths->parked.count) {
        NPU_TRY(check_barriers(wave, err));
        npu_paths_unpark(paths);
        npu_races_barrier(wave->races);
    } else if (!paths->current.lanes) {
        wave->first_group += wave->groups;
        wave->groups =
            (uint32_t)npu_min(wave->groups_per_wave, wave->end_group - wave->first_group);
        if (wave->groups)
            start_wave(wave);
    }
    return NPU_OK;
}

npu_status npu_lockstep_prepare(npu_core *core, bool *executes, npu_error *err)
{
    npu_lockstep *wave = core->lockstep;
    *executes = wave->sent == wave->event_count;
    if (*executes)
        NPU_TRY(find_path(wave, err));
    *executes &= wave->paths.current.lanes != NULL;
    return NPU_OK;
}

static npu_status advance(npu_lockstep *wave, npu_error *err)
{
    wave->sent = wave->event_count = 0;
    NPU_TRY(find_path(wave, err));
    if (!wave->paths.current.lanes) {
        end_launch(wave);
        return NPU_OK;
    }
    NPU_TRY(npu_wave_step(wave, err));
    npu_paths_choose(&wave->paths);
    wave->core->retired++;
    return NPU_OK;
}

npu_status npu_lockstep_run(npu_core *core, npu_event *events, size_t capacity, size_t *count,
                            npu_error *err)
{
    npu_lockstep *wave = core->lockstep;
    for (*count = 0; *count < capacity && core->launching; ++*count) {
        if (wave->sent == wave->event_count && wave->paths.current.lanes && !core->checker) {
            size_t computed = npu_wave_compute(wave, events + *count, capacity - *count - 1);
            *count += computed;
            core->retired += computed;
            npu_paths_choose(&wave->paths);
        }
        if (wave->sent == wave->event_count)
            NPU_TRY(advance(wave, err));
        events[*count] = wave->events[wave->sent++];
        core->launching = !wave->ended;
    }
    if (wave->ended)
        core->pc = wave->resume_pc;
    return NPU_OK;
}
