/* The values that a sweep gives one hardware parameter. */
#ifndef NPU_EXPLORE_VALUES_H
#define NPU_EXPLORE_VALUES_H

#include "prof/record/record.h"

/* Reads a list whose items are values or ranges: "2MB,8MB", "1MB:16MB:x2", "8:64:+8". Each result
 * is text that npu_hw_settings_set takes for that key. Throws for any that it would not. */
npu_strings npu_read_values(npu_scope *scope, const char *key, const char *list);

#endif
