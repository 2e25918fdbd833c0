#include "sim/array/lanes.h"

#include "isa/table.h"
#include "sim/arithmetic/operations.h"
#include "sim/host/lane_data.h"
#include "sim/host/shares.h"

npu_status npu_lanes_init(npu_lanes *lanes, const npu_structure *structure,
                          const npu_machine_options *options, npu_datapath *datapath,
                          npu_error *err)
{
    npu_host_kernels host = NPU_HOST_PORTABLE;
    NPU_TRY(npu_host_resolve(&host, options->host_kernels, err));
    *lanes = (npu_lanes){.structure = *structure,
                         .pes = (uint32_t)npu_pe_count(structure),
                         .datapath = datapath,
                         .host = host,
                         .kernels = npu_lane_kernels(host),
                         .shares = npu_datapath_shares(datapath)};
    if (lanes->shares)
        lanes->rows = lanes->shares->whole.registers.words;
    return NPU_OK;
}

static void post(const npu_lanes *lanes, npu_share_task *task, const npu_lane_order *order,
                 uint64_t work)
{
    npu_shares_post(lanes->shares,
                    &(npu_crew_order){.task = task, .details = order, .size = sizeof *order}, work);
}

static npu_status check_address(const npu_lanes *lanes, const npu_insn *insn, uint32_t address,
                                npu_error *err)
{
    uint32_t bytes = npu_access_bytes(insn->op);
    if (address & (bytes - 1))
        return npu_fail(err, NPU_ERR_FAULT, "LRM address 0x%x is not aligned to %u bytes", address,
                        bytes);
    if (address >= lanes->structure.lrm_bytes)
        return npu_fail(err, NPU_ERR_FAULT, "LRM address 0x%x is outside the %u bytes of LRM",
                        address, (unsigned)lanes->structure.lrm_bytes);
    return NPU_OK;
}

static npu_status announce(const npu_lanes *lanes, const npu_insn *insn, uint32_t least,
                           uint32_t most, npu_error *err)
{
    return npu_datapath_lane_access(lanes->datapath, least, most + npu_access_bytes(insn->op),
                                    npu_op_table[insn->op].immediate == NPU_IMM_STORE, err);
}

/* All PEs use one address, so their words are one row. */
static npu_status access_row(const npu_lanes *lanes, npu_lane_order *order, uint32_t base,
                             npu_error *err)
{
    order->address = (base + (uint32_t)order->insn.imm) & NPU_WINDOW_MASK;
    NPU_TRY(check_address(lanes, &order->insn, order->address, err));
    NPU_TRY(announce(lanes, &order->insn, order->address, order->address, err));
    if (lanes->shares)
        post(lanes, npu_lane_row_task, order, NPU_LANE_WORK);
    return NPU_OK;
}

static npu_lane_addresses find_addresses(const npu_lanes *lanes, const npu_lane_order *order)
{
    post(lanes, npu_lane_address_task, order, NPU_LANE_WORK);
    if (!lanes->shares->divided)
        return lanes->shares->whole.addresses;
    npu_crew_finish(lanes->shares->crew);
    npu_lane_addresses all = {.least = UINT32_MAX};
    for (uint32_t i = 0; i < lanes->shares->count; i++) {
        npu_lane_addresses some = ((const npu_array_data *)lanes->shares->parts[i])->addresses;
        if (some.any)
            all =
                (npu_lane_addresses){true, (uint32_t)npu_min(all.least, some.least),
                                     (uint32_t)npu_max(all.most, some.most), all.bits | some.bits};
    }
    return all;
}

static npu_status fail_at_first_pe(const npu_lanes *lanes, const npu_insn *insn, npu_error *err)
{
    npu_shares_join(lanes->shares);
    const uint32_t *addresses = npu_lanes_row(lanes, NPU_ROW_ADDRESS);
    const uint32_t *predicates = npu_lanes_row(lanes, insn->predicate);
    uint32_t pe = 0;
    while (!npu_lane_is_active(insn, predicates[pe]) ||
           check_address(lanes, insn, addresses[pe], err) == NPU_OK)
        pe++;
    return npu_error_context(err, "PE %u", pe);
}

static npu_status access_scattered(const npu_lanes *lanes, const npu_lane_order *order,
                                   npu_error *err)
{
    const npu_insn *insn = &order->insn;
    npu_lane_addresses all = find_addresses(lanes, order);
    if (!all.any)
        return NPU_OK;
    if (all.most >= lanes->structure.lrm_bytes || all.bits % npu_access_bytes(insn->op))
        return fail_at_first_pe(lanes, insn, err);
    NPU_TRY(announce(lanes, insn, all.least, all.most, err));
    post(lanes, npu_lane_scattered_task, order, 0); /* where the addresses are */
    return NPU_OK;
}

static npu_lane_trap find_trap(const npu_lanes *lanes, const npu_lane_order *order)
{
    post(lanes, npu_lane_trap_task, order, NPU_LANE_WORK);
    if (!lanes->shares->divided)
        return lanes->shares->whole.trap;
    npu_crew_finish(lanes->shares->crew);
    npu_lane_trap first = {0};
    for (uint32_t i = 0; i < lanes->shares->count && !first.any; i++)
        first = ((const npu_array_data *)lanes->shares->parts[i])->trap;
    return first;
}

static npu_status check_trap(npu_lanes *lanes, const npu_lane_order *order, npu_error *err)
{
    const uint32_t *own = order->broadcast.sources;
    npu_lane_trap trap =
        npu_lanes_trap_on_scalars(&order->insn)
            ? (npu_lane_trap){.any = own[1] >= own[2], .sources = {own[0], own[1], own[2]}}
            : find_trap(lanes, order);
    if (!trap.any)
        return NPU_OK;
    lanes->trapped = true;
    memcpy(lanes->trap_sources, trap.sources, sizeof lanes->trap_sources);
    if (order->insn.op != NPU_OP_TRAP_GEU)
        return npu_fail(err, NPU_ERR_FAULT, "PE %u divides by 0", trap.pe);
    return npu_fail(err, NPU_ERR_FAULT, "PE %u traps, since %u is not below %u", trap.pe,
                    trap.sources[1], trap.sources[2]);
}

static bool is_reduction(const npu_insn *insn)
{
    const npu_op_info *info = &npu_op_table[insn->op];
    return info->op_class == NPU_CLASS_LINK && info->immediate != NPU_IMM_NONE;
}

/* The size of the aligned runs of PEs within which the instruction moves values. */
static uint32_t reach_of(const npu_lanes *lanes, const npu_insn *insn)
{
    switch (insn->op) {
    case NPU_OP_SHIFT_N:
    case NPU_OP_SHIFT_S: return lanes->pes;
    case NPU_OP_SHIFT_E:
    case NPU_OP_SHIFT_W: return (uint32_t)lanes->structure.array_size;
    default: return is_reduction(insn) ? 1u << insn->imm : 1;
    }
}

npu_status npu_lanes_work(const npu_lanes *lanes, const npu_insn *insn, npu_work *work,
                          npu_error *err)
{
    *work = (npu_work){.steps = 1, .active_pes = lanes->pes, .operations = lanes->pes};
    if (npu_op_table[insn->op].op_class == NPU_CLASS_MEMORY)
        work->lrm_bytes = (uint64_t)lanes->pes * npu_access_bytes(insn->op);
    if (!is_reduction(insn))
        return NPU_OK;
    int span_bits = insn->imm;
    if (lanes->pes >> span_bits == 0)
        return npu_fail(err, NPU_ERR_FAULT, "a reduction over %u PEs, on an array of %u",
                        1U << span_bits, lanes->pes);
    work->steps = (uint32_t)npu_reduce_cycles(span_bits, &lanes->structure);
    *(npu_op_table[insn->op].registers & NPU_FD ? &work->link.float_levels : &work->steps) +=
        (uint32_t)span_bits;
    /* Each link of a block's spanning tree carries one partial result in, and the total out. */
    work->operations = 2ULL * (lanes->pes - (lanes->pes >> span_bits));
    return NPU_OK;
}

npu_status npu_lanes_execute(npu_lanes *lanes, const npu_insn *insn, const npu_broadcast *broadcast,
                             npu_work *work, npu_error *err)
{
    NPU_TRY(npu_lanes_work(lanes, insn, work, err));
    npu_lane_order order = {*insn, *broadcast, lanes->quantize_zero, 0};
    bool memory = npu_op_table[insn->op].op_class == NPU_CLASS_MEMORY;
    if (npu_lanes_access_a_row(insn))
        return access_row(lanes, &order, broadcast->sources[0], err);
    npu_datapath_wait(lanes->datapath, NPU_EVENT_WAIT_ARRAY, 0);
    if (npu_op_traps(insn->op) &&
        (npu_lanes_trap_on_scalars(insn) || (lanes->shares && !lanes->ignores_traps)))
        NPU_TRY(check_trap(lanes, &order, err));
    if (!lanes->shares)
        return NPU_OK;
    if (memory)
        return access_scattered(lanes, &order, err);
    if (reach_of(lanes, insn) * lanes->shares->count > lanes->pes)
        npu_lane_compute_task(npu_shares_join(lanes->shares), &order);
    else
        post(lanes, npu_lane_compute_task, &order, NPU_LANE_WORK);
    return NPU_OK;
}

npu_status npu_lanes_read(npu_lanes *lanes, uint32_t pe, uint32_t reg, uint32_t *value,
                          npu_work *work, npu_error *err)
{
    if (pe >= lanes->pes)
        return npu_fail(err, NPU_ERR_FAULT, "there is no PE %u in an array of %u", pe, lanes->pes);
    npu_datapath_wait(lanes->datapath, NPU_EVENT_WAIT_ARRAY, 0);
    /* The value hops to PE 0's corner, where the control core is. */
    uint32_t size = (uint32_t)lanes->structure.array_size;
    uint32_t hops = pe / size + pe % size + 1;
    *work = (npu_work){.steps = hops, .active_pes = 1, .operations = hops};
    npu_shares_join(lanes->shares);
    *value = npu_lanes_row(lanes, reg)[pe];
    return NPU_OK;
}
