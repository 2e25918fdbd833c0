#include "cli/package.h"

#include <limits.h>
#include <unistd.h>

#include "cli/settings.h"

typedef struct {
    char text[PATH_MAX];
} file_path;

static file_path program_of(const char *folder)
{
    file_path path;
    snprintf(path.text, sizeof path.text, "%s/program.elf", folder);
    return path;
}

bool cli_is_package(const char *path)
{
    return access(program_of(path).text, F_OK) == 0;
}

int cli_open_package(cli_session *session, const cli_arguments *arguments)
{
    const char *folder = cli_operand(arguments, 0);
    gpnpu_error *error = &session->error;
    CLI_TRY(cli_check(session, gpnpu_model_open(&session->model, program_of(folder).text, error)));
    CLI_TRY(cli_read_settings(session, arguments));
    for (int i = 0; !cli_value(arguments, "input"); i++) {
        file_path input;
        snprintf(input.text, sizeof input.text, "%s/input_%d.npy", folder, i);
        if (access(input.text, F_OK) != 0)
            break;
        CLI_TRY(
            cli_check(session, gpnpu_inputs_add_file(session->inputs, NULL, input.text, error)));
    }
    return CLI_SUCCESS;
}
