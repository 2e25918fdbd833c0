/* A program for the machine, as the compiler makes it and as an ELF file holds it. */
#ifndef NPU_OBJECT_PROGRAM_H
#define NPU_OBJECT_PROGRAM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/tensor.h"
#include "hw/profile.h"
#include "object/coding.h"
#include "object/state.h"
#include "object/trap.h"

/* Where a compiled model's parts lie in external memory. Only DMA reaches the last three. */
#define NPU_TEXT_BASE 0x00010000u
#define NPU_DESCRIPTOR_BASE 0x40000000u
#define NPU_VARIABLE_BASE 0x4FC00000u       /* what the control core writes, such as descriptors */
#define NPU_TENSOR_BASE 0x0000000100000000u /* inputs, outputs and what spills */
#define NPU_WEIGHT_BASE 0x0000010000000000u
#define NPU_STATE_BASE 0x0001000000000000u /* one segment, in the order of the inputs */

/* A linked program's stacks grow down from here, and its arguments lie above. */
#define NPU_STACK_TOP 0xDFF00000u
#define NPU_STACK_BYTES 0x00900000u
#define NPU_STACK_GUARD_BYTES 0x00100000u /* the lowest of those bytes, which fault */
#define NPU_STACK_BOTTOM (NPU_STACK_TOP - NPU_MAX_CORES * NPU_STACK_BYTES)

/* A region marker starts with its region's number. */
enum { NPU_MARKER_BYTES = 8, NPU_MOST_MARKERS = 16384 };

typedef enum {
    NPU_SEGMENT_CODE,
    NPU_SEGMENT_READ_ONLY,
    NPU_SEGMENT_WRITABLE,
    NPU_SEGMENT_WEIGHTS, /* read-only; a timing-only run needs no bytes for it */
} npu_segment_kind;

/* `size` bytes of external memory: `data_size` given ones, then zeros. */
typedef struct {
    npu_segment_kind kind;
    uint64_t address, size;
    const void *data;
    uint64_t data_size;
} npu_segment;

/* An input or output of the graph: dense and row-major, unless it is state. */
typedef struct {
    const char *name;
    npu_dtype type;        /* the graph's */
    npu_dtype device_type; /* in memory, where a 64-bit type may have 32 bits */
    npu_shape shape;
    uint64_t address;
    bool decides_timing; /* so that even a timing-only run needs it */
    const void *fixed;   /* the only value that the program takes, in `type`, or NULL */
    /* If the address is not 0, an int32 there is the output's real size along that axis. */
    uint64_t count_address;
    int counted_axis;
    bool is_state;
    npu_state_layout layout;
    uint64_t scale_address; /* of its rows' scales; 0 if it has none */
    npu_coding coding;
} npu_port;

typedef struct {
    const char *name;
    uint32_t address, size; /* in an object file, the address is an offset in the section */
    uint32_t section;       /* its index; 0 if the symbol is undefined */
    bool is_function, is_global;
} npu_symbol;

/* The code from `address` up to the next row's came from this line. Line 0 is no line. */
typedef struct {
    uint32_t address, line;
    const char *file;
} npu_source_line;

typedef struct {
    npu_program_info info;
    uint32_t entry;
    npu_segment *segments; /* in order of address, and disjoint */
    size_t segment_count;
    const npu_port *inputs, *outputs;
    size_t input_count, output_count;
    bool prefetch; /* whether it was compiled to load weights ahead of their region */
    npu_trap_table traps;
    /* For each weight segment: whether a timing-only run needs it, and the checksum that a file
     * gave it. Either may be NULL. */
    const bool *deciding_weights;
    const uint64_t *weight_checksums;
    /* The serialized IR, from which it can be planned again; its constants are the weight segments.
     */
    const void *ir;
    size_t ir_size;
    /* Only a program from the toolchain has these. Symbols and lines are in order of address. */
    const npu_symbol *symbols;
    const npu_source_line *lines;
    size_t symbol_count, line_count;
    const uint8_t *file; /* of a linked program, for a debugger; or NULL */
    size_t file_bytes;
    uint64_t workspace;  /* the address of a kernel's, whose zeros count as never written; or 0 */
    uint32_t stack_top;  /* core 0's first sp; each further core's is NPU_STACK_BYTES lower */
    bool data_dependent; /* its timing is known to depend on data, so no run can skip any */
    uint32_t markers, marker_count; /* the address of the source's region markers, and how many */
} npu_program;

uint64_t npu_program_state_bytes(const npu_program *program);

/* The read-only data whose descriptors a core caches: a compiled model's own, or else the first. */
static inline npu_segment npu_program_constants(const npu_program *program)
{
    npu_segment found = {0};
    for (size_t i = 0; i < program->segment_count; i++) {
        const npu_segment *segment = &program->segments[i];
        if (segment->kind == NPU_SEGMENT_READ_ONLY && segment->address < NPU_OCM_WINDOW &&
            (!found.size || segment->address == NPU_DESCRIPTOR_BASE))
            found = *segment;
    }
    return found;
}

#endif
