/* The codecs' libraries are loaded on first use: linking them would slow every start. */
#ifndef NPU_IMAGE_CODECS_H
#define NPU_IMAGE_CODECS_H

#include "base/file.h"
#include "base/text.h"
#include "image/image.h"

/* These throw, with messages that do not name the file. */
void npu_png_decode(npu_scope *scope, npu_image *image, npu_bytes file, int most_side);
void npu_jpeg_decode(npu_scope *scope, npu_image *image, npu_bytes file, int most_side);

/* Writes a grey or RGB image of 8 bits as baseline JPEG, and gives the file's size. */
size_t npu_jpeg_encode(npu_scope *scope, void *file, size_t capacity, const npu_image *image,
                       int quality);

bool npu_has_exif_header(npu_bytes bytes);

/* Turns the image upright. `exif` may be empty, and may lack its header. */
void npu_image_orient(npu_scope *scope, npu_image *image, npu_bytes exif);

npu_phrase npu_jpeg_library(void);

/* `out` points to a function pointer. */
void npu_load_function(npu_scope *scope, void *out, const char *library, const char *name);

#define NPU_FUNCTION_POINTER(name) __typeof__(name) *(name);

#endif
