#include "cli/choice.h"
#include "cli/figures.h"

static const cli_option report_options[] = {
    {"list", 0, NULL, "A line for each run chosen, or else for all", CLI_FOR_COMMAND},
    {"perfetto", 0, "FILE", "Write one run's timeline as Chrome trace JSON", CLI_FOR_COMMAND},
    {0},
};

static int report(cli_session *session, const cli_arguments *arguments)
{
    if (cli_value(arguments, "perfetto"))
        return cli_export_stored_run(session, arguments);
    gpnpu_format format;
    unsigned flags;
    CLI_TRY(cli_read_format(&format, &flags, arguments));
    if (format != GPNPU_CSV && format != GPNPU_JSON)
        CLI_TRY(cli_exclusive(arguments, "list", "regions"));

    bool list = cli_value(arguments, "list");
    bool filtered = cli_value(arguments, "tag") || cli_value(arguments, "where");
    /* What a script gets must not depend on how many runs happen to match. */
    if (list || (filtered && format == GPNPU_JSON))
        flags |= GPNPU_REPORT_LIST;
    bool summary =
        format == GPNPU_CSV ? !(flags & GPNPU_REPORT_REGIONS) : list && format != GPNPU_JSON;
    CLI_TRY(
        cli_choose_runs(session, arguments,
                        (list ? 0 : GPNPU_SELECT_LATEST) | (summary ? GPNPU_SELECT_SUMMARY : 0)));
    if (!list)
        CLI_TRY(cli_require_runs(session, arguments));
    size_t count;
    const gpnpu_run *const *runs = gpnpu_selection_runs(session->selection, &count);
    return cli_print_text(
        session, gpnpu_report(&session->text, runs, count, format, flags, &session->error));
}

const cli_command cli_report = {
    .name = "report",
    .operands = "[OPTION]...",
    .summary = "Report on stored runs",
    .details = "With no choice it is the latest. A run must meet every condition given.",
    .examples = "  gpnpu report\n"
                "  gpnpu report --list --where 'fps >= 500 AND area_mm2 < 10'\n"
                "  gpnpu report --tag baseline --csv > baseline.csv\n"
                "  gpnpu report --run 3 --regions --markdown\n",
    .groups = {{"Choice", cli_choice_options},
               {NULL, cli_store_options},
               {"Format", cli_format_options},
               {NULL, report_options}},
    .main = report,
};
