/* What the commands that simulate share: their options, and one run from start to report. */
#ifndef CLI_SIMULATE_H
#define CLI_SIMULATE_H

#include "cli/figures.h"
#include "cli/settings.h"

extern const cli_option cli_run_options[], cli_rtl_options[], cli_thread_options[],
    cli_generation_options[], cli_timing_options[], cli_power_options[], cli_storing_options[],
    cli_remote_options[], cli_debug_options[], cli_gdb_options[];

#define CLI_SECRET_HELP "The shared secret; default ~/.config/gpnpu/secret"

/* The groups of options that cli_simulate reads. */
// clang-format off
#define CLI_RESULT_GROUPS                                                                          \
    {"Results", cli_format_options}, {NULL, cli_store_options}, {NULL, cli_storing_options},       \
    {"Figures", cli_run_figure_options}
/* Those of run, which generate has too. */
#define CLI_RUN_GROUPS                                                                             \
    {"Options", cli_compile_options}, {NULL, cli_run_options}, {NULL, cli_thread_options},         \
    {NULL, cli_rtl_options}, {NULL, cli_timing_options}, {NULL, cli_power_options},                \
    {"Hardware", cli_hardware_options}, CLI_RESULT_GROUPS,                                         \
    {"Remote device", cli_remote_options}, {"Debugging", cli_debug_options}
// clang-format on

/* Refuses what cli_run_options cannot write. */
int cli_check_run_outputs(const cli_arguments *arguments);
/* Compiles the open model, runs it, stores the run and reports. */
int cli_simulate(cli_session *session, const cli_arguments *arguments);

#endif
