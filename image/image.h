/* An image on the host. */
#ifndef NPU_IMAGE_IMAGE_H
#define NPU_IMAGE_IMAGE_H

#include <stdbool.h>
#include <stdint.h>

#include "base/scope.h"

enum { NPU_MAX_CHANNELS = 4, NPU_MAX_IMAGE_SIDE = 1000000 };

typedef struct {
    int64_t width, height;
    int channels; /* grey, grey and alpha, RGB or RGBA */
    bool is_deep; /* the samples are 16 bits, big-endian */
    uint8_t *samples;
} npu_image;

/* Throws for an image past the limits. */
void npu_image_check_size(npu_scope *scope, const npu_image *image, int most_side);

/* Gives the image its samples, and returns the bytes of a row. */
size_t npu_image_allocate(npu_scope *scope, npu_image *image);

#endif
