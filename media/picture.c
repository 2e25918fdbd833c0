#include "media/picture.h"

#include "base/math.h"
#include "device/call.h"

static const char *const format_names[] = {"RGB", "BGR", "GREY", "HSV", "YUV420", "YUV420_FULL"};

static void add_plane(npu_planes *all, const gpnpu_picture *picture, int step, int64_t channels)
{
    npu_plane plane = {all->bytes, npu_ceil_div(picture->width, step),
                       npu_ceil_div(picture->height, step), channels, step};
    all->planes[all->count++] = plane;
    all->bytes += plane.width * plane.height * channels;
}

npu_planes npu_picture_planes(npu_scope *scope, const gpnpu_picture *picture)
{
    if ((size_t)picture->format >= NPU_COUNT(format_names))
        npu_throw(scope, NPU_ERR_INVALID, "a picture's format is %d; expected a gpnpu_pixel_format",
                  (int)picture->format);
    if (npu_min(picture->width, picture->height) < 1 ||
        npu_max(picture->width, picture->height) > NPU_MAX_PICTURE_SIDE)
        npu_throw(scope, NPU_ERR_INVALID, "a picture is %s; each side must be from 1 to %d",
                  npu_picture_text(picture).text, NPU_MAX_PICTURE_SIDE);
    npu_planes all = {0};
    if (picture->format == GPNPU_PIXELS_YUV420 || picture->format == GPNPU_PIXELS_YUV420_FULL)
        for (int i = 0; i < NPU_MAX_PLANES; i++)
            add_plane(&all, picture, i ? 2 : 1, 1);
    else
        add_plane(&all, picture, 1, picture->format == GPNPU_PIXELS_GREY ? 1 : 3);
    return all;
}

npu_phrase npu_picture_text(const gpnpu_picture *picture)
{
    return npu_phrase_of("%dx%d %s", (int)picture->width, (int)picture->height,
                         format_names[picture->format]);
}

void npu_check_picture(npu_scope *scope, const gpnpu_context *context, const gpnpu_picture *picture,
                       const char *what)
{
    int64_t bytes = npu_picture_planes(scope, picture).bytes;
    npu_check_memory(scope, context, picture->memory, (uint64_t)bytes,
                     npu_phrase_of("%s (%s)", what, npu_picture_text(picture).text).text);
    npu_borrow(scope, picture->memory);
}

gpnpu_status npu_picture_call(const gpnpu_picture *picture, npu_api_body *body, void *user,
                              gpnpu_error *err)
{
    if (picture->memory)
        return npu_device_call(picture->memory->context->device, body, user, err);
    npu_error cause;
    return npu_api_result(npu_fail(&cause, NPU_ERR_INVALID, "a picture has no memory"), &cause,
                          err);
}

typedef struct {
    size_t *out;
    const gpnpu_picture *picture;
} measuring;

static void measure(npu_scope *scope, void *user)
{
    const measuring *call = user;
    *call->out = (size_t)npu_picture_planes(scope, call->picture).bytes;
}

gpnpu_status gpnpu_picture_size(size_t *out, const gpnpu_picture *picture, gpnpu_error *err)
{
    return npu_api_call(NULL, measure, &(measuring){out, picture}, err);
}
