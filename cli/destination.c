#include "cli/destination.h"

#include <string.h>
#include <unistd.h>

#include "cli/console.h"

bool cli_is_standard_output(const char *path)
{
    return strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0;
}

int cli_refuse_terminal(const char *path)
{
    if (cli_is_standard_output(path) && isatty(STDOUT_FILENO))
        return cli_refuse("-o %s would write binary data to the terminal; name a file", path);
    return CLI_SUCCESS;
}

static int open_guard(cli_session *session)
{
    gpnpu_error *error = &session->error;
    CLI_TRY(cli_check(session, gpnpu_guard_create(&session->guard, error)));
    CLI_TRY(cli_check(session, gpnpu_guard_protect(session->guard, session->model, session->hw,
                                                   session->inputs, session->options, error)));
    return cli_check(session, gpnpu_guard_protect_sweep(session->guard, session->sweep, error));
}

int cli_protect(cli_session *session, const char *path)
{
    if (!session->guard)
        CLI_TRY(open_guard(session));
    return cli_check(session, gpnpu_guard_protect_path(session->guard, path, &session->error));
}

int cli_claim(cli_session *session, gpnpu_output_kind kind, const char *path)
{
    if (!path)
        return CLI_SUCCESS;
    if (!session->guard)
        CLI_TRY(open_guard(session));
    return cli_check(session, gpnpu_guard_claim(session->guard, kind, path, &session->error));
}

int cli_claim_results(cli_session *session, const cli_arguments *arguments, const char *store)
{
    static const char *const names[] = {"output", "trace", "waveform", "perfetto", "plot"};
    if (cli_value(arguments, "no-db"))
        store = NULL;
    bool names_file = cli_value(arguments, "db");
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        const char *path = cli_value(arguments, names[i]);
        /* A store alone can meet nothing. */
        if (path && !session->guard)
            CLI_TRY(cli_claim(session, GPNPU_OUTPUT_STORE, store));
        CLI_TRY(cli_claim(session, i == 0 ? GPNPU_OUTPUT_FOLDER : GPNPU_OUTPUT_FILE, path));
        names_file |= path != NULL;
    }
    /* Whoever pipes a log into `head` wants a program that may be endless to stop. */
    if (names_file || (store && !cli_value(arguments, "log-instructions")))
        cli_outlive_reader();
    return CLI_SUCCESS;
}
