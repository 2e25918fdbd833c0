#include "toolchain/llvm_text.h"

#include <stdlib.h>
#include <string.h>

#include "base/math.h"

enum { POINTER_BYTES = 4, DEEPEST_TYPE = 256 };
#define LARGEST_TYPE ((int64_t)1 << 32)

void npu_llvm_refuse(const npu_llvm_module *module, const char *at)
{
    npu_throw(module->scope, NPU_ERR_UNSUPPORTED, "%s: cannot follow what clang made of it: %.*s",
              module->source, (int)npu_min((int64_t)strcspn(at, "\n"), 200), at);
}

const char *npu_llvm_after(const char *line, const char *part)
{
    const char *found = memmem(line, strcspn(line, "\n"), part, strlen(part));
    return found ? found + strlen(part) : NULL;
}

static bool skip(const char **at, const char *prefix)
{
    bool found = strncmp(*at, prefix, strlen(prefix)) == 0;
    *at += found ? strlen(prefix) : 0;
    return found;
}

static size_t name_length(const char *name)
{
    return *name == '"' ? strcspn(name + 1, "\"") + 2 : strcspn(name, " ,()*]}>\n");
}

const char *npu_llvm_name(const npu_llvm_module *module, const char *at)
{
    return npu_format(module->scope, "%.*s", (int)name_length(at + 1), at + 1);
}

static bool skip_pointer_marks(const char **at)
{
    const char *start = *at;
    while (skip(at, "*") || (skip(at, " addrspace(") && (*at += strcspn(*at, ")\n") + 1)))
        continue;
    return *at != start;
}

static npu_llvm_type read_type(const npu_llvm_module *module, const char *at, int depth);

/* After "[" or "<". A vector fills a power of two. */
static npu_llvm_type read_sequence(const npu_llvm_module *module, const char *at, int depth)
{
    char *rest;
    int64_t count = npu_min(strtoll(at, &rest, 10), INT32_MAX);
    at = rest;
    if (!skip(&at, " x "))
        npu_llvm_refuse(module, at);
    npu_llvm_type type = read_type(module, at, depth + 1);
    type.size = npu_min(type.size * count, LARGEST_TYPE);
    while (*type.end == '>' && type.align < type.size)
        type.align *= 2;
    type.size = npu_round_up(type.size, type.align);
    type.end++;
    return type;
}

static npu_llvm_type read_struct(const npu_llvm_module *module, const char *at, bool packed,
                                 int depth)
{
    npu_llvm_type type = {0, 1, at};
    while (!skip(&type.end, " }") && !skip(&type.end, "}")) {
        skip(&type.end, ",");
        npu_llvm_type member = read_type(module, type.end + 1, depth + 1);
        member.align = packed ? 1 : member.align;
        type.size = npu_min(npu_round_up(type.size, member.align) + member.size, LARGEST_TYPE);
        type.align = npu_max(type.align, member.align);
        type.end = member.end;
    }
    type.size = npu_round_up(type.size, type.align);
    type.end += packed;
    return type;
}

static npu_llvm_type read_named(const npu_llvm_module *module, const char *at, int depth)
{
    const char *end = at + 1 + name_length(at + 1);
    if (skip_pointer_marks(&end))
        return (npu_llvm_type){POINTER_BYTES, POINTER_BYTES, end};
    const char *head = npu_format(module->scope, "\n%.*s = type ", (int)(end - at), at);
    const char *definition = strstr(module->text, head);
    if (!definition)
        npu_llvm_refuse(module, at);
    npu_llvm_type type = read_type(module, definition + strlen(head), depth + 1);
    type.end = end;
    return type;
}

static npu_llvm_type read_scalar(const npu_llvm_module *module, const char *at)
{
    static const struct {
        const char *name;
        int bytes;
    } scalars[] = {{"i8", 1},   {"i16", 2},   {"i32", 4},    {"i64", 8},
                   {"half", 2}, {"float", 4}, {"double", 8}, {"ptr", POINTER_BYTES}};
    for (size_t i = 0; i < NPU_COUNT(scalars); i++)
        if (skip(&at, scalars[i].name))
            return (npu_llvm_type){scalars[i].bytes, scalars[i].bytes, at};
    npu_llvm_refuse(module, at);
}

static npu_llvm_type read_type(const npu_llvm_module *module, const char *at, int depth)
{
    if (depth > DEEPEST_TYPE)
        npu_llvm_refuse(module, at);
    bool packed = skip(&at, "<{");
    npu_llvm_type type;
    if (packed || skip(&at, "{"))
        type = read_struct(module, at, packed, depth);
    else if (skip(&at, "[") || skip(&at, "<"))
        type = read_sequence(module, at, depth);
    else
        type = *at == '%' ? read_named(module, at, depth) : read_scalar(module, at);
    if (skip_pointer_marks(&type.end))
        type.size = type.align = POINTER_BYTES;
    return type;
}

npu_llvm_type npu_llvm_read_type(const npu_llvm_module *module, const char *at)
{
    return read_type(module, at, 0);
}

npu_words npu_llvm_items(const npu_llvm_module *module, const char *open, const char **end)
{
    npu_words items = {0};
    const char *start = open + 1, *at = start;
    for (int depth = 1, quoted = 0; depth; at++) {
        if (!*at || *at == '\n')
            npu_llvm_refuse(module, open);
        quoted ^= *at == '"';
        if (quoted)
            continue;
        depth += (strchr("([{<", *at) != NULL) - (strchr(")]}>", *at) != NULL);
        if (at > start && (!depth || (depth == 1 && *at == ','))) {
            NPU_PUSH(module->scope, &items,
                     npu_format(module->scope, "%.*s", (int)(at - start), start));
            start = at + 2;
        }
    }
    if (end)
        *end = at;
    return items;
}

npu_words npu_llvm_metadata(const npu_llvm_module *module, const char *line, const char *key)
{
    npu_scope *scope = module->scope;
    const char *number = npu_llvm_after(line, npu_format(scope, " !%s !", key));
    if (!number)
        return (npu_words){0};
    const char *head = npu_format(scope, "\n!%ld = !{", strtol(number, NULL, 10));
    const char *node = strstr(module->text, head);
    if (!node)
        npu_llvm_refuse(module, line);
    npu_words values = npu_llvm_items(module, node + strlen(head) - 1, NULL);
    for (const char **value = values.items; value < NPU_END(values); value++)
        if (!skip(value, "i32 ") && skip(value, "!\""))
            *value = npu_format(scope, "%.*s", (int)strcspn(*value, "\""), *value);
    return values;
}
