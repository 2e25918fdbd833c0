/* PNG and JPEG files. */
#ifndef NPU_IMAGE_DECODE_H
#define NPU_IMAGE_DECODE_H

#include "base/file.h"
#include "image/image.h"

bool npu_is_image(npu_bytes file);
bool npu_is_png(npu_bytes file);
/* Whether the name is that of a PNG or JPEG file. */
bool npu_has_image_extension(const char *path);

/* Gives it upright, as its EXIF orientation says. Refuses one with a side above `most_side` before
 * it decodes it. Messages name the path. */
const npu_image *npu_image_decode(npu_scope *scope, npu_bytes file, const char *path,
                                  int most_side);

#endif
