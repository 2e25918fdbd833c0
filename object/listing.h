/* A whole program as text. */
#ifndef NPU_OBJECT_LISTING_H
#define NPU_OBJECT_LISTING_H

#include <stdio.h>

#include "base/error.h"
#include "object/program.h"

/* Writes the header, ports, segments and code. All but the instructions is in comments.
 * NPU_ERR_HOST if the stream fails. */
npu_status npu_listing_write(FILE *out, const npu_program *program, npu_error *err);

/* Names come from users' files, and must not end a comment or steer a terminal. */
void npu_listing_name(FILE *out, const char *name);

#endif
