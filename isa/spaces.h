/* A pattern's spaces as the descriptor unit leaves them for the engines. */
#ifndef NPU_ISA_SPACES_H
#define NPU_ISA_SPACES_H

#include "isa/descriptor.h"

/* Drops dimensions of count 1, and merges those that continue one another. */
void npu_space_simplify(npu_space *simple, const npu_space *space);

/* Cuts a stream's or table's inner space into two simplified ones, of which the slower has
 * `columns` points. Returns the divisions that takes, or -1 if there is no such cut. */
int npu_space_cut(npu_space *slower, npu_space *faster, const npu_space *inner, uint32_t columns);

#endif
