/* Opening a model's file, of whichever format it is. */
#ifndef NPU_COMPILER_FRONTEND_OPEN_H
#define NPU_COMPILER_FRONTEND_OPEN_H

#include "compiler/graph/graph.h"

/* The graph is named after the file, and borrows its mapping, which lasts as long as the arena. A
 * config.json may be given by its folder, and is named after that. */
npu_graph *npu_open_graph(npu_scope *scope, const char *path);

/* The same for a file's bytes, which must outlive the graph. */
npu_graph *npu_parse_graph(npu_scope *scope, const char *name, npu_bytes bytes);

#endif
