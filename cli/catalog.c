#include "cli/catalog.h"

#include <string.h>

extern const cli_command cli_run, cli_generate, cli_compile, cli_report, cli_zoo, cli_hw,
    cli_objdump;
extern const cli_command cli_replay, cli_sweep, cli_diff, cli_delete, cli_merge;
extern const cli_command cli_quantize, cli_validate, cli_analyze, cli_fit;
extern const cli_command cli_plot, cli_view;
extern const cli_command cli_serve;
extern const cli_command cli_cc, cli_as, cli_ld, cli_exec, cli_launch;

const cli_command *const cli_commands[] = {
    &cli_run,  &cli_generate, &cli_compile, &cli_replay, &cli_sweep,    &cli_report,   &cli_plot,
    &cli_view, &cli_diff,     &cli_merge,   &cli_delete, &cli_validate, &cli_quantize, &cli_analyze,
    &cli_zoo,  &cli_hw,       &cli_fit,     &cli_cc,     &cli_as,       &cli_ld,       &cli_objdump,
    &cli_exec, &cli_launch,   &cli_serve,   NULL};
enum { COMMANDS = sizeof cli_commands / sizeof(const cli_command *) - 1 };

const cli_command *cli_command_named(const char *name)
{
    for (size_t i = 0; i < COMMANDS; i++)
        if (strcmp(name, cli_commands[i]->name) == 0)
            return cli_commands[i];
    return NULL;
}

int cli_refuse_command(const char *name)
{
    if (strpbrk(name, ".:"))
        return cli_refuse("there is no command '%s'; did you mean 'gpnpu run %s'?", name, name);
    const char *names[COMMANDS];
    for (size_t i = 0; i < COMMANDS; i++)
        names[i] = cli_commands[i]->name;
    const char *nearest = gpnpu_nearest_name(name, names, COMMANDS);
    if (nearest)
        return cli_refuse("there is no command '%s'; did you mean '%s'?", name, nearest);
    return cli_refuse("there is no command '%s'; see 'gpnpu --help'", name);
}
