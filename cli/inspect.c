/* The commands that work on a model without reporting a run: quantize, validate and analyze. */
#include <string.h>

#include "cli/model_options.h"
#include "cli/session.h"

static const cli_option quantize_options[] = {
    {"output", 'o', "FILE", "The ONNX file to write", CLI_FOR_COMMAND, "*.onnx"},
    CLI_PORT_OPTIONS,
    CLI_CONVERSION_OPTIONS,
    CLI_CUSTOM_OPTIONS,
    CLI_IMAGE_OPTIONS,
    {0},
};

static int quantize(cli_session *session, const cli_arguments *arguments)
{
    const char *path = cli_value(arguments, "output");
    if (!path)
        return cli_refuse("quantize needs a file to write: -o model_int8.onnx");
    CLI_TRY(cli_check_destination(path, true, cli_operand(arguments, 0)));
    CLI_TRY(cli_open_model(session, arguments));
    CLI_TRY(cli_check(session, gpnpu_quantize(&session->text, session->model, session->inputs,
                                              session->options, path, &session->error)));
    for (const char *line = session->text; *line; line += strcspn(line, "\n") + 1)
        cli_note("%.*s", (int)strcspn(line, "\n"), line);
    return CLI_SUCCESS;
}

const cli_command cli_quantize = {
    .name = "quantize",
    .operands = "MODEL -o FILE [OPTION]...",
    .least_operands = 1,
    .most_operands = 1,
    .offers = "@models *.onnx",
    .summary = "Write a float model as int8 ONNX, in the QDQ form",
    .details = "The file runs as 'gpnpu run --precision int8' does with the same options. Ranges\n"
               "come from --calibration or --trange-file; -i only fixes shapes.",
    .examples = "  gpnpu quantize model.onnx -o int8.onnx --calibration samples.npy\n"
                "  gpnpu quantize model.onnx -o int8.onnx --trange-file ranges.json\n"
                "  gpnpu quantize model.onnx -o half.onnx --precision fp16\n",
    .groups = {{"Options", quantize_options}},
    .main = quantize,
};

static const cli_option validate_options[] = {
    {"golden", 0, "DIR", "Compare with its files, not the interpreter", CLI_FOR_COMMAND},
    {"tolerance", 0, "X", "Largest error over largest expected value", CLI_FOR_LIBRARY},
    {"output", 'o', "FILE", "The report; default validation_report.json", CLI_FOR_COMMAND,
     "*.json"},
    {0},
};

/* The result is printed even if its file cannot be written. */
static int report_validation(cli_session *session, const gpnpu_validation *validation,
                             gpnpu_format format, const char *path)
{
    CLI_TRY(cli_print_text(
        session, gpnpu_validation_report(&session->text, validation, format, &session->error)));
    fflush(stdout);
    for (size_t i = 0; gpnpu_validation_notice(validation, i); i++)
        cli_note("%s", gpnpu_validation_notice(validation, i));
    CLI_TRY(cli_check(session, gpnpu_validation_write(validation, path, &session->error)));
    return gpnpu_validation_passed(validation) ? CLI_SUCCESS : CLI_DIFFERENT;
}

static int validate(cli_session *session, const cli_arguments *arguments)
{
    gpnpu_format format;
    unsigned flags;
    const char *path = cli_value(arguments, "output");
    path = path ? path : "validation_report.json";
    if (strcmp(path, "-") == 0)
        return cli_refuse("-o names the report's file; --json prints it");
    CLI_TRY(cli_read_format(&format, &flags, arguments));
    CLI_TRY(cli_check_destination(path, false, cli_operand(arguments, 0)));
    CLI_TRY(cli_open_model(session, arguments));
    gpnpu_validation *validation;
    CLI_TRY(cli_check(session, gpnpu_validate(&validation, session->model, session->hw,
                                              session->inputs, session->options,
                                              cli_value(arguments, "golden"), &session->error)));
    int status = report_validation(session, validation, format, path);
    gpnpu_validation_free(validation);
    return status;
}

const cli_command cli_validate = {
    .name = "validate",
    .operands = "MODEL [OPTION]...",
    .least_operands = 1,
    .most_operands = 1,
    .offers = CLI_MODELS,
    .summary = "Compare the simulator with the IR interpreter or with expected files",
    .details = "It names the first region that diverges, and then exits with status 1. A golden\n"
               "folder holds input_N and output_N as .npy or .pb, or test_data_set_N folders.",
    .examples = "  gpnpu validate zoo:resnet18 --product QC-N\n"
                "  gpnpu validate model.onnx --golden test_data\n",
    .groups = {{"Options", validate_options},
               {NULL, cli_table_options},
               {NULL, cli_compile_options},
               {"Hardware", cli_hardware_options}},
    .main = validate,
};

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
    .offers = "@models *.onnx",
    .summary = "List a model's nodes with shapes, MACs, bytes, precision and support",
    .details = "It compiles nothing, and works on a model that has unsupported nodes.",
    .examples = "  gpnpu analyze model.onnx\n"
                "  gpnpu analyze detector.onnx --shape input=1x3x640x640 --csv > nodes.csv\n",
    .groups = {{"Options", analyze_options}, {NULL, cli_table_options}},
    .main = analyze,
};
