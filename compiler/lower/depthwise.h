/* A depthwise convolution is limited by its flows, which bring each PE one byte at a time: a row of
 * taps for every result. Neighbours along that row can share a wider window, each with zeros for
 * the taps that are not its own, since a MAC step is wider than the window anyway. With a stride
 * that saves little, so a PE takes two channels, and each beat brings it two bytes. */
#ifndef NPU_COMPILER_LOWER_DEPTHWISE_H
#define NPU_COMPILER_LOWER_DEPTHWISE_H

#include "compiler/lower/lowering.h"

void npu_widen_depthwise(npu_lowering *l);

#endif
