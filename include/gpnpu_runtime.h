/* The device runtime: a simulated NPU with memory, streams and a clock, driven as a board would be.
 *
 * Errors are as in gpnpu.h. Any thread may use any of these handles at any time before it is freed;
 * calls on one device take turns. Handles may be freed in any order, even while work uses them.
 *
 * Simulated time passes only while a call waits, and the waiting thread does the simulating. A
 * function that takes a stream queues its work there. With a NULL stream it blocks: it waits for
 * all of the context's work, and then for its own. */
#ifndef GPNPU_RUNTIME_H
#define GPNPU_RUNTIME_H

#include <gpnpu.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Devices. Each is independent, with a clock that starts at 0. ---- */

typedef struct gpnpu_device gpnpu_device;

GPNPU_API gpnpu_status gpnpu_device_open(gpnpu_device **out, const gpnpu_hw *hw, gpnpu_error *err);

/* Drops unfinished work. The device's other handles must still be freed, and can do no more. */
GPNPU_API void gpnpu_device_close(gpnpu_device *device);

/* For work that starts from now on. The keys are mode ("endpoint" or "root_complex"), memory_size,
 * pcie_bw, pcie_latency, codec_latency, and jpeg_decode_rate, jpeg_encode_rate, png_decode_rate and
 * video_decode_rate in megapixels a second. */
GPNPU_API gpnpu_status gpnpu_device_set(gpnpu_device *device, const char *key, const char *value,
                                        gpnpu_error *err);

/* One of clusters, cores, clock_mhz, cycle, time_ms, busy_cores, queued, memory_size, memory_used
 * and compilations. */
GPNPU_API gpnpu_status gpnpu_device_number(double *out, gpnpu_device *device, const char *key,
                                           gpnpu_error *err);

typedef enum {
    GPNPU_DEVICE_IDLE,
    GPNPU_DEVICE_BUSY,  /* it has unfinished work */
    GPNPU_DEVICE_FAILED /* its timing could not go on; close it */
} gpnpu_device_state;

GPNPU_API gpnpu_device_state gpnpu_device_status(gpnpu_device *device);

/* "gpnpu 0.2.0 QC-U". It lasts until the device is closed. */
GPNPU_API const char *gpnpu_device_version(const gpnpu_device *device);

/* ---- Contexts: one client's streams, memory and jobs, which mix with no other's. When work fails,
 * the context's later work is skipped until a wait has returned that failure. ---- */

typedef struct gpnpu_context gpnpu_context;

GPNPU_API gpnpu_status gpnpu_context_create(gpnpu_context **out, gpnpu_device *device,
                                            gpnpu_error *err);
GPNPU_API void gpnpu_context_free(gpnpu_context *context);
GPNPU_API gpnpu_status gpnpu_context_synchronize(gpnpu_context *context, gpnpu_error *err);

/* ---- Streams. Each does its work in order; different streams overlap. ---- */

typedef struct gpnpu_device_stream gpnpu_device_stream;

GPNPU_API gpnpu_status gpnpu_stream_create(gpnpu_device_stream **out, gpnpu_context *context,
                                           gpnpu_error *err);
GPNPU_API void gpnpu_stream_free(gpnpu_device_stream *stream);
GPNPU_API gpnpu_status gpnpu_stream_synchronize(gpnpu_device_stream *stream, gpnpu_error *err);

/* Whether its work is finished. If not, time first moves on to the device's next completion, so
 * that a loop which polls comes to an end. */
GPNPU_API gpnpu_status gpnpu_stream_query(int *done, gpnpu_device_stream *stream, gpnpu_error *err);

/* Called once, on the waiting thread, when the stream gets there, with the context's unreported
 * failure or GPNPU_OK; or with GPNPU_ERR_INTERRUPTED if the device is closed first. It may queue
 * work and free handles. A call that would wait fails. */
typedef void gpnpu_callback(void *user, gpnpu_status status);

GPNPU_API gpnpu_status gpnpu_stream_add_callback(gpnpu_device_stream *stream,
                                                 gpnpu_callback *callback, void *user,
                                                 gpnpu_error *err);

/* ---- Events: places in streams. Each stands for its latest recording. ---- */

typedef struct gpnpu_event gpnpu_event;

GPNPU_API gpnpu_status gpnpu_event_create(gpnpu_event **out, gpnpu_context *context,
                                          gpnpu_error *err);
GPNPU_API void gpnpu_event_free(gpnpu_event *event);
GPNPU_API gpnpu_status gpnpu_event_record(gpnpu_event *event, gpnpu_device_stream *stream,
                                          gpnpu_error *err);

/* These refuse an event that was never recorded. The query is as a stream's. */
GPNPU_API gpnpu_status gpnpu_event_synchronize(gpnpu_event *event, gpnpu_error *err);
GPNPU_API gpnpu_status gpnpu_event_query(int *done, gpnpu_event *event, gpnpu_error *err);
GPNPU_API gpnpu_status gpnpu_stream_wait_event(gpnpu_device_stream *stream, gpnpu_event *event,
                                               gpnpu_error *err);

/* Simulated time between two that have been reached. */
GPNPU_API gpnpu_status gpnpu_event_elapsed_ms(double *out, gpnpu_event *start, gpnpu_event *end,
                                              gpnpu_error *err);

/* ---- Device memory, zeroed at first ---- */

typedef struct gpnpu_memory gpnpu_memory;

GPNPU_API gpnpu_status gpnpu_memory_create(gpnpu_memory **out, gpnpu_context *context, size_t size,
                                           gpnpu_error *err);
GPNPU_API void gpnpu_memory_free(gpnpu_memory *memory);
GPNPU_API size_t gpnpu_memory_size(const gpnpu_memory *memory);

/* `data` is not used after the call returns. */
GPNPU_API gpnpu_status gpnpu_memory_write(gpnpu_memory *memory, size_t offset, const void *data,
                                          size_t size, gpnpu_device_stream *stream,
                                          gpnpu_error *err);

/* `data` must last until the copy finishes or the device is closed. */
GPNPU_API gpnpu_status gpnpu_memory_read(void *data, gpnpu_memory *memory, size_t offset,
                                         size_t size, gpnpu_device_stream *stream,
                                         gpnpu_error *err);

/* The bytes themselves, in root-complex mode. They last until a matching gpnpu_memory_unmap, which
 * may come after gpnpu_memory_free. */
GPNPU_API gpnpu_status gpnpu_memory_map(void **out, gpnpu_memory *memory, gpnpu_error *err);
GPNPU_API void gpnpu_memory_unmap(gpnpu_memory *memory);

/* ---- Models, compiled for one core of a device ---- */

typedef struct gpnpu_device_model gpnpu_device_model;

/* `source` is an ONNX or TFLite file, a compiled model or "zoo:NAME". `shapes` fixes symbolic
 * dimensions, and gives the value of any input that decides a shape or a branch. Of the options,
 * batch_size, disable_prefetch, random_weights, seed and as_compiled apply, with those that change
 * the model first; others are refused. */
GPNPU_API gpnpu_status gpnpu_device_model_load(gpnpu_device_model **out, gpnpu_device *device,
                                               const char *source, const gpnpu_inputs *shapes,
                                               const gpnpu_options *options, gpnpu_error *err);

/* One ONNX operator. An input with data is a constant, one without is an input of the model, and
 * one whose type is 0 is left out. Their names are not used. */
typedef struct {
    const char *type; /* "Conv" */
    int opset;        /* 0 for 17 */
    const gpnpu_tensor *inputs;
    size_t input_count;
    const gpnpu_operator_attribute *attributes;
    size_t attribute_count;
    size_t output_count;
} gpnpu_operator;

/* The device keeps the 64 that were last asked for, and does not compile those again. */
GPNPU_API gpnpu_status gpnpu_device_model_of_operator(gpnpu_device_model **out,
                                                      gpnpu_device *device,
                                                      const gpnpu_operator *op, gpnpu_error *err);
GPNPU_API void gpnpu_device_model_free(gpnpu_device_model *model);

/* For gpnpu_program_input and gpnpu_program_output. It belongs to the model. */
GPNPU_API const gpnpu_program *gpnpu_device_model_program(const gpnpu_device_model *model);

/* ---- Jobs: a model, and the memory of its inputs and outputs ---- */

typedef struct gpnpu_device_job gpnpu_device_job;

/* Each memory holds its tensor dense and row-major from byte 0, and may be larger. An output's may
 * be NULL, to drop it or to keep it only as state. An input whose value the model was compiled for
 * need not be written, and a run refuses any other value. */
GPNPU_API gpnpu_status gpnpu_device_job_create(gpnpu_device_job **out, gpnpu_context *context,
                                               gpnpu_device_model *model,
                                               gpnpu_memory *const *inputs, size_t input_count,
                                               gpnpu_memory *const *outputs, size_t output_count,
                                               gpnpu_error *err);
GPNPU_API void gpnpu_device_job_free(gpnpu_device_job *job);

/* Makes an input the job's state: each run that ends from now on leaves `output` in that input's
 * memory, with no copy through the host. Read or write that memory to see or set the state. The two
 * must have one type and shape. Queue the runs on one stream, so that each follows the last. */
GPNPU_API gpnpu_status gpnpu_device_job_bind_state(gpnpu_device_job *job, const char *output,
                                                   const char *input, gpnpu_error *err);

/* Writes zeros to all of its state, as gpnpu_memory_write would. */
GPNPU_API gpnpu_status gpnpu_device_job_reset_state(gpnpu_device_job *job,
                                                    gpnpu_device_stream *stream, gpnpu_error *err);

/* It takes the first core to be free, reads its inputs when it starts, and writes its outputs when
 * it ends. It may be queued any number of times. */
GPNPU_API gpnpu_status gpnpu_device_job_run(gpnpu_device_job *job, gpnpu_device_stream *stream,
                                            gpnpu_error *err);

/* Of its last finished run: core, start_cycle, end_cycle, cycles, latency_ms, ext_rd_bytes,
 * ext_wr_bytes or energy_mj. */
GPNPU_API gpnpu_status gpnpu_device_job_number(double *out, gpnpu_device_job *job, const char *key,
                                               gpnpu_error *err);

#ifdef __cplusplus
}
#endif

#endif
