/* Scenes as SVG. Cairo would turn text into outlines; ours can be searched and edited. */
#ifndef NPU_PROF_PLOT_SVG_H
#define NPU_PROF_PLOT_SVG_H

#include <stdio.h>

#include "prof/plot/scene.h"

/* Needs the C locale. */
void npu_svg_write(FILE *out, const npu_scene *scene);

#endif
