#include <stdio.h>
#include <string.h>

#include "cli/destination.h"
#include "cli/model_options.h"
#include "cli/settings.h"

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
    gpnpu_format format;
    unsigned flags;
    CLI_TRY(cli_read_format(&format, &flags, arguments));
    bool prints_model = strcmp(path, "-") == 0;
    if (prints_model && format != GPNPU_TEXT)
        return cli_refuse("the model and the report cannot both go to standard output");
    CLI_TRY(cli_refuse_terminal(path));
    CLI_TRY(cli_open_model(session, arguments));
    char *notices;
    CLI_TRY(cli_check(session, gpnpu_quantize_and_compare(&session->text, &notices, session->model,
                                                          session->inputs, session->options, path,
                                                          format, &session->error)));
    for (const char *line = notices; *line; line += strcspn(line, "\n") + 1)
        cli_note("%.*s", (int)strcspn(line, "\n"), line);
    gpnpu_text_free(notices);
    fputs(session->text, prints_model ? stderr : stdout);
    return CLI_SUCCESS;
}

const cli_command cli_quantize = {
    .name = "quantize",
    .operands = "MODEL -o FILE [OPTION]...",
    .least_operands = 1,
    .most_operands = 1,
    .offers = "@models *.onnx *.tflite *config.json",
    .summary = "Write a float model as ONNX in fewer bits, and report its error",
    .details = "The file runs as 'gpnpu run' does with the same options; the default precision\n"
               "is int8. A CNN's ranges come from --calibration or --trange-file, or else from\n"
               "-i. A transformer needs none. The error is measured on --calibration or -i.",
    .examples = "  gpnpu quantize model.onnx -o int8.onnx --calibration samples.npy\n"
                "  gpnpu quantize model.onnx -o int8.onnx --trange-file ranges.json\n"
                "  gpnpu quantize model.onnx -o half.onnx --precision fp16\n"
                "  gpnpu quantize model.onnx -o w4.onnx --precision w4a16 --weight-block 64\n",
    .groups = {{"Options", quantize_options}, {NULL, cli_table_options}},
    .main = quantize,
};
