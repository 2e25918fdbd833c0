/* Pictures on a device. Geometry and colour run on the array as jobs, each compiled once for its
 * shapes; the codecs are fixed-function blocks. Streams and threads are as in gpnpu_runtime.h. */
#ifndef GPNPU_RUNTIME_MEDIA_H
#define GPNPU_RUNTIME_MEDIA_H

#include <gpnpu_runtime.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A byte for each sample, and no padding. */
typedef enum {
    GPNPU_PIXELS_RGB,
    GPNPU_PIXELS_BGR,
    GPNPU_PIXELS_GREY,
    GPNPU_PIXELS_HSV,        /* each from 0 to 255 */
    GPNPU_PIXELS_YUV420,     /* planes Y, U and V, the last two of half the size, rounded up; BT.601
                              * with Y from 16 to 235, as in video */
    GPNPU_PIXELS_YUV420_FULL /* the same from 0 to 255, as in JPEG */
} gpnpu_pixel_format;

/* A view of device memory. */
typedef struct {
    gpnpu_memory *memory;
    int32_t width, height;
    gpnpu_pixel_format format;
} gpnpu_picture;

/* The bytes that it takes. Its memory is not looked at. */
GPNPU_API gpnpu_status gpnpu_picture_size(size_t *out, const gpnpu_picture *picture,
                                          gpnpu_error *err);

/* ---- On the array. The target may be the source. ---- */

/* In a YUV420 picture, x and y must be even. */
typedef struct {
    int32_t x, y, width, height;
} gpnpu_box;

typedef enum {
    GPNPU_FILTER_BILINEAR, /* these three as in Pillow, which widens the filter to shrink */
    GPNPU_FILTER_BICUBIC,
    GPNPU_FILTER_NEAREST,
    GPNPU_FILTER_LINEAR /* two taps at any scale, as OpenCV's INTER_LINEAR */
} gpnpu_filter;

/* To the size of the target, which has the source's format. */
GPNPU_API gpnpu_status gpnpu_media_resize(const gpnpu_picture *target, const gpnpu_picture *source,
                                          gpnpu_filter filter, gpnpu_device_stream *stream,
                                          gpnpu_error *err);

/* The box at x, y that has the target's size. */
GPNPU_API gpnpu_status gpnpu_media_crop(const gpnpu_picture *target, const gpnpu_picture *source,
                                        int32_t x, int32_t y, gpnpu_device_stream *stream,
                                        gpnpu_error *err);

/* Resizes one box into another, and keeps the rest of the target. A NULL box is the whole picture.
 */
GPNPU_API gpnpu_status gpnpu_media_crop_and_paste(const gpnpu_picture *target, const gpnpu_box *to,
                                                  const gpnpu_picture *source,
                                                  const gpnpu_box *from, gpnpu_filter filter,
                                                  gpnpu_device_stream *stream, gpnpu_error *err);

/* To the format of the target, which has the source's size. */
GPNPU_API gpnpu_status gpnpu_media_convert(const gpnpu_picture *target, const gpnpu_picture *source,
                                           gpnpu_device_stream *stream, gpnpu_error *err);

/* (sample / 255 - mean) / std. A grey picture uses the first of each. */
typedef struct {
    float mean[3], std[3];
    gpnpu_dtype type;  /* GPNPU_FLOAT32 or GPNPU_FLOAT16 */
    int channels_last; /* HWC; or else CHW */
} gpnpu_normalization;

/* Of any format but YUV420. */
GPNPU_API gpnpu_status gpnpu_media_normalize(gpnpu_memory *target, const gpnpu_picture *source,
                                             const gpnpu_normalization *how,
                                             gpnpu_device_stream *stream, gpnpu_error *err);

/* ---- Codecs. Their coded bytes are the host's, and cross the link. ---- */

/* Makes an RGB picture of a JPEG or PNG file's bytes, which are not used after the call returns. A
 * bad file fails at once. The caller frees the picture's memory. */
GPNPU_API gpnpu_status gpnpu_media_decode(gpnpu_picture *out, gpnpu_context *context,
                                          const void *file, size_t size,
                                          gpnpu_device_stream *stream, gpnpu_error *err);

/* The library has no video codec: the caller decodes a frame, and this gives the target those
 * `pixels` in the time that `coded_size` bytes take through the link and the video decoder. */
GPNPU_API gpnpu_status gpnpu_media_decode_frame(const gpnpu_picture *target, const void *pixels,
                                                size_t coded_size, gpnpu_device_stream *stream,
                                                gpnpu_error *err);

/* Room enough for the JPEG file of any picture of that size. */
GPNPU_API size_t gpnpu_media_jpeg_bound(const gpnpu_picture *picture);

/* An RGB or grey picture as a baseline JPEG file with 4:2:0 chroma. `quality` is from 1 to 100.
 * `file` and `size` must last until the work finishes or the device is closed. */
GPNPU_API gpnpu_status gpnpu_media_encode_jpeg(void *file, size_t capacity, size_t *size,
                                               const gpnpu_picture *source, int quality,
                                               gpnpu_device_stream *stream, gpnpu_error *err);

#ifdef __cplusplus
}
#endif

#endif
