#include "image/codecs.h"

#include <dlfcn.h>
#include <string.h>

void npu_load_function(npu_scope *scope, void *out, const char *library, const char *name)
{
    void *handle = dlopen(library, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    void *function = handle ? dlsym(handle, name) : NULL;
    if (!function)
        npu_throw(scope, NPU_ERR_HOST, "it needs %s: %s", library, dlerror());
    dlclose(handle);
    memcpy(out, &function, sizeof function);
}
