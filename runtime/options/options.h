/* How to compile and run. */
#ifndef NPU_RUNTIME_OPTIONS_OPTIONS_H
#define NPU_RUNTIME_OPTIONS_OPTIONS_H

#include "api/api.h"
#include "base/bytes.h"
#include "guard/sources.h"
#include "prof/record/record.h"
#include "runtime/options/conversion.h"
#include "runtime/options/generation.h"
#include "sim/machine.h"
#include "toolchain/process.h"

typedef struct {
    const char *address, *tracker, *key, *secret_file;
    int64_t wait_s;
} npu_remote_settings;

/* Zero is the default of each. */
struct gpnpu_options {
    npu_arena arena;
    npu_option_list given; /* what set the rest, in order */
    union {
        npu_run_settings settings;
        struct {
            NPU_RUN_SETTINGS
        };
    };
    int64_t batch_size;
    bool has_seed, partial_inputs, one_plan;
    const char *tag;
    const char *trace; /* the file to record */
    bool rtl;
    const char *waveform; /* the file that the RTL writes */
    npu_host_kernels host_kernels;
    int64_t threads;
    const npu_coefficients *coefficients;
    npu_conversion_settings conversion;
    npu_generation_settings generation;
    bool has_tolerance;
    double tolerance; /* of a validation */
    bool check, log_instructions;
    bool debugs;
    int gdb_port;
    int64_t region_max_cycles, heartbeat_period;
    npu_words arguments; /* of a stand-alone program, after its name */
    npu_remote_settings remote;
    npu_console printer;
    int (*poll)(void *user);
    void *poll_user;
    void (*on_progress)(void *user, const gpnpu_progress *progress);
    void *progress_user;
    npu_sources sources;
};

/* What an option bears on, and so whether a stored run keeps it and a repeat needs it. */
typedef enum {
    NPU_OPTION_CONVERTS_BY_FILE, /* as the next, and its value is a path or NAME=PATH */
    NPU_OPTION_CONVERTS,         /* it changes an ONNX model */
    NPU_OPTION_COMPILES,
    NPU_OPTION_STEERS,   /* it may change what the program does */
    NPU_OPTION_RUNS,     /* it changes no figure, or has a column of its own */
    NPU_OPTION_CONNECTS, /* it is nobody else's business */
    NPU_OPTION_UNKNOWN,
} npu_option_role;

npu_option_role npu_option_role_of(const char *key);

/* NULL past the last. */
const char *npu_option_key(size_t index);

/* As gpnpu_options_set, in the scope's arena. */
void npu_options_set(npu_scope *scope, gpnpu_options *options, const char *key, const char *value);

/* Those that executing a program heeds, for a server. The caller checks the reader. */
void npu_options_write(npu_writer *out, const gpnpu_options *options);
void npu_options_read(npu_reader *in, gpnpu_options *options);

const gpnpu_options *npu_options_or_default(const gpnpu_options *options);

/* Of a prompt, and new ones. A timing-only generation's time grows with them. */
enum { NPU_MOST_TOKENS = 1 << 20 };

/* Tells the caller, if it listens. As in: "decoding", 3, 32, "tokens". */
void npu_report_progress(const gpnpu_options *options, const char *activity, uint64_t done,
                         uint64_t total, const char *units);

/* "true" or "false". Throws, naming the key, for any other value. */
bool npu_read_switch(npu_scope *scope, const char *key, const char *value);

#endif
