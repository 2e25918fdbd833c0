#include "sim/lockstep/areas.h"

#include <inttypes.h>

#include "base/elements.h"
#include "base/math.h"

/* A stray address that is further than this from a tensor probably was not meant for it. */
enum { NEARBY_BYTES = 1 << 24 };

static npu_status find_on_chip(npu_address_area *area, const npu_lockstep *wave, uint32_t address,
                               uint32_t size, npu_error *err)
{
    npu_core *core = wave->core;
    bool in_lrm = address >= NPU_LRM_WINDOW;
    uint32_t offset = address & NPU_WINDOW_MASK;
    uint32_t bytes = in_lrm ? (uint32_t)core->lanes.structure.lrm_bytes : wave->launch.local_bytes;
    if (offset + size > bytes)
        return npu_fail(err, NPU_ERR_FAULT, "that is byte %u of %s memory, which has %u", offset,
                        in_lrm ? "private" : "the work-group's local", bytes);
    *area = (npu_address_area){.kind = in_lrm ? NPU_AREA_PRIVATE : NPU_AREA_LOCAL,
                               .writable = true,
                               .origin = address - offset,
                               .last = address - offset + bytes - size,
                               .bytes = in_lrm ? (uint8_t *)npu_datapath_lrm(core->datapath)->words
                                               : npu_datapath_ocm(core->datapath)};
    return NPU_OK;
}

static npu_status fail_outside(const npu_program *program, uint64_t address, npu_error *err)
{
    npu_fail(err, NPU_ERR_FAULT, "that is outside the program's memory");
    int64_t nearest = NEARBY_BYTES;
    for (size_t i = 0; i < program->input_count + program->output_count; i++) {
        const npu_port *port = i < program->input_count
                                   ? &program->inputs[i]
                                   : &program->outputs[i - program->input_count];
        int64_t offset = (int64_t)(address - port->address);
        int64_t bytes = npu_tensor_bytes(port->device_type, &port->shape);
        if (offset <= -nearest || offset >= bytes + nearest)
            continue;
        nearest = offset < 0 ? -offset : offset - bytes;
        npu_fail(err, NPU_ERR_FAULT, "that is byte %" PRId64 " of '%s', which has %" PRId64, offset,
                 port->name, bytes);
    }
    return NPU_ERR_FAULT;
}

/* The window that holds the address, or else the addresses up to the next one, unmoved. */
static npu_address_window window_at(const npu_launch_descriptor *launch, uint32_t address)
{
    uint32_t start = 0, end = NPU_OCM_WINDOW;
    for (const npu_address_window *each = launch->windows;
         each < launch->windows + launch->window_count; each++) {
        if (address < each->address) {
            end = each->address;
            break;
        }
        if (address - each->address < each->size)
            return *each;
        start = each->address + each->size;
    }
    return (npu_address_window){start, end - start, start};
}

static npu_status find_resident(npu_address_area *area, const npu_lockstep *wave,
                                npu_address_window window, uint32_t address, uint32_t size,
                                npu_error *err)
{
    if (window.size - (address - window.address) < size)
        return npu_fail(err, NPU_ERR_FAULT, "that passes the end of a buffer of %u bytes",
                        window.size);
    *area = (npu_address_area){.kind = NPU_AREA_RESIDENT,
                               .writable = true,
                               .origin = window.address - (uint32_t)window.external,
                               .last = window.address + window.size - size,
                               .bytes = npu_datapath_ocm(wave->core->datapath)};
    return NPU_OK;
}

npu_status npu_area_find(npu_address_area *area, const npu_lockstep *wave, uint32_t address,
                         uint32_t size, npu_error *err)
{
    if (address >= NPU_OCM_WINDOW)
        return find_on_chip(area, wave, address, size, err);
    npu_address_window window = window_at(&wave->launch, address);
    if (window.external & NPU_WINDOW_IN_OCM)
        return find_resident(area, wave, window, address, size, err);
    uint64_t external = window.external + (address - window.address);
    uint32_t in_window = window.size - (address - window.address);
    npu_piece *piece = npu_external_find(wave->core->external, external, size);
    if (!piece || in_window < size)
        return fail_outside(wave->core->program, external, err);
    if (!npu_piece_provide(piece))
        return npu_fail_memory(err);
    uint64_t in_piece = piece->size - (external - piece->address);
    bool constant = !(piece->flags & NPU_PIECE_WRITABLE) && external == address;
    uint32_t skipped = external % NPU_EXT_REQUEST_BYTES;
    *area = (npu_address_area){
        .kind = constant ? NPU_AREA_CONSTANT : NPU_AREA_GLOBAL,
        .writable = piece->flags & NPU_PIECE_WRITABLE,
        .origin = address - skipped,
        .last = address + (in_piece < in_window ? (uint32_t)in_piece : in_window) - size,
        .bytes = npu_piece_at(piece, external),
        .skipped = skipped,
        .external = external - skipped};
    return NPU_OK;
}
