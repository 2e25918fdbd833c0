/* Compiles a model with the library, and runs it: repeat MODEL COUNT. */
#include <gpnpu.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    gpnpu_error err;
    gpnpu_model *model = NULL;
    gpnpu_program *program = NULL;
    int failed = gpnpu_model_open(&model, argv[1], &err) ||
                 gpnpu_compile(&program, model, NULL, NULL, NULL, &err);
    for (long left = strtol(argv[2], NULL, 10); left > 0 && !failed; left--) {
        gpnpu_run *run = NULL;
        failed = gpnpu_program_run(&run, program, NULL, NULL, &err) != GPNPU_OK;
        gpnpu_run_free(run);
    }
    if (failed)
        fprintf(stderr, "%s\n", err.message);
    gpnpu_program_free(program);
    gpnpu_model_free(model);
    return failed;
}
