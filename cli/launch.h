/* What the commands that take a kernel share. */
#ifndef CLI_LAUNCH_H
#define CLI_LAUNCH_H

#include "cli/session.h"

extern const cli_option cli_launch_options[];

/* Makes `session->launch` of kernel `name` in the first operand, with the operands from number
 * `first` on as its arguments. The library's options must have been read. */
int cli_open_launch(cli_session *session, const cli_arguments *arguments, const char *name,
                    size_t first);

/* For a command line that names no kernel. */
int cli_refuse_launch_options(const cli_arguments *arguments);

#endif
