/* The values that a sweep gives one hardware parameter or option. */
#ifndef NPU_EXPLORE_VALUES_H
#define NPU_EXPLORE_VALUES_H

#include "prof/record/record.h"

typedef struct {
    const char *key;
    npu_strings values;
    bool is_shape;
    const char *input;     /* the name of a shape's input or dimension; or NULL */
    const char *one_shape; /* what "1,128" is if that name is an input's; or NULL */
} npu_sweep_axis;

/* Reads a list whose items are values or ranges: "2MB,8MB", "1MB:16MB:x2", "8:64:+8". Each result
 * is text that npu_hw_settings_set, or the option, takes for that key. Throws for any that it would
 * not. The list of a shape may start with "NAME=". */
npu_sweep_axis npu_read_axis(npu_scope *scope, const char *key, const char *list);

#endif
