/* The timeline in a window. */
#ifndef NPU_PROF_PLOT_VIEWER_H
#define NPU_PROF_PLOT_VIEWER_H

#include "prof/plot/figure.h"

/* Shows the timeline until the user closes it. Pictures are saved at `path`, or if that is NULL
 * under new names in the working folder. */
void npu_plot_view(npu_scope *scope, const npu_plot_settings *settings, const npu_record *record,
                   const char *path);

#endif
