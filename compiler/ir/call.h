/* A call of a user's kernel, on the PEs in lockstep or on the control core. */
#ifndef NPU_COMPILER_IR_CALL_H
#define NPU_COMPILER_IR_CALL_H

#include "base/bytes.h"
#include "base/text.h"
#include "compiler/ir/ir.h"
#include "hw/hw.h"
#include "isa/descriptor.h"
#include "object/program.h"

/* Kernels are linked between a model's own code and its descriptors. */
#define NPU_IR_IMAGE_BASE 0x20000000u
#define NPU_IR_IMAGE_END NPU_DESCRIPTOR_BASE

enum { NPU_IR_MAX_EXTRAS = 16, NPU_IR_MAX_CALL_BYTES = 65536 };

/* A linked file of kernels. Two that start at one address are the same. */
typedef struct {
    npu_segment *segments; /* in order of address */
    size_t segment_count;
    /* For faults and profiles; not stored. */
    const npu_symbol *symbols;
    const npu_source_line *lines;
    size_t symbol_count, line_count;
} npu_ir_image;

/* A control-core kernel's block of arguments holds fa0 to fa7, a0 to a7, and then the stack. */
enum { NPU_IR_INTEGER_ARGUMENTS = 32, NPU_IR_STACK_ARGUMENTS = 64, NPU_IR_MAX_FRAME_BYTES = 2048 };

typedef struct {
    const char *name, *value;
} npu_ir_attribute;

/* A question for a tiling library. `run` sets the call's block count, workspace and tiling. */
typedef struct {
    void (*run)(npu_scope *scope, npu_ir_call *call, const npu_structure *structure);
    const char *library, *op_type;
    NPU_VEC(npu_tensor) tensors; /* the inputs, and then the outputs */
    size_t input_count;
    NPU_VEC(npu_ir_attribute) attributes;
} npu_ir_tiler;

/* What only a control-core kernel has. Its block count is the call's first global size. */
typedef struct {
    uint32_t markers, marker_count; /* as in npu_program */
    bool has_workspace;
    uint32_t workspace_pointer;
    uint64_t workspace_bytes;
    bool has_tiling_pointer;
    const npu_ir_tiler *tiler; /* or NULL; not stored */
    /* The core that a tiling library planned for; zeros if none did. */
    uint32_t array_size, macs_per_pe, lrm_bytes, ocm_bytes;
} npu_ir_control;

/* The kernel's buffers are the op's inputs, its output, and then `extras`, each one whole. */
struct npu_ir_call {
    const char *name;
    npu_ir_image image;
    uint32_t entry, local_bytes, dims;
    uint32_t global_size[NPU_RANGE_DIMS];
    uint32_t local_size[NPU_RANGE_DIMS]; /* 0 where the array's size decides */
    int32_t extras[NPU_IR_MAX_EXTRAS];   /* further results, and then any workspace */
    int32_t extra_count;
    /* The block of arguments, and where in it the address of each buffer goes. */
    const uint8_t *block;
    uint32_t block_bytes;
    uint32_t pointers[NPU_IR_MAX_INPUTS + 1 + NPU_IR_MAX_EXTRAS];
    const uint8_t *tiling; /* constants, whose address goes to `tiling_pointer` if there are any */
    uint32_t tiling_bytes, tiling_pointer;
    /* What the kernel should compute, with a port for each input and result, or NULL; not stored.
     */
    const npu_ir_graph *reference;
    uint32_t most_cores; /* 0 if not given */
    /* The back end gives each core a copy with its own number, and how many share the work. */
    uint32_t core, cores;
    bool on_control_core;
    npu_ir_control control;
};

static inline bool npu_ir_calls_control_core(const npu_ir_op *op)
{
    return op->call && op->call->on_control_core;
}

bool npu_ir_has_control_call(const npu_ir_graph *graph);

npu_ir_image *npu_ir_image_copy(npu_scope *scope, const npu_ir_image *image);

/* Of an op that has a call. */
static inline int npu_ir_call_buffer_count(const npu_ir_op *op)
{
    return op->input_count + 1 + op->call->extra_count;
}

int32_t npu_ir_call_buffer(const npu_ir_op *op, int index);

/* False if one of the ops calls a kernel that has no reference. */
bool npu_ir_can_interpret(const npu_ir_op *ops, size_t count);

/* For the op's own files. Each takes an op of this kind. */
void npu_ir_call_write(npu_writer *out, const npu_ir_op *op);
void npu_ir_call_read(npu_scope *scope, npu_ir_op *op, npu_reader *in, bool has_cores);
void npu_ir_call_verify(npu_scope *scope, const npu_ir_graph *graph, const npu_ir_op *op);
void npu_ir_call_print(npu_text *text, const npu_ir_op *op);

#endif
