#include "prof/store/timeline.h"

#include "base/bytes.h"

enum { TIMELINE_VERSION = 1 };

const void *npu_timeline_encode(npu_scope *scope, const npu_timeline *timeline, size_t *size)
{
    npu_writer writer = {0};
    npu_put_varint(&writer, TIMELINE_VERSION);
    npu_put_varint(&writer, timeline->span_count);
    uint64_t previous_start = 0;
    for (size_t i = 0; i < timeline->span_count; i++) {
        const npu_span *span = &timeline->spans[i];
        npu_put_u8(&writer, (uint8_t)(span->core << 4 | span->unit));
        npu_put_varint(&writer, span->region);
        npu_put_signed(&writer, (int64_t)(span->start - previous_start));
        npu_put_varint(&writer, span->end - span->start);
        npu_put_varint(&writer, span->end - span->start - span->busy);
        previous_start = span->start;
    }
    npu_put_varint(&writer, timeline->bin_cycles);
    npu_put_varint(&writer, timeline->bin_count);
    for (size_t i = 0; i < timeline->bin_count; i++) {
        const npu_bin *bin = &timeline->bins[i];
        for (int part = 0; part < NPU_ENERGY_COMPONENTS; part++)
            npu_put_float(&writer, bin->power_mw[part]);
        npu_put_varint(&writer, bin->ext_rd_bytes);
        npu_put_varint(&writer, bin->ext_wr_bytes);
    }
    const void *bytes = npu_writer_finish(&writer, size, scope->arena);
    if (!bytes)
        npu_throw_memory(scope);
    return bytes;
}

static npu_span read_span(npu_reader *reader, uint64_t previous_start, size_t region_count)
{
    uint8_t lane = npu_get_u8(reader);
    npu_span span = {.core = lane >> 4, .unit = lane & 0xF};
    span.region = (uint32_t)npu_get_bounded(reader, UINT32_MAX);
    span.start = previous_start + (uint64_t)npu_get_signed(reader);
    uint64_t length = npu_get_bounded(reader, UINT64_MAX - span.start);
    span.end = span.start + length;
    span.busy = length - npu_get_bounded(reader, length);
    if (span.core >= NPU_MAX_CORES || span.unit >= NPU_UNITS || span.region >= region_count)
        npu_reader_fail(reader);
    return span;
}

npu_timeline npu_timeline_decode(npu_scope *scope, const void *bytes, size_t size,
                                 size_t region_count)
{
    npu_reader reader = npu_reader_of(bytes, size);
    if (npu_get_varint(&reader) != TIMELINE_VERSION)
        npu_reader_fail(&reader);
    npu_timeline timeline = {0};
    timeline.spans = npu_get_array(&reader, &timeline.span_count, sizeof(npu_span), scope->arena);
    for (size_t i = 0; i < timeline.span_count; i++)
        timeline.spans[i] = read_span(&reader, i ? timeline.spans[i - 1].start : 0, region_count);
    timeline.bin_cycles = npu_get_varint(&reader);
    timeline.bins = npu_get_array(&reader, &timeline.bin_count, sizeof(npu_bin), scope->arena);
    for (size_t i = 0; i < timeline.bin_count; i++) {
        npu_bin *bin = &timeline.bins[i];
        for (int part = 0; part < NPU_ENERGY_COMPONENTS; part++)
            bin->power_mw[part] = npu_get_float(&reader);
        bin->ext_rd_bytes = npu_get_varint(&reader);
        bin->ext_wr_bytes = npu_get_varint(&reader);
    }
    if (reader.out_of_memory)
        npu_throw_memory(scope);
    if (reader.failed || reader.left)
        npu_throw(scope, NPU_ERR_INVALID, "a run's timeline is damaged");
    return timeline;
}
