/* A device and what belongs to it. Its lock guards them all. */
#ifndef NPU_DEVICE_DEVICE_H
#define NPU_DEVICE_DEVICE_H

#include <gpnpu_runtime.h>
#include <pthread.h>

#include "api/api.h"
#include "device/counted.h"
#include "sim/timing/timing.h"

typedef struct npu_task npu_task;

/* What a task occupies. There are num_cores of the last, and one of each before it. */
typedef enum {
    NPU_ENGINE_NONE,
    NPU_ENGINE_TO_DEVICE,
    NPU_ENGINE_TO_HOST,
    NPU_ENGINE_JPEG_DECODER,
    NPU_ENGINE_JPEG_ENCODER,
    NPU_ENGINE_PNG_DECODER,
    NPU_ENGINE_VIDEO_DECODER,
    NPU_ENGINE_CORE,
} npu_engine;

typedef struct {
    bool shares_memory;
    double memory_bytes;
    double pcie_gbps, pcie_latency_ns;
    double codec_latency_ns;
    double megapixels_per_second[NPU_ENGINE_CORE]; /* of each codec */
} npu_device_settings;

enum { NPU_CACHED_MODELS = 64 };

struct gpnpu_device {
    npu_counted counted;
    pthread_mutex_t lock; /* recursive, for callbacks */
    int depth;            /* of calls */
    npu_hw hw;
    npu_device_settings settings;
    npu_phrase version;
    bool closed;
    npu_error failure; /* of the timing */

    npu_timing *timing;
    int64_t now;
    uint64_t tasks_queued, tasks_finished;
    gpnpu_device_stream *busy_streams;
    npu_task *running[NPU_ENGINE_CORE + NPU_MAX_CORES];

    atomic_size_t memory_used;
    uint64_t compilations;
    gpnpu_device_model *cache[NPU_CACHED_MODELS]; /* the latest used first */
};

struct gpnpu_context {
    npu_counted counted;
    gpnpu_device *device;
    size_t unfinished;
    npu_error failure; /* that no wait has returned */
};

struct gpnpu_device_stream {
    npu_counted counted;
    gpnpu_context *context;
    npu_task *first, *last;
    gpnpu_device_stream *next_busy;
};

struct gpnpu_memory {
    npu_counted counted;
    gpnpu_context *context;
    size_t size;
    char *bytes;
    bool is_written; /* by a copy or a job, or perhaps through a mapping */
};

double npu_device_milliseconds(const gpnpu_device *device, int64_t cycles);

/* Throws if the device is closed. */
void npu_check_open(npu_scope *scope, const gpnpu_device *device);

/* Throws unless `what`, which belongs to `owner`, may be used in `context`. */
void npu_check_context(npu_scope *scope, const gpnpu_context *context, const gpnpu_context *owner,
                       const char *what);

typedef struct {
    const char *key;
    double value;
} npu_named_number;

/* Throws, naming the keys, if none is `key`. */
double npu_find_figure(npu_scope *scope, const char *key, const npu_named_number *figures,
                       size_t count);

#endif
