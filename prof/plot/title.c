/* What stands at the top of every figure. */
#include <inttypes.h>

#include "prof/plot/figure.h"

void npu_draw_title(npu_canvas *canvas, const npu_figure *figure, npu_box *box, const char *title,
                    const char *note)
{
    title = figure->settings->title ? figure->settings->title : title;
    canvas->role = "title";
    if (*title)
        npu_draw_row(canvas, box, title, NPU_TITLE_FONT);
    canvas->role = "note";
    npu_draw_note(canvas, box, note);
    npu_cut_top(box, NPU_TITLE_GAP);
}

static npu_phrase external_text(const npu_record *record)
{
    const npu_hw *hw = &record->hw;
    if (!npu_hw_shares_bus(hw))
        return npu_phrase_of("%g GB/s read, %g GB/s write", hw->ext_rd_gbps, hw->ext_wr_gbps);
    npu_phrase device = npu_phrase_of("%" PRId64 " channel%s of %s, ", hw->dram_channels,
                                      hw->dram_channels == 1 ? "" : "s", npu_dram_name(&hw->dram));
    return npu_phrase_of("%s%g GB/s shared by reads and writes",
                         npu_hw_has_dram(hw) ? device.text : "", hw->ext_rd_gbps);
}

void npu_draw_run_title(npu_canvas *canvas, const npu_figure *figure, npu_box *box)
{
    const npu_record *record = figure->records[0];
    const npu_hw *hw = &record->hw;
    const npu_structure *structure = &hw->structure;
    npu_text title = {.scope = canvas->scope}, note = {.scope = canvas->scope};
    npu_text_put(&title, record->model ? record->model : "Run");
    if (record->product)
        npu_text_printf(&title, " on %s", record->product);
    if (record->tag)
        npu_text_printf(&title, " (%s)", record->tag);
    if (!npu_is_workload(record))
        npu_text_printf(&note, "%s; ", npu_workload_text(record).text);
    if (structure->num_cores > 1)
        npu_text_printf(&note, "%" PRId64 " cores of ", structure->num_cores);
    npu_text_printf(&note,
                    "%" PRId64 "×%" PRId64 " PEs, %" PRId64 " MACs a PE, %g GHz, %" PRId64
                    " nm%s; %s OCM, %s LRM; %s",
                    structure->array_size, structure->array_size, structure->macs_per_pe,
                    hw->clock_ghz, hw->process_nm,
                    record->metrics.beyond_voltage_curve ? ", beyond the voltage curve" : "",
                    npu_bytes_text((double)structure->ocm_bytes).text,
                    npu_bytes_text((double)structure->lrm_bytes).text, external_text(record).text);
    npu_draw_title(canvas, figure, box, title.data, note.data);
}
