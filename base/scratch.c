#include "base/scratch.h"

static void free_arena(void *arena)
{
    npu_arena_free(arena);
}

npu_scratch npu_scratch_begin(npu_scope *scope)
{
    npu_scratch scratch = {scope, scope->arena, NPU_NEW(scope, npu_arena, 1)};
    if (!npu_arena_defer(scratch.lasting, free_arena, scratch.passing))
        npu_throw_memory(scope);
    scope->arena = scratch.passing;
    return scratch;
}

void npu_scratch_leave(npu_scratch scratch)
{
    scratch.scope->arena = scratch.lasting;
}

void npu_scratch_end(npu_scratch scratch)
{
    npu_scratch_leave(scratch);
    npu_arena_free(scratch.passing);
}
