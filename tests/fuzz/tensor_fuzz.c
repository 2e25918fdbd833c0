/* A tensor or image file, on its way into a model's input. Four bytes come first, and choose the
 * file's extension, the input's type, its shape, and how an image is fitted. */
#include <endian.h>
#include <string.h>

#include "base/elements.h"
#include "base/math.h"
#include "base/npy.h"
#include "image/decode.h"
#include "runtime/execute/ports.h"
#include "tests/fuzz/fuzz.h"

enum { CHOICE_BYTES = 4, MOST_PIXELS = 1 << 14 };

static const char *const names[] = {"x.npy", "x.pb", "x.bin", "x.png", "x"};
static const npu_shape shapes[] = {{-1, {0}},          {4, {1, 3, 6, 5}}, {4, {-1, -1, -1, 4}},
                                   {4, {2, 1, -1, 9}}, {3, {7, 7, 3}},    {2, {-1, 3}},
                                   {0, {0}},           {2, {0, -1}}};

static char folder[] = "/tmp/gpnpu-fuzz-XXXXXX";

static npu_phrase path_of(size_t name)
{
    return npu_phrase_of("%s/%s", folder, names[name]);
}

static void remove_links(void)
{
    for (size_t i = 0; i < NPU_COUNT(names); i++)
        unlink(path_of(i).text);
    rmdir(folder);
}

/* The file in memory that each of the names stands for. */
static int linked_file(void)
{
    static fuzz_file file;
    if (*file.path)
        return file.descriptor;
    file = fuzz_file_of(NULL, 0);
    if (!mkdtemp(folder) || atexit(remove_links))
        abort();
    for (size_t i = 0; i < NPU_COUNT(names); i++)
        if (symlink(file.path, path_of(i).text) != 0)
            abort();
    return file.descriptor;
}

static uint32_t png_checksum(const uint8_t *bytes, size_t size)
{
    uint32_t sum = UINT32_MAX;
    for (size_t i = 0; i < size; i++) {
        sum ^= bytes[i];
        for (int bit = 0; bit < 8; bit++)
            sum = sum >> 1 ^ (sum & 1 ? 0xEDB88320 : 0);
    }
    return ~sum;
}

/* A chunk is its length, four letters, its data, and a checksum of the last two. */
static void reseal_png(uint8_t *file, size_t size)
{
    uint32_t word;
    for (size_t at = 8, length; at + 12 <= size; at += length + 12) {
        memcpy(&word, file + at, sizeof word);
        length = be32toh(word);
        if (length > size - at - 12)
            return;
        word = htobe32(png_checksum(file + at + 4, length + 4));
        memcpy(file + at + 8 + length, &word, sizeof word);
    }
}

static npu_image_settings image_settings(uint8_t choice)
{
    return (npu_image_settings){.fit = choice & 3,
                                .filter = (choice >> 2 & 3) % 3,
                                .layout = (choice >> 4 & 3) % 3,
                                .is_bgr = choice >> 6 & 1,
                                .crop_share = choice >> 7 ? 0.01 : 0};
}

static void feed(npu_scope *scope, void *user)
{
    const uint8_t *choices = user;
    npu_given given = npu_read_given(scope, path_of(choices[0] % NPU_COUNT(names)).text);
    if (given.image && given.image->width * given.image->height > MOST_PIXELS)
        return;
    given.tensor.name = NULL;
    npu_tensor wanted = {"x", choices[1], shapes[choices[2] % NPU_COUNT(shapes)], NULL};
    if (!npu_dtype_bytes(wanted.type))
        wanted.type = given.tensor.type ? given.tensor.type : NPU_F32;
    gpnpu_inputs inputs = {.given = {&given, 1, 1}, .image = image_settings(choices[3])};
    const npu_binding *binding = npu_bind_inputs(scope, &inputs, &wanted, 1);

    npu_tensor held = {"x", wanted.type, binding->tensor.shape, NULL};
    npu_port port = {"x", .type = held.type, .device_type = held.type, .shape = held.shape};
    held.data = npu_alloc(scope, (size_t)npu_tensor_bytes(held.type, &held.shape), 1);
    npu_fill_input(scope, held.data, NULL, &port, binding, 0);
    npu_summarize_values(&held);
    npu_output output;
    npu_check(scope, npu_output_open(&output, "/dev/null", scope->err));
    npu_npy_write(output.stream, &held);
    npu_output_abandon(&output);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < CHOICE_BYTES)
        return 0;
    uint8_t *copy = memcpy(malloc(size), data, size), *file = copy + CHOICE_BYTES;
    size -= CHOICE_BYTES;
    if (npu_is_png((npu_bytes){file, size}))
        reseal_png(file, size);
    if (ftruncate(linked_file(), 0) != 0 || pwrite(linked_file(), file, size, 0) != (ssize_t)size)
        abort();
    npu_api_call(NULL, feed, copy, &(gpnpu_error){0});
    free(copy);
    return 0;
}
