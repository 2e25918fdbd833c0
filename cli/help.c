#include "cli/help.h"

#include "cli/catalog.h"

enum { HELP_COLUMN = 30 };

const char cli_purpose[] = "A cycle-level simulator and profiler for general-purpose NPUs";

const char cli_first_examples[] = "  gpnpu run zoo:resnet18\n"
                                  "  gpnpu run model.onnx --product QC-P --ocm-size 4MB\n"
                                  "  gpnpu sweep zoo:resnet18 --ocm-size 1MB:16MB:x2\n";

const cli_definition cli_program_options[] = {
    {"--help", "Print a summary; after a command, its options and examples"},
    {"--version", "Print the version"},
    {"--manual", "Print the manual page, for 'man -l -'"},
    {0},
};

const cli_definition cli_exit_statuses[] = {
    {"0", "Success"},
    {"1", "A comparison failed"},
    {"2", "Bad or unsupported input"},
    {"3", "The simulated program faulted"},
    {"4", "The host failed: disk, memory or network"},
    {0},
};

static void print_definitions(FILE *out, const char *title, const cli_definition *list)
{
    fprintf(out, "\n%s:\n", title);
    for (; list->term; list++)
        fprintf(out, "  %-9s %s\n", list->term, list->meaning);
}

void cli_print_overview(FILE *out)
{
    fprintf(out, "Usage: gpnpu COMMAND [ARGUMENT]...\n\n%s.\n\nCommands:\n", cli_purpose);
    for (const cli_command *const *command = cli_commands; *command; command++)
        fprintf(out, "  %-9s %s\n", (*command)->name, (*command)->summary);
    print_definitions(out, "Options", cli_program_options);
    print_definitions(out, "Exit status", cli_exit_statuses);
    fprintf(out, "\nExamples:\n%s", cli_first_examples);
}

static void print_option(FILE *out, const cli_option *option)
{
    int width = option->letter ? fprintf(out, "  -%c, ", option->letter) : fprintf(out, "      ");
    width += fprintf(out, "--%s %s", option->name, option->value ? option->value : "");
    if (width >= HELP_COLUMN) {
        fputs("\n", out);
        width = 0;
    }
    fprintf(out, "%*s%s\n", HELP_COLUMN - width, "", option->help);
}

void cli_print_help(FILE *out, const cli_command *command)
{
    fprintf(out, "Usage: gpnpu %s %s\n\n%s.\n", command->name, command->operands, command->summary);
    if (command->details)
        fprintf(out, "%s\n", command->details);
    for (size_t i = 0; i < CLI_MAX_GROUPS && command->groups[i].options; i++) {
        if (command->groups[i].title)
            fprintf(out, "\n%s:\n", command->groups[i].title);
        for (const cli_option *option = command->groups[i].options; option->name; option++)
            print_option(out, option);
    }
    fprintf(out, "\nExamples:\n%s", command->examples);
}
