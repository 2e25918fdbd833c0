#include "runtime/rtl/job_file.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"

typedef struct {
    void *bytes;
    size_t size;
} mapped_job;

static void unmap(void *user)
{
    const mapped_job *file = user;
    munmap(file->bytes, file->size);
}

/* The room is taken at once, since a full disk would otherwise end the process. */
static void *map_new_file(npu_scope *scope, const char *path, size_t size)
{
    mapped_job *file = NPU_NEW(scope, mapped_job, 1);
    int descriptor = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    int failure = descriptor < 0 ? errno : posix_fallocate(descriptor, 0, (off_t)size);
    if (!failure) {
        *file =
            (mapped_job){mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0), size};
        failure = file->bytes == MAP_FAILED ? errno : 0;
    }
    if (descriptor >= 0)
        close(descriptor);
    if (failure)
        npu_check(scope, npu_fail_file(scope->err, failure, "write", path));
    if (!npu_arena_defer(scope->arena, unmap, file))
        npu_throw_memory(scope);
    return file->bytes;
}

static uint64_t bytes_per_second(const npu_hw *hw, bool write)
{
    return (uint64_t)llround(npu_hw_sustained_gbps(hw, write) * 1e9);
}

static npu_bench_job describe(const npu_program *program, const npu_hw *hw)
{
    npu_segment constants = npu_program_constants(program);
    return (npu_bench_job){
        .clock_hertz = (uint64_t)llround(hw->clock_ghz * 1e9),
        .latency_picoseconds = (uint64_t)llround(hw->ext_latency_ns * 1e3),
        .requests_in_flight = (uint64_t)hw->ext_requests_in_flight,
        .read_bytes_per_second = bytes_per_second(hw, false),
        .write_bytes_per_second = bytes_per_second(hw, true),
        .segment_count = program->segment_count,
        .region_count = program->info.region_count ? program->info.region_count : 1,
        .entry = program->entry,
        .stack = program->stack_top,
        .constant_begin = (uint32_t)constants.address,
        .constant_end = (uint32_t)(constants.address + constants.size),
    };
}

npu_bench_job *npu_job_file_create(npu_scope *scope, const char *path, const npu_program *program,
                                   const npu_hw *hw, npu_machine *machine)
{
    npu_bench_job head = describe(program, hw);
    uint64_t offset = sizeof head + head.segment_count * sizeof(npu_bench_segment) +
                      head.region_count * sizeof(uint64_t);
    uint64_t size = offset;
    for (size_t i = 0; i < program->segment_count; i++)
        size += program->segments[i].size;
    npu_bench_job *job = map_new_file(scope, path, size);
    *job = head;
    for (size_t i = 0; i < program->segment_count; i++) {
        const npu_segment *segment = &program->segments[i];
        const void *current = npu_machine_memory(machine, segment->address, segment->size);
        npu_bench_segments(job)[i] =
            (npu_bench_segment){segment->address, segment->size, offset, current != NULL};
        if (current)
            memcpy((char *)job + offset, current, segment->size);
        else if (segment->data_size)
            memcpy((char *)job + offset, segment->data, segment->data_size);
        offset += segment->size;
    }
    return job;
}

void npu_job_file_read_back(npu_bench_job *job, npu_machine *machine)
{
    const npu_bench_segment *segments = npu_bench_segments(job);
    for (const npu_bench_segment *each = segments; each < segments + job->segment_count; each++)
        if (each->is_writable)
            memcpy(npu_machine_memory(machine, each->address, each->size),
                   (const char *)job + each->offset, each->size);
}
