/* A hint writes no register, so to hardware it only takes a cycle. Checks start with the first.
 *
 *   slti zero, rs1, 0      this work-item belongs to thread rs1. A core's threads must not race,
 *                          and the work-items of one must write and read together
 *   slti zero, rs1, 1      the accesses up to `slti zero, zero, 2` are a copy on event rs1
 *   slti zero, rs1, 3      the copies on event rs1 have been waited for; a barrier waits for all
 *   slti zero, rs1, 4 / 5  rs1 must not be 0: it is a divisor / says that an access is in bounds
 *   slt zero, rs1, rs2     nothing may touch the rs2 bytes of local memory at rs1
 *   sltu zero, rs1, rs2    the index rs1 must be below rs2 */
#include "sim/lockstep/races.h"

#include <stdlib.h>
#include <string.h>

#include "object/lookup.h"

enum { IS_THREAD, COPY_BEGINS, COPY_ENDS, WAIT, DIVISOR, IN_BOUNDS }; /* the immediates of `slti` */
enum { NOBODY, SEVERAL, FIRST_THREAD, THREADS = UINT16_MAX - FIRST_THREAD };
enum { CHANGED = 1, GUARDED = 2, COPIED_TO = 4, COPIED_FROM = 8 };
enum { PAGE_BYTES = 256, FIRST_BUCKETS = 256 };
#define IN_OCM (UINT64_C(1) << 63)
#define NO_EVENT UINT32_MAX

/* What has happened to a byte since the last barrier. */
typedef struct {
    uint32_t pc; /* of the last write, or else of the last read */
    uint16_t writer, reader;
    uint8_t value, flags;
} cell;

typedef struct page {
    struct page *next;
    uint64_t number;
    uint32_t barriers, waves; /* when it was last brought up to date */
    cell cells[PAGE_BYTES];
} page;

typedef struct {
    cell *byte;
    uint32_t pe, event;
} copied_byte;

struct npu_races {
    page **buckets, *latest;
    size_t bucket_count, page_count;
    uint32_t barriers, waves;
    copied_byte *copied; /* by copies that nothing has waited for */
    size_t copied_count, copied_room;
    struct {
        uint16_t thread;
        uint32_t event; /* of the copy that it is making */
    } pes[];
};

void npu_races_free(npu_races *races)
{
    if (!races)
        return;
    for (size_t i = 0; i < races->bucket_count; i++)
        for (page *each = races->buckets[i], *next; each; each = next) {
            next = each->next;
            free(each);
        }
    free(races->buckets);
    free(races->copied);
    free(races);
}

static void add_page(page **buckets, size_t count, page *added)
{
    added->next = buckets[added->number % count];
    buckets[added->number % count] = added;
}

static bool grow(npu_races *races)
{
    size_t count = 2 * races->bucket_count + FIRST_BUCKETS + 1;
    page **buckets = calloc(count, sizeof(page *));
    if (!buckets)
        return false;
    for (size_t i = 0; i < races->bucket_count; i++)
        for (page *each = races->buckets[i], *next; each; each = next) {
            next = each->next;
            add_page(buckets, count, each);
        }
    free(races->buckets);
    races->buckets = buckets;
    races->bucket_count = count;
    return true;
}

static page *find_page(npu_races *races, uint64_t number)
{
    if (races->page_count == races->bucket_count && !grow(races))
        return NULL;
    page *found = races->buckets[number % races->bucket_count];
    while (found && found->number != number)
        found = found->next;
    if (found || !(found = malloc(sizeof *found)))
        return found;
    *found = (page){.number = number, .barriers = races->barriers, .waves = races->waves};
    add_page(races->buckets, races->bucket_count, found);
    races->page_count++;
    return found;
}

/* NULL without memory. A barrier forgets all but the guards, and a wave has new local memory. */
static cell *cell_at(npu_races *races, uint64_t address)
{
    page *found = races->latest;
    if (!found || found->number != address / PAGE_BYTES)
        found = races->latest = find_page(races, address / PAGE_BYTES);
    if (!found)
        return NULL;
    bool is_new = address & IN_OCM && found->waves != races->waves;
    for (int i = 0; (is_new || found->barriers != races->barriers) && i < PAGE_BYTES; i++)
        found->cells[i] = (cell){.flags = is_new ? 0 : found->cells[i].flags & GUARDED};
    found->barriers = races->barriers;
    found->waves = races->waves;
    return &found->cells[address % PAGE_BYTES];
}

/* Of each PE in `active`, the copies of its event; without `active`, all. */
static void finish_copies(npu_races *races, const npu_lane_set *active, const uint32_t *events)
{
    size_t left = 0;
    for (size_t i = 0; i < races->copied_count; i++) {
        copied_byte each = races->copied[i];
        if (!active || (npu_set_has(active, each.pe) && events[each.pe] == each.event))
            each.byte->flags &= (uint8_t) ~(COPIED_TO | COPIED_FROM);
        else
            races->copied[left++] = each;
    }
    races->copied_count = left;
}

void npu_races_barrier(npu_races *races)
{
    if (!races)
        return;
    races->copied_count = 0;
    races->barriers++;
}

void npu_races_next_wave(npu_races *races)
{
    if (!races)
        return;
    finish_copies(races, NULL, NULL);
    races->waves++;
}

static npu_status guard(npu_lockstep *wave, uint32_t pe, uint32_t address, uint32_t size,
                        npu_error *err)
{
    uint32_t offset = address - NPU_OCM_WINDOW;
    if ((uint64_t)offset + size > wave->launch.local_bytes)
        return npu_fail(err, NPU_ERR_FAULT, "a guard lies outside the work-group's local memory");
    for (uint32_t i = 0; i < size; i++) {
        cell *byte = cell_at(wave->races,
                             IN_OCM + npu_wave_words(wave, NPU_ROW_LOCAL_BASE)[pe] + offset + i);
        if (!byte)
            return npu_fail_memory(err);
        byte->flags |= GUARDED;
    }
    return NPU_OK;
}

npu_status npu_races_hint(npu_lockstep *wave, const npu_insn *insn, npu_error *err)
{
    bool is_numbered = insn->op == NPU_OP_SLTI;
    if (!wave->races && is_numbered && insn->imm == IS_THREAD &&
        !(wave->races =
              calloc(1, sizeof(npu_races) + wave->core->lanes.pes * sizeof *wave->races->pes)))
        return npu_fail_memory(err);
    npu_races *races = wave->races;
    if (!races)
        return NPU_OK;
    const npu_lane_set *active = wave->paths.current.lanes;
    const uint32_t *a = npu_wave_source(wave, insn, 0), *b = npu_wave_source(wave, insn, 1);
    if (is_numbered && (insn->imm == COPY_BEGINS || insn->imm == WAIT))
        finish_copies(races, active, a);
    uint32_t *pes = npu_wave_words(wave, NPU_ROW_LANES);
    npu_set_list(pes, active);
    for (uint32_t i = 0; i < active->count; i++) {
        uint32_t pe = pes[i];
        if (is_numbered && insn->imm == IS_THREAD)
            races->pes[pe].thread = (uint16_t)(FIRST_THREAD + a[pe] % THREADS);
        if (is_numbered && insn->imm >= IS_THREAD && insn->imm < WAIT)
            races->pes[pe].event = insn->imm == COPY_BEGINS ? a[pe] : NO_EVENT;
        if (insn->op == NPU_OP_SLT && (!i || a[pes[i - 1]] != a[pe] ||
                                       pes[i - 1] / wave->group_items != pe / wave->group_items))
            NPU_TRY(guard(wave, pe, a[pe], b[pe], err));
        if (is_numbered && (insn->imm == DIVISOR || insn->imm == IN_BOUNDS) && !a[pe])
            return npu_fail(err, NPU_ERR_FAULT, "%s %s", npu_wave_item_name(wave, pe).text,
                            insn->imm == DIVISOR ? "divides by zero"
                                                 : "is out of bounds of its buffer");
        if (insn->op == NPU_OP_SLTU && a[pe] >= b[pe])
            return npu_fail(err, NPU_ERR_FAULT, "%s has the index %d; expected 0 to %u",
                            npu_wave_item_name(wave, pe).text, (int32_t)a[pe], b[pe] - 1);
    }
    return NPU_OK;
}

static npu_phrase place_of(const npu_lockstep *wave, const cell *byte)
{
    const npu_source_line *line = npu_program_line_at(wave->core->program, byte->pc);
    if (!line || !line->file || !line->line)
        return npu_phrase_of("0x%08x", byte->pc);
    const char *slash = strrchr(line->file, '/');
    return npu_phrase_of("%s:%u", slash ? slash + 1 : line->file, line->line);
}

static npu_status fail_race(const npu_lockstep *wave, const cell *byte, uint16_t other,
                            const char *did, npu_error *err)
{
    npu_phrase who = other == SEVERAL ? npu_phrase_of("another thread")
                                      : npu_phrase_of("thread %d", other - FIRST_THREAD);
    return npu_fail(err, NPU_ERR_FAULT, "a race: %s %s that at %s, with no barrier between",
                    who.text, did, place_of(wave, byte).text);
}

static uint16_t joined(uint16_t before, uint16_t thread)
{
    return before == NOBODY || before == thread ? thread : SEVERAL;
}

/* Threads that all store the same value do not race: no order gives another result. */
static npu_status note(const npu_lockstep *wave, cell *byte, uint16_t thread, const uint8_t *old,
                       const uint8_t *stored, npu_error *err)
{
    bool is_foreign = byte->writer > SEVERAL && byte->writer != thread;
    if (!stored) {
        if (is_foreign && byte->flags & CHANGED)
            return fail_race(wave, byte, byte->writer, "wrote", err);
        byte->reader = joined(byte->reader, thread);
        byte->pc = byte->writer ? byte->pc : wave->core->pc;
        return NPU_OK;
    }
    bool changes = *stored != (byte->writer ? byte->value : *old);
    if (changes && is_foreign)
        return fail_race(wave, byte, byte->writer, "wrote", err);
    if (changes && byte->reader && byte->reader != thread)
        return fail_race(wave, byte, byte->reader, byte->writer ? "used" : "read", err);
    byte->writer = changes ? thread : joined(byte->writer, thread);
    byte->flags |= changes ? CHANGED : 0;
    byte->value = *stored;
    byte->pc = wave->core->pc;
    return NPU_OK;
}

static npu_status check_flags(const npu_lockstep *wave, cell *byte, uint32_t pe, bool writes,
                              npu_error *err)
{
    npu_races *races = wave->races;
    uint32_t event = races->pes[pe].event;
    if (byte->flags & GUARDED)
        return npu_fail(err, NPU_ERR_FAULT, "that is out of bounds, just outside a buffer");
    if (byte->flags & (!writes             ? COPIED_TO
                       : event == NO_EVENT ? COPIED_TO | COPIED_FROM
                                           : COPIED_FROM))
        return npu_fail(err, NPU_ERR_FAULT,
                        "a race: a copy still uses that, which was last touched at %s; wait for "
                        "the copy's event first",
                        place_of(wave, byte).text);
    if (event == NO_EVENT)
        return NPU_OK;
    if (races->copied_count == races->copied_room) {
        size_t room = 2 * races->copied_room + PAGE_BYTES;
        copied_byte *larger = realloc(races->copied, room * sizeof *larger);
        if (!larger)
            return npu_fail_memory(err);
        races->copied = larger;
        races->copied_room = room;
    }
    races->copied[races->copied_count++] = (copied_byte){byte, pe, event};
    byte->flags |= writes ? COPIED_TO : COPIED_FROM;
    return NPU_OK;
}

/* Of a thread's PEs that reach one address at once, only the last counts. */
static bool is_repeated(const npu_races *races, const npu_lane_accesses *accesses,
                        const uint32_t *pes, uint32_t i)
{
    for (uint32_t j = i + 1;
         j < accesses->count && races->pes[pes[j]].thread == races->pes[pes[i]].thread; j++)
        if (accesses->offsets[j] == accesses->offsets[i])
            return true;
    return false;
}

/* A thread's PEs pass data with no barrier, so a compiler that parts them has made wrong code. */
static bool is_apart(const npu_lockstep *wave, uint32_t pe, uint32_t neighbour)
{
    return neighbour < wave->groups * wave->group_items &&
           wave->races->pes[neighbour].thread == wave->races->pes[pe].thread &&
           !npu_set_has(wave->paths.current.lanes, neighbour);
}

npu_status npu_races_access(uint32_t *culprit, npu_lockstep *wave, const npu_address_area *area,
                            const npu_lane_accesses *accesses, const uint32_t *stored,
                            npu_error *err)
{
    npu_races *races = wave->races;
    bool is_atomic = accesses->reads && accesses->writes, writes = accesses->writes;
    if (is_atomic || !area->writable || area->kind == NPU_AREA_PRIVATE)
        return NPU_OK;
    uint64_t base = area->kind == NPU_AREA_GLOBAL ? area->external : IN_OCM;
    const uint32_t *pes = npu_wave_words(wave, NPU_ROW_LANES);
    for (uint32_t i = 0; i < accesses->count; i++) {
        uint32_t pe = *culprit = pes[i], offset = accesses->offsets[i];
        uint16_t thread = races->pes[pe].thread;
        if (thread != NOBODY && (is_apart(wave, pe, pe - 1) || is_apart(wave, pe, pe + 1)))
            return npu_fail(err, NPU_ERR_FAULT, "the work-items of its thread are not together");
        if (thread == NOBODY || is_repeated(races, accesses, pes, i))
            continue;
        cell *bytes = cell_at(races, base + offset);
        if (!bytes)
            return npu_fail_memory(err);
        const uint8_t *old = area->bytes + (offset - area->skipped);
        for (uint32_t b = 0; b < accesses->bytes; b++) {
            NPU_TRY(check_flags(wave, &bytes[b], pe, writes, err));
            NPU_TRY(note(wave, &bytes[b], thread, old + b,
                         writes ? (const uint8_t *)&stored[pe] + b : NULL, err));
        }
    }
    return NPU_OK;
}
