/* What a server, a client and a tracker hear from each other. The first byte says who listens.
 * The linker's --wrap puts memory in place of every connection, so no address is ever reached. */
#include <errno.h>
#include <string.h>

#include "remote/connection.h"
#include "remote/server.h"
#include "remote/tracker.h"
#include "runtime/execute/execution.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/tiny_model.h"

/* In the framed kinds the target adds the lengths, which mutations would break. */
enum {
    TO_SERVER,
    FRAMED_JOB,
    TO_CLIENT,
    FRAMED_RESULT,
    TRACKER_TO_CLIENT,
    TRACKER_TO_SERVER,
    KINDS
};
enum { TRACKER_MAGIC = 0x2F271, MOST_CYCLES = 20000, MOST_ELEMENTS = 1 << 16 };

static const uint8_t greeting[] = {'G', 'P', 'N', 'P', 'U', 'R', NPU_PROTOCOL_VERSION, 0};

static npu_reader unheard;

static size_t drop(void *connection, const void *bytes, size_t size)
{
    (void)connection, (void)bytes;
    return size;
}

static size_t hear(void *connection, void *bytes, size_t size)
{
    size = size < unheard.left ? size : unheard.left;
    memcpy(bytes, npu_get_bytes(&unheard, size), size);
    ((npu_connection *)connection)->failure = size ? 0 : EPIPE;
    return size;
}

/* Every image has the digest zero, so that a changed one still matches. */
static bool hash_to_zero(npu_digest *out, const npu_bytes *pieces, size_t count)
{
    (void)pieces, (void)count;
    *out = (npu_digest){{0}};
    return true;
}

static const npu_tls hasher = {.sha256 = hash_to_zero};

static int stop_soon(void *polls)
{
    return ++*(int *)polls > 3;
}

static bool are_small(const npu_port *ports, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (npu_shape_count(&ports[i].shape) > MOST_ELEMENTS)
            return false;
    return true;
}

// NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names.
__typeof__(npu_connection_adopt) __wrap_npu_connection_adopt;
__typeof__(npu_connection_connect) __wrap_npu_connection_connect;
__typeof__(npu_module_load) __wrap_npu_module_load;
__typeof__(npu_execute) __wrap_npu_execute, __real_npu_execute;
unsigned __wrap_alarm(unsigned seconds);

void __wrap_npu_connection_adopt(npu_connection *connection, int fd)
{
    connection->fd = fd;
    connection->socket = connection->stream = (npu_transport){drop, hear, connection};
}

void __wrap_npu_connection_connect(npu_scope *scope, npu_connection *connection,
                                   npu_address address, bool anywhere)
{
    (void)scope, (void)address, (void)anywhere;
    __wrap_npu_connection_adopt(connection, -1);
}

const void *__wrap_npu_module_load(npu_scope *scope, npu_module_kind kind)
{
    (void)scope, (void)kind;
    return &hasher;
}

/* A server's own limits are far more than a fuzzer can wait for. */
npu_execution __wrap_npu_execute(npu_scope *scope, const npu_ready_run *ready)
{
    const npu_program *program = ready->program;
    if (!are_small(program->inputs, program->input_count) ||
        !are_small(program->outputs, program->output_count))
        npu_throw(scope, NPU_ERR_HOST, "too large to fuzz");
    gpnpu_options options = *ready->options;
    options.region_max_cycles = MOST_CYCLES;
    options.poll = stop_soon;
    options.poll_user = &(int){0};
    return __real_npu_execute(scope, &(npu_ready_run){.program = program,
                                                      .hw = ready->hw,
                                                      .bindings = ready->bindings,
                                                      .options = &options});
}

/* The fuzzer needs the timer for itself. */
unsigned __wrap_alarm(unsigned seconds)
{
    (void)seconds;
    return 0;
}
// NOLINTEND(bugprone-reserved-identifier)

static void put_message(npu_writer *out, npu_message_kind kind, const void *body, size_t size)
{
    npu_put_u8(out, kind);
    npu_put_u64(out, size);
    npu_put_bytes(out, body, size);
}

/* The input is the job as a blob, and then the image. */
static void frame_job(npu_writer *out, npu_reader in)
{
    npu_reader job = npu_get_blob(&in);
    npu_writer request = {0};
    npu_put_string(&request, gpnpu_version());
    npu_put_varint(&request, NPU_ASK_RUN);
    npu_put_bytes(&request, &(npu_digest){0}, sizeof(npu_digest));
    npu_put_varint(&request, in.left);
    npu_put_varint(&request, job.left);
    npu_put_bytes(out, greeting, sizeof greeting);
    put_message(out, NPU_MESSAGE_REQUEST, request.data, request.size);
    put_message(out, NPU_MESSAGE_IMAGE, in.next, in.left);
    put_message(out, NPU_MESSAGE_JOB, job.next, job.left);
    npu_writer_free(&request);
}

static void frame_result(npu_writer *out, npu_reader in)
{
    npu_put_bytes(out, greeting, sizeof greeting);
    put_message(out, NPU_MESSAGE_ACCEPTED, &(uint8_t){0}, 1);
    put_message(out, NPU_MESSAGE_RESULT, in.next, in.left);
}

/* Each line is a reply. What follows the last goes as it is. */
static void frame_replies(npu_writer *out, npu_reader in)
{
    npu_put_u32(out, TRACKER_MAGIC);
    for (const uint8_t *end; (end = memchr(in.next, '\n', in.left));) {
        size_t size = (size_t)(end - in.next) + 1;
        npu_put_u32(out, (uint32_t)size);
        npu_put_bytes(out, npu_get_bytes(&in, size), size);
    }
    npu_put_bytes(out, in.next, in.left);
}

static void be_server(void)
{
    gpnpu_server *server;
    int pair[2];
    if (gpnpu_server_create(&server, NULL) || socketpair(AF_UNIX, SOCK_STREAM, 0, pair) != 0)
        abort();
    close(pair[1]);
    server->hasher = &hasher;
    server->places = memfd_create("places", 0);
    npu_serve_request(server, npu_options_or_default(NULL), pair[0], -1);
    gpnpu_server_free(server);
}

static void be_client(bool asks_tracker)
{
    static gpnpu_program *program;
    if (!program && gpnpu_compile(&program, fuzz_tiny_model(), NULL, NULL, NULL, NULL))
        abort();
    gpnpu_options options = {.remote.address = "unreached:1"};
    if (asks_tracker)
        options.remote = (npu_remote_settings){.tracker = "unreached:1", .key = "k"};
    int polls = 0; /* a pool's client would go on trying */
    options.poll = asks_tracker ? stop_soon : NULL;
    options.poll_user = &polls;
    gpnpu_run *run;
    if (gpnpu_program_run(&run, program, NULL, &options, &(gpnpu_error){0}) == GPNPU_OK)
        fuzz_report(run);
}

static void join_pool(npu_scope *scope, void *unused)
{
    (void)unused;
    npu_address address = {"unreached", 1};
    npu_connection *tracker = npu_tracker_connect(scope, address, 0, NULL);
    npu_tracker_register(scope, tracker, "k", address);
    npu_tracker_offer(scope, tracker, "k", address, 2);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    setenv("GPNPU_RPC_SECRET", "none", 1);
    unsetenv("GPNPU_RPC_SECRET_FILE");
    npu_reader in = npu_reader_of(data, size);
    int kind = npu_get_u8(&in) % KINDS;
    npu_writer said = {0};
    switch (kind) {
    case FRAMED_JOB: frame_job(&said, in); break;
    case FRAMED_RESULT: frame_result(&said, in); break;
    case TRACKER_TO_CLIENT:
    case TRACKER_TO_SERVER: frame_replies(&said, in); break;
    default: npu_put_bytes(&said, in.next, in.left);
    }
    unheard = npu_reader_of(said.data, said.size);
    if (kind == TO_SERVER || kind == FRAMED_JOB)
        be_server();
    else if (kind == TRACKER_TO_SERVER)
        npu_api_call(NULL, join_pool, NULL, NULL);
    else
        be_client(kind == TRACKER_TO_CLIENT);
    npu_writer_free(&said);
    return 0;
}
