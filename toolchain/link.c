#include "toolchain/link.h"

#include <ctype.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "object/elf.h"
#include "object/object.h"
#include "toolchain/device_files.h"
#include "toolchain/files.h"

#define START_SOURCE "lib/start.s"
#define MATH_SOURCE "lib/math.cl"

/* A source of kernels/lib. Each takes clang several times as long as the link takes. */
typedef struct {
    const npu_device_file *file;
    const char *object; /* NULL unless the link has it */
} library_member;

typedef struct {
    npu_toolchain *tools;
    NPU_VEC(library_member) library;
    npu_words defined, needed; /* global symbols */
    bool has_data;             /* that is writable, and so follows the code */
} linking;

static void note_symbols(linking *link, const npu_object *object)
{
    for (size_t i = 0; i < object->symbol_count; i++) {
        const npu_symbol *symbol = &object->symbols[i];
        npu_words *list = symbol->section ? &link->defined : &link->needed;
        if (symbol->is_global)
            NPU_PUSH(link->tools->scope, list, symbol->name);
    }
}

/* False for an archive, of which any member might be linked. */
static bool read_input(linking *link, const char *path)
{
    npu_scope *scope = link->tools->scope;
    npu_bytes bytes = npu_map_elf(scope, path);
    if (!npu_is_elf(bytes.data, bytes.size))
        return false;
    npu_object object = npu_object_read(scope, bytes.data, bytes.size, path);
    note_symbols(link, &object);
    for (size_t i = 0; i < object.section_count; i++)
        link->has_data |= (object.sections[i].header.sh_flags & SHF_WRITE) != 0;
    return true;
}

static void build_member(const npu_toolchain *tools, const char *source, const char *object)
{
    npu_scope *scope = tools->scope;
    npu_toolchain plain = {.scope = scope,
                           .clang = tools->clang,
                           .scratch = npu_scratch_folder(scope),
                           .device = tools->device};
    /* Without lines, a profile or a fault names the function that the user called. */
    NPU_WORDS(scope, &plain.compile_flags, "-g0", "-ffunction-sections", "-fdata-sections",
              "-ffreestanding", "-ffp-contract=off");
    const char *built = npu_toolchain_object(&plain, source, npu_language_of(source));
    npu_bytes bytes;
    npu_check(scope, npu_file_map(&bytes, built, scope->arena, scope->err));
    npu_check(scope, npu_file_write(object, bytes.data, bytes.size, scope->err));
}

static bool is_source(const library_member *member, const char *path)
{
    return strcmp(member->file->path, path) == 0;
}

/* Builds it, unless the device's folder has its object. */
static void take_member(linking *link, library_member *member)
{
    npu_scope *scope = link->tools->scope;
    if (member->object)
        return;
    const char *source = npu_format(scope, "%s/%s", link->tools->device, member->file->path);
    member->object = npu_format(scope, "%s.o", source);
    struct stat about;
    if (access(member->object, R_OK) != 0 || stat(member->object, &about) != 0 || !about.st_size)
        build_member(link->tools, source, member->object);
    if (!is_source(member, START_SOURCE)) /* all that it names is weak */
        read_input(link, member->object);
}

static bool is_in_name(char character)
{
    return isalnum((unsigned char)character) || character == '_';
}

/* Whether it is a word of a line that starts with one, as a definition does. */
static bool seems_to_define(const char *text, const char *name)
{
    for (const char *at = text; *name && (at = strstr(at, name)); at++) {
        const char *line = at;
        while (line > text && line[-1] != '\n')
            line--;
        if (is_in_name(*line) && (at == line || !is_in_name(at[-1])) &&
            !is_in_name(at[strlen(name)]))
            return true;
    }
    return false;
}

/* Macros make the names of <math.h>'s functions, so that header has to tell. */
static void take_definitions(linking *link, const char *math_header, const char *name)
{
    bool is_math = strstr(math_header, npu_format(link->tools->scope, " %s(", name)) != NULL;
    for (size_t i = 0; i < link->library.count; i++) {
        library_member *member = &link->library.items[i];
        if (is_source(member, MATH_SOURCE)
                ? is_math
                : seems_to_define((const char *)member->file->bytes, name))
            take_member(link, member);
    }
}

static void take_all(linking *link, bool with_math)
{
    for (size_t i = 0; i < link->library.count; i++)
        if (with_math || !is_source(&link->library.items[i], MATH_SOURCE))
            take_member(link, &link->library.items[i]);
}

static void take_what_is_needed(linking *link)
{
    npu_scope *scope = link->tools->scope;
    const char *math_header =
        npu_read_source(scope, npu_format(scope, "%s/include/math.h", link->tools->device));
    for (size_t i = 0; i < link->needed.count; i++) {
        const char *name = link->needed.items[i];
        take_definitions(link, math_header, name);
        if (!npu_words_have(&link->defined, name))
            take_all(link, false);
    }
}

/* The start-up code follows the inputs' code. Where nothing follows that in turn, a launch has the
 * same addresses without it. */
static bool can_do_without_library(const linking *link)
{
    const npu_toolchain *tools = link->tools;
    return tools->is_launched && !tools->link_flags.count && !link->needed.count && !link->has_data;
}

static void add_library(linking *link, npu_words *command, bool has_archive)
{
    npu_scope *scope = link->tools->scope;
    for (const npu_device_file *file = npu_device_files; file->path; file++)
        if (strncmp(file->path, "lib/", 4) == 0 && npu_language_of(file->path))
            NPU_PUSH(scope, &link->library, (library_member){.file = file});
    /* An option, such as -u or a script, may name any symbol. */
    const npu_words *flags = &link->tools->link_flags;
    for (size_t i = 0; i < flags->count; i++)
        if (strncmp(flags->items[i], "--image-base=", strlen("--image-base=")) != 0)
            take_all(link, strncmp(flags->items[i], "-l", 2) == 0);
    if (has_archive)
        take_all(link, true);
    take_definitions(link, "", "_start");
    take_what_is_needed(link);
    NPU_WORDS(scope, command, "--start-lib");
    for (size_t i = 0; i < link->library.count; i++)
        if (link->library.items[i].object)
            NPU_WORDS(scope, command, link->library.items[i].object);
    NPU_WORDS(scope, command, "--end-lib");
}

const char *npu_toolchain_link(npu_toolchain *tools, const char *const *inputs, size_t count)
{
    npu_scope *scope = tools->scope;
    const char *output = npu_toolchain_path(tools, ".elf");
    npu_words command = {0};
    NPU_WORDS(scope, &command, npu_find_tool(scope, "ld.lld", "GPNPU_LLD", "lld"), "-m",
              "elf32lriscv", "-static", "--gc-sections", "--threads=1", "-o", output);
    linking link = {.tools = tools};
    bool has_archive = false;
    for (size_t i = 0; i < count; i++) {
        size_t kept = link.defined.count;
        has_archive |= !read_input(&link, inputs[i]);
        for (; kept < link.defined.count; kept++) /* from the linker's garbage collection */
            NPU_WORDS(scope, &command,
                      npu_format(scope, "--undefined=%s", link.defined.items[kept]));
        NPU_WORDS(scope, &command, npu_path_word(scope, inputs[i]));
    }
    for (size_t i = 0; i < tools->link_flags.count; i++)
        if (strcmp(tools->link_flags.items[i], "-lm") != 0) /* it is part of the library */
            NPU_WORDS(scope, &command, tools->link_flags.items[i]);
    if (!has_archive && can_do_without_library(&link))
        NPU_WORDS(scope, &command, "--entry=0");
    else if (!tools->no_library)
        add_library(&link, &command, has_archive);
    npu_toolchain_run(tools, &command, "link the program");
    return output;
}
