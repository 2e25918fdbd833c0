/* The terminal's side of a run: the text that it prints, and Ctrl-C. */
#ifndef CLI_CONSOLE_H
#define CLI_CONSOLE_H

#include <gpnpu.h>
#include <stdio.h>

/* The program's standard output goes to `output`, and all other text to standard error. Ctrl-C
 * then stops a simulation in good order, and anything else a moment later. */
void cli_attach_console(gpnpu_options *options, FILE *output);

/* Makes that moment longer, for work that has something to undo. */
void cli_extend_grace(int seconds);

/* After Ctrl-C, ends the process by that signal, which is how a shell's loop learns of it. */
void cli_end_if_interrupted(void);

int cli_was_interrupted(void);

#endif
