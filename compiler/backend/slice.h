/* Parts of ops, as ops of their own, and the elements that they touch. */
#ifndef NPU_COMPILER_BACKEND_SLICE_H
#define NPU_COMPILER_BACKEND_SLICE_H

#include "compiler/ir/ir.h"
#include "isa/geometry.h"

/* Operands are numbered as the op's inputs, and the output comes last. A contraction may gain a few
 * inputs here; see epilogues.h. */
enum { NPU_SECOND_OUTPUT = NPU_IR_MAX_INPUTS, NPU_OUTPUT, NPU_OPERANDS };

/* Only an op with stages has a second; see stages.h. */
static inline bool npu_is_output(const npu_ir_op *op, int operand)
{
    return operand == NPU_OUTPUT || (operand == NPU_SECOND_OUTPUT && op->stages);
}

/* The most ops that bands, or passes over a batch, may add. Each takes kilobytes of the host. */
enum { NPU_MOST_ADDED_OPS = 1 << 17 };

/* An op with room for its own accesses. It must not be moved. */
typedef struct {
    npu_ir_op op;
    npu_ir_access inputs[NPU_OUTPUT];
} npu_slice;

/* One core's work: its ops, and for each the number of barriers that come before it. */
typedef struct {
    npu_ir_graph graph;
    NPU_VEC(int32_t) epochs;
    int32_t barriers;
} npu_workload;

static inline bool npu_has_epilogue(const npu_ir_op *op)
{
    return op->kind == NPU_IR_CONTRACT && op->result.count;
}

/* Whether it is a contraction that looks its results up in the input after its own. */
static inline bool npu_has_table(const npu_ir_op *op)
{
    return op->kind == NPU_IR_CONTRACT && !op->result.count &&
           op->input_count > NPU_IR_CONTRACT_INPUTS;
}

static inline bool npu_is_lookup(const npu_ir_graph *graph, const npu_ir_op *op)
{
    return op->kind == NPU_IR_GATHER &&
           npu_dtype_bytes(graph->buffers.items[op->inputs[1].buffer].type) == 1;
}

/* Whether it reads some input's elements each for just the result at the same point, or else
 * all of a row before it writes any of that. */
static inline bool npu_works_by_element(const npu_ir_graph *graph, const npu_ir_op *op)
{
    return op->kind == NPU_IR_MAP || npu_has_epilogue(op) || npu_is_lookup(graph, op) || op->stages;
}

/* NULL if the op has no such operand. */
const npu_ir_access *npu_op_access(const npu_ir_op *op, int operand);
npu_ir_access *npu_slice_access(npu_slice *slice, int operand);

/* Indices `range` of dimension `d`, or the whole op if `d` is negative. Each axis shrinks to what
 * the slice reaches. */
void npu_slice_op(npu_slice *slice, const npu_ir_op *op, int d, npu_range range);
/* The span that an operand of that slice would have, without making it. */
npu_range npu_slice_span(const npu_ir_op *op, int operand, int d, npu_range range);

/* The same slice of a map that copies the op's operand onto itself. The caller then names another
 * buffer on one side. */
void npu_slice_copy(npu_slice *slice, const npu_ir_graph *graph, const npu_ir_op *op, int operand,
                    int d, npu_range range);

/* Part `index` of `count` nearly equal ones. It may be empty. */
npu_range npu_share(int64_t extent, int64_t index, int64_t count);

/* The elements from the access's first to its last, modulo `period` unless that is 0. */
npu_range npu_access_span(const npu_ir_access *access, int64_t period);
/* Lays the access's tensor out densely from element 0, with its axes in the same order, and returns
 * its elements. */
int64_t npu_access_compact(npu_ir_access *access);
bool npu_access_is_padded(const npu_ir_op *op, const npu_ir_access *access);
/* Whether its tensor is the whole of its buffer, with no pad. */
bool npu_access_covers(const npu_ir_graph *graph, const npu_ir_op *op, const npu_ir_access *access);
/* The element at the first point, were it inside the tensor. */
int64_t npu_access_first(const npu_ir_access *access);
/* Whether both reach the same element at each of the op's points. */
bool npu_same_elements(const npu_ir_op *op, const npu_ir_access *a, const npu_ir_access *b);
/* Gives each of the op's dimensions that of a later op along which `read` moves as `known` does, or
 * -1 where that does not move. False unless the two reach the same elements, each once. */
bool npu_match_dims(int *dims, const npu_ir_op *op, const npu_ir_access *known,
                    const npu_ir_op *later, const npu_ir_access *read);
/* An access of that later op, in the loops of the first. */
npu_ir_access npu_access_in_loops(const npu_ir_op *op, const int *dims,
                                  const npu_ir_access *access);
/* The dimension with the longest stride; -1 if the access reaches one element. */
int npu_outermost_of(const npu_ir_op *op, const npu_ir_access *access);

static inline int npu_outermost_dim(const npu_ir_op *op)
{
    return npu_outermost_of(op, &op->output);
}

/* An op's results lie side by side in runs of `length` elements, which start `pitch` apart at the
 * least. That is INT64_MAX if there is one run. */
typedef struct {
    int64_t length, pitch;
} npu_result_runs;

npu_result_runs npu_output_runs(const npu_ir_op *op);

/* The bytes of an operand that the op needs, each counted once. */
int64_t npu_needed_bytes(const npu_ir_graph *graph, const npu_ir_op *op, int operand);

/* Whether an index may decide the timing. A timing-only run then computes all that goes before the
 * op, so it should not take turns with later ones. */
static inline bool npu_has_wide_indices(const npu_ir_graph *graph, const npu_ir_op *op)
{
    return op->kind == NPU_IR_SCATTER ||
           (op->kind == NPU_IR_GATHER &&
            graph->buffers.items[op->inputs[1].buffer].type == NPU_I32);
}

static inline bool npu_range_is_empty(npu_range range)
{
    return range.begin >= range.end;
}

npu_range npu_range_hull(npu_range a, npu_range b);
bool npu_ranges_meet(npu_range a, npu_range b);

/* The graph's buffers, ports and regions, with no ops yet. */
npu_workload npu_workload_start(npu_scope *scope, const npu_ir_graph *graph);
void npu_workload_add(npu_scope *scope, npu_workload *work, const npu_ir_op *op, int32_t epoch);
/* Shrinks each temporary to the part that the ops touch. */
void npu_workload_trim(npu_scope *scope, npu_workload *work);

#endif
