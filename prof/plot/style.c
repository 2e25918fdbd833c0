#include "prof/plot/style.h"

#include <math.h>

#include "base/math.h"

static const struct {
    const char *label;
    npu_color color;
} causes[NPU_CAUSES] = {
    {"MAC", NPU_BLUE},          {"ALU", NPU_SKY},         {"Scalar", NPU_GREEN},
    {"Array data", NPU_YELLOW}, {"OCM data", NPU_ORANGE}, {"External data", NPU_VERMILION},
    {"Sync", NPU_PURPLE},       {"Stall", NPU_GREY},
};

npu_color npu_cause_color(npu_cause cause)
{
    return causes[cause].color;
}

const char *npu_cause_label(npu_cause cause)
{
    return causes[cause].label;
}

/* Yellow is left out: a thin line of it is lost on white. */
npu_color npu_category_color(size_t index)
{
    static const npu_color colors[NPU_CATEGORY_COLORS] = {
        NPU_BLUE, NPU_VERMILION, NPU_GREEN, NPU_ORANGE, NPU_PURPLE, NPU_SKY, NPU_INK};
    return colors[index % NPU_CATEGORY_COLORS];
}

npu_color npu_scale_color(double position)
{
    static const npu_color viridis[] = {0x440154, 0x472D7B, 0x3B528B, 0x2C728E, 0x21918C,
                                        0x28AE80, 0x5EC962, 0xADDC30, 0xFDE725};
    const size_t last = NPU_COUNT(viridis) - 1;
    double place = fmin(fmax(position, 0), 1) * (double)last;
    size_t below = (size_t)fmin(place, (double)last - 1);
    npu_color color = 0xFF000000;
    for (int shift = 0; shift < 24; shift += 8) {
        double from = viridis[below] >> shift & 255, to = viridis[below + 1] >> shift & 255;
        color |= (npu_color)lround(from + (to - from) * (place - (double)below)) << shift;
    }
    return color;
}

npu_color npu_ink_on(npu_color background)
{
    double luma = 0.299 * (background >> 16 & 255) + 0.587 * (background >> 8 & 255) +
                  0.114 * (background & 255);
    return luma > 135 ? NPU_INK : NPU_WHITE;
}
