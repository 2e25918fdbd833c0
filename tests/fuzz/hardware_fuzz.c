/* What describes hardware. The first byte says which kind the rest is. Hardware that is accepted
 * must read back from its own JSON, and then times a small model. */
#include <string.h>

#include "base/text.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/tiny_model.h"

enum { HARDWARE_FILE, DRAM_FILE, COEFFICIENT_FILE, SETTINGS, KINDS };

/* Lines of KEY=VALUE, as --set takes them. */
static void set_each(gpnpu_hw *hw, const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size), *rest = text;
    for (char *value; (value = strsep(&rest, "\n"));) {
        const char *key = strsep(&value, "=");
        bool names_a_file = value && npu_same_name(key, "dram") && strpbrk(value, "./");
        if (value && !names_a_file)
            gpnpu_hw_set(hw, key, value, NULL);
    }
    free(text);
}

static gpnpu_status give(gpnpu_hw *hw, gpnpu_options *options, const uint8_t *data, size_t size)
{
    fuzz_file file = fuzz_file_of(data + 1, size - 1);
    gpnpu_error err = {.status = GPNPU_OK};
    switch (data[0] % KINDS) {
    case HARDWARE_FILE: gpnpu_hw_load(hw, file.path, &err); break;
    case DRAM_FILE: gpnpu_hw_set(hw, "dram", file.path, &err); break;
    case COEFFICIENT_FILE: gpnpu_options_set(options, "power_coefficients", file.path, &err); break;
    default: set_each(hw, data + 1, size - 1);
    }
    close(file.descriptor);
    return err.status;
}

static void require_reading_back(const char *json)
{
    fuzz_file file = fuzz_file_of((const uint8_t *)json, strlen(json));
    gpnpu_hw *hw;
    gpnpu_error err = {.message = "it differs"};
    char *again;
    if (gpnpu_hw_create(&hw, &err) || gpnpu_hw_load(hw, file.path, &err) ||
        gpnpu_hw_describe(&again, hw, GPNPU_JSON, &err) || strcmp(json, again) != 0) {
        fprintf(stderr, "%sdoes not read back: %s\n", json, err.message);
        abort();
    }
    gpnpu_text_free(again);
    gpnpu_hw_free(hw);
    close(file.descriptor);
}

static void use(const gpnpu_hw *hw, gpnpu_options *options)
{
    char *json, *table;
    if (gpnpu_hw_describe(&json, hw, GPNPU_JSON, NULL) != GPNPU_OK)
        return;
    require_reading_back(json);
    gpnpu_text_free(json);
    gpnpu_hw_describe(&table, hw, GPNPU_TEXT, NULL);
    gpnpu_text_free(table);

    gpnpu_program *program;
    gpnpu_run *run;
    gpnpu_options_set(options, "timing_only", "true", NULL);
    if (gpnpu_compile(&program, fuzz_tiny_model(), hw, NULL, options, NULL) == GPNPU_OK &&
        gpnpu_program_run(&run, program, NULL, options, NULL) == GPNPU_OK)
        fuzz_report(run);
    gpnpu_program_free(program);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    gpnpu_hw *hw;
    gpnpu_options *options;
    if (gpnpu_hw_create(&hw, NULL) || gpnpu_options_create(&options, NULL))
        abort();
    if (size && give(hw, options, data, size) == GPNPU_OK)
        use(hw, options);
    gpnpu_options_free(options);
    gpnpu_hw_free(hw);
    return 0;
}
