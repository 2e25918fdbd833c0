/* An executable's DWARF: its line table, and its language. */
#ifndef NPU_OBJECT_SOURCE_LINES_H
#define NPU_OBJECT_SOURCE_LINES_H

#include "object/object.h"

/* The rows in order of address, with files named without their folders. They end at a unit that
 * cannot be read, since a program runs as well without. */
const npu_source_line *npu_source_lines_read(npu_scope *scope, const npu_object *object,
                                             size_t *count);

/* A copy of an executable, whose debug information says C where it said OpenCL C. */
const uint8_t *npu_opencl_named_as_c(npu_scope *scope, const uint8_t *file, size_t size);

#endif
