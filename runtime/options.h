/* How to compile and run. */
#ifndef NPU_RUNTIME_OPTIONS_H
#define NPU_RUNTIME_OPTIONS_H

#include "power/power.h"
#include "runtime/api.h"
#include "runtime/convert/settings.h"
#include "runtime/guard/sources.h"
#include "runtime/toolchain/process.h"
#include "sim/machine.h"

typedef struct {
    const char *address, *tracker, *key, *secret_file;
    int64_t wait_s;
} npu_remote_settings;

/* Zero is the default of each. */
struct gpnpu_options {
    npu_arena arena;
    bool timing_only, disable_prefetch, steady_state, random_weights, as_compiled;
    int64_t batch_size;
    uint64_t seed;
    double target_fps;
    const char *tag;
    const char *trace; /* the file to record */
    npu_host_kernels host_kernels;
    int64_t threads;
    const npu_coefficients *coefficients;
    npu_conversion_settings conversion;
    bool has_tolerance;
    double tolerance; /* of a validation */
    bool check, log_instructions;
    int64_t region_max_cycles, heartbeat_period;
    npu_words arguments; /* of a stand-alone program, after its name */
    npu_remote_settings remote;
    npu_console printer;
    int (*poll)(void *user);
    void *poll_user;
    npu_sources sources;
};

const gpnpu_options *npu_options_or_default(const gpnpu_options *options);

/* "true" or "false". Throws, naming the key, for any other value. */
bool npu_read_switch(npu_scope *scope, const char *key, const char *value);

#endif
