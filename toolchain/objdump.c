#include "api/api.h"
#include "base/file.h"
#include "guard/guard.h"
#include "object/elf.h"
#include "object/elf_layout.h"
#include "object/listing.h"
#include "object/object_listing.h"
#include "toolchain/files.h"

typedef struct {
    const char *path, *output_path;
    npu_output output;
} listing;

static void write_listing(npu_scope *scope, void *user)
{
    listing *job = user;
    npu_sources sources = {0};
    npu_sources_add(scope, &sources, "the input", job->path);
    npu_guard_file(scope, &sources, job->output_path);
    npu_bytes file = npu_map_elf(scope, job->path);
    if (!npu_is_elf(file.data, file.size))
        npu_throw(scope, NPU_ERR_INVALID,
                  "%s is not an ELF file; for a model's code, use 'gpnpu compile %s --emit asm'",
                  job->path, job->path);
    npu_object object = npu_object_read(scope, file.data, file.size, job->path);
    npu_check(scope, npu_output_open(&job->output, job->output_path, scope->err));
    if (npu_object_section(&object, NPU_MANIFEST_SECTION)) {
        npu_program program;
        npu_check_in(scope, npu_elf_read(&program, file.data, file.size, scope->arena, scope->err),
                     job->path);
        npu_check(scope, npu_listing_write(job->output.stream, &program, scope->err));
    } else {
        npu_object_listing_write(scope, job->output.stream, &object);
    }
    npu_check(scope, npu_output_commit(&job->output, scope->err));
}

gpnpu_status gpnpu_disassemble(const char *elf_path, const char *output_path, gpnpu_error *err)
{
    listing job = {.path = elf_path, .output_path = output_path};
    gpnpu_status status = npu_api_call(NULL, write_listing, &job, err);
    npu_output_abandon(&job.output);
    return status;
}
