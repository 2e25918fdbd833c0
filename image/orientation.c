/* A camera stores its pixels as the sensor lay, and says in EXIF how to turn them. */
#include <libexif/exif-data.h>
#include <string.h>

#include "image/codecs.h"

#define LIBRARY "libexif.so.12"

// clang-format off
#define FUNCTIONS(X)                                                                               \
    X(exif_data_new_from_data) X(exif_data_unref) X(exif_data_get_byte_order)                      \
    X(exif_content_get_entry) X(exif_get_short) X(exif_get_long)
// clang-format on

typedef struct {
    FUNCTIONS(NPU_FUNCTION_POINTER)
} reader;

static const char HEADER[6] = "Exif\0";

/* By the tag's value: whether the stored columns and rows run backwards, and are then swapped. */
typedef struct {
    bool mirrors_x, mirrors_y, transposes;
} turn;

static const turn TURNS[] = {
    [2] = {true, false, false}, [3] = {true, true, false}, [4] = {false, true, false},
    [5] = {false, false, true}, [6] = {false, true, true}, [7] = {true, true, true},
    [8] = {true, false, true},
};

bool npu_has_exif_header(npu_bytes bytes)
{
    return bytes.size >= sizeof HEADER && memcmp(bytes.data, HEADER, sizeof HEADER) == 0;
}

/* The library wants the header that JPEG has and PNG leaves out. */
static npu_bytes with_header(npu_scope *scope, npu_bytes exif)
{
    if (npu_has_exif_header(exif))
        return exif;
    uint8_t *whole = npu_alloc(scope, sizeof HEADER + exif.size, 1);
    memcpy(whole, HEADER, sizeof HEADER);
    memcpy(whole + sizeof HEADER, exif.data, exif.size);
    return (npu_bytes){whole, sizeof HEADER + exif.size};
}

/* 0 if there is none. */
static uint32_t read_orientation(npu_scope *scope, npu_bytes exif)
{
    reader r;
#define LOAD(name) npu_load_function(scope, &r.name, LIBRARY, #name);
    FUNCTIONS(LOAD)
    exif = with_header(scope, exif);
    ExifData *data = r.exif_data_new_from_data(exif.data, (unsigned)exif.size);
    if (!data)
        npu_throw_memory(scope);
    const ExifEntry *entry = r.exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
    ExifByteOrder order = r.exif_data_get_byte_order(data);
    uint32_t orientation = 0;
    if (entry && entry->format == EXIF_FORMAT_SHORT && entry->size >= sizeof(ExifShort))
        orientation = r.exif_get_short(entry->data, order);
    else if (entry && entry->format == EXIF_FORMAT_LONG && entry->size >= sizeof(ExifLong))
        orientation = r.exif_get_long(entry->data, order);
    r.exif_data_unref(data);
    return orientation;
}

void npu_image_orient(npu_scope *scope, npu_image *image, npu_bytes exif)
{
    uint32_t orientation = exif.size ? read_orientation(scope, exif) : 0;
    /* Viewers show a picture with any other value as it is stored. */
    if (orientation < 2 || orientation >= sizeof TURNS / sizeof *TURNS)
        return;
    turn how = TURNS[orientation];
    npu_image stored = *image;
    image->width = how.transposes ? stored.height : stored.width;
    image->height = how.transposes ? stored.width : stored.height;
    npu_image_allocate(scope, image);
    int64_t pixel = image->channels << image->is_deep;
    const uint8_t *from = stored.samples;
    for (int64_t row = 0; row < stored.height; row++) {
        int64_t y = how.mirrors_y ? stored.height - 1 - row : row;
        for (int64_t column = 0; column < stored.width; column++, from += pixel) {
            int64_t x = how.mirrors_x ? stored.width - 1 - column : column;
            int64_t at = how.transposes ? x * image->width + y : y * image->width + x;
            memcpy(image->samples + at * pixel, from, (size_t)pixel);
        }
    }
}
