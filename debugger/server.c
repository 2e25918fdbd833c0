#include "debugger/server.h"

#include <stdlib.h>
#include <string.h>

#include "base/math.h"
#include "debugger/documents.h"
#include "debugger/link.h"
#include "debugger/monitor.h"
#include "debugger/points.h"
#include "object/source_lines.h"
#include "sim/lockstep/wave.h"

enum { SIGNAL_INTERRUPT = 2, SIGNAL_TRAP = 5, SIGNAL_FAULT = 11 };
enum { INSTRUCTIONS_A_POLL = 4096 };

/* Threads are kept as ids, since a work-item may end at any time. */
typedef struct {
    const npu_gdb_settings *settings;
    npu_machine *machine;
    npu_core *cores, *running;
    size_t core_count;
    uint32_t selected;  /* for registers and memory */
    uint32_t favourite; /* the user's, to be named for a stop that it shares with others */
    uint32_t stepping;  /* or 0 */
    bool has_stepped;
    bool holds_others; /* lockstep cannot, but their stops go unreported */
    bool is_stopped;
    uint32_t shown_pe;
    uint64_t instructions;
    npu_arena arena;
    npu_bytes file;
    npu_phrase stop_reply;
    npu_stop_points points;
    npu_gdb_link link;
} gdb_server;

static npu_thread find_thread(const gdb_server *server, uint32_t id)
{
    return npu_thread_find(server->cores, server->core_count, id);
}

static npu_thread thread_or_core(const gdb_server *server, uint32_t id)
{
    npu_thread thread = find_thread(server, id);
    thread.core = thread.core ? thread.core : server->running;
    thread.pe = thread.is_item ? thread.pe : server->shown_pe;
    return thread;
}

static void send_text(npu_scope *scope, gdb_server *server, const char *text)
{
    npu_gdb_send(scope, &server->link, text, strlen(text));
}

static void detach(gdb_server *server)
{
    npu_gdb_close(&server->link);
    npu_machine_inspect(server->machine, (npu_inspector){0});
    server->is_stopped = false;
}

/* The actions of vCont, of which the first step counts. */
static bool resume(gdb_server *server, const char *actions)
{
    uint32_t stepping = 0, signal;
    bool holds_others = true;
    while (npu_take_word(&actions, ";")) {
        bool steps = *actions == 's' || *actions == 'S';
        if (!npu_take_word(&actions, "s") && !npu_take_word(&actions, "c") &&
            !((npu_take_word(&actions, "S") || npu_take_word(&actions, "C")) &&
              npu_take_hex(&actions, &signal, 1)))
            return false;
        uint32_t id = server->selected;
        if (npu_take_word(&actions, ":") && !npu_take_word(&actions, "-1") &&
            (!npu_take_number(&actions, &id) || !find_thread(server, id).core))
            return false;
        stepping = steps && !stepping ? id : stepping;
        holds_others &= steps;
    }
    if (*actions)
        return false;
    server->stepping = stepping;
    server->favourite = stepping ? stepping : server->favourite;
    server->holds_others = stepping && holds_others;
    server->is_stopped = server->has_stepped = false;
    return true;
}

static bool choose_thread(gdb_server *server, const char *text, uint32_t *chosen)
{
    uint32_t id = 0;
    if (strcmp(text, "-1") != 0 && !npu_take_number(&text, &id))
        return false;
    if (id && find_thread(server, id).core)
        *chosen = id;
    return !id || *chosen == id;
}

static bool read_registers(npu_text *reply, npu_thread thread, uint32_t first, uint32_t count)
{
    for (uint32_t value; count-- && npu_thread_read_register(thread, first++, &value);)
        npu_put_hex(reply, &value, sizeof value);
    return reply->size;
}

static bool write_registers(const char *text, npu_thread thread, uint32_t first)
{
    for (uint32_t value; npu_take_hex(&text, &value, sizeof value);)
        if (!npu_thread_write_register(thread, first++, value))
            return false;
    return !*text;
}

static bool access_memory(npu_text *reply, const char *text, npu_thread thread, bool writes)
{
    uint32_t address, size;
    uint8_t bytes[NPU_PACKET_BYTES / 2];
    if (!npu_take_number(&text, &address) || !npu_take_word(&text, ",") ||
        !npu_take_number(&text, &size))
        return false;
    if (writes)
        return size <= sizeof bytes && npu_take_word(&text, ":") &&
               npu_take_hex(&text, bytes, size) &&
               npu_thread_write(thread, address, bytes, size) == size;
    npu_put_hex(reply, bytes,
                npu_thread_read(thread, address, bytes, (size_t)npu_min(size, sizeof bytes)));
    return reply->size;
}

static bool run_monitor(npu_scope *scope, gdb_server *server, const char *digits)
{
    size_t size = strlen(digits) / 2;
    char *command = npu_alloc(scope, size + 1, 1);
    if (!npu_take_hex(&digits, command, size))
        return false;
    npu_gdb_print(scope, &server->link,
                  npu_monitor(scope, command, thread_or_core(server, server->favourite),
                              server->settings->timing, &server->shown_pe));
    return true;
}

/* Those with names. An empty reply says that we do not know it. */
static void answer_query(npu_text *reply, gdb_server *server, const char *packet)
{
    if (npu_take_word(&packet, "qSupported"))
        npu_text_printf(reply,
                        "PacketSize=%x;QStartNoAckMode+;qXfer:features:read+;qXfer:threads:read+;"
                        "qXfer:exec-file:read+;ConditionalBreakpoints+;vContSupported+",
                        NPU_PACKET_BYTES);
    else if (strcmp(packet, "QStartNoAckMode") == 0)
        npu_text_put(reply, "OK");
    else if (npu_take_word(&packet, "qAttached")) /* so that quitting lets the run finish */
        npu_text_put(reply, "1");
    else if (strcmp(packet, "qC") == 0)
        npu_text_printf(reply, "QC%x", server->selected);
    else if (npu_take_word(&packet, "qRcmd,"))
        npu_text_put(reply, run_monitor(reply->scope, server, packet) ? "OK" : "E01");
    else if (strcmp(packet, "vCont?") == 0)
        npu_text_put(reply, "vCont;c;C;s;S");
    else
        npu_answer_reading(reply, packet, server->cores, server->core_count, server->file);
}

/* False for a request that is malformed, or cannot be met. */
static bool obey(npu_text *reply, gdb_server *server, const char *packet)
{
    npu_thread thread = thread_or_core(server, server->selected);
    const char *rest = packet + 1;
    uint32_t number;
    switch (*packet) {
    case '?': npu_text_put(reply, server->stop_reply.text); return true;
    case 'g': return read_registers(reply, thread, 0, NPU_GDB_REGISTERS);
    case 'G': return write_registers(rest, thread, 0);
    case 'p': return npu_take_number(&rest, &number) && read_registers(reply, thread, number, 1);
    case 'P':
        return npu_take_number(&rest, &number) && npu_take_word(&rest, "=") &&
               write_registers(rest, thread, number);
    case 'm':
    case 'M': return access_memory(reply, rest, thread, *packet == 'M');
    case 'H':
        return *rest &&
               choose_thread(server, rest + 1, *rest == 'g' ? &server->selected : &(uint32_t){0});
    case 'T': return choose_thread(server, rest, &server->favourite); /* GDB's `thread N` asks */
    case 'Z':
    case 'z':
        return npu_points_change(&server->points, packet,
                                 thread_or_core(server, server->favourite));
    case 'D': return true;
    case 'v': return resume(server, packet + strlen("vCont"));
    default: return resume(server, npu_format(reply->scope, ";%s", packet));
    }
}

static void answer(npu_scope *scope, void *user)
{
    gdb_server *server = user;
    const char *packet = npu_gdb_receive(scope, &server->link);
    if (*packet == 'k' || npu_take_word(&packet, "vKill")) {
        if (*packet != 'k')
            send_text(scope, server, "OK");
        detach(server);
        npu_throw(scope, NPU_ERR_FAULT, "the debugger killed the program");
    }
    npu_text reply = {.scope = scope};
    if (!*packet || !(strchr("?gGpPmMHTZzDcCsS", *packet) || strstr(packet, "vCont;") == packet))
        answer_query(&reply, server, packet);
    else if (!obey(&reply, server, packet))
        npu_text_put(&reply, "E01");
    else if (!reply.size)
        npu_text_put(&reply, "OK");
    if (server->is_stopped)
        npu_gdb_send(scope, &server->link, npu_text_string(&reply), reply.size);
    server->link.skips_acknowledgements |= strcmp(packet, "QStartNoAckMode") == 0;
    if (*packet == 'D')
        detach(server);
}

static void announce(npu_scope *scope, void *user)
{
    gdb_server *server = user;
    send_text(scope, server, server->stop_reply.text);
}

static void describe_stop(gdb_server *server, int signal, npu_point_hit hit)
{
    static const char *const watches[] = {[NPU_WATCH_WRITES] = "", "r", "a"};
    server->selected = server->favourite = npu_thread_id(hit.thread);
    npu_phrase watch = {""};
    if (hit.point && hit.point->kind >= NPU_WATCH_WRITES)
        watch = npu_phrase_of("%swatch:%x;", watches[hit.point->kind], hit.point->address);
    server->stop_reply = npu_phrase_of("T%02xthread:%x;%s", signal, server->selected, watch.text);
}

static npu_status serve(gdb_server *server, npu_error *err)
{
    for (server->is_stopped = true; server->is_stopped;)
        NPU_TRY(npu_scope_run(NULL, err, answer, server));
    return NPU_OK;
}

static npu_status stop(gdb_server *server, int signal, npu_point_hit hit, npu_error *err)
{
    describe_stop(server, signal, hit);
    NPU_TRY(npu_scope_run(NULL, err, announce, server));
    return serve(server, err);
}

static npu_thread active_thread(const gdb_server *server)
{
    npu_thread favourite = find_thread(server, server->favourite);
    return favourite.core == server->running && npu_thread_is_active(favourite)
               ? favourite
               : npu_thread_next_active(server->running, 0);
}

static npu_insn next_instruction(npu_core *core)
{
    npu_decoded decoded;
    uint32_t pc = npu_thread_pc(npu_thread_next_active(core, 0));
    return npu_core_fetch(core, pc, &decoded, &(npu_error){0}) == NPU_OK
               ? decoded.insn
               : (npu_insn){.op = NPU_OP_ADDI};
}

static npu_point_hit find_point(gdb_server *server, const npu_insn *insn)
{
    npu_point_hit hit = npu_points_find(&server->points, server->running, insn,
                                        find_thread(server, server->favourite));
    bool is_held =
        hit.point && server->holds_others && npu_thread_id(hit.thread) != server->stepping;
    return is_held ? (npu_point_hit){0} : hit;
}

static void look_for_stop_request(npu_scope *scope, void *user)
{
    gdb_server *server = user;
    server->is_stopped = npu_gdb_wants_stop(scope, &server->link);
}

/* The stops that no breakpoint makes. A work-item's `ebreak` is a fault. */
static npu_status stop_by_itself(gdb_server *server, npu_error *err)
{
    npu_thread stepped = find_thread(server, server->stepping);
    if (++server->instructions % INSTRUCTIONS_A_POLL == 0)
        NPU_TRY(npu_scope_run(NULL, err, look_for_stop_request, server));
    if (server->is_stopped)
        return stop(server, SIGNAL_INTERRUPT, (npu_point_hit){.thread = active_thread(server)},
                    err);
    if (!server->has_stepped)
        return NPU_OK;
    return stop(server, SIGNAL_TRAP,
                (npu_point_hit){.thread = stepped.core ? stepped : active_thread(server)}, err);
}

static npu_status before_instruction(void *user, size_t core, npu_error *err)
{
    gdb_server *server = user;
    server->running = &server->cores[core];
    npu_insn insn = next_instruction(server->running);
    npu_point_hit hit =
        server->points.after_transfer ? find_point(server, &insn) : (npu_point_hit){0};
    NPU_TRY(hit.point ? stop(server, SIGNAL_TRAP, hit, err) : stop_by_itself(server, err));
    /* At each stop the debugger may change the points, or the pc. */
    while (server->link.socket >= 0) {
        insn = next_instruction(server->running);
        hit = find_point(server, &insn);
        if (!hit.point)
            break;
        NPU_TRY(stop(server, SIGNAL_TRAP, hit, err));
    }
    npu_points_pass(&server->points, &insn);
    npu_thread stepping = find_thread(server, server->stepping);
    server->has_stepped = stepping.core == server->running && npu_thread_is_active(stepping);
    return NPU_OK;
}

static void await_debugger(npu_scope *scope, void *user)
{
    gdb_server *server = user;
    const npu_gdb_settings *settings = server->settings;
    const npu_program *program = server->cores->program;
    /* GDB hands a condition over, to be tried for each work-item, only if its language is C. */
    if (program->file)
        server->file =
            (npu_bytes){.data = npu_opencl_named_as_c(scope, program->file, program->file_bytes),
                        .size = program->file_bytes};
    settings->on_listening(settings->user, npu_gdb_listen(scope, &server->link, settings->port));
    npu_gdb_accept(scope, &server->link);
    describe_stop(server, SIGNAL_TRAP, (npu_point_hit){.thread.core = server->cores});
    npu_check(scope, serve(server, scope->err));
}

static npu_status run(gdb_server *server, npu_event_sink sink, npu_error *err)
{
    for (npu_stop reached;;) {
        NPU_TRY(npu_machine_run_until(server->machine, sink, (npu_budget){0}, &reached, err));
        if (reached.reason != NPU_STOP_BREAKPOINT || server->link.socket < 0)
            return npu_machine_require_exit(server->machine, reached, err);
        NPU_TRY(stop(server, SIGNAL_TRAP,
                     (npu_point_hit){.thread.core = &server->cores[reached.core]}, err));
        server->has_stepped = server->stepping == reached.core + 1;
    }
}

typedef struct {
    gdb_server *server;
    const npu_error *fault; /* NULL if the program has exited */
} ending;

/* A fault can be looked at, but not passed. */
static void report_end(npu_scope *scope, void *user)
{
    const ending *end = user;
    gdb_server *server = end->server;
    if (!end->fault) {
        send_text(scope, server,
                  npu_phrase_of("W%02x", npu_machine_exit_status(server->machine)).text);
        return;
    }
    npu_core *core = server->running;
    npu_thread blamed = {.core = core};
    if (core->launching) {
        core->lockstep->paths.current.pc = core->pc;
        blamed =
            find_thread(server, npu_thread_id((npu_thread){core, true, core->lockstep->blamed}));
        blamed = blamed.core ? blamed : (npu_thread){.core = core};
    }
    npu_gdb_print(scope, &server->link, npu_format(scope, "gpnpu: %s\n", end->fault->message));
    npu_check(scope, stop(server, SIGNAL_FAULT, (npu_point_hit){.thread = blamed}, scope->err));
    if (server->link.socket >= 0)
        send_text(scope, server, npu_phrase_of("X%02x", SIGNAL_FAULT).text);
}

npu_status npu_debug_machine(npu_machine *machine, npu_event_sink sink,
                             const npu_gdb_settings *settings, npu_error *err)
{
    gdb_server *server = calloc(1, sizeof *server);
    if (!server)
        return npu_fail_memory(err);
    server->settings = settings;
    server->machine = machine;
    server->running = server->cores = npu_machine_cores(machine);
    server->core_count = (size_t)server->cores->lanes.structure.num_cores;
    server->link.is_interrupted = settings->is_interrupted;
    server->link.user = settings->user;
    npu_machine_inspect(machine, (npu_inspector){before_instruction, server});
    npu_status status = npu_scope_run(&server->arena, err, await_debugger, server);
    if (status == NPU_OK)
        status = run(server, sink, err);
    /* The run's own outcome stands, whatever becomes of the debugger now. */
    if (server->link.socket >= 0 && (status == NPU_OK || status == NPU_ERR_FAULT))
        npu_scope_run(NULL, &(npu_error){0}, report_end, &(ending){server, status ? err : NULL});
    detach(server);
    npu_arena_free(&server->arena);
    free(server);
    return status;
}
