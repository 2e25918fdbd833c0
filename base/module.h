/* Drawing libraries take longer to load than some models take to simulate, so they live in modules
 * that are loaded on first use. A module calls nothing of the library. */
#ifndef NPU_BASE_MODULE_H
#define NPU_BASE_MODULE_H

#include "base/scope.h"

/* Raise it when scene.h, painter.h, window.h or remote/tls.h changes. */
enum { NPU_MODULE_ABI = 2 };

/* The first member of the table that a module exports as `gpnpu_module`. */
typedef struct {
    int abi;
} npu_module_header;

#define NPU_MODULE_EXPORT __attribute__((visibility("default")))

typedef enum { NPU_MODULE_PAINTER, NPU_MODULE_WINDOW, NPU_MODULE_TLS } npu_module_kind;

/* The module's file, which is not loaded. Throws if there is none. */
const char *npu_module_find(npu_scope *scope, npu_module_kind kind);

/* Throws unless the host could give this much more memory. GLib ends the process when it is refused
 * any, so this is asked beforehand. */
void npu_module_check_room(npu_scope *scope, size_t bytes);

/* The module's table. It stays loaded. */
const void *npu_module_load(npu_scope *scope, npu_module_kind kind);

#endif
