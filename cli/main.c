#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "cli/console.h"
#include "cli/session.h"

static const cli_command *const commands[] = {
    &cli_run,     &cli_compile, &cli_replay, &cli_sweep,  &cli_report,   &cli_plot,
    &cli_view,    &cli_diff,    &cli_merge,  &cli_delete, &cli_validate, &cli_quantize,
    &cli_analyze, &cli_zoo,     &cli_hw,     &cli_cc,     &cli_as,       &cli_ld,
    &cli_objdump, &cli_exec,    &cli_launch, &cli_serve};
enum { COMMANDS = sizeof commands / sizeof(const cli_command *) };

static void print_overview(FILE *out)
{
    fputs("Usage: gpnpu COMMAND [ARGUMENT]...\n\n"
          "A cycle-level simulator and profiler for general-purpose NPUs.\n\nCommands:\n",
          out);
    for (size_t i = 0; i < COMMANDS; i++)
        fprintf(out, "  %-9s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\nExamples:\n"
          "  gpnpu run zoo:resnet18\n"
          "  gpnpu run model.onnx --product QC-P --ocm-size 4MB\n\n"
          "'gpnpu COMMAND --help' lists a command's options.\n"
          "'gpnpu --version' prints the version.\n"
          "Exit status: 0 success, 1 a comparison failed, 2 bad or unsupported input,\n"
          "3 the simulated program faulted, 4 the host failed.\n",
          out);
}

/* NULL, with a message, if there is none. */
static const cli_command *find_command(const char *name)
{
    const char *names[COMMANDS];
    for (size_t i = 0; i < COMMANDS; i++) {
        names[i] = commands[i]->name;
        if (strcmp(name, names[i]) == 0)
            return commands[i];
    }
    const char *nearest = gpnpu_nearest_name(name, names, COMMANDS);
    if (strpbrk(name, ".:"))
        cli_refuse("there is no command '%s'; did you mean 'gpnpu run %s'?", name, name);
    else if (nearest)
        cli_refuse("there is no command '%s'; did you mean '%s'?", name, nearest);
    else
        cli_refuse("there is no command '%s'; see 'gpnpu --help'", name);
    return NULL;
}

static int run_command(const cli_command *command, int count, char **words)
{
    cli_arguments arguments = {.items = calloc((size_t)count + 1, sizeof(cli_argument))};
    if (!arguments.items) {
        cli_refuse("the host is out of memory");
        return CLI_HOST_FAILED;
    }
    int status = cli_parse(&arguments, command, count, words);
    if (arguments.wants_help) {
        cli_print_help(stdout, command);
    } else if (status == CLI_SUCCESS) {
        cli_session session = {0};
        status = command->main(&session, &arguments);
        cli_session_free(&session);
    }
    free(arguments.items);
    return status;
}

static int dispatch(int count, char **words)
{
    if (count < 1) {
        print_overview(stderr);
        return CLI_BAD_INPUT;
    }
    if (strcmp(words[0], "--version") == 0) {
        printf("gpnpu %s\n", gpnpu_version());
        return CLI_SUCCESS;
    }
    bool help = !strcmp(words[0], "--help") || !strcmp(words[0], "-h") || !strcmp(words[0], "help");
    if (help && count == 1) {
        print_overview(stdout);
        return CLI_SUCCESS;
    }
    const cli_command *command = find_command(words[help]);
    if (!command)
        return CLI_BAD_INPUT;
    if (!help)
        return run_command(command, count - 1, words + 1);
    cli_print_help(stdout, command);
    return CLI_SUCCESS;
}

int main(int argc, char **argv)
{
    /* A file-size limit is then an error to report, like a full disk. */
    signal(SIGXFSZ, SIG_IGN);
    int status = dispatch(argc - 1, argv + 1);
    cli_end_if_interrupted();
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    cli_refuse("cannot write to standard output: %s", strerror(errno));
    return CLI_HOST_FAILED;
}
