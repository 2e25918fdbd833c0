/* How the control core reaches code, data and descriptors. */
#include "sim/core/core.h"

#include "base/math.h"
#include "isa/descriptor.h"
#include "isa/encoding.h"
#include "sim/arithmetic/operations.h"

static const npu_piece *find_piece(const npu_core *core, const npu_piece **recent, uint32_t address,
                                   uint32_t size)
{
    if (!*recent || !npu_piece_holds(*recent, address, size))
        *recent = npu_external_find(core->external, address, size);
    return *recent;
}

static npu_event_kind event_kind(const npu_insn *insn)
{
    bool lanes = insn->on_lanes;
    switch (npu_op_table[insn->op].op_class) {
    case NPU_CLASS_MULTIPLY: return lanes ? NPU_EVENT_LANE_MULTIPLY : NPU_EVENT_MULTIPLY;
    case NPU_CLASS_DIVIDE: return lanes ? NPU_EVENT_LANE_DIVIDE : NPU_EVENT_DIVIDE;
    case NPU_CLASS_FLOAT: return lanes ? NPU_EVENT_LANE_FLOAT : NPU_EVENT_FLOAT;
    case NPU_CLASS_MEMORY: return lanes ? NPU_EVENT_LANE_MEMORY : NPU_EVENT_MEMORY;
    case NPU_CLASS_SPECIAL: return NPU_EVENT_LANE_SPECIAL;
    case NPU_CLASS_LINK: return NPU_EVENT_LANE_LINK;
    default: return lanes ? NPU_EVENT_LANE_INT : NPU_EVENT_SCALAR;
    }
}

static void write_event_head(npu_decoded *decoded)
{
    const npu_insn *insn = &decoded->insn;
    uint8_t *head = decoded->event_head;
    memset(head, 0, NPU_EVENT_HEAD_BYTES);
    head[offsetof(npu_event, kind)] = event_kind(insn);
    if (!insn->on_lanes)
        head[offsetof(npu_event, writes)] = npu_result_register(insn);
    unsigned own_sources = insn->on_lanes ? insn->scalar_sources : 0xf;
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++)
        if (own_sources >> i & 1)
            head[offsetof(npu_event, reads) + i] = npu_source_register(insn, i);
    if (!insn->on_lanes)
        return;
    uint8_t *in_pes = head + offsetof(npu_event, lane_registers);
    head[offsetof(npu_event, predicate)] = insn->predicate;
    in_pes[0] = npu_result_register(insn);
    for (int i = 0; i < 3; i++)
        in_pes[1 + i] = own_sources >> i & 1 ? 0 : npu_source_register(insn, i);
}

static __attribute__((noinline)) npu_status decode(const npu_core *core, npu_known_words *known,
                                                   const uint32_t *words, size_t count,
                                                   npu_error *err)
{
    npu_decoded *decoded = &known->decoded;
    decoded->tag = npu_insn_decode(&decoded->insn, words, count) != 0;
    if (!decoded->tag)
        return npu_fail(err, NPU_ERR_FAULT, "0x%08x is not an instruction", words[0]);
    write_event_head(decoded);
    decoded->event_head[offsetof(npu_event, core)] = core->number;
    return NPU_OK;
}

npu_status npu_core_fetch(npu_core *core, uint32_t pc, npu_decoded *decoded, npu_error *err)
{
    decoded->tag = 0;
    if (pc % 4)
        return npu_fail(err, NPU_ERR_FAULT, "an instruction's address must be aligned to 4 bytes");
    const npu_piece *piece = find_piece(core, &core->recent_code, pc, 4);
    if (!piece || !(piece->flags & NPU_PIECE_CODE))
        return npu_fail(err, NPU_ERR_FAULT, "there is no code at this address");
    const uint32_t *words = (const uint32_t *)npu_piece_at(piece, pc);
    bool pair = (words[0] & NPU_OPCODE_MASK) == NPU_PREFIX_OPCODE && npu_piece_holds(piece, pc, 8);
    uint64_t key = words[0] | (pair ? (uint64_t)words[1] << 32 : 0);
    npu_known_words *known = &core->known[key * 0x9e3779b97f4a7c15 >> (64 - NPU_KNOWN_WORDS_BITS)];
    if (known->words != key || !known->decoded.tag) {
        known->words = key;
        NPU_TRY(decode(core, known, words, 1 + pair, err));
    }
    *decoded = known->decoded;
    decoded->tag = pc + 1;
    return NPU_OK;
}

static bool assumes_routing(const npu_core *core)
{
    const npu_program_info *info = &core->program->info;
    return core->region < info->region_count && info->regions[core->region].is_routed;
}

/* *bytes is NULL for an access that a timing-only run skips. */
static npu_status reach_ocm(npu_core *core, uint32_t address, uint32_t size, bool write,
                            uint8_t **bytes, npu_error *err)
{
    if (address >= NPU_LRM_WINDOW)
        return npu_fail(err, NPU_ERR_FAULT, "0x%08x is in the LRM, which only lanes can reach",
                        address);
    uint32_t offset = address & NPU_WINDOW_MASK;
    NPU_TRY(npu_datapath_ocm_access(core->datapath, offset, size, write, err));
    if (core->timing_only)
        return write || assumes_routing(core) ? NPU_OK : npu_core_lacks_data(core);
    *bytes = npu_datapath_ocm(core->datapath) + offset;
    return NPU_OK;
}

static npu_status fail_outside(const npu_core *core, uint32_t address, uint32_t size,
                               npu_error *err)
{
    uint32_t stack_end =
        NPU_STACK_TOP - (core->number + 1U) * NPU_STACK_BYTES + NPU_STACK_GUARD_BYTES;
    if (address < stack_end && address >= stack_end - NPU_STACK_GUARD_BYTES)
        return npu_fail(err, NPU_ERR_FAULT, "the stack has outgrown its %uMB, and reached 0x%08x",
                        (NPU_STACK_BYTES - NPU_STACK_GUARD_BYTES) >> 20, address);
    return npu_fail(err, NPU_ERR_FAULT, "the %u bytes at 0x%08x are outside the program's memory",
                    size, address);
}

static npu_status reach_external(npu_core *core, uint32_t address, uint32_t size, bool write,
                                 uint8_t **bytes, npu_error *err)
{
    const npu_piece *piece = find_piece(core, &core->recent_data, address, size);
    if (!piece)
        return fail_outside(core, address, size, err);
    if (piece->flags & NPU_PIECE_WRITABLE)
        NPU_TRY(npu_datapath_external_access(core->datapath, address, size, write, err));
    else if (write)
        return npu_fail(err, NPU_ERR_FAULT, "0x%08x is read-only", address);
    if (core->sharing && piece->flags & NPU_PIECE_WRITABLE)
        NPU_TRY(npu_sharing_access(core->sharing, core->number, address, size, write, err));
    if (!write && npu_piece_known(piece, address) < size)
        return npu_core_lacks_data(core);
    *bytes = npu_piece_at(piece, address);
    if (!(piece->flags & NPU_PIECE_WRITABLE) ||
        !(core->sharing || npu_datapath_in_transfer(core->datapath)))
        core->direct[npu_direct_slot(address)] = piece;
    return NPU_OK;
}

static npu_status reach(npu_core *core, uint32_t address, uint32_t size, bool write,
                        uint8_t **bytes, npu_event *event, npu_error *err)
{
    if (address < NPU_OCM_WINDOW)
        return reach_external(core, address, size, write, bytes, err);
    event->kind = NPU_EVENT_OCM_ACCESS;
    return reach_ocm(core, address, size, write, bytes, err);
}

npu_status npu_core_view(npu_core *core, uint32_t address, uint32_t size, uint8_t **bytes,
                         npu_error *err)
{
    return reach(core, address, size, false, bytes, &(npu_event){0}, err);
}

/* With constant sizes, so that each is one move. */
static void move_bytes(void *to, const void *from, uint32_t size)
{
    switch (size) {
    case 4: memcpy(to, from, 4); break;
    case 2: memcpy(to, from, 2); break;
    default: memcpy(to, from, 1);
    }
}

npu_status npu_core_load(npu_core *core, uint32_t address, uint32_t size, uint32_t *value,
                         npu_event *event, npu_error *err)
{
    uint8_t *bytes = NULL;
    NPU_TRY(reach(core, address, size, false, &bytes, event, err));
    if (bytes) {
        *value = 0;
        move_bytes(value, bytes, size);
    }
    return NPU_OK;
}

npu_status npu_core_store(npu_core *core, uint32_t address, uint32_t size, uint32_t value,
                          npu_event *event, npu_error *err)
{
    uint8_t *bytes = NULL;
    NPU_TRY(reach(core, address, size, true, &bytes, event, err));
    if (bytes)
        move_bytes(bytes, &value, size);
    return NPU_OK;
}

npu_status npu_core_descriptor(npu_core *core, uint32_t address, npu_operands *operands,
                               npu_error *err)
{
    if (address % 4 || address >= NPU_OCM_WINDOW)
        return npu_fail(err, NPU_ERR_FAULT,
                        "the descriptor at 0x%08x must be in external memory, aligned to 4 bytes",
                        address);
    uint8_t *bytes = NULL;
    if (reach_external(core, address, 4, false, &bytes, err) != NPU_OK)
        return npu_error_context(err, "descriptor");
    uint64_t words = npu_piece_known(core->recent_data, address) / 4;
    operands->descriptor = (const uint32_t *)bytes;
    operands->descriptor_words = (size_t)npu_min((int64_t)words, NPU_DESCRIPTOR_MAX_WORDS);
    return NPU_OK;
}

npu_status npu_core_atomic(npu_core *core, npu_op op, uint32_t address, uint32_t operand,
                           uint32_t *result, npu_event *event, npu_error *err)
{
    if (address % 4)
        return npu_fail(err, NPU_ERR_FAULT, "the atomic access at 0x%08x is not aligned to 4 bytes",
                        address);
    if (op == NPU_OP_SC_W) {
        bool held = core->reserved && core->reservation == address;
        core->reserved = false;
        *result = !held;
        return held ? npu_core_store(core, address, 4, operand, event, err) : NPU_OK;
    }
    NPU_TRY(npu_core_load(core, address, 4, result, event, err));
    if (op != NPU_OP_LR_W)
        return npu_core_store(core, address, 4, npu_atomic_result(op, *result, operand), event,
                              err);
    core->reserved = true;
    core->reservation = address;
    return NPU_OK;
}
