/* An object file or an executable as text. */
#ifndef NPU_OBJECT_OBJECT_LISTING_H
#define NPU_OBJECT_OBJECT_LISTING_H

#include <stdio.h>

#include "object/object.h"

/* Writes assembly that gives each code section's bytes again. Symbols, source lines and relocations
 * are in comments. The caller checks the stream. */
void npu_object_listing_write(npu_scope *scope, FILE *out, const npu_object *object);

#endif
