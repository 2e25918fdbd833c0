/* The commands that simulate once: run and replay. */
#include "cli/package.h"
#include "cli/simulate.h"

static int run(cli_session *session, const cli_arguments *arguments)
{
    CLI_TRY(cli_check_run_outputs(arguments));
    CLI_TRY(cli_is_package(cli_operand(arguments, 0)) ? cli_open_package(session, arguments)
                                                      : cli_open_model(session, arguments));
    return cli_simulate(session, arguments);
}

static int replay(cli_session *session, const cli_arguments *arguments)
{
    CLI_TRY(cli_read_settings(session, arguments));
    const char *path = cli_operand(arguments, 0);
    gpnpu_error *error = &session->error;
    CLI_TRY(cli_check(session, gpnpu_model_open_compiled(&session->model, path, error)));
    CLI_TRY(cli_check(session, gpnpu_options_set(session->options, "timing_only", "true", error)));
    return cli_simulate(session, arguments);
}

const cli_command cli_run = {
    .name = "run",
    .operands = "MODEL [OPTION]...",
    .least_operands = 1,
    .most_operands = 1,
    .offers = CLI_MODELS,
    .summary = "Compile a model if need be, simulate it, store the run and report",
    .details = "MODEL is an .onnx or .tflite file, the config.json of a language model or its\n"
               "folder, a compiled .elf, or zoo:NAME. An input that is not given is seeded\n"
               "random. For an ELF, hardware not given is what it was made for. MODEL may also\n"
               "be a package, a folder of program.elf and input_N.npy; or a workload, a JSON\n"
               "file of models and their rates.",
    .examples = "  gpnpu run zoo:resnet18\n"
                "  gpnpu run model.onnx -i input.npy -o outputs --product QC-P --ocm-size 4MB\n"
                "  gpnpu run model.elf --timing-only --ext-rd-bw 32GBps --csv --no-header\n",
    .groups = {CLI_RUN_GROUPS},
    .main = run,
};

const cli_command cli_replay = {
    .name = "replay",
    .operands = "FILE [OPTION]...",
    .least_operands = 1,
    .most_operands = 1,
    .offers = "*.trace *.elf",
    .summary = "Time a trace or a compiled model on other hardware",
    .details = "Hardware not given is what FILE was made for. A trace keeps its array, MACs,\n"
               "LRM, OCM and cores; an ELF is planned again if they change.\n"
               "'gpnpu run --trace FILE' records a trace.",
    .examples = "  gpnpu replay resnet18.trace --ext-rd-bw 32GBps --clock-freq-ghz 1.2\n"
                "  gpnpu replay model.elf --ocm-size 2MB\n",
    .groups = {{"Options", cli_timing_options},
               {NULL, cli_power_options},
               {NULL, cli_compile_options},
               {"Hardware", cli_hardware_options},
               CLI_RESULT_GROUPS},
    .main = replay,
};
