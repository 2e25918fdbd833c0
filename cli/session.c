#include "cli/session.h"

#include <stdlib.h>

#include "cli/console.h"
#include "cli/meter.h"

const cli_option cli_store_options[] = {
    {"db", 0, "FILE", "The store; default $GPNPU_DB, else ./gpnpu.db", CLI_FOR_COMMAND, CLI_STORES},
    {0},
};

void cli_session_free(cli_session *session)
{
    gpnpu_text_free(session->text);
    gpnpu_guard_free(session->guard);
    gpnpu_plot_free(session->plot);
    gpnpu_selection_free(session->selection);
    gpnpu_sweep_free(session->sweep);
    gpnpu_store_close(session->store);
    gpnpu_run_free(session->run);
    gpnpu_program_free(session->program);
    gpnpu_model_free(session->model);
    gpnpu_launch_free(session->launch);
    gpnpu_module_free(session->module);
    gpnpu_inputs_free(session->inputs);
    gpnpu_options_free(session->options);
    gpnpu_hw_free(session->hw);
}

int cli_check_from(const cli_session *session, gpnpu_status status, const char *sigil,
                   const char *origin)
{
    cli_meter_erase();
    if (status == GPNPU_OK)
        return CLI_SUCCESS;
    cli_refuse("%s%s%s%s", sigil, origin, *origin ? ": " : "", session->error.message);
    if (status == GPNPU_ERR_FAULT)
        return CLI_FAULT;
    return status == GPNPU_ERR_HOST ? CLI_HOST_FAILED : CLI_BAD_INPUT;
}

int cli_check(const cli_session *session, gpnpu_status status)
{
    return cli_check_from(session, status, "", "");
}

int cli_check_option(const cli_session *session, gpnpu_status status, const char *name)
{
    return cli_check_from(session, status, "--", name);
}

int cli_print_text(cli_session *session, gpnpu_status status)
{
    CLI_TRY(cli_check(session, status));
    fputs(session->text, stdout);
    gpnpu_text_free(session->text);
    session->text = NULL;
    return CLI_SUCCESS;
}

const char *cli_store_path(const cli_arguments *arguments)
{
    const char *given = cli_value(arguments, "db"), *inherited = getenv("GPNPU_DB");
    if (given)
        return given;
    return inherited && *inherited ? inherited : "gpnpu.db";
}

static int note_wait(void *user, const char *notice)
{
    (void)user;
    if (notice)
        cli_note("%s", notice);
    return cli_was_interrupted();
}

gpnpu_status cli_attach_store(gpnpu_store **out, const char *path, gpnpu_error *err)
{
    gpnpu_status status = gpnpu_store_open(out, path, err);
    if (status == GPNPU_OK)
        gpnpu_store_set_listener(*out, note_wait, NULL);
    return status;
}

int cli_open_store(cli_session *session, const cli_arguments *arguments, const char *path,
                   int *deferred)
{
    CLI_TRY(cli_exclusive(arguments, "db", "no-db"));
    if (cli_value(arguments, "no-db"))
        return CLI_SUCCESS;
    *deferred = cli_check(session, cli_attach_store(&session->store, path, &session->error));
    return *deferred == CLI_HOST_FAILED ? CLI_SUCCESS : *deferred;
}
