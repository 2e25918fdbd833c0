/* Fonts and colours. Categories take Okabe and Ito's palette and quantities take viridis, both of
 * which colour-blind readers can tell apart. */
#ifndef NPU_PROF_PLOT_STYLE_H
#define NPU_PROF_PLOT_STYLE_H

#include "hw/profile.h"
#include "prof/plot/scene.h"

#define NPU_WHITE 0xFFFFFFFFu
#define NPU_INK 0xFF1A1A1Au
#define NPU_GREY 0xFF5C5C5Cu
#define NPU_SILVER 0xFFB4B4B4u
#define NPU_RULE 0xFFE4E4E4u
#define NPU_WASH 0xFFF4F4F4u
#define NPU_BLUE 0xFF0072B2u
#define NPU_SKY 0xFF56B4E9u
#define NPU_GREEN 0xFF009E73u
#define NPU_YELLOW 0xFFF0E442u
#define NPU_ORANGE 0xFFE69F00u
#define NPU_VERMILION 0xFFD55E00u
#define NPU_PURPLE 0xFFCC79A7u

#define NPU_TITLE_FONT ((npu_font){.size = 17, .color = NPU_INK, .bold = true})
#define NPU_HEADING_FONT ((npu_font){.size = 13, .color = NPU_INK, .bold = true})
#define NPU_AXIS_FONT ((npu_font){.size = 12, .color = NPU_INK})
#define NPU_LABEL_FONT ((npu_font){.size = 11, .color = NPU_INK})
#define NPU_NOTE_FONT ((npu_font){.size = 11, .color = NPU_GREY})

#define NPU_FILL(color) ((npu_pen){.fill = (color)})
#define NPU_STROKE(color, thickness) ((npu_pen){.stroke = (color), .width = (thickness)})
#define NPU_DASHED(color) ((npu_pen){.stroke = (color), .width = 1.2, .dashed = true})

static inline double npu_line_height(npu_font font)
{
    return 1.45 * font.size;
}

static inline npu_font npu_anchored(npu_font font, npu_anchor anchor)
{
    font.anchor = anchor;
    return font;
}

/* `opacity` is from 0 to 1. */
static inline npu_color npu_faded(npu_color color, double opacity)
{
    return (color & 0xFFFFFF) | (npu_color)(opacity * 255) << 24;
}

enum { NPU_CATEGORY_COLORS = 7 };
npu_color npu_category_color(size_t index);

/* From dark at 0 to light at 1. */
npu_color npu_scale_color(double position);

/* Black or white, whichever reads better on the colour. */
npu_color npu_ink_on(npu_color background);

npu_color npu_cause_color(npu_cause cause);
const char *npu_cause_label(npu_cause cause);

#endif
