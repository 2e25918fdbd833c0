#include <stdio.h>

#include <jpeglib.h>

#include "image/codecs.h"

// clang-format off
#define FUNCTIONS(X)                                                                               \
    X(jpeg_std_error) X(jpeg_CreateCompress) X(jpeg_destroy_compress) X(jpeg_set_defaults)         \
    X(jpeg_set_quality) X(jpeg_start_compress) X(jpeg_write_scanlines) X(jpeg_finish_compress)
// clang-format on

typedef struct {
    struct jpeg_compress_struct jpeg; /* first, so that it leads back to this */
    struct jpeg_error_mgr errors;
    struct jpeg_destination_mgr room;
    FUNCTIONS(NPU_FUNCTION_POINTER)
    npu_scope *scope;
    const npu_image *image;
    size_t capacity;
    int quality;
} encoder;

static void fail(j_common_ptr jpeg)
{
    char message[JMSG_LENGTH_MAX];
    jpeg->err->format_message(jpeg, message);
    npu_throw(((encoder *)jpeg)->scope, NPU_ERR_HOST, "the JPEG encoder failed: %s", message);
}

static void do_nothing(j_compress_ptr jpeg)
{
    (void)jpeg;
}

static boolean overflow(j_compress_ptr jpeg)
{
    const encoder *e = (encoder *)jpeg;
    npu_throw(e->scope, NPU_ERR_INVALID,
              "the JPEG file needs more room than %zu bytes; see gpnpu_media_jpeg_bound",
              e->capacity);
}

static void write_image(npu_scope *scope, void *user)
{
    encoder *e = user;
    const npu_image *image = e->image;
    e->scope = scope;
    e->jpeg.err = e->jpeg_std_error(&e->errors);
    e->errors.error_exit = fail;
    e->jpeg_CreateCompress(&e->jpeg, JPEG_LIB_VERSION, sizeof e->jpeg);
    e->jpeg.dest = &e->room;
    e->jpeg.image_width = (JDIMENSION)image->width;
    e->jpeg.image_height = (JDIMENSION)image->height;
    e->jpeg.input_components = image->channels;
    e->jpeg.in_color_space = image->channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
    e->jpeg_set_defaults(&e->jpeg);
    e->jpeg_set_quality(&e->jpeg, e->quality, TRUE);
    e->jpeg_start_compress(&e->jpeg, TRUE);
    int64_t row = image->width * image->channels;
    for (int64_t y = 0; y < image->height; y++)
        e->jpeg_write_scanlines(&e->jpeg, &(JSAMPROW){image->samples + y * row}, 1);
    e->jpeg_finish_compress(&e->jpeg);
}

size_t npu_jpeg_encode(npu_scope *scope, void *file, size_t capacity, const npu_image *image,
                       int quality)
{
    encoder e = {.room = {file, capacity, do_nothing, overflow, do_nothing},
                 .image = image,
                 .capacity = capacity,
                 .quality = quality};
    npu_phrase library = npu_jpeg_library();
#define LOAD(name) npu_load_function(scope, &e.name, library.text, #name);
    FUNCTIONS(LOAD)
    npu_status status = npu_scope_run(scope->arena, scope->err, write_image, &e);
    e.jpeg_destroy_compress(&e.jpeg);
    npu_check(scope, status);
    return capacity - e.room.free_in_buffer;
}
