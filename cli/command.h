/* Commands and their options, as tables from which parsing, help, the manual page and completion
 * derive. */
#ifndef CLI_COMMAND_H
#define CLI_COMMAND_H

#include <gpnpu.h>
#include <stdbool.h>
#include <stdio.h>

#include "cli/status.h"

/* Who takes an option's value. The library's keys are the options' names. */
typedef enum {
    CLI_FOR_COMMAND,
    CLI_FOR_HARDWARE,
    CLI_FOR_LIBRARY,
    CLI_FOR_INPUTS,
    CLI_FOR_FIGURE,
    CLI_FOR_SWEEP
} cli_recipient;

/* An `offers` field lists what the shell completes, with spaces between: words; file patterns,
 * which start with a star; and @models, @zoo, @parameters or @columns, which the library lists. */
#define CLI_MODELS "@models *.onnx *.tflite *.elf *.json"
#define CLI_FIGURES "*.png *.svg *.pdf"
#define CLI_STORES "*.db *.sqlite *.sqlite3"

/* Most rows leave `offers` out. */
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

typedef struct {
    const char *name;  /* without dashes; NULL ends a list */
    char letter;       /* 0 for none */
    const char *value; /* what help calls it; NULL for a switch */
    const char *help;
    cli_recipient recipient;
    const char *offers; /* NULL if `value` says it all, as DIR and FILE.json do */
} cli_option;

typedef struct {
    const char *title; /* NULL to go on under the previous one */
    const cli_option *options;
} cli_group;

typedef struct {
    const cli_option *option; /* NULL for an operand */
    const char *value;        /* "true" for a switch */
} cli_argument;

typedef struct {
    cli_argument *items; /* in the order typed */
    size_t count;
    bool wants_help;
} cli_arguments;

typedef struct cli_session cli_session;

enum { CLI_MAX_GROUPS = 16, CLI_MAX_OPTIONS = 128 };

typedef struct {
    const char *name;
    const char *operands; /* for the usage line */
    size_t least_operands, most_operands;
    const char *offers; /* for an operand; may be NULL */
    bool verbatim; /* every word but --help is an operand, for a tool that has its own options */
    const char *summary;
    const char *details; /* may be NULL */
    const char *examples;
    cli_group groups[CLI_MAX_GROUPS];
    int (*main)(cli_session *session, const cli_arguments *arguments);
} cli_command;

/* Every option of one command. */
typedef struct {
    const cli_command *command;
    const cli_option *options[CLI_MAX_OPTIONS];
    const char *names[CLI_MAX_OPTIONS];
    size_t count;
} cli_option_index;

void cli_index_options(cli_option_index *index, const cli_command *command);

/* Whether a word is an option and not an operand, unless "--" came before it. */
bool cli_looks_like_option(const char *word);

/* Takes "--name", "--name=VALUE", "-x" and "-xVALUE". NULL for any other. */
const cli_option *cli_find_option(const cli_option_index *index, const char *word,
                                  const char **attached);

/* `words` follow the command's name, and `out` has room for as many. Gives an exit status. */
int cli_parse(cli_arguments *out, const cli_command *command, int count, char **words);

/* The last value given for an option, or NULL. */
const char *cli_value(const cli_arguments *arguments, const char *name);
bool cli_is(const cli_argument *argument, const char *name);
/* NULL past the last. */
const char *cli_operand(const cli_arguments *arguments, size_t index);

/* Refuses a command line that has both options. */
int cli_exclusive(const cli_arguments *arguments, const char *first, const char *second);

#endif
