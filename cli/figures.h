/* The files that a command can draw of its runs. One that takes --plot or --perfetto lists their
 * options, and calls cli_prepare_figures before it simulates and cli_write_figures after. */
#ifndef CLI_FIGURES_H
#define CLI_FIGURES_H

#include "cli/session.h"

/* With --plot, --kind, --title and --size: --perfetto for one run, or --x, --y and --series. */
extern const cli_option cli_run_figure_options[], cli_sweep_figure_options[];
extern const cli_option cli_plot_options[], cli_view_options[];

/* Makes `session->plot`. */
int cli_read_figure_settings(cli_session *session, const cli_arguments *arguments);

int cli_prepare_figures(cli_session *session, const cli_arguments *arguments);
int cli_write_figures(cli_session *session, const cli_arguments *arguments,
                      const gpnpu_run *const *runs, size_t count);

/* Exports the chosen run to the file of --perfetto. */
int cli_export_stored_run(cli_session *session, const cli_arguments *arguments);

#endif
