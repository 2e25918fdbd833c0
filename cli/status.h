/* Exit statuses, and the messages that go with them. */
#ifndef CLI_STATUS_H
#define CLI_STATUS_H

enum { CLI_SUCCESS = 0, CLI_DIFFERENT = 1, CLI_BAD_INPUT = 2, CLI_FAULT = 3, CLI_HOST_FAILED = 4 };

/* Prints "gpnpu: MESSAGE" on standard error, and gives CLI_BAD_INPUT. */
int cli_refuse(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* The same, giving CLI_HOST_FAILED. */
int cli_out_of_memory(void);

/* Prints "gpnpu: note: MESSAGE" on standard error. */
void cli_note(const char *format, ...) __attribute__((format(printf, 1, 2)));

#define CLI_TRY(call)                                                                              \
    do {                                                                                           \
        int tried_status = (call);                                                                 \
        if (tried_status != CLI_SUCCESS)                                                           \
            return tried_status;                                                                   \
    } while (0)

#endif
