/* Refusing a place to write at which something would be lost. */
#ifndef CLI_DESTINATION_H
#define CLI_DESTINATION_H

#include <stdbool.h>

/* Whether both name one regular file. */
bool cli_same_file(const char *first, const char *second);

bool cli_is_standard_output(const char *path);

/* Refuses to write binary data to a terminal, or anything over the file being read. */
int cli_check_destination(const char *path, bool binary, const char *source);

#endif
