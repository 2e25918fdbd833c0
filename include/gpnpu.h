/* libgpnpu: compile a model for a general-purpose NPU, simulate it, and report on the run.
 *
 * The library has no global state, and never prints or exits. A function that can fail returns a
 * status, fills `err` unless that is NULL, and sets a handle that it would have made to NULL. Every
 * `_free` and `_close` accepts NULL. Threads may share a handle that they pass as const, and may
 * run one program at once; any other handle is for one thread at a time. */
#ifndef GPNPU_H
#define GPNPU_H

#include <stddef.h>
#include <stdint.h>

#if defined(__GNUC__)
#define GPNPU_API __attribute__((visibility("default")))
#else
#define GPNPU_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
    GPNPU_OK,
    GPNPU_ERR_INVALID,     /* malformed or contradictory input */
    GPNPU_ERR_UNSUPPORTED, /* valid input that gpnpu cannot handle */
    GPNPU_ERR_FAULT,       /* the simulated program faulted */
    GPNPU_ERR_HOST,        /* the host ran out of memory or disk */
    GPNPU_ERR_INTERRUPTED  /* the options' interrupt function asked to stop */
} gpnpu_status;

typedef struct {
    gpnpu_status status;
    char message[4096]; /* UTF-8, with no control character but the line feed */
} gpnpu_error;

typedef enum { GPNPU_TEXT, GPNPU_MARKDOWN, GPNPU_JSON, GPNPU_CSV } gpnpu_format;

/* Such as "0.2.0". */
GPNPU_API const char *gpnpu_version(void);

/* Frees text that the library returned through a `char **`. */
GPNPU_API void gpnpu_text_free(char *text);

/* The name that a mistyped one most likely meant, or NULL if none is near. */
GPNPU_API const char *gpnpu_nearest_name(const char *typed, const char *const *names, size_t count);

/* ---- Hardware: the parameters that are given. Those that are not are the defaults, or what a
 * compiled model was made for. Where a function takes hardware, NULL gives none. ---- */

typedef struct gpnpu_hw gpnpu_hw;

GPNPU_API gpnpu_status gpnpu_hw_create(gpnpu_hw **out, gpnpu_error *err);
GPNPU_API void gpnpu_hw_free(gpnpu_hw *hw);

/* For example "ocm_size", "8MB". A later value replaces an earlier one. */
GPNPU_API gpnpu_status gpnpu_hw_set(gpnpu_hw *hw, const char *key, const char *value,
                                    gpnpu_error *err);

/* Sets each parameter of a JSON file, or none. */
GPNPU_API gpnpu_status gpnpu_hw_load(gpnpu_hw *hw, const char *path, gpnpu_error *err);

/* Every parameter: JSON that gpnpu_hw_load reads back, or text or Markdown with its meaning. */
GPNPU_API gpnpu_status gpnpu_hw_describe(char **text, const gpnpu_hw *hw, gpnpu_format format,
                                         gpnpu_error *err);

/* ---- Options. Where a function takes options, NULL gives the defaults. ---- */

typedef struct gpnpu_options gpnpu_options;

GPNPU_API gpnpu_status gpnpu_options_create(gpnpu_options **out, gpnpu_error *err);
GPNPU_API void gpnpu_options_free(gpnpu_options *options);

/* Each is the command's option of that name. A switch takes "true" or "false".
 *   To compile: batch_size, one_plan, disable_prefetch, steady_state, random_weights, as_compiled,
 * seed. To change the model first: precision, weight_block, kv_precision, quantized_io,
 *     calibration_method, trange_file; and calibration, directives, custom_ops, ccl_op_nodes,
 *     io_to_ignore, max_size and extra_output (a tensor's name), each of which adds one. With
 *     keep_float64, a precision does not let float64 be narrowed.
 *   To compile a generation, whose run is its prefill and decode steps: prompt_ids, which adds a
 *     sequence, prompt_tokens, new_tokens, prefill_chunk, end_ids, every_step. Its input is the
 *     prompt and its output the new tokens. A run with keep_logits gives each step's logits too.
 *   To validate: tolerance.
 *   To run: timing_only, tag, trace, target_fps, power_coefficients, host_kernels, threads, seed,
 *     check, region_max_cycles, heartbeat_period, log_instructions, gdb, rtl, waveform, and
 *     argument, which adds one to argv.
 * The switch partial_inputs is the library's own: it lets a run leave some inputs out with no seed.
 */
GPNPU_API gpnpu_status gpnpu_options_set(gpnpu_options *options, const char *key, const char *value,
                                         gpnpu_error *err);

typedef enum {
    GPNPU_STDOUT = 1, /* of the simulated program, or of clang and lld */
    GPNPU_STDERR = 2,
    GPNPU_LOG = 3 /* whole lines: heartbeats, logged instructions and the RTL's progress */
} gpnpu_stream;

/* Gives text to `print` as it is made, on the calling thread. Without this a run's text is dropped,
 * and clang's diagnostics go in the error's message. The bytes are not terminated. */
GPNPU_API void gpnpu_options_set_printer(gpnpu_options *options,
                                         void (*print)(void *user, int stream, const char *bytes,
                                                       size_t size),
                                         void *user);

/* A simulation calls `poll` on the calling thread about every 20 ms, and stops unless it gives 0.
 */
GPNPU_API void gpnpu_options_set_interrupt(gpnpu_options *options, int (*poll)(void *user),
                                           void *user);

typedef struct {
    const char *activity; /* such as "simulating" or "decoding" */
    uint64_t done, total; /* of that activity, in its own units */
    const char *units;    /* such as "regions" or "tokens" */
} gpnpu_progress;

/* Long work calls `listen` on the calling thread, perhaps thousands of times a second. A sweep has
 * a listener of its own. */
GPNPU_API void
gpnpu_options_set_progress(gpnpu_options *options,
                           void (*listen)(void *user, const gpnpu_progress *progress), void *user);

/* ---- The toolchain. Only gpnpu_tool_run needs clang and lld. ---- */

typedef enum { GPNPU_TOOL_CC, GPNPU_TOOL_AS, GPNPU_TOOL_LD } gpnpu_tool;

/* Does what `gpnpu cc`, `as` or `ld` does with the words that follow its name. */
GPNPU_API gpnpu_status gpnpu_tool_run(gpnpu_tool tool, const char *const *words, size_t count,
                                      const gpnpu_options *options, gpnpu_error *err);

/* Writes the code of a compiled model, an executable or an object file as assembly. */
GPNPU_API gpnpu_status gpnpu_disassemble(const char *elf_path, const char *output_path,
                                         gpnpu_error *err);

/* ---- Tensors ---- */

/* The values are ONNX's. */
typedef enum {
    GPNPU_FLOAT32 = 1,
    GPNPU_UINT8 = 2,
    GPNPU_INT8 = 3,
    GPNPU_UINT16 = 4,
    GPNPU_INT16 = 5,
    GPNPU_INT32 = 6,
    GPNPU_INT64 = 7,
    GPNPU_BOOL = 9,
    GPNPU_FLOAT16 = 10,
    GPNPU_FLOAT64 = 11,
    GPNPU_UINT32 = 12,
    GPNPU_UINT64 = 13,
    GPNPU_BFLOAT16 = 16
} gpnpu_dtype;

/* A view of a dense row-major tensor. */
typedef struct {
    const char *name;
    gpnpu_dtype type;
    size_t rank;
    const int64_t *dims;
    const void *data; /* NULL where only the description is known */
} gpnpu_tensor;

/* A run's inputs. Those with a NULL name take, in graph order, the inputs that none names. One that
 * is not given is seeded random, but to compute outputs from only some takes the option seed. Where
 * a function takes inputs, NULL gives none. */
typedef struct gpnpu_inputs gpnpu_inputs;

GPNPU_API gpnpu_status gpnpu_inputs_create(gpnpu_inputs **out, gpnpu_error *err);
GPNPU_API void gpnpu_inputs_free(gpnpu_inputs *inputs);

/* The data is borrowed until the inputs are freed; the rest is copied. */
GPNPU_API gpnpu_status gpnpu_inputs_add(gpnpu_inputs *inputs, const gpnpu_tensor *tensor,
                                        gpnpu_error *err);

/* A .npy file, an ONNX .pb tensor, a .bin or .raw file of elements of the input's type, or a PNG or
 * JPEG image. */
GPNPU_API gpnpu_status gpnpu_inputs_add_file(gpnpu_inputs *inputs, const char *name,
                                             const char *path, gpnpu_error *err);

/* Fixes an input's symbolic dimensions without giving its value: "1x3x256x256". Or `name` is that
 * of a dimension, which then has one size, such as "128", in every input. */
GPNPU_API gpnpu_status gpnpu_inputs_add_shape(gpnpu_inputs *inputs, const char *name,
                                              const char *shape, gpnpu_error *err);

/* How images become tensors. Each is the command's option of that name: image_resize, image_filter,
 * image_layout, image_channels, image_scale, image_mean, image_std. */
GPNPU_API gpnpu_status gpnpu_inputs_set(gpnpu_inputs *inputs, const char *key, const char *value,
                                        gpnpu_error *err);

/* One sample to calibrate with. It must outlive the options. */
GPNPU_API gpnpu_status gpnpu_options_add_calibration(gpnpu_options *options,
                                                     const gpnpu_inputs *sample, gpnpu_error *err);

/* ---- Models ---- */

typedef struct gpnpu_model gpnpu_model;

/* `source` is an ONNX or TFLite file, a compiled ELF file, "zoo:NAME", a workload, a static RV32
 * executable, or a trace, which counts as compiled and runs only with timing_only. The file is
 * mapped, and must not be changed in place while the model is open. */
GPNPU_API gpnpu_status gpnpu_model_open(gpnpu_model **out, const char *source, gpnpu_error *err);
/* The same for a file, or a pipe of any name, that must be an ELF file or a trace. */
GPNPU_API gpnpu_status gpnpu_model_open_compiled(gpnpu_model **out, const char *path,
                                                 gpnpu_error *err);
/* The bytes of a TFLite file, or an ONNX file without external data. They are borrowed until the
 * model is freed. */
GPNPU_API gpnpu_status gpnpu_model_open_memory(gpnpu_model **out, const char *name,
                                               const void *bytes, size_t size, gpnpu_error *err);
GPNPU_API void gpnpu_model_free(gpnpu_model *model);
GPNPU_API int gpnpu_model_is_compiled(const gpnpu_model *model);
GPNPU_API int gpnpu_model_is_onnx(const gpnpu_model *model);

/* Writes a TFLite or built-in model as ONNX, with its operators as gpnpu reads them. */
GPNPU_API gpnpu_status gpnpu_model_write_onnx(const gpnpu_model *model, const char *path,
                                              gpnpu_error *err);

/* Lists the built-in models, as text, Markdown or JSON. */
GPNPU_API gpnpu_status gpnpu_zoo_describe(char **text, gpnpu_format format, gpnpu_error *err);

/* Writes one as ONNX. Like every file that the library writes, it appears whole or not at all, and
 * the path "-" is standard output. */
GPNPU_API gpnpu_status gpnpu_zoo_write(const char *name, const char *path, gpnpu_error *err);

/* Writes the model as ONNX in the options' precision, by default int8. `notices` gets a line for
 * each thing that the user should know. */
GPNPU_API gpnpu_status gpnpu_quantize(char **notices, const gpnpu_model *model,
                                      const gpnpu_inputs *inputs, const gpnpu_options *options,
                                      const char *path, gpnpu_error *err);

/* The same, and then simulates the file and the float model on the calibration samples, or else on
 * `inputs`. `report` gets each output's error, as text, Markdown or JSON. */
GPNPU_API gpnpu_status gpnpu_quantize_and_compare(char **report, char **notices,
                                                  const gpnpu_model *model,
                                                  const gpnpu_inputs *inputs,
                                                  const gpnpu_options *options, const char *path,
                                                  gpnpu_format format, gpnpu_error *err);

/* OpenCL C with a kernel's skeleton for each node that cannot run, and for each that ccl_op_nodes
 * names and that has no kernel yet. */
GPNPU_API gpnpu_status gpnpu_analyze_stubs(char **text, const gpnpu_model *model,
                                           const gpnpu_inputs *inputs, const gpnpu_options *options,
                                           gpnpu_error *err);

/* Lists the file's own nodes, supported or not. Of the options it reads batch_size,
 * io_to_ignore, max_size, custom_ops and ccl_op_nodes. */
GPNPU_API gpnpu_status gpnpu_analyze(char **text, const gpnpu_model *model,
                                     const gpnpu_inputs *inputs, const gpnpu_options *options,
                                     gpnpu_format format, gpnpu_error *err);

/* ---- Graphs: a model that is described in memory. Operators are ONNX's. ---- */

typedef enum {
    GPNPU_ATTRIBUTE_FLOAT = 1, /* the values are ONNX's */
    GPNPU_ATTRIBUTE_INT = 2,
    GPNPU_ATTRIBUTE_TEXT = 3,
    GPNPU_ATTRIBUTE_TENSOR = 4,
    GPNPU_ATTRIBUTE_FLOATS = 6,
    GPNPU_ATTRIBUTE_INTS = 7,
    GPNPU_ATTRIBUTE_TEXTS = 8
} gpnpu_operator_attribute_kind;

typedef struct {
    const char *name;
    gpnpu_operator_attribute_kind kind;
    const void *values; /* floats, int64_ts, a string, a gpnpu_tensor or pointers to strings */
    size_t count;       /* of a list */
} gpnpu_operator_attribute;

typedef struct {
    const char *type;          /* "Conv"; with a domain, "com.microsoft.QGemm" */
    const char *const *inputs; /* tensors' names; NULL or "" for one that is left out */
    size_t input_count;
    const char *const *outputs;
    size_t output_count;
    const gpnpu_operator_attribute *attributes;
    size_t attribute_count;
    const char *name; /* or NULL */
} gpnpu_node;

typedef struct {
    const char *name;
    int opset;                   /* 0 for 17; any other domain has its version 1 */
    const gpnpu_tensor *tensors; /* one with data is a weight, and one without is an input */
    size_t tensor_count;
    const gpnpu_node *nodes; /* in any order; ONNX's tools want each after those that it reads */
    size_t node_count;
    const gpnpu_tensor *outputs; /* one whose type is 0 needs only its name */
    size_t output_count;
} gpnpu_graph;

/* The tensors' data is borrowed until the model is freed; the rest is copied. As with a file, the
 * operators and their connections are checked when the model is analyzed or compiled. */
GPNPU_API gpnpu_status gpnpu_model_of_graph(gpnpu_model **out, const gpnpu_graph *graph,
                                            gpnpu_error *err);

/* The bytes of its ONNX file, for gpnpu_text_free. */
GPNPU_API gpnpu_status gpnpu_graph_to_onnx(char **bytes, size_t *size, const gpnpu_graph *graph,
                                           gpnpu_error *err);

/* ---- Programs: a model compiled for some hardware ---- */

typedef struct gpnpu_program gpnpu_program;

/* The inputs' shapes fix symbolic dimensions. A compiled model is planned again only if it must be.
 * The model must outlive the program. */
GPNPU_API gpnpu_status gpnpu_compile(gpnpu_program **out, const gpnpu_model *model,
                                     const gpnpu_hw *hw, const gpnpu_inputs *inputs,
                                     const gpnpu_options *options, gpnpu_error *err);
GPNPU_API void gpnpu_program_free(gpnpu_program *program);

/* Describe an input or output in graph order, without data. They return 0 past the last. An output
 * whose size depends on data has its largest shape here, and its real one in a run. */
GPNPU_API int gpnpu_program_input(gpnpu_tensor *out, const gpnpu_program *program, size_t index);
GPNPU_API int gpnpu_program_output(gpnpu_tensor *out, const gpnpu_program *program, size_t index);

/* What the user should know about how it was made. NULL past the last. Its runs repeat these. */
GPNPU_API const char *gpnpu_program_notice(const gpnpu_program *program, size_t index);

/* Whether it was converted to int8 with no ranges but those of the inputs that it was compiled for,
 * or of seeded ones. Compile it again for other inputs. */
GPNPU_API int gpnpu_program_lacks_calibration(const gpnpu_program *program);

typedef enum { GPNPU_EMIT_ELF, GPNPU_EMIT_IR, GPNPU_EMIT_ASM } gpnpu_emit;

GPNPU_API gpnpu_status gpnpu_program_write(gpnpu_program *program, gpnpu_emit what,
                                           const char *path, gpnpu_error *err);

/* Writes the model's graph as text, after the compiler's pass of that name, or after the last for
 * NULL. The text is for people, and may change. */
GPNPU_API gpnpu_status gpnpu_model_write_graph(const gpnpu_model *model, const gpnpu_inputs *inputs,
                                               const gpnpu_options *options, const char *pass,
                                               const char *path, gpnpu_error *err);

/* ---- Kernels. A launch becomes a model, which is compiled and run like any other. ---- */

typedef struct gpnpu_module gpnpu_module;

/* Builds a file of kernels: source, an object file or an executable. If `text` is not NULL, it is
 * the source, and `path` only names it; it is OpenCL C unless that ends in .c, .s or .S. `flags`
 * are words for clang. Its diagnostics go to the options' printer, or else into a failure's
 * message. */
GPNPU_API gpnpu_status gpnpu_module_open(gpnpu_module **out, const char *path, const char *text,
                                         const char *const *flags, size_t flag_count,
                                         const gpnpu_options *options, gpnpu_error *err);
GPNPU_API void gpnpu_module_free(gpnpu_module *module);

/* A kernel's name. NULL past the last. */
GPNPU_API const char *gpnpu_module_kernel(const gpnpu_module *module, size_t index);

typedef struct gpnpu_launch gpnpu_launch;

/* `kernel` may be NULL if the module has only one. The module must outlive the launch. */
GPNPU_API gpnpu_status gpnpu_launch_create(gpnpu_launch **out, const gpnpu_module *module,
                                           const char *kernel, gpnpu_error *err);
GPNPU_API void gpnpu_launch_free(gpnpu_launch *launch);

typedef enum { GPNPU_BY_VALUE, GPNPU_GLOBAL, GPNPU_CONSTANT, GPNPU_LOCAL } gpnpu_space;

typedef struct {
    const char *name;
    const char *type_name; /* as declared, without the star of a pointer */
    gpnpu_space space;
    int is_output;    /* a global buffer that is not const */
    gpnpu_dtype type; /* of the elements; 0 for a struct or void */
    size_t width;     /* elements in a vector, or 1 */
} gpnpu_parameter;

/* Describes one of the kernel's parameters. Returns 0 past the last. */
GPNPU_API int gpnpu_launch_parameter(gpnpu_parameter *out, const gpnpu_launch *launch,
                                     size_t index);

enum {
    GPNPU_UNIT_LANES = 1, /* the PEs' own arithmetic: lane instructions, or OpenCL work-items */
    GPNPU_UNIT_MAC = 2
};

/* The units that the kernel's code uses, in the functions that it can reach. */
GPNPU_API gpnpu_status gpnpu_launch_units(unsigned *out, const gpnpu_launch *launch,
                                          gpnpu_error *err);

/* The keys are global, local and offset; the values are like "4096" or "64,64". A control-core
 * kernel has these instead: blocks; or tiling, a library's path, with op_type and any number of
 * attribute, each NAME=VALUE. */
GPNPU_API gpnpu_status gpnpu_launch_set(gpnpu_launch *launch, const char *key, const char *value,
                                        gpnpu_error *err);

/* Gives the next argument: a buffer, a scalar, a vector or a struct's bytes. A buffer's data is
 * borrowed until the launch is freed, and is never written. */
GPNPU_API gpnpu_status gpnpu_launch_add(gpnpu_launch *launch, const gpnpu_tensor *tensor,
                                        gpnpu_error *err);

/* Gives it as the command line does: "x.npy", "zeros:64x64", "2.5", "local:1024". */
GPNPU_API gpnpu_status gpnpu_launch_add_text(gpnpu_launch *launch, const char *text,
                                             gpnpu_error *err);

/* The model takes no further inputs. Its outputs are the kernel's, in order and under their
 * parameters' names. The launch must outlive it. */
GPNPU_API gpnpu_status gpnpu_launch_model(gpnpu_model **out, const gpnpu_launch *launch,
                                          gpnpu_error *err);

/* ---- Runs ---- */

typedef struct gpnpu_run gpnpu_run;

/* Simulates the program. The run depends on no other handle. */
GPNPU_API gpnpu_status gpnpu_program_run(gpnpu_run **out, gpnpu_program *program,
                                         const gpnpu_inputs *inputs, const gpnpu_options *options,
                                         gpnpu_error *err);
/* Compiles for these inputs and runs once. In fp16 that is sooner than the two calls. */
GPNPU_API gpnpu_status gpnpu_model_run(gpnpu_run **out, const gpnpu_model *model,
                                       const gpnpu_hw *hw, const gpnpu_inputs *inputs,
                                       const gpnpu_options *options, gpnpu_error *err);
GPNPU_API void gpnpu_run_free(gpnpu_run *run);

/* An output in graph order, which lasts as long as the run. Returns 0 past the last; a timing-only
 * or stored run has none. */
GPNPU_API int gpnpu_run_output(gpnpu_tensor *out, const gpnpu_run *run, size_t index);

/* Writes output_0.npy and so on in place of an earlier run's, making the folder if need be. It
 * refuses a folder with an output_N.npy that it did not write. */
GPNPU_API gpnpu_status gpnpu_run_write_outputs(const gpnpu_run *run, const char *folder,
                                               gpnpu_error *err);

/* A numeric column of the store's view `runs`, such as "cycles" or "id". NaN stands for NULL. */
GPNPU_API gpnpu_status gpnpu_run_number(double *out, const gpnpu_run *run, const char *column,
                                        gpnpu_error *err);

/* What the program passed to `exit`; 0 for a stored run. */
GPNPU_API int gpnpu_run_exit_status(const gpnpu_run *run);

/* A full disk does not fail a run that records a trace. This tells whether the trace was written.
 */
GPNPU_API gpnpu_status gpnpu_run_check_trace(const gpnpu_run *run, gpnpu_error *err);

/* What the user should know about the run. NULL past the last. */
GPNPU_API const char *gpnpu_run_notice(const gpnpu_run *run, size_t index);

/* Why a sweep's point failed, and so has no figures; or NULL. */
GPNPU_API const char *gpnpu_run_error(const gpnpu_run *run);

enum {
    GPNPU_REPORT_LIST = 1,      /* text and Markdown: one row a run; JSON: an array, even of one */
    GPNPU_REPORT_REGIONS = 2,   /* text and Markdown: every region; CSV: one row a region */
    GPNPU_REPORT_NO_HEADER = 4, /* CSV */
    GPNPU_REPORT_SMALLEST = 8,  /* after a list, the run of each model with the least system area */
    GPNPU_REPORT_EACH = 16      /* gpnpu_selection_write: each run's report, in place of a table */
};

GPNPU_API gpnpu_status gpnpu_report(char **text, const gpnpu_run *const *runs, size_t count,
                                    gpnpu_format format, unsigned flags, gpnpu_error *err);

/* The settings, figures and regions in which two runs differ, as text, Markdown or JSON. */
GPNPU_API gpnpu_status gpnpu_diff(char **text, const gpnpu_run *first, const gpnpu_run *second,
                                  gpnpu_format format, unsigned flags, gpnpu_error *err);

/* ---- Validation ---- */

/* A program's outputs by the IR interpreter, on the host. They depend on no other handle. */
typedef struct gpnpu_values gpnpu_values;

GPNPU_API gpnpu_status gpnpu_program_interpret(gpnpu_values **out, gpnpu_program *program,
                                               const gpnpu_inputs *inputs,
                                               const gpnpu_options *options, gpnpu_error *err);
/* In their place, the inputs that a run with this seed gets if it is given none. */
GPNPU_API gpnpu_status gpnpu_program_seed_inputs(gpnpu_values **out, gpnpu_program *program,
                                                 const gpnpu_options *options, gpnpu_error *err);
GPNPU_API void gpnpu_values_free(gpnpu_values *values);
/* Returns 0 past the last. */
GPNPU_API int gpnpu_values_output(gpnpu_tensor *out, const gpnpu_values *values, size_t index);

typedef struct gpnpu_validation gpnpu_validation;

/* Compares the simulator with the files in the folder `golden`, or if that is NULL with the
 * interpreter, region by region. A difference is a result, and not a failure. */
GPNPU_API gpnpu_status gpnpu_validate(gpnpu_validation **out, const gpnpu_model *model,
                                      const gpnpu_hw *hw, const gpnpu_inputs *inputs,
                                      const gpnpu_options *options, const char *golden,
                                      gpnpu_error *err);
GPNPU_API void gpnpu_validation_free(gpnpu_validation *validation);
GPNPU_API int gpnpu_validation_passed(const gpnpu_validation *validation);
/* NULL past the last. */
GPNPU_API const char *gpnpu_validation_notice(const gpnpu_validation *validation, size_t index);

/* As text, Markdown or JSON. The second writes the JSON. */
GPNPU_API gpnpu_status gpnpu_validation_report(char **text, const gpnpu_validation *validation,
                                               gpnpu_format format, gpnpu_error *err);
GPNPU_API gpnpu_status gpnpu_validation_write(const gpnpu_validation *validation, const char *path,
                                              gpnpu_error *err);

/* ---- Figures. Cairo is loaded when one is first drawn, and SDL2 when a window opens; those two
 * keep state of their own. Where a function takes a plot, NULL gives the defaults. ---- */

typedef struct gpnpu_plot gpnpu_plot;

GPNPU_API gpnpu_status gpnpu_plot_create(gpnpu_plot **out, gpnpu_error *err);
GPNPU_API void gpnpu_plot_free(gpnpu_plot *plot);

/* Each is the option of that name of `gpnpu plot`: kind, x, y, series, where, minimize, maximize,
 * title, size. */
GPNPU_API gpnpu_status gpnpu_plot_set(gpnpu_plot *plot, const char *key, const char *value,
                                      gpnpu_error *err);

/* Whether the settings ask for a figure of many runs, for which their summaries are enough. */
GPNPU_API int gpnpu_plot_compares_runs(const gpnpu_plot *plot);

/* Finds, before time is spent on runs, what would stop gpnpu_plot_write whatever they are. */
GPNPU_API gpnpu_status gpnpu_plot_check(const gpnpu_plot *plot, const char *path, gpnpu_error *err);

/* PNG, SVG or PDF, by the path's extension. Without a kind it is the combined figure of one run, or
 * the sweep lines of more. Failed runs are left out. */
GPNPU_API gpnpu_status gpnpu_plot_write(const gpnpu_plot *plot, const gpnpu_run *const *runs,
                                        size_t count, const char *path, gpnpu_error *err);

/* Shows the timeline in a window until the user closes it; for the main thread. Pictures are saved
 * at `path`, or if that is NULL under new names in the working folder. */
GPNPU_API gpnpu_status gpnpu_plot_view(const gpnpu_plot *plot, const gpnpu_run *run,
                                       const char *path, gpnpu_error *err);

/* The timeline as Chrome trace JSON, with a lane for each unit. */
GPNPU_API gpnpu_status gpnpu_run_write_perfetto(const gpnpu_run *run, const char *path,
                                                gpnpu_error *err);

/* ---- The store: an SQLite file of runs, which many processes may use at once ---- */

typedef struct gpnpu_store gpnpu_store;

/* Refuses a file that is not a store. If there is none, the first run added creates it. */
GPNPU_API gpnpu_status gpnpu_store_open(gpnpu_store **out, const char *path, gpnpu_error *err);
GPNPU_API void gpnpu_store_close(gpnpu_store *store);

/* Called ten times a second or more, on the caller's thread, while a call waits for someone else's
 * lock. `notice` says for whom, once in a long wait, and is otherwise NULL. To return nonzero ends
 * the call with GPNPU_ERR_INTERRUPTED. It must not use the store. */
typedef int gpnpu_store_listener(void *user, const char *notice);
GPNPU_API void gpnpu_store_set_listener(gpnpu_store *store, gpnpu_store_listener *listener,
                                        void *user);

/* Stores the whole run or none of it, and gives the run its id. If a reader keeps it out for ten
 * seconds the call fails, and the run is kept beside the store. The next use of that adds it. */
GPNPU_API gpnpu_status gpnpu_store_add(gpnpu_store *store, gpnpu_run *run, gpnpu_error *err);

/* Runs read from a store. */
typedef struct gpnpu_selection gpnpu_selection;

enum {
    GPNPU_SELECT_LATEST = 1,      /* only the last of those that match */
    GPNPU_SELECT_SUMMARY = 2,     /* only the columns of `runs`, which is quicker */
    GPNPU_SELECT_WITH_FAILED = 4, /* the failed points of sweeps too */
    GPNPU_SELECT_FAILED = 8,      /* only those */
    GPNPU_SELECT_SWEPT = 16       /* the latest sweep's points; none once a later run is stored */
};

/* The runs that meet every condition, in order of id. `tag` and `where`, an SQL expression over the
 * columns of `runs`, may be NULL, and `id_count` 0. */
GPNPU_API gpnpu_status gpnpu_store_select(gpnpu_selection **out, gpnpu_store *store,
                                          const int64_t *ids, size_t id_count, const char *tag,
                                          const char *where, unsigned flags, gpnpu_error *err);
GPNPU_API void gpnpu_selection_free(gpnpu_selection *selection);

/* They belong to the selection. */
GPNPU_API const gpnpu_run *const *gpnpu_selection_runs(const gpnpu_selection *selection,
                                                       size_t *count);

/* Keeps the runs that no other of the same model beats in all of some columns: "fps,area_mm2". With
 * a NULL selection it only checks the columns. */
GPNPU_API gpnpu_status gpnpu_selection_keep_pareto(gpnpu_selection *selection, const char *columns,
                                                   gpnpu_error *err);

/* Simulates each run again with twice the bandwidth, OCM and MACs, which gpnpu_report then shows.
 * They must not be summaries. `source` is their model, or NULL for where it was. */
GPNPU_API gpnpu_status gpnpu_selection_what_if(gpnpu_selection *selection, const char *source,
                                               gpnpu_error *err);

/* A sweep stores its points without their regions and timelines, and they are simulated again for
 * those. In a list of more runs than this, that takes GPNPU_REPORT_REGIONS or GPNPU_REPORT_EACH. */
enum { GPNPU_MOST_DETAILED_RUNS = 64 };

/* Writes what gpnpu_report gives for a list, in little memory. Summaries are enough: it reads the
 * rest from their store, which must still be open. */
GPNPU_API gpnpu_status gpnpu_selection_write(const gpnpu_selection *selection, gpnpu_format format,
                                             unsigned flags, const char *path, gpnpu_error *err);

/* Deletes all of a selection that was read from this store, or none of it. */
GPNPU_API gpnpu_status gpnpu_store_delete(gpnpu_store *store, const gpnpu_selection *selection,
                                          gpnpu_error *err);

/* Copies the runs and failed points that `into` lacks, and counts those and the others. `tag` and
 * `where` may be NULL. */
GPNPU_API gpnpu_status gpnpu_store_merge(size_t *added, size_t *present, gpnpu_store *into,
                                         gpnpu_store *from, const char *tag, const char *where,
                                         gpnpu_error *err);

/* ---- Sweeps: timing-only runs of models on every combination of hardware values ---- */

typedef struct gpnpu_sweep gpnpu_sweep;

enum { GPNPU_MAX_SWEEP_POINTS = 100000 }; /* in one shard */

GPNPU_API gpnpu_status gpnpu_sweep_create(gpnpu_sweep **out, gpnpu_error *err);
GPNPU_API void gpnpu_sweep_free(gpnpu_sweep *sweep);

/* `source` is as for gpnpu_model_open. */
GPNPU_API gpnpu_status gpnpu_sweep_add_model(gpnpu_sweep *sweep, const char *source,
                                             gpnpu_error *err);

/* The launch must outlive the sweep. */
GPNPU_API gpnpu_status gpnpu_sweep_add_launch(gpnpu_sweep *sweep, const gpnpu_launch *launch,
                                              gpnpu_error *err);

/* A key of gpnpu_hw_set, and a list of values and ranges: "2MB,8MB", "1MB:16MB:x2", "8:64:+8". The
 * key that is added last varies fastest. It may also be an option, which then varies more slowly
 * than any hardware. */
GPNPU_API gpnpu_status gpnpu_sweep_vary(gpnpu_sweep *sweep, const char *key, const char *values,
                                        gpnpu_error *err);

/* Those options are precision, kv_precision, weight_block, batch_size, prompt_tokens, new_tokens,
 * prefill_chunk, target_fps and shape, whose values are as "seq=64,128" or "x=1x8,1x16". */
GPNPU_API int gpnpu_sweep_can_vary_option(const char *key);

/* Each is the option of that name of `gpnpu sweep`: jobs, shard, rerun, details, where, minimize,
 * maximize, sbatch, shards, throttle, retries. To run on Slurm, set slurm_command once for each
 * word: the path of the gpnpu command, then the arguments that describe this same sweep to `gpnpu
 * sweep`. */
GPNPU_API gpnpu_status gpnpu_sweep_set(gpnpu_sweep *sweep, const char *key, const char *value,
                                       gpnpu_error *err);

typedef struct {
    size_t total, done;
    size_t reused, failed;     /* of those done: found in the store; without figures */
    const char *first_failure; /* NULL if there is none */
    const char *pending;       /* why Slurm runs none of the shards yet; or NULL */
    /* Of a search, whose `total` is only a guess: all its points, and those of them that it has
     * neither simulated nor ruled out for certain. */
    size_t grid, estimated;
} gpnpu_sweep_progress;

typedef void gpnpu_sweep_listener(const gpnpu_sweep_progress *progress, void *user);

/* Gives each point a result in `store`, unless that already has it. A point that fails is a result
 * too. `store` and `listener` may be NULL. The listener is called on this thread, five times a
 * second or more, and the options' interrupt function on others. If the store fails the sweep goes
 * on without it, and returns that failure at the end. */
GPNPU_API gpnpu_status gpnpu_sweep_run(gpnpu_sweep *sweep, const gpnpu_hw *hw,
                                       const gpnpu_inputs *inputs, const gpnpu_options *options,
                                       gpnpu_store *store, gpnpu_sweep_listener *listener,
                                       void *user, gpnpu_error *err);

/* Summaries of the points that are done and meet `where`, in order. Without a `where` that includes
 * those that failed. Of a search it is the best, or none. The sweep and its store must outlive the
 * selection. */
GPNPU_API gpnpu_status gpnpu_sweep_select(gpnpu_selection **out, const gpnpu_sweep *sweep,
                                          gpnpu_error *err);

/* The same for every point that is done. */
GPNPU_API gpnpu_status gpnpu_sweep_select_all(gpnpu_selection **out, const gpnpu_sweep *sweep,
                                              gpnpu_error *err);

/* For when none meets `where`: the nearest, and what each misses, as text or Markdown. */
GPNPU_API gpnpu_status gpnpu_sweep_report_nearest(char **text, const gpnpu_sweep *sweep,
                                                  gpnpu_format format, gpnpu_error *err);

/* ---- Fitting hardware to the latencies of a real chip ---- */

typedef struct gpnpu_fit gpnpu_fit;

/* The CSV file is as for `gpnpu fit`. `keys` names the parameters of `base` to fit, as in
 * "driver_time,ext_bw", or is NULL for the usual ones. Of the options it takes only the interrupt
 * and progress functions. The fit depends on no other handle. */
GPNPU_API gpnpu_status gpnpu_fit_measurements(gpnpu_fit **out, const char *csv_path,
                                              const gpnpu_hw *base, const char *keys,
                                              const gpnpu_options *options, gpnpu_error *err);
GPNPU_API void gpnpu_fit_free(gpnpu_fit *fit);

/* The parameters and the errors, as text, Markdown or JSON. */
GPNPU_API gpnpu_status gpnpu_fit_report(char **text, const gpnpu_fit *fit, gpnpu_format format,
                                        gpnpu_error *err);

/* Writes the fitted hardware, for gpnpu_hw_load. */
GPNPU_API gpnpu_status gpnpu_fit_write(const gpnpu_fit *fit, const char *path, gpnpu_error *err);

/* ---- The guard. No function of the library replaces a store, or a file that its arguments were
 * made from. A guard finds the same before time is spent, and for files that you write. ---- */

typedef struct gpnpu_guard gpnpu_guard;

GPNPU_API gpnpu_status gpnpu_guard_create(gpnpu_guard **out, gpnpu_error *err);
GPNPU_API void gpnpu_guard_free(gpnpu_guard *guard);

/* Each protects the files that its handles read or were made from. Any of those may be NULL. */
GPNPU_API gpnpu_status gpnpu_guard_protect(gpnpu_guard *guard, const gpnpu_model *model,
                                           const gpnpu_hw *hw, const gpnpu_inputs *inputs,
                                           const gpnpu_options *options, gpnpu_error *err);
GPNPU_API gpnpu_status gpnpu_guard_protect_sweep(gpnpu_guard *guard, const gpnpu_sweep *sweep,
                                                 gpnpu_error *err);
GPNPU_API gpnpu_status gpnpu_guard_protect_run(gpnpu_guard *guard, const gpnpu_run *run,
                                               gpnpu_error *err);
/* A file, or the tensors and images of a folder such as gpnpu_validate's `golden`; or NULL. */
GPNPU_API gpnpu_status gpnpu_guard_protect_path(gpnpu_guard *guard, const char *path,
                                                gpnpu_error *err);

typedef enum {
    GPNPU_OUTPUT_FILE,
    GPNPU_OUTPUT_FOLDER, /* for gpnpu_run_write_outputs */
    GPNPU_OUTPUT_STORE
} gpnpu_output_kind;

/* Fails if writing there would replace a protected file, a store, or what was claimed before. */
GPNPU_API gpnpu_status gpnpu_guard_claim(gpnpu_guard *guard, gpnpu_output_kind kind,
                                         const char *path, gpnpu_error *err);

/* ---- Remote devices. gpnpu_program_run uses a server if its options have remote, tracker or key;
 * secret_file and wait go with those. Each is the command's option of that name. OpenSSL is loaded
 * on first use, and keeps state of its own. ---- */

/* Finds what would stop any run: no server, a wrong secret or key, another version. */
GPNPU_API gpnpu_status gpnpu_remote_check(const gpnpu_options *options, gpnpu_error *err);

/* Puts the program in the server's cache, as its first run there would. */
GPNPU_API gpnpu_status gpnpu_remote_upload(gpnpu_program *program, const gpnpu_options *options,
                                           gpnpu_error *err);

typedef struct gpnpu_server gpnpu_server;

GPNPU_API gpnpu_status gpnpu_server_create(gpnpu_server **out, gpnpu_error *err);
GPNPU_API void gpnpu_server_free(gpnpu_server *server);

/* Each is the option of that name of `gpnpu serve`: listen, secret_file, tracker, key, jobs,
 * time_limit, stall_limit, size_limit, memory_limit, cache_size. */
GPNPU_API gpnpu_status gpnpu_server_set(gpnpu_server *server, const char *key, const char *value,
                                        gpnpu_error *err);

/* Without another secret it takes the user's own, as clients do. */
GPNPU_API gpnpu_status gpnpu_server_listen(gpnpu_server *server, gpnpu_error *err);

/* "127.0.0.1:9090"; NULL until it listens. */
GPNPU_API const char *gpnpu_server_address(const gpnpu_server *server);

/* Listens, and serves until the options' interrupt function asks to stop. Their printer gets the
 * log, also in the process that is forked for each request; so the caller has no other thread. */
GPNPU_API gpnpu_status gpnpu_server_run(gpnpu_server *server, const gpnpu_options *options,
                                        gpnpu_error *err);

#ifdef __cplusplus
}
#endif

#endif
