#include "cli/destination.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/status.h"

bool cli_same_file(const char *first, const char *second)
{
    struct stat a, b;
    return stat(first, &a) == 0 && stat(second, &b) == 0 && S_ISREG(b.st_mode) &&
           a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

bool cli_is_standard_output(const char *path)
{
    return strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0;
}

int cli_check_destination(const char *path, bool binary, const char *source)
{
    if (binary && cli_is_standard_output(path) && isatty(STDOUT_FILENO))
        return cli_refuse("-o %s would write binary data to the terminal; name a file", path);
    if (source && cli_same_file(source, path))
        return cli_refuse("-o %s would replace the model itself; name another file", path);
    return CLI_SUCCESS;
}
