/* An executable's DWARF line table, of versions 2 to 5. */
#ifndef NPU_ISA_SOURCE_LINES_H
#define NPU_ISA_SOURCE_LINES_H

#include "isa/object.h"

/* The rows in order of address, with files named without their folders. A unit that cannot be read
 * gives none, since a program runs as well without. */
const npu_source_line *npu_source_lines_read(npu_scope *scope, const npu_object *object,
                                             size_t *count);

#endif
