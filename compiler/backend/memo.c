#include "compiler/backend/memo.h"

#include <string.h>
#include <xxhash.h>

enum { ESTIMATES = 8192, MAPPINGS = 512 };

/* A newer answer takes an older one's place. */
struct npu_memo {
    struct {
        uint64_t key;
        double cycles;
    } estimates[ESTIMATES];
    uint64_t mapping_keys[MAPPINGS];
    npu_mapping mappings[MAPPINGS];
};

npu_memo *npu_memo_new(npu_scope *scope)
{
    return NPU_NEW(scope, npu_memo, 1);
}

static uint8_t *append(uint8_t *end, const void *bytes, size_t size)
{
    return size ? (uint8_t *)memcpy(end, bytes, size) + size : end;
}

static uint8_t *append_terms(uint8_t *end, const npu_ir_expr *expr)
{
    end = append(end, &expr->count, sizeof expr->count);
    return append(end, expr->terms, (size_t)expr->count * sizeof *expr->terms);
}

static uint64_t key_of(const npu_kernel *kernel, const npu_structure *structure)
{
    const npu_ir_op *op = kernel->op;
    size_t rank = (size_t)kernel->rank;
    const int64_t facts[] = {structure->array_size,
                             structure->macs_per_pe,
                             structure->lrm_bytes,
                             kernel->rank,
                             kernel->continues,
                             kernel->is_continued,
                             op->kind,
                             op->combine,
                             op->contraction.b_type,
                             op->contraction.scale_type};
    uint8_t bytes[sizeof facts + sizeof *kernel + sizeof *op +
                  2 * sizeof(npu_ir_term[NPU_IR_MAX_TERMS])];
    uint8_t *end = append(bytes, facts, sizeof facts);
    end = append(end, kernel->extent, rank * sizeof *kernel->extent);
    end = append(end, kernel->role, rank);
    end = append_terms(append_terms(end, &op->result), &op->element);
    for (int d = 0; op->kind == NPU_IR_REDUCE && d < op->rank; d++)
        if (op->role[d] == NPU_IR_REDUCED_DIM)
            end = append(end, &op->extent[d], sizeof *op->extent);
    for (const npu_operand *operand = kernel->operands; operand < kernel->operands + NPU_OPERANDS;
         operand++) {
        *end++ = (uint8_t)operand->type;
        if (!operand->type)
            continue;
        *end++ = (uint8_t)operand->guard_count;
        end = append(end, operand->dims, rank * sizeof *operand->dims);
        end = append(end, operand->guards, operand->guard_count * sizeof *operand->guards);
    }
    return XXH3_64bits(bytes, (size_t)(end - bytes));
}

double *npu_memo_cycles(npu_memo *memo, const npu_kernel *kernel, const npu_structure *structure,
                        bool *is_known)
{
    uint64_t key = key_of(kernel, structure);
    size_t at = key % ESTIMATES;
    *is_known = memo->estimates[at].key == key;
    memo->estimates[at].key = key;
    return &memo->estimates[at].cycles;
}

npu_mapping *npu_memo_mapping(npu_memo *memo, const npu_kernel *kernel,
                              const npu_structure *structure, bool *is_known)
{
    uint64_t key = key_of(kernel, structure);
    size_t at = key % MAPPINGS;
    *is_known = memo->mapping_keys[at] == key;
    memo->mapping_keys[at] = key;
    return &memo->mappings[at];
}
