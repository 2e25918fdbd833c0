#include "prof/report/perfetto.h"

#include <math.h>

#include "base/json.h"
#include "prof/record/spans.h"

/* Viewers take 0 for the kernel's idle task, so identifiers start at 1. */
enum { COMPLEX_ID = 1, IDS_A_CORE = 10 };

typedef struct {
    npu_json_writer json;
    const npu_record *record;
} trace;

static int core_id(int core)
{
    return (core + 1) * IDS_A_CORE;
}

/* Viewers keep whole nanoseconds. Rounding both ends alike keeps neighbours from overlapping. */
static double nanoseconds(const trace *t, uint64_t cycle)
{
    return round((double)cycle / t->record->hw.clock_ghz);
}

static void begin_event(trace *t, const char *phase, const char *name, int process, int thread)
{
    npu_json_open(&t->json, NULL, '{');
    npu_json_put_string(&t->json, "ph", phase);
    npu_json_put_string(&t->json, "name", name);
    npu_json_put_count(&t->json, "pid", (uint64_t)process);
    npu_json_put_count(&t->json, "tid", (uint64_t)thread);
}

static void end_arguments(trace *t)
{
    npu_json_close(&t->json, '}');
    npu_json_close(&t->json, '}');
}

static void put_name(trace *t, const char *what, int process, int thread, const char *name)
{
    begin_event(t, "M", what, process, thread);
    npu_json_open(&t->json, "args", '{');
    npu_json_put_string(&t->json, "name", name);
    end_arguments(t);
}

static void put_lanes(trace *t)
{
    put_name(t, "process_name", COMPLEX_ID, COMPLEX_ID, "Complex");
    for (int core = 0; core < t->record->hw.structure.num_cores; core++) {
        int id = core_id(core);
        put_name(t, "process_name", id, id, npu_phrase_of("Core %d", core).text);
        for (int unit = 0; unit < NPU_UNITS; unit++)
            put_name(t, "thread_name", id, id + unit, npu_unit_name(unit));
    }
}

static void begin_counter(trace *t, const char *name, int process, uint64_t cycle)
{
    begin_event(t, "C", name, process, process);
    npu_json_put_real(&t->json, "ts", nanoseconds(t, cycle) / 1000);
    npu_json_open(&t->json, "args", '{');
}

static void put_region_figures(trace *t, const npu_region_record *region)
{
    npu_json_put_count(&t->json, "region_cycles", region->cycles);
    npu_json_put_count(&t->json, "macs", region->macs);
    npu_json_put_count(&t->json, "ext_rd_bytes", region->ext_rd_bytes);
    npu_json_put_count(&t->json, "ext_wr_bytes", region->ext_wr_bytes);
    npu_json_put_real(&t->json, "energy_mj", region->energy_mj);
    npu_json_put_real(&t->json, "mac_utilization", region->mac_utilization);
    npu_json_put_string(&t->json, "limited_by", region->roofline.limited_by);
}

static void put_span(trace *t, const npu_span *span)
{
    const npu_region_record *region = npu_record_region(t->record, span);
    double start = nanoseconds(t, span->start);
    int id = core_id(span->core);
    begin_event(t, "X", region->name, id, id + span->unit);
    npu_json_put_string(&t->json, "cat", npu_unit_name(span->unit));
    npu_json_put_real(&t->json, "ts", start / 1000);
    npu_json_put_real(&t->json, "dur", (nanoseconds(t, span->end) - start) / 1000);
    npu_json_open(&t->json, "args", '{');
    npu_json_put_count(&t->json, "start_cycle", span->start);
    npu_json_put_count(&t->json, "cycles", span->end - span->start);
    npu_json_put_count(&t->json, "busy_cycles", span->busy);
    if (span->unit == NPU_UNIT_REGION) {
        put_region_figures(t, region);
        end_arguments(t);
        begin_counter(t, "OCM", id, span->start);
        npu_json_put_count(&t->json, "bytes", region->ocm_bytes);
    }
    end_arguments(t);
}

static void put_bin(trace *t, size_t index, const npu_bin *bin)
{
    uint64_t start = npu_bin_start(t->record, index);
    double milliwatts = 0, length = npu_bin_nanoseconds(t->record, index);
    for (int part = 0; part < NPU_ENERGY_COMPONENTS; part++)
        milliwatts += bin->power_mw[part];
    begin_counter(t, "Power", COMPLEX_ID, start);
    npu_json_put_real(&t->json, "mW", milliwatts);
    end_arguments(t);
    begin_counter(t, "External", COMPLEX_ID, start);
    npu_json_put_real(&t->json, "read GB/s", (double)bin->ext_rd_bytes / length);
    npu_json_put_real(&t->json, "write GB/s", (double)bin->ext_wr_bytes / length);
    end_arguments(t);
}

void npu_perfetto_write(npu_text *out, const npu_record *record)
{
    npu_record_check_timeline(out->scope, record);
    const npu_timeline *timeline = &record->timeline;
    trace t = {{.text = out}, record};
    npu_json_open(&t.json, NULL, '{');
    npu_json_put_string(&t.json, "displayTimeUnit", "ns");
    npu_json_open(&t.json, "traceEvents", '[');
    put_lanes(&t);
    for (size_t i = 0; i < timeline->span_count; i++)
        put_span(&t, &timeline->spans[i]);
    for (size_t i = 0; i < timeline->bin_count; i++)
        put_bin(&t, i, &timeline->bins[i]);
    put_bin(&t, timeline->bin_count, &(npu_bin){0});
    npu_json_close(&t.json, ']');
    npu_json_open(&t.json, "otherData", '{');
    npu_json_put_count(&t.json, "schema", 1);
    npu_json_put_string(&t.json, "run", record->name);
    npu_json_put_real(&t.json, "clock_freq_ghz", record->hw.clock_ghz);
    npu_json_close(&t.json, '}');
    npu_json_close(&t.json, '}');
}
