#include "cli/launch.h"

#include <stdlib.h>

#include "cli/console.h"
#include "cli/simulate.h"

const cli_option cli_launch_options[] = {
    {"global", 0, "X[,Y[,Z]]", "The number of work-items in each dimension", CLI_FOR_COMMAND},
    {"local", 0, "X[,Y[,Z]]", "The size of a work-group; by default one is chosen",
     CLI_FOR_COMMAND},
    {"offset", 0, "X[,Y[,Z]]", "The first global id; default 0", CLI_FOR_COMMAND},
    {"blocks", 0, "N", "The calls of a control-core kernel; default 1", CLI_FOR_COMMAND},
    {"tiling", 0, "LIBRARY.so", "Take its blocks, workspace and tiling from there", CLI_FOR_COMMAND,
     "*.so"},
    {"op-type", 0, "NAME", "For the tiling function; default the kernel's name", CLI_FOR_COMMAND},
    {"attribute", 0, "NAME=VALUE", "For the tiling function", CLI_FOR_COMMAND},
    {"define", 'D', "NAME[=VALUE]", "Define a macro", CLI_FOR_COMMAND},
    {"include-dir", 'I', "DIR", "Look for headers there", CLI_FOR_COMMAND},
    {"cc-option", 0, "WORD", "Pass one word to clang, such as -cl-mad-enable", CLI_FOR_COMMAND},
    {0},
};

static const cli_option own_options[] = {
    {"seed", 0, "N", "For random buffers; default 0", CLI_FOR_LIBRARY},
    {0},
};

static int open_module(cli_session *session, const cli_arguments *arguments)
{
    const char **flags = calloc(2 * arguments->count, sizeof *flags);
    if (!flags)
        return cli_out_of_memory();
    size_t count = 0;
    for (size_t i = 0; i < arguments->count; i++) {
        const cli_argument *each = &arguments->items[i];
        bool paired = cli_is(each, "define") || cli_is(each, "include-dir");
        if (paired)
            flags[count++] = cli_is(each, "define") ? "-D" : "-I";
        if (paired || cli_is(each, "cc-option"))
            flags[count++] = each->value;
    }
    cli_extend_grace(CLI_BUILD_SECONDS);
    gpnpu_status status = gpnpu_module_open(&session->module, cli_operand(arguments, 0), NULL,
                                            flags, count, session->options, &session->error);
    free(flags);
    cli_extend_grace(0);
    cli_end_if_interrupted();
    return cli_check(session, status);
}

int cli_open_launch(cli_session *session, const cli_arguments *arguments, const char *name,
                    size_t first)
{
    static const char *const keys[] = {"global", "local",   "offset",   "blocks",
                                       "tiling", "op-type", "attribute"};
    gpnpu_error *error = &session->error;
    CLI_TRY(open_module(session, arguments));
    CLI_TRY(
        cli_check(session, gpnpu_launch_create(&session->launch, session->module, name, error)));
    for (const cli_argument *each = arguments->items; each < arguments->items + arguments->count;
         each++)
        for (size_t i = 0; i < sizeof keys / sizeof *keys; i++)
            if (cli_is(each, keys[i]))
                CLI_TRY(cli_check_option(
                    session, gpnpu_launch_set(session->launch, keys[i], each->value, error),
                    keys[i]));
    const char *text;
    for (size_t i = first; (text = cli_operand(arguments, i)); i++)
        CLI_TRY(cli_check(session, gpnpu_launch_add_text(session->launch, text, error)));
    return CLI_SUCCESS;
}

int cli_refuse_launch_options(const cli_arguments *arguments)
{
    for (const cli_option *option = cli_launch_options; option->name; option++)
        if (cli_value(arguments, option->name))
            return cli_refuse("--%s is for a kernel; name one with --kernel", option->name);
    return CLI_SUCCESS;
}

static int launch(cli_session *session, const cli_arguments *arguments)
{
    gpnpu_error *error = &session->error;
    CLI_TRY(cli_check_run_outputs(arguments));
    CLI_TRY(cli_read_settings(session, arguments));
    CLI_TRY(cli_open_launch(session, arguments, cli_operand(arguments, 1), 2));
    CLI_TRY(cli_check(session, gpnpu_launch_model(&session->model, session->launch, error)));
    return cli_simulate(session, arguments);
}

const cli_command cli_launch = {
    .name = "launch",
    .operands = "KERNEL_FILE NAME [ARG]... [OPTION]...",
    .least_operands = 2,
    .most_operands = SIZE_MAX,
    .offers = "*",
    .summary = "Run one kernel, store the run and report its profile",
    .details = "KERNEL_FILE is source, an object file or an ELF. A buffer is FILE.npy,\n"
               "FILE.bin, zeros:SHAPE or random:SHAPE; a scalar is 2.5, a vector 1,2,3,4, and\n"
               "local memory local:BYTES. The outputs are the buffers that are not const.",
    .examples = "  gpnpu launch saxpy.cl saxpy x.npy y.npy 2.0 --global 4096 --local 64 -o out\n"
                "  gpnpu launch blur.o blur random:512x512 zeros:512x512 --global 512,512\n",
    .groups = {{"Kernel", cli_launch_options},
               {"Options", cli_run_options},
               {NULL, own_options},
               {NULL, cli_rtl_options},
               {NULL, cli_power_options},
               {"Hardware", cli_hardware_options},
               CLI_RESULT_GROUPS,
               {"Remote device", cli_remote_options},
               {"Debugging", cli_debug_options},
               {NULL, cli_gdb_options}},
    .main = launch,
};
