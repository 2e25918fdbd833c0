/* The regions that have no place on a roofline's axes, as their share of the run. */
#include <stdlib.h>

#include "prof/plot/panels.h"
#include "prof/report/numbers.h"

enum { MOST_NAMED = 3, BAR_HEIGHT = 14, GAP = 6 };

/* A region on all cores. */
typedef struct {
    const npu_region_record *first;
    uint64_t cycles, macs;
    npu_breakdown breakdown;
} part;

typedef NPU_VEC(part) parts;

static int costliest_first(const void *a, const void *b)
{
    const part *left = a, *right = b;
    if (left->cycles == right->cycles)
        return (left->first > right->first) - (left->first < right->first);
    return left->cycles < right->cycles ? 1 : -1;
}

static parts collect(npu_scope *scope, const npu_record *record)
{
    size_t count = record->region_count / (size_t)record->hw.structure.num_cores;
    parts found = {0};
    for (size_t index = 0; index < count; index++) {
        part each = {.first = &record->regions[index]};
        for (size_t i = index; i < record->region_count; i += count) {
            const npu_region_record *region = &record->regions[i];
            each.cycles += region->cycles;
            each.macs += region->macs;
            for (int cause = 0; cause < NPU_CAUSES; cause++)
                each.breakdown.cycles[cause] += region->breakdown.cycles[cause];
        }
        if (each.cycles && !each.macs)
            NPU_PUSH(scope, &found, each);
    }
    if (found.count)
        qsort(found.items, found.count, sizeof(part), costliest_first);
    return found;
}

static const char *caption(npu_canvas *canvas, parts found, double all_cycles)
{
    double cycles = 0;
    for (size_t i = 0; i < found.count; i++)
        cycles += (double)found.items[i].cycles;
    return npu_format(canvas->scope, "%zu region%s without MACs: %s of the cycles", found.count,
                      found.count == 1 ? "" : "s", npu_percent_text(cycles / all_cycles, 1).text);
}

static const char *costliest(npu_canvas *canvas, parts found, double all_cycles, double width)
{
    npu_text text = {.scope = canvas->scope};
    size_t count = found.count < MOST_NAMED ? found.count : MOST_NAMED;
    double room = width / (double)count - npu_text_width(canvas, " 100.0%, ", NPU_NOTE_FONT);
    for (size_t i = 0; i < count; i++)
        npu_text_printf(&text, "%s%s %s", i ? ", " : "",
                        npu_text_fit(canvas, found.items[i].first->name, NPU_NOTE_FONT, room),
                        npu_percent_text((double)found.items[i].cycles / all_cycles, 1).text);
    return text.data;
}

unsigned npu_draw_regions_without_macs(npu_canvas *canvas, const npu_record *record, npu_box *box)
{
    parts found = collect(canvas->scope, record);
    if (!found.count)
        return 0;
    double all_cycles = 0;
    for (size_t i = 0; i < record->region_count; i++)
        all_cycles += (double)record->regions[i].cycles;
    npu_box panel = npu_cut_bottom(box, npu_line_height(NPU_AXIS_FONT) + BAR_HEIGHT +
                                            npu_line_height(NPU_NOTE_FONT));
    npu_cut_bottom(box, GAP);
    canvas->role = "no-macs";
    npu_draw_row(canvas, &panel, caption(canvas, found, all_cycles), NPU_AXIS_FONT);
    npu_box bar = npu_cut_top(&panel, BAR_HEIGHT);
    npu_draw_row(canvas, &panel, costliest(canvas, found, all_cycles, panel.width), NPU_NOTE_FONT);
    canvas->role = "all-cycles";
    npu_draw_box(canvas, bar, (npu_pen){.fill = NPU_WASH, .stroke = NPU_SILVER, .width = 0.5});
    canvas->role = "no-macs";
    unsigned causes = 0;
    for (size_t i = 0; i < found.count; i++) {
        npu_cause cause = npu_main_cause(&found.items[i].breakdown);
        npu_box piece =
            npu_cut_left(&bar, panel.width * (double)found.items[i].cycles / all_cycles);
        npu_pen pen = {.fill = npu_cause_color(cause), .width = 0.6};
        pen.stroke = piece.width > 2 ? NPU_WHITE : pen.fill;
        npu_draw_box(canvas, piece, pen);
        causes |= 1u << cause;
    }
    return causes;
}
