/* The commands that simulate once: run and replay. */
#include <string.h>

#include "cli/figures.h"

const cli_option cli_run_options[] = {
    {"output", 'o', "DIR", "Write the outputs there, as output_N.npy", CLI_FOR_COMMAND},
    {"timing-only", 0, NULL, "Give the same cycles without computing outputs", CLI_FOR_LIBRARY},
    {"trace", 0, "FILE", "Record a trace, for 'gpnpu replay'", CLI_FOR_LIBRARY},
    {0},
};

static const cli_option thread_options[] = {
    {"threads", 0, "N", "Host threads that compute the outputs; default 1", CLI_FOR_LIBRARY},
    {0},
};

const cli_option cli_timing_options[] = {
    {"as-compiled", 0, NULL, "Never plan an ELF again for other hardware", CLI_FOR_LIBRARY},
    {0},
};

const cli_option cli_power_options[] = {
    {"target-fps", 0, "N", "Report duty cycle and power at that rate", CLI_FOR_LIBRARY},
    {"power-coefficients", 0, "FILE.json", "Override the power model's, from JSON",
     CLI_FOR_LIBRARY},
    {0},
};

const cli_option cli_storing_options[] = {
    {"no-db", 0, NULL, "Do not store the run", CLI_FOR_COMMAND},
    {"tag", 0, "TEXT", "A label for the run", CLI_FOR_LIBRARY},
    {0},
};

static int save(cli_session *session, const char *folder)
{
    if (folder)
        CLI_TRY(cli_check(session, gpnpu_run_write_outputs(session->run, folder, &session->error)));
    if (session->store)
        CLI_TRY(cli_check(session, gpnpu_store_add(session->store, session->run, &session->error)));
    return cli_check(session, gpnpu_run_check_trace(session->run, &session->error));
}

int cli_check_run_outputs(const cli_arguments *arguments)
{
    if (cli_value(arguments, "output") && cli_value(arguments, "timing-only"))
        return cli_refuse("--timing-only computes no outputs for -o to write; drop one of them");
    const char *path = cli_value(arguments, "trace");
    if (!path)
        return CLI_SUCCESS;
    if (cli_is_standard_output(path))
        return cli_refuse("--trace %s would mix the trace with the report; name a file", path);
    if (cli_same_file(path, cli_operand(arguments, 0)) ||
        cli_same_file(path, cli_store_path(arguments)) || !strcmp(path, cli_store_path(arguments)))
        return cli_refuse("--trace %s would replace the model or the store; name another file",
                          path);
    return CLI_SUCCESS;
}

int cli_simulate(cli_session *session, const cli_arguments *arguments)
{
    gpnpu_format format;
    unsigned flags;
    int store_status = CLI_SUCCESS;
    CLI_TRY(cli_read_format(&format, &flags, arguments));
    const char *folder = cli_value(arguments, "output");
    CLI_TRY(cli_prepare_figures(session, arguments));
    CLI_TRY(cli_open_store(session, arguments, cli_store_path(arguments), &store_status));
    CLI_TRY(cli_compile_model(session));
    CLI_TRY(cli_check(session, gpnpu_program_run(&session->run, session->program, session->inputs,
                                                 session->options, &session->error)));
    int save_status = save(session, folder);

    const gpnpu_run *result = session->run;
    CLI_TRY(cli_print_text(
        session, gpnpu_report(&session->text, &result, 1, format, flags, &session->error)));
    fflush(stdout);
    for (size_t i = 0; gpnpu_run_notice(result, i); i++)
        cli_note("%s", gpnpu_run_notice(result, i));
    int figure_status = cli_write_figures(session, arguments, &result, 1);
    CLI_TRY(save_status);
    CLI_TRY(store_status);
    return figure_status;
}

static int run(cli_session *session, const cli_arguments *arguments)
{
    CLI_TRY(cli_check_run_outputs(arguments));
    CLI_TRY(cli_open_model(session, arguments));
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
    .details = "MODEL is an .onnx file, a compiled .elf, or zoo:NAME. An input that is not\n"
               "given is seeded random. For an ELF, hardware not given is what it was made for.",
    .examples = "  gpnpu run zoo:resnet18\n"
                "  gpnpu run model.onnx -i input.npy -o outputs --product QC-P --ocm-size 4MB\n"
                "  gpnpu run model.elf --timing-only --ext-rd-bw 32GBps --csv --no-header\n",
    .groups = {{"Options", cli_compile_options},
               {NULL, cli_run_options},
               {NULL, thread_options},
               {NULL, cli_timing_options},
               {NULL, cli_power_options},
               {"Hardware", cli_hardware_options},
               {"Results", cli_format_options},
               {NULL, cli_store_options},
               {NULL, cli_storing_options},
               {"Figures", cli_run_figure_options},
               {"Remote device", cli_remote_options},
               {"Debugging", cli_debug_options}},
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
               {"Results", cli_format_options},
               {NULL, cli_store_options},
               {NULL, cli_storing_options},
               {"Figures", cli_run_figure_options}},
    .main = replay,
};
