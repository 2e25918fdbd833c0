/* The commands that tell what there is: hw and zoo. */
#include "cli/destination.h"
#include "cli/settings.h"

static int hw(cli_session *session, const cli_arguments *arguments)
{
    gpnpu_format format;
    unsigned flags;
    CLI_TRY(cli_read_format(&format, &flags, arguments));
    CLI_TRY(cli_read_hardware(session, arguments));
    return cli_print_text(session,
                          gpnpu_hw_describe(&session->text, session->hw, format, &session->error));
}

const cli_command cli_hw = {
    .name = "hw",
    .operands = "[OPTION]...",
    .summary = "Print the hardware that the options describe",
    .details = "Sizes are binary, and bandwidths are decimal bytes. --hw reads the JSON back.",
    .examples = "  gpnpu hw\n"
                "  gpnpu hw --product QC-P --ocm-size 4MB --json > small.json\n",
    .groups = {{"Options", cli_table_options}, {"Hardware", cli_hardware_options}},
    .main = hw,
};

static const cli_option zoo_options[] = {
    {"output", 'o', "FILE", "Write the model NAME there, as ONNX", CLI_FOR_COMMAND, "*.onnx"},
    {0},
};

static int zoo(cli_session *session, const cli_arguments *arguments)
{
    gpnpu_format format;
    unsigned flags;
    CLI_TRY(cli_read_format(&format, &flags, arguments));
    const char *name = cli_operand(arguments, 0), *path = cli_value(arguments, "output");
    if (!name && !path)
        return cli_print_text(session, gpnpu_zoo_describe(&session->text, format, &session->error));
    if (!name || !path || format != GPNPU_TEXT)
        return cli_refuse("use 'gpnpu zoo' to list the models, or 'gpnpu zoo NAME -o FILE' to "
                          "write one");
    CLI_TRY(cli_refuse_terminal(path));
    return cli_check(session, gpnpu_zoo_write(name, path, &session->error));
}

const cli_command cli_zoo = {
    .name = "zoo",
    .operands = "[NAME -o FILE]",
    .most_operands = 1,
    .offers = "@zoo",
    .summary = "List the built-in models, or write one as ONNX",
    .details = "Their weights are seeded, not trained. Other commands take them as zoo:NAME.",
    .examples = "  gpnpu zoo\n"
                "  gpnpu zoo resnet18 -o resnet18_int8.onnx\n",
    .groups = {{"Options", zoo_options}, {NULL, cli_table_options}},
    .main = zoo,
};
