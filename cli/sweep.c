#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "cli/choice.h"
#include "cli/console.h"
#include "cli/destination.h"
#include "cli/launch.h"
#include "cli/meter.h"
#include "cli/progress.h"
#include "cli/simulate.h"

enum { MOST_NOTICES = 5, CANCEL_SECONDS = 60 };

static const cli_option sweep_options[] = {
    {"jobs", 'j', "N", "Points at once; default one for each host core", CLI_FOR_SWEEP},
    {"rerun", 0, NULL, "Simulate points again that the store already has", CLI_FOR_SWEEP},
    {"details", 0, NULL, "Store each point's regions and timeline too", CLI_FOR_SWEEP},
    {"shard", 0, "I/N", "Run only share I of N, counting from 0", CLI_FOR_SWEEP},
    {"timing-only", 0, NULL, "As every point is", CLI_FOR_LIBRARY},
    {0},
};

static const cli_option filter_options[] = {
    {"where", 0, "EXPR", "Show the points that meet it, and the smallest", CLI_FOR_SWEEP},
    {"minimize", 0, "FIGURE", "Search for the point with the least of it", CLI_FOR_SWEEP},
    {"maximize", 0, "FIGURE", "Search for the point with the most of it", CLI_FOR_SWEEP},
    {"pareto", 0, "COLUMNS", "Show the front over these, such as fps,area_mm2", CLI_FOR_COMMAND},
    {0},
};

static const cli_option slurm_options[] = {
    {"slurm", 0, NULL, "Run the points as a job array, and merge them", CLI_FOR_COMMAND},
    {"sbatch", 0, "NAME[=VALUE]", "One option of sbatch, such as partition=short", CLI_FOR_SWEEP},
    {"shards", 0, "N", "Tasks in the array; default 16", CLI_FOR_SWEEP},
    {"throttle", 0, "N", "Tasks that may run at once; default all", CLI_FOR_SWEEP},
    {"retries", 0, "N", "Times to submit a failed shard again; default 2", CLI_FOR_SWEEP},
    {0},
};

static const cli_option kernel_options[] = {
    {"kernel", 0, "NAME", "Launch it; the operands are its file and arguments", CLI_FOR_COMMAND},
    {0},
};

static int vary(cli_session *session, const cli_argument *argument, const char *key,
                const char *values)
{
    gpnpu_status status = gpnpu_sweep_vary(session->sweep, key, values, &session->error);
    return cli_check_option(session, status, argument->option->name);
}

static int add_launch(cli_session *session, const cli_arguments *arguments, const char *kernel)
{
    CLI_TRY(cli_open_launch(session, arguments, kernel, 1));
    return cli_check(session,
                     gpnpu_sweep_add_launch(session->sweep, session->launch, &session->error));
}

static bool is_for_shards(const cli_argument *argument)
{
    static const cli_option *const kept_here[] = {slurm_options, filter_options, cli_format_options,
                                                  cli_store_options, cli_sweep_figure_options};
    for (size_t i = 0; i < sizeof kept_here / sizeof(const cli_option *); i++)
        for (const cli_option *option = kept_here[i]; option->name; option++)
            if (argument->option == option)
                return false;
    return !cli_is(argument, "no-db") && !cli_is(argument, "rerun");
}

static int add_shard_word(cli_session *session, const char *word)
{
    return cli_check(session,
                     gpnpu_sweep_set(session->sweep, "slurm_command", word, &session->error));
}

static int add_shard_option(cli_session *session, const cli_argument *argument)
{
    const cli_option *option = argument->option;
    char *word;
    if (asprintf(&word, "--%s%s%s", option->name, option->value ? "=" : "",
                 option->value ? argument->value : "") < 0)
        return cli_out_of_memory();
    int status = add_shard_word(session, word);
    free(word);
    return status;
}

/* Each shard is this program, with the arguments that describe the points. */
static int use_slurm(cli_session *session, const cli_arguments *arguments)
{
    char program[PATH_MAX];
    if (!realpath("/proc/self/exe", program)) {
        cli_refuse("--slurm: cannot find this program's own file");
        return CLI_HOST_FAILED;
    }
    CLI_TRY(add_shard_word(session, program));
    for (size_t i = 0; i < arguments->count; i++)
        if (arguments->items[i].option && is_for_shards(&arguments->items[i]))
            CLI_TRY(add_shard_option(session, &arguments->items[i]));
    CLI_TRY(add_shard_word(session, "--"));
    for (size_t i = 0; cli_operand(arguments, i); i++)
        CLI_TRY(add_shard_word(session, cli_operand(arguments, i)));
    cli_extend_grace(CANCEL_SECONDS);
    cli_heed_only_ctrl_c();
    return CLI_SUCCESS;
}

static int describe_sweep(cli_session *session, const cli_arguments *arguments)
{
    gpnpu_error *error = &session->error;
    CLI_TRY(cli_check(session, gpnpu_sweep_create(&session->sweep, error)));
    CLI_TRY(cli_walk_hardware(session, arguments, vary));
    CLI_TRY(cli_read_options_and_inputs(session, arguments));
    const char *kernel = cli_value(arguments, "kernel");
    CLI_TRY(kernel ? add_launch(session, arguments, kernel) : cli_refuse_launch_options(arguments));
    for (size_t i = 0; i < arguments->count; i++) {
        const cli_option *option = arguments->items[i].option;
        const char *value = arguments->items[i].value;
        if (!option && !kernel)
            CLI_TRY(cli_check(session, gpnpu_sweep_add_model(session->sweep, value, error)));
        else if (option && option->recipient == CLI_FOR_SWEEP)
            CLI_TRY(cli_check_option(session,
                                     gpnpu_sweep_set(session->sweep, option->name, value, error),
                                     option->name));
    }
    if (cli_value(arguments, "regions"))
        CLI_TRY(cli_check(session, gpnpu_sweep_set(session->sweep, "details", "true", error)));
    CLI_TRY(cli_exclusive(arguments, "pareto", "minimize"));
    CLI_TRY(cli_exclusive(arguments, "pareto", "maximize"));
    if (cli_value(arguments, "slurm"))
        CLI_TRY(use_slurm(session, arguments));
    return cli_keep_pareto(session, arguments);
}

/* Shards that are told no store must not share the default one. */
static const char *store_path(char name[64], const cli_arguments *arguments)
{
    const char *shard = cli_value(arguments, "shard"), *inherited = getenv("GPNPU_DB");
    if (!shard || cli_value(arguments, "db") || (inherited && *inherited))
        return cli_store_path(arguments);
    snprintf(name, 64, "gpnpu.shard%ldof%ld.db", strtol(shard, NULL, 10),
             strtol(strchr(shard, '/') + 1, NULL, 10));
    return name;
}

static void print_notices(const gpnpu_run *const *runs, size_t count)
{
    const char *printed[MOST_NOTICES];
    size_t printed_count = 0;
    for (size_t run = 0; run < count; run++) {
        const char *notice;
        for (size_t i = 0;
             printed_count < MOST_NOTICES && (notice = gpnpu_run_notice(runs[run], i)); i++) {
            size_t same = 0;
            while (same < printed_count && strcmp(printed[same], notice) != 0)
                same++;
            if (same == printed_count)
                cli_note("%s", printed[printed_count++] = notice);
        }
    }
}

static bool is_data(gpnpu_format format)
{
    return format == GPNPU_JSON || format == GPNPU_CSV;
}

static int show_nearest(cli_session *session, gpnpu_format format, bool filtered)
{
    cli_note(filtered ? "no point meets --where"
                      : "no point has that figure, and is within its voltage curve");
    if (!filtered)
        return CLI_SUCCESS;
    CLI_TRY(cli_check(session, gpnpu_sweep_report_nearest(&session->text, session->sweep,
                                                          is_data(format) ? GPNPU_TEXT : format,
                                                          &session->error)));
    fputs(session->text, is_data(format) ? stderr : stdout);
    return CLI_SUCCESS;
}

static int show_results(cli_session *session, const cli_arguments *arguments, gpnpu_format format,
                        unsigned flags)
{
    gpnpu_error *error = &session->error;
    CLI_TRY(cli_check(session, gpnpu_sweep_select(&session->selection, session->sweep, error)));
    CLI_TRY(cli_keep_pareto(session, arguments));
    bool filtered = cli_value(arguments, "where");
    bool searched = cli_value(arguments, "minimize") || cli_value(arguments, "maximize");
    flags |= filtered && !searched ? GPNPU_REPORT_SMALLEST : 0;
    size_t count;
    const gpnpu_run *const *runs = gpnpu_selection_runs(session->selection, &count);
    gpnpu_status printed =
        count || !(filtered || searched) || is_data(format)
            ? gpnpu_selection_write(session->selection, format, flags, "-", error)
            : GPNPU_OK;
    int status = cli_reader_has_left() ? CLI_SUCCESS : cli_check(session, printed);
    print_notices(runs, count);
    if ((filtered || searched) && !count)
        CLI_TRY(show_nearest(session, format, filtered));
    if (searched && cli_value(arguments, "plot")) {
        gpnpu_selection_free(session->selection);
        CLI_TRY(
            cli_check(session, gpnpu_sweep_select_all(&session->selection, session->sweep, error)));
        runs = gpnpu_selection_runs(session->selection, &count);
    }
    CLI_TRY(cli_write_figures(session, arguments, runs, count));
    return status;
}

static int sweep(cli_session *session, const cli_arguments *arguments)
{
    gpnpu_format format;
    unsigned flags;
    CLI_TRY(cli_read_format(&format, &flags, arguments));
    if (flags & GPNPU_REPORT_REGIONS && format != GPNPU_CSV && format != GPNPU_JSON)
        return cli_refuse("a sweep's table has no regions; add --csv, or use --json");
    CLI_TRY(cli_prepare_figures(session, arguments));
    CLI_TRY(describe_sweep(session, arguments));
    char shard_store[64];
    int status = CLI_SUCCESS;
    const char *store = store_path(shard_store, arguments);
    CLI_TRY(cli_claim_results(session, arguments, store));
    CLI_TRY(cli_open_store(session, arguments, store, &status));

    cli_progress progress;
    cli_progress_begin(&progress);
    gpnpu_status outcome =
        gpnpu_sweep_run(session->sweep, session->hw, session->inputs, session->options,
                        session->store, cli_progress_update, &progress, &session->error);
    cli_meter_erase();
    if (outcome == GPNPU_ERR_INTERRUPTED)
        return cli_refuse("interrupted after %zu of %zu points%s", progress.done, progress.total,
                          session->store ? "; the same command resumes" : "");
    if (outcome != GPNPU_OK)
        status = cli_check(session, outcome);
    if (outcome != GPNPU_OK && !progress.done)
        return status;
    int shown = show_results(session, arguments, format, flags);
    cli_progress_summarize(&progress);
    CLI_TRY(status);
    CLI_TRY(shown);
    return progress.done && progress.failed == progress.done ? CLI_BAD_INPUT : CLI_SUCCESS;
}

const cli_command cli_sweep = {
    .name = "sweep",
    .operands = "MODEL... [OPTION]...",
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .offers = CLI_MODELS " *.trace *.cl *.c *.o *.npy",
    .summary = "Time models on every combination of hardware values",
    .details = "Each hardware option takes a list of values and ranges: 2MB,8MB or 1MB:16MB:x2\n"
               "or 8:64:+8. So do the precisions, --weight-block, --batch-size, --shape,\n"
               "--target-fps and the counts of tokens. Points that the store already has are not\n"
               "simulated again. A search gives only the best point that meets --where, and\n"
               "simulates few of the others.",
    .examples = "  gpnpu sweep zoo:resnet18 --ocm-size 1MB:16MB:x2 --ext-rd-bw 16,32,64,128\n"
                "  gpnpu sweep a.onnx b.onnx --product QC-N,QC-P,QC-U --where 'fps >= 500'\n"
                "  gpnpu sweep zoo:resnet18 --clock-freq-ghz 0.2:2:+0.1 --minimize energy_mj\n"
                "  gpnpu sweep model.elf --clock-freq-ghz 0.8:2:+0.2 --pareto fps,power_mw --csv\n",
    .groups = {{"Options", sweep_options},
               {NULL, cli_compile_options},
               {NULL, cli_timing_options},
               {NULL, cli_power_options},
               {"Generation", cli_generation_options},
               {"Kernel", kernel_options},
               {NULL, cli_launch_options},
               {"Cluster", slurm_options},
               {"Hardware", cli_hardware_options},
               {"Results", filter_options},
               {NULL, cli_format_options},
               {NULL, cli_store_options},
               {NULL, cli_storing_options},
               {"Figures", cli_sweep_figure_options}},
    .main = sweep,
};
