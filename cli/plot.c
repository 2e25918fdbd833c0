/* The commands that draw stored runs: plot and view. */
#include "cli/choice.h"
#include "cli/figures.h"

static size_t chosen_count(const cli_session *session)
{
    size_t count;
    gpnpu_selection_runs(session->selection, &count);
    return count;
}

/* Unless the options say otherwise, what was done last: a sweep, or else a run. */
static int choose_runs(cli_session *session, const cli_arguments *arguments)
{
    if (gpnpu_plot_compares_runs(session->plot))
        return cli_choose_runs(session, arguments, GPNPU_SELECT_SUMMARY);
    unsigned which = cli_value(arguments, "kind") ? GPNPU_SELECT_LATEST : GPNPU_SELECT_SWEPT;
    CLI_TRY(cli_choose_runs(session, arguments, which | GPNPU_SELECT_SUMMARY));
    size_t count = chosen_count(session);
    /* One run is drawn with its regions and timeline. */
    return count > 1 ? CLI_SUCCESS
                     : cli_choose_runs(session, arguments, count ? which : GPNPU_SELECT_LATEST);
}

static int plot(cli_session *session, const cli_arguments *arguments)
{
    const char *path = cli_value(arguments, "output");
    if (!path)
        return cli_refuse("plot needs -o FILE, such as -o run.png; or try 'gpnpu view'");
    CLI_TRY(cli_read_figure_settings(session, arguments));
    CLI_TRY(cli_check(session, gpnpu_plot_check(session->plot, path, &session->error)));
    CLI_TRY(choose_runs(session, arguments));
    CLI_TRY(cli_require_runs(session, arguments));
    size_t count;
    const gpnpu_run *const *runs = gpnpu_selection_runs(session->selection, &count);
    return cli_check(session, gpnpu_plot_write(session->plot, runs, count, path, &session->error));
}

static int view(cli_session *session, const cli_arguments *arguments)
{
    const gpnpu_run *run;
    CLI_TRY(cli_read_figure_settings(session, arguments));
    CLI_TRY(cli_choose_one_run(&run, session, arguments));
    const char *path = cli_value(arguments, "output");
    return cli_check(session, gpnpu_plot_view(session->plot, run, path, &session->error));
}

const cli_command cli_plot = {
    .name = "plot",
    .operands = "-o FILE [OPTION]...",
    .summary = "Draw stored runs as PNG, SVG or PDF",
    .details = "Kinds for one run, by default the latest:\n"
               "  combined  Cycles by region and cause; power, bandwidth and OCM over time\n"
               "  per-core  The same for each core\n"
               "  roofline  Each region against the limits of the hardware\n"
               "  timeline  When each unit was busy\n"
               "  context   A generation's decode rate against its context; its default\n"
               "  schedule  When a workload's models wait and run, and power; its default\n"
               "Kinds for many runs, by default all:\n"
               "  sweep     Lines of a result against a parameter\n"
               "  heatmap   A result over two parameters\n"
               "  pareto    The runs that no other beats in both of two columns\n"
               "  stacked   Where each run's cycles, energy and area go\n"
               "  search    Which limit each run misses, and the best of the rest\n"
               "The default is combined for one run, and sweep for more. Given only -o, it draws\n"
               "what was done last: a run, or all points of a sweep. A FIGURE is a column,\n"
               "or an expression such as 'fps / area_mm2'.",
    .examples = "  gpnpu plot -o run.png\n"
                "  gpnpu plot -o roofline.pdf --kind roofline --run 3\n"
                "  gpnpu plot -o ocm.svg --tag ocm --x ocm_bytes --y latency_ms --series model\n"
                "  gpnpu plot -o front.png --kind pareto --x power_mw --where 'fps >= 500'\n",
    .groups = {{"Figure", cli_plot_options},
               {"Choice", cli_choice_options},
               {NULL, cli_store_options}},
    .main = plot,
};

const cli_command cli_view = {
    .name = "view",
    .operands = "[OPTION]...",
    .summary = "Explore a stored run's timeline in a window",
    .details = "The wheel, + and - zoom; dragging and the arrows pan; 0 shows all. Point at a\n"
               "region for its figures. S saves a picture, and Q quits.",
    .examples = "  gpnpu view\n"
                "  gpnpu view --run 3 -o detail.png\n",
    .groups = {{"Window", cli_view_options},
               {"Choice", cli_choice_options},
               {NULL, cli_store_options}},
    .main = view,
};
