#include "toolchain/tools.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "api/api.h"
#include "base/math.h"
#include "base/path.h"
#include "guard/claims.h"
#include "guard/guard.h"
#include "toolchain/files.h"
#include "toolchain/link.h"

/* Of several that are asked for, the last in this list wins, as with any cc. */
typedef enum { LINK, OBJECT, ASSEMBLY, PREPROCESS } stage;

typedef struct {
    const char *path;
    npu_language language;
} input;

typedef struct {
    gpnpu_tool tool;
    const char *const *words;
    size_t count, next;
    npu_console console;

    npu_scope *scope;
    npu_toolchain *tools;
    stage last_stage;
    const char *output;
    npu_language language; /* from -x; NPU_SOURCE_NONE to go by extensions */
    NPU_VEC(input) inputs;
    npu_sources sources;
    const char *dependency_file; /* from -MF */
    bool writes_dependencies, names_dependency_target;
} invocation;

/* Options whose value may be the next word. */
static const char *const compile_pairs[] = {
    "-I",     "-D",  "-U",  "-include", "-isystem", "-iquote",   "-Xclang",
    "-mllvm", "-MF", "-MT", "-MQ",      "-imacros", "-idirafter"};
static const char *const link_pairs[] = {"-L", "-l", "-T", "-e", "-u", "-z"};

static bool starts_with(const char *word, const char *start)
{
    return strncmp(word, start, strlen(start)) == 0;
}

/* The option that the word is or starts with, or NULL. */
static const char *find_option(const char *word, const char *const *options, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (starts_with(word, options[i]))
            return options[i];
    return NULL;
}

static const char *take_value(invocation *job, const char *word, const char *option)
{
    if (word[strlen(option)])
        return word + strlen(option);
    if (job->next == job->count)
        npu_throw(job->scope, NPU_ERR_INVALID, "%s needs a value", word);
    return job->words[job->next++];
}

static bool pass_pair(invocation *job, npu_words *flags, const char *word, const char *option)
{
    if (!option)
        return false;
    NPU_WORDS(job->scope, flags, word);
    if (strcmp(word, option) == 0)
        NPU_WORDS(job->scope, flags, take_value(job, word, option));
    return true;
}

static npu_language language_named(npu_scope *scope, const char *name)
{
    static const char *const names[] = {[NPU_SOURCE_NONE] = "none",
                                        [NPU_SOURCE_C] = "c",
                                        [NPU_SOURCE_OPENCL] = "cl",
                                        [NPU_SOURCE_ASSEMBLY] = "assembler",
                                        [NPU_SOURCE_ASSEMBLY_WITH_CPP] = "assembler-with-cpp"};
    for (size_t i = 0; i < NPU_COUNT(names); i++)
        if (strcmp(name, names[i]) == 0)
            return (npu_language)i;
    npu_throw(scope, NPU_ERR_INVALID,
              "-x is '%s'; expected c, cl, assembler, assembler-with-cpp or none", name);
}

static void add_input(invocation *job, const char *path)
{
    npu_sources_add(job->scope, &job->sources, "an input", strcmp(path, "-") ? path : "/dev/stdin");
    if (strcmp(path, "-") == 0) { /* the tools get no standard input of their own */
        npu_bytes text = npu_map_source(job->scope, "/dev/stdin");
        path = npu_toolchain_path(job->tools, "-stdin");
        npu_check(job->scope, npu_file_write(path, text.data, text.size, job->scope->err));
    }
    struct stat about;
    if (stat(path, &about) != 0)
        npu_check(job->scope, npu_fail_file(job->scope->err, errno, "read", path));
    npu_language language = job->language ? job->language : npu_language_of(path);
    if (job->tool == GPNPU_TOOL_AS && language != NPU_SOURCE_ASSEMBLY_WITH_CPP)
        language = NPU_SOURCE_ASSEMBLY;
    if (job->tool == GPNPU_TOOL_LD && language)
        npu_throw(job->scope, NPU_ERR_INVALID, "%s is a source file; build it with 'gpnpu cc'",
                  path);
    NPU_PUSH(job->scope, &job->inputs, (input){path, language});
}

static bool take_link_option(invocation *job, const char *word)
{
    npu_words *flags = &job->tools->link_flags;
    if (strcmp(word, "-nostdlib") == 0) {
        job->tools->no_library = true;
    } else if (starts_with(word, "-Wl,")) {
        for (char *rest = npu_format(job->scope, "%s", word + strlen("-Wl,")); rest;)
            NPU_WORDS(job->scope, flags, strsep(&rest, ","));
    } else if (strcmp(word, "-Xlinker") == 0) {
        NPU_WORDS(job->scope, flags, take_value(job, word, word));
    } else if (!pass_pair(job, flags, word, find_option(word, link_pairs, NPU_COUNT(link_pairs)))) {
        if (job->tool != GPNPU_TOOL_LD && strcmp(word, "-s") != 0)
            return false;
        NPU_WORDS(job->scope, flags, word);
    }
    return true;
}

static void take_compile_option(invocation *job, const char *word)
{
    static const char *const stages[] = {[OBJECT] = "-c", [ASSEMBLY] = "-S", [PREPROCESS] = "-E"};
    for (stage each = OBJECT; each <= PREPROCESS; each++) {
        if (strcmp(word, stages[each]) == 0) {
            job->last_stage = (stage)npu_max(job->last_stage, each);
            return;
        }
    }
    if (strcmp(word, "-M") == 0 || strcmp(word, "-MM") == 0)
        job->last_stage = PREPROCESS;
    job->writes_dependencies |= strcmp(word, "-MD") == 0 || strcmp(word, "-MMD") == 0;
    if (starts_with(word, "-MF") && (word[strlen("-MF")] || job->next < job->count))
        job->dependency_file = word[strlen("-MF")] ? word + strlen("-MF") : job->words[job->next];
    job->names_dependency_target |= starts_with(word, "-MT") || starts_with(word, "-MQ");
    npu_words *flags = &job->tools->compile_flags;
    if (starts_with(word, "-x"))
        job->language = language_named(job->scope, take_value(job, word, "-x"));
    else if (!pass_pair(job, flags, word,
                        find_option(word, compile_pairs, NPU_COUNT(compile_pairs))))
        NPU_WORDS(job->scope, flags, word);
}

static void read_words(invocation *job)
{
    for (bool only_files = false; job->next < job->count;) {
        const char *word = job->words[job->next++];
        if (only_files || word[0] != '-' || !word[1])
            add_input(job, word);
        else if (strcmp(word, "--") == 0)
            only_files = true;
        else if (starts_with(word, "-o"))
            job->output = take_value(job, word, "-o");
        else if (!take_link_option(job, word))
            take_compile_option(job, word);
    }
    if (job->inputs.count == 0)
        npu_throw(job->scope, NPU_ERR_INVALID, "there is no input file");
    if (job->output && job->last_stage != LINK && job->inputs.count > 1)
        npu_throw(job->scope, NPU_ERR_INVALID, "-o names one file, but %zu would be made",
                  job->inputs.count);
}

static const char *with_extension(npu_scope *scope, const char *path, const char *extension)
{
    const char *dot = strrchr(path, '.');
    size_t length = dot && !strchr(dot, '/') ? (size_t)(dot - path) : strlen(path);
    return npu_format(scope, "%.*s%s", (int)length, path, extension);
}

static const char *output_of(const invocation *job, const char *source)
{
    if (job->output || job->last_stage == LINK)
        return job->output ? job->output : "a.out";
    if (job->last_stage == PREPROCESS)
        return "-";
    return with_extension(job->scope, npu_path_name(source),
                          job->last_stage == OBJECT ? ".o" : ".s");
}

static void put_in_place(const invocation *job, const char *made, const char *path)
{
    npu_scope *scope = job->scope;
    npu_guard_file(scope, &job->sources, path);
    struct stat to;
    npu_bytes bytes;
    npu_check(scope, npu_file_map(&bytes, made, scope->arena, scope->err));
    npu_check(scope, npu_file_write(path, bytes.data, bytes.size, scope->err));
    /* Other simulators run only a file that its readers may execute. */
    if (job->last_stage == LINK && strcmp(path, "-") != 0 && stat(path, &to) == 0 &&
        S_ISREG(to.st_mode))
        chmod(path, to.st_mode | (to.st_mode & (S_IRUSR | S_IRGRP | S_IROTH)) >> 2);
}

/* clang would name them after its own output, which is in the scratch folder. */
static void name_dependencies(const invocation *job, const char *output)
{
    npu_words *flags = &job->tools->compile_flags;
    if (!job->dependency_file)
        NPU_WORDS(job->scope, flags, "-MF", with_extension(job->scope, output, ".d"));
    if (!job->names_dependency_target)
        NPU_WORDS(job->scope, flags, "-MQ", output);
}

static const char *translate(const invocation *job, input source)
{
    npu_toolchain *tools = job->tools;
    if (!source.language && job->last_stage != LINK)
        npu_throw(job->scope, NPU_ERR_INVALID,
                  "%s is not a .c, .cl, .s or .S file; name its language with -x", source.path);
    if (!source.language)
        return source.path;
    size_t flag_count = tools->compile_flags.count;
    if (job->writes_dependencies)
        name_dependencies(job, output_of(job, source.path));
    const char *made = job->last_stage == PREPROCESS
                           ? npu_toolchain_preprocess(tools, source.path, source.language)
                       : job->last_stage == ASSEMBLY
                           ? npu_toolchain_assembly(tools, source.path, source.language)
                           : npu_toolchain_object(tools, source.path, source.language);
    tools->compile_flags.count = flag_count;
    return made;
}

static void guard_outputs(invocation *job)
{
    npu_scope *scope = job->scope;
    const npu_words *flags = &job->tools->link_flags;
    for (size_t i = 0; i < flags->count; i++) {
        const char *word = flags->items[i];
        if (starts_with(word, "--script=") || (starts_with(word, "-T") && word[strlen("-T")]))
            word += word[1] == 'T' ? strlen("-T") : strlen("--script=");
        else if (i == 0 || strcmp(flags->items[i - 1], "-T") != 0)
            continue;
        npu_sources_add(scope, &job->sources, "the linker script", word);
    }
    npu_destinations claims = {0};
    for (size_t i = 0; i < (job->last_stage == LINK ? 1 : job->inputs.count); i++)
        npu_guard_claim(scope, &claims, &job->sources, GPNPU_OUTPUT_FILE,
                        output_of(job, job->inputs.items[i].path));
    if (job->dependency_file)
        npu_guard_claim(scope, &claims, &job->sources, GPNPU_OUTPUT_FILE, job->dependency_file);
}

static void run_tool(npu_scope *scope, void *user)
{
    invocation *job = user;
    if (job->tool > GPNPU_TOOL_LD)
        npu_throw(scope, NPU_ERR_INVALID, "%d is not a gpnpu_tool", (int)job->tool);
    job->scope = scope;
    job->tools = npu_toolchain_open(scope);
    job->tools->console = job->console;
    job->last_stage = job->tool == GPNPU_TOOL_AS ? OBJECT : LINK;
    read_words(job);
    guard_outputs(job);
    size_t count = job->inputs.count;
    const char **made = NPU_NEW(scope, const char *, count);
    for (size_t i = 0; i < count; i++)
        made[i] = translate(job, job->inputs.items[i]);
    npu_toolchain_add_headers(job->tools, &job->sources);
    if (job->last_stage == LINK)
        put_in_place(job, npu_toolchain_link(job->tools, made, count), output_of(job, ""));
    for (size_t i = 0; i < count && job->last_stage != LINK; i++)
        put_in_place(job, made[i], output_of(job, job->inputs.items[i].path));
}

gpnpu_status npu_tool_run(gpnpu_tool tool, const char *const *words, size_t count,
                          npu_console console, gpnpu_error *err)
{
    invocation job = {.tool = tool, .words = words, .count = count, .console = console};
    return npu_api_call(NULL, run_tool, &job, err);
}
