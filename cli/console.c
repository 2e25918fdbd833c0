#include "cli/console.h"

#include <signal.h>
#include <sys/time.h>

enum { GRACE_MICROSECONDS = 300000 };

static volatile sig_atomic_t interrupted, grace_seconds;

static void end_now(int number)
{
    (void)number;
    signal(SIGINT, SIG_DFL);
    raise(SIGINT);
}

static void note_interrupt(int number)
{
    (void)number;
    struct itimerval grace = {.it_value = {grace_seconds, GRACE_MICROSECONDS}};
    if (!interrupted)
        setitimer(ITIMER_REAL, &grace, NULL);
    interrupted = 1;
}

static int is_interrupted(void *user)
{
    (void)user;
    return interrupted;
}

static void print(void *output, int stream, const char *bytes, size_t size)
{
    FILE *out = stream == GPNPU_STDOUT ? output : stderr;
    fwrite(bytes, 1, size, out);
    fflush(out);
}

void cli_attach_console(gpnpu_options *options, FILE *output)
{
    gpnpu_options_set_printer(options, print, output);
    gpnpu_options_set_interrupt(options, is_interrupted, NULL);
    struct sigaction before;
    if (sigaction(SIGINT, NULL, &before) != 0 || before.sa_handler == SIG_IGN)
        return;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = end_now}, NULL);
    sigaction(SIGINT, &(struct sigaction){.sa_handler = note_interrupt, .sa_flags = SA_RESTART},
              NULL);
}

int cli_was_interrupted(void)
{
    return is_interrupted(NULL);
}

void cli_extend_grace(int seconds)
{
    grace_seconds = seconds;
}

void cli_end_if_interrupted(void)
{
    if (!interrupted)
        return;
    fflush(stdout);
    end_now(SIGINT);
}
