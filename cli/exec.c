#include <stdint.h>

#include "cli/destination.h"
#include "cli/simulate.h"

static const cli_option exec_options[] = {
    {"report", 0, NULL, "Print the run's report on standard error", CLI_FOR_COMMAND},
    {"db", 0, "FILE", "Store the run there", CLI_FOR_COMMAND, CLI_STORES},
    {"tag", 0, "TEXT", "A label for the run", CLI_FOR_LIBRARY},
    {0},
};

static int report(cli_session *session)
{
    const gpnpu_run *run = session->run;
    CLI_TRY(cli_check(session, gpnpu_report(&session->text, &run, 1, GPNPU_TEXT,
                                            GPNPU_REPORT_REGIONS, &session->error)));
    fputs(session->text, stderr);
    return CLI_SUCCESS;
}

static int exec(cli_session *session, const cli_arguments *arguments)
{
    gpnpu_error *error = &session->error;
    const char *path = cli_operand(arguments, 0), *store = cli_value(arguments, "db"), *word;
    CLI_TRY(cli_open_model(session, arguments));
    if (!gpnpu_model_is_compiled(session->model))
        return cli_refuse("%s is not an ELF file; a model needs 'gpnpu run'", path);
    for (size_t i = 1; (word = cli_operand(arguments, i)); i++)
        CLI_TRY(cli_check(session, gpnpu_options_set(session->options, "argument", word, error)));
    CLI_TRY(cli_claim_results(session, arguments, store));
    if (store)
        CLI_TRY(cli_check(session, cli_attach_store(&session->store, store, error)));
    CLI_TRY(cli_run_model(session));
    int stored = store ? cli_check(session, gpnpu_store_add(session->store, session->run, error))
                       : CLI_SUCCESS;
    if (cli_value(arguments, "report"))
        CLI_TRY(report(session));
    return stored == CLI_SUCCESS ? gpnpu_run_exit_status(session->run) : stored;
}

const cli_command cli_exec = {
    .name = "exec",
    .operands = "PROGRAM.elf [OPTION]... [--] [ARGUMENT]...",
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .offers = "*",
    .summary = "Run a stand-alone program, passing on its output and exit status",
    .details = "It takes any static RV32IMAF+Zfh+Zbb executable that calls only write and exit.\n"
               "'gpnpu run PROGRAM.elf' runs it too, and stores and reports it like a model.",
    .examples = "  gpnpu exec hello.elf -- one two\n"
                "  gpnpu exec hello.elf --log-instructions 2>log.txt\n",
    .groups = {{"Options", exec_options},
               {NULL, cli_rtl_options},
               {"Debugging", cli_debug_options},
               {NULL, cli_gdb_options},
               {"Hardware", cli_hardware_options}},
    .main = exec,
};
