#include "base/scope.h"

#include <string.h>

static npu_status catch_from(npu_scope *scope, void (*body)(npu_scope *, void *), void *user)
{
    if (setjmp(scope->abandon))
        return scope->err->status;
    body(scope, user);
    return NPU_OK;
}

npu_status npu_scope_try(npu_scope *scope, void (*body)(npu_scope *, void *), void *user)
{
    npu_scope outer = *scope;
    npu_status status = catch_from(scope, body, user);
    *scope = outer;
    return status;
}

npu_status npu_scope_run(npu_arena *arena, npu_error *err, void (*body)(npu_scope *, void *),
                         void *user)
{
    npu_arena temporary = {0};
    npu_status status =
        catch_from(&(npu_scope){.arena = arena ? arena : &temporary, .err = err}, body, user);
    npu_arena_free(&temporary);
    return status;
}

void npu_throw(npu_scope *scope, npu_status status, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    npu_vfail(scope->err, status, format, args);
    va_end(args);
    longjmp(scope->abandon, 1);
}

void npu_throw_memory(npu_scope *scope)
{
    npu_fail_memory(scope->err);
    longjmp(scope->abandon, 1);
}

void npu_check(npu_scope *scope, npu_status status)
{
    if (status != NPU_OK)
        longjmp(scope->abandon, 1);
}

void npu_check_in(npu_scope *scope, npu_status status, const char *context)
{
    if (status != NPU_OK)
        npu_check(scope, npu_error_context(scope->err, "%s", context));
}

void *npu_alloc(npu_scope *scope, size_t count, size_t size)
{
    void *memory = npu_arena_alloc(scope->arena, count, size);
    if (!memory)
        npu_throw_memory(scope);
    return memory;
}

void *npu_copy(npu_scope *scope, const void *items, size_t count, size_t size)
{
    void *copy = npu_alloc(scope, count, size);
    return count ? memcpy(copy, items, count * size) : copy;
}

char *npu_format(npu_scope *scope, const char *format, ...)
{
    char start[256] = "";
    va_list args;
    va_start(args, format);
    size_t size = npu_vformat(start, sizeof start, format, args) + 1;
    va_end(args);
    if (size <= sizeof start)
        return npu_copy(scope, start, size, 1);
    char *text = npu_alloc(scope, size, 1);
    va_start(args, format);
    npu_vformat(text, size, format, args);
    va_end(args);
    return text;
}

void *npu_grow(npu_scope *scope, void *items, size_t *capacity, size_t size)
{
    /* The old items stay in the arena, whereas room that is never touched costs nothing. */
    enum { LARGE_BYTES = 256 << 10 };
    size_t larger = !*capacity ? 8 : *capacity * (*capacity * size < LARGE_BYTES ? 2 : 4);
    void *moved = npu_alloc(scope, larger, size);
    if (*capacity)
        memcpy(moved, items, *capacity * size);
    *capacity = larger;
    return moved;
}
