#include "cli/figures.h"

#include <string.h>

#include "cli/choice.h"
#include "cli/settings.h"

// clang-format off
#define PLOT {"plot", 0, "FILE", "Draw a figure: .png, .svg or .pdf", CLI_FOR_COMMAND, CLI_FIGURES}
#define KIND(help, kinds) {"kind", 0, "KIND", help, CLI_FOR_FIGURE, kinds}
#define RUN_KINDS "combined per-core roofline timeline context schedule"
#define SWEEP_KINDS "sweep heatmap pareto stacked search"
#define COLUMNS                                                                                    \
    {"x", 0, "FIGURE", "Along the bottom; default a parameter that varies", CLI_FOR_FIGURE},       \
    {"y", 0, "FIGURE", "Up the side; default fps", CLI_FOR_FIGURE},                                \
    {"series", 0, "FIGURE", "A line for each value; a heat map's colour", CLI_FOR_FIGURE}
#define PAGE                                                                                       \
    {"title", 0, "TEXT", "In place of the figure's own; '' for none", CLI_FOR_FIGURE},             \
    {"size", 0, "WxH", "In pixels, such as 1200x800", CLI_FOR_FIGURE}

const cli_option cli_run_figure_options[] = {
    PLOT, KIND("One for a run; see 'gpnpu help plot'", RUN_KINDS), PAGE,
    {"perfetto", 0, "FILE", "Write the timeline as Chrome trace JSON", CLI_FOR_COMMAND, "*.json"},
    {0},
};

const cli_option cli_sweep_figure_options[] = {
    PLOT, KIND("sweep, heatmap, pareto, stacked or search", SWEEP_KINDS), COLUMNS, PAGE, {0},
};

const cli_option cli_plot_options[] = {
    {"output", 'o', "FILE", "The figure: .png, .svg or .pdf", CLI_FOR_COMMAND, CLI_FIGURES},
    KIND("One of the kinds above", RUN_KINDS " " SWEEP_KINDS), COLUMNS,
    {"minimize", 0, "FIGURE", "Mark the run with the least that meets --where", CLI_FOR_FIGURE},
    {"maximize", 0, "FIGURE", "The same with the most", CLI_FOR_FIGURE},
    PAGE, {0},
};

const cli_option cli_view_options[] = {
    {"output", 'o', "FILE", "Where S saves; default a new timeline*.png", CLI_FOR_COMMAND, CLI_FIGURES},
    PAGE, {0},
};
// clang-format on

static bool is_also_drawn(const cli_argument *argument)
{
    return cli_is(argument, "where") || cli_is(argument, "minimize") ||
           cli_is(argument, "maximize");
}

int cli_read_figure_settings(cli_session *session, const cli_arguments *arguments)
{
    CLI_TRY(cli_check(session, gpnpu_plot_create(&session->plot, &session->error)));
    for (size_t i = 0; i < arguments->count; i++) {
        const cli_option *option = arguments->items[i].option;
        if (!option ||
            (option->recipient != CLI_FOR_FIGURE && !is_also_drawn(&arguments->items[i])))
            continue;
        gpnpu_status status =
            gpnpu_plot_set(session->plot, option->name, arguments->items[i].value, &session->error);
        CLI_TRY(cli_check_option(session, status, option->name));
    }
    return CLI_SUCCESS;
}

int cli_prepare_figures(cli_session *session, const cli_arguments *arguments)
{
    const char *figure = cli_value(arguments, "plot"), *trace = cli_value(arguments, "perfetto");
    if (trace && strcmp(trace, "-") == 0)
        return cli_refuse("--perfetto -: standard output is for the report; name a file");
    if (figure) {
        CLI_TRY(cli_read_figure_settings(session, arguments));
        return cli_check(session, gpnpu_plot_check(session->plot, figure, &session->error));
    }
    for (size_t i = 0; i < arguments->count; i++) {
        const cli_option *option = arguments->items[i].option;
        if (option && option->recipient == CLI_FOR_FIGURE)
            return cli_refuse("--%s is for --plot FILE", option->name);
    }
    return CLI_SUCCESS;
}

int cli_write_figures(cli_session *session, const cli_arguments *arguments,
                      const gpnpu_run *const *runs, size_t count)
{
    const char *figure = cli_value(arguments, "plot"), *trace = cli_value(arguments, "perfetto");
    gpnpu_error *error = &session->error;
    if (trace)
        CLI_TRY(cli_check(session, gpnpu_run_write_perfetto(runs[0], trace, error)));
    if (figure)
        CLI_TRY(cli_check(session, gpnpu_plot_write(session->plot, runs, count, figure, error)));
    return CLI_SUCCESS;
}

int cli_export_stored_run(cli_session *session, const cli_arguments *arguments)
{
    for (const cli_option *format = cli_format_options; format->name; format++)
        CLI_TRY(cli_exclusive(arguments, "perfetto", format->name));
    CLI_TRY(cli_exclusive(arguments, "perfetto", "list"));
    const char *path = cli_value(arguments, "perfetto");
    const gpnpu_run *run;
    CLI_TRY(cli_choose_one_run(&run, session, arguments));
    return cli_check(session, gpnpu_run_write_perfetto(run, path, &session->error));
}
