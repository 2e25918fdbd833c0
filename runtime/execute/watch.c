#include "runtime/execute/watch.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "isa/disassemble.h"
#include "object/lookup.h"

/* A model's loops are the compiler's, and one region may be slow on slow hardware. */
#define LINKED_MAX_CYCLES 10000000000ULL
#define WAVE_MAX_CYCLES                                                                            \
    1000000000ULL /* and in a loop that data ends: such a cycle costs the host more */
#define MODEL_MAX_CYCLES 10000000000000ULL
enum { POLL_MS = 20, LINE_BYTES = 512 };

static void print(void *user, int stream, const char *bytes, size_t size)
{
    npu_watch *watch = user;
    const npu_console *printer = &watch->options->printer;
    watch->made[stream] += size;
    if (!printer->write || watch->made[stream] <= watch->printed[stream])
        return;
    size_t fresh = (size_t)(watch->made[stream] - watch->printed[stream]);
    printer->write(printer->user, stream, bytes + size - fresh, fresh);
    watch->printed[stream] = watch->made[stream];
}

/* Names come from the program's file, and must not steer a terminal. */
NPU_PRINTF(3, 4) static void log_line(npu_watch *watch, size_t core, const char *format, ...)
{
    char raw[LINE_BYTES], line[LINE_BYTES * NPU_PRINTABLE_BYTES], *end = line;
    va_list args;
    va_start(args, format);
    vsnprintf(raw, sizeof raw, format, args);
    va_end(args);
    if (watch->core_count > 1)
        end += sprintf(end, "core %zu: ", core);
    for (const char *next = raw; *next; end += strlen(end))
        next += npu_printable_character(end, next);
    while (end > line && end[-1] == ' ')
        end--;
    *end++ = '\n';
    print(watch, GPNPU_LOG, line, (size_t)(end - line));
}

static void log_instruction(void *user, const npu_issue *issue)
{
    npu_watch *watch = user;
    uint32_t pc = issue->event->pc;
    npu_insn insn;
    npu_insn_text text = {"?"};
    if (npu_program_instruction(&insn, watch->program, pc))
        text = npu_disassemble(&insn);
    npu_phrase stall = {""};
    if (issue->stalled)
        stall = npu_phrase_of("stall %" PRId64 " %s", issue->stalled, issue->cause);
    log_line(watch, issue->event->core, "%10" PRId64 "  %08x  %-36s  %-20s  %s", issue->cycle, pc,
             text.text, stall.text, npu_program_place(watch->program, pc).text);
}

void npu_watch_begin(npu_watch *watch, const npu_program *program, const npu_hw *hw,
                     npu_timing *timing, const gpnpu_options *options)
{
    watch->program = program;
    watch->options = options;
    watch->timing = timing;
    watch->timed = npu_timing_sink(timing);
    watch->core_count = (size_t)hw->structure.num_cores;
    watch->region_max_cycles = program->stack_top ? LINKED_MAX_CYCLES : MODEL_MAX_CYCLES;
    watch->wave_max_cycles = WAVE_MAX_CYCLES;
    if (options->region_max_cycles)
        watch->region_max_cycles = watch->wave_max_cycles = (uint64_t)options->region_max_cycles;
    watch->next_heartbeat = options->heartbeat_period ? options->heartbeat_period : INT64_MAX;
    memset(watch->made, 0, sizeof watch->made);
    if (options->log_instructions)
        npu_timing_observe(timing, (npu_issue_observer){log_instruction, watch});
}

/* Whether the caller should hear from the run again. */
static bool is_due(npu_watch *watch)
{
    struct timespec now;
    if (!(watch->options->poll || watch->options->on_progress) ||
        clock_gettime(CLOCK_MONOTONIC_COARSE, &now) != 0)
        return false;
    int64_t ms = (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
    if (ms < watch->next_poll_ms)
        return false;
    watch->next_poll_ms = ms + POLL_MS;
    return true;
}

static npu_status check_limit(const npu_watch *watch, npu_progress at, uint64_t limit,
                              npu_error *err)
{
    if (at.region_cycles <= limit)
        return NPU_OK;
    return npu_fail(err, NPU_ERR_FAULT,
                    "region '%s' has taken more than %" PRIu64
                    " cycles; if it is not a runaway, raise --region-max-cycles",
                    npu_region_name(&watch->program->info, at.region), limit);
}

/* Only a compiled model goes through its regions in order, and then only outside a loop that data
 * ends. All that is known of that is how long it may last. */
static void report_progress(const npu_watch *watch, npu_progress at)
{
    const npu_program_info *info = &watch->program->info;
    if (watch->program->stack_top || !at.region || at.region >= info->region_count)
        return;
    if (!info->regions[at.region].may_not_end) {
        npu_report_progress(watch->options, "simulating", at.region, info->region_count, "regions");
        return;
    }
    npu_progress longest = npu_timing_longest_region(watch->timing);
    if (longest.region < info->region_count && info->regions[longest.region].may_not_end &&
        longest.region_cycles <= watch->wave_max_cycles)
        npu_report_progress(watch->options, "looping for", longest.region_cycles,
                            watch->wave_max_cycles, "cycles allowed");
}

static npu_status consume(void *user, const npu_event *events, size_t count, npu_error *err)
{
    npu_watch *watch = user;
    NPU_TRY(watch->timed.consume(watch->timed.user, events, count, err));
    npu_progress at = npu_timing_progress(watch->timing, events->core);
    if (events->kind == NPU_EVENT_WAVE)
        NPU_TRY(check_limit(watch, at, watch->wave_max_cycles, err));
    if (at.region < watch->program->info.region_count &&
        watch->program->info.regions[at.region].may_not_end)
        NPU_TRY(check_limit(watch, at, watch->wave_max_cycles, err));
    /* A region may have begun and ended among these events. */
    NPU_TRY(check_limit(watch, npu_timing_longest_region(watch->timing), watch->region_max_cycles,
                        err));
    if (at.cycle >= watch->next_heartbeat) {
        int64_t period = watch->options->heartbeat_period;
        watch->next_heartbeat = (at.cycle / period + 1) * period;
        uint32_t pc = events[count - 1].pc;
        log_line(watch, events->core,
                 "heartbeat: cycle %" PRId64 " in region '%.200s' at 0x%08x %s", at.cycle,
                 npu_region_name(&watch->program->info, at.region), pc,
                 npu_program_place(watch->program, pc).text);
    }
    if (!is_due(watch))
        return NPU_OK;
    report_progress(watch, at);
    if (watch->options->poll && watch->options->poll(watch->options->poll_user))
        return npu_fail(err, NPU_ERR_INTERRUPTED, "interrupted in cycle %" PRId64, at.cycle);
    return NPU_OK;
}

static bool is_full(const void *user, size_t core)
{
    const npu_event_sink *timed = &((const npu_watch *)user)->timed;
    return timed->is_full(timed->user, core);
}

static bool next_cycle(void *user, size_t core, int64_t *cycle)
{
    const npu_event_sink *timed = &((const npu_watch *)user)->timed;
    return timed->cycle(timed->user, core, cycle);
}

npu_event_sink npu_watch_sink(npu_watch *watch)
{
    return (npu_event_sink){
        .consume = consume, .user = watch, .is_full = is_full, .cycle = next_cycle};
}

npu_console npu_watch_console(npu_watch *watch)
{
    return (npu_console){print, watch};
}
