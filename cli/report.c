#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/session.h"

enum { MAX_IDS = 4096 };

static const cli_option choice_options[] = {
    {"run", 0, "ID[,ID]...", "The runs with these numbers", CLI_FOR_COMMAND},
    {"tag", 0, "TEXT", "The runs with this tag", CLI_FOR_COMMAND},
    {"where", 0, "EXPR", "The runs for which an SQL expression is true", CLI_FOR_COMMAND},
    {"list", 0, NULL, "A line for each run chosen, or else for all", CLI_FOR_COMMAND},
    {0},
};

typedef struct {
    int64_t ids[MAX_IDS];
    size_t id_count;
    const char *tag, *where;
} choice;

static int add_ids(choice *chosen, const char *list)
{
    for (const char *next = list;;) {
        char *end;
        errno = 0;
        long long id = strtoll(next, &end, 10);
        if (errno || id < 1 || (*end && *end != ','))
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

static int report(cli_session *session, const cli_arguments *arguments)
{
    gpnpu_format format;
    unsigned flags;
    choice chosen = {0};
    CLI_TRY(cli_read_format(&format, &flags, arguments));
    CLI_TRY(read_choice(&chosen, arguments));
    if (format != GPNPU_CSV && format != GPNPU_JSON)
        CLI_TRY(cli_exclusive(arguments, "list", "regions"));
    const char *path = cli_store_path(arguments);
    if (access(path, F_OK) != 0)
        return cli_refuse("there is no store '%s'; 'gpnpu run' makes one, or name it with --db",
                          path);

    bool list = cli_value(arguments, "list"), filtered = chosen.tag || chosen.where;
    /* What a script gets must not depend on how many runs happen to match. */
    if (list || (filtered && format == GPNPU_JSON))
        flags |= GPNPU_REPORT_LIST;
    bool summary =
        format == GPNPU_CSV ? !(flags & GPNPU_REPORT_REGIONS) : list && format != GPNPU_JSON;
    unsigned selecting = (list || filtered || chosen.id_count ? 0 : GPNPU_SELECT_LATEST) |
                         (summary ? GPNPU_SELECT_SUMMARY : 0);
    gpnpu_error *error = &session->error;
    CLI_TRY(cli_check(session, gpnpu_store_open(&session->store, path, error)));
    CLI_TRY(cli_check(session, gpnpu_store_select(&session->selection, session->store, chosen.ids,
                                                  chosen.id_count, chosen.tag, chosen.where,
                                                  selecting, error)));
    size_t count;
    const gpnpu_run *const *runs = gpnpu_selection_runs(session->selection, &count);
    if (count == 0 && !list)
        return cli_refuse(filtered ? "no run in '%s' matches; 'gpnpu report --list' shows them all"
                                   : "the store '%s' has no runs",
                          path);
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
                "  gpnpu report --run 3 --regions --markdown\n",
    .groups = {{"Choice", choice_options},
               {NULL, cli_store_options},
               {"Format", cli_format_options}},
    .main = report,
};
