/* How a picture lies in memory. */
#ifndef NPU_MEDIA_PICTURE_H
#define NPU_MEDIA_PICTURE_H

#include <gpnpu_runtime_media.h>

#include "device/memory.h"

enum { NPU_MAX_PLANES = 3, NPU_MAX_PICTURE_SIDE = 65500 /* JPEG's */ };

typedef struct {
    int64_t offset, width, height, channels;
    int step; /* pixels of the picture for each of its own, along either axis */
} npu_plane;

typedef struct {
    npu_plane planes[NPU_MAX_PLANES];
    int count;
    int64_t bytes;
} npu_planes;

/* Throws for a size or format that no picture has. */
npu_planes npu_picture_planes(npu_scope *scope, const gpnpu_picture *picture);

/* "640x480 RGB". */
npu_phrase npu_picture_text(const gpnpu_picture *picture);

/* Throws unless its memory is of that context and holds it. */
void npu_check_picture(npu_scope *scope, const gpnpu_context *context, const gpnpu_picture *picture,
                       const char *what);

/* As npu_device_call, on the picture's device. */
gpnpu_status npu_picture_call(const gpnpu_picture *picture, npu_api_body *body, void *user,
                              gpnpu_error *err);

#endif
