#include "image/image.h"

#include <inttypes.h>

enum { MAX_PIXELS = 1 << 28 };

void npu_image_check_size(npu_scope *scope, const npu_image *image, int most_side)
{
    if (image->width * image->height > MAX_PIXELS || image->width > most_side ||
        image->height > most_side)
        npu_throw(scope, NPU_ERR_UNSUPPORTED,
                  "it has %" PRId64 "x%" PRId64 " pixels; the limit is %d, and %d along a side",
                  image->width, image->height, MAX_PIXELS, most_side);
}

size_t npu_image_allocate(npu_scope *scope, npu_image *image)
{
    size_t row = (size_t)(image->width * image->channels) << image->is_deep;
    image->samples = npu_alloc(scope, (size_t)image->height, row);
    return row;
}
