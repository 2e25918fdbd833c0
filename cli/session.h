/* What commands share: the library's handles, and the options that make them. Functions give an
 * exit status, having printed the message of a failure. */
#ifndef CLI_SESSION_H
#define CLI_SESSION_H

#include "cli/command.h"

/* Each is NULL until a command asks for it. */
struct cli_session {
    gpnpu_hw *hw;
    gpnpu_options *options;
    gpnpu_inputs *inputs;
    gpnpu_module *module;
    gpnpu_launch *launch;
    gpnpu_model *model;
    gpnpu_program *program;
    gpnpu_run *run;
    gpnpu_store *store;
    gpnpu_selection *selection;
    gpnpu_sweep *sweep;
    gpnpu_plot *plot;
    char *text;
    gpnpu_error error;
};

void cli_session_free(cli_session *session);

extern const cli_option cli_hardware_options[], cli_compile_options[], cli_format_options[],
    cli_table_options[], cli_store_options[], cli_debug_options[];
extern const cli_option cli_remote_options[];
extern const cli_option cli_run_options[], cli_timing_options[], cli_power_options[],
    cli_storing_options[];

/* Turns the status of a call that was given `session->error` into an exit status. */
int cli_check(const cli_session *session, gpnpu_status status);

/* The same for a call that took an option's value, whose name starts the message. */
int cli_check_option(const cli_session *session, gpnpu_status status, const char *name);

/* The same for a call that made `session->text`, which goes to standard output. */
int cli_print_text(cli_session *session, gpnpu_status status);

int cli_read_hardware(cli_session *session, const cli_arguments *arguments);

/* Reads only --hw files into `session->hw`, and gives each other hardware option to `take`. */
typedef int cli_hardware_taker(cli_session *session, const cli_argument *argument, const char *key,
                               const char *value);
int cli_walk_hardware(cli_session *session, const cli_arguments *arguments,
                      cli_hardware_taker *take);

/* Makes `session->options`, which print to the console and heed Ctrl-C. */
int cli_read_options(cli_session *session, const cli_arguments *arguments);
int cli_read_options_and_inputs(cli_session *session, const cli_arguments *arguments);

/* Reads the hardware, the library's options and the inputs. */
int cli_read_settings(cli_session *session, const cli_arguments *arguments);

/* Reads the settings and opens the first operand. */
int cli_open_model(cli_session *session, const cli_arguments *arguments);
int cli_compile_model(cli_session *session);

/* Refuses what cli_run_options cannot write. */
int cli_check_run_outputs(const cli_arguments *arguments);
/* Compiles the open model, runs it, stores the run and reports. */
int cli_simulate(cli_session *session, const cli_arguments *arguments);

/* From those of cli_format_options that the command has. `flags` are gpnpu_report's. */
int cli_read_format(gpnpu_format *format, unsigned *flags, const cli_arguments *arguments);

const char *cli_store_path(const cli_arguments *arguments);

/* Opens the store for new runs, unless --no-db, so that a file that is not one is refused before
 * time is spent. The host's failure is only noted in `*deferred`: results are still printed. */
int cli_open_store(cli_session *session, const cli_arguments *arguments, const char *path,
                   int *deferred);

/* Whether both name one regular file. */
bool cli_same_file(const char *first, const char *second);

bool cli_is_standard_output(const char *path);

/* Refuses to write binary data to a terminal, or anything over the file being read. */
int cli_check_destination(const char *path, bool binary, const char *source);

#endif
