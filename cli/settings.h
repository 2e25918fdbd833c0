/* From options to what the library is given: hardware, inputs, and the model and its options. */
#ifndef CLI_SETTINGS_H
#define CLI_SETTINGS_H

#include "cli/session.h"

extern const cli_option cli_hardware_options[], cli_compile_options[], cli_format_options[],
    cli_table_options[];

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
int cli_run_model(cli_session *session);

/* From those of cli_format_options that the command has. `flags` are gpnpu_report's. */
int cli_read_format(gpnpu_format *format, unsigned *flags, const cli_arguments *arguments);

#endif
