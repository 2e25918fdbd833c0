/* The commands that change a store: delete and merge. */
#include <string.h>
#include <unistd.h>

#include "cli/choice.h"

static const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

static const cli_option delete_options[] = {
    {"failed", 0, NULL, "The failed points of sweeps", CLI_FOR_COMMAND},
    {"all", 0, NULL, "Every run and failed point", CLI_FOR_COMMAND},
    {0},
};

static int delete_runs(cli_session *session, const cli_arguments *arguments)
{
    static const char *const choices[] = {"run", "tag", "where", "failed"};
    bool chosen = cli_value(arguments, "all");
    for (size_t i = 0; i < sizeof choices / sizeof *choices; i++) {
        CLI_TRY(cli_exclusive(arguments, "all", choices[i]));
        chosen |= cli_value(arguments, choices[i]) != NULL;
    }
    if (!chosen)
        return cli_refuse("say what to delete, with --run, --tag, --where, --failed or --all");
    /* A failed point has no figures for --where to judge. */
    unsigned flags = cli_value(arguments, "failed")  ? GPNPU_SELECT_FAILED
                     : cli_value(arguments, "where") ? 0
                                                     : GPNPU_SELECT_WITH_FAILED;
    CLI_TRY(cli_choose_runs(session, arguments, flags | GPNPU_SELECT_SUMMARY));
    size_t count;
    gpnpu_selection_runs(session->selection, &count);
    CLI_TRY(cli_check(session,
                      gpnpu_store_delete(session->store, session->selection, &session->error)));
    printf("Deleted %zu run%s.\n", count, plural(count));
    return CLI_SUCCESS;
}

const cli_command cli_delete = {
    .name = "delete",
    .operands = "[OPTION]...",
    .summary = "Delete stored runs",
    .details = "A run must meet every condition given. 'gpnpu report --list' shows them.",
    .examples = "  gpnpu delete --run 3,4\n"
                "  gpnpu delete --tag draft --where 'fps < 100'\n",
    .groups = {{"Choice", cli_choice_options}, {NULL, delete_options}, {NULL, cli_store_options}},
    .main = delete_runs,
};

static const cli_option merge_options[] = {
    {"output", 'o', "FILE", "The same as --db", CLI_FOR_COMMAND, CLI_STORES},
    {"tag", 0, "TEXT", "Only the runs with this tag", CLI_FOR_COMMAND},
    {"where", 0, "EXPR", "Only those for which an SQL expression is true", CLI_FOR_COMMAND},
    {0},
};

/* With no store to merge into, only checks the source. */
static int merge_from(cli_session *session, const cli_arguments *arguments, const char *path,
                      size_t *added, size_t *present)
{
    if (access(path, F_OK) != 0)
        return cli_refuse("there is no store '%s'", path);
    gpnpu_store *source;
    size_t more_added = 0, more_present = 0;
    gpnpu_status status = cli_attach_store(&source, path, &session->error);
    if (status == GPNPU_OK && session->store)
        status = gpnpu_store_merge(&more_added, &more_present, session->store, source,
                                   cli_value(arguments, "tag"), cli_value(arguments, "where"),
                                   &session->error);
    gpnpu_store_close(source);
    *added += more_added;
    *present += more_present;
    return cli_check(session, status);
}

static int merge(cli_session *session, const cli_arguments *arguments)
{
    CLI_TRY(cli_exclusive(arguments, "output", "db"));
    size_t added = 0, present = 0;
    for (size_t i = 0; cli_operand(arguments, i); i++)
        CLI_TRY(merge_from(session, arguments, cli_operand(arguments, i), &added, &present));
    const char *path = cli_value(arguments, "output");
    path = path ? path : cli_store_path(arguments);
    CLI_TRY(cli_check(session, cli_attach_store(&session->store, path, &session->error)));
    for (size_t i = 0; cli_operand(arguments, i); i++)
        CLI_TRY(merge_from(session, arguments, cli_operand(arguments, i), &added, &present));
    printf("Added %zu run%s; the store already had %zu.\n", added, plural(added), present);
    return CLI_SUCCESS;
}

const cli_command cli_merge = {
    .name = "merge",
    .operands = "DB... [OPTION]...",
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .offers = CLI_STORES,
    .summary = "Add the runs of other stores to one",
    .details = "Runs get new numbers. One that the store already has is not added again.",
    .examples = "  gpnpu merge gpnpu.shard*.db\n"
                "  gpnpu merge alice.db bob.db --db team.db --tag final\n",
    .groups = {{"Options", cli_store_options}, {NULL, merge_options}},
    .main = merge,
};
