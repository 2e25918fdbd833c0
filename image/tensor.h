/* An image as a model's input. This is the host's work, and is not costed. */
#ifndef NPU_IMAGE_TENSOR_H
#define NPU_IMAGE_TENSOR_H

#include "base/tensor.h"
#include "image/resize.h"

typedef enum { NPU_FIT_STRETCH, NPU_FIT_CROP, NPU_FIT_PAD, NPU_FIT_NONE } npu_image_fit;
typedef enum { NPU_LAYOUT_AUTO, NPU_CHANNELS_FIRST, NPU_CHANNELS_LAST } npu_image_layout;

/* One number for all channels, or one for each; none for the default. */
typedef struct {
    int count;
    double values[NPU_MAX_CHANNELS];
} npu_by_channel;

/* Zero is the default of each. */
typedef struct {
    const char *first_set; /* the key of one that was, or NULL */
    npu_image_fit fit;
    double crop_share; /* of the shorter side; 0 for all of it */
    npu_image_filter filter;
    npu_image_layout layout;
    bool is_bgr;
    npu_by_channel scale, mean, std;
} npu_image_settings;

void npu_image_set(npu_scope *scope, npu_image_settings *settings, const char *key,
                   const char *value);

/* A value for an input. Its open dimensions come from the image, which fills every sample. */
npu_tensor npu_image_tensor(npu_scope *scope, const npu_image *image, const char *path,
                            const npu_image_settings *settings, const npu_tensor *input);

#endif
