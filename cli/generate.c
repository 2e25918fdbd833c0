#include "cli/simulate.h"

static int generate(cli_session *session, const cli_arguments *arguments)
{
    CLI_TRY(cli_check_run_outputs(arguments));
    CLI_TRY(cli_open_model(session, arguments));
    gpnpu_error *error = &session->error;
    if (!cli_value(arguments, "new-tokens"))
        CLI_TRY(cli_check(session, gpnpu_options_set(session->options, "new_tokens", "32", error)));
    if (cli_value(arguments, "output"))
        CLI_TRY(
            cli_check(session, gpnpu_options_set(session->options, "keep_logits", "true", error)));
    return cli_simulate(session, arguments);
}

static const cli_option ending_options[] = {
    {"end-ids", 0, "ID,...", "End tokens, or none; default the model's", CLI_FOR_LIBRARY},
    {0},
};

const cli_command cli_generate = {
    .name = "generate",
    .operands = "MODEL [OPTION]...",
    .least_operands = 1,
    .most_operands = 1,
    .offers = "@models *.onnx *.json",
    .summary = "Prefill a language model's prompt, and decode on the device",
    .details = "MODEL is a decoder with cache ports in ONNX, or a Hugging Face config.json or\n"
               "its folder. Decoding is greedy. -o writes the tokens and the logits.",
    .examples = "  gpnpu generate llama/config.json --prompt-ids 5,77,130 --new-tokens 16\n"
                "  gpnpu generate llama/config.json --prompt-tokens 1024 --timing-only\n",
    .groups = {{"Generation", cli_generation_options}, {NULL, ending_options}, CLI_RUN_GROUPS},
    .main = generate,
};
