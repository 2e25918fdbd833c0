/* The columns of `runs` as people name and read them. */
#ifndef NPU_PROF_RECORD_LABELS_H
#define NPU_PROF_RECORD_LABELS_H

#include "prof/record/columns.h"

extern const npu_column npu_id_column;

/* Whether it is meant as one name, and not as an expression. */
bool npu_is_column_name(const char *typed);

/* Whether it is a parameter of the hardware, or a figure that npu_record_chip sets. */
bool npu_is_chip_column(const npu_column *column);

/* The column that a user means, who may give a hardware option's name. Throws if there is none. */
const char *npu_column_meant(npu_scope *scope, const char *typed);

typedef struct {
    const char *name, *label;
    const char *unit; /* "B" is scaled to suit the values */
    bool higher_is_better;
} npu_label;

/* Zeros for a column that goes by its own name. */
npu_label npu_label_of(const char *name);

#endif
