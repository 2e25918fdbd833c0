/* Each pass is a file of this folder, which says what it does. passes.c has their order. */
#ifndef NPU_COMPILER_PASSES_LIST_H
#define NPU_COMPILER_PASSES_LIST_H

#include "compiler/passes/infer.h"

npu_pass_fn npu_select_ports, npu_shape_inputs, npu_refuse;
npu_pass_fn npu_rewrite_products, npu_rewrite, npu_fold, npu_fuse, npu_choose_layouts;
npu_pass_fn npu_shape_decoder, npu_decode, npu_recognize_attention, npu_compute_positions;
npu_pass_fn npu_join_rotations, npu_join_gelus;

#endif
