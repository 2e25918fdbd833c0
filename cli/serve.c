#include "cli/console.h"
#include "cli/simulate.h"

static const cli_option serve_options[] = {
    {"listen", 0, "HOST:PORT", "Default 127.0.0.1:9090; port 0 takes a free one", CLI_FOR_COMMAND},
    {"secret-file", 0, "FILE", CLI_SECRET_HELP, CLI_FOR_COMMAND},
    {"tracker", 0, "HOST:PORT", "Join a pool of this TVM RPC tracker", CLI_FOR_COMMAND},
    {"key", 0, "KEY", "The pool; default $GPNPU_RPC_KEY", CLI_FOR_COMMAND},
    {0},
};

static const cli_option limit_options[] = {
    {"jobs", 'j', "N", "Requests that run at once; default one a CPU", CLI_FOR_COMMAND},
    {"time-limit", 0, "SECONDS", "Of one request; default 600", CLI_FOR_COMMAND},
    {"stall-limit", 0, "SECONDS", "Of a client's silence; default 10", CLI_FOR_COMMAND},
    {"size-limit", 0, "SIZE", "Of one program with its inputs; default 2GB", CLI_FOR_COMMAND},
    {"memory-limit", 0, "SIZE", "Of one request's addresses; default 8GB", CLI_FOR_COMMAND},
    {"cache-size", 0, "SIZE", "Of all the programs that are kept; default 1GB", CLI_FOR_COMMAND},
    {0},
};

static int run_server(cli_session *session, const cli_arguments *arguments, gpnpu_server *server)
{
    gpnpu_error *error = &session->error;
    for (size_t i = 0; i < arguments->count; i++) {
        const char *name = arguments->items[i].option->name, *value = arguments->items[i].value;
        CLI_TRY(cli_check_option(session, gpnpu_server_set(server, name, value, error), name));
    }
    CLI_TRY(cli_check(session, gpnpu_server_listen(server, error)));
    cli_outlive_reader();
    printf("listening on %s\n", gpnpu_server_address(server));
    fflush(stdout);
    return cli_check(session, gpnpu_server_run(server, session->options, error));
}

static int serve(cli_session *session, const cli_arguments *arguments)
{
    gpnpu_server *server;
    CLI_TRY(cli_read_options(session, arguments));
    CLI_TRY(cli_check(session, gpnpu_server_create(&server, &session->error)));
    int status = run_server(session, arguments, server);
    gpnpu_server_free(server);
    return status;
}

const cli_command cli_serve = {
    .name = "serve",
    .operands = "[OPTION]...",
    .summary = "Offer this machine as a device, for --remote",
    .details = "It serves only clients that have its secret. Yours find it by themselves; for\n"
               "other users and machines, give both ends the same --secret-file.",
    .examples =
        "  gpnpu serve --listen 127.0.0.1:9090\n"
        "  gpnpu serve --listen 0.0.0.0:9090 --secret-file key --tracker hub:9190 --key a\n",
    .groups = {{"Options", serve_options}, {"Limits", limit_options}},
    .main = serve,
};
