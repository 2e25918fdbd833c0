/* What the command says of itself, all of it from the tables of the commands. */
#ifndef CLI_HELP_H
#define CLI_HELP_H

#include "cli/command.h"

/* A term and its meaning. A NULL term ends a list. */
typedef struct {
    const char *term, *meaning;
} cli_definition;

/* What the overview and the manual page both hold. */
extern const char cli_purpose[], cli_first_examples[];
extern const cli_definition cli_program_options[], cli_exit_statuses[];

void cli_print_overview(FILE *out);
void cli_print_help(FILE *out, const cli_command *command);

/* The manual page, in roff. */
void cli_print_manual(FILE *out);

/* For cli/bash/gpnpu. The words follow "gpnpu", and the last is being typed. Prints the start of
 * that word which stays as it is, then a line for each word or file pattern that may follow. */
void cli_print_completions(int count, char **words);

#endif
