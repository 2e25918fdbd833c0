/* The list of commands. */
#ifndef CLI_CATALOG_H
#define CLI_CATALOG_H

#include "cli/command.h"

/* In the order of help. NULL ends it. */
extern const cli_command *const cli_commands[];

/* NULL if there is none. */
const cli_command *cli_command_named(const char *name);

/* Says that there is no such command, and what may have been meant. Gives CLI_BAD_INPUT. */
int cli_refuse_command(const char *name);

#endif
