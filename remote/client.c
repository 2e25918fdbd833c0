#include "remote/client.h"

#include <string.h>

#include "base/clock.h"
#include "remote/digest.h"
#include "remote/pool.h"
#include "remote/result.h"
#include "runtime/program.h"

enum { DEFAULT_WAIT_S = 600, MOST_PROFILE_BYTES = 1 << 28 };

typedef struct {
    npu_scope *scope;
    const gpnpu_options *options;
    npu_connection *server;
    int64_t wait_s, give_up_ms; /* for a server to be free; the second is 0 once one is */
} exchange;

bool npu_is_remote(const gpnpu_options *options)
{
    return options->remote.address || options->remote.tracker || options->remote.key;
}

static npu_connection *reach(const exchange *talk, npu_security security)
{
    npu_scope *scope = talk->scope;
    const npu_remote_settings *remote = &talk->options->remote;
    if (!npu_is_remote(talk->options))
        npu_throw(scope, NPU_ERR_INVALID, "no server is named; set remote, tracker or key");
    if (remote->address && strcmp(remote->address, "tracker") != 0) {
        if (remote->tracker || remote->key)
            npu_throw(scope, NPU_ERR_INVALID,
                      "--remote names a server, and --tracker and --key a pool; drop one of them");
        npu_address address = npu_address_parse(scope, remote->address, "--remote");
        return npu_reach_server(scope, talk->options, address, security, NPU_PATIENCE_MS);
    }
    return npu_reach_pool(scope, talk->options, security, talk->wait_s);
}

static _Noreturn void pass_on_failure(const exchange *talk, npu_reader *in)
{
    npu_status status = (npu_status)npu_get_bounded(in, NPU_ERR_HOST);
    const char *message = npu_get_string(in, talk->scope->arena);
    npu_message_end(talk->scope, talk->server, in);
    npu_throw(talk->scope, status ? status : NPU_ERR_HOST, "%s: %s", talk->server->peer, message);
}

/* A message that may come before any answer. A scope of its own keeps a long log's memory flat. */
static void handle_aside(npu_scope *scope, const exchange *talk, npu_header header)
{
    const npu_console *printer = &talk->options->printer;
    npu_reader in = npu_body_receive(scope, talk->server, header, NPU_SHORT_MESSAGE_BYTES);
    if (header.kind == NPU_MESSAGE_FAILURE)
        pass_on_failure(&(exchange){.scope = scope, .server = talk->server}, &in);
    if (header.kind == NPU_MESSAGE_ALIVE)
        return;
    int stream = npu_get_u8(&in);
    if (header.kind != NPU_MESSAGE_TEXT || stream < GPNPU_STDOUT || stream > GPNPU_LOG)
        npu_connection_malformed(scope, talk->server);
    if (printer->write)
        printer->write(printer->user, stream, (const char *)in.next, in.left);
}

typedef struct {
    const exchange *talk;
    npu_header header;
} aside;

static void run_aside(npu_scope *scope, void *user)
{
    const aside *job = user;
    const gpnpu_options *options = job->talk->options;
    handle_aside(scope, job->talk, job->header);
    if (options->poll && options->poll(options->poll_user))
        npu_throw(scope, NPU_ERR_INTERRUPTED, "interrupted");
}

static npu_reader await(const exchange *talk, npu_message_kind kind, uint64_t most)
{
    npu_scope *scope = talk->scope;
    for (;;) {
        npu_header header = npu_header_receive(scope, talk->server);
        if (header.kind == kind)
            return npu_body_receive(scope, talk->server, header, most);
        npu_check(scope, npu_scope_run(NULL, scope->err, run_aside, &(aside){talk, header}));
        if (talk->give_up_ms && npu_now_ms() > talk->give_up_ms)
            npu_throw(scope, NPU_ERR_HOST, "%s was busy for %d s; --wait allows longer",
                      talk->server->peer, (int)talk->wait_s);
    }
}

/* Connects and makes the request. When it returns, the server has the program. */
static exchange begin(npu_scope *scope, const gpnpu_options *options, npu_request_kind kind,
                      const npu_program *program, uint64_t job_bytes)
{
    exchange talk = {scope, options,
                     .wait_s = options->remote.wait_s ? options->remote.wait_s : DEFAULT_WAIT_S};
    npu_security security = npu_security_load(scope, options->remote.secret_file);
    npu_program_image image = npu_image_of_program(scope, program);
    npu_digest digest = npu_image_digest(scope, &image);
    talk.give_up_ms = npu_now_ms() + talk.wait_s * 1000;
    talk.server = reach(&talk, security);

    npu_writer *request = npu_message_new(scope);
    npu_put_string(request, gpnpu_version());
    npu_put_varint(request, kind);
    npu_put_bytes(request, &digest, sizeof digest);
    npu_put_varint(request, image.size);
    npu_put_varint(request, job_bytes);
    npu_message_send(scope, talk.server, NPU_MESSAGE_REQUEST, request);
    npu_reader answer = await(&talk, NPU_MESSAGE_ACCEPTED, NPU_SHORT_MESSAGE_BYTES);
    bool wants_image = npu_get_u8(&answer);
    npu_message_end(scope, talk.server, &answer);
    talk.give_up_ms = 0;
    if (wants_image) {
        npu_header_send(scope, talk.server, NPU_MESSAGE_IMAGE, image.size);
        for (size_t i = 0; i < image.count; i++)
            npu_connection_send(scope, talk.server, image.pieces[i].data, image.pieces[i].size);
        await(&talk, NPU_MESSAGE_ACCEPTED, NPU_SHORT_MESSAGE_BYTES);
    }
    return talk;
}

typedef struct {
    const npu_ready_run *ready;
    npu_arena *result_arena;
    npu_execution result;
} remote_run;

static void run_remotely(npu_scope *scope, void *user)
{
    remote_run *run = user;
    const npu_ready_run *ready = run->ready;
    npu_writer *job = npu_message_new(scope);
    npu_job_write(job, ready);
    exchange talk = begin(scope, ready->options, NPU_ASK_RUN, ready->program, job->size);
    npu_message_send(scope, talk.server, NPU_MESSAGE_JOB, job);
    uint64_t most = MOST_PROFILE_BYTES;
    for (size_t i = 0; i < ready->program->output_count; i++)
        most += (uint64_t)npu_shape_count(&ready->program->outputs[i].shape) * sizeof(int64_t);
    npu_reader in = await(&talk, NPU_MESSAGE_RESULT, most);
    scope->arena = run->result_arena;
    run->result = npu_result_read(scope, &in, ready);
    npu_message_end(scope, talk.server, &in);
}

npu_execution npu_execute_remotely(npu_scope *scope, const npu_ready_run *ready)
{
    /* The connection and the messages end here, and not when the caller frees its run. */
    npu_arena scratch = {0};
    remote_run run = {.ready = ready, .result_arena = scope->arena};
    npu_status status = npu_scope_run(&scratch, scope->err, run_remotely, &run);
    npu_arena_free(&scratch);
    npu_check(scope, status);
    return run.result;
}

typedef struct {
    gpnpu_program *program; /* NULL only to check */
    const gpnpu_options *options;
} errand;

static void run_errand(npu_scope *scope, void *user)
{
    const errand *job = user;
    if (job->program && job->program->model->trace)
        npu_throw(scope, NPU_ERR_INVALID, "%s is a trace, which holds no program to upload",
                  job->program->model->source);
    begin(scope, npu_options_or_default(job->options),
          job->program ? NPU_ASK_UPLOAD : NPU_ASK_CHECK,
          job->program ? npu_program_with_weights(scope, job->program) : &(npu_program){0}, 0);
}

gpnpu_status gpnpu_remote_check(const gpnpu_options *options, gpnpu_error *err)
{
    return npu_api_call(NULL, run_errand, &(errand){NULL, options}, err);
}

gpnpu_status gpnpu_remote_upload(gpnpu_program *program, const gpnpu_options *options,
                                 gpnpu_error *err)
{
    return npu_api_call(NULL, run_errand, &(errand){program, options}, err);
}
