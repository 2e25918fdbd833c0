#include "debugger/threads.h"

#include "sim/lockstep/areas.h"

enum { IDS_OF_A_CORE = 10000, FCSR_MASK = 0xff };

uint32_t npu_thread_id(npu_thread thread)
{
    uint32_t core = thread.core->number + 1U;
    return thread.is_item ? core * IDS_OF_A_CORE + thread.pe : core;
}

static const npu_path *find_path(const npu_path_list *list, uint32_t pe)
{
    for (const npu_path *path = list->items; path < list->items + list->count; path++)
        if (npu_set_has(path->lanes, pe))
            return path;
    return NULL;
}

/* NULL once the work-item has returned. */
static const npu_path *path_of(const npu_core *core, uint32_t pe)
{
    if (!core->launching)
        return NULL;
    const npu_paths *paths = &core->lockstep->paths;
    if (paths->current.lanes && npu_set_has(paths->current.lanes, pe))
        return &paths->current;
    const npu_path *waiting = find_path(&paths->waiting, pe);
    return waiting ? waiting : find_path(&paths->parked, pe);
}

npu_thread npu_thread_find(npu_core *cores, size_t core_count, uint32_t id)
{
    bool is_item = id >= IDS_OF_A_CORE;
    uint32_t number = (is_item ? id / IDS_OF_A_CORE : id) - 1,
             pe = is_item ? id % IDS_OF_A_CORE : 0;
    if (number >= core_count || (is_item && !path_of(&cores[number], pe)))
        return (npu_thread){0};
    return (npu_thread){&cores[number], is_item, pe};
}

npu_phrase npu_thread_name(npu_thread thread)
{
    if (!thread.is_item)
        return npu_phrase_of("core %u", thread.core->number);
    npu_phrase name = npu_wave_item_name(thread.core->lockstep, thread.pe);
    if (thread.core->lanes.structure.num_cores == 1)
        return name;
    return npu_phrase_of("%s of core %u", name.text, thread.core->number);
}

const char *npu_thread_state(npu_thread thread)
{
    const npu_core *core = thread.core;
    if (npu_thread_is_active(thread))
        return "active";
    if (thread.is_item)
        return find_path(&core->lockstep->paths.parked, thread.pe) ? "at a barrier" : "masked off";
    return core->exited ? "exited" : core->stopped ? "at a barrier" : "in a launch";
}

bool npu_thread_is_active(npu_thread thread)
{
    const npu_core *core = thread.core;
    if (!thread.is_item)
        return !core->launching && !core->stopped;
    const npu_lane_set *active = core->launching ? core->lockstep->paths.current.lanes : NULL;
    return active && npu_set_has(active, thread.pe);
}

npu_thread npu_thread_next_active(npu_core *core, uint32_t pe)
{
    if (!core->launching)
        return (npu_thread){.core = pe ? NULL : core};
    const npu_lane_set *active = core->lockstep->paths.current.lanes;
    for (; active && pe < active->end * NPU_LANE_BLOCK; pe++)
        if (npu_set_has(active, pe))
            return (npu_thread){core, true, pe};
    return (npu_thread){0};
}

uint32_t npu_thread_pc(npu_thread thread)
{
    const npu_core *core = thread.core;
    if (thread.is_item)
        return path_of(core, thread.pe)->pc;
    return core->launching ? core->lockstep->resume_pc - 4 : core->pc;
}

static uint32_t *register_of(npu_thread thread, uint32_t number)
{
    number -= number > NPU_GDB_PC;
    return thread.is_item ? npu_lanes_row(&thread.core->lanes, number) + thread.pe
                          : &thread.core->registers[number];
}

bool npu_thread_read_register(npu_thread thread, uint32_t number, uint32_t *value)
{
    if (number >= NPU_GDB_REGISTERS)
        return false;
    *value = number == NPU_GDB_PC     ? npu_thread_pc(thread)
             : number != NPU_GDB_FCSR ? *register_of(thread, number)
             : thread.is_item         ? 0
                                      : thread.core->fcsr;
    return true;
}

/* A work-item has no pc and no fcsr of its own. */
bool npu_thread_write_register(npu_thread thread, uint32_t number, uint32_t value)
{
    uint32_t old;
    if (!npu_thread_read_register(thread, number, &old))
        return false;
    if (number && number != NPU_GDB_PC && number != NPU_GDB_FCSR)
        *register_of(thread, number) = value;
    else if (!number || thread.is_item || thread.core->launching)
        return value == old;
    else if (number == NPU_GDB_PC)
        thread.core->pc = value;
    else
        thread.core->fcsr = value & FCSR_MASK;
    return true;
}

static uint32_t local_base(npu_thread thread)
{
    return thread.is_item ? npu_wave_words(thread.core->lockstep, NPU_ROW_LOCAL_BASE)[thread.pe]
                          : 0;
}

static uint8_t *byte_on_chip(npu_thread thread, uint32_t address)
{
    npu_core *core = thread.core;
    uint32_t offset = address & NPU_WINDOW_MASK;
    if (address < NPU_LRM_WINDOW) {
        offset += local_base(thread);
        return offset < core->lanes.structure.ocm_bytes ? npu_datapath_ocm(core->datapath) + offset
                                                        : NULL;
    }
    if (offset >= core->lanes.structure.lrm_bytes)
        return NULL;
    npu_datapath_settle(core->datapath, offset, offset + 1);
    return npu_lrm_at(npu_datapath_lrm(core->datapath), thread.pe, offset);
}

static uint8_t *byte_at(npu_thread thread, uint32_t address, bool writes)
{
    if (address >= NPU_OCM_WINDOW)
        return byte_on_chip(thread, address);
    npu_address_area area = {.external = address};
    if (thread.is_item &&
        npu_area_find(&area, thread.core->lockstep, address, 1, &(npu_error){0}) != NPU_OK)
        return NULL;
    uint64_t external = area.external + area.skipped;
    const npu_piece *piece = npu_external_find(thread.core->external, external, 1);
    if (!piece || !piece->bytes || (writes && !(piece->flags & NPU_PIECE_WRITABLE)))
        return NULL;
    return npu_piece_at(piece, external);
}

size_t npu_thread_read(npu_thread thread, uint32_t address, void *bytes, size_t size)
{
    size_t done = 0;
    for (const uint8_t *byte; done < size && (byte = byte_at(thread, address++, false)); done++)
        ((uint8_t *)bytes)[done] = *byte;
    return done;
}

size_t npu_thread_write(npu_thread thread, uint32_t address, const void *bytes, size_t size)
{
    size_t done = 0;
    for (uint8_t *byte; done < size && (byte = byte_at(thread, address++, true)); done++)
        *byte = ((const uint8_t *)bytes)[done];
    return done;
}

bool npu_threads_share(npu_thread a, npu_thread b, uint32_t address)
{
    if (address < NPU_OCM_WINDOW)
        return true;
    return a.core == b.core &&
           (address < NPU_LRM_WINDOW ? local_base(a) == local_base(b) : a.pe == b.pe);
}
