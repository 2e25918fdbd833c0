#include <string.h>

#include "cli/console.h"
#include "cli/destination.h"
#include "cli/settings.h"

static const cli_option validate_options[] = {
    {"golden", 0, "DIR", "Compare with its files, not the interpreter", CLI_FOR_COMMAND},
    {"rtl", 0, NULL, "Take the outputs from the core's RTL", CLI_FOR_LIBRARY},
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
    CLI_TRY(cli_open_model(session, arguments));
    CLI_TRY(cli_protect(session, cli_value(arguments, "golden")));
    CLI_TRY(cli_claim(session, GPNPU_OUTPUT_FILE, path));
    cli_outlive_reader();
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
