#include "compiler/backend/memo.h"

#include <string.h>
#include <xxhash.h>

#include "base/math.h"
#include "compiler/backend/stages.h"

enum { SLOTS = 1 << 15, WORDS = 1 << 18 };

/* Answers lie side by side, so that a small model touches few pages. */
struct npu_memo {
    uint32_t used, answers;
    uint32_t slots[SLOTS]; /* where an answer starts, after its key; 0 for none */
    uint64_t words[WORDS];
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

static int64_t stages_key(const npu_ir_op *op)
{
    return op->stages ? (int64_t)op->stages->digest : 0;
}

uint64_t npu_kernel_key(npu_memo_question question, const npu_kernel *kernel,
                        const npu_structure *structure)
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
                             op->contraction.sum_type,
                             op->contraction.scale_type,
                             stages_key(op)};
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
    return npu_key_with(question, bytes, (size_t)(end - bytes));
}

static uint8_t *append_access(uint8_t *end, const npu_ir_graph *graph, const npu_ir_access *access)
{
    if (!access) {
        *end = NPU_NO_TYPE;
        return end + 1;
    }
    const npu_ir_buffer *buffer = &graph->buffers.items[access->buffer];
    *end++ = (uint8_t)buffer->type;
    *end++ = (uint8_t)access->rank;
    end = append(end, &buffer->count, sizeof buffer->count);
    end = append(end, access->axes, (size_t)access->rank * sizeof *access->axes);
    return append(append(end, access->axis, sizeof access->axis), access->step,
                  sizeof access->step);
}

uint64_t npu_op_key(npu_memo_question question, const npu_ir_graph *graph, const npu_ir_op *op,
                    const npu_structure *structure)
{
    const int64_t facts[] = {structure->array_size, structure->macs_per_pe, structure->lrm_bytes,
                             op->kind == NPU_IR_ATTEND ? structure->ocm_bytes : 0, stages_key(op)};
    npu_ir_op plain = *op;
    plain.region = plain.out_zero = 0;
    plain.output = (npu_ir_access){0};
    plain.inputs = NULL;
    plain.stages = NULL;
    plain.attention.scale = plain.attention.value_scale = 0;
    plain.result.terms = plain.element.terms = NULL;
    plain.contraction.a_zero = plain.contraction.b_zero = plain.contraction.sum_zero = 0;
    plain.contraction.scale = plain.contraction.min = plain.contraction.max = 0;
    uint8_t bytes[sizeof facts + 2 * sizeof plain + sizeof(npu_ir_access[NPU_OPERANDS]) +
                  2 * sizeof(npu_ir_term[NPU_IR_MAX_TERMS])];
    uint8_t *end = append(append(bytes, facts, sizeof facts), &plain, sizeof plain);
    end = append_terms(append_terms(end, &op->result), &op->element);
    for (int i = 0; i < NPU_OPERANDS; i++)
        end = append_access(end, graph, npu_op_access(op, i));
    return npu_key_with(question, bytes, (size_t)(end - bytes));
}

uint64_t npu_key_with(uint64_t key, const void *facts, size_t size)
{
    const uint64_t both[] = {key, XXH3_64bits(facts, size)};
    return XXH3_64bits(both, sizeof both);
}

/* The key's, or the free one where it would go. */
static size_t slot_of(const npu_memo *memo, uint64_t key)
{
    size_t slot = key % SLOTS;
    while (memo->slots[slot] && memo->words[memo->slots[slot] - 1] != key)
        slot = (slot + 1) % SLOTS;
    return slot;
}

bool npu_memo_recall(const npu_memo *memo, uint64_t key, void *answer, size_t size)
{
    uint32_t start = memo->slots[slot_of(memo, key)];
    if (start)
        memcpy(answer, &memo->words[start], size);
    return start;
}

void npu_memo_keep(npu_memo *memo, uint64_t key, const void *answer, size_t size)
{
    uint32_t words = 1 + (uint32_t)npu_ceil_div((int64_t)size, sizeof *memo->words);
    if (memo->used + words > WORDS || memo->answers == SLOTS * 3 / 4) {
        memset(memo->slots, 0, sizeof memo->slots);
        memo->used = memo->answers = 0;
    }
    memo->slots[slot_of(memo, key)] = memo->used + 1;
    memo->words[memo->used] = key;
    memcpy(&memo->words[memo->used + 1], answer, size);
    memo->used += words;
    memo->answers++;
}
