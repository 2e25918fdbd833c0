/* SHA-256 of a model's weights takes a quarter as long as simulating it, so the user's cache
 * remembers it under a quick hash. A server computes it again for whatever it is sent. */
#include "remote/digest.h"

#include <string.h>
#include <xxhash.h>

#include "remote/protocol.h"
#include "toolchain/device_files.h"

enum { LEAST_REMEMBERED_BYTES = 1 << 20, MEMO_FILES = 256 };

typedef struct {
    npu_digest digest;
    XXH128_hash_t seal; /* of the image and the digest, so a damaged memo is only a miss */
} memo;

static XXH128_hash_t chain(XXH128_hash_t before, const void *bytes, size_t size)
{
    XXH128_hash_t pair[] = {before, XXH3_128bits(bytes, size)};
    return XXH3_128bits(pair, sizeof pair);
}

static bool recall(memo *out, const char *path, XXH128_hash_t quick, npu_arena *arena)
{
    npu_error ignored;
    npu_bytes file;
    if (npu_file_map(&file, path, arena, &ignored) != NPU_OK || file.size != sizeof *out)
        return false;
    memcpy(out, file.data, sizeof *out);
    return XXH128_isEqual(out->seal, chain(quick, &out->digest, sizeof out->digest));
}

static npu_digest compute(npu_scope *scope, const npu_program_image *image)
{
    return npu_sha256(scope, npu_module_load(scope, NPU_MODULE_TLS), image->pieces, image->count);
}

npu_digest npu_image_digest(npu_scope *scope, const npu_program_image *image)
{
    const char *cache = npu_cache_folder(scope);
    if (!cache || image->size < LEAST_REMEMBERED_BYTES)
        return compute(scope, image);
    XXH128_hash_t quick = {0};
    for (size_t i = 0; i < image->count; i++)
        quick = chain(quick, image->pieces[i].data, image->pieces[i].size);
    const char *folder = npu_format(scope, "%s/digests-1", cache);
    const char *path = npu_format(scope, "%s/%d", folder, (int)(quick.low64 % MEMO_FILES));
    memo known;
    if (recall(&known, path, quick, scope->arena))
        return known.digest;
    known.digest = compute(scope, image);
    known.seal = chain(quick, &known.digest, sizeof known.digest);
    npu_error ignored; /* without the memo, the next run is only slower */
    if (npu_make_folder(folder, &ignored) == NPU_OK)
        npu_file_write(path, &known, sizeof known, &ignored);
    return known.digest;
}
