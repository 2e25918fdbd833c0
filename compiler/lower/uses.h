/* Which steps read and write each storage, for rewriting them once all are known. */
#ifndef NPU_COMPILER_LOWER_USES_H
#define NPU_COMPILER_LOWER_USES_H

#include "compiler/lower/lowering.h"

/* `input` is NPU_IR_NONE for a step's output. */
typedef struct {
    npu_step *step;
    int input;
} npu_use;

typedef struct {
    NPU_VEC(npu_use) uses;
    int32_t readers;
    bool is_stale; /* it has uses that are not listed, or that cannot be moved */
} npu_usage;

static inline npu_ir_access *npu_use_access(npu_use use)
{
    return use.input == NPU_IR_NONE ? &use.step->op.output : &use.step->op.inputs[use.input];
}

/* Removes the steps that nothing reads, and lists the uses of the others, by storage. */
npu_usage *npu_survey_uses(npu_lowering *l);

/* The later step's node goes to the earlier one's region, unless it keeps steps of its own. */
void npu_join_node(npu_lowering *l, const npu_step *later, const npu_step *earlier);
/* So does the step. */
void npu_join_region(npu_lowering *l, npu_step *later, const npu_step *earlier);

/* Its elements may be written early only if nothing else writes them. */
static inline bool npu_is_written_once(const npu_storage *storage)
{
    return storage->written == storage->buffer.count && !storage->is_variable;
}

#endif
