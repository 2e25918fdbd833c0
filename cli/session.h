/* The library's handles that a command holds. Here and throughout the command, a function that
 * gives an exit status has printed the message of a failure. */
#ifndef CLI_SESSION_H
#define CLI_SESSION_H

#include "cli/command.h"

/* Each is NULL until a command asks for it. */
struct cli_session {
    gpnpu_hw *hw;
    gpnpu_options *options;
    gpnpu_inputs *inputs;
    gpnpu_module *module;
    gpnpu_launch *launch;
    gpnpu_model *model;
    gpnpu_program *program;
    gpnpu_run *run;
    gpnpu_store *store;
    gpnpu_selection *selection;
    gpnpu_sweep *sweep;
    gpnpu_plot *plot;
    gpnpu_guard *guard;
    char *text;
    gpnpu_error error;
};

void cli_session_free(cli_session *session);

/* Turns the status of a call that was given `session->error` into an exit status. */
int cli_check(const cli_session *session, gpnpu_status status);

/* The same for a call that took an option's value, whose name starts the message. */
int cli_check_option(const cli_session *session, gpnpu_status status, const char *name);

/* The same, starting the message with `sigil` and `origin`, if there is one. */
int cli_check_from(const cli_session *session, gpnpu_status status, const char *sigil,
                   const char *origin);

/* The same for a call that made `session->text`, which goes to standard output. */
int cli_print_text(cli_session *session, gpnpu_status status);

extern const cli_option cli_store_options[];

const char *cli_store_path(const cli_arguments *arguments);

/* Opens a store that says what it is waiting for, and stops waiting at Ctrl-C. */
gpnpu_status cli_attach_store(gpnpu_store **out, const char *path, gpnpu_error *err);

/* Opens the store for new runs, unless --no-db, so that a file that is not one is refused before
 * time is spent. The host's failure is only noted in `*deferred`: results are still printed. */
int cli_open_store(cli_session *session, const cli_arguments *arguments, const char *path,
                   int *deferred);

#endif
