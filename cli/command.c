#include "cli/command.h"

#include <assert.h>
#include <string.h>

enum { MAX_NAME = 64 };

void cli_index_options(cli_option_index *index, const cli_command *command)
{
    index->command = command;
    index->count = 0;
    for (size_t i = 0; i < CLI_MAX_GROUPS; i++) {
        const cli_option *option = command->groups[i].options;
        for (; option && option->name; option++) {
            assert(index->count < CLI_MAX_OPTIONS);
            index->options[index->count] = option;
            index->names[index->count++] = option->name;
        }
    }
}

/* Spells the word's name as the tables do, and gives what follows it: nothing, or "=VALUE". */
static const char *read_name(char name[MAX_NAME], const char *word)
{
    const char *start = word + (word[1] == '-' ? 2 : 1);
    size_t length = strcspn(start, "=");
    snprintf(name, MAX_NAME, "%.*s", (int)length, start);
    for (char *underscore = name; (underscore = strchr(underscore, '_'));)
        *underscore = '-';
    return start + length;
}

const cli_option *cli_find_option(const cli_option_index *index, const char *word,
                                  const char **attached)
{
    char name[MAX_NAME];
    const char *rest = read_name(name, word);
    for (size_t i = 0; i < index->count; i++) {
        if (strcmp(name, index->names[i]) == 0) {
            *attached = *rest ? rest + 1 : NULL;
            return index->options[i];
        }
    }
    for (size_t i = 0; i < index->count; i++) {
        if (index->options[i]->letter == word[1]) {
            *attached = word[2] ? word + 2 + (word[2] == '=') : NULL;
            return index->options[i];
        }
    }
    return NULL;
}

static int refuse_unknown(const cli_option_index *index, const char *word)
{
    char name[MAX_NAME];
    int length = (int)(read_name(name, word) - word);
    const char *command = index->command->name;
    const char *nearest = gpnpu_nearest_name(name, index->names, index->count);
    if (nearest && strlen(name) > 1)
        return cli_refuse("%s has no option %.*s; did you mean --%s?", command, length, word,
                          nearest);
    return cli_refuse("%s has no option %.*s; see 'gpnpu %s --help'", command, length, word,
                      command);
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

bool cli_looks_like_option(const char *word)
{
    if (word[0] != '-' || !word[1])
        return false;
    bool is_negative_number = strchr("0123456789.", word[1]) || strcmp(word, "-inf") == 0;
    return !is_negative_number;
}

int cli_parse(cli_arguments *out, const cli_command *command, int count, char **words)
{
    cli_option_index index;
    cli_index_options(&index, command);
    bool only_operands = false;
    for (int i = 0; i < count; i++) {
        const char *word = words[i], *value = NULL;
        bool asks_for_help = strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
        if (only_operands || !cli_looks_like_option(word) ||
            (command->verbatim && !asks_for_help)) {
            out->items[out->count++] = (cli_argument){NULL, word};
            continue;
        }
        only_operands = strcmp(word, "--") == 0;
        out->wants_help = asks_for_help;
        if (out->wants_help)
            return CLI_SUCCESS;
        if (only_operands)
            continue;
        const cli_option *option = cli_find_option(&index, word, &value);
        if (!option)
            return refuse_unknown(&index, word);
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
