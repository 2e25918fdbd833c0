/* The public API, as a program outside the library uses it. */
#include <gpnpu.h>
#include <math.h>
#include <pthread.h>

#include "tests/unit/run_tests.h"
#include "tests/unit/scratch.h"

#define OK(call) ck_assert_msg((call) == GPNPU_OK, "%s", err.message)

enum { IMAGE_ELEMENTS = 3 * 224 * 224, CLASSES = 1000 };

static gpnpu_error err;
static gpnpu_model *model;
static gpnpu_program *program;

static void compile(const char *source, const gpnpu_hw *hw)
{
    gpnpu_program_free(program);
    gpnpu_model_free(model);
    OK(gpnpu_model_open(&model, source, &err));
    OK(gpnpu_compile(&program, model, hw, NULL, NULL, &err));
}

static gpnpu_run *run_timed(void)
{
    gpnpu_options *options;
    gpnpu_run *run;
    OK(gpnpu_options_create(&options, &err));
    OK(gpnpu_options_set(options, "timing_only", "true", &err));
    OK(gpnpu_program_run(&run, program, NULL, options, &err));
    gpnpu_options_free(options);
    return run;
}

static double number(const gpnpu_run *run, const char *column)
{
    double value;
    OK(gpnpu_run_number(&value, run, column, &err));
    return value;
}

START_TEST(a_failure_gives_a_status_a_safe_message_and_no_handle)
{
    model = (gpnpu_model *)&err;
    ck_assert_int_eq(gpnpu_model_open(&model, "no\x1b[2Jfile", &err), GPNPU_ERR_INVALID);
    ck_assert(!model && err.status == GPNPU_ERR_INVALID);
    ASSERT_HAS(err.message, "no\\x1b[2Jfile");
    ck_assert_int_eq(gpnpu_model_open(&model, "no file", NULL), GPNPU_ERR_INVALID);

    gpnpu_options *options;
    OK(gpnpu_options_create(&options, &err));
    ck_assert(gpnpu_options_set(options, "timing_olny", "true", &err));
    ASSERT_HAS(err.message, "did you mean 'timing_only'");
    ck_assert(gpnpu_options_set(options, "timing_only", "maybe", &err));
    ck_assert(gpnpu_options_set(options, "seed", "1.5", &err));
    gpnpu_options_free(options);

    gpnpu_inputs *inputs;
    OK(gpnpu_inputs_create(&inputs, &err));
    ck_assert(gpnpu_inputs_add(inputs, &(gpnpu_tensor){.type = 99, .data = ""}, &err));
    ck_assert(gpnpu_inputs_add(inputs, &(gpnpu_tensor){.type = GPNPU_INT8}, &err));
    ck_assert(
        gpnpu_inputs_add(inputs, &(gpnpu_tensor){0, GPNPU_INT8, 1, &(int64_t){-1}, ""}, &err));
    gpnpu_inputs_free(inputs);
}
END_TEST

static void *run_with(void *inputs)
{
    gpnpu_run *run;
    gpnpu_program_run(&run, program, inputs, NULL, NULL);
    return run;
}

START_TEST(threads_share_a_program_and_runs_outlive_it)
{
    compile("zoo:mobilenetv2", NULL);
    gpnpu_tensor image, logits[3];
    ck_assert(gpnpu_program_input(&image, program, 0) && !gpnpu_program_input(logits, program, 1));
    ck_assert(image.type == GPNPU_FLOAT32 && image.rank == 4 && image.dims[3] == 224);
    static float pixels[IMAGE_ELEMENTS];
    for (int i = 0; i < IMAGE_ELEMENTS; i++)
        pixels[i] = sinf((float)i / 50);
    image.data = pixels;
    gpnpu_inputs *inputs;
    OK(gpnpu_inputs_create(&inputs, &err));
    OK(gpnpu_inputs_add(inputs, &image, &err));

    pthread_t threads[3];
    void *runs[3];
    for (int i = 0; i < 3; i++)
        ck_assert(!pthread_create(&threads[i], NULL, run_with, i < 2 ? inputs : NULL));
    for (int i = 0; i < 3; i++)
        ck_assert(!pthread_join(threads[i], &runs[i]) && runs[i]);
    gpnpu_run *timed = run_timed();
    gpnpu_inputs_free(inputs);
    gpnpu_program_free(program);
    gpnpu_model_free(model);

    for (int i = 0; i < 3; i++) {
        ck_assert(gpnpu_run_output(&logits[i], runs[i], 0) && logits[i].dims[1] == CLASSES);
        ck_assert(number(runs[i], "cycles") == number(timed, "cycles"));
    }
    ck_assert(memcmp(logits[0].data, logits[1].data, CLASSES * sizeof(float)) == 0);
    ck_assert(memcmp(logits[0].data, logits[2].data, CLASSES * sizeof(float)) != 0);
    ck_assert(!gpnpu_run_output(logits, timed, 0));
    ck_assert_int_eq(gpnpu_run_write_outputs(timed, "unused", &err), GPNPU_ERR_INVALID);
    for (int i = 0; i < 3; i++)
        gpnpu_run_free(runs[i]);
    gpnpu_run_free(timed);
}
END_TEST

START_TEST(a_compiled_model_is_planned_again_and_its_run_stored)
{
    enter_scratch_folder();
    gpnpu_hw *hw;
    OK(gpnpu_hw_create(&hw, &err));
    OK(gpnpu_hw_set(hw, "ocm_size", "1MB", &err));
    compile("zoo:mobilenetv2", hw);
    gpnpu_run *direct = run_timed();
    compile("zoo:mobilenetv2", NULL);
    OK(gpnpu_program_write(program, GPNPU_EMIT_ELF, "model", &err));
    compile("model", hw);
    ck_assert(gpnpu_model_is_compiled(model));
    gpnpu_run *replanned = run_timed();
    ck_assert(number(replanned, "replanned") == 1 && number(direct, "replanned") == 0);
    ck_assert(number(replanned, "cycles") == number(direct, "cycles"));

    gpnpu_store *store;
    gpnpu_selection *selection;
    OK(gpnpu_store_open(&store, "runs.db", &err));
    ck_assert(isnan(number(direct, "id")));
    OK(gpnpu_store_add(store, direct, &err));
    OK(gpnpu_store_add(store, replanned, &err));
    OK(gpnpu_store_select(&selection, store, NULL, 0, NULL, "replanned", 0, &err));
    gpnpu_store_close(store);
    size_t count;
    const gpnpu_run *const *stored = gpnpu_selection_runs(selection, &count);
    ck_assert(count == 1 && number(stored[0], "id") == 2);
    char *before, *after;
    OK(gpnpu_report(&before, &(const gpnpu_run *){replanned}, 1, GPNPU_JSON, 0, &err));
    OK(gpnpu_report(&after, stored, 1, GPNPU_JSON, 0, &err));
    ck_assert(strcmp(before, after) == 0);
    gpnpu_text_free(before);
    gpnpu_text_free(after);
    gpnpu_selection_free(selection);
    gpnpu_run_free(replanned);
    gpnpu_run_free(direct);
    gpnpu_hw_free(hw);
}
END_TEST

START_TEST(a_server_refuses_threads_before_it_listens)
{
    gpnpu_options *options;
    gpnpu_server *server;
    OK(gpnpu_options_create(&options, &err));
    OK(gpnpu_options_set(options, "threads", "2", &err));
    OK(gpnpu_server_create(&server, &err));
    ck_assert_int_eq(gpnpu_server_run(server, options, &err), GPNPU_ERR_UNSUPPORTED);
    ck_assert_ptr_nonnull(strstr(err.message, "threads"));
    ck_assert_ptr_null(gpnpu_server_address(server));
    gpnpu_server_free(server);
    gpnpu_options_free(options);
}
END_TEST

NPU_RUN_TESTS("api", a_server_refuses_threads_before_it_listens,
              a_failure_gives_a_status_a_safe_message_and_no_handle,
              threads_share_a_program_and_runs_outlive_it,
              a_compiled_model_is_planned_again_and_its_run_stored)
