/* A debugger's side of a session, with a stored program that launches a kernel. Each line is a
 * packet, and gets its frame unless it starts with '$'. A file stands in for the connection. */
#include <string.h>
#include <sys/socket.h>

#include "debugger/link.h"
#include "gpnpu.h"
#include "tests/fuzz/fuzz.h"

static FILE *session;

// NOLINTBEGIN(bugprone-reserved-identifier,misc-unused-parameters): stand-ins, for the linker
int __wrap_npu_gdb_listen(npu_scope *scope, npu_gdb_link *link, int port);
void __wrap_npu_gdb_accept(npu_scope *scope, npu_gdb_link *link);
ssize_t __wrap_recv(int socket, void *bytes, size_t size, int flags);
ssize_t __wrap_send(int socket, const void *bytes, size_t size, int flags);

#pragma GCC diagnostic ignored "-Wunused-parameter"

int __wrap_npu_gdb_listen(npu_scope *scope, npu_gdb_link *link, int port)
{
    link->listener = link->socket = -1;
    return port;
}

void __wrap_npu_gdb_accept(npu_scope *scope, npu_gdb_link *link)
{
    link->socket = dup(fileno(session));
}

ssize_t __wrap_recv(int socket, void *bytes, size_t size, int flags)
{
    return read(socket, bytes, size);
}

ssize_t __wrap_send(int socket, const void *bytes, size_t size, int flags)
{
    return (ssize_t)size;
}

static void discard(void *user, int stream, const char *bytes, size_t size)
{
}
// NOLINTEND(bugprone-reserved-identifier,misc-unused-parameters)

static void write_session(const uint8_t *data, size_t size)
{
    session = fdopen(memfd_create("session", 0), "w");
    for (const uint8_t *end = data + size; data < end; data++) {
        bool frames = *data != '$';
        uint8_t sum = 0;
        fputs(frames ? "$" : "", session);
        for (; data < end && *data != '\n'; data++)
            sum += (uint8_t)fputc(*data, session);
        if (frames)
            fprintf(session, "#%02x", sum);
    }
    rewind(session);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static gpnpu_model *model;
    static gpnpu_program *program;
    static gpnpu_options *options;
    if (!program &&
        (gpnpu_model_open(&model, "tests/fixtures/custom_op_v1.elf", NULL) ||
         gpnpu_options_create(&options, NULL) || gpnpu_options_set(options, "gdb", "0", NULL) ||
         gpnpu_options_set(options, "region_max_cycles", "20000", NULL) ||
         gpnpu_compile(&program, model, NULL, NULL, NULL, NULL)))
        abort();
    gpnpu_options_set_printer(options, discard, NULL);
    write_session(data, size);
    gpnpu_run *run;
    gpnpu_program_run(&run, program, NULL, options, NULL);
    gpnpu_run_free(run);
    fclose(session);
    return 0;
}
