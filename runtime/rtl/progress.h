/* Running a slow tool for --rtl, while the user is kept informed and may interrupt. */
#ifndef NPU_RUNTIME_RTL_PROGRESS_H
#define NPU_RUNTIME_RTL_PROGRESS_H

#include "runtime/options/options.h"

typedef struct {
    const gpnpu_options *options;
    npu_phrase (*describe)(const void *user); /* how far the tool has come */
    const void *user;
} npu_rtl_progress;

void npu_rtl_say(const gpnpu_options *options, npu_phrase news);

/* Throws if it fails, with `task` and the start of what it printed. */
npu_process_result npu_rtl_run_tool(npu_scope *scope, const npu_words *command, const char *task,
                                    npu_rtl_progress progress);

#endif
