/* A bar for each region, split by cause. */
#include <math.h>
#include <stdlib.h>

#include "prof/plot/panels.h"

typedef struct {
    const char *name;
    double cycles[NPU_CAUSES], total;
    double y;
} bar;

typedef struct {
    bar *items;
    size_t count;
    unsigned causes; /* a bit for each that occurs */
} bar_list;

npu_cause npu_main_cause(const npu_breakdown *breakdown)
{
    npu_cause most = 0;
    for (npu_cause cause = 0; cause < NPU_CAUSES; cause++)
        most = breakdown->cycles[cause] > breakdown->cycles[most] ? cause : most;
    return most;
}

void npu_legend_add_causes(npu_canvas *canvas, npu_legend *legend, unsigned causes)
{
    for (npu_cause cause = 0; cause < NPU_CAUSES; cause++)
        if (causes >> cause & 1)
            npu_legend_add(
                canvas, legend,
                (npu_key){.label = npu_cause_label(cause), .color = npu_cause_color(cause)});
}

/* In program order, without the regions that took no time on any core. */
static bar_list collect(npu_scope *scope, const npu_record *record, int core)
{
    bar_list bars = {.items = NPU_NEW(scope, bar, record->region_count)};
    for (size_t i = 0; i < record->region_count; i++) {
        const npu_region_record *region = &record->regions[i];
        bar *each = &bars.items[region->index];
        if (region->cycles)
            each->name = region->name;
        if (core != NPU_ALL_CORES && region->core != (uint64_t)core)
            continue;
        for (int cause = 0; cause < NPU_CAUSES; cause++) {
            each->cycles[cause] += (double)region->breakdown.cycles[cause];
            each->total += (double)region->breakdown.cycles[cause];
            bars.causes |= (unsigned)(region->breakdown.cycles[cause] > 0) << cause;
        }
    }
    for (size_t i = 0; i < record->region_count; i++)
        if (bars.items[i].name)
            bars.items[bars.count++] = bars.items[i];
    return bars;
}

/* Bars too thin to see give way to the longest of every `stride`. */
static void thin_out(bar_list *bars, size_t stride)
{
    for (size_t i = 0; i < bars->count; i++)
        if (i % stride == 0 || bars->items[i].total > bars->items[i / stride].total)
            bars->items[i / stride] = bars->items[i];
    bars->count = (bars->count + stride - 1) / stride;
}

static int longest_first(const void *a, const void *b)
{
    const bar *left = a, *right = b;
    double order = left->total != right->total ? right->total - left->total : left->y - right->y;
    return (order > 0) - (order < 0);
}

/* Where not all names fit, the longest bars get theirs. */
static void draw_names(npu_canvas *canvas, bar_list *bars, double right, double room)
{
    npu_font font = npu_anchored(NPU_LABEL_FONT, NPU_END);
    qsort(bars->items, bars->count, sizeof(bar), longest_first);
    canvas->role = "region";
    for (size_t i = 0, named = 0; i < bars->count; i++) {
        bar each = bars->items[i];
        size_t clear = 0;
        while (clear < named && fabs(bars->items[clear].y - each.y) >= 1.25 * font.size)
            clear++;
        if (clear < named)
            continue;
        bars->items[named++] = each;
        npu_draw_segment(canvas, (npu_point){right - 3, each.y}, (npu_point){right, each.y},
                         NPU_STROKE(NPU_GREY, 0.6));
        npu_draw_text(canvas, npu_text_fit(canvas, each.name, font, room),
                      (npu_point){right - 6, each.y}, font);
    }
}

static void draw_bars(npu_canvas *canvas, bar_list *bars, const npu_frame *frame)
{
    double pitch = frame->area.height / (double)bars->count;
    double thickness = pitch < 4 ? pitch : fmin(0.76 * pitch, 48);
    for (size_t i = 0; i < bars->count; i++) {
        bar *each = &bars->items[i];
        each->y = frame->area.y + ((double)i + 0.5) * pitch;
        double sum = 0;
        for (npu_cause cause = 0; cause < NPU_CAUSES; cause++) {
            double left = npu_axis_place(&frame->x, sum);
            sum += each->cycles[cause];
            npu_box part = {left, each->y - thickness / 2, npu_axis_place(&frame->x, sum) - left,
                            thickness};
            canvas->role = npu_cause_key(cause);
            if (each->cycles[cause] > 0)
                npu_draw_box(canvas, part, NPU_FILL(npu_cause_color(cause)));
        }
    }
}

static void draw_heading(npu_canvas *canvas, npu_box *box, const bar_list *bars, size_t stride)
{
    canvas->role = "heading";
    npu_draw_row(canvas, box, "Cycles by region and cause", NPU_HEADING_FONT);
    npu_legend legend = {0};
    npu_legend_add_causes(canvas, &legend, bars->causes);
    npu_legend_draw(canvas, &legend, box);
    canvas->role = "note";
    if (stride > 1)
        npu_draw_note(
            canvas, box,
            npu_phrase_of("%zu regions in order; the longest of every %zu", bars->count, stride)
                .text);
    else if ((double)bars->count * 1.25 * NPU_LABEL_FONT.size > box->height - 48)
        npu_draw_note(
            canvas, box,
            npu_phrase_of("%zu regions in order; the longest are named", bars->count).text);
}

void npu_draw_region_bars(npu_canvas *canvas, const npu_record *record, int core, npu_box box)
{
    bar_list bars = collect(canvas->scope, record, core);
    size_t stride = 1 + (size_t)((double)bars.count / fmax(1.2 * box.height, 1));
    draw_heading(canvas, &box, &bars, stride);
    thin_out(&bars, stride);

    bool summed = core == NPU_ALL_CORES && record->hw.structure.num_cores > 1;
    npu_frame frame = {.x = {.title = summed ? "Cycles, all cores" : "Cycles", .whole = true},
                       .y = {.bare = true}};
    double most_room = 0.45 * box.width, room = 0;
    for (size_t i = 0; i < bars.count; i++) {
        frame.x.high = fmax(frame.x.high, bars.items[i].total);
        if (room < most_room - NPU_LABEL_FONT.size) {
            const char *name = npu_text_fit(canvas, bars.items[i].name, NPU_LABEL_FONT, most_room);
            room = fmax(room, npu_text_width(canvas, name, NPU_LABEL_FONT));
        }
    }
    for (size_t i = 0; i < record->region_count; i++)
        frame.x.high = fmax(frame.x.high, (double)record->regions[i].cycles);
    frame.least_left = room + 7;
    npu_frame_draw(canvas, &frame, box);
    draw_bars(canvas, &bars, &frame);
    draw_names(canvas, &bars, frame.area.x, room + 0.5);
}
