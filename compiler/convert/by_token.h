/* Writing the products and lookups that token_plan.h has planned. */
#ifndef NPU_COMPILER_CONVERT_BY_TOKEN_H
#define NPU_COMPILER_CONVERT_BY_TOKEN_H

#include "compiler/convert/conversion.h"
#include "compiler/convert/editor.h"

typedef struct npu_token_writer npu_token_writer;

npu_token_writer *npu_token_writer_new(npu_editor *editor, const npu_conversion *plan);

/* `copy` has the node's other inputs, and its floats are float32. Adds it, with its weight and the
 * nodes around it, which give `result` as float32. */
void npu_write_by_token(npu_token_writer *writer, const npu_node *node, npu_node *copy,
                        const char *result);

#endif
