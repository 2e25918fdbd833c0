/* Commands and their options, as tables from which parsing and help derive. */
#ifndef CLI_COMMAND_H
#define CLI_COMMAND_H

#include <gpnpu.h>
#include <stdbool.h>
#include <stdio.h>

enum { CLI_SUCCESS = 0, CLI_DIFFERENT = 1, CLI_BAD_INPUT = 2, CLI_FAULT = 3, CLI_HOST_FAILED = 4 };

/* Who takes an option's value. The library's keys are the options' names. */
typedef enum {
    CLI_FOR_COMMAND,
    CLI_FOR_HARDWARE,
    CLI_FOR_LIBRARY,
    CLI_FOR_INPUTS,
    CLI_FOR_FIGURE,
    CLI_FOR_SWEEP
} cli_recipient;

typedef struct {
    const char *name;  /* without dashes; NULL ends a list */
    char letter;       /* 0 for none */
    const char *value; /* what help calls it; NULL for a switch */
    const char *help;
    cli_recipient recipient;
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

enum { CLI_MAX_GROUPS = 16 };

typedef struct {
    const char *name;
    const char *operands; /* for the usage line */
    size_t least_operands, most_operands;
    bool verbatim; /* every word but --help is an operand, for a tool that has its own options */
    const char *summary;
    const char *details; /* may be NULL */
    const char *examples;
    cli_group groups[CLI_MAX_GROUPS];
    int (*main)(cli_session *session, const cli_arguments *arguments);
} cli_command;

extern const cli_command cli_run, cli_compile, cli_report, cli_zoo, cli_hw, cli_objdump;
extern const cli_command cli_replay, cli_sweep, cli_diff, cli_delete, cli_merge;
extern const cli_command cli_quantize, cli_validate, cli_analyze;
extern const cli_command cli_plot, cli_view;
extern const cli_command cli_serve;
extern const cli_command cli_cc, cli_as, cli_ld, cli_exec, cli_launch;

/* `words` follow the command's name, and `out` has room for as many. Gives an exit status. */
int cli_parse(cli_arguments *out, const cli_command *command, int count, char **words);

/* The last value given for an option, or NULL. */
const char *cli_value(const cli_arguments *arguments, const char *name);
bool cli_is(const cli_argument *argument, const char *name);
/* NULL past the last. */
const char *cli_operand(const cli_arguments *arguments, size_t index);

void cli_print_help(FILE *out, const cli_command *command);

/* Prints "gpnpu: MESSAGE" on standard error, and gives CLI_BAD_INPUT. */
int cli_refuse(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Refuses a command line that has both options. */
int cli_exclusive(const cli_arguments *arguments, const char *first, const char *second);

#define CLI_TRY(call)                                                                              \
    do {                                                                                           \
        int tried_status = (call);                                                                 \
        if (tried_status != CLI_SUCCESS)                                                           \
            return tried_status;                                                                   \
    } while (0)

#endif
