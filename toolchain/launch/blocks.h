/* A launch of a control-core kernel, which is called once for each block. */
#ifndef NPU_TOOLCHAIN_LAUNCH_BLOCKS_H
#define NPU_TOOLCHAIN_LAUNCH_BLOCKS_H

#include <gpnpu_tiling.h>

#include "compiler/backend/emit.h"
#include "object/signature.h"

/* What the caller has set; zero where it has not. */
typedef struct {
    uint32_t count;
    const char *tiling_library, *op_type;
    NPU_VEC(gpnpu_attribute) attributes;
} npu_block_settings;

/* False if the key is for a kernel on the PEs. Throws if it is for the other kind of kernel. */
bool npu_blocks_set(npu_scope *scope, npu_block_settings *settings, const npu_signature *kernel,
                    const char *key, const char *value);

/* How many parameters take the caller's arguments. A tiling library gives the last ones, if they
 * are named `workspace` or `tiling`. */
size_t npu_blocks_argument_count(const npu_block_settings *settings, const npu_signature *kernel);

typedef struct {
    const npu_signature *kernel;
    npu_block_settings settings;
    const uint8_t *arguments; /* the kernel's block */
    uint32_t free_address;    /* above the buffers */
    gpnpu_tiling_request request;
} npu_block_plan;

/* Adds the request, for a program whose ports are the launch's buffers. */
const npu_block_plan *npu_blocks_plan(npu_scope *scope, npu_block_plan plan,
                                      const npu_program *program);

/* Calls the tiling function for the hardware in the program's `info`, adds the workspace and the
 * tiling bytes, and emits the code that calls the kernel. */
void npu_blocks_fit(npu_scope *scope, npu_emitter *code, npu_program *program,
                    const npu_block_plan *plan);

#endif
