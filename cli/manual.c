/* The manual page. */
#include <string.h>

#include "cli/catalog.h"
#include "cli/help.h"

static const char description[] =
    "gpnpu compiles an ONNX or TFLite model, or a kernel in C or OpenCL C, to RISC-V with an\n"
    "array extension, executes it on a modelled NPU, and reports its outputs, cycles and power.\n"
    "Runs are kept in an SQLite file, the store.\n"
    "Results go to standard output, and messages to standard error.\n"
    "Sizes are binary (4kB is 4,096 bytes), and bandwidths are decimal bytes a second.";

static const cli_definition environment[] = {
    {"GPNPU_DB", "The store, in place of ./gpnpu.db"},
    {"GPNPU_HOST_KERNELS", "portable, avx2 or avx512, in place of the fastest that the host has"},
    {"GPNPU_CLANG, GPNPU_LLD", "The compiler and linker of kernels, in place of those on PATH"},
    {"GPNPU_MODULE_DIR", "The folder of the modules for figures, the viewer and remote devices"},
    {"GPNPU_RPC_SECRET, GPNPU_RPC_SECRET_FILE", "A server's secret, or the file that holds it"},
    {"GPNPU_RPC_TRACKER_IP, GPNPU_RPC_TRACKER_PORT, GPNPU_RPC_KEY", "The default pool of servers"},
    {0},
};

static const cli_definition files[] = {
    {"./gpnpu.db", "The default store"},
    {"$XDG_CACHE_HOME/gpnpu", "Caches, which may be deleted; by default under ~/.cache"},
    {0},
};

/* Roff would turn some characters into ones that a shell does not take. */
static void put_span(FILE *out, const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if (text[i] == '.' && (i == 0 || text[i - 1] == '\n'))
            fputs("\\&", out);
        const char *escape = text[i] == '-'    ? "\\-"
                             : text[i] == '\'' ? "\\(aq"
                             : text[i] == '\\' ? "\\e"
                             : text[i] == '~'  ? "\\(ti"
                                               : NULL;
        if (escape)
            fputs(escape, out);
        else
            fputc(text[i], out);
    }
}

static void put(FILE *out, const char *before, const char *text, const char *after)
{
    fputs(before, out);
    put_span(out, text, strlen(text));
    fputs(after, out);
}

/* Text is filled, but for indented lines, which are examples or a table. */
static void put_lines(FILE *out, const char *text)
{
    bool in_display = false;
    while (*text) {
        size_t length = strcspn(text, "\n"), indent = strspn(text, " ");
        if (in_display != (indent > 0))
            fputs(in_display ? ".EE\n.PP\n" : ".PP\n.EX\n", out);
        in_display = indent > 0;
        put_span(out, text + indent, length - indent);
        fputs("\n", out);
        text += length + (text[length] == '\n');
    }
    if (in_display)
        fputs(".EE\n", out);
}

static void put_definitions(FILE *out, const char *section, const cli_definition *list)
{
    put(out, ".SH ", section, "\n");
    for (; list->term; list++) {
        put(out, ".TP\n\\fB", list->term, "\\fR\n");
        put(out, "", list->meaning, ".\n");
    }
}

static void put_option(FILE *out, const cli_option *option)
{
    fputs(".TP\n", out);
    if (option->letter)
        fprintf(out, "\\fB\\-%c\\fR, ", option->letter);
    put(out, "\\fB\\-\\-", option->name, "\\fR");
    if (option->value)
        put(out, " \\fI", option->value, "\\fR");
    put(out, "\n", option->help, ".\n");
}

static const cli_command *first_to_take(const cli_option *options)
{
    for (const cli_command *const *command = cli_commands; *command; command++)
        for (size_t i = 0; i < CLI_MAX_GROUPS; i++)
            if ((*command)->groups[i].options == options)
                return *command;
    return NULL;
}

/* Options that commands share are explained under the first, and only named under the others. */
static void put_options(FILE *out, const cli_command *command)
{
    const cli_command *referred = NULL;
    for (size_t i = 0; i < CLI_MAX_GROUPS && command->groups[i].options; i++) {
        const cli_group *group = &command->groups[i];
        const cli_command *first = first_to_take(group->options);
        if (group->title) {
            put(out, ".PP\n", group->title, ":\n");
            referred = NULL;
        }
        if (first != command && first != referred)
            put(out, ".IP\nAs for \\fB", first->name, "\\fR:\n");
        referred = first;
        for (const cli_option *option = group->options; option->name; option++) {
            if (first == command)
                put_option(out, option);
            else
                put(out, "\\fB\\-\\-", option->name, "\\fR\n");
        }
    }
}

static void put_command(FILE *out, const cli_command *command)
{
    put(out, ".SS \"gpnpu ", command->name, " ");
    put(out, "", command->operands, "\"\n");
    put(out, "", command->summary, ".\n");
    if (command->details)
        put_lines(out, command->details);
    put_lines(out, command->examples);
    put_options(out, command);
}

void cli_print_manual(FILE *out)
{
    fprintf(out, ".TH GPNPU 1 \"\" \"gpnpu %s\" \"User Commands\"\n", gpnpu_version());
    fputs(".nr HY 0\n.nh\n.ad l\n", out); /* a hyphenated option could not be searched for */
    put(out, ".SH NAME\ngpnpu \\- ", cli_purpose, "\n");
    fputs(".SH SYNOPSIS\n\\fBgpnpu\\fR \\fICOMMAND\\fR [\\fIARGUMENT\\fR]...\n", out);
    put(out, ".SH DESCRIPTION\n", description, "\n");
    put_lines(out, cli_first_examples);
    put_definitions(out, "OPTIONS", cli_program_options);
    fputs(".SH COMMANDS\n", out);
    for (const cli_command *const *command = cli_commands; *command; command++)
        put_command(out, *command);
    put_definitions(out, "EXIT STATUS", cli_exit_statuses);
    put_definitions(out, "ENVIRONMENT", environment);
    put_definitions(out, "FILES", files);
    put(out, ".SH SEE ALSO\n",
        "The full manual starts at README.md, in share/doc/gpnpu under the installation's prefix",
        ".\n");
}
