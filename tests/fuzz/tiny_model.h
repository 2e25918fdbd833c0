/* A model for targets whose input is something else. */
#ifndef NPU_TESTS_FUZZ_TINY_MODEL_H
#define NPU_TESTS_FUZZ_TINY_MODEL_H

#include <stdlib.h>

#include "gpnpu.h"

/* y = a - b, all float32 4x96, as save_difference in tests/e2e/small_models.py makes it. */
static inline const gpnpu_model *fuzz_tiny_model(void)
{
#define PORT(field, name) field "\x13\n\1" name "\x12\x0e\n\x0c\x08\1\x12\x08\n\2\x08\4\n\2\x08\x60"
    // clang-format off
    static const char onnx[] =
        "\x08\x08" "\x42\2\x10\x11" /* IR version 8, opset 17 */
        "\x3a\x54" "\n\x13" "\n\1a" "\n\1b" "\x12\1y" "\x1a\3sub" "\x22\3Sub"
        PORT("\x5a", "a") PORT("\x5a", "b") PORT("\x62", "y");
    // clang-format on
#undef PORT
    static gpnpu_model *model;
    if (!model && gpnpu_model_open_memory(&model, "tiny", onnx, sizeof onnx - 1, NULL) != GPNPU_OK)
        abort();
    return model;
}

/* Writes every report of the run, and frees it. */
static inline void fuzz_report(gpnpu_run *run)
{
    for (gpnpu_format format = GPNPU_TEXT; format <= GPNPU_CSV; format++) {
        char *text;
        gpnpu_report(&text, (const gpnpu_run *[]){run}, 1, format, GPNPU_REPORT_REGIONS, NULL);
        gpnpu_text_free(text);
    }
    gpnpu_run_write_perfetto(run, "/dev/null", NULL);
    gpnpu_run_free(run);
}

#endif
