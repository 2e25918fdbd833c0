/* One kernel with its arguments and its range. */
#ifndef NPU_TOOLCHAIN_LAUNCH_LAUNCH_H
#define NPU_TOOLCHAIN_LAUNCH_LAUNCH_H

#include "guard/sources.h"
#include "inputs/inputs.h"
#include "toolchain/launch/blocks.h"
#include "toolchain/launch/module.h"

/* Which member is set follows from the parameter's space. */
typedef struct {
    npu_binding buffer;   /* without data, it is seeded random */
    const void *value;    /* as many bytes as the parameter has */
    uint32_t local_bytes; /* for each work-group */
} npu_argument;

/* The sizes of 1 to 3 dimensions, fastest first. With none, it was not given. */
typedef struct {
    uint32_t dims;
    uint32_t size[NPU_RANGE_DIMS];
} npu_extent;

struct gpnpu_launch {
    npu_arena arena;
    const gpnpu_module *module;
    const npu_signature *kernel;
    npu_argument *arguments; /* one for each parameter, of which `argument_count` are given */
    size_t argument_count;
    npu_extent global, local, offset;
    npu_block_settings blocks;
    npu_sources sources;
};

/* These check what is given against the parameter, and throw a message that does not name it. */
npu_argument npu_argument_of_tensor(npu_scope *scope, const npu_parameter *parameter,
                                    npu_tensor tensor, const char *origin);
npu_argument npu_argument_of_text(npu_scope *scope, const npu_parameter *parameter,
                                  const char *text);

/* In elements: a vector of 3 takes the room of 4. */
int64_t npu_parameter_pitch(const npu_parameter *parameter);

bool npu_argument_names_file(const char *text);

/* "saxpy(global const float *x, float a)". */
const char *npu_signature_text(npu_scope *scope, const npu_signature *kernel);

#endif
