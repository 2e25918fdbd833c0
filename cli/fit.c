#include "cli/console.h"
#include "cli/destination.h"
#include "cli/settings.h"

static const cli_option fit_options[] = {
    {"output", 'o', "FILE.json", "Write the fitted hardware there", CLI_FOR_COMMAND},
    {"fit", 0, "KEY,...", "The parameters to fit", CLI_FOR_COMMAND,
     "dispatch_time driver_time ext_efficiency pe_alu_cycles clock_freq_ghz"},
    {0},
};

/* The result is printed even if its file cannot be written. */
static int report_fit(cli_session *session, const gpnpu_fit *fit, gpnpu_format format,
                      const char *path)
{
    gpnpu_error *error = &session->error;
    CLI_TRY(cli_print_text(session, gpnpu_fit_report(&session->text, fit, format, error)));
    fflush(stdout);
    return path ? cli_check(session, gpnpu_fit_write(fit, path, error)) : CLI_SUCCESS;
}

static int fit(cli_session *session, const cli_arguments *arguments)
{
    gpnpu_format format;
    unsigned flags;
    const char *table = cli_operand(arguments, 0), *path = cli_value(arguments, "output");
    if (path && cli_is_standard_output(path))
        return cli_refuse("-o names the hardware's file; --json prints it under \"hw\"");
    CLI_TRY(cli_read_format(&format, &flags, arguments));
    CLI_TRY(cli_read_settings(session, arguments));
    CLI_TRY(cli_protect(session, table));
    CLI_TRY(cli_claim(session, GPNPU_OUTPUT_FILE, path));
    cli_outlive_reader();
    gpnpu_fit *result;
    CLI_TRY(cli_check(session, gpnpu_fit_measurements(&result, table, session->hw,
                                                      cli_value(arguments, "fit"), session->options,
                                                      &session->error)));
    int status = report_fit(session, result, format, path);
    gpnpu_fit_free(result);
    return status;
}

const cli_command cli_fit = {
    .name = "fit",
    .operands = "MEASURED.csv [OPTION]...",
    .least_operands = 1,
    .most_operands = 1,
    .offers = "*.csv",
    .summary = "Fit hardware to a real chip's latencies, and report the error",
    .details = "The table has the columns model, latency_ms and, optionally, options: words as\n"
               "for 'gpnpu run'. Give what is known of the chip as hardware. By default it fits\n"
               "dispatch_time, ext_efficiency, pe_alu_cycles and driver_time, or with under 6\n"
               "rows the first of them. It takes two more rows than parameters.",
    .examples = "  gpnpu fit measured.csv --hw base.json -o chip.json\n"
                "  gpnpu fit measured.csv --hw base.json --fit driver_time,ext_bw --json\n",
    .groups = {{"Options", fit_options},
               {NULL, cli_table_options},
               {"Hardware", cli_hardware_options}},
    .main = fit,
};
