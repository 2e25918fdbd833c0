#include "toolchain/files.h"

#include <string.h>

#include "base/file.h"
#include "object/elf.h"
#include "object/object.h"

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"
enum { MOST_SOURCE_BYTES = 256 << 20 };

static npu_bytes map(npu_scope *scope, const char *path, npu_file_kind kind)
{
    npu_bytes bytes;
    npu_check(scope, npu_file_map_as(&bytes, path, kind, scope->arena, scope->err));
    return bytes;
}

static bool is_text(npu_bytes bytes)
{
    return !memchr(bytes.data, '\0', bytes.size);
}

npu_bytes npu_map_source(npu_scope *scope, const char *path)
{
    return map(scope, path, (npu_file_kind){"a source file", MOST_SOURCE_BYTES, is_text});
}

static bool is_elf(npu_bytes head)
{
    return npu_is_elf(head.data, head.size);
}

npu_bytes npu_map_elf(npu_scope *scope, const char *path)
{
    return map(scope, path, (npu_file_kind){"an ELF file", .may_start = is_elf});
}

const char *npu_read_source(npu_scope *scope, const char *path)
{
    npu_bytes bytes = npu_map_source(scope, path);
    if (!is_text(bytes))
        npu_throw(scope, NPU_ERR_INVALID,
                  "%s is not text, since it has a zero byte; if it is UTF-16, save it as UTF-8",
                  path);
    char *text = memcpy(npu_alloc(scope, bytes.size + 1, 1), bytes.data, bytes.size);
    for (char *at = text; (at = strchr(at, '\r')); at++)
        if (at[1] != '\n')
            *at = '\n';
    size_t mark = strlen(BYTE_ORDER_MARK);
    return strncmp(text, BYTE_ORDER_MARK, mark) == 0 ? text + mark : text;
}
