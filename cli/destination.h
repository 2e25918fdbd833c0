/* Refusing, before time is spent, a place to write at which something would be lost. */
#ifndef CLI_DESTINATION_H
#define CLI_DESTINATION_H

#include "cli/session.h"

bool cli_is_standard_output(const char *path);

/* For an output of binary data. */
int cli_refuse_terminal(const char *path);

/* Protects a file or folder that is read, and of which the session's handles do not know. */
int cli_protect(cli_session *session, const char *path);

/* Claims one output, unless `path` is NULL. All that the command reads must be open by then. */
int cli_claim(cli_session *session, gpnpu_output_kind kind, const char *path);

/* The same for the store, which may be NULL, and all that the options of a run or a sweep name. */
int cli_claim_results(cli_session *session, const cli_arguments *arguments, const char *store);

#endif
