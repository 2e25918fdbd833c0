/* The fixed-function blocks. The host's libraries work out their results, and each block's rate
 * decides when those appear. */
#include <string.h>

#include "base/math.h"
#include "device/call.h"
#include "image/codecs.h"
#include "image/decode.h"
#include "image/image.h"
#include "media/picture.h"

typedef struct {
    npu_task task;
    gpnpu_picture picture;
    void *host;  /* the pixels that a decoder will give, or the room for an encoder's file */
    size_t size; /* of those, or of what crosses the link */
    size_t *file_size;
    int quality;
} codec_task;

static double time_codec(npu_scope *scope, npu_task *task)
{
    (void)scope;
    const gpnpu_picture *picture = &((codec_task *)task)->picture;
    const npu_device_settings *settings = &task->device->settings;
    double pixels = (double)picture->width * picture->height;
    return settings->codec_latency_ns +
           1e3 * pixels / settings->megapixels_per_second[task->kind->engine];
}

static double time_link(npu_scope *scope, npu_task *task)
{
    (void)scope;
    const codec_task *copy = (codec_task *)task;
    return npu_link_nanoseconds(task->device, copy->file_size ? *copy->file_size : copy->size);
}

static void deliver_pixels(npu_scope *scope, npu_task *task)
{
    (void)scope;
    const codec_task *decoder = (codec_task *)task;
    memcpy(decoder->picture.memory->bytes, decoder->host, decoder->size);
}

static double start_encoder(npu_scope *scope, npu_task *task)
{
    const codec_task *encoder = (codec_task *)task;
    const gpnpu_picture *picture = &encoder->picture;
    npu_image image = {picture->width, picture->height,
                       .channels = picture->format == GPNPU_PIXELS_GREY ? 1 : 3,
                       .samples = (uint8_t *)picture->memory->bytes};
    *encoder->file_size =
        npu_jpeg_encode(scope, encoder->host, encoder->size, &image, encoder->quality);
    return time_codec(scope, task);
}

static const npu_task_kind upload = {NPU_ENGINE_TO_DEVICE, time_link, NULL};
static const npu_task_kind download = {NPU_ENGINE_TO_HOST, time_link, NULL};
static const npu_task_kind jpeg_decoder = {NPU_ENGINE_JPEG_DECODER, time_codec, deliver_pixels};
static const npu_task_kind png_decoder = {NPU_ENGINE_PNG_DECODER, time_codec, deliver_pixels};
static const npu_task_kind video_decoder = {NPU_ENGINE_VIDEO_DECODER, time_codec, deliver_pixels};
static const npu_task_kind jpeg_encoder = {NPU_ENGINE_JPEG_ENCODER, start_encoder, NULL};

typedef struct {
    gpnpu_picture picture;
    gpnpu_context *context;
    gpnpu_device_stream *stream;
    const void *data;
    size_t coded_size;
    void *file;
    size_t *file_size;
    int quality;
} request;

static codec_task *new_codec(npu_scope *scope, const npu_task_kind *kind, const request *call)
{
    gpnpu_memory *memory = call->picture.memory;
    gpnpu_device_stream *stream = npu_begin_work(scope, memory->context, call->stream);
    codec_task *codec = npu_task_new(scope, sizeof *codec, kind, stream);
    codec->picture = call->picture;
    npu_hold(scope, codec, memory);
    return codec;
}

static void queue_decoder(npu_scope *scope, const npu_task_kind *kind, const request *call,
                          const void *pixels)
{
    codec_task *decoder = new_codec(scope, kind, call);
    decoder->size = (size_t)npu_picture_planes(scope, &call->picture).bytes;
    decoder->host = memcpy(npu_held_bytes(scope, decoder, decoder->size), pixels, decoder->size);
    codec_task *copy = npu_task_new(scope, sizeof *copy, &upload, decoder->task.stream);
    copy->size = call->coded_size;
    npu_task_queue(&copy->task);
    npu_task_queue(&decoder->task);
    npu_end_work(scope, call->picture.memory->context, call->stream);
}

/* Alpha is dropped, and so is the low byte of a deep sample. */
static const uint8_t *rgb_of(npu_scope *scope, const npu_image *image)
{
    if (image->channels == 3 && !image->is_deep)
        return image->samples;
    int64_t pixels = image->width * image->height;
    uint8_t *rgb = npu_alloc(scope, (size_t)pixels, 3);
    for (int64_t i = 0; i < pixels; i++)
        for (int c = 0; c < 3; c++) {
            int64_t sample = i * image->channels + (image->channels < 3 ? 0 : c);
            rgb[3 * i + c] = image->samples[sample << image->is_deep];
        }
    return rgb;
}

static void decode_file(npu_scope *scope, void *user)
{
    request *call = user;
    npu_bytes file = {call->data, call->coded_size};
    if (!file.data || !npu_is_image(file))
        npu_throw(scope, NPU_ERR_INVALID,
                  "the image is neither PNG nor JPEG; give the bytes of such a file");
    const npu_image *image = npu_image_decode(scope, file, "the image", NPU_MAX_PICTURE_SIDE);
    call->picture =
        (gpnpu_picture){NULL, (int32_t)image->width, (int32_t)image->height, GPNPU_PIXELS_RGB};
    size_t bytes = (size_t)npu_picture_planes(scope, &call->picture).bytes;
    call->picture.memory = npu_memory_new(scope, call->context, bytes);
    queue_decoder(scope, npu_is_png(file) ? &png_decoder : &jpeg_decoder, call,
                  rgb_of(scope, image));
    npu_retain(call->picture.memory);
}

gpnpu_status gpnpu_media_decode(gpnpu_picture *out, gpnpu_context *context, const void *file,
                                size_t size, gpnpu_device_stream *stream, gpnpu_error *err)
{
    request call = {.context = context, .stream = stream, .data = file, .coded_size = size};
    gpnpu_status status = npu_device_call(context->device, decode_file, &call, err);
    *out = status == GPNPU_OK ? call.picture : (gpnpu_picture){0};
    return status;
}

static void decode_frame(npu_scope *scope, void *user)
{
    const request *call = user;
    npu_check_picture(scope, call->picture.memory->context, &call->picture, "the target");
    if (!call->data)
        npu_throw(scope, NPU_ERR_INVALID, "the frame's pixels are NULL");
    queue_decoder(scope, &video_decoder, call, call->data);
}

gpnpu_status gpnpu_media_decode_frame(const gpnpu_picture *target, const void *pixels,
                                      size_t coded_size, gpnpu_device_stream *stream,
                                      gpnpu_error *err)
{
    request call = {*target, .stream = stream, .data = pixels, .coded_size = coded_size};
    return npu_picture_call(target, decode_frame, &call, err);
}

/* libjpeg-turbo's own bound: whole blocks at twice their raw size, and the headers. */
size_t gpnpu_media_jpeg_bound(const gpnpu_picture *picture)
{
    enum { BLOCK = 16, BYTES_PER_PIXEL = 3, HEADER_BYTES = 2048 };
    return (size_t)npu_round_up(picture->width, BLOCK) *
               (size_t)npu_round_up(picture->height, BLOCK) * BYTES_PER_PIXEL +
           HEADER_BYTES;
}

static void encode(npu_scope *scope, void *user)
{
    const request *call = user;
    const gpnpu_picture *picture = &call->picture;
    npu_check_picture(scope, picture->memory->context, picture, "the source");
    if (picture->format != GPNPU_PIXELS_RGB && picture->format != GPNPU_PIXELS_GREY)
        npu_throw(scope, NPU_ERR_INVALID, "the source is %s; convert it to RGB to encode it",
                  npu_picture_text(picture).text);
    if (call->quality < 1 || call->quality > 100)
        npu_throw(scope, NPU_ERR_INVALID, "quality is %d; expected 1 to 100", call->quality);
    if (!call->file || !call->coded_size)
        npu_throw(scope, NPU_ERR_INVALID, "there is no room for the JPEG file");
    codec_task *encoder = new_codec(scope, &jpeg_encoder, call);
    codec_task *copy = npu_task_new(scope, sizeof *copy, &download, encoder->task.stream);
    encoder->host = call->file;
    encoder->size = call->coded_size;
    encoder->quality = call->quality;
    encoder->file_size = copy->file_size = call->file_size;
    npu_task_queue(&encoder->task);
    npu_task_queue(&copy->task);
    npu_end_work(scope, picture->memory->context, call->stream);
}

gpnpu_status gpnpu_media_encode_jpeg(void *file, size_t capacity, size_t *size,
                                     const gpnpu_picture *source, int quality,
                                     gpnpu_device_stream *stream, gpnpu_error *err)
{
    *size = 0;
    request call = {*source,      .stream = stream,  .coded_size = capacity,
                    .file = file, .file_size = size, .quality = quality};
    return npu_picture_call(source, encode, &call, err);
}
