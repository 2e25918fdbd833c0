#include "base/module.h"

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/math.h"
#include "base/text.h"

static const struct {
    const char *file, *user, *libraries;
    size_t megabytes; /* of address space to load and start them, with a margin */
} modules[] = {
    [NPU_MODULE_PAINTER] = {"gpnpu-cairo.so", "drawing",
                            "Cairo and Pango (Debian's libcairo2-dev and libpango1.0-dev)", 256},
    [NPU_MODULE_TLS] = {"gpnpu-tls.so", "a remote device", "OpenSSL (Debian's libssl-dev)", 16},
    [NPU_MODULE_WINDOW] = {"gpnpu-sdl.so", "the viewer", "SDL2 (Debian's libsdl2-dev)", 256},
};

/* The folder of the library or program that this code is in. */
static const char *own_folder(npu_scope *scope)
{
    Dl_info info;
    struct link_map *object = NULL;
    dladdr1(modules, &info, (void **)&object, RTLD_DL_LINKMAP);
    char *path = realpath(object && object->l_name[0] ? object->l_name : "/proc/self/exe", NULL);
    if (!path)
        return NPU_MODULE_DIR;
    if (!npu_arena_defer(scope->arena, free, path))
        npu_throw_memory(scope);
    *strrchr(path, '/') = '\0';
    return path;
}

/* Where the modules are if the command is in `folder`, and the whole installation has moved. */
static const char *beside_command(npu_scope *scope, const char *folder)
{
    static const char from[] = NPU_COMMAND_DIR "/", to[] = NPU_MODULE_DIR;
    size_t common = 0;
    for (size_t i = 0; from[i] && from[i] == to[i]; i++)
        common = from[i] == '/' ? i : common;
    npu_text path = {.scope = scope};
    npu_text_put(&path, folder);
    for (size_t i = common + 1; from[i]; i++)
        npu_text_put(&path, from[i] == '/' && from[i - 1] != '/' ? "/.." : "");
    npu_text_put(&path, to + common);
    return path.data;
}

const char *npu_module_find(npu_scope *scope, npu_module_kind kind)
{
    const char *here = own_folder(scope), *chosen = secure_getenv("GPNPU_MODULE_DIR");
    const char *folders[] = {npu_format(scope, "%s/.libs", here), here,
                             npu_format(scope, "%s/gpnpu", here), beside_command(scope, here),
                             NPU_MODULE_DIR};
    size_t count = NPU_COUNT(folders);
    if (chosen && *chosen) {
        folders[0] = chosen;
        count = 1;
    }
    for (size_t i = 0; i < count; i++) {
        const char *path = npu_format(scope, "%s/%s", folders[i], modules[kind].file);
        if (access(path, F_OK) == 0)
            return path;
    }
    npu_throw(scope, NPU_ERR_UNSUPPORTED,
              "%s needs the module %s, which is not in '%s'; build gpnpu with %s, or set "
              "GPNPU_MODULE_DIR to the module's folder",
              modules[kind].user, modules[kind].file, folders[count - 1], modules[kind].libraries);
}

void npu_module_check_room(npu_scope *scope, size_t bytes)
{
    void *room = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED)
        npu_throw_memory(scope);
    munmap(room, bytes);
}

const void *npu_module_load(npu_scope *scope, npu_module_kind kind)
{
    const char *path = npu_module_find(scope, kind);
    npu_module_check_room(scope, modules[kind].megabytes << 20);
    /* GLib cannot be unloaded. */
    void *handle = dlopen(path, RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
    if (!handle)
        npu_throw(scope, NPU_ERR_UNSUPPORTED, "cannot load '%s', which needs %s: %s", path,
                  modules[kind].libraries, dlerror());
    const npu_module_header *header = dlsym(handle, "gpnpu_module");
    dlclose(handle);
    if (!header || header->abi != NPU_MODULE_ABI)
        npu_throw(scope, NPU_ERR_UNSUPPORTED,
                  "'%s' belongs to another version of gpnpu; install this one again", path);
    return header;
}
