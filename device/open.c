/* Opening a device, its settings and its figures. */
#include <inttypes.h>

#include "api/hardware.h"
#include "base/json.h"
#include "base/math.h"
#include "device/call.h"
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
    npu_timing_free(device->timing);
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
    npu_check(scope, npu_timing_create(&device->timing, &device->hw, 1, false, scope->err));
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
    const npu_named_number figures[] = {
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

const char *gpnpu_device_version(const gpnpu_device *device)
{
    return device->version.text;
}
