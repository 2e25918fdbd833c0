#include "cli/settings.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/console.h"
#include "cli/model_options.h"

const cli_option cli_hardware_options[] = {
    {"hw", 0, "FILE.json", "Read the hardware from a file; flags override it", CLI_FOR_COMMAND},
    {"product", 0, "NAME", "QC-N (8x8 PEs), QC-P (16x16) or QC-U (32x32)", CLI_FOR_COMMAND,
     "QC-N QC-P QC-U"},
    {"array-size", 0, "N", "N x N PEs, in place of the product's", CLI_FOR_HARDWARE,
     "4 8 16 32 64"},
    {"macs-per-pe", 0, "N", "int8 MACs of one PE in a cycle", CLI_FOR_HARDWARE, "4 8 16 32 64"},
    {"lrm-size", 0, "SIZE", "Local memory of one PE, such as 4kB", CLI_FOR_HARDWARE},
    {"ocm-size", 0, "SIZE", "On-chip memory, such as 16MB", CLI_FOR_HARDWARE},
    {"ext-rd-bw", 0, "RATE", "External read bandwidth, such as 128GBps", CLI_FOR_HARDWARE},
    {"ext-wr-bw", 0, "RATE", "External write bandwidth", CLI_FOR_HARDWARE},
    {"ext-bw", 0, "RATE", "One external bus for both reads and writes", CLI_FOR_HARDWARE},
    {"ext-background-bw", 0, "RATE", "External traffic of the chip's other masters",
     CLI_FOR_HARDWARE},
    {"ext-latency", 0, "TIME", "External latency, such as 100ns", CLI_FOR_HARDWARE},
    {"clock-freq-ghz", 0, "GHZ", "Clock frequency", CLI_FOR_HARDWARE},
    {"num-cores", 0, "N", "Cores, from 1 to 16", CLI_FOR_HARDWARE, "1 2 3 4 6 8 12 16"},
    {"process-node", 0, "NODE", "For power and area, from 28nm to 2nm", CLI_FOR_HARDWARE,
     "2nm 3nm 4nm 5nm 6nm 7nm 8nm 12nm 16nm 22nm 28nm"},
    {"dram", 0, "NAME", "A preset such as lpddr5-6400 or hbm3, or FILE.json", CLI_FOR_HARDWARE,
     "lpddr4-3200 lpddr4-3200-x16 lpddr5-6400 lpddr5x-8533 ddr4-2400 hbm2e hbm3 none *.json"},
    {"dram-channels", 0, "N", "Channels of that DRAM; default 1, or an HBM stack",
     CLI_FOR_HARDWARE},
    {"set", 0, "KEY=VALUE", "Any parameter that 'gpnpu hw' lists", CLI_FOR_COMMAND, "@parameters"},
    {0},
};

const cli_option cli_compile_options[] = {
    CLI_PORT_OPTIONS,
    CLI_CONVERSION_OPTIONS,
    CLI_CUSTOM_OPTIONS,
    {"steady-state", 0, NULL, "Report a later frame, with weights kept in OCM", CLI_FOR_LIBRARY},
    {"one-plan", 0, NULL, "Use all of the hardware; try no other plan", CLI_FOR_LIBRARY},
    {"disable-prefetch", 0, NULL, "Load weights only when their region starts", CLI_FOR_LIBRARY},
    CLI_IMAGE_OPTIONS,
    {0},
};

const cli_option cli_format_options[] = {
    {"json", 0, NULL, "Print one JSON value", CLI_FOR_COMMAND},
    {"csv", 0, NULL, "Print a row for each run", CLI_FOR_COMMAND},
    {"no-header", 0, NULL, "With --csv, leave the header out", CLI_FOR_COMMAND},
    {"markdown", 0, NULL, "Print Markdown", CLI_FOR_COMMAND},
    {"regions", 0, NULL, "Show every region; with --csv, a row for each", CLI_FOR_COMMAND},
    {0},
};

const cli_option cli_table_options[] = {
    {"json", 0, NULL, "Print one JSON value", CLI_FOR_COMMAND},
    {"markdown", 0, NULL, "Print Markdown", CLI_FOR_COMMAND},
    {0},
};

static int set_hardware(cli_session *session, const cli_argument *argument, const char *key,
                        const char *value)
{
    gpnpu_status status = gpnpu_hw_set(session->hw, key, value, &session->error);
    return cli_check_option(session, status, argument->option->name);
}

static int set_by_key(cli_session *session, const cli_argument *argument, cli_hardware_taker *take)
{
    const char *equals = strchr(argument->value, '=');
    if (!equals)
        return cli_refuse("--set: found '%s'; expected KEY=VALUE, such as branch_penalty=2",
                          argument->value);
    char key[128];
    snprintf(key, sizeof key, "%.*s", (int)(equals - argument->value), argument->value);
    return take(session, argument, key, equals + 1);
}

/* In whatever order they were typed: files, then the product, then single parameters. */
int cli_walk_hardware(cli_session *session, const cli_arguments *arguments,
                      cli_hardware_taker *take)
{
    const cli_argument *first = arguments->items, *end = first + arguments->count;
    CLI_TRY(cli_check(session, gpnpu_hw_create(&session->hw, &session->error)));
    for (const cli_argument *each = first; each < end; each++)
        if (cli_is(each, "hw"))
            CLI_TRY(cli_check(session, gpnpu_hw_load(session->hw, each->value, &session->error)));
    for (const cli_argument *each = first; each < end; each++)
        if (cli_is(each, "product"))
            CLI_TRY(take(session, each, "product", each->value));
    for (const cli_argument *each = first; each < end; each++) {
        if (cli_is(each, "set"))
            CLI_TRY(set_by_key(session, each, take));
        else if (each->option && each->option->recipient == CLI_FOR_HARDWARE)
            CLI_TRY(take(session, each, each->option->name, each->value));
    }
    return CLI_SUCCESS;
}

int cli_read_hardware(cli_session *session, const cli_arguments *arguments)
{
    return cli_walk_hardware(session, arguments, set_hardware);
}

int cli_read_options(cli_session *session, const cli_arguments *arguments)
{
    static const char variable[] = "GPNPU_HOST_KERNELS";
    gpnpu_error *error = &session->error;
    CLI_TRY(cli_check(session, gpnpu_options_create(&session->options, error)));
    bool is_data = cli_value(arguments, "json") || cli_value(arguments, "csv");
    cli_attach_console(session->options, is_data ? stderr : stdout);
    const char *kernels = getenv(variable);
    if (kernels && *kernels)
        CLI_TRY(cli_check_from(session,
                               gpnpu_options_set(session->options, "host_kernels", kernels, error),
                               "$", variable));
    for (size_t i = 0; i < arguments->count; i++) {
        const cli_option *option = arguments->items[i].option;
        if (!option || option->recipient != CLI_FOR_LIBRARY)
            continue;
        const char *value = arguments->items[i].value;
        bool is_axis =
            session->sweep && gpnpu_sweep_can_vary_option(option->name) && strpbrk(value, ",:");
        gpnpu_status status = is_axis
                                  ? gpnpu_sweep_vary(session->sweep, option->name, value, error)
                                  : gpnpu_options_set(session->options, option->name, value, error);
        CLI_TRY(cli_check_option(session, status, option->name));
    }
    return CLI_SUCCESS;
}

/* Names and paths may both hold '=', so the split is where a file is found. NULL for no name. */
static const char *split_before_file(const char *text)
{
    if (access(text, F_OK) == 0)
        return NULL;
    for (const char *equals = text; (equals = strchr(equals, '=')); equals++)
        if (access(equals + 1, F_OK) == 0)
            return equals;
    return strchr(text, '=');
}

static int add_input(cli_session *session, const char *text, bool is_shape)
{
    const char *equals = is_shape ? strrchr(text, '=') : split_before_file(text);
    char *name = equals ? strndup(text, (size_t)(equals - text)) : NULL;
    if (equals && !name)
        return cli_out_of_memory();
    gpnpu_status status = (is_shape ? gpnpu_inputs_add_shape : gpnpu_inputs_add_file)(
        session->inputs, name, equals ? equals + 1 : text, &session->error);
    free(name);
    return cli_check_from(session, status, "", is_shape ? "--shape" : "");
}

/* Shapes without names go by their order, so if one is a list, all are axes. */
static bool varies_shapes(const cli_session *session, const cli_arguments *arguments)
{
    for (size_t i = 0; session->sweep && i < arguments->count; i++)
        if (cli_is(&arguments->items[i], "shape") && strpbrk(arguments->items[i].value, ",:"))
            return true;
    return false;
}

int cli_read_options_and_inputs(cli_session *session, const cli_arguments *arguments)
{
    CLI_TRY(cli_read_options(session, arguments));
    CLI_TRY(cli_check(session, gpnpu_inputs_create(&session->inputs, &session->error)));
    for (size_t i = 0; i < arguments->count; i++) {
        const cli_argument *argument = &arguments->items[i];
        if (cli_is(argument, "shape") && varies_shapes(session, arguments))
            CLI_TRY(cli_check_option(
                session,
                gpnpu_sweep_vary(session->sweep, "shape", argument->value, &session->error),
                "shape"));
        else if (cli_is(argument, "input") || cli_is(argument, "shape"))
            CLI_TRY(add_input(session, argument->value, cli_is(argument, "shape")));
        if (argument->option && argument->option->recipient == CLI_FOR_INPUTS)
            CLI_TRY(cli_check_option(session,
                                     gpnpu_inputs_set(session->inputs, argument->option->name,
                                                      argument->value, &session->error),
                                     argument->option->name));
    }
    return CLI_SUCCESS;
}

int cli_read_settings(cli_session *session, const cli_arguments *arguments)
{
    CLI_TRY(cli_read_hardware(session, arguments));
    return cli_read_options_and_inputs(session, arguments);
}

int cli_open_model(cli_session *session, const cli_arguments *arguments)
{
    /* First, so that an input that is no tensor is refused by name, and not for what its file
     * holds. */
    const char *source = cli_operand(arguments, 0);
    CLI_TRY(cli_check(session, gpnpu_model_open(&session->model, source, &session->error)));
    return cli_read_settings(session, arguments);
}

int cli_run_model(cli_session *session)
{
    return cli_check(session, gpnpu_model_run(&session->run, session->model, session->hw,
                                              session->inputs, session->options, &session->error));
}

int cli_read_format(gpnpu_format *format, unsigned *flags, const cli_arguments *arguments)
{
    static const char *const names[] = {
        [GPNPU_MARKDOWN] = "markdown", [GPNPU_JSON] = "json", [GPNPU_CSV] = "csv"};
    *format = GPNPU_TEXT;
    for (gpnpu_format each = GPNPU_MARKDOWN; each <= GPNPU_CSV; each++) {
        if (!cli_value(arguments, names[each]))
            continue;
        if (*format != GPNPU_TEXT)
            return cli_exclusive(arguments, names[*format], names[each]);
        *format = each;
    }
    bool no_header = cli_value(arguments, "no-header");
    if (no_header && *format != GPNPU_CSV)
        return cli_refuse("--no-header is for --csv");
    *flags = (no_header ? GPNPU_REPORT_NO_HEADER : 0) |
             (cli_value(arguments, "regions") ? GPNPU_REPORT_REGIONS : 0);
    return CLI_SUCCESS;
}
