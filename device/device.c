#include "device/device.h"

#include <inttypes.h>

#include "api/hardware.h"
#include "base/json.h"
#include "base/math.h"
#include "device/task.h"
#include "hw/hw_settings.h"

#define MEGABYTE 1048576.0
#define RATE_OF(engine) offsetof(npu_device_settings, megapixels_per_second[engine])

static const struct {
    const char *key;
    npu_quantity quantity;
    size_t offset;
    double initial, min, max;
} parameters[] = {
    {"memory_size", NPU_QUANTITY_LARGE_SIZE, offsetof(npu_device_settings, memory_bytes),
     8192 * MEGABYTE, MEGABYTE, MEGABYTE *MEGABYTE},
    {"pcie_bw", NPU_QUANTITY_BANDWIDTH, offsetof(npu_device_settings, pcie_gbps), 14, 0.01, 1000},
    {"pcie_latency", NPU_QUANTITY_TIME, offsetof(npu_device_settings, pcie_latency_ns), 1000, 0,
     1e9},
    {"codec_latency", NPU_QUANTITY_TIME, offsetof(npu_device_settings, codec_latency_ns), 1e4, 0,
     1e9},
    {"jpeg_decode_rate", NPU_QUANTITY_COUNT, RATE_OF(NPU_ENGINE_JPEG_DECODER), 500, 0.01, 1e6},
    {"jpeg_encode_rate", NPU_QUANTITY_COUNT, RATE_OF(NPU_ENGINE_JPEG_ENCODER), 250, 0.01, 1e6},
    {"png_decode_rate", NPU_QUANTITY_COUNT, RATE_OF(NPU_ENGINE_PNG_DECODER), 100, 0.01, 1e6},
    {"video_decode_rate", NPU_QUANTITY_COUNT, RATE_OF(NPU_ENGINE_VIDEO_DECODER), 500, 0.01, 1e6},
};

static double *field_of(npu_device_settings *settings, size_t parameter)
{
    return (double *)((char *)settings + parameters[parameter].offset);
}

static void destroy_device(void *object)
{
    gpnpu_device *device = object;
    npu_cluster_free(device->cluster);
    pthread_mutex_destroy(&device->lock);
}

typedef struct {
    gpnpu_device **out;
    const gpnpu_hw *hw;
} opening;

static void open_device(npu_scope *scope, void *user)
{
    const opening *call = user;
    gpnpu_device *device = NPU_NEW_COUNTED(scope, gpnpu_device);
    device->lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    device->counted.destroy = destroy_device;
    npu_hw defaults = npu_hw_default();
    device->hw = npu_resolve_hardware(scope, call->hw, &defaults);
    npu_check(scope, npu_cluster_create(&device->cluster, &device->hw, scope->err));
    for (size_t i = 0; i < NPU_COUNT(parameters); i++)
        *field_of(&device->settings, i) = parameters[i].initial;
    const char *product = npu_hw_product(&device->hw);
    int64_t side = device->hw.structure.array_size;
    npu_phrase array = npu_phrase_of("%" PRId64 "x%" PRId64, side, side);
    device->version = npu_phrase_of("gpnpu %s %s", gpnpu_version(), product ? product : array.text);
    *call->out = npu_retain(device);
}

gpnpu_status gpnpu_device_open(gpnpu_device **out, const gpnpu_hw *hw, gpnpu_error *err)
{
    *out = NULL;
    return npu_api_call(NULL, open_device, &(opening){out, hw}, err);
}

static void enter(gpnpu_device *device)
{
    npu_retain(device);
    pthread_mutex_lock(&device->lock);
    device->depth++;
}

/* A callback may have closed it, so only the outermost call clears up. */
static void leave(gpnpu_device *device)
{
    if (device->closed && device->depth == 1) {
        npu_tasks_drop(device);
        for (size_t i = 0; i < NPU_CACHED_MODELS; i++) {
            npu_release(device->cache[i]);
            device->cache[i] = NULL;
        }
    }
    device->depth--;
    pthread_mutex_unlock(&device->lock);
    npu_release(device);
}

void gpnpu_device_close(gpnpu_device *device)
{
    if (!device)
        return;
    enter(device);
    device->closed = true;
    leave(device);
    npu_release(device);
}

typedef struct {
    const gpnpu_device *device;
    npu_api_body *body;
    void *user;
} device_call;

static void call_if_open(npu_scope *scope, void *user)
{
    const device_call *call = user;
    npu_check_open(scope, call->device);
    call->body(scope, call->user);
}

gpnpu_status npu_device_call(gpnpu_device *device, npu_api_body *body, void *user, gpnpu_error *err)
{
    enter(device);
    gpnpu_status status = npu_api_call(NULL, call_if_open, &(device_call){device, body, user}, err);
    leave(device);
    return status;
}

typedef struct {
    npu_device_maker *body;
    const void *arguments;
    void *made;
} making;

static void make(npu_scope *scope, void *user)
{
    making *call = user;
    call->made = npu_retain(call->body(scope, call->arguments));
}

void *npu_device_make(gpnpu_status *status, gpnpu_device *device, npu_device_maker *body,
                      const void *arguments, gpnpu_error *err)
{
    making call = {body, arguments, NULL};
    *status = npu_device_call(device, make, &call, err);
    return call.made;
}

typedef struct {
    npu_device_settings *settings;
    const char *key, *value;
} setting;

static void set_mode(npu_scope *scope, const setting *call)
{
    bool shares = npu_same_name(call->value, "root_complex");
    if (!shares && !npu_same_name(call->value, "endpoint"))
        npu_throw(scope, NPU_ERR_INVALID, "mode is '%s'; expected endpoint or root_complex",
                  call->value);
    call->settings->shares_memory = shares;
}

static void set_number(npu_scope *scope, const setting *call, size_t i)
{
    double value;
    npu_quantity quantity = parameters[i].quantity;
    npu_check_in(scope, npu_quantity_parse(&value, quantity, call->value, scope->err), call->key);
    if (!(value >= parameters[i].min && value <= parameters[i].max))
        npu_throw(scope, NPU_ERR_INVALID, "%s is '%s'; expected %s to %s", call->key, call->value,
                  npu_quantity_text(quantity, parameters[i].min).text,
                  npu_quantity_text(quantity, parameters[i].max).text);
    *field_of(call->settings, i) = value;
}

static void set(npu_scope *scope, void *user)
{
    const setting *call = user;
    const char *keys[1 + NPU_COUNT(parameters)] = {"mode"};
    if (npu_same_name(call->key, keys[0])) {
        set_mode(scope, call);
        return;
    }
    for (size_t i = 0; i < NPU_COUNT(parameters); i++) {
        keys[i + 1] = parameters[i].key;
        if (npu_same_name(call->key, parameters[i].key)) {
            set_number(scope, call, i);
            return;
        }
    }
    npu_check(scope, npu_fail_unknown_key(scope->err, call->key, keys, NPU_COUNT(keys)));
}

gpnpu_status gpnpu_device_set(gpnpu_device *device, const char *key, const char *value,
                              gpnpu_error *err)
{
    return npu_device_call(device, set, &(setting){&device->settings, key, value}, err);
}

double npu_find_figure(npu_scope *scope, const char *key, const npu_figure *figures, size_t count)
{
    const char **keys = NPU_NEW(scope, const char *, count);
    for (size_t i = 0; i < count; i++) {
        keys[i] = figures[i].key;
        if (npu_same_name(key, keys[i]))
            return figures[i].value;
    }
    npu_check(scope, npu_fail_unknown_key(scope->err, key, keys, count));
    return 0;
}

double npu_device_milliseconds(const gpnpu_device *device, int64_t cycles)
{
    return (double)cycles / (device->hw.clock_ghz * 1e6);
}

typedef struct {
    double *out;
    gpnpu_device *device;
    const char *key;
} question;

static void answer(npu_scope *scope, void *user)
{
    const question *call = user;
    gpnpu_device *device = call->device;
    double busy_cores = 0;
    for (size_t core = 0; core < NPU_MAX_CORES; core++)
        busy_cores += device->running[NPU_ENGINE_CORE + core] != NULL;
    const npu_figure figures[] = {
        {"clusters", 1},
        {"cores", (double)device->hw.structure.num_cores},
        {"clock_mhz", device->hw.clock_ghz * 1e3},
        {"cycle", (double)device->now},
        {"time_ms", npu_device_milliseconds(device, device->now)},
        {"busy_cores", busy_cores},
        {"queued", (double)(device->tasks_queued - device->tasks_finished)},
        {"memory_size", device->settings.memory_bytes},
        {"memory_used", (double)atomic_load(&device->memory_used)},
        {"compilations", (double)device->compilations},
    };
    *call->out = npu_find_figure(scope, call->key, figures, NPU_COUNT(figures));
}

gpnpu_status gpnpu_device_number(double *out, gpnpu_device *device, const char *key,
                                 gpnpu_error *err)
{
    return npu_device_call(device, answer, &(question){out, device, key}, err);
}

gpnpu_device_state gpnpu_device_status(gpnpu_device *device)
{
    enter(device);
    gpnpu_device_state state = device->busy_streams ? GPNPU_DEVICE_BUSY : GPNPU_DEVICE_IDLE;
    if (device->failure.status)
        state = GPNPU_DEVICE_FAILED;
    leave(device);
    return state;
}

const char *gpnpu_device_version(const gpnpu_device *device)
{
    return device->version.text;
}

void npu_check_context(npu_scope *scope, const gpnpu_context *context, const gpnpu_context *owner,
                       const char *what)
{
    if (owner != context)
        npu_throw(scope, NPU_ERR_INVALID,
                  "%s belongs to another context; make all that work together in one", what);
}
