/* A run's options, written as on the command line. */
#ifndef NPU_FIT_WORDS_H
#define NPU_FIT_WORDS_H

#include "api/hardware.h"
#include "inputs/inputs.h"
#include "runtime/options/options.h"

/* The handles last as long as the scope's arena. */
typedef struct {
    gpnpu_hw *hw;
    gpnpu_inputs *inputs;
    gpnpu_options *options;
} npu_run_words;

/* Words are split at spaces outside quotes. Nothing is expanded. */
npu_run_words npu_read_run_words(npu_scope *scope, const char *text);

#endif
