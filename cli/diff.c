#include "cli/choice.h"
#include "cli/settings.h"

static const cli_option diff_options[] = {
    {"regions", 0, NULL, "Show every region, not only the most changed", CLI_FOR_COMMAND},
    {0},
};

static int64_t id_of(const gpnpu_run *run)
{
    double id = 0;
    gpnpu_run_number(&id, run, "id", NULL);
    return (int64_t)id;
}

static int find_ids(int64_t ids[2], cli_session *session, const cli_arguments *arguments)
{
    bool filtered =
        cli_value(arguments, "run") || cli_value(arguments, "tag") || cli_value(arguments, "where");
    if (cli_operand(arguments, 0)) {
        if (!cli_operand(arguments, 1) || filtered)
            return cli_refuse(
                "diff takes the numbers of two runs, or else options that choose two");
        for (size_t i = 0; i < 2; i++) {
            const char *end = cli_read_id(&ids[i], cli_operand(arguments, i));
            if (!end || *end)
                return cli_refuse("found '%s'; expected a run's number, as in 'gpnpu diff 3 4'",
                                  cli_operand(arguments, i));
        }
        return cli_open_existing_store(session, arguments);
    }
    CLI_TRY(cli_choose_runs(session, arguments, GPNPU_SELECT_SUMMARY));
    size_t count;
    const gpnpu_run *const *runs = gpnpu_selection_runs(session->selection, &count);
    if (count < 2 || (filtered && count > 2))
        return cli_refuse("diff needs two runs, and found %zu; 'gpnpu report --list' shows them",
                          count);
    ids[0] = id_of(runs[count - 2]);
    ids[1] = id_of(runs[count - 1]);
    return CLI_SUCCESS;
}

static int diff(cli_session *session, const cli_arguments *arguments)
{
    gpnpu_format format;
    unsigned flags;
    int64_t ids[2] = {0};
    CLI_TRY(cli_read_format(&format, &flags, arguments));
    CLI_TRY(find_ids(ids, session, arguments));
    gpnpu_error *error = &session->error;
    gpnpu_selection_free(session->selection);
    CLI_TRY(cli_check(session, gpnpu_store_select(&session->selection, session->store, ids, 2, NULL,
                                                  NULL, 0, error)));
    size_t count;
    const gpnpu_run *const *runs = gpnpu_selection_runs(session->selection, &count);
    const gpnpu_run *older = runs[0], *newer = runs[count - 1];
    bool backwards = ids[0] > ids[1];
    return cli_print_text(session, gpnpu_diff(&session->text, backwards ? newer : older,
                                              backwards ? older : newer, format, flags, error));
}

const cli_command cli_diff = {
    .name = "diff",
    .operands = "[A B] [OPTION]...",
    .most_operands = 2,
    .summary = "Compare two stored runs",
    .details = "A and B are their numbers; by default, the latest two. Regions are matched by\n"
               "their nodes, so runs that fuse them differently can be compared.",
    .examples = "  gpnpu diff\n"
                "  gpnpu diff 3 7 --regions\n",
    .groups = {{"Choice", cli_choice_options},
               {NULL, cli_store_options},
               {"Format", cli_table_options},
               {NULL, diff_options}},
    .main = diff,
};
