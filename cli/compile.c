#include <strings.h>

#include "cli/destination.h"
#include "cli/settings.h"

static const cli_option output_options[] = {
    {"output", 'o', "FILE", "Where to write; for text, else standard output", CLI_FOR_COMMAND},
    {"emit", 0, "KIND", "elf (the default), or graph, ir or asm as text", CLI_FOR_COMMAND,
     "elf graph ir asm"},
    {"after", 0, "PASS", "The last pass for --emit graph, such as infer", CLI_FOR_COMMAND},
    {0},
};

static int read_kind(gpnpu_emit *kind, const char *name)
{
    static const char *const names[] = {
        [GPNPU_EMIT_ELF] = "elf", [GPNPU_EMIT_IR] = "ir", [GPNPU_EMIT_ASM] = "asm"};
    for (*kind = GPNPU_EMIT_ELF; *kind <= GPNPU_EMIT_ASM; ++*kind)
        if (!name || strcasecmp(name, names[*kind]) == 0)
            return CLI_SUCCESS;
    return cli_refuse("--emit: found '%s'; expected graph, elf, ir or asm", name);
}

static int write_program(cli_session *session, gpnpu_emit kind, const char *path)
{
    CLI_TRY(cli_check(session, gpnpu_compile(&session->program, session->model, session->hw,
                                             session->inputs, session->options, &session->error)));
    for (size_t i = 0; gpnpu_program_notice(session->program, i); i++)
        cli_note("%s", gpnpu_program_notice(session->program, i));
    return cli_check(session, gpnpu_program_write(session->program, kind, path, &session->error));
}

static int write_graph(cli_session *session, const cli_arguments *arguments, const char *path)
{
    CLI_TRY(cli_open_model(session, arguments));
    CLI_TRY(cli_claim(session, GPNPU_OUTPUT_FILE, path));
    return cli_check(session,
                     gpnpu_model_write_graph(session->model, session->inputs, session->options,
                                             cli_value(arguments, "after"), path, &session->error));
}

static int compile(cli_session *session, const cli_arguments *arguments)
{
    const char *name = cli_value(arguments, "emit"), *path = cli_value(arguments, "output");
    if (name && strcasecmp(name, "graph") == 0)
        return write_graph(session, arguments, path ? path : "-");
    if (cli_value(arguments, "after"))
        return cli_refuse("--after is for --emit graph");
    gpnpu_emit kind;
    CLI_TRY(read_kind(&kind, name));
    if (!path && kind == GPNPU_EMIT_ELF)
        return cli_refuse("compile needs a file to write: -o model.elf");
    path = path ? path : "-";
    if (kind == GPNPU_EMIT_ELF)
        CLI_TRY(cli_refuse_terminal(path));
    CLI_TRY(cli_open_model(session, arguments));
    CLI_TRY(cli_claim(session, GPNPU_OUTPUT_FILE, path));
    return write_program(session, kind, path);
}

const cli_command cli_compile = {
    .name = "compile",
    .operands = "MODEL -o FILE [OPTION]...",
    .least_operands = 1,
    .most_operands = 1,
    .offers = CLI_MODELS,
    .summary = "Compile a model to a self-contained ELF file",
    .details = "The file holds the code, the weights and the IR, and runs on any hardware.",
    .examples = "  gpnpu compile model.onnx -o model.elf --product QC-N --ocm-size 2MB\n"
                "  gpnpu compile zoo:resnet18 --emit ir\n"
                "  gpnpu compile model.onnx --emit graph --after infer\n",
    .groups = {{"Options", output_options},
               {NULL, cli_compile_options},
               {"Hardware", cli_hardware_options}},
    .main = compile,
};
