#include <stdio.h>

#include <jerror.h>
#include <jpeglib.h>

#include "base/text.h"
#include "image/codecs.h"

/* An encoder writes about ten; a great many take a long time to no purpose. */
enum { MAX_SCANS = 500 };
enum { FIRST_MARKER = 0xC0, START_OF_SCAN = 0xDA, EXIF_MARKER = JPEG_APP0 + 1 };

// clang-format off
#define FUNCTIONS(X)                                                                               \
    X(jpeg_std_error) X(jpeg_CreateDecompress) X(jpeg_destroy_decompress) X(jpeg_mem_src)          \
    X(jpeg_read_header) X(jpeg_start_decompress) X(jpeg_read_scanlines) X(jpeg_save_markers)
// clang-format on

typedef struct {
    struct jpeg_decompress_struct jpeg; /* first, so that it leads back to this */
    struct jpeg_error_mgr errors;
    FUNCTIONS(NPU_FUNCTION_POINTER)
    npu_scope *scope;
    npu_image *image;
    int most_side;
    npu_bytes file;
} decoder;

static void fail(j_common_ptr jpeg)
{
    char message[JMSG_LENGTH_MAX];
    jpeg->err->format_message(jpeg, message);
    npu_throw(((decoder *)jpeg)->scope,
              jpeg->err->msg_code == JERR_OUT_OF_MEMORY ? NPU_ERR_HOST : NPU_ERR_INVALID,
              "the JPEG file cannot be decoded: %s", message);
}

/* After these warnings the library would make pixels up. */
static void warn(j_common_ptr jpeg, int level)
{
    int code = jpeg->err->msg_code;
    if (level < 0 && (code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER ||
                      code == JWRN_HUFF_BAD_CODE || code == JWRN_MUST_RESYNC))
        fail(jpeg);
}

static bool has_length(uint8_t marker)
{
    return marker >= FIRST_MARKER && marker != UINT8_MAX &&
           (marker < JPEG_RST0 || marker > JPEG_EOI);
}

/* By the markers alone, since the decoder would first work through all the scans allowed. */
static void check_scans(npu_scope *scope, npu_bytes file)
{
    int scans = 0;
    for (size_t at = 0; at + 3 < file.size; at++) {
        const uint8_t *next = file.data + at;
        if (next[0] != UINT8_MAX)
            continue;
        if (next[1] == JPEG_EOI)
            return;
        if (next[1] == START_OF_SCAN && ++scans > MAX_SCANS)
            npu_throw(scope, NPU_ERR_UNSUPPORTED, "it has more than %d scans", MAX_SCANS);
        if (has_length(next[1]))
            at += 1 + (size_t)(next[2] << 8 | next[3]);
    }
}

/* Adobe's programs, which write such files, store the inks inverted. */
static void inks_to_rgb(npu_image *image)
{
    const uint8_t *inks = image->samples;
    uint8_t *rgb = image->samples;
    for (int64_t i = 0; i < image->width * image->height; i++, inks += 4) {
        int white = inks[3];
        for (int c = 0; c < 3; c++)
            *rgb++ = (uint8_t)((inks[c] * white + UINT8_MAX / 2) / UINT8_MAX);
    }
    image->channels = 3;
}

/* XMP has the same marker. */
static npu_bytes find_exif(const decoder *d)
{
    for (jpeg_saved_marker_ptr marker = d->jpeg.marker_list; marker; marker = marker->next) {
        npu_bytes bytes = {marker->data, marker->data_length};
        if (npu_has_exif_header(bytes))
            return bytes;
    }
    return (npu_bytes){0};
}

static void read_image(npu_scope *scope, void *user)
{
    decoder *d = user;
    d->scope = scope;
    d->jpeg.err = d->jpeg_std_error(&d->errors);
    d->errors.error_exit = fail;
    d->errors.emit_message = warn;
    d->jpeg_CreateDecompress(&d->jpeg, JPEG_LIB_VERSION, sizeof d->jpeg);
    d->jpeg_mem_src(&d->jpeg, d->file.data, d->file.size);
    d->jpeg_save_markers(&d->jpeg, EXIF_MARKER, UINT16_MAX);
    d->jpeg_read_header(&d->jpeg, TRUE);
    npu_image *image = d->image;
    *image =
        (npu_image){d->jpeg.image_width, d->jpeg.image_height, .channels = d->jpeg.num_components};
    if (d->jpeg.out_color_space == JCS_UNKNOWN)
        npu_throw(scope, NPU_ERR_UNSUPPORTED, "it has %d components; expected grey, RGB or CMYK",
                  image->channels);
    npu_image_check_size(scope, image, d->most_side);
    check_scans(scope, d->file);
    size_t row = npu_image_allocate(scope, image);
    d->jpeg_start_decompress(&d->jpeg);
    for (size_t y = 0; y < (size_t)image->height; y++)
        d->jpeg_read_scanlines(&d->jpeg, &(JSAMPROW){image->samples + y * row}, 1);
    if (d->jpeg.out_color_space == JCS_CMYK)
        inks_to_rgb(image);
    npu_image_orient(scope, image, find_exif(d));
}

npu_phrase npu_jpeg_library(void)
{
    int version = JPEG_LIB_VERSION;
    return npu_phrase_of("libjpeg.so.%d", version < 70 ? version : version / 10);
}

void npu_jpeg_decode(npu_scope *scope, npu_image *image, npu_bytes file, int most_side)
{
    decoder d = {.image = image, .most_side = most_side, .file = file};
    npu_phrase library = npu_jpeg_library();
#define LOAD(name) npu_load_function(scope, &d.name, library.text, #name);
    FUNCTIONS(LOAD)
    npu_status status = npu_scope_run(scope->arena, scope->err, read_image, &d);
    d.jpeg_destroy_decompress(&d.jpeg);
    npu_check(scope, status);
}
