#include "cli/model_options.h"
#include "cli/settings.h"

static const cli_option analyze_options[] = {
    CLI_PORT_OPTIONS,
    CLI_CUSTOM_OPTIONS,
    {"stubs", 0, NULL, "Print a kernel for each node that needs one", CLI_FOR_COMMAND},
    {"csv", 0, NULL, "Print a row for each node", CLI_FOR_COMMAND},
    {0},
};

static int analyze(cli_session *session, const cli_arguments *arguments)
{
    gpnpu_format format;
    unsigned flags;
    CLI_TRY(cli_read_format(&format, &flags, arguments));
    bool stubs = cli_value(arguments, "stubs") != NULL;
    if (stubs && format != GPNPU_TEXT)
        return cli_refuse("--stubs prints OpenCL C, and takes no other format");
    CLI_TRY(cli_open_model(session, arguments));
    if (stubs)
        return cli_print_text(session,
                              gpnpu_analyze_stubs(&session->text, session->model, session->inputs,
                                                  session->options, &session->error));
    return cli_print_text(session, gpnpu_analyze(&session->text, session->model, session->inputs,
                                                 session->options, format, &session->error));
}

const cli_command cli_analyze = {
    .name = "analyze",
    .operands = "MODEL [OPTION]...",
    .least_operands = 1,
    .most_operands = 1,
    .offers = "@models *.onnx *.tflite *config.json",
    .summary = "List a model's nodes with shapes, MACs, bytes, precision and support",
    .details = "It compiles nothing, and works on a model that has unsupported nodes.",
    .examples = "  gpnpu analyze model.onnx\n"
                "  gpnpu analyze detector.onnx --shape input=1x3x640x640 --csv > nodes.csv\n",
    .groups = {{"Options", analyze_options}, {NULL, cli_table_options}},
    .main = analyze,
};
