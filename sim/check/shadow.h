/* For every byte of memory: whether its value comes from a byte that was never written. */
#ifndef NPU_SIM_CHECK_SHADOW_H
#define NPU_SIM_CHECK_SHADOW_H

#include <string.h>

#include "object/program.h"

/* 0 for a value that is defined. Otherwise the instruction that first read a byte never written,
 * and that byte's place. */
typedef uint64_t npu_taint;

static inline npu_taint npu_either(npu_taint first, npu_taint second)
{
    return first ? first : second;
}

/* A byte's state. Few are tainted, so most accesses need not reach the far larger taints. */
enum { NPU_UNTOUCHED, NPU_DEFINED, NPU_TAINTED };

/* A place is an external address, one in the OCM window, or one in the LRM window with the PE's
 * number above the offset. A taint keeps 34 bits of it, two in the instruction's low bits. */
enum { NPU_PLACE_BITS = 34, NPU_PLACE_PE_SHIFT = 16 };

/* In place of a byte: a result that the instruction leaves unspecified. */
#define NPU_PLACE_UNSPECIFIED ((1ULL << NPU_PLACE_BITS) - 1)

static inline npu_taint npu_unspecified_by(uint32_t pc)
{
    return (uint64_t)pc << 32 | NPU_PLACE_UNSPECIFIED;
}

typedef struct {
    uint8_t *states;   /* NULL where every byte is defined */
    npu_taint *taints; /* of the bytes in that state */
    uint64_t place, size;
    bool starts_defined;
} npu_shadow;

/* False if the host has no room. */
bool npu_shadow_init(npu_shadow *shadow, uint64_t place, uint64_t size, bool starts_defined);
/* Accepts a zeroed one. */
void npu_shadow_release(npu_shadow *shadow);

/* A byte outside the shadow reads as defined and takes no write: the access itself will fault. */
static inline npu_taint npu_shadow_byte(const npu_shadow *shadow, uint64_t offset, uint32_t pc)
{
    if (offset >= shadow->size)
        return 0;
    uint8_t state = shadow->states[offset];
    if (state == NPU_TAINTED)
        return shadow->taints[offset];
    if (state == NPU_DEFINED || shadow->starts_defined)
        return 0;
    return (uint64_t)pc << 32 | (shadow->place + offset) % (1ULL << NPU_PLACE_BITS);
}

static inline bool npu_shadow_holds(const npu_shadow *shadow, uint64_t offset, uint64_t size)
{
    return offset <= shadow->size && size <= shadow->size - offset;
}

/* Whether the bytes are all in the shadow, and in the state NPU_DEFINED. */
static inline bool npu_shadow_is_defined(const npu_shadow *shadow, uint64_t offset, uint64_t size)
{
    if (!size || !npu_shadow_holds(shadow, offset, size))
        return false;
    const uint8_t *states = shadow->states + offset;
    if (size == 4)
        return !memcmp(states, (uint8_t[]){NPU_DEFINED, NPU_DEFINED, NPU_DEFINED, NPU_DEFINED}, 4);
    return *states == NPU_DEFINED && (size == 1 || !memcmp(states, states + 1, size - 1));
}

/* The first taint among the bytes. */
static inline npu_taint npu_shadow_read(const npu_shadow *shadow, uint64_t offset, uint64_t size,
                                        uint32_t pc)
{
    npu_taint taint = 0;
    if (npu_shadow_is_defined(shadow, offset, size))
        return 0;
    for (uint64_t i = 0; i < size && !taint; i++)
        taint = npu_shadow_byte(shadow, offset + i, pc);
    return taint;
}

static inline void npu_shadow_write(const npu_shadow *shadow, uint64_t offset, uint64_t size,
                                    npu_taint taint)
{
    if (offset >= shadow->size)
        return;
    size = size < shadow->size - offset ? size : shadow->size - offset;
    for (uint64_t i = 0; taint && i < size; i++)
        shadow->taints[offset + i] = taint;
    int state = taint ? NPU_TAINTED : NPU_DEFINED;
    if (size == 4) /* each of these two is one move */
        memset(shadow->states + offset, state, 4);
    else if (size == 1)
        memset(shadow->states + offset, state, 1);
    else
        memset(shadow->states + offset, state, size);
}

static inline void npu_shadow_copy(const npu_shadow *to, uint64_t to_offset, const npu_shadow *from,
                                   uint64_t from_offset, uint64_t size, uint32_t pc)
{
    if (!from->size || npu_shadow_is_defined(from, from_offset, size)) {
        npu_shadow_write(to, to_offset, size, 0);
        return;
    }
    for (uint64_t i = 0; i < size; i++)
        npu_shadow_write(to, to_offset + i, 1, npu_shadow_byte(from, from_offset + i, pc));
}

/* The shadows of a program's segments. */
typedef struct {
    const npu_program *program;
    npu_shadow *segments;
} npu_external_shadow;

/* Stacks, a workspace, and a model's tensors other than its inputs start as never written. */
npu_status npu_external_shadow_init(npu_external_shadow *external, const npu_program *program,
                                    npu_error *err);
/* Accepts a zeroed one. */
void npu_external_shadow_release(npu_external_shadow *external);

/* The shadow that holds `address`, with offsets from its `place`. Outside the program's memory it
 * is an empty one. `*room` is how many bytes from there on it stands for, or UINT64_MAX outside. */
const npu_shadow *npu_external_shadow_at(const npu_external_shadow *external, uint64_t address,
                                         uint64_t *room);

/* Faults unless every byte of every output is defined. */
npu_status npu_external_shadow_check_outputs(const npu_external_shadow *external, npu_error *err);

/* Faults with "USE depends on memory that was never written", and where that was read. */
npu_status npu_fail_tainted(const npu_program *program, npu_taint taint, const char *use,
                            npu_error *err);

#endif
