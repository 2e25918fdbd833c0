#include "cli/simulate.h"

#include "cli/destination.h"

const cli_option cli_run_options[] = {
    {"output", 'o', "DIR", "Write the outputs there, as output_N.npy", CLI_FOR_COMMAND},
    {"timing-only", 0, NULL, "Give the same cycles without computing outputs", CLI_FOR_LIBRARY},
    {"trace", 0, "FILE", "Record a trace, for 'gpnpu replay'", CLI_FOR_LIBRARY},
    {0},
};

const cli_option cli_rtl_options[] = {
    {"rtl", 0, NULL, "Run on the core's RTL, which Verilator builds", CLI_FOR_LIBRARY},
    {"waveform", 0, "FILE.vcd", "With --rtl, write every signal there", CLI_FOR_LIBRARY},
    {0},
};

const cli_option cli_thread_options[] = {
    {"threads", 0, "N", "Host threads that compute the outputs; default 1", CLI_FOR_LIBRARY},
    {0},
};

const cli_option cli_generation_options[] = {
    {"prompt-ids", 0, "ID,...", "The prompt; again for each sequence of a batch", CLI_FOR_LIBRARY},
    {"prompt-tokens", 0, "N", "A seeded prompt, after which nothing ends early", CLI_FOR_LIBRARY},
    {"new-tokens", 0, "N", "The most tokens to make; default 32", CLI_FOR_LIBRARY},
    {"prefill-chunk", 0, "N", "Most tokens to prefill at once; default 512 or 256",
     CLI_FOR_LIBRARY},
    {"every-step", 0, NULL, "Skip no steps of a long timing-only generation", CLI_FOR_LIBRARY},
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

const cli_option cli_remote_options[] = {
    {"remote", 0, "HOST:PORT", "Run on that server; 'tracker' for the default pool",
     CLI_FOR_LIBRARY},
    {"tracker", 0, "HOST:PORT", "Run on a free server of this tracker's pool", CLI_FOR_LIBRARY},
    {"key", 0, "KEY", "The pool; default $GPNPU_RPC_KEY", CLI_FOR_LIBRARY},
    {"secret-file", 0, "FILE", CLI_SECRET_HELP, CLI_FOR_LIBRARY},
    {"wait", 0, "SECONDS", "How long to wait for a free server; default 600", CLI_FOR_LIBRARY},
    {0},
};

const cli_option cli_gdb_options[] = {
    {"gdb", 0, "PORT", "Wait on loopback for a debugger; 0 is any port", CLI_FOR_LIBRARY},
    {0},
};

const cli_option cli_debug_options[] = {
    {"check", 0, NULL, "Fault on a use of memory never written", CLI_FOR_LIBRARY},
    {"log-instructions", 0, NULL, "Print each instruction with its cycle and stall",
     CLI_FOR_LIBRARY},
    {"region-max-cycles", 0, "N", "Stop a region that takes more cycles", CLI_FOR_LIBRARY},
    {"heartbeat-period", 0, "N", "Report progress every N cycles", CLI_FOR_LIBRARY},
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
    static const char *const files[] = {"trace", "waveform"};
    for (size_t i = 0; i < sizeof files / sizeof *files; i++) {
        const char *path = cli_value(arguments, files[i]);
        if (path && cli_is_standard_output(path))
            return cli_refuse("--%s %s would mix the %s with the report; name a file", files[i],
                              path, files[i]);
    }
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
    CLI_TRY(cli_claim_results(session, arguments, cli_store_path(arguments)));
    CLI_TRY(cli_open_store(session, arguments, cli_store_path(arguments), &store_status));
    CLI_TRY(cli_check(session, gpnpu_options_set(session->options, "partial_inputs",
                                                 folder ? "false" : "true", &session->error)));
    CLI_TRY(cli_run_model(session));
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
