#include "remote/result.h"

#include <string.h>

#include "base/elements.h"

enum { MOST_BINS = 256 };

/* Of an object that holds only uint64_t. Its size goes first, so that no other layout is misread.
 */
static void write_counts(npu_writer *out, const void *object, size_t bytes)
{
    npu_put_varint(out, bytes);
    for (size_t i = 0; i < bytes / sizeof(uint64_t); i++)
        npu_put_varint(out, ((const uint64_t *)object)[i]);
}

static void read_counts(npu_reader *in, void *object, size_t bytes)
{
    if (npu_get_varint(in) != bytes)
        npu_reader_fail(in);
    for (size_t i = 0; i < bytes / sizeof(uint64_t); i++)
        ((uint64_t *)object)[i] = npu_get_varint(in);
}

static void write_profile(npu_writer *out, const npu_profile *profile)
{
    npu_put_varint(out, profile->cycles);
    npu_put_varint(out, profile->stack_bytes);
    write_counts(out, profile->regions,
                 profile->core_count * profile->region_count * sizeof *profile->regions);
    npu_put_varint(out, profile->bin_cycles);
    npu_put_varint(out, profile->bin_count);
    write_counts(out, profile->bins, profile->bin_count * sizeof *profile->bins);
    npu_put_varint(out, profile->span_count);
    for (size_t i = 0; i < profile->span_count; i++) {
        const npu_span *span = &profile->spans[i];
        npu_put_varint(out, span->start);
        npu_put_varint(out, span->end - span->start);
        npu_put_varint(out, span->busy);
        npu_put_varint(out, span->region);
        npu_put_varint(out, span->unit);
        npu_put_varint(out, span->core);
    }
    npu_put_varint(out, profile->site_count);
    for (size_t i = 0; i < profile->site_count; i++) {
        npu_put_u32(out, profile->sites[i].pc);
        write_counts(out, &profile->sites[i].counts, sizeof(npu_kernel_counts));
    }
}

static void read_spans(npu_reader *in, npu_profile *profile, npu_arena *arena)
{
    profile->spans = npu_get_array(in, &profile->span_count, sizeof(npu_span), arena);
    for (size_t i = 0; i < profile->span_count && !in->failed; i++) {
        npu_span *span = &profile->spans[i];
        span->start = npu_get_bounded(in, INT64_MAX);
        span->end = span->start + npu_get_bounded(in, INT64_MAX - span->start);
        span->busy = npu_get_bounded(in, INT64_MAX);
        span->region = (uint32_t)npu_get_bounded(in, profile->region_count - 1);
        span->unit = (uint8_t)npu_get_bounded(in, NPU_UNITS - 1);
        span->core = (uint8_t)npu_get_bounded(in, profile->core_count - 1);
    }
}

static npu_profile read_profile(npu_scope *scope, npu_reader *in, const npu_ready_run *job)
{
    npu_profile profile = {.core_count = (size_t)job->hw->structure.num_cores,
                           .region_count = job->program->info.region_count};
    size_t regions = profile.core_count * profile.region_count;
    profile.cycles = npu_get_bounded(in, INT64_MAX);
    profile.stack_bytes = npu_get_bounded(in, INT64_MAX);
    profile.regions = NPU_NEW(scope, npu_region_profile, regions);
    read_counts(in, profile.regions, regions * sizeof *profile.regions);
    profile.bin_cycles = npu_get_bounded(in, INT64_MAX / MOST_BINS);
    profile.bin_count = npu_get_bounded(in, profile.bin_cycles ? MOST_BINS : 0);
    profile.bins = NPU_NEW(scope, npu_activity, profile.bin_count);
    read_counts(in, profile.bins, profile.bin_count * sizeof *profile.bins);
    read_spans(in, &profile, scope->arena);
    profile.sites = npu_get_array(in, &profile.site_count, sizeof(npu_site), scope->arena);
    for (size_t i = 0; i < profile.site_count && !in->failed; i++) {
        profile.sites[i].pc = npu_get_u32(in);
        read_counts(in, &profile.sites[i].counts, sizeof(npu_kernel_counts));
    }
    return profile;
}

void npu_result_write(npu_writer *out, const npu_execution *result, const npu_ready_run *job)
{
    npu_put_u32(out, (uint32_t)result->exit_status);
    npu_put_u8(out, result->skipped_data);
    npu_put_u8(out, result->made_infinite_half);
    write_profile(out, &result->profile);
    for (size_t i = 0; !job->options->timing_only && i < job->program->output_count; i++) {
        const npu_tensor *output = &result->outputs[i];
        npu_shape_write(out, &output->shape);
        npu_put_bytes(out, output->data, (size_t)npu_tensor_bytes(output->type, &output->shape));
    }
}

static npu_tensor read_output(npu_scope *scope, npu_reader *in, const npu_port *port)
{
    npu_tensor output = {npu_format(scope, "%s", port->name), port->type, npu_shape_read(in), NULL};
    if (output.shape.rank != port->shape.rank)
        npu_reader_fail(in);
    for (int d = 0; d < output.shape.rank; d++)
        if (port->count_address ? output.shape.dims[d] > port->shape.dims[d]
                                : output.shape.dims[d] != port->shape.dims[d])
            npu_reader_fail(in);
    size_t size = in->failed ? 0 : (size_t)npu_tensor_bytes(output.type, &output.shape);
    const void *bytes = npu_get_bytes(in, size);
    output.data = npu_alloc(scope, size, 1);
    if (bytes)
        memcpy(output.data, bytes, size);
    return output;
}

npu_execution npu_result_read(npu_scope *scope, npu_reader *in, const npu_ready_run *job)
{
    npu_execution result = {.exit_status = (int)npu_get_u32(in)};
    result.skipped_data = npu_get_u8(in);
    result.made_infinite_half = npu_get_u8(in);
    result.profile = read_profile(scope, in, job);
    if (job->options->timing_only)
        return result;
    result.outputs = NPU_NEW(scope, npu_tensor, job->program->output_count);
    for (size_t i = 0; i < job->program->output_count; i++)
        result.outputs[i] = read_output(scope, in, &job->program->outputs[i]);
    return result;
}
