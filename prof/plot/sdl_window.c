/* The viewer's window. npu_host_window is SDL's own window. */
#include <SDL.h>

#include "prof/plot/window.h"

static void close_window(void *window)
{
    SDL_DestroyWindow(window);
    SDL_QuitSubSystem(SDL_INIT_VIDEO);
}

static const char *open_window(npu_host_window **out, const char *title, int width, int height,
                               int least_side)
{
    SDL_SetHint(SDL_HINT_VIDEO_ALLOW_SCREENSAVER, "1");
    SDL_SetHint(SDL_HINT_MOUSE_FOCUS_CLICKTHROUGH, "1");
    if (SDL_InitSubSystem(SDL_INIT_VIDEO) != 0)
        return SDL_GetError();
    /* SDL falls back on drivers whose windows nobody can see. */
    const char *driver = SDL_GetCurrentVideoDriver();
    bool hidden = !SDL_strcmp(driver, "offscreen") || !SDL_strcmp(driver, "dummy");
    /* X11 shows pixels without OpenGL, which is slow to start and over ssh. */
    if (SDL_strcmp(driver, "x11") == 0)
        SDL_SetHint(SDL_HINT_FRAMEBUFFER_ACCELERATION, "0");
    SDL_Window *window =
        hidden ? NULL
               : SDL_CreateWindow(title, SDL_WINDOWPOS_CENTERED, SDL_WINDOWPOS_CENTERED, width,
                                  height, SDL_WINDOW_RESIZABLE);
    if (!window) {
        SDL_QuitSubSystem(SDL_INIT_VIDEO);
        return hidden ? "it does not answer" : SDL_GetError();
    }
    SDL_SetWindowMinimumSize(window, least_side, least_side);
    *out = (npu_host_window *)window;
    return NULL;
}

static npu_input key_input(SDL_Keycode key)
{
    switch (key) {
    case SDLK_q:
    case SDLK_ESCAPE: return (npu_input){.kind = NPU_INPUT_CLOSE};
    case SDLK_PLUS:
    case SDLK_EQUALS:
    case SDLK_KP_PLUS:
    case SDLK_UP: return (npu_input){NPU_INPUT_ZOOM, 0, 1};
    case SDLK_MINUS:
    case SDLK_KP_MINUS:
    case SDLK_DOWN: return (npu_input){NPU_INPUT_ZOOM, 0, -1};
    case SDLK_LEFT: return (npu_input){NPU_INPUT_PAN, -1, 0};
    case SDLK_RIGHT: return (npu_input){NPU_INPUT_PAN, 1, 0};
    case SDLK_0:
    case SDLK_HOME: return (npu_input){.kind = NPU_INPUT_RESET};
    case SDLK_s: return (npu_input){.kind = NPU_INPUT_SAVE};
    default: return (npu_input){.kind = NPU_INPUT_REDRAW};
    }
}

static npu_input input_of(const SDL_Event *event)
{
    switch (event->type) {
    case SDL_QUIT: return (npu_input){.kind = NPU_INPUT_CLOSE};
    case SDL_KEYDOWN: return key_input(event->key.keysym.sym);
    case SDL_MOUSEMOTION: return (npu_input){NPU_INPUT_POINTER, event->motion.x, event->motion.y};
    case SDL_MOUSEBUTTONDOWN: return (npu_input){.kind = NPU_INPUT_PRESS};
    case SDL_MOUSEBUTTONUP: return (npu_input){.kind = NPU_INPUT_RELEASE};
    case SDL_MOUSEWHEEL: return (npu_input){NPU_INPUT_WHEEL, event->wheel.x, event->wheel.y};
    case SDL_WINDOWEVENT:
        if (event->window.event == SDL_WINDOWEVENT_SIZE_CHANGED)
            return (npu_input){NPU_INPUT_RESIZE, event->window.data1, event->window.data2};
        if (event->window.event == SDL_WINDOWEVENT_LEAVE)
            return (npu_input){NPU_INPUT_POINTER, -1, -1};
        break;
    default: break;
    }
    return (npu_input){.kind = NPU_INPUT_REDRAW};
}

/* SDL_WaitEvent wakes itself through a second connection to X11. A busy server may read that only
 * after the window has gone, and Xlib then ends the process. */
static bool next_input(npu_input *out, bool wait)
{
    enum { POLL_MS = 10 };
    SDL_Event event;
    while (!SDL_PollEvent(&event)) {
        if (!wait)
            return false;
        SDL_Delay(POLL_MS);
    }
    *out = input_of(&event);
    return true;
}

static const char *show(npu_host_window *handle, const char *title, uint32_t *pixels, int width,
                        int height)
{
    SDL_Window *window = (SDL_Window *)handle;
    SDL_Surface *screen = SDL_GetWindowSurface(window);
    SDL_Surface *picture = SDL_CreateRGBSurfaceWithFormatFrom(pixels, width, height, 32, 4 * width,
                                                              SDL_PIXELFORMAT_RGB888);
    bool shown = screen && picture && SDL_BlitSurface(picture, NULL, screen, NULL) == 0;
    SDL_FreeSurface(picture);
    if (!shown)
        return SDL_GetError();
    /* This fails while the window is being resized, and another frame follows. */
    SDL_UpdateWindowSurface(window);
    if (SDL_strcmp(title, SDL_GetWindowTitle(window)) != 0)
        SDL_SetWindowTitle(window, title);
    return NULL;
}

NPU_MODULE_EXPORT const npu_window_module gpnpu_module = {
    {NPU_MODULE_ABI}, open_window, close_window, next_input, show};
