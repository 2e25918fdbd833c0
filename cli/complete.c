/* What may follow on a command line, for the shell's completion. */
#include <string.h>
#include <strings.h>

#include "cli/catalog.h"
#include "cli/help.h"

enum { MAX_WORD = 128 };

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* The first line of the answer: all of `word` that is before `typed`. */
static void keep(const char *word, const char *typed)
{
    printf("%.*s\n", (int)(typed - word), word);
}

static void offer(const char *typed, const char *word)
{
    if (strncasecmp(word, typed, strlen(typed)) == 0)
        puts(word);
}

static void offer_parts(const char *typed, const char *before, const char *name, size_t length,
                        const char *after)
{
    char word[MAX_WORD];
    snprintf(word, sizeof word, "%s%.*s%s", before, (int)length, name, after);
    offer(typed, word);
}

/* Offers the name that follows each `mark` in one of the library's texts, and frees the text. */
static void offer_marked(const char *typed, char *text, const char *mark, const char *before,
                         const char *after)
{
    for (const char *next = text; next && (next = strstr(next, mark));) {
        next += strlen(mark);
        offer_parts(typed, before, next, strcspn(next, "\" \n"), after);
    }
    gpnpu_text_free(text);
}

/* With no runs, a CSV report is its header. */
static void offer_columns(const char *typed)
{
    char *header = NULL;
    gpnpu_report(&header, NULL, 0, GPNPU_CSV, 0, NULL);
    for (const char *next = header; next && *next; next += strspn(next, ",\r\n")) {
        size_t length = strcspn(next, ",\r\n");
        offer_parts(typed, "", next, length, "");
        next += length;
    }
    gpnpu_text_free(header);
}

static void offer_from_library(const char *typed, const char *list)
{
    char *text = NULL;
    if (starts_with(list, "@columns")) {
        offer_columns(typed);
    } else if (starts_with(list, "@parameters")) {
        gpnpu_hw_describe(&text, NULL, GPNPU_JSON, NULL);
        offer_marked(typed, text, "\n  \"", "", "=");
    } else {
        gpnpu_zoo_describe(&text, GPNPU_JSON, NULL);
        offer_marked(typed, text, "\"name\": \"", starts_with(list, "@models") ? "zoo:" : "", "");
    }
}

static void offer_all(const char *typed, const char *offers)
{
    for (const char *next = offers; next && *next; next += strspn(next, " ")) {
        size_t length = strcspn(next, " ");
        if (*next == '@')
            offer_from_library(typed, next);
        else
            offer_parts(*next == '*' ? "" : typed, "", next, length, "");
        next += length;
    }
}

static const char *offers_of(const cli_option *option)
{
    static const char *const by_value[][2] = {{"FILE.json", "*.json"},
                                              {"FILE", "*"},
                                              {"PATH", "*"},
                                              {"DIR", "*/"},
                                              {"COLUMN", "@columns"}};
    for (size_t i = 0; !option->offers && i < sizeof by_value / sizeof *by_value; i++)
        if (strstr(option->value, by_value[i][0]))
            return by_value[i][1];
    return option->offers;
}

/* `value` is the end of `word`, or all of it. */
static void complete_value(const cli_option_index *index, const cli_option *option,
                           const char *word, const char *value)
{
    const char *equals = strchr(value, '=');
    if (equals && strcmp(option->name, "set") == 0) {
        char flag[MAX_WORD];
        const char *ignored;
        snprintf(flag, sizeof flag, "--%.*s", (int)(equals - value), value);
        option = cli_find_option(index, flag, &ignored);
        value = equals + 1;
    } else if (equals && starts_with(option->value, "[NAME=]")) {
        value = equals + 1;
    }
    const char *offers = option && option->value ? offers_of(option) : NULL;
    const char *comma = strrchr(value, ',');
    if (comma && offers && *offers != '*')
        value = comma + 1;
    keep(word, value);
    offer_all(value, offers);
}

static void offer_options(const cli_option_index *index, const char *typed)
{
    offer(typed, "--help");
    for (size_t i = 0; i < index->count; i++)
        offer_parts(typed, "--", index->names[i], strlen(index->names[i]), "");
}

/* The words are those between the command's name and `typed`. */
static void complete_argument(const cli_command *command, int count, char **words,
                              const char *typed)
{
    cli_option_index index;
    cli_index_options(&index, command);
    const cli_option *option;
    const char *attached = NULL;
    bool only_operands = false;
    size_t operands = 0;
    for (int i = 0; i < count; i++) {
        if (only_operands || !cli_looks_like_option(words[i])) {
            operands++;
            continue;
        }
        only_operands = strcmp(words[i], "--") == 0;
        option = cli_find_option(&index, words[i], &attached);
        if (option && option->value && !attached && ++i == count) {
            complete_value(&index, option, typed, typed);
            return;
        }
    }
    bool is_option = !only_operands && cli_looks_like_option(typed);
    option = is_option ? cli_find_option(&index, typed, &attached) : NULL;
    if (option && option->value && attached) {
        complete_value(&index, option, typed, attached);
        return;
    }
    keep(typed, typed);
    if (!only_operands && (*typed == '-' || operands >= command->most_operands))
        offer_options(&index, typed);
    else if (operands < command->most_operands)
        offer_all(typed, command->offers);
}

void cli_print_completions(int count, char **words)
{
    const char *typed = words[count - 1];
    const cli_command *command = count > 1 ? cli_command_named(words[0]) : NULL;
    if (command) {
        complete_argument(command, count - 2, words + 1, typed);
        return;
    }
    keep(typed, typed);
    if (count == 1 && *typed == '-') {
        for (const cli_definition *option = cli_program_options; option->term; option++)
            offer(typed, option->term);
    } else if (count == 1 || (count == 2 && strcmp(words[0], "help") == 0)) {
        for (const cli_command *const *each = cli_commands; *each; each++)
            offer(typed, (*each)->name);
    }
}
