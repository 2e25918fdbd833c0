/* Any static RV32 executable as a program. */
#ifndef NPU_OBJECT_EXECUTABLE_H
#define NPU_OBJECT_EXECUTABLE_H

#include "object/object.h"

/* The executable's segments, symbols, source lines and named regions, and a stack for each core.
 * `name` is the file's, for messages and reports. Of `info`, the hardware is left to the caller. */
npu_program npu_executable_load(npu_scope *scope, const npu_object *object, const char *name);

/* These add segments in their places, and throw if one overlaps another. Each copies all. */
void npu_program_add_segments(npu_scope *scope, npu_program *program, const npu_segment *added,
                              size_t count);
void npu_program_add_segment(npu_scope *scope, npu_program *program, npu_segment segment);

/* Puts argc, argv and an empty environment at the top of each stack, as Linux does. */
void npu_program_add_arguments(npu_scope *scope, npu_program *program, const char *const *words,
                               size_t count);

#endif
