/* Choosing stored runs, for the commands that read the store. */
#ifndef CLI_CHOICE_H
#define CLI_CHOICE_H

#include "cli/session.h"

/* --run, --tag and --where. */
extern const cli_option cli_choice_options[];

/* Reads a run's number, and gives what follows it, or NULL if there is none. */
const char *cli_read_id(int64_t *id, const char *text);

int cli_open_existing_store(cli_session *session, const cli_arguments *arguments);

/* Opens the store and sets `session->selection`. `flags` are gpnpu_store_select's, of which
 * GPNPU_SELECT_LATEST holds only if the user chose nothing. */
int cli_choose_runs(cli_session *session, const cli_arguments *arguments, unsigned flags);

/* Applies --pareto to the selection, or if there is none yet only checks it. */
int cli_keep_pareto(cli_session *session, const cli_arguments *arguments);

/* Refuses an empty selection. */
int cli_require_runs(const cli_session *session, const cli_arguments *arguments);

/* Chooses the latest run, or the one that the user names, with all its details. */
int cli_choose_one_run(const gpnpu_run **run, cli_session *session, const cli_arguments *arguments);

#endif
