#include "base/encoding.h"

#include <errno.h>
#include <iconv.h>
#include <stdint.h>
#include <string.h>

/* PowerShell's ">" writes UTF-16. Half a character is passed over. SIZE_MAX if the host fails. */
static size_t from_utf16(char *out, const uint8_t *bytes, size_t size, const char *encoding)
{
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return SIZE_MAX;
    char *in = (char *)bytes, *end = out;
    size_t room = 2 * size;
    for (; iconv(converter, &in, &size, &end, &room) == SIZE_MAX && errno == EILSEQ; size -= 2)
        in += 2;
    iconv_close(converter);
    return (size_t)(end - out);
}

/* `out` has room for twice the size. */
static size_t to_utf8(char *out, const uint8_t *bytes, size_t size)
{
    if (size >= 2 && (memcmp(bytes, "\xFF\xFE", 2) == 0 || memcmp(bytes, "\xFE\xFF", 2) == 0))
        return from_utf16(out, bytes + 2, size - 2, bytes[0] == 0xFF ? "UTF-16LE" : "UTF-16BE");
    size_t mark = size >= 3 && memcmp(bytes, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
    memcpy(out, bytes + mark, size - mark);
    return size - mark;
}

npu_status npu_decode_text(char **out, const void *bytes, size_t size, const char *kind,
                           npu_arena *arena, npu_error *err)
{
    *out = npu_arena_alloc(arena, size + 1, 2);
    if (!*out)
        return npu_fail_memory(err);
    size_t length = to_utf8(*out, bytes, size);
    if (length == SIZE_MAX)
        return npu_fail(err, NPU_ERR_HOST, "the host's iconv cannot read UTF-16");
    if (length != strlen(*out))
        return npu_fail(err, NPU_ERR_INVALID, "found binary data; expected %s text", kind);
    return NPU_OK;
}
