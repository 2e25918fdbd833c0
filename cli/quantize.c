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
    CLI_TRY(cli_refuse_terminal(path));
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
    .offers = "@models *.onnx *.tflite *config.json",
    .summary = "Write a float model as int8 ONNX, in the QDQ form",
    .details = "The file runs as 'gpnpu run --precision int8' does with the same options. Ranges\n"
               "come from --calibration or --trange-file, or else from -i.",
    .examples = "  gpnpu quantize model.onnx -o int8.onnx --calibration samples.npy\n"
                "  gpnpu quantize model.onnx -o int8.onnx --trange-file ranges.json\n"
                "  gpnpu quantize model.onnx -o half.onnx --precision fp16\n",
    .groups = {{"Options", quantize_options}},
    .main = quantize,
};
