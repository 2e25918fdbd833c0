#include "toolchain/toolchain.h"

#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

#include "base/math.h"
#include "isa/translate.h"
#include "toolchain/device_files.h"
#include "toolchain/files.h"
#include "toolchain/opencl_ir.h"
#include "toolchain/opencl_limits.h"

#define OPENCL_STANDARD "-cl-std=CL1.2"
#define OPENCL_EXTENSIONS                                                                          \
    "-cl-ext=-all,+cl_khr_fp16,+cl_khr_byte_addressable_store,+cl_khr_global_int32_base_atomics,"  \
    "+cl_khr_global_int32_extended_atomics,+cl_khr_local_int32_base_atomics,"                      \
    "+cl_khr_local_int32_extended_atomics"
/* In C99, a call to an `inline` function that is not inlined has nothing to link with. */
#define OPENCL_INLINE "-Dinline=inline __attribute__((always_inline))"
/* Clang allows variable arguments only to printf, and to reserved names. */
#define OPENCL_PRINTF "-Dprintf=__gpnpu_opencl_printf"
/* Among the small data, which is writable, a float literal would be a load from global memory. */
#define OPENCL_LITERALS "-msmall-data-limit=0"

npu_language npu_language_of(const char *path)
{
    if (npu_has_extension(path, ".c"))
        return NPU_SOURCE_C;
    if (npu_has_extension(path, ".cl"))
        return NPU_SOURCE_OPENCL;
    if (!npu_has_extension(path, ".s"))
        return NPU_SOURCE_NONE;
    return path[strlen(path) - 1] == 'S' ? NPU_SOURCE_ASSEMBLY_WITH_CPP : NPU_SOURCE_ASSEMBLY;
}

npu_toolchain *npu_toolchain_open(npu_scope *scope)
{
    npu_toolchain *tools = NPU_NEW(scope, npu_toolchain, 1);
    tools->scope = scope;
    tools->clang = npu_find_tool(scope, "clang", "GPNPU_CLANG", "clang lld");
    tools->scratch = npu_scratch_folder(scope);
    tools->device = npu_device_folder(scope, tools->clang, tools->scratch);
    return tools;
}

const char *npu_toolchain_path(npu_toolchain *tools, const char *suffix)
{
    return npu_format(tools->scope, "%s/%u%s", tools->scratch, ++tools->files_made, suffix);
}

/* A tool ends with status 1 for a fault in the source, but also for some of the host's. */
static bool blames_host(int status, const char *errors)
{
    static const char *const signs[] = {"No space left on device",
                                        "Disk quota exceeded",
                                        "File too large",
                                        "File size limit exceeded",
                                        "Cannot allocate memory",
                                        "LLVM ERROR: out of memory",
                                        "Resource temporarily unavailable",
                                        "unable to execute command",
                                        "PLEASE submit a bug report"};
    for (size_t i = 0; i < NPU_COUNT(signs); i++)
        if (strstr(errors, signs[i]))
            return true;
    return status != 1;
}

void npu_toolchain_run(npu_toolchain *tools, const npu_words *command, const char *doing)
{
    npu_process_result result = npu_process_run(tools->scope, command);
    const char *errors = (const char *)result.errors.data;
    if (tools->console.write) {
        tools->console.write(tools->console.user, STDOUT_FILENO, (const char *)result.output.data,
                             result.output.size);
        tools->console.write(tools->console.user, STDERR_FILENO, errors, result.errors.size);
    }
    if (result.status == 0)
        return;
    if (result.errors.size == 0)
        npu_throw(tools->scope, NPU_ERR_HOST, "cannot %s: %s ended with status %d", doing,
                  command->items[0], result.status);
    if (npu_words_have(command, OPENCL_STANDARD))
        npu_opencl_explain(tools->scope, errors);
    npu_status status = blames_host(result.status, errors) ? NPU_ERR_HOST : NPU_ERR_INVALID;
    if (tools->console.write)
        npu_throw(tools->scope, status, "cannot %s", doing);
    npu_throw(tools->scope, status, "cannot %s:\n%.*s", doing, (int)result.errors.size - 1, errors);
}

static npu_words clang_command(const npu_toolchain *tools)
{
    npu_words command = {0};
    NPU_WORDS(tools->scope, &command, tools->clang, "--target=riscv32-unknown-elf",
              "-march=rv32imaf_zfh_zbb", "-mabi=ilp32f", "-mno-relax", "-Qunused-arguments",
              "-fno-crash-diagnostics");
    return command;
}

/* Each run of clang appends to it the files that it includes, one a line. */
static const char *header_list(const npu_toolchain *tools)
{
    return npu_format(tools->scope, "%s/headers", tools->scratch);
}

void npu_toolchain_add_headers(const npu_toolchain *tools, npu_sources *sources)
{
    npu_scope *scope = tools->scope;
    if (access(header_list(tools), F_OK) != 0)
        return;
    char *rest = npu_format(scope, "%s", npu_read_source(scope, header_list(tools)));
    for (char *line; (line = strsep(&rest, "\n")) && *line;) {
        for (char *escape = line; (escape = strchr(escape, '\\')) && escape[1]; escape++)
            memmove(escape, escape + 1, strlen(escape));
        npu_sources_add(scope, sources, "an included file", line);
    }
}

static const char *run_clang(npu_toolchain *tools, npu_words *command, const char *input,
                             const char *suffix, const char *source)
{
    npu_scope *scope = tools->scope;
    const char *output = npu_toolchain_path(tools, suffix);
    NPU_WORDS(scope, command, "-Xclang", "-header-include-file", "-Xclang", header_list(tools));
    NPU_WORDS(scope, command, npu_path_word(scope, input), "-o", output);
    npu_toolchain_run(tools, command, npu_format(scope, "build %s", source));
    return output;
}

/* Without the integrated assembler, inline assembly passes through in the array's own syntax. */
static npu_words compile_command(const npu_toolchain *tools, npu_language language)
{
    npu_scope *scope = tools->scope;
    npu_words command = clang_command(tools);
    /* From clang 18 on, a -gdwarf that comes last means full debug information. */
    NPU_WORDS(scope, &command, "-O2", "-gdwarf-4", "-gline-tables-only", "-Xclang",
              "-no-integrated-as", "-fno-math-errno", "-D__GPNPU__=1", "-nostdlibinc", "-isystem",
              npu_format(scope, "%s/include", tools->device));
    if (language == NPU_SOURCE_OPENCL)
        NPU_WORDS(scope, &command, OPENCL_STANDARD, "-cl-kernel-arg-info",
                  "-D__OPENCL_VERSION__=120", "-D__ENDIAN_LITTLE__=1", "-Xclang",
                  (OPENCL_EXTENSIONS), "-Xclang", "-ffake-address-space-map", OPENCL_INLINE,
                  OPENCL_PRINTF, OPENCL_LITERALS);
    npu_words_add(scope, &command, tools->compile_flags.items, tools->compile_flags.count);
    static const char *const names[] = {[NPU_SOURCE_NONE] = "ir",
                                        [NPU_SOURCE_C] = "c",
                                        [NPU_SOURCE_OPENCL] = "cl",
                                        [NPU_SOURCE_ASSEMBLY] = "assembler-with-cpp",
                                        [NPU_SOURCE_ASSEMBLY_WITH_CPP] = "assembler-with-cpp"};
    NPU_WORDS(scope, &command, "-x", names[language]);
    return command;
}

const char *npu_toolchain_preprocess(npu_toolchain *tools, const char *source,
                                     npu_language language)
{
    npu_words command = compile_command(tools, language);
    NPU_WORDS(tools->scope, &command, "-E");
    return run_clang(tools, &command, source, ".i", source);
}

static const char *write_text(npu_toolchain *tools, const char *text, const char *suffix)
{
    const char *path = npu_toolchain_path(tools, suffix);
    npu_check(tools->scope, npu_file_write(path, text, strlen(text), tools->scope->err));
    return path;
}

/* Not optimized yet. `library` is bitcode of functions for it to call, or NULL. */
static npu_llvm_module opencl_front_end(npu_toolchain *tools, const char *source,
                                        const char *library)
{
    npu_scope *scope = tools->scope;
    npu_words command = compile_command(tools, NPU_SOURCE_OPENCL);
    NPU_WORDS(scope, &command, "-S", "-emit-llvm", "-Xclang", "-disable-llvm-passes");
    if (library) /* this is the second time, so any warnings have been given */
        NPU_WORDS(scope, &command, "-w", "-Xclang", "-mlink-builtin-bitcode", "-Xclang", library);
    return (npu_llvm_module){
        scope, npu_read_source(scope, run_clang(tools, &command, source, ".ll", source)), source};
}

/* Without lines of their own, built-in functions count towards the line that calls them. */
static const char *build_builtins(npu_toolchain *tools, const char *text)
{
    npu_scope *scope = tools->scope;
    npu_toolchain plain = {.scope = scope, .clang = tools->clang, .device = tools->device};
    npu_words command = compile_command(&plain, NPU_SOURCE_OPENCL);
    NPU_WORDS(scope, &command, "-g0", "-w", "-cl-no-stdinc", "-I",
              npu_format(scope, "%s/opencl", tools->device), "-c", "-emit-llvm", "-Xclang",
              "-disable-llvm-passes");
    /* LLVM 14 aborts on them in a program that is built with -O0. */
    NPU_WORDS(scope, &command, "-Xclang", "-disable-lifetime-markers");
    return run_clang(tools, &command, write_text(tools, text, ".cl"), ".bc",
                     "OpenCL's built-in functions");
}

static const char *opencl_ir(npu_toolchain *tools, const char *source)
{
    npu_llvm_module module = opencl_front_end(tools, source, NULL);
    const char *builtins = npu_opencl_builtins(&module);
    if (builtins)
        module = opencl_front_end(tools, source, build_builtins(tools, builtins));
    return write_text(tools, npu_opencl_adapt(&module), ".ll");
}

/* With -g, newer clangs repeat bytes of debug information in comments, raw. */
static const char *without_raw_bytes(npu_toolchain *tools, const char *path)
{
    npu_bytes bytes;
    npu_check(tools->scope, npu_file_map(&bytes, path, tools->scope->arena, tools->scope->err));
    char *text = memcpy(npu_alloc(tools->scope, bytes.size + 1, 1), bytes.data, bytes.size);
    bool in_comment = false, changed = false;
    for (char *at = text; at < text + bytes.size; at++) {
        in_comment = *at == '#' || (in_comment && *at != '\n');
        if (!*at || (in_comment && *at == '\r')) {
            *at = ' ';
            changed = true;
        }
    }
    return changed ? write_text(tools, text, ".s") : path;
}

const char *npu_toolchain_assembly(npu_toolchain *tools, const char *source, npu_language language)
{
    if (language == NPU_SOURCE_ASSEMBLY)
        return source;
    if (language == NPU_SOURCE_ASSEMBLY_WITH_CPP)
        return npu_toolchain_preprocess(tools, source, language);
    bool from_ir = language == NPU_SOURCE_OPENCL;
    const char *input = from_ir ? opencl_ir(tools, source) : source;
    npu_words command = compile_command(tools, from_ir ? NPU_SOURCE_NONE : language);
    NPU_WORDS(tools->scope, &command, "-S");
    return without_raw_bytes(tools, run_clang(tools, &command, input, ".s", source));
}

/* The source's number in the table of lines that these options leave, which is 0 from DWARF 5 on.
 * Negative if they leave none. */
static int source_file_number(const npu_words *flags)
{
    bool has_lines = true, is_dwarf_5 = false;
    for (size_t i = 0; i < flags->count; i++) {
        const char *flag = flags->items[i];
        if (fnmatch("-gdwarf?(-[2-5])", flag, FNM_EXTMATCH) == 0)
            is_dwarf_5 = !strpbrk(flag, "234");
        if (fnmatch("-g?(gdb|lldb)?([0-3]|dwarf?(-[2-5])|line-tables-only)", flag, FNM_EXTMATCH) ==
            0)
            has_lines = !strchr(flag, '0');
    }
    return has_lines ? !is_dwarf_5 : -1;
}

const char *npu_toolchain_object(npu_toolchain *tools, const char *source, npu_language language)
{
    npu_scope *scope = tools->scope;
    const char *assembly = npu_read_source(scope, npu_toolchain_assembly(tools, source, language));
    bool is_handwritten =
        language == NPU_SOURCE_ASSEMBLY || language == NPU_SOURCE_ASSEMBLY_WITH_CPP;
    int file_number = is_handwritten ? source_file_number(&tools->compile_flags) : -1;
    const char *stock =
        write_text(tools, npu_translate_assembly(scope, assembly, source, file_number), ".s");
    npu_words command = clang_command(tools);
    if (is_handwritten) {
        NPU_WORDS(scope, &command, "-gdwarf-4");
        npu_words_add(scope, &command, tools->compile_flags.items, tools->compile_flags.count);
    }
    NPU_WORDS(scope, &command, "-c", "-x", "assembler");
    return run_clang(tools, &command, stock, ".o", source);
}
