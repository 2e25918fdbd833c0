/* Making a server and setting its options. */
#include <math.h>

#include "base/json.h"
#include "base/math.h"
#include "base/processors.h"
#include "remote/server.h"

#define GB (INT64_C(1) << 30)

typedef enum { TEXT, WHOLE, SIZE } setting_kind;

#define SETTING(key, kind, least, most)                                                            \
    {                                                                                              \
#key, kind, offsetof(npu_server_settings, key), least, most                                \
    }

static const struct setting {
    const char *key;
    setting_kind kind;
    size_t offset;
    double least, most;
} settings[] = {
    SETTING(listen, TEXT, 0, 0),
    SETTING(secret_file, TEXT, 0, 0),
    SETTING(tracker, TEXT, 0, 0),
    SETTING(key, TEXT, 0, 0),
    SETTING(jobs, WHOLE, 1, NPU_MOST_CONNECTIONS),
    SETTING(time_limit, WHOLE, 1, 1e7),
    SETTING(stall_limit, WHOLE, 1, 3600),
    SETTING(size_limit, SIZE, 1024, 1024 * GB),
    SETTING(memory_limit, SIZE, 64 << 20, 1024 * GB),
    SETTING(cache_size, SIZE, 0, 1024 * GB),
};

static int64_t read_number(npu_scope *scope, const struct setting *setting, const char *text)
{
    npu_quantity quantity = setting->kind == SIZE ? NPU_QUANTITY_LARGE_SIZE : NPU_QUANTITY_COUNT;
    double value;
    npu_check(scope, npu_quantity_parse(&value, quantity, text, scope->err));
    if (!(value >= setting->least && value <= setting->most) ||
        (setting->kind == WHOLE && value != floor(value)))
        npu_throw(scope, NPU_ERR_INVALID, "%s is '%s'; expected %s from %s to %s", setting->key,
                  text, setting->kind == SIZE ? "a size" : "a whole number",
                  npu_quantity_text(quantity, setting->least).text,
                  npu_quantity_text(quantity, setting->most).text);
    return (int64_t)value;
}

typedef struct {
    gpnpu_server *server;
    const char *key, *value;
} assignment;

static void assign(npu_scope *scope, void *user)
{
    const assignment *job = user;
    if (job->server->address)
        npu_throw(scope, NPU_ERR_INVALID, "the server already listens; set %s first", job->key);
    const char *keys[NPU_COUNT(settings)];
    for (size_t i = 0; i < NPU_COUNT(settings); i++) {
        keys[i] = settings[i].key;
        if (!npu_same_name(job->key, keys[i]))
            continue;
        void *field = (char *)&job->server->settings + settings[i].offset;
        if (settings[i].kind == TEXT)
            *(const char **)field = npu_format(scope, "%s", job->value);
        else
            *(int64_t *)field = read_number(scope, &settings[i], job->value);
        return;
    }
    npu_check(scope, npu_fail_unknown_key(scope->err, job->key, keys, NPU_COUNT(keys)));
}

gpnpu_status gpnpu_server_set(gpnpu_server *server, const char *key, const char *value,
                              gpnpu_error *err)
{
    return npu_api_call(&server->arena, assign, &(assignment){server, key, value}, err);
}

gpnpu_status gpnpu_server_create(gpnpu_server **out, gpnpu_error *err)
{
    gpnpu_status status;
    *out = npu_api_create(&status, sizeof **out, NULL, NULL, err);
    if (!*out)
        return status;
    int jobs = npu_processor_count();
    (*out)->listener = (*out)->places = -1;
    (*out)->settings = (npu_server_settings){.listen = "127.0.0.1:9090",
                                             .jobs = npu_min(jobs, NPU_MOST_CONNECTIONS),
                                             .time_limit = 600,
                                             .stall_limit = NPU_PATIENCE_MS / 1000,
                                             .size_limit = 2 * GB,
                                             .memory_limit = 8 * GB,
                                             .cache_size = GB};
    return status;
}
