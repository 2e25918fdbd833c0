#include "image/decode.h"

#include <string.h>

#include "base/text.h"
#include "image/codecs.h"

static bool starts_with(npu_bytes file, const char *signature)
{
    return file.size >= strlen(signature) && memcmp(file.data, signature, strlen(signature)) == 0;
}

bool npu_is_png(npu_bytes file)
{
    return starts_with(file, "\x89PNG\r\n\x1a\n");
}

bool npu_is_image(npu_bytes file)
{
    return npu_is_png(file) || starts_with(file, "\xff\xd8\xff");
}

bool npu_has_image_extension(const char *path)
{
    return npu_has_extension(path, ".png") || npu_has_extension(path, ".jpg") ||
           npu_has_extension(path, ".jpeg");
}

typedef struct {
    npu_bytes file;
    npu_image *image;
    int most_side;
} decoding;

static void decode(npu_scope *scope, void *user)
{
    const decoding *job = user;
    if (!npu_is_image(job->file))
        npu_throw(scope, NPU_ERR_INVALID, "despite its name it is neither PNG nor JPEG");
    (npu_is_png(job->file) ? npu_png_decode : npu_jpeg_decode)(scope, job->image, job->file,
                                                               job->most_side);
}

const npu_image *npu_image_decode(npu_scope *scope, npu_bytes file, const char *path, int most_side)
{
    decoding job = {file, NPU_NEW(scope, npu_image, 1), most_side};
    if (npu_scope_run(scope->arena, scope->err, decode, &job) != NPU_OK)
        npu_check(scope, npu_error_context(scope->err, "%s", path));
    return job.image;
}
