/* The module that holds SDL2: a window that shows pixels and reports input. Functions that give
 * text give NULL for success, and otherwise the reason for the failure. */
#ifndef NPU_PROF_PLOT_WINDOW_H
#define NPU_PROF_PLOT_WINDOW_H

#include <stdbool.h>
#include <stdint.h>

#include "base/module.h"

typedef struct npu_host_window npu_host_window;

typedef enum {
    NPU_INPUT_REDRAW,
    NPU_INPUT_CLOSE,
    NPU_INPUT_RESIZE,  /* to x by y pixels */
    NPU_INPUT_POINTER, /* is at x, y; negative outside the window */
    NPU_INPUT_PRESS,
    NPU_INPUT_RELEASE,
    NPU_INPUT_WHEEL, /* turned y steps away from the user, and x to the right */
    NPU_INPUT_ZOOM,  /* y steps inwards */
    NPU_INPUT_PAN,   /* x steps to the right */
    NPU_INPUT_RESET,
    NPU_INPUT_SAVE
} npu_input_kind;

typedef struct {
    npu_input_kind kind;
    int x, y;
} npu_input;

typedef struct {
    npu_module_header header;
    const char *(*open)(npu_host_window **out, const char *title, int width, int height,
                        int least_side);
    void (*close)(void *window);
    /* False if there is no input and `wait` is false. */
    bool (*next_input)(npu_input *out, bool wait);
    /* Each pixel is 0x00RRGGBB. */
    const char *(*show)(npu_host_window *window, const char *title, uint32_t *pixels, int width,
                        int height);
} npu_window_module;

#endif
