#include "sim/machine.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/elements.h"
#include "isa/abi.h"
#include "isa/disassemble.h"
#include "object/lookup.h"
#include "sim/check/checker.h"
#include "sim/core/hot_code.h"
#include "sim/execute.h"
#include "sim/host/shares.h"
#include "sim/lockstep/lockstep.h"
#include "sim/trace/turns.h"

/* Few enough events that the sink finds them in the host's first cache. */
enum { BATCH_EVENTS = 256 };
enum { MOST_WARMING_INSTRUCTIONS = 1 << 28 };
enum { LEAST_TENSOR_PIECE = 8 << 20, MOST_TENSOR_PIECES = 512 };

struct npu_machine {
    const npu_program *program;
    npu_machine_options options;
    bool skips_later;  /* timing-only, after some regions whose data decides the timing */
    bool warming;      /* it loads the weights of a steady state, which is untimed */
    bool lacks_room;   /* for deferred memory, which is why a transfer has failed */
    npu_budget budget; /* these two are of the latest call */
    npu_stop stop;     /* NPU_STOP_EXIT until a core has another reason */
    npu_inspector inspector;
    npu_external external;
    npu_sharing *sharing;
    npu_external_shadow shadow;
    npu_event events[BATCH_EVENTS];
    size_t core_count;   /* that are started */
    size_t untold_cores; /* the others, until the sink has heard of them */
    npu_core cores[];
};

static bool reach_for_dma(void *user, uint64_t address, uint64_t size, bool write, uint8_t **bytes)
{
    npu_machine *machine = user;
    npu_piece *piece = npu_external_find(&machine->external, address, size);
    if (!piece || (write && !(piece->flags & NPU_PIECE_WRITABLE)))
        return false;
    if (machine->options.timing_only && write)
        npu_piece_forget(piece, address, size);
    if (!bytes)
        return true;
    if (write && !machine->options.timing_only && !npu_piece_provide(piece)) {
        machine->lacks_room = true;
        return false;
    }
    *bytes = machine->options.timing_only || !piece->bytes ? NULL : npu_piece_at(piece, address);
    return true;
}

static unsigned piece_flags(npu_segment_kind kind, bool timing_only)
{
    switch (kind) {
    case NPU_SEGMENT_CODE: return NPU_PIECE_CODE;
    case NPU_SEGMENT_WRITABLE: return NPU_PIECE_WRITABLE;
    case NPU_SEGMENT_WEIGHTS: return timing_only ? NPU_PIECE_ABSENT : 0;
    default: return 0;
    }
}

/* Of the tensors and what lies above them, a timing-only run uses few bytes, and reads none that it
 * has not been given or written. So it takes no address space for the rest. */
static bool is_deferred(const npu_machine *machine, const npu_segment *segment)
{
    return (machine->options.timing_only || machine->skips_later) &&
           segment->address >= NPU_TENSOR_BASE && !segment->data_size;
}

/* A linked program may, and so does a compiled model with code beside its own. */
static bool may_launch_kernels(const npu_program *program)
{
    size_t code_segments = 0;
    for (size_t i = 0; i < program->segment_count; i++)
        code_segments += program->segments[i].kind == NPU_SEGMENT_CODE;
    return program->stack_top || code_segments > 1;
}

/* A run that computes some tensors has them in several pieces, so that it can leave most out. An
 * input must lie in one piece, and so must whatever a kernel reaches. */
static uint64_t next_piece_bytes(const npu_machine *machine, const npu_segment *segment,
                                 uint64_t done)
{
    const npu_program *program = machine->program;
    uint64_t bytes = LEAST_TENSOR_PIECE + segment->size / MOST_TENSOR_PIECES,
             left = segment->size - done;
    if (!machine->skips_later || segment->address != NPU_TENSOR_BASE || segment->data_size ||
        may_launch_kernels(program))
        return left;
    for (const npu_port *port = program->inputs; port < program->inputs + program->input_count;
         port++) {
        uint64_t before = segment->address + done + bytes - port->address;
        int64_t size = npu_tensor_bytes(port->device_type, &port->shape);
        if (port->decides_timing && size > 0 && before < (uint64_t)size)
            bytes += (uint64_t)size - before;
    }
    return bytes < left ? bytes : left;
}

static npu_status load_segment(npu_machine *machine, const npu_segment *segment, npu_error *err)
{
    unsigned flags = piece_flags(segment->kind, machine->options.timing_only) |
                     (is_deferred(machine, segment) ? NPU_PIECE_DEFERRED : 0);
    const void *state = segment->address == NPU_STATE_BASE ? machine->options.state : NULL;
    for (uint64_t done = 0, bytes; done < segment->size; done += bytes) {
        bytes = next_piece_bytes(machine, segment, done);
        NPU_TRY(npu_external_add(&machine->external, segment->address + done, bytes,
                                 state ? state : segment->data, segment->data_size,
                                 state ? NPU_PIECE_WRITABLE | NPU_PIECE_BORROWED : flags, err));
    }
    return NPU_OK;
}

static npu_status load_program(npu_machine *machine, npu_error *err)
{
    const npu_program *program = machine->program;
    size_t pieces = program->segment_count + (machine->skips_later ? MOST_TENSOR_PIECES : 0);
    NPU_TRY(npu_external_init(&machine->external, pieces, err));
    for (size_t i = 0; i < program->segment_count; i++)
        NPU_TRY(load_segment(machine, &program->segments[i], err));
    return NPU_OK;
}

static void enter_program(const npu_machine *machine, npu_core *core)
{
    const npu_program *program = machine->program;
    memset(core->registers, 0, sizeof core->registers);
    if (program->stack_top)
        core->registers[NPU_SP] = program->stack_top - core->number * NPU_STACK_BYTES;
    core->pc = program->entry;
    core->retired = core->fcsr = core->region = 0;
    core->reserved = core->stopped = core->exited = false;
    core->timing_only = machine->options.timing_only;
}

static npu_status start_core(npu_machine *machine, size_t number, const npu_structure *structure,
                             npu_error *err)
{
    npu_core *core = &machine->cores[number];
    size_t region_count = machine->program->info.region_count;
    core->region_count = region_count ? (uint32_t)region_count : 1;
    core->skips_from = machine->skips_later ? machine->program->info.regions : NULL;
    core->number = (uint8_t)number;
    core->console = machine->options.console;
    enter_program(machine, core);
    core->program = machine->program;
    core->constants = npu_program_constants(machine->program);
    core->external = &machine->external;
    core->sharing = machine->sharing;
    npu_external_port port = {.reach = reach_for_dma, .user = machine};
    NPU_TRY(npu_datapath_create(&core->datapath, structure, &machine->options, port, err));
    NPU_TRY(npu_lanes_init(&core->lanes, structure, &machine->options, core->datapath, err));
    core->lanes.ignores_traps = machine->skips_later;
    return NPU_OK;
}

static npu_status start_cores(npu_machine *machine, const npu_structure *structure, npu_error *err)
{
    if (machine->core_count > 1 && !machine->options.timing_only && !machine->skips_later) {
        machine->sharing = npu_sharing_create(&machine->external);
        if (!machine->sharing)
            return npu_fail_memory(err);
    }
    for (size_t i = 0; i < machine->core_count; i++)
        NPU_TRY(start_core(machine, i, structure, err));
    return NPU_OK;
}

static npu_status start_checkers(npu_machine *machine, npu_error *err)
{
    NPU_TRY(npu_external_shadow_init(&machine->shadow, machine->program, err));
    for (npu_core *core = machine->cores; core < machine->cores + machine->core_count; core++) {
        core->checker = npu_checker_create(core, &machine->shadow);
        if (!core->checker)
            return npu_fail_memory(err);
    }
    return NPU_OK;
}

npu_status npu_machine_create(npu_machine **out, const npu_program *program,
                              const npu_structure *structure, const npu_machine_options *options,
                              npu_error *err)
{
    *out = NULL;
    npu_structure started = *structure;
    started.num_cores -= program->info.idle_cores;
    structure = &started;
    size_t core_count = (size_t)structure->num_cores;
    npu_machine *machine = calloc(1, sizeof *machine + core_count * sizeof *machine->cores);
    if (!machine)
        return npu_fail_memory(err);
    machine->core_count = core_count;
    machine->program = program;
    machine->options = *options;
    machine->warming = program->info.steady_state;
    machine->untold_cores = (size_t)program->info.idle_cores;
    machine->skips_later = options->timing_only && program->info.region_count &&
                           program->info.regions[0].decides_timing;
    machine->options.timing_only &= !machine->skips_later;
    npu_status status = load_program(machine, err);
    if (status == NPU_OK)
        status = start_cores(machine, structure, err);
    if (status == NPU_OK && options->check)
        status = start_checkers(machine, err);
    if (status == NPU_OK)
        *out = machine;
    else
        npu_machine_free(machine);
    return status;
}

void npu_machine_free(npu_machine *machine)
{
    if (!machine)
        return;
    npu_crew_finish(machine->options.crew);
    for (npu_core *core = machine->cores; core < machine->cores + machine->core_count; core++) {
        npu_lockstep_free(core->lockstep);
        npu_id_map_free(&core->passages);
        npu_hot_code_free(core->hot_code);
        npu_checker_free(core->checker);
        npu_datapath_free(core->datapath);
    }
    npu_external_shadow_release(&machine->shadow);
    npu_sharing_free(machine->sharing);
    npu_external_release(&machine->external);
    free(machine);
}

void npu_machine_restart(npu_machine *machine)
{
    machine->warming = machine->program->info.steady_state;
    machine->untold_cores = (size_t)machine->program->info.idle_cores;
    if (machine->sharing)
        npu_sharing_barrier(machine->sharing);
    for (npu_core *core = machine->cores; core < machine->cores + machine->core_count; core++) {
        enter_program(machine, core);
        npu_datapath_restart(core->datapath, !core->timing_only);
        core->lanes.shares = npu_datapath_shares(core->datapath);
        core->lanes.quantize_zero = 0;
    }
}

void *npu_machine_memory(npu_machine *machine, uint64_t address, uint64_t size)
{
    npu_piece *piece = npu_external_find(&machine->external, address, size);
    return piece && piece->flags & NPU_PIECE_WRITABLE && npu_piece_provide(piece)
               ? npu_piece_at(piece, address)
               : NULL;
}

void npu_machine_inspect(npu_machine *machine, npu_inspector inspector)
{
    machine->inspector = inspector;
}

npu_core *npu_machine_cores(npu_machine *machine)
{
    return machine->cores;
}

bool npu_machine_made_infinite_half(const npu_machine *machine)
{
    for (size_t i = 0; i < machine->core_count; i++) {
        npu_shares *shares = npu_datapath_shares(machine->cores[i].datapath);
        if (shares && npu_shares_made_infinite_half(shares))
            return true;
    }
    return false;
}

int npu_machine_exit_status(const npu_machine *machine)
{
    for (size_t i = 0; i < machine->core_count; i++)
        if (machine->cores[i].exit_status)
            return machine->cores[i].exit_status;
    return 0;
}

bool npu_machine_trapped(const npu_machine *machine)
{
    for (size_t i = 0; i < machine->core_count; i++)
        if (machine->cores[i].lanes.trapped)
            return true;
    return false;
}

/* Puts the source line, core, address, instruction and region before the recorded message. A
 * compiled model's trap has a message of its own. */
static npu_status locate_failure(const npu_machine *machine, npu_core *core, npu_error *err)
{
    const npu_trap *trap =
        core->lanes.trapped ? npu_trap_at(&machine->program->traps, core->pc) : NULL;
    if (trap)
        return npu_trap_fail(err, trap, core->lanes.trap_sources[0], core->lanes.trap_sources[1]);
    const char *region = npu_region_name(&machine->program->info, core->region);
    npu_decoded decoded;
    npu_error ignored;
    if (npu_core_fetch(core, core->pc, &decoded, &ignored) != NPU_OK)
        npu_error_context(err, "at 0x%08x in region '%s'", core->pc, region);
    else
        npu_error_context(err, "at 0x%08x (%s) in region '%s'", core->pc,
                          npu_disassemble(&decoded.insn).text, region);
    if (machine->core_count > 1)
        npu_error_context(err, "core %u", core->number);
    npu_phrase place = npu_program_place(machine->program, core->pc);
    return *place.text ? npu_error_context(err, "%s", place.text) : err->status;
}

static void stop_at(npu_machine *machine, const npu_core *core, npu_stop_reason reason)
{
    machine->stop = (npu_stop){reason, core->number, core->pc};
}

static bool has_stopped(const npu_machine *machine)
{
    return machine->stop.reason != NPU_STOP_EXIT;
}

/* False if the core cannot go on now. It has then either stopped the machine, or waits for others
 * to decide its cycle. */
static bool may_go_on(npu_machine *machine, npu_core *core, npu_event_sink sink)
{
    const npu_budget *budget = &machine->budget;
    bool needs_clock = core->pause == NPU_PAUSE_FOR_CYCLE || (budget->cycle && !machine->warming);
    if (budget->instructions && core->retired >= budget->instructions)
        stop_at(machine, core, NPU_STOP_INSTRUCTIONS);
    else if (needs_clock && !sink.cycle)
        stop_at(machine, core, NPU_STOP_NEEDS_CLOCK);
    else if (needs_clock && !sink.cycle(sink.user, core->number, &core->cycle))
        return false;
    else if (budget->cycle && core->cycle >= budget->cycle)
        stop_at(machine, core, NPU_STOP_CYCLE);
    return !has_stopped(machine);
}

/* An instruction that paused has been shown already. */
static npu_status show_instruction(npu_machine *machine, npu_core *core, npu_error *err)
{
    bool is_next = !core->pause;
    if (core->launching && npu_lockstep_prepare(core, &is_next, err) != NPU_OK)
        return locate_failure(machine, core, err);
    return is_next ? machine->inspector.before(machine->inspector.user, core->number, err) : NPU_OK;
}

static size_t batch_size(const npu_machine *machine, const npu_core *core)
{
    const npu_budget *budget = &machine->budget;
    uint64_t left = budget->instructions ? budget->instructions - core->retired : UINT64_MAX;
    return budget->cycle || machine->inspector.before ? 1
           : left < BATCH_EVENTS                      ? left
                                                      : BATCH_EVENTS;
}

/* They change where a batch ends, and with that the order of several cores' prints and atomics. */
static bool may_tell_passages(const npu_machine *machine)
{
    return machine->options.tells_passages && !machine->inspector.before &&
           !machine->budget.cycle && !machine->budget.instructions &&
           (machine->core_count == 1 || !machine->program->stack_top);
}

static npu_status execute_batch(npu_machine *machine, npu_core *core, npu_event_sink sink,
                                npu_error *err)
{
    if (machine->inspector.before)
        NPU_TRY(show_instruction(machine, core, err));
    core->resumes = core->pause;
    core->pause = NPU_NO_PAUSE;
    core->tells_passages = may_tell_passages(machine);
    size_t count = 0;
    npu_status status = npu_core_run(core, machine->events, batch_size(machine, core), &count, err);
    if (status != NPU_OK && machine->lacks_room)
        return npu_fail_memory(err);
    if (core->pause == NPU_PAUSE_AT_BREAKPOINT)
        stop_at(machine, core, NPU_STOP_BREAKPOINT);
    if (core->pause == NPU_PAUSE_FOR_DATA)
        stop_at(machine, core, NPU_STOP_NEEDS_DATA);
    /* Nothing else watches that loading. */
    if (status == NPU_OK && machine->warming && core->retired > MOST_WARMING_INSTRUCTIONS)
        status =
            npu_fail(err, NPU_ERR_FAULT, "loading the weights that stay in the OCM does not end");
    if (status != NPU_OK)
        locate_failure(machine, core, err);
    npu_status taken =
        count && sink.consume ? sink.consume(sink.user, machine->events, count, err) : NPU_OK;
    if (taken == NPU_ERR_FAULT || taken == NPU_ERR_INTERRUPTED)
        return locate_failure(machine, core, err);
    return taken != NPU_OK ? taken : status;
}

/* Once one core has stopped the machine, the others give up their turns. */
static npu_status take_turn(void *user, size_t number, npu_event_sink sink, bool *stopped,
                            npu_error *err)
{
    npu_machine *machine = user;
    npu_core *core = &machine->cores[number];
    if (!core->stopped && !has_stopped(machine) && may_go_on(machine, core, sink))
        NPU_TRY(execute_batch(machine, core, sink, err));
    *stopped = core->stopped || has_stopped(machine);
    return NPU_OK;
}

/* Once all cores have stopped, either all have exited or all are at a barrier. */
static npu_status check_deadlock(npu_machine *machine, npu_error *err)
{
    npu_core *first = machine->cores;
    for (npu_core *other = first + 1; other < first + machine->core_count; other++) {
        if (other->exited == first->exited)
            continue;
        npu_core *waiting = first->exited ? other : first;
        waiting->pc -= 4;
        npu_fail(err, NPU_ERR_FAULT, "deadlock: core %u has exited, and cannot reach this barrier",
                 first->exited ? first->number : other->number);
        return locate_failure(machine, waiting, err);
    }
    return NPU_OK;
}

/* Each has one event, which is its exit. */
static npu_status tell_of_idle_cores(npu_machine *machine, npu_event_sink sink, npu_error *err)
{
    for (; sink.consume && machine->untold_cores; machine->untold_cores--) {
        npu_event exit = {.kind = NPU_EVENT_EXIT,
                          .pc = machine->program->entry,
                          .core = (uint8_t)(machine->core_count + machine->untold_cores - 1)};
        NPU_TRY(sink.consume(sink.user, &exit, 1, err));
    }
    return NPU_OK;
}

static npu_status run_cores(npu_machine *machine, npu_event_sink sink, npu_error *err)
{
    NPU_TRY(tell_of_idle_cores(machine, sink, err));
    for (;;) {
        NPU_TRY(npu_take_turns(take_turn, machine, machine->core_count,
                               machine->warming ? (npu_event_sink){0} : sink, err));
        if (has_stopped(machine))
            return NPU_OK;
        NPU_TRY(check_deadlock(machine, err));
        if (machine->cores[0].exited)
            return NPU_OK;
        if (machine->sharing)
            npu_sharing_barrier(machine->sharing);
        machine->warming = false;
        for (size_t i = 0; i < machine->core_count; i++)
            machine->cores[i].stopped = false;
    }
}

npu_status npu_machine_run_until(npu_machine *machine, npu_event_sink sink, npu_budget budget,
                                 npu_stop *stop, npu_error *err)
{
    machine->budget = budget;
    if (machine->stop.reason != NPU_STOP_NEEDS_DATA)
        machine->stop = (npu_stop){.reason = NPU_STOP_EXIT};
    npu_status status = run_cores(machine, sink, err);
    npu_crew_finish(machine->options.crew);
    *stop = machine->stop;
    if (status == NPU_OK && stop->reason == NPU_STOP_EXIT && machine->options.check)
        return npu_external_shadow_check_outputs(&machine->shadow, err);
    return status;
}

npu_status npu_machine_require_exit(npu_machine *machine, npu_stop stop, npu_error *err)
{
    npu_core *core = &machine->cores[stop.core];
    switch (stop.reason) {
    case NPU_STOP_EXIT: return NPU_OK;
    case NPU_STOP_BREAKPOINT:
        npu_fail(err, NPU_ERR_FAULT, "the program reached a breakpoint");
        break;
    case NPU_STOP_INSTRUCTIONS:
        npu_fail(err, NPU_ERR_FAULT, "still running after %" PRIu64 " instructions", core->retired);
        break;
    case NPU_STOP_CYCLE:
        npu_fail(err, NPU_ERR_FAULT, "still running in cycle %" PRId64, core->cycle);
        break;
    case NPU_STOP_NEEDS_CLOCK:
        npu_fail(err, NPU_ERR_UNSUPPORTED, "the cycle counter cannot be read in an untimed run");
        break;
    case NPU_STOP_NEEDS_DATA:
        npu_fail(err, NPU_ERR_UNSUPPORTED,
                 "the program's timing depends on its data, which a timing-only run does not "
                 "compute; run it in full");
        break;
    }
    return locate_failure(machine, core, err);
}

npu_status npu_machine_run(npu_machine *machine, npu_event_sink sink, npu_error *err)
{
    npu_stop stop;
    NPU_TRY(npu_machine_run_until(machine, sink, (npu_budget){0}, &stop, err));
    return npu_machine_require_exit(machine, stop, err);
}
