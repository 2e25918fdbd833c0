/* cc, as, ld and objdump. */
#include <stdint.h>
#include <stdlib.h>

#include "cli/console.h"
#include "cli/settings.h"

static int run_tool(cli_session *session, const cli_arguments *arguments, gpnpu_tool tool)
{
    CLI_TRY(cli_read_options(session, arguments));
    const char **words = calloc(arguments->count, sizeof *words);
    if (!words)
        return cli_out_of_memory();
    for (size_t i = 0; i < arguments->count; i++)
        words[i] = arguments->items[i].value;
    cli_extend_grace(CLI_BUILD_SECONDS);
    gpnpu_status status =
        gpnpu_tool_run(tool, words, arguments->count, session->options, &session->error);
    free(words);
    return cli_check(session, status);
}

static int cc(cli_session *session, const cli_arguments *arguments)
{
    return run_tool(session, arguments, GPNPU_TOOL_CC);
}

const cli_command cli_cc = {
    .name = "cc",
    .operands = "[OPTION]... FILE...",
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .offers = "*",
    .verbatim = true,
    .summary = "Compile and link C, OpenCL C or assembly for the device",
    .details = "FILE is .c, .cl, .s, .S, an object or an archive. -o, -c, -S, -E, -x, -Wl, and\n"
               "-nostdlib mean what they do in any cc, and other options go to clang. The\n"
               "default is -O2 with source lines.",
    .examples = "  gpnpu cc hello.c -o hello.elf && gpnpu exec hello.elf\n"
                "  gpnpu cc -c -Wall -DTILE=16 kernel.cl\n",
    .main = cc,
};

static int as(cli_session *session, const cli_arguments *arguments)
{
    return run_tool(session, arguments, GPNPU_TOOL_AS);
}

const cli_command cli_as = {
    .name = "as",
    .operands = "FILE... [-o FILE.o] [OPTION]...",
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .offers = "*.s *.S *.o",
    .verbatim = true,
    .summary = "Assemble RISC-V with the array's instructions",
    .details = "A .S file is preprocessed first. Other options, such as -I and -D, go to clang.",
    .examples = "  gpnpu as kernel.s -o kernel.o\n",
    .main = as,
};

static int ld(cli_session *session, const cli_arguments *arguments)
{
    return run_tool(session, arguments, GPNPU_TOOL_LD);
}

const cli_command cli_ld = {
    .name = "ld",
    .operands = "FILE... [-o FILE.elf] [OPTION]...",
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .offers = "*.o *.a *.elf",
    .verbatim = true,
    .summary = "Link objects and archives with the device's run-time library",
    .details = "-nostdlib leaves the library and the start-up code out. Other options go to lld;\n"
               "write a long one's value as --option=VALUE.",
    .examples = "  gpnpu ld main.o kernel.o -o program.elf\n",
    .main = ld,
};

static const cli_option objdump_options[] = {
    {"disassemble", 'd', NULL, "The default", CLI_FOR_COMMAND},
    {"output", 'o', "FILE", "Where to write; default standard output", CLI_FOR_COMMAND},
    {0},
};

static int objdump(cli_session *session, const cli_arguments *arguments)
{
    const char *path = cli_operand(arguments, 0), *output = cli_value(arguments, "output");
    output = output ? output : "-";
    return cli_check(session, gpnpu_disassemble(path, output, &session->error));
}

const cli_command cli_objdump = {
    .name = "objdump",
    .operands = "FILE",
    .least_operands = 1,
    .most_operands = 1,
    .offers = "*.elf *.o",
    .summary = "Print the instructions of a compiled model, executable or object",
    .details = "'gpnpu as' turns the text into the same code bytes.",
    .examples = "  gpnpu objdump model.elf | less\n",
    .groups = {{"Options", objdump_options}},
    .main = objdump,
};
