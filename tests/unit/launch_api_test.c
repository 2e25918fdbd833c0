/* Launching a kernel from source text and tensors in memory, through the public API. */
#include <gpnpu.h>
#include <stdlib.h>
#include <string.h>

#include "tests/unit/run_tests.h"

#define OK(call) ck_assert_msg((call) == GPNPU_OK, "%s", err.message)

enum { COUNT = 100 };

static gpnpu_error err;
static const char source[] = "kernel void scale(global const int2 *x, global int2 *y, short by)\n"
                             "{ y[get_global_id(0)] += x[get_global_id(0)] * by * EXTRA; }\n";

static void check_parameters(const gpnpu_launch *launch)
{
    gpnpu_parameter found;
    ck_assert(gpnpu_launch_parameter(&found, launch, 1));
    ck_assert_str_eq(found.name, "y");
    ck_assert_str_eq(found.type_name, "int2");
    ck_assert(found.space == GPNPU_GLOBAL && found.is_output);
    ck_assert(found.type == GPNPU_INT32 && found.width == 2);
    ck_assert(!gpnpu_launch_parameter(&found, launch, 3));
}

static gpnpu_run *run_of(const gpnpu_launch *launch)
{
    gpnpu_model *model;
    gpnpu_program *program;
    gpnpu_run *run;
    OK(gpnpu_launch_model(&model, launch, &err));
    OK(gpnpu_compile(&program, model, NULL, NULL, NULL, &err));
    OK(gpnpu_program_run(&run, program, NULL, NULL, &err));
    gpnpu_program_free(program);
    gpnpu_model_free(model);
    return run;
}

START_TEST(a_launch_leaves_its_inputs_and_survives_a_wrong_argument)
{
    gpnpu_module *module;
    gpnpu_launch *launch;
    OK(gpnpu_module_open(&module, "scale", source, (const char *[]){"-DEXTRA=2"}, 1, NULL, &err));
    ck_assert_str_eq(gpnpu_module_kernel(module, 0), "scale");
    ck_assert_ptr_null(gpnpu_module_kernel(module, 1));
    OK(gpnpu_launch_create(&launch, module, NULL, &err));
    check_parameters(launch);

    int32_t values[COUNT];
    for (int i = 0; i < COUNT; i++)
        values[i] = i;
    gpnpu_tensor buffer = {NULL, GPNPU_INT32, 1, (int64_t[]){COUNT}, values}, output;
    gpnpu_tensor large = {.type = GPNPU_INT64, .data = (int64_t[]){40000}};
    gpnpu_tensor small = {.type = GPNPU_INT64, .data = (int64_t[]){-3}};
    OK(gpnpu_launch_add(launch, &buffer, &err));
    OK(gpnpu_launch_add(launch, &buffer, &err));
    ck_assert_int_eq(gpnpu_launch_add(launch, &large, &err), GPNPU_ERR_INVALID);
    OK(gpnpu_launch_add(launch, &small, &err));
    OK(gpnpu_launch_set(launch, "global", "50", &err));
    gpnpu_run *run = run_of(launch);
    gpnpu_launch_free(launch);
    gpnpu_module_free(module);

    ck_assert(gpnpu_run_output(&output, run, 0));
    ck_assert_str_eq(output.name, "y");
    for (int i = 0; i < COUNT; i++)
        ck_assert(values[i] == i && ((const int32_t *)output.data)[i] == -5 * i);
    gpnpu_run_free(run);
}
END_TEST

START_TEST(diagnostics_are_in_the_message)
{
    gpnpu_module *module;
    ck_assert_int_eq(gpnpu_module_open(&module, "scale.cl", source, NULL, 0, NULL, &err),
                     GPNPU_ERR_INVALID);
    ck_assert_ptr_null(module);
    ck_assert_msg(strstr(err.message, "scale.cl:2:") && strstr(err.message, "EXTRA"), "%s",
                  err.message);
}
END_TEST

int main(void)
{
    /* With no cache folder, the device's library is built afresh and left nowhere. */
    unsetenv("XDG_CACHE_HOME");
    unsetenv("HOME");
    const TTest *tests[] = {a_launch_leaves_its_inputs_and_survives_a_wrong_argument,
                            diagnostics_are_in_the_message};
    return npu_run_tests("launch API", tests, sizeof tests / sizeof(const TTest *));
}
