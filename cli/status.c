#include "cli/status.h"

#include <stdarg.h>
#include <stdio.h>

#include "cli/meter.h"

__attribute__((format(printf, 2, 0))) static void say(const char *start, const char *format,
                                                      va_list args)
{
    cli_meter_erase();
    fputs(start, stderr);
    vfprintf(stderr, format, args);
    fputs("\n", stderr);
}

int cli_refuse(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    say("gpnpu: ", format, args);
    va_end(args);
    return CLI_BAD_INPUT;
}

int cli_out_of_memory(void)
{
    cli_refuse("the host is out of memory");
    return CLI_HOST_FAILED;
}

void cli_note(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    say("gpnpu: note: ", format, args);
    va_end(args);
}
