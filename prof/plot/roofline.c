/* Each region's MAC rate against its MACs for an external byte, under the roofs of one core. */
#include <math.h>
#include <stdlib.h>

#include "hw/bandwidth.h"
#include "prof/plot/figure.h"
#include "prof/plot/kinds.h"
#include "prof/plot/panels.h"

enum { MOST_NAMED = 6, MOST_ROOFS = 4, MOST_SLOPES = 2 };

typedef struct {
    const npu_region_record *region;
    double intensity; /* infinite if it moves nothing */
    double rate;      /* TMAC/s */
} dot;

typedef struct {
    const char *precision;
    double rate;
} roof;

typedef struct {
    const char *name;
    double tbps;
    npu_color color;
} slope;

typedef struct {
    npu_canvas *canvas;
    const npu_record *record;
    NPU_VEC(dot) dots; /* the costliest first */
    dot whole;
    roof roofs[MOST_ROOFS];
    size_t roof_count;
    double read_tbps;          /* or that of a shared bus */
    slope slopes[MOST_SLOPES]; /* those that separate directions add; the highest last */
    size_t slope_count;
    npu_frame frame;
} roofline;

static int costliest_first(const void *a, const void *b)
{
    const npu_region_record *left = ((const dot *)a)->region, *right = ((const dot *)b)->region;
    if (left->cycles == right->cycles)
        return (left > right) - (left < right);
    return left->cycles < right->cycles ? 1 : -1;
}

static dot dot_of(const npu_record *record, double macs, uint64_t bytes, double cycles)
{
    return (dot){.intensity = bytes ? macs / (double)bytes : INFINITY,
                 .rate = macs / cycles * record->hw.clock_ghz / 1000};
}

static void add_roof(roofline *r, const dot *each)
{
    double rate = each->rate / each->region->precision_utilization;
    for (size_t i = 0; i < r->roof_count; i++)
        if (fabs(r->roofs[i].rate / rate - 1) < 1e-6)
            return;
    if (r->roof_count < MOST_ROOFS && isfinite(rate) && rate > 0 && each->region->precision)
        r->roofs[r->roof_count++] = (roof){each->region->precision, rate};
}

static void collect(roofline *r)
{
    const npu_record *record = r->record;
    double macs = 0;
    for (size_t i = 0; i < record->region_count; i++) {
        const npu_region_record *region = &record->regions[i];
        if (!region->macs || !region->cycles)
            continue;
        dot each = dot_of(record, (double)region->macs, region->ext_rd_bytes + region->ext_wr_bytes,
                          (double)region->cycles);
        each.region = region;
        NPU_PUSH(r->canvas->scope, &r->dots, each);
        add_roof(r, &each);
        macs += (double)region->macs;
    }
    if (!r->dots.count)
        npu_throw(r->canvas->scope, NPU_ERR_INVALID,
                  "the run has no MACs, so it has no roofline; try the kind 'combined'");
    qsort(r->dots.items, r->dots.count, sizeof(dot), costliest_first);
    r->whole = dot_of(record, macs, record->metrics.ext_rd_bytes + record->metrics.ext_wr_bytes,
                      (double)record->metrics.cycles * (double)record->hw.structure.num_cores);
}

static void find_slopes(roofline *r)
{
    const npu_hw *hw = &r->record->hw;
    double limit = npu_request_limit_gbps(hw, 1);
    r->read_tbps = fmin(npu_hw_sustained_gbps(hw, false), limit) / 1000;
    double write_tbps = fmin(npu_hw_sustained_gbps(hw, true), limit) / 1000;
    double both_tbps = r->read_tbps + write_tbps;
    if (npu_hw_shares_bus(hw))
        both_tbps = fmin(both_tbps, npu_hw_sustained_gbps(hw, false) / 1000);
    if (write_tbps != r->read_tbps)
        r->slopes[r->slope_count++] = (slope){"Writes alone", write_tbps, NPU_VERMILION};
    if (both_tbps > r->read_tbps)
        r->slopes[r->slope_count++] = (slope){"Reads and writes at once", both_tbps, NPU_GREY};
}

static double highest_roof(const roofline *r)
{
    double rate = 0;
    for (size_t i = 0; i < r->roof_count; i++)
        rate = fmax(rate, r->roofs[i].rate);
    return rate;
}

/* More than its time allows, in all or in reads alone. */
static bool passes_slope(const roofline *r, const dot *each)
{
    double most_tbps = r->slope_count ? r->slopes[r->slope_count - 1].tbps : r->read_tbps;
    double read_per_mac = (double)each->region->ext_rd_bytes / (double)each->region->macs;
    return each->rate > each->intensity * most_tbps || each->rate * read_per_mac > r->read_tbps;
}

static void include(npu_frame *frame, double intensity, double rate)
{
    if (isfinite(intensity)) {
        frame->x.low = fmin(frame->x.low, intensity / 2);
        frame->x.high = fmax(frame->x.high, intensity * 4);
    }
    frame->y.low = fmin(frame->y.low, rate / 2.5);
    frame->y.high = fmax(frame->y.high, rate * 2);
}

static npu_frame frame_of(const roofline *r)
{
    npu_axis axis = {.low = INFINITY, .log = true, .exact = true};
    npu_frame frame = {.x = axis, .y = axis};
    frame.x.title = "Intensity (MACs per external byte read or written)";
    frame.y.title =
        r->record->hw.structure.num_cores > 1 ? "Rate of a core (TMAC/s)" : "Rate (TMAC/s)";
    for (size_t i = 0; i < r->dots.count; i++)
        include(&frame, r->dots.items[i].intensity, r->dots.items[i].rate);
    include(&frame, r->whole.intensity, r->whole.rate);
    for (size_t i = 0; i < r->roof_count; i++) {
        include(&frame, r->roofs[i].rate / r->read_tbps, r->roofs[i].rate);
        include(&frame, r->roofs[i].rate / r->read_tbps / 2, r->roofs[i].rate / 2);
    }
    return frame;
}

static npu_color roof_color(size_t index)
{
    static const npu_color colors[MOST_ROOFS] = {NPU_INK, NPU_PURPLE, NPU_GREEN, NPU_SILVER};
    return colors[index];
}

/* `causes` has those of the regions that are not dots. */
static void draw_legends(const roofline *r, unsigned causes, npu_box *box)
{
    npu_canvas *canvas = r->canvas;
    bool is_shared = npu_hw_shares_bus(&r->record->hw) && !r->slope_count;
    npu_legend roofs = {0}, dots = {.title = "Regions, sized by cycles, limited by:"};
    for (size_t i = 0; i < r->roof_count; i++) {
        const char *label =
            npu_format(canvas->scope, "%s roof: %.3g TMAC/s, %.4g GB/s %s", r->roofs[i].precision,
                       r->roofs[i].rate, 1000 * r->read_tbps, is_shared ? "shared" : "read");
        npu_legend_add(canvas, &roofs,
                       (npu_key){.label = label, .color = roof_color(i), .kind = NPU_KEY_LINE});
    }
    for (const slope *each = r->slopes; each < r->slopes + r->slope_count; each++) {
        const char *label =
            npu_format(canvas->scope, "%s: %.4g GB/s", each->name, 1000 * each->tbps);
        npu_legend_add(canvas, &roofs, (npu_key){label, each->color, NPU_KEY_DASHED, 0});
    }
    npu_legend_add(canvas, &roofs, (npu_key){"Whole run", NPU_INK, NPU_KEY_MARK, NPU_MARK_DIAMOND});
    bool any_infinite = false, any_above = false;
    for (size_t i = 0; i < r->dots.count; i++) {
        causes |= 1u << npu_main_cause(&r->dots.items[i].region->breakdown);
        any_infinite |= isinf(r->dots.items[i].intensity);
        any_above |= passes_slope(r, &r->dots.items[i]);
    }
    if (any_infinite)
        npu_legend_add(canvas, &roofs,
                       (npu_key){"Moves nothing", NPU_GREY, NPU_KEY_MARK, NPU_MARK_ARROW});
    npu_legend_add_causes(canvas, &dots, causes);
    npu_legend_draw(canvas, &roofs, box);
    npu_legend_draw(canvas, &dots, box);
    canvas->role = "note";
    if (any_above)
        npu_draw_note(canvas, box, "A region passes its slope if its data moved while others ran.");
}

static void draw_roofs(const roofline *r, npu_labeller *labeller)
{
    const npu_frame *frame = &r->frame;
    r->canvas->role = "slope";
    for (const slope *each = r->slopes; each < r->slopes + r->slope_count; each++) {
        double from = fmax(frame->x.low, frame->y.low / each->tbps);
        double to = fmin(frame->x.high, highest_roof(r) / each->tbps);
        if (from >= to)
            continue;
        npu_point line[] = {npu_frame_place(frame, from, from * each->tbps),
                            npu_frame_place(frame, to, to * each->tbps)};
        npu_draw_line(r->canvas, line, 2, NPU_DASHED(each->color));
        npu_labeller_avoid_line(labeller, line, 2);
    }
    double first = fmax(frame->x.low, frame->y.low / r->read_tbps);
    r->canvas->role = "roof";
    for (size_t i = r->roof_count; i-- > 0;) {
        double rate = r->roofs[i].rate;
        npu_point line[] = {npu_frame_place(frame, first, first * r->read_tbps),
                            npu_frame_place(frame, rate / r->read_tbps, rate),
                            npu_frame_place(frame, frame->x.high, rate)};
        npu_draw_line(r->canvas, line, 3, NPU_STROKE(roof_color(i), 1.8));
        npu_labeller_avoid_line(labeller, line, 3);
    }
}

static npu_point place(const roofline *r, const dot *each)
{
    return npu_frame_place(&r->frame, fmin(each->intensity, r->frame.x.high / 1.2), each->rate);
}

void npu_draw_roofline(npu_canvas *canvas, const npu_figure *figure, npu_box box)
{
    roofline r = {.canvas = canvas, .record = figure->records[0]};
    collect(&r);
    find_slopes(&r);
    npu_draw_run_title(canvas, figure, &box);
    draw_legends(&r, npu_draw_regions_without_macs(canvas, r.record, &box), &box);
    r.frame = frame_of(&r);
    npu_frame_draw(canvas, &r.frame, box);
    npu_labeller labeller = {.canvas = canvas, .area = r.frame.area};
    draw_roofs(&r, &labeller);

    canvas->role = "point";
    for (size_t i = 0; i < r.dots.count; i++) {
        const dot *each = &r.dots.items[i];
        double share = (double)each->region->cycles / (double)r.dots.items[0].region->cycles;
        double radius = fmax(2.5, 7 * sqrt(share));
        npu_draw_mark(canvas, isinf(each->intensity) ? NPU_MARK_ARROW : NPU_MARK_CIRCLE,
                      place(&r, each), radius,
                      npu_cause_color(npu_main_cause(&each->region->breakdown)));
        npu_labeller_avoid_point(&labeller, place(&r, each), radius);
    }
    canvas->role = "whole";
    npu_draw_mark(canvas, NPU_MARK_DIAMOND, place(&r, &r.whole), 5, NPU_INK);
    npu_labeller_avoid_point(&labeller, place(&r, &r.whole), 6);
    for (size_t i = 0; i < r.dots.count && i < MOST_NAMED; i++)
        npu_labeller_draw(&labeller, r.dots.items[i].region->name, place(&r, &r.dots.items[i]));
}
