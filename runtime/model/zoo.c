#include "runtime/model/zoo.h"

#include <string.h>

#include "base/file.h"
#include "base/json.h"
#include "compiler/frontend/onnx/write.h"
#include "compiler/frontend/zoo/zoo.h"
#include "guard/guard.h"

static const char zoo_prefix[] = "zoo:";

const char *npu_zoo_name(const char *source)
{
    return strncmp(source, zoo_prefix, strlen(zoo_prefix)) ? NULL : source + strlen(zoo_prefix);
}

void npu_hint_at_zoo(npu_scope *scope, const char *path)
{
    for (size_t i = 0; npu_zoo_at(i); i++)
        if (npu_same_name(path, npu_zoo_at(i)->name))
            npu_throw(scope, NPU_ERR_INVALID, "there is no file '%s'; did you mean %s%s?", path,
                      zoo_prefix, npu_zoo_at(i)->name);
}

static void describe_zoo(npu_text *text, const void *arguments)
{
    gpnpu_format format = *(const gpnpu_format *)arguments;
    const npu_zoo_entry *entry;
    if (format == GPNPU_JSON) {
        npu_json_writer json = {.text = text};
        npu_json_open(&json, NULL, '[');
        for (size_t i = 0; (entry = npu_zoo_at(i)); i++) {
            npu_json_open(&json, NULL, '{');
            npu_json_put_string(&json, "name", entry->name);
            npu_json_put_string(&json, "description", entry->description);
            npu_json_close(&json, '}');
        }
        npu_json_close(&json, ']');
        return;
    }
    npu_table table = npu_table_new(text->scope, "ll", NULL);
    for (size_t i = 0; (entry = npu_zoo_at(i)); i++) {
        npu_table_cellf(&table, "%s%s", zoo_prefix, entry->name);
        npu_table_cell(&table, entry->description);
    }
    npu_table_write(text, &table, npu_api_style(text->scope, format));
}

gpnpu_status gpnpu_zoo_describe(char **text, gpnpu_format format, gpnpu_error *err)
{
    return npu_api_text(text, describe_zoo, &format, err);
}

typedef struct {
    const char *name, *path;
} zoo_export;

static void write_zoo_model(npu_scope *scope, void *user)
{
    const zoo_export *job = user;
    npu_guard_file(scope, NULL, job->path);
    npu_bytes file = npu_onnx_write(scope, npu_zoo_open(scope, job->name));
    npu_check(scope, npu_file_write(job->path, file.data, file.size, scope->err));
}

gpnpu_status gpnpu_zoo_write(const char *name, const char *path, gpnpu_error *err)
{
    zoo_export job = {npu_zoo_name(name) ? npu_zoo_name(name) : name, path};
    return npu_api_call(NULL, write_zoo_model, &job, err);
}
