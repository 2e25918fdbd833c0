/* The module that holds Cairo and Pango. Functions that give text give NULL for success, and
 * otherwise the reason for the failure. */
#ifndef NPU_PROF_PLOT_PAINTER_H
#define NPU_PROF_PLOT_PAINTER_H

#include <stdio.h>

#include "base/module.h"
#include "prof/plot/scene.h"

/* For one thread at a time. */
typedef struct npu_painter npu_painter;

typedef struct {
    npu_module_header header;
    const char *(*open)(npu_painter **out);
    void (*close)(void *painter);
    double (*text_width)(npu_painter *painter, const char *text, const npu_font *font);
    /* Into rows of scene->width pixels, each 0x00RRGGBB. */
    const char *(*paint)(npu_painter *painter, const npu_scene *scene, uint32_t *pixels);
    /* These leave a failure to write in the stream's error flag. */
    const char *(*write_png)(npu_painter *painter, const npu_scene *scene, FILE *stream);
    const char *(*write_pdf)(npu_painter *painter, const npu_scene *scene, FILE *stream);
} npu_painter_module;

#endif
