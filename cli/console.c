#include "cli/console.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

#include "cli/meter.h"

enum { GRACE_MICROSECONDS = 300000 };

static volatile sig_atomic_t interruption, grace_seconds, reader_left;

static void end_by(int number)
{
    signal(number, SIG_DFL);
    raise(number);
}

static void end_now(int number)
{
    (void)number;
    end_by(interruption ? interruption : SIGALRM);
}

static void note_interrupt(int number)
{
    if (interruption)
        return;
    interruption = number;
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {grace_seconds, GRACE_MICROSECONDS}},
              NULL);
}

static void note_broken_pipe(int number)
{
    (void)number;
    reader_left = 1;
}

/* One that the caller ignores, as nohup does, stays ignored. */
static void catch_signal(int number, void (*handler)(int))
{
    struct sigaction before;
    if (sigaction(number, NULL, &before) == 0 && before.sa_handler != SIG_IGN)
        sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_RESTART}, NULL);
}

static int is_interrupted(void *user)
{
    (void)user;
    return interruption != 0;
}

static void print(void *output, int stream, const char *bytes, size_t size)
{
    FILE *out = stream == GPNPU_STDOUT ? output : stderr;
    if (reader_left && ferror(out))
        return;
    cli_meter_erase();
    fwrite(bytes, 1, size, out);
    fflush(out);
}

static void show_progress(void *user, const gpnpu_progress *progress)
{
    (void)user;
    cli_meter_show(progress, 0, "");
}

void cli_reserve_standard_streams(void)
{
    /* Opened the wrong way round, so that using one still fails. */
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY);
}

void cli_attach_console(gpnpu_options *options, FILE *output)
{
    gpnpu_options_set_printer(options, print, output);
    gpnpu_options_set_interrupt(options, is_interrupted, NULL);
    gpnpu_options_set_progress(options, show_progress, NULL);
    cli_meter_start(1);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = end_now}, NULL);
    catch_signal(SIGINT, note_interrupt);
    catch_signal(SIGTERM, note_interrupt);
    catch_signal(SIGHUP, note_interrupt);
}

int cli_was_interrupted(void)
{
    return is_interrupted(NULL);
}

void cli_extend_grace(int seconds)
{
    grace_seconds = seconds;
}

void cli_heed_only_ctrl_c(void)
{
    catch_signal(SIGTERM, SIG_DFL);
    catch_signal(SIGHUP, SIG_DFL);
}

void cli_outlive_reader(void)
{
    catch_signal(SIGPIPE, note_broken_pipe);
}

bool cli_reader_has_left(void)
{
    return reader_left;
}

void cli_end_if_interrupted(void)
{
    if (!interruption)
        return;
    fflush(stdout);
    end_by(interruption);
}
