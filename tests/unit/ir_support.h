/* Small graphs, and tests that run in a scope. */
#ifndef NPU_TESTS_IR_SUPPORT_H
#define NPU_TESTS_IR_SUPPORT_H

#include "compiler/ir/ir.h"
#include "tests/unit/run_tests.h"

/* The body that follows has a `scope`, and fails if it throws. */
#define SCOPED_TEST(name)                                                                          \
    static void name##_body(npu_scope *scope);                                                     \
    START_TEST(name)                                                                               \
    {                                                                                              \
        run_in_scope(name##_body);                                                                 \
    }                                                                                              \
    END_TEST                                                                                       \
    static void name##_body(npu_scope *scope)

void run_in_scope(void (*body)(npu_scope *));

/* `body` must throw a message that contains `expected`. */
void assert_throws(npu_scope *scope, void (*body)(npu_scope *, void *), void *user,
                   const char *expected);

/* In [low, high]. */
int pick(uint64_t *seed, int low, int high);

/* The buffers and ops of the sample graph. */
enum { X, WEIGHTS, BIAS, CONVOLVED, POOLED, INDICES, GATHERED, SCATTERED, Y, SAMPLE_BUFFERS };
enum { CONTRACT_OP, REDUCE_OP, GATHER_OP, SCATTER_OP, MAP_OP };

/* One op of each kind, on a uint8 input of 8 pixels by 4 channels. */
npu_ir_graph *sample_graph(npu_scope *scope);

/* A dense row-major tensor whose axes follow the first dimensions of the loop nest. */
npu_ir_access dense(int32_t buffer, npu_shape shape);

#endif
