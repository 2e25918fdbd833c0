/* PNG and JPEG files as a model's inputs. This is the host's work, and is not costed. */
#ifndef NPU_IMAGE_IMAGE_H
#define NPU_IMAGE_IMAGE_H

#include "base/file.h"
#include "base/scope.h"
#include "base/tensor.h"

enum { NPU_MAX_CHANNELS = 4, NPU_MAX_IMAGE_SIDE = 1000000 };

typedef struct {
    int64_t width, height;
    int channels; /* grey, grey and alpha, RGB or RGBA */
    bool is_deep; /* the samples are 16 bits, big-endian */
    uint8_t *samples;
} npu_image;

bool npu_is_image(npu_bytes file);
bool npu_is_png(npu_bytes file);
/* Whether the name is that of a PNG or JPEG file. */
bool npu_has_image_extension(const char *path);

/* Gives it upright, as its EXIF orientation says. Refuses one with a side above `most_side` before
 * it decodes it. Messages name the path. */
const npu_image *npu_image_decode(npu_scope *scope, npu_bytes file, const char *path,
                                  int most_side);

/* Writes a grey or RGB image of 8 bits as baseline JPEG, and gives the file's size. */
size_t npu_jpeg_encode(npu_scope *scope, void *file, size_t capacity, const npu_image *image,
                       int quality);

typedef enum { NPU_FIT_STRETCH, NPU_FIT_CROP, NPU_FIT_PAD, NPU_FIT_NONE } npu_image_fit;
typedef enum { NPU_BILINEAR, NPU_BICUBIC, NPU_NEAREST } npu_image_filter;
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
