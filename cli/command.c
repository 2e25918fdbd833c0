#include "cli/command.h"

#include <stdarg.h>
#include <string.h>

enum { MAX_OPTIONS = 128, MAX_NAME = 64, HELP_COLUMN = 30 };

int cli_refuse(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    fputs("gpnpu: ", stderr);
    vfprintf(stderr, format, args);
    fputs("\n", stderr);
    va_end(args);
    return CLI_BAD_INPUT;
}

typedef struct {
    const cli_command *command;
    const cli_option *options[MAX_OPTIONS];
    const char *names[MAX_OPTIONS];
    size_t count;
} option_index;

static void index_options(option_index *index, const cli_command *command)
{
    index->command = command;
    index->count = 0;
    for (size_t i = 0; i < CLI_MAX_GROUPS; i++) {
        const cli_option *option = command->groups[i].options;
        for (; option && option->name && index->count < MAX_OPTIONS; option++) {
            index->options[index->count] = option;
            index->names[index->count++] = option->name;
        }
    }
}

static void refuse_unknown(const option_index *index, const char *word, const char *name)
{
    const char *command = index->command->name;
    const char *nearest = gpnpu_nearest_name(name, index->names, index->count);
    int length = (int)strcspn(word, "=");
    if (nearest && strlen(name) > 1)
        cli_refuse("%s has no option %.*s; did you mean --%s?", command, length, word, nearest);
    else
        cli_refuse("%s has no option %.*s; see 'gpnpu %s --help'", command, length, word, command);
}

/* Takes "--name", "--name=VALUE", "-x" and "-xVALUE". NULL, with a message, for any other. */
static const cli_option *find_option(const option_index *index, const char *word,
                                     const char **attached)
{
    bool is_long = word[1] == '-';
    const char *start = word + 1 + is_long;
    size_t length = strcspn(start, "=");
    char name[MAX_NAME];
    snprintf(name, sizeof name, "%.*s", (int)length, start);
    for (char *underscore = name; (underscore = strchr(underscore, '_'));)
        *underscore = '-';
    for (size_t i = 0; i < index->count; i++) {
        if (strcmp(name, index->names[i]) == 0) {
            *attached = start[length] ? start + length + 1 : NULL;
            return index->options[i];
        }
    }
    for (size_t i = 0; i < index->count && !is_long; i++) {
        if (index->options[i]->letter == *start) {
            *attached = start[1] ? start + 1 + (start[1] == '=') : NULL;
            return index->options[i];
        }
    }
    refuse_unknown(index, word, name);
    return NULL;
}

static int check_operands(const cli_arguments *arguments, const cli_command *command)
{
    const char *extra = cli_operand(arguments, command->most_operands);
    if (extra)
        return cli_refuse("'%s' is one argument too many; usage: gpnpu %s %s", extra, command->name,
                          command->operands);
    if (command->least_operands && !cli_operand(arguments, command->least_operands - 1))
        return cli_refuse("an argument is missing; usage: gpnpu %s %s", command->name,
                          command->operands);
    return CLI_SUCCESS;
}

static bool is_negative_number(const char *word)
{
    return strchr("0123456789.", word[1]) || strcmp(word, "-inf") == 0;
}

int cli_parse(cli_arguments *out, const cli_command *command, int count, char **words)
{
    option_index index;
    index_options(&index, command);
    bool only_operands = false;
    for (int i = 0; i < count; i++) {
        const char *word = words[i], *value = NULL;
        if (only_operands || word[0] != '-' || !word[1] || is_negative_number(word) ||
            (command->verbatim && strcmp(word, "--help") != 0)) {
            out->items[out->count++] = (cli_argument){NULL, word};
            continue;
        }
        only_operands = strcmp(word, "--") == 0;
        out->wants_help = strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
        if (out->wants_help)
            return CLI_SUCCESS;
        if (only_operands)
            continue;
        const cli_option *option = find_option(&index, word, &value);
        if (!option)
            return CLI_BAD_INPUT;
        if (!option->value && value)
            return cli_refuse("--%s takes no value, but was given '%s'", option->name, value);
        if (option->value && !value && (i + 1 == count || strncmp(words[i + 1], "--", 2) == 0))
            return cli_refuse("%s needs a value: %s %s", word, word, option->value);
        if (!value)
            value = option->value ? words[++i] : "true";
        out->items[out->count++] = (cli_argument){option, value};
    }
    return check_operands(out, command);
}

bool cli_is(const cli_argument *argument, const char *name)
{
    return argument->option && strcmp(argument->option->name, name) == 0;
}

const char *cli_value(const cli_arguments *arguments, const char *name)
{
    for (size_t i = arguments->count; i-- > 0;)
        if (cli_is(&arguments->items[i], name))
            return arguments->items[i].value;
    return NULL;
}

const char *cli_operand(const cli_arguments *arguments, size_t index)
{
    for (size_t i = 0; i < arguments->count; i++)
        if (!arguments->items[i].option && index-- == 0)
            return arguments->items[i].value;
    return NULL;
}

int cli_exclusive(const cli_arguments *arguments, const char *first, const char *second)
{
    if (cli_value(arguments, first) && cli_value(arguments, second))
        return cli_refuse("--%s and --%s cannot be used together; choose one", first, second);
    return CLI_SUCCESS;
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
