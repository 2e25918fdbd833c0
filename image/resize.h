/* Resampling as Pillow does it, since most models were trained on its results. */
#ifndef NPU_IMAGE_RESIZE_H
#define NPU_IMAGE_RESIZE_H

#include "image/image.h"

typedef enum { NPU_BILINEAR, NPU_BICUBIC, NPU_NEAREST } npu_image_filter;

/* Along one axis: the image is resized to `resized` pixels, of which `count` from `first` are
 * wanted. Those outside it are 0. */
typedef struct {
    int64_t resized, first, count;
} npu_image_window;

/* One channel, as y.count rows of x.count levels from 0 to 255. Channels 0 to 3 are red, green,
 * blue and alpha, whatever the image has. */
enum { NPU_CHANNEL_LUMA = NPU_MAX_CHANNELS };
float *npu_image_resample(npu_scope *scope, const npu_image *image, int channel, npu_image_window x,
                          npu_image_window y, npu_image_filter filter);

#endif
