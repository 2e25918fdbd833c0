/* The device runtime through its public header. Times are checked against arithmetic by hand and
 * against ordinary runs. */
#include <gpnpu_runtime_media.h>
#include <pthread.h>
#include <string.h>

#include "tests/unit/run_tests.h"

static _Thread_local gpnpu_error err;

#define OK(call) ck_assert_msg((call) == GPNPU_OK, "%s", err.message)
#define REFUSED(call, words)                                                                       \
    ck_assert_msg((call) != GPNPU_OK && strstr(err.message, words), "%s", err.message)

enum { ELEMENTS = 1 << 16, BYTES = ELEMENTS * 4, LANES = 4 };

/* Each lane is a stream with a job that adds a vector to itself, which bandwidth limits. */
typedef struct {
    gpnpu_device *device;
    gpnpu_context *context;
    gpnpu_device_model *model;
    gpnpu_device_stream *streams[LANES];
    gpnpu_memory *in[LANES], *out[LANES];
    gpnpu_device_job *jobs[LANES];
} rig;

static gpnpu_hw *hardware(const char *cores, const char *key, const char *value)
{
    gpnpu_hw *hw;
    OK(gpnpu_hw_create(&hw, &err));
    OK(gpnpu_hw_set(hw, "clock_freq_ghz", "1", &err));
    OK(gpnpu_hw_set(hw, "num_cores", cores, &err));
    OK(gpnpu_hw_set(hw, key, value, &err));
    return hw;
}

static rig set_up(const char *cores, const char *key, const char *value)
{
    rig r;
    gpnpu_hw *hw = hardware(cores, key, value);
    OK(gpnpu_device_open(&r.device, hw, &err));
    gpnpu_hw_free(hw);
    OK(gpnpu_context_create(&r.context, r.device, &err));
    gpnpu_tensor vector = {NULL, GPNPU_INT32, 1, (int64_t[]){ELEMENTS}, NULL};
    gpnpu_operator add = {"Add", 0, (gpnpu_tensor[]){vector, vector}, 2, .output_count = 1};
    OK(gpnpu_device_model_of_operator(&r.model, r.device, &add, &err));
    for (int i = 0; i < LANES; i++) {
        OK(gpnpu_stream_create(&r.streams[i], r.context, &err));
        OK(gpnpu_memory_create(&r.in[i], r.context, BYTES, &err));
        OK(gpnpu_memory_create(&r.out[i], r.context, BYTES, &err));
        OK(gpnpu_device_job_create(&r.jobs[i], r.context, r.model,
                                   (gpnpu_memory *[]){r.in[i], r.in[i]}, 2, &r.out[i], 1, &err));
    }
    return r;
}

static rig plain_rig(const char *cores)
{
    return set_up(cores, "ext_rd_bw", "16GBps");
}

static void free_handles(rig *r)
{
    gpnpu_context_free(r->context);
    gpnpu_device_model_free(r->model);
    for (int i = 0; i < LANES; i++) {
        gpnpu_memory_free(r->in[i]);
        gpnpu_memory_free(r->out[i]);
        gpnpu_stream_free(r->streams[i]);
        gpnpu_device_job_free(r->jobs[i]);
    }
}

static void tear_down(rig *r)
{
    gpnpu_device_close(r->device);
    free_handles(r);
}

static int64_t device_figure(const rig *r, const char *key)
{
    double value;
    OK(gpnpu_device_number(&value, r->device, key, &err));
    return (int64_t)value;
}

static int64_t job_figure(gpnpu_device_job *job, const char *key)
{
    double value;
    OK(gpnpu_device_job_number(&value, job, key, &err));
    return (int64_t)value;
}

static int64_t cycles_alone(const rig *r)
{
    OK(gpnpu_device_job_run(r->jobs[0], NULL, &err));
    return job_figure(r->jobs[0], "cycles");
}

/* An empty copy takes just the link's latency. */
static void delay(const rig *r, int lane, const char *time)
{
    OK(gpnpu_device_set(r->device, "pcie_latency", time, &err));
    OK(gpnpu_memory_write(r->in[lane], 0, NULL, 0, r->streams[lane], &err));
}

static void run_lanes(const rig *r, int count)
{
    for (int i = 0; i < count; i++)
        OK(gpnpu_device_job_run(r->jobs[i], r->streams[i], &err));
    OK(gpnpu_context_synchronize(r->context, &err));
}

static const char *const memories[][2] = {
    {"ext_rd_bw", "16GBps"}, {"ext_bw", "16GBps"}, {"dram", "lpddr5-6400"}};

START_TEST(a_job_alone_takes_the_cycles_of_an_ordinary_run)
{
    for (size_t i = 0; i < sizeof memories / sizeof *memories; i++) {
        rig r = set_up("2", memories[i][0], memories[i][1]);
        gpnpu_run *run;
        double cycles, bytes;
        OK(gpnpu_program_run(&run, (gpnpu_program *)gpnpu_device_model_program(r.model), NULL, NULL,
                             &err));
        OK(gpnpu_run_number(&cycles, run, "cycles", &err));
        OK(gpnpu_run_number(&bytes, run, "ext_rd_bytes", &err));
        ck_assert_int_eq(cycles_alone(&r), (int64_t)cycles);
        ck_assert_int_eq(job_figure(r.jobs[0], "ext_rd_bytes"), (int64_t)bytes);
        gpnpu_run_free(run);
        tear_down(&r);
    }
}
END_TEST

START_TEST(one_core_runs_whole_jobs_in_turn)
{
    rig r = plain_rig("1");
    int64_t alone = cycles_alone(&r);
    run_lanes(&r, LANES);
    for (int i = 0; i < LANES; i++) {
        ck_assert_int_eq(job_figure(r.jobs[i], "start_cycle"), (i + 1) * alone);
        ck_assert_int_eq(job_figure(r.jobs[i], "cycles"), alone);
    }
    tear_down(&r);
}
END_TEST

START_TEST(jobs_on_two_cores_share_the_bandwidth)
{
    rig r = plain_rig("2");
    int64_t alone = cycles_alone(&r);
    run_lanes(&r, 2);
    ck_assert_int_eq(job_figure(r.jobs[1], "start_cycle"), alone);
    ck_assert_int_eq(job_figure(r.jobs[1], "core"), 1);
    int64_t both = device_figure(&r, "cycle") - alone, reading = 2 * (2 * BYTES) / 16;
    ck_assert_int_ge(both, reading);
    ck_assert_int_lt(both, 2 * alone);
    tear_down(&r);
}
END_TEST

/* Memory must not be timed past the start of a job that the first knew nothing of. */
START_TEST(a_job_that_starts_later_slows_the_one_that_runs)
{
    for (size_t i = 0; i < sizeof memories / sizeof *memories; i++) {
        int64_t earlier = INT64_MAX;
        static const char *const delays[] = {"1us", "24us",
                                             "1ms"}; /* apart, since rows of DRAM add noise */
        for (size_t d = 0; d < sizeof delays / sizeof *delays; d++) {
            rig r = set_up("2", memories[i][0], memories[i][1]);
            delay(&r, 1, delays[d]);
            run_lanes(&r, 2);
            int64_t first = job_figure(r.jobs[0], "cycles");
            ck_assert_int_lt(first, earlier);
            earlier = first;
            tear_down(&r);
        }
        rig r = set_up("2", memories[i][0], memories[i][1]);
        ck_assert_int_eq(earlier, cycles_alone(&r));
        tear_down(&r);
    }
}
END_TEST

START_TEST(pausing_for_other_work_changes_no_cycle)
{
    for (size_t i = 0; i < sizeof memories / sizeof *memories; i++) {
        int64_t ends[2][2];
        for (int pauses = 0; pauses < 2; pauses++) {
            rig r = set_up("2", memories[i][0], memories[i][1]);
            for (int n = 0; n < 300 * pauses; n++)
                delay(&r, 2, "137ns");
            run_lanes(&r, 2);
            for (int lane = 0; lane < 2; lane++)
                ends[pauses][lane] = job_figure(r.jobs[lane], "end_cycle");
            tear_down(&r);
        }
        ck_assert_mem_eq(ends[0], ends[1], sizeof ends[0]);
    }
}
END_TEST

START_TEST(the_link_is_full_duplex_and_a_root_complex_has_none)
{
    static char host[BYTES];
    rig r = plain_rig("1");
    OK(gpnpu_device_set(r.device, "pcie_bw", "2GBps", &err));
    OK(gpnpu_memory_write(r.in[0], 0, host, 4000, r.streams[0], &err));
    OK(gpnpu_memory_write(r.in[1], 0, host, 6000, r.streams[1], &err));
    OK(gpnpu_memory_read(host, r.in[2], 0, 8000, r.streams[2], &err));
    OK(gpnpu_stream_synchronize(r.streams[2], &err));
    ck_assert_int_eq(device_figure(&r, "cycle"), 1000 + 4000);
    ck_assert_int_eq(gpnpu_device_status(r.device), GPNPU_DEVICE_BUSY);
    OK(gpnpu_context_synchronize(r.context, &err));
    ck_assert_int_eq(device_figure(&r, "cycle"), 1000 + 2000 + 1000 + 3000);
    void *mapped;
    REFUSED(gpnpu_memory_map(&mapped, r.in[0], &err), "root_complex");
    OK(gpnpu_device_set(r.device, "mode", "root-complex", &err));
    OK(gpnpu_memory_write(r.in[0], 1, "hi", 3, NULL, &err));
    ck_assert_int_eq(device_figure(&r, "cycle"), 7000);
    OK(gpnpu_memory_map(&mapped, r.in[0], &err));
    tear_down(&r);
    ck_assert_str_eq((char *)mapped + 1, "hi");
    gpnpu_memory_unmap(r.in[0]);
}
END_TEST

START_TEST(a_result_is_seen_only_after_its_event)
{
    rig r = plain_rig("2");
    gpnpu_event *begin, *end;
    int32_t early = -1, late = -1;
    double ms;
    OK(gpnpu_event_create(&begin, r.context, &err));
    OK(gpnpu_event_create(&end, r.context, &err));
    REFUSED(gpnpu_stream_wait_event(r.streams[1], end, &err), "never recorded");
    OK(gpnpu_memory_write(r.in[0], 0, &(int32_t){21}, 4, r.streams[0], &err));
    OK(gpnpu_event_record(begin, r.streams[0], &err));
    OK(gpnpu_device_job_run(r.jobs[0], r.streams[0], &err));
    OK(gpnpu_event_record(end, r.streams[0], &err));
    OK(gpnpu_memory_read(&early, r.out[0], 0, 4, r.streams[1], &err));
    OK(gpnpu_stream_wait_event(r.streams[1], end, &err));
    OK(gpnpu_memory_read(&late, r.out[0], 0, 4, r.streams[1], &err));
    REFUSED(gpnpu_event_elapsed_ms(&ms, begin, end, &err), "synchronize");
    for (int done = 0; !done;)
        OK(gpnpu_stream_query(&done, r.streams[1], &err));
    ck_assert(early == 0 && late == 42);
    OK(gpnpu_event_elapsed_ms(&ms, begin, end, &err));
    ck_assert_double_eq_tol(ms * 1e6, (double)job_figure(r.jobs[0], "cycles"), 1e-6);
    gpnpu_event_free(begin);
    gpnpu_event_free(end);
    tear_down(&r);
}
END_TEST

static void free_everything(void *user, gpnpu_status status)
{
    rig *r = user;
    ck_assert_int_eq(status, GPNPU_OK);
    REFUSED(gpnpu_context_synchronize(r->context, &err), "cannot wait");
    tear_down(r);
}

static void keep_status(void *user, gpnpu_status status)
{
    *(gpnpu_status *)user = status;
}

START_TEST(a_callback_may_close_the_device_under_running_work)
{
    rig r = plain_rig("2");
    gpnpu_status dropped = GPNPU_OK;
    OK(gpnpu_device_job_run(r.jobs[0], r.streams[0], &err));
    OK(gpnpu_stream_add_callback(r.streams[0], keep_status, &dropped, &err));
    delay(&r, 1, "1us");
    OK(gpnpu_stream_add_callback(r.streams[1], free_everything, &r, &err));
    REFUSED(gpnpu_stream_synchronize(r.streams[0], &err), "closed");
    ck_assert_int_eq(dropped, GPNPU_ERR_INTERRUPTED);
}
END_TEST

START_TEST(memory_returns_once_its_work_is_done)
{
    rig r = plain_rig("1");
    gpnpu_context *other;
    gpnpu_memory *memory;
    OK(gpnpu_context_create(&other, r.device, &err));
    REFUSED(gpnpu_memory_create(&memory, other, SIZE_MAX, &err), "memory_size");
    OK(gpnpu_memory_create(&memory, other, 1, &err));
    REFUSED(gpnpu_memory_write(memory, 0, "", 1, r.streams[0], &err), "another context");
    REFUSED(gpnpu_memory_write(memory, SIZE_MAX, "", 2, NULL, &err), "does not fit");
    OK(gpnpu_device_job_run(r.jobs[0], r.streams[0], &err));
    free_handles(&r);
    ck_assert_int_eq(device_figure(&r, "memory_used"), 2 * BYTES + 1);
    while (gpnpu_device_status(r.device) == GPNPU_DEVICE_BUSY)
        OK(gpnpu_memory_write(memory, 0, "", 1, NULL, &err));
    ck_assert_int_eq(device_figure(&r, "memory_used"), 1);
    gpnpu_memory_free(memory);
    gpnpu_context_free(other);
    gpnpu_device_close(r.device);
}
END_TEST

START_TEST(a_jpeg_file_stays_within_its_room)
{
    rig r = plain_rig("1");
    gpnpu_picture picture = {r.in[0], 16, 16, GPNPU_PIXELS_RGB};
    static uint8_t file[4096];
    size_t size;
    REFUSED(gpnpu_media_encode_jpeg(file, 100, &size, &picture, 90, NULL, &err), "more room");
    ck_assert(size == 0 && file[100] == 0);
    ck_assert_uint_le(gpnpu_media_jpeg_bound(&picture), sizeof file);
    OK(gpnpu_media_encode_jpeg(file, sizeof file, &size, &picture, 90, NULL, &err));
    ck_assert_mem_eq(file + size - 2, "\xff\xd9", 2);
    picture.width = 60000;
    REFUSED(gpnpu_media_convert(&picture, &picture, NULL, &err), "its memory has");
    tear_down(&r);
}
END_TEST

typedef struct {
    rig *r;
    int lane, wrong;
} worker;

static void *work(void *user)
{
    worker *w = user;
    gpnpu_device_stream *stream = w->r->streams[w->lane];
    for (int32_t i = w->lane, sum; i < 40; i += LANES)
        w->wrong += gpnpu_memory_write(w->r->in[w->lane], 0, &i, 4, stream, &err) ||
                    gpnpu_device_job_run(w->r->jobs[w->lane], stream, &err) ||
                    gpnpu_memory_read(&sum, w->r->out[w->lane], 0, 4, stream, &err) ||
                    gpnpu_stream_synchronize(stream, &err) || sum != 2 * i;
    return NULL;
}

START_TEST(threads_share_a_device)
{
    rig r = plain_rig("2");
    pthread_t threads[LANES];
    worker workers[LANES];
    for (int i = 0; i < LANES; i++) {
        workers[i] = (worker){&r, i, 0};
        ck_assert_int_eq(pthread_create(&threads[i], NULL, work, &workers[i]), 0);
    }
    for (int i = 0; i < LANES; i++) {
        pthread_join(threads[i], NULL);
        ck_assert_int_eq(workers[i].wrong, 0);
    }
    tear_down(&r);
}
END_TEST

NPU_RUN_TESTS(
    "device", a_job_alone_takes_the_cycles_of_an_ordinary_run, one_core_runs_whole_jobs_in_turn,
    jobs_on_two_cores_share_the_bandwidth, a_job_that_starts_later_slows_the_one_that_runs,
    pausing_for_other_work_changes_no_cycle, the_link_is_full_duplex_and_a_root_complex_has_none,
    a_result_is_seen_only_after_its_event, a_callback_may_close_the_device_under_running_work,
    memory_returns_once_its_work_is_done, a_jpeg_file_stays_within_its_room, threads_share_a_device)
