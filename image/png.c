#include <png.h>
#include <string.h>

#include "image/codecs.h"

#define LIBRARY "libpng16.so.16"
_Static_assert(PNG_LIBPNG_VER_SONUM == 16, "the header is that of the library that is loaded");

/* Deflate packs at most 1,032 bytes into one, and a pixel has at least a bit. */
enum { MOST_PIXELS_PER_BYTE = 1032 * 8 };
/* A chunk has its size and type before its data, and a checksum after. */
enum { SIGNATURE_BYTES = 8, CHUNK_HEAD_BYTES = 8, CHUNK_TAIL_BYTES = 4 };

// clang-format off
#define FUNCTIONS(X)                                                                               \
    X(png_create_read_struct) X(png_create_info_struct) X(png_destroy_read_struct)                 \
    X(png_set_read_fn) X(png_read_info) X(png_set_expand) X(png_set_interlace_handling)            \
    X(png_read_update_info) X(png_get_image_width) X(png_get_image_height) X(png_get_channels)     \
    X(png_get_bit_depth) X(png_read_row) X(png_set_user_limits) X(png_set_keep_unknown_chunks)
// clang-format on

typedef struct {
    FUNCTIONS(NPU_FUNCTION_POINTER)
    npu_scope *scope;
    npu_image *image;
    int most_side;
    npu_bytes rest;
    png_structp png;
    png_infop info;
} decoder;

/* A callback gets its context only from a function of the library, whose address is in that very
 * context. This is set for the length of one call. */
static _Thread_local decoder *current;

static void fail(png_structp png, png_const_charp message)
{
    (void)png;
    if (strcasestr(message, "memory")) /* the library has no codes for its errors */
        npu_throw_memory(current->scope);
    npu_throw(current->scope, NPU_ERR_INVALID, "the PNG file is damaged: %s", message);
}

static void ignore_warning(png_structp png, png_const_charp message)
{
    (void)png;
    (void)message;
}

static void read_bytes(png_structp png, png_bytep to, size_t size)
{
    if (size > current->rest.size)
        fail(png, "it ends early");
    memcpy(to, current->rest.data, size);
    current->rest = (npu_bytes){current->rest.data + size, current->rest.size - size};
}

static void read_image(npu_scope *scope, void *user)
{
    decoder *d = user;
    d->scope = scope;
    d->png = d->png_create_read_struct(PNG_LIBPNG_VER_STRING, NULL, fail, ignore_warning);
    d->info = d->png ? d->png_create_info_struct(d->png) : NULL;
    if (!d->info)
        npu_throw_memory(scope);
    d->png_set_read_fn(d->png, NULL, read_bytes);
    d->png_set_user_limits(d->png, PNG_UINT_31_MAX, PNG_UINT_31_MAX); /* ours say more */
    /* Skips the chunks that do not decide a pixel. Text and profiles can unpack to gigabytes. */
    d->png_set_keep_unknown_chunks(d->png, PNG_HANDLE_CHUNK_NEVER, NULL, -1);
    d->png_read_info(d->png, d->info);
    npu_image *image = d->image;
    image->width = d->png_get_image_width(d->png, d->info);
    image->height = d->png_get_image_height(d->png, d->info);
    npu_image_check_size(scope, image, d->most_side);
    if ((size_t)(image->width * image->height) / MOST_PIXELS_PER_BYTE > d->rest.size)
        fail(d->png, "it ends early");
    d->png_set_expand(d->png);
    int passes = d->png_set_interlace_handling(d->png);
    d->png_read_update_info(d->png, d->info);
    image->channels = d->png_get_channels(d->png, d->info);
    image->is_deep = d->png_get_bit_depth(d->png, d->info) == 16;
    size_t row = npu_image_allocate(scope, image);
    for (int pass = 0; pass < passes; pass++)
        for (size_t y = 0; y < (size_t)image->height; y++)
            d->png_read_row(d->png, image->samples + y * row, NULL);
}

/* It may follow the pixels, where the library would refuse a file that only lacks its end. */
static npu_bytes find_exif(npu_bytes file)
{
    for (size_t at = SIGNATURE_BYTES; at + CHUNK_HEAD_BYTES <= file.size;) {
        const uint8_t *head = file.data + at;
        size_t size = png_get_uint_32(head);
        at += CHUNK_HEAD_BYTES;
        if (size <= file.size - at && memcmp(head + sizeof(png_uint_32), "eXIf", 4) == 0)
            return (npu_bytes){file.data + at, size};
        at += size + CHUNK_TAIL_BYTES;
    }
    return (npu_bytes){0};
}

void npu_png_decode(npu_scope *scope, npu_image *image, npu_bytes file, int most_side)
{
    decoder d = {.image = image, .most_side = most_side, .rest = file};
#define LOAD(name) npu_load_function(scope, &d.name, LIBRARY, #name);
    FUNCTIONS(LOAD)
    current = &d;
    npu_status status = npu_scope_run(scope->arena, scope->err, read_image, &d);
    d.png_destroy_read_struct(&d.png, &d.info, NULL);
    current = NULL;
    npu_check(scope, status);
    npu_image_orient(scope, image, find_exif(file));
}
