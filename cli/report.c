#include "cli/choice.h"
#include "cli/figures.h"
#include "cli/settings.h"

static const cli_option report_options[] = {
    {"list", 0, NULL, "A line for each run chosen, or else for all", CLI_FOR_COMMAND},
    {"pareto", 0, "COLUMNS", "List the front over these, such as fps,area_mm2", CLI_FOR_COMMAND},
    {"failed", 0, NULL, "List the failed points of sweeps", CLI_FOR_COMMAND},
    {"what-if", 0, NULL, "Simulate twice the bandwidth, OCM and MACs", CLI_FOR_COMMAND},
    {"model", 0, "FILE", "For --what-if, if the run's model has moved", CLI_FOR_COMMAND,
     CLI_MODELS},
    {"perfetto", 0, "FILE", "Write one run's timeline as Chrome trace JSON", CLI_FOR_COMMAND,
     "*.json"},
    {0},
};

static int check_options(const cli_arguments *arguments)
{
    static const char *const pairs[][2] = {
        {"what-if", "list"},    {"what-if", "pareto"},  {"what-if", "failed"},
        {"what-if", "csv"},     {"failed", "pareto"},   {"failed", "csv"},
        {"perfetto", "pareto"}, {"perfetto", "failed"}, {"perfetto", "what-if"}};
    for (size_t i = 0; i < sizeof pairs / sizeof *pairs; i++)
        CLI_TRY(cli_exclusive(arguments, pairs[i][0], pairs[i][1]));
    if (cli_value(arguments, "model") && !cli_value(arguments, "what-if"))
        return cli_refuse(
            "--model is for --what-if; to choose runs, use --where \"model = 'NAME'\"");
    return CLI_SUCCESS;
}

static int list_runs(cli_session *session, const cli_arguments *arguments, gpnpu_format format,
                     unsigned flags)
{
    if (flags & GPNPU_REPORT_REGIONS && format != GPNPU_CSV && format != GPNPU_JSON)
        return cli_refuse("a list has no regions, so --regions cannot be used together with it; "
                          "add --csv or --json");
    unsigned failed = cli_value(arguments, "failed") ? GPNPU_SELECT_FAILED : 0;
    CLI_TRY(cli_choose_runs(session, arguments, GPNPU_SELECT_SUMMARY | failed));
    CLI_TRY(cli_keep_pareto(session, arguments));
    return cli_check(
        session, gpnpu_selection_write(session->selection, format, flags, "-", &session->error));
}

static int report(cli_session *session, const cli_arguments *arguments)
{
    CLI_TRY(check_options(arguments));
    if (cli_value(arguments, "perfetto"))
        return cli_export_stored_run(session, arguments);
    gpnpu_format format;
    unsigned flags;
    CLI_TRY(cli_read_format(&format, &flags, arguments));
    if (cli_value(arguments, "list") || cli_value(arguments, "pareto") ||
        cli_value(arguments, "failed"))
        return list_runs(session, arguments, format, flags);

    /* What a script gets must not depend on how many runs happen to match. */
    bool filtered = cli_value(arguments, "tag") || cli_value(arguments, "where");
    bool what_if = cli_value(arguments, "what-if");
    bool array = filtered && format == GPNPU_JSON;
    bool in_pages = !what_if && (array || format != GPNPU_JSON);
    CLI_TRY(cli_choose_runs(session, arguments,
                            GPNPU_SELECT_LATEST | (in_pages ? GPNPU_SELECT_SUMMARY : 0)));
    CLI_TRY(cli_require_runs(session, arguments));
    gpnpu_selection *selection = session->selection;
    gpnpu_error *error = &session->error;
    if (in_pages)
        return cli_check(session, gpnpu_selection_write(selection, format,
                                                        flags | GPNPU_REPORT_EACH, "-", error));
    if (what_if)
        CLI_TRY(cli_check(
            session, gpnpu_selection_what_if(selection, cli_value(arguments, "model"), error)));
    size_t count;
    const gpnpu_run *const *runs = gpnpu_selection_runs(selection, &count);
    flags |= array ? GPNPU_REPORT_LIST : 0;
    return cli_print_text(session, gpnpu_report(&session->text, runs, count, format, flags, error));
}

const cli_command cli_report = {
    .name = "report",
    .operands = "[OPTION]...",
    .summary = "Report on stored runs",
    .details = "With no choice it is the latest. A run must meet every condition given.",
    .examples = "  gpnpu report\n"
                "  gpnpu report --list --where 'fps >= 500 AND area_mm2 < 10'\n"
                "  gpnpu report --tag baseline --csv > baseline.csv\n"
                "  gpnpu report --what-if\n"
                "  gpnpu report --run 3 --regions --markdown\n",
    .groups = {{"Choice", cli_choice_options},
               {NULL, cli_store_options},
               {"Format", cli_format_options},
               {NULL, report_options}},
    .main = report,
};
