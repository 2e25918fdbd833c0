#include "runtime/rtl/build.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/math.h"
#include "base/processors.h"
#include "runtime/rtl/progress.h"
#include "toolchain/device_files.h"

enum { LONGEST_LATENCY = 64, MOST_MACS = 32, QUICK_ARRAY_SIZE = 8, ICACHE_STEP_BYTES = 512 };

/* The parameters that are built in. The bench has the rest, and needs no building for them. */
static const struct {
    const char *key, *macro;
    int least; /* of a latency; 0 for any other */
} parameters[] = {
    {"array_size", "ARRAY_SIZE", 0},
    {"macs_per_pe", "MACS_PER_PE", 0},
    {"lrm_size", "LRM_BYTES", 0},
    {"ocm_size", "OCM_BYTES", 0},
    {"icache_size", "ICACHE_BYTES", 0},
    {"icache_prefetch_lines", "ICACHE_PREFETCH_LINES", 0},
    {"pipeline_stages", "PIPELINE_STAGES", 2},
    {"branch_penalty", "BRANCH_PENALTY", 1},
    {"load_latency", "LOAD_LATENCY", 2},
    {"ocm_latency", "OCM_LATENCY", 3},
    {"multiply_latency", "MULTIPLY_LATENCY", 1},
    {"divide_latency", "DIVIDE_LATENCY", 1},
    {"float_latency", "FLOAT_LATENCY", 1},
    {"pe_divide_cycles", "PE_DIVIDE_CYCLES", 1},
    {"pe_special_cycles", "PE_SPECIAL_CYCLES", 1},
};

static int64_t value_of(const npu_hw *hw, size_t parameter)
{
    return (int64_t)npu_hw_get(hw, npu_hw_find(parameters[parameter].key));
}

void npu_rtl_check_hardware(npu_scope *scope, const npu_hw *hw)
{
    const char *problem =
        hw->structure.num_cores > 1        ? "is one core, and num_cores is more; set it to 1"
        : npu_hw_has_dram(hw)              ? "has no DRAM device; give --dram none"
        : npu_hw_shares_bus(hw)            ? "has a channel in each direction; give --ext-bw none"
        : hw->latencies.pe_alu_cycles != 1 ? "has an ALU in each PE; set pe_alu_cycles to 1"
        : hw->structure.macs_per_pe > MOST_MACS ? "takes a macs_per_pe of at most 32"
        : hw->driver_ns != 0 || hw->dispatch_ns != 0
            ? "has no host; set driver_time and dispatch_time to 0"
        : hw->latencies.branch_penalty >= hw->latencies.pipeline_stages
            ? "needs a branch_penalty below pipeline_stages"
        : hw->icache_bytes % ICACHE_STEP_BYTES ? "needs an icache_size that is a multiple of 512"
                                               : NULL;
    if (problem)
        npu_throw(scope, NPU_ERR_UNSUPPORTED, "the RTL %s", problem);
    for (size_t i = 0; i < NPU_COUNT(parameters); i++)
        if (parameters[i].least &&
            (value_of(hw, i) < parameters[i].least || value_of(hw, i) > LONGEST_LATENCY))
            npu_throw(scope, NPU_ERR_UNSUPPORTED, "%s is %" PRId64 "; the RTL takes %d to %d",
                      parameters[i].key, value_of(hw, i), parameters[i].least, LONGEST_LATENCY);
}

static const char *find_verilator(npu_scope *scope)
{
    const char *path = npu_find_program(scope, "verilator", "GPNPU_VERILATOR");
    if (!path)
        npu_throw(scope, NPU_ERR_HOST,
                  "--rtl needs Verilator 5 or later, and the PATH has none; install it (apt-get "
                  "install verilator g++ make), or name it in $GPNPU_VERILATOR");
    return path;
}

static npu_words choices_of(npu_scope *scope, const npu_hw *hw, const gpnpu_options *options)
{
    npu_words words = {0};
    for (size_t i = 0; i < NPU_COUNT(parameters); i++)
        NPU_WORDS(scope, &words,
                  npu_format(scope, "-D%s=%" PRId64, parameters[i].macro, value_of(hw, i)));
    NPU_WORDS(scope, &words, "-CFLAGS",
              npu_format(scope, "-DARRAY_SIZE=%" PRId64, hw->structure.array_size));
    if (options->waveform)
        NPU_WORDS(scope, &words, "--trace");
    return words;
}

static uint64_t hash_of(const npu_words *words)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < words->count; i++)
        hash = XXH3_64bits_withSeed(words->items[i], strlen(words->items[i]), hash);
    return hash;
}

static npu_phrase still_building(const void *user)
{
    (void)user;
    return npu_phrase_of("still building");
}

/* Only the program is worth keeping, so the work is done in a scratch folder. */
static const char *verilate(npu_scope *scope, const char *verilator, const npu_words *choices,
                            const gpnpu_options *options)
{
    const char *folder = npu_scratch_folder(scope);
    npu_check(scope, npu_unpack_files(scope, npu_rtl_files, folder));
    npu_words command = {0};
    NPU_WORDS(scope, &command, verilator, "--cc", "--exe", "--build", "--top-module", "gpnpu_core",
              "-j", npu_format(scope, "%d", (int)npu_processor_count()), "-MAKEFLAGS",
              "-f ../bench/build.mk", "--Mdir", npu_format(scope, "%s/objects", folder));
    npu_words_add(scope, &command, choices->items, choices->count);
    NPU_WORDS(scope, &command, "-F", npu_format(scope, "%s/verilator.f", folder),
              npu_format(scope, "%s/isa.sv", folder), "-F",
              npu_format(scope, "%s/sources.f", folder),
              npu_format(scope, "%s/bench/bench.cpp", folder));
    npu_rtl_run_tool(scope, &command, "building the RTL",
                     (npu_rtl_progress){options, still_building, NULL});
    return npu_format(scope, "%s/objects/core", folder);
}

/* It appears whole and ready to run, so processes may do this at once. */
static npu_status keep(npu_scope *scope, const char *built, const char *folder, const char *path)
{
    npu_bytes program;
    npu_output output;
    NPU_TRY(npu_file_map(&program, built, scope->arena, scope->err));
    NPU_TRY(npu_make_folder(folder, scope->err));
    NPU_TRY(npu_output_open(&output, path, scope->err));
    fwrite(program.data, 1, program.size, output.stream);
    fchmod(fileno(output.stream), S_IRWXU);
    return npu_output_commit(&output, scope->err);
}

const char *npu_rtl_build(npu_scope *scope, const npu_hw *hw, const gpnpu_options *options)
{
    const char *verilator = find_verilator(scope), *cache = npu_cache_folder(scope);
    npu_words choices = choices_of(scope, hw, options);
    uint64_t hash = hash_of(&choices) ^ npu_files_fingerprint(npu_rtl_files, verilator);
    const char *kept = cache ? npu_format(scope, "%s/rtl-%016" PRIx64, cache, hash) : NULL;
    if (kept && access(kept, X_OK) == 0)
        return kept;
    int size = (int)hw->structure.array_size;
    npu_rtl_say(
        options,
        npu_phrase_of("building a %dx%d core with Verilator, once for this hardware", size, size));
    if (size > QUICK_ARRAY_SIZE)
        npu_rtl_say(options,
                    npu_phrase_of("time and memory grow with the PEs; --product QC-N takes "
                                  "about a minute, and has %d times fewer",
                                  size * size / QUICK_ARRAY_SIZE / QUICK_ARRAY_SIZE));
    const char *built = verilate(scope, verilator, &choices, options);
    if (kept && keep(scope, built, cache, kept) != NPU_OK)
        npu_rtl_say(options, npu_phrase_of("the build is not kept: %.150s", scope->err->message));
    return built;
}
