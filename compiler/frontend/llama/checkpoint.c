#include "compiler/frontend/llama/checkpoint.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/contents.h"
#include "base/json.h"
#include "base/math.h"
#include "compiler/frontend/foreign/foreign.h"

#define WHOLE_FILE "model.safetensors"
#define INDEX_FILE "model.safetensors.index.json"

enum { SAMPLES = 16, SAMPLE_BYTES = 256 };

typedef struct {
    npu_bytes file;
    npu_checkpoint *checkpoint;
} addition;

static void add_tensors(npu_scope *scope, void *user)
{
    const addition *job = user;
    npu_checkpoint *c = job->checkpoint;
    npu_safetensors tensors = npu_safetensors_read(scope, job->file);
    for (npu_safetensor *t = tensors.items; t < NPU_END(tensors); t++) {
        void **place = npu_names_place(scope, &c->tensors, t->name);
        if (*place)
            npu_throw(scope, NPU_ERR_INVALID, "tensor '%s' is stored twice", t->name);
        *place = t;
    }
    const uint8_t *data = tensors.count ? tensors.items[0].bytes : job->file.data;
    c->hash = XXH3_64bits_withSeed(job->file.data, (size_t)(data - job->file.data), c->hash);
}

void npu_checkpoint_add(npu_scope *scope, npu_checkpoint *checkpoint, const char *path,
                        npu_bytes file)
{
    if (npu_scope_try(scope, add_tensors, &(addition){file, checkpoint}) != NPU_OK)
        npu_check(scope, npu_error_context(scope->err, "'%s'", path));
}

static uint64_t hash_sample(npu_contents file, const struct stat *info, uint64_t hash)
{
    int64_t time[] = {info->st_mtim.tv_sec, info->st_mtim.tv_nsec};
    hash = XXH3_64bits_withSeed(time, sizeof time, hash);
    for (size_t i = 1; i <= SAMPLES && file.bytes.size > SAMPLE_BYTES; i++) {
        const uint8_t *sample = file.bytes.data + (file.bytes.size - SAMPLE_BYTES) / SAMPLES * i;
        hash = XXH3_64bits_withSeed(sample, SAMPLE_BYTES, hash);
        npu_contents_passed(&file, sample);
    }
    return hash;
}

static void add_file(npu_scope *scope, npu_checkpoint *c, const char *path)
{
    struct stat info;
    if (stat(path, &info) != 0) {
        if (errno != ENOENT)
            npu_check(scope, npu_fail_file(scope->err, errno, "open", path));
        c->obstacle = npu_format(scope, "its weights in '%s' are missing; put them there", path);
        return;
    }
    if (!S_ISREG(info.st_mode))
        npu_throw(scope, NPU_ERR_INVALID, "the weights '%s' are not a file", path);
    npu_contents file;
    npu_check(scope, npu_contents_read(&file, path, (npu_file_kind){0}, scope->arena, scope->err));
    NPU_PUSH(scope, &c->files, path);
    if (npu_is_lfs_pointer(file.bytes)) {
        c->obstacle = npu_format(
            scope, "'%s' is a Git LFS pointer; fetch the weights with 'git lfs pull'", path);
        return;
    }
    npu_checkpoint_add(scope, c, path, file.bytes);
    c->hash = hash_sample(file, &info, c->hash);
}

static void add_shards(npu_scope *scope, npu_checkpoint *c, const char *folder)
{
    const cJSON *index, *entry;
    npu_check(scope, npu_json_load(&index, c->path, scope->arena, scope->err));
    NPU_PUSH(scope, &c->files, c->path);
    const cJSON *map = cJSON_GetObjectItemCaseSensitive(index, "weight_map");
    if (!cJSON_IsObject(map))
        npu_throw(scope, NPU_ERR_INVALID, "'%s' has no object 'weight_map'", c->path);
    npu_names added = {0};
    cJSON_ArrayForEach(entry, map)
    {
        const char *name = cJSON_GetStringValue(entry);
        if (!name || !*name || strchr(name, '/'))
            npu_throw(scope, NPU_ERR_INVALID, "'%s' gives tensor '%s' no file in the same folder",
                      c->path, entry->string);
        if (c->obstacle || npu_names_find(&added, name))
            continue;
        *npu_names_place(scope, &added, name) = c;
        add_file(scope, c, npu_format(scope, "%s%s", folder, name));
    }
}

#define BY_TRANSFORMERS "load the model in transformers and call save_pretrained"

// clang-format off
static const struct {
    const char *pattern, *remedy;
} OTHER_WEIGHTS[] = {
    {"*.onnx", "give that file as the model"},
    {"*.safetensors", "name them " WHOLE_FILE ", or add their " INDEX_FILE},
    {"*.gguf", "put the float model's safetensors there"},
    {"training_args.bin", NULL},
    {"*.bin", BY_TRANSFORMERS}, {"*.bin.index.json", BY_TRANSFORMERS}, {"*.pt", BY_TRANSFORMERS},
    {"*.pth", BY_TRANSFORMERS}, {"*.ckpt", BY_TRANSFORMERS}, {"*.h5", BY_TRANSFORMERS},
    {"*.msgpack", BY_TRANSFORMERS}, {"weights*.npz", BY_TRANSFORMERS},
};
// clang-format on

/* Of several files it names the first by kind and name, whatever order the folder lists them in. */
static const char *other_weights(npu_scope *scope, const char *folder, const char *prefix)
{
    DIR *listing = opendir(*folder ? folder : ".");
    if (!listing)
        return "its folder cannot be listed, to look for weights; make it readable";
    char found[sizeof((struct dirent *)0)->d_name] = "";
    size_t found_kind = NPU_COUNT(OTHER_WEIGHTS);
    for (const struct dirent *entry; (entry = readdir(listing));) {
        if (strncmp(entry->d_name, prefix, strlen(prefix)) != 0)
            continue;
        size_t kind = 0;
        while (kind < NPU_COUNT(OTHER_WEIGHTS) &&
               fnmatch(OTHER_WEIGHTS[kind].pattern, entry->d_name, FNM_PERIOD) != 0)
            kind++;
        if (kind == NPU_COUNT(OTHER_WEIGHTS) || !OTHER_WEIGHTS[kind].remedy || kind > found_kind ||
            (kind == found_kind && strcmp(entry->d_name, found) > 0))
            continue;
        snprintf(found, sizeof found, "%s", entry->d_name);
        found_kind = kind;
    }
    closedir(listing);
    return *found ? npu_format(scope, "its weights seem to be in '%s%s', which is not read; %s",
                               folder, found, OTHER_WEIGHTS[found_kind].remedy)
                  : NULL;
}

/* A link whose target is gone counts, so that it is reported. */
static bool is_listed(const char *path)
{
    struct stat info;
    return lstat(path, &info) == 0;
}

npu_checkpoint npu_checkpoint_open(npu_scope *scope, const char *folder, const char *prefix)
{
    const char *whole = npu_format(scope, "%s" WHOLE_FILE, folder);
    const char *index = npu_format(scope, "%s" INDEX_FILE, folder);
    npu_checkpoint c = {.path = is_listed(whole) ? whole : is_listed(index) ? index : NULL};
    if (c.path == whole)
        add_file(scope, &c, whole);
    else if (c.path)
        add_shards(scope, &c, folder);
    else
        c.obstacle = other_weights(scope, folder, prefix);
    return c.obstacle ? (npu_checkpoint){.files = c.files, .obstacle = c.obstacle} : c;
}
