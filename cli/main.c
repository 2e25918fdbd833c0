#include <errno.h>
#include <signal.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "cli/catalog.h"
#include "cli/console.h"
#include "cli/heap.h"
#include "cli/help.h"
#include "cli/session.h"

static int run_command(const cli_command *command, int count, char **words)
{
    cli_arguments arguments = {.items = calloc((size_t)count + 1, sizeof(cli_argument))};
    if (!arguments.items)
        return cli_out_of_memory();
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
        cli_print_overview(stderr);
        return CLI_BAD_INPUT;
    }
    if (strcmp(words[0], "--version") == 0) {
        printf("gpnpu %s\n", gpnpu_version());
        return CLI_SUCCESS;
    }
    if (strcmp(words[0], "--manual") == 0) {
        cli_print_manual(stdout);
        return CLI_SUCCESS;
    }
    if (strcmp(words[0], "--complete") == 0 && count > 1) {
        cli_print_completions(count - 1, words + 1);
        return CLI_SUCCESS;
    }
    bool help = !strcmp(words[0], "--help") || !strcmp(words[0], "-h") || !strcmp(words[0], "help");
    if (help && count == 1) {
        cli_print_overview(stdout);
        return CLI_SUCCESS;
    }
    const cli_command *command = cli_command_named(words[help]);
    if (!command)
        return cli_refuse_command(words[help]);
    if (!help)
        return run_command(command, count - 1, words + 1);
    cli_print_help(stdout, command);
    return CLI_SUCCESS;
}

/* Twice what the planner's and the search's frames take together. */
enum { STACK_BYTES = 768 << 10 };

__attribute__((noinline)) static void grow_stack(void)
{
    volatile char frame[STACK_BYTES];
    frame[0] = 0;
    (void)frame[0];
}

/* A stack that cannot grow for want of address space kills the process. So under such a limit it
 * takes its room first, and what runs out later is an allocation, which can be reported. */
static bool reserve_stack(void)
{
    struct rlimit space, stack;
    if (getrlimit(RLIMIT_AS, &space) || space.rlim_cur == RLIM_INFINITY ||
        getrlimit(RLIMIT_STACK, &stack) || stack.rlim_cur < 2 * (rlim_t)STACK_BYTES)
        return true;
    void *room = mmap(NULL, STACK_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED)
        return false;
    munmap(room, STACK_BYTES);
    grow_stack();
    return true;
}

int main(int argc, char **argv)
{
    cli_prepare_heap();
    cli_reserve_standard_streams();
    if (!reserve_stack())
        return cli_out_of_memory();
    /* A file-size limit is then an error to report, like a full disk. */
    signal(SIGXFSZ, SIG_IGN);
    /* Counting its memory costs SQLite a lock at each allocation. The setting is for a whole
     * process, so the library leaves it alone. */
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
    int status = dispatch(argc - 1, argv + 1);
    cli_end_if_interrupted();
    if ((fflush(stdout) == 0 && !ferror(stdout)) || cli_reader_has_left())
        return status;
    cli_refuse("cannot write to standard output: %s", strerror(errno));
    return CLI_HOST_FAILED;
}
