/* The terminal's side of a run: the text that it prints, and signals. */
#ifndef CLI_CONSOLE_H
#define CLI_CONSOLE_H

#include <gpnpu.h>
#include <stdbool.h>
#include <stdio.h>

/* Keeps a file from taking the place of a standard stream that is closed. */
void cli_reserve_standard_streams(void);

/* The program's standard output goes to `output`, and all other text to standard error. Ctrl-C,
 * SIGTERM or SIGHUP then stops a simulation in good order, and anything else a moment later. */
void cli_attach_console(gpnpu_options *options, FILE *output);

/* Makes that moment longer, for work that has something to undo. */
void cli_extend_grace(int seconds);
enum { CLI_BUILD_SECONDS = 10 }; /* for clang to end, so that its temporary folder is removed */

/* For work that goes on elsewhere, and that a lost terminal must not cancel. */
void cli_heed_only_ctrl_c(void);

/* For a command that has files to write: it goes on when a pipe that it prints into is closed. */
void cli_outlive_reader(void);
bool cli_reader_has_left(void);

/* After one of those, ends the process by that signal, which is how a shell's loop learns of it. */
void cli_end_if_interrupted(void);

int cli_was_interrupted(void);

#endif
