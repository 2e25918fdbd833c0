#include "cli/choice.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

enum { MAX_IDS = 4096 };

const cli_option cli_choice_options[] = {
    {"run", 0, "ID[,ID]...", "The runs with these numbers", CLI_FOR_COMMAND},
    {"tag", 0, "TEXT", "The runs with this tag", CLI_FOR_COMMAND},
    {"where", 0, "EXPR", "The runs for which an SQL expression is true", CLI_FOR_COMMAND},
    {0},
};

typedef struct {
    int64_t ids[MAX_IDS];
    size_t id_count;
    const char *tag, *where;
} choice;

const char *cli_read_id(int64_t *id, const char *text)
{
    char *end;
    errno = 0;
    *id = strtoll(text, &end, 10);
    return errno || *id < 1 ? NULL : end;
}

static int add_ids(choice *chosen, const char *list)
{
    for (const char *next = list;;) {
        int64_t id;
        const char *end = cli_read_id(&id, next);
        if (!end || (*end && *end != ','))
            return cli_refuse("--run: found '%s'; expected a run's number, such as 3 or 3,4", list);
        if (chosen->id_count == MAX_IDS)
            return cli_refuse("--run: more than %d runs; choose them with --where", MAX_IDS);
        chosen->ids[chosen->id_count++] = id;
        if (!*end)
            return CLI_SUCCESS;
        next = end + 1;
    }
}

static int read_choice(choice *chosen, const cli_arguments *arguments)
{
    for (size_t i = 0; i < arguments->count; i++) {
        const cli_argument *argument = &arguments->items[i];
        const char **condition = cli_is(argument, "tag") ? &chosen->tag : &chosen->where;
        if (cli_is(argument, "run"))
            CLI_TRY(add_ids(chosen, argument->value));
        if (!cli_is(argument, "tag") && !cli_is(argument, "where"))
            continue;
        if (*condition)
            return cli_refuse("--%s is given twice; join conditions with AND or OR in one --where",
                              argument->option->name);
        *condition = argument->value;
    }
    return CLI_SUCCESS;
}

int cli_open_existing_store(cli_session *session, const cli_arguments *arguments)
{
    if (session->store)
        return CLI_SUCCESS;
    const char *path = cli_store_path(arguments);
    if (access(path, F_OK) != 0)
        return cli_refuse("there is no store '%s'; 'gpnpu run' makes one, or name it with --db",
                          path);
    return cli_check(session, cli_attach_store(&session->store, path, &session->error));
}

int cli_choose_runs(cli_session *session, const cli_arguments *arguments, unsigned flags)
{
    choice chosen = {0};
    CLI_TRY(read_choice(&chosen, arguments));
    CLI_TRY(cli_open_existing_store(session, arguments));
    if (chosen.tag || chosen.where || chosen.id_count)
        flags &= ~(unsigned)(GPNPU_SELECT_LATEST | GPNPU_SELECT_SWEPT);
    gpnpu_error *error = &session->error;
    gpnpu_selection_free(session->selection);
    return cli_check(session,
                     gpnpu_store_select(&session->selection, session->store, chosen.ids,
                                        chosen.id_count, chosen.tag, chosen.where, flags, error));
}

int cli_require_runs(const cli_session *session, const cli_arguments *arguments)
{
    size_t count;
    gpnpu_selection_runs(session->selection, &count);
    if (count)
        return CLI_SUCCESS;
    bool filtered = cli_value(arguments, "tag") || cli_value(arguments, "where");
    return cli_refuse(filtered ? "no run in '%s' matches; 'gpnpu report --list' shows them all"
                               : "the store '%s' has no runs",
                      cli_store_path(arguments));
}

int cli_choose_one_run(const gpnpu_run **run, cli_session *session, const cli_arguments *arguments)
{
    CLI_TRY(cli_choose_runs(session, arguments, GPNPU_SELECT_LATEST));
    CLI_TRY(cli_require_runs(session, arguments));
    size_t count;
    *run = gpnpu_selection_runs(session->selection, &count)[0];
    if (count > 1)
        return cli_refuse("%zu runs are chosen, and this takes one; name it with --run", count);
    return CLI_SUCCESS;
}

int cli_keep_pareto(cli_session *session, const cli_arguments *arguments)
{
    const char *columns = cli_value(arguments, "pareto");
    if (!columns)
        return CLI_SUCCESS;
    gpnpu_status status = gpnpu_selection_keep_pareto(session->selection, columns, &session->error);
    return cli_check_option(session, status, "pareto");
}
