/* Where text for the user goes, since the library prints nothing itself. */
#ifndef NPU_BASE_CONSOLE_H
#define NPU_BASE_CONSOLE_H

#include <stddef.h>

/* Takes what a program writes to stream 1 or 2. */
typedef struct {
    void (*write)(void *user, int stream, const char *bytes, size_t size);
    void *user;
} npu_console;

#endif
