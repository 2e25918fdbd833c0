/* The timeline: a lane for each unit of each core. */
#ifndef NPU_PROF_PLOT_LANES_H
#define NPU_PROF_PLOT_LANES_H

#include "prof/plot/figure.h"

typedef struct {
    double from, to; /* the cycles to show */
    npu_box area;    /* of the lanes, once drawn */
} npu_lanes;

void npu_draw_lanes(npu_canvas *canvas, const npu_figure *figure, npu_box box, npu_lanes *lanes);

double npu_lanes_cycle_at(const npu_lanes *lanes, double x);

/* The span at a point; where the unit is idle, that of the current region. NULL outside. */
const npu_span *npu_lanes_span_at(const npu_lanes *lanes, const npu_record *record, npu_point at);

/* The part of its lane that a span takes. */
npu_box npu_lanes_span_box(const npu_lanes *lanes, const npu_record *record, const npu_span *span);

#endif
