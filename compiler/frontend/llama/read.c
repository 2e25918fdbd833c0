#include "compiler/frontend/llama/read.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "base/path.h"
#include "compiler/frontend/llama/config.h"
#include "compiler/frontend/llama/network.h"
#include "compiler/graph/build.h"

#define CONFIG_FILE "config.json"

const char *npu_config_path(npu_scope *scope, const char *path)
{
    struct stat info;
    const char *inside =
        npu_format(scope, "%s%s" CONFIG_FILE, path, npu_has_extension(path, "/") ? "" : "/");
    return *path && lstat(inside, &info) == 0 ? inside : path;
}

bool npu_may_be_config(npu_bytes head)
{
    static const char SKIPPED[] = "\xef\xbb\xbf\xff\xfe \t\r\n"; /* and zeros, for UTF-16 */
    size_t at = 0;
    while (at < head.size && memchr(SKIPPED, head.data[at], sizeof SKIPPED))
        at++;
    return at < head.size && head.data[at] == '{';
}

/* The hub's cache has NAME in models--OWNER--NAME/snapshots/COMMIT. */
static const char *name_of_folder(npu_scope *scope, const char *folder)
{
    char path[PATH_MAX];
    if (!realpath(*folder ? folder : ".", path))
        return "";
    char *name = strrchr(path, '/') + 1, *cached = strstr(path, "/models--");
    char *end = cached ? strchr(cached + 1, '/') : NULL;
    if (end && strncmp(end, "/snapshots/", strlen("/snapshots/")) == 0) {
        *end = '\0';
        name = cached + strlen("/models--");
        name = strstr(name, "--") ? strstr(name, "--") + strlen("--") : name;
    }
    return npu_format(scope, "%s", name);
}

typedef struct {
    const char *path, *tokens;
} ending;

static void read_ending(npu_scope *scope, void *user)
{
    ending *e = user;
    npu_bytes file;
    const cJSON *settings;
    npu_check(scope, npu_file_map_as(&file, e->path, NPU_JSON_FILE, scope->arena, scope->err));
    npu_check(scope, npu_json_parse(&settings, file.data, file.size, scope->arena, scope->err));
    e->tokens = npu_config_end_tokens(scope, settings);
}

/* NULL if there is no such file, or it has none. */
static const char *generation_end_tokens(npu_graph *graph, const char *folder)
{
    npu_scope *scope = graph->scope;
    ending e = {npu_format(scope, "%sgeneration_config.json", folder), NULL};
    struct stat info;
    if (lstat(e.path, &info) != 0)
        return NULL;
    if (npu_scope_try(scope, read_ending, &e) != NPU_OK)
        npu_check(scope, npu_error_context(scope->err, "'%s'", e.path));
    NPU_PUSH(scope, &graph->header.files, e.path);
    return e.tokens;
}

static const char *weights_notice(npu_scope *scope, const npu_llama *decoder,
                                  const npu_checkpoint *checkpoint, int64_t count)
{
    const char *many = count >= 1000000000 ? npu_format(scope, "%.3gB", (double)count / 1e9)
                       : count >= 1000000  ? npu_format(scope, "%.3gM", (double)count / 1e6)
                                           : npu_format(scope, "%d", (int)count);
    if (checkpoint->path)
        return npu_format(scope, "the weights, %s parameters, are those of '%s'", many,
                          checkpoint->path);
    return npu_format(scope,
                      "the weights, %s parameters of %s, are seeded, as there are no safetensors "
                      "to read: the timing is real, and the outputs mean nothing",
                      many, npu_dtype_name(decoder->weight_type));
}

npu_graph *npu_config_read(npu_scope *scope, const char *path, npu_bytes file)
{
    const cJSON *config;
    npu_check(scope, npu_json_parse(&config, file.data, file.size, scope->arena, scope->err));
    npu_llama decoder = npu_config_llama(scope, config);
    npu_graph *graph = npu_graph_new(scope, NULL, NPU_BUILT_OPSET);
    npu_checkpoint checkpoint = {0};
    const char *end_tokens = NULL;
    if (path) {
        const char *folder = npu_path_folder(scope, path);
        /* Under a name of its own, it may share its folder with other models. */
        bool owns_folder = strcmp(npu_path_name(path), CONFIG_FILE) == 0;
        checkpoint =
            npu_checkpoint_open(scope, folder, owns_folder ? "" : npu_path_stem(scope, path));
        graph->header.files = checkpoint.files;
        end_tokens = generation_end_tokens(graph, folder);
        folder = owns_folder ? name_of_folder(scope, folder) : "";
        graph->name = *folder ? folder : NULL;
    }
    int64_t count = npu_build_llama(graph, &decoder, &checkpoint);
    end_tokens = end_tokens ? end_tokens : npu_config_end_tokens(scope, config);
    if (end_tokens) {
        NPU_PUSH(scope, &graph->header.metadata, "eos_token_id");
        NPU_PUSH(scope, &graph->header.metadata, end_tokens);
    }
    graph->header.notice = weights_notice(scope, &decoder, &checkpoint, count);
    graph->header.lacks_weights = checkpoint.obstacle;
    graph->header.hash = XXH3_64bits_withSeed(npu_or_empty(end_tokens),
                                              strlen(npu_or_empty(end_tokens)), checkpoint.hash);
    return graph;
}
