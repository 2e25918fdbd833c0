/* What searches and estimates found, kept by the shapes that they were asked about. Equal layers,
 * bands, cores and plans ask the same questions many times. */
#ifndef NPU_COMPILER_BACKEND_MEMO_H
#define NPU_COMPILER_BACKEND_MEMO_H

#include "compiler/backend/kernel.h"

typedef enum {
    NPU_MEMO_CYCLES,
    NPU_MEMO_MAPPING,
    NPU_MEMO_BLOCK,
    NPU_MEMO_SLICE,
    NPU_MEMO_INTERLEAVING,
    NPU_MEMO_TAIL,
    NPU_MEMO_BANDS,
} npu_memo_question;

npu_memo *npu_memo_new(npu_scope *scope);

/* Keys. They stand for everything but addresses, the cores and the OCM's size. Attention's has
 * that size too, since its tiles follow from it. */
uint64_t npu_kernel_key(npu_memo_question question, const npu_kernel *kernel,
                        const npu_structure *structure);
uint64_t npu_op_key(npu_memo_question question, const npu_ir_graph *graph, const npu_ir_op *op,
                    const npu_structure *structure);
uint64_t npu_key_with(uint64_t key, const void *facts, size_t size);

/* Copies the answer out, if it is known. */
bool npu_memo_recall(const npu_memo *memo, uint64_t key, void *answer, size_t size);
/* It may forget others to make room. */
void npu_memo_keep(npu_memo *memo, uint64_t key, const void *answer, size_t size);

#endif
