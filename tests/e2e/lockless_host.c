/* Preloaded, it refuses locks with the error REFUSAL on files whose path contains WITHIN. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int fcntl64(int fd, int command, ...)
{
    va_list rest;
    va_start(rest, command);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    char link[64], path[4096] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if ((command == F_SETLK || command == F_GETLK) && readlink(link, path, sizeof path - 1) > 0 &&
        strstr(path, WITHIN)) {
        errno = REFUSAL;
        return -1;
    }
    return (int)syscall(SYS_fcntl, fd, command, argument);
}
