/* A folder as Python's package_kernel writes it: a compiled model, with the inputs of a run. */
#ifndef CLI_PACKAGE_H
#define CLI_PACKAGE_H

#include "cli/session.h"

bool cli_is_package(const char *path);

/* As cli_open_model. The package's inputs are used unless the command gives any. */
int cli_open_package(cli_session *session, const cli_arguments *arguments);

#endif
