#include "sim/check/shadow.h"

#include <inttypes.h>
#include <stdlib.h>

#include "isa/disassemble.h"
#include "mem/pages.h"
#include "object/lookup.h"

enum { BYTES_OF_A_BYTE = sizeof(npu_taint) + 1 };

bool npu_shadow_init(npu_shadow *shadow, uint64_t place, uint64_t size, bool starts_defined)
{
    npu_taint *taints = size < SIZE_MAX / 64 ? npu_pages_map_sparse(size * BYTES_OF_A_BYTE) : NULL;
    *shadow = taints ? (npu_shadow){(uint8_t *)(taints + size), taints, place, size, starts_defined}
                     : (npu_shadow){0};
    return taints != NULL;
}

void npu_shadow_release(npu_shadow *shadow)
{
    npu_pages_unmap(shadow->taints, shadow->size * BYTES_OF_A_BYTE);
    *shadow = (npu_shadow){0};
}

static uint64_t port_bytes(const npu_port *port)
{
    return (uint64_t)npu_shape_count(&port->shape) * npu_dtype_bytes(port->device_type);
}

npu_status npu_external_shadow_init(npu_external_shadow *external, const npu_program *program,
                                    npu_error *err)
{
    *external =
        (npu_external_shadow){program, calloc(program->segment_count + 1, sizeof(npu_shadow))};
    if (!external->segments)
        return npu_fail_memory(err);
    for (size_t i = 0; i < program->segment_count; i++) {
        const npu_segment *segment = &program->segments[i];
        bool scratch =
            !segment->data_size && segment->address != NPU_STATE_BASE &&
            (segment->address >= NPU_STACK_BOTTOM || segment->address == program->workspace);
        if (segment->kind == NPU_SEGMENT_WRITABLE &&
            !npu_shadow_init(&external->segments[i], segment->address, segment->size, !scratch))
            return npu_fail_memory(err);
    }
    for (size_t i = 0; i < program->input_count; i++) {
        const npu_port *port = &program->inputs[i];
        uint64_t room;
        const npu_shadow *shadow = npu_external_shadow_at(external, port->address, &room);
        npu_shadow_write(shadow, port->address - shadow->place, port_bytes(port), 0);
    }
    return NPU_OK;
}

void npu_external_shadow_release(npu_external_shadow *external)
{
    for (size_t i = 0; external->segments && i < external->program->segment_count; i++)
        npu_shadow_release(&external->segments[i]);
    free(external->segments);
    external->segments = NULL;
}

const npu_shadow *npu_external_shadow_at(const npu_external_shadow *external, uint64_t address,
                                         uint64_t *room)
{
    const npu_segment *segments = external->program->segments;
    size_t count = external->program->segment_count, low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (segments[middle].address + segments[middle].size <= address)
            low = middle + 1;
        else
            high = middle;
    }
    bool inside = low < count && segments[low].address <= address;
    *room = inside ? segments[low].address + segments[low].size - address : UINT64_MAX;
    return &external->segments[inside ? low : count];
}

static npu_phrase place_text(uint64_t place)
{
    uint32_t offset = place & NPU_WINDOW_MASK;
    if (place < NPU_OCM_WINDOW || place > UINT32_MAX) {
        bool stack = place >= NPU_STACK_BOTTOM && place < NPU_STACK_TOP;
        return npu_phrase_of("%s address 0x%08" PRIx64, stack ? "stack" : "external", place);
    }
    if (place < NPU_LRM_WINDOW)
        return npu_phrase_of("OCM address 0x%x", offset);
    return npu_phrase_of("LRM address 0x%x of PE %u", offset % (1U << NPU_PLACE_PE_SHIFT),
                         offset >> NPU_PLACE_PE_SHIFT);
}

npu_status npu_fail_tainted(const npu_program *program, npu_taint taint, const char *use,
                            npu_error *err)
{
    uint32_t pc = (uint32_t)(taint >> NPU_PLACE_BITS) * 4;
    npu_insn insn;
    if (!npu_program_instruction(&insn, program, pc))
        return npu_fail(err, NPU_ERR_FAULT, "%s was never written", use);
    npu_phrase source = npu_program_place(program, pc);
    if (taint == npu_unspecified_by(pc))
        return npu_fail(err, NPU_ERR_FAULT,
                        "%s depends on an inactive item's result, which is unspecified after "
                        "0x%08x (%s)%s%s",
                        use, pc, npu_disassemble(&insn).text, *source.text ? " in " : "",
                        source.text);
    return npu_fail(
        err, NPU_ERR_FAULT,
        "%s depends on memory that was never written: %s, which was read at 0x%08x (%s)%s%s", use,
        place_text(taint % (1ULL << NPU_PLACE_BITS)).text, pc, npu_disassemble(&insn).text,
        *source.text ? " in " : "", source.text);
}

npu_status npu_external_shadow_check_outputs(const npu_external_shadow *external, npu_error *err)
{
    const npu_program *program = external->program;
    for (size_t i = 0; i < program->output_count; i++) {
        const npu_port *port = &program->outputs[i];
        uint64_t room, size = npu_dtype_bytes(port->device_type), bytes = port_bytes(port);
        const npu_shadow *shadow = npu_external_shadow_at(external, port->address, &room);
        for (uint64_t at = 0; at < bytes && at < shadow->size; at += size) {
            npu_taint taint =
                npu_shadow_read(shadow, port->address - shadow->place + at, size, NPU_STACK_BOTTOM);
            if (taint) /* that is no instruction's address, so it marks a byte that nothing wrote */
                return npu_fail_tainted(program, taint,
                                        npu_phrase_of("element %" PRIu64 " of the output '%.100s'",
                                                      at / size, port->name)
                                            .text,
                                        err);
        }
    }
    return NPU_OK;
}
