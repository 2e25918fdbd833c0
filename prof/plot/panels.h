/* The parts of the figures of one run. */
#ifndef NPU_PROF_PLOT_PANELS_H
#define NPU_PROF_PLOT_PANELS_H

#include "prof/plot/axis.h"
#include "prof/plot/legend.h"
#include "prof/record/spans.h"

enum { NPU_ALL_CORES = -1 };

/* The time axis of a run, in a unit that suits its length. */
typedef struct {
    const char *unit;
    double per_cycle;
} npu_clock;

npu_clock npu_clock_of(const npu_record *record);
npu_axis npu_time_axis(npu_scope *scope, npu_clock clock, double from_cycle, double to_cycle);

typedef struct {
    const char *name;
    double milliwatts;
} npu_power_unit;

npu_power_unit npu_power_unit_for(double milliwatts);

/* Ten components are more than colours can tell apart. From the bottom of a stack. */
typedef struct {
    const char *label;
    npu_color color;
    unsigned parts; /* a bit for each component */
} npu_energy_layer;

enum { NPU_ENERGY_LAYERS = 6 };
extern const npu_energy_layer npu_energy_layers[NPU_ENERGY_LAYERS];

/* The cause with the most cycles. */
npu_cause npu_main_cause(const npu_breakdown *breakdown);

/* `causes` has a bit for each cause to list. */
void npu_legend_add_causes(npu_canvas *canvas, npu_legend *legend, unsigned causes);

/* Panels of single cores share their scales. */
void npu_draw_region_bars(npu_canvas *canvas, const npu_record *record, int core, npu_box box);

/* Cuts off the bottom a bar of all cycles, with a part for each region that has no MACs, unless
 * there is none. Gives a bit for each cause that colours a part. */
unsigned npu_draw_regions_without_macs(npu_canvas *canvas, const npu_record *record, npu_box *box);

/* Power, external bandwidth and OCM occupancy, one above the other. */
void npu_draw_over_time(npu_canvas *canvas, const npu_record *record, int core, npu_box box);

#endif
